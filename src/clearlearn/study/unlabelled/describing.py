"""Describe a table: each column's type, gaps and distribution, and what it tells of a target."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.core.errors import counted, require
from clearlearn.core.records import Finding
from clearlearn.core.text import Printable, aligned, inert
from clearlearn.probability.information import entropy_of_codes, gain_of_codes
from clearlearn.study.checks.names import find_column
from clearlearn.study.checks.roles import roles_of
from clearlearn.study.unlabelled.profiles import FEW_VALUES, Profile, profile
from clearlearn.tables.reader import ReadOptions, open_table

_ROWS_A_BIN = 10
_WORTH_THREADS = 20_000  # rows
_SHUFFLED_ROWS = 20_000  # a small table is shuffled until this many rows have been seen


@dataclass(frozen=True, eq=False, repr=False)
class Description(Printable):
    """A ``Profile`` for each column, in the table's order. ``description[name]`` finds one."""

    source: str
    rows: int
    columns: tuple[Profile, ...]
    findings: tuple[Finding, ...]
    target: str | None = None
    target_entropy: float | None = None  # bits, which no gain can exceed

    def __getitem__(self, name: str) -> Profile:
        return {column.name: column for column in self.columns}[name]

    @property
    def ranking(self) -> list[Profile]:
        """The columns that have a gain, those furthest above chance first and constants last."""
        scored = [column for column in self.columns if column.information_gain is not None]
        return sorted(
            scored,
            key=lambda c: (not c.chance_gain, (c.chance_gain or 0) - (c.information_gain or 0)),
        )

    def __str__(self) -> str:
        rows = [["column", "kind", "missing", "distinct"]]
        rows += [[c.name, c.kind, f"{c.missing:,}", f"{c.distinct:,}"] for c in self.columns]
        summaries = ["distribution", *(inert(column.summary) for column in self.columns)]
        size = f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}"
        lines = [f"{inert(self.source)}: {size}", ""]
        lines += map("  ".join, zip(aligned(rows, left=2), summaries, strict=True))
        if self.target is not None:
            gains = [
                [c.name, f"{c.information_gain:.3f}", f"{c.chance_gain:.3f}"] for c in self.ranking
            ]
            entropy = f"its entropy is {self.target_entropy:.3f}"
            lines += ["", f"Information gain about {inert(self.target)}, in bits ({entropy})"]
            lines += ["The columns that are furthest above chance come first.", ""]
            lines += aligned([["column", "gain", "by chance"], *gains])
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """What ``describe --json`` prints."""
        return asdict(self)

    def to_html(self) -> str:
        """One self-contained page."""
        from clearlearn.report.pages import description_page

        return description_page(self)

    def _repr_html_(self) -> str:
        from clearlearn.report.pages import description_page

        return description_page(self, embedded=True)


def describe_table(data: Any, target: str | None = None, **reading: Any) -> Description:
    """Summarise a file or a frame. ``reading`` takes the options of ``read_table``.

    With a ``target``, each other column gets its information gain, and the gain that a column
    with as many values would show by chance.
    """
    table = open_table(data, ReadOptions(**reading))
    frame = table.frame
    if target is not None:
        find_column(target, frame.columns, table.source, "to use as the target")
    with using_threads(None if len(frame) >= _WORTH_THREADS else 1):
        pairs = list(zip(frame, roles_of(frame), strict=True))
        columns = tuple(parallel_map(lambda pair: profile(*pair), pairs))
        description = Description(table.source, len(frame), columns, table.findings)
        return description if target is None else _with_gains(description, frame, target)


def _with_gains(description: Description, frame: pl.DataFrame, target: str) -> Description:
    labelled, findings = frame.filter(frame[target].is_not_null()), description.findings
    require(
        labelled[target].n_unique() > 1,
        f"Column {target!r} of {description.source} never varies. Name another --target.",
    )
    require(
        description[target].kind not in ("id", "text"),
        f"Column {target!r} is an identifier or free text. Name another --target.",
    )
    if len(labelled) < len(frame):
        gaps = counted(len(frame) - len(labelled), "row")
        message = f"The gains leave out {gaps} with no {target!r}."
        findings += (Finding("missing_target", (target,), message),)
    y = _groups(labelled[target], description[target])
    copies = np.tile(y, (max(1, min(200, _SHUFFLED_ROWS // len(y))), 1))
    shuffled = np.random.default_rng(0).permuted(copies, axis=1).ravel()

    def scored(column: Profile) -> Profile:
        if column.name == target or column.kind in ("id", "text"):
            return column
        x = _groups(labelled[column.name], column)
        # Given which shuffle a row is in, the gain is the mean of the shuffles' gains.
        stacked = np.add.outer(np.arange(len(copies)) * (x.max() + 1), x).ravel()
        gain, chance = gain_of_codes(y, x), gain_of_codes(shuffled, stacked)
        return replace(column, information_gain=gain, chance_gain=chance)

    return replace(
        description,
        columns=tuple(parallel_map(scored, description.columns)),
        findings=findings,
        target=target,
        target_entropy=entropy_of_codes(y),
    )


def _groups(column: pl.Series, about: Profile) -> Indices:
    """A code for each level, or for each of a few bins with equal shares. Missing is code 0."""
    if not about.edges:
        return column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    cells = column.to_physical().cast(pl.Float64).to_numpy()
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    total = int(counts.sum())
    bins = min(FEW_VALUES, max(2, total // _ROWS_A_BIN))
    own = (bins * (counts.cumsum() - counts / 2) / max(1, total)).astype(np.int64)
    codes = np.zeros(len(cells), np.uint8)
    for least in values[np.diff(own, prepend=-1) > 0]:
        codes += cells >= least
    return codes.astype(np.int64)
