"""What ``cluster`` and ``anomalies`` found, as plain data."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

import clearlearn
from clearlearn.anomaly.reasons import Verdict
from clearlearn.cluster.profiles import Profile
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.errors import counted
from clearlearn.core.files import check_destination
from clearlearn.core.records import Finding
from clearlearn.core.text import Printable, aligned, inert, rounded
from clearlearn.report.sheets import is_parquet
from clearlearn.study.checks.roles import Role
from clearlearn.study.large.writing import Piece, Written, write_pieces

_MOST_CLUSTERS, _MOST_ROWS = 30, 10


@dataclass(frozen=True, eq=False)
class Map:
    """Up to 3,000 rows on the two axes along which the scaled table varies most."""

    rows: Indices  # positions in the frame
    points: Floats  # rows × 2
    shares: tuple[float, float]  # of the variance, per axis


@dataclass(frozen=True, eq=False, repr=False)
class _Annotated(Printable):
    source: str
    frame: pl.DataFrame  # the typed table, with the new columns last
    cells: pl.DataFrame  # the same, with the table's cells as they were written
    fitted: Any  # the plain model
    parameters: dict[str, Any]  # of its estimator
    columns: tuple[Role, ...]
    findings: tuple[Finding, ...]
    map: Map
    rows: int  # in all; of a streamed table, ``frame`` and ``cells`` hold only a sample
    every_row: Callable[[bool], Iterable[Piece]] | None = field(default=None, kw_only=True)

    def write(self, out: str | os.PathLike[str]) -> Written:
        """Every row with the new columns. Parquet is typed; CSV has the cells as they were."""
        check_destination(out, [self.source])
        typed = is_parquet(os.fsdecode(out))
        held = [(self.frame if typed else self.cells, ())]
        return write_pieces(self.every_row(typed) if self.every_row else held, out)

    def to_html(self, rows: bool = False) -> str:
        """One self-contained page. It shows no rows of the table, unless ``rows`` is true."""
        return self._page(rows, embedded=False)

    def _repr_html_(self) -> str:
        return self._page(False, embedded=True)

    def _page(self, rows: bool, embedded: bool) -> str:
        page = "clustering_page" if isinstance(self, Clustering) else "anomalies_page"
        return getattr(import_module("clearlearn.report.pages"), page)(self, rows, embedded)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return {
            "rows": self.rows,
            "columns": [asdict(role) | {"used": role.used} for role in self.columns],
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _heading(self, outcome: str) -> str:
        used = counted(sum(role.used for role in self.columns), "column")
        return inert(f"{self.source}: {outcome} in {counted(self.rows, 'row')}, from {used}.")


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(_Annotated):
    """Clusters are numbered from 0, the largest first."""

    labels: Codes
    clusters: tuple[Profile, ...]
    silhouette: float | None  # from −1 to 1; None for one cluster
    tried: dict[int, float]  # the silhouette of each k, if k was chosen here
    verdict: str  # in words: how k came about, and how distinct the clusters are

    @property
    def k(self) -> int:
        return len(self.clusters)

    @cached_property
    def model(self) -> Any:
        """The fitted ``KMeans``. It is made on first use, since it imports scikit-learn."""
        model = clearlearn.KMeans(**self.parameters)
        model.model_, model.labels_, model.silhouettes_ = self.fitted, self.labels, self.tried
        return model

    def __str__(self) -> str:
        lines = [self._heading(counted(self.k, "cluster")), self.verdict]
        if self.k > 1:
            lines += ["", *(profile.words() for profile in self.clusters[:_MOST_CLUSTERS])]
        if self.k > _MOST_CLUSTERS:
            lines.append(f"and {self.k - _MOST_CLUSTERS:,} more, which --json lists")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "k": self.k,
            "silhouette": self.silhouette,
            "tried": [{"k": k, "silhouette": score} for k, score in self.tried.items()],
            "clusters": [asdict(profile) for profile in self.clusters],
        }


@dataclass(frozen=True, eq=False, repr=False)
class Anomalies(_Annotated):
    """A row is flagged if its score is above the threshold."""

    scores: Floats
    threshold: float
    strangest: dict[str, Verdict]  # up to 100 flagged rows by place ("row 7"), strangest first
    blamed: dict[str, int]  # how many flagged rows have each column as their first reason

    @property
    def flagged(self) -> int:
        return int(np.count_nonzero(self.scores > self.threshold))

    @cached_property
    def model(self) -> Any:
        """The fitted ``AnomalyDetector``, made on first use."""
        model = clearlearn.AnomalyDetector(**self.parameters)
        model.model_ = self.fitted
        return model

    def __str__(self) -> str:
        outcome = "1 anomaly" if self.flagged == 1 else f"{self.flagged:,} anomalies"
        limit = f"A score above {rounded(self.threshold, 3)} is flagged"
        lines = [
            self._heading(outcome),
            f"{limit}; the highest is {rounded(self.scores.max(), 3)}.",
        ]
        shown = list(self.strangest.items())[:_MOST_ROWS]
        if shown:
            table = [(place, rounded(v.score, 3), v.reason) for place, v in shown]
            lines += ["", *aligned([("Where", "Score", "Reason"), *table], left=3)]
        if self.flagged > len(shown):
            lines.append(f"and {self.flagged - len(shown):,} more")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "anomalies": self.flagged,
            "threshold": self.threshold,
            "blamed": self.blamed,
            "strangest": [
                {"where": place, "score": verdict.score, "reason": verdict.reason}
                for place, verdict in self.strangest.items()
            ],
        }
