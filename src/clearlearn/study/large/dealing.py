"""Folds for a streamed table: a rule that gives any row its *cell* without seeing the others.

A fold trains on some cells and tests on another. A cell is a hash of the row or of its group or,
going forward in time, a period between cut-points taken from the sample.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.stream import scrambled
from clearlearn.evaluate.folds import Forward
from clearlearn.study.checks.plan import Plan

MOST_FOLDS = 20
_VARIED = 0.9  # the share of distinct rows, above which any two that agree count as copies


@dataclass(frozen=True)
class Dealer:
    count: int  # of hash values
    seed: int
    group: str | None
    by_features: bool
    time: str | None = None
    starts: Floats | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.group, self.time) if name is not None]

    def cells(self, frame: pl.DataFrame, features: pl.DataFrame, positions: Indices) -> Indices:
        keys = _hashes(features) if self.by_features else positions.astype(np.uint64)
        if self.group is not None:
            known = frame[self.group].is_not_null().to_numpy()
            keys = np.where(known, _hashes(frame[self.group].to_frame()), keys)
        bucket = (scrambled(keys, self.seed + 1) % np.uint64(self.count)).astype(np.int64)
        if self.time is None or self.starts is None:
            return bucket
        return np.searchsorted(self.starts, _times(frame[self.time]), "right") * self.count + bucket


def deal(
    plan: Plan, frame: pl.DataFrame, features: pl.DataFrame, positions: Indices, seed: int
) -> tuple[Dealer, Indices, Plan]:
    """The rule that follows a sample's plan, the sample's cells, and its plan under that rule."""
    count = len(plan.splits)
    require(count <= MOST_FOLDS, f"A streamed table takes at most {MOST_FOLDS} folds. See --folds.")
    copied = any(finding.kind == "duplicates" for finding in plan.findings)
    varied = plan.seeks_copies and features.n_unique() >= _VARIED * len(features)
    dealer = Dealer(count, seed, plan.group, copied or varied)
    forward = plan.tuning
    if plan.time is not None and isinstance(forward, Forward):
        starts = forward.starts(_times(frame[plan.time]))
        dealer = replace(dealer, count=forward.buckets, time=plan.time, starts=starts)
        cells = dealer.cells(frame, features, positions)
        splits = list(forward.by_period(*np.divmod(cells, forward.buckets)))
    else:
        cells = dealer.cells(frame, features, positions)
        splits = [
            (np.flatnonzero(cells != k), np.flatnonzero(cells == k)) for k in np.unique(cells)
        ]
    require(
        len(splits) and len(splits[0][0]), "The rows make only one fold. See --group and --time."
    )
    return dealer, cells, replace(plan, splits=splits)


def _hashes(frame: pl.DataFrame) -> np.ndarray:
    """One piece's whole numbers may be another's floats."""
    return frame.cast({pl.selectors.numeric(): pl.Float64}).hash_rows().to_numpy()


def _times(column: pl.Series) -> Floats:
    """A row with no time is the earliest."""
    moments = column.cast(pl.Datetime("us")) if column.dtype.is_temporal() else column
    return moments.to_physical().cast(pl.Float64).fill_null(-np.inf).to_numpy()
