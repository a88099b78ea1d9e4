"""Repeated customers, patients or devices, told by their rows and not by the column's name.

The rows of one entity have like targets, and no order of the column's values explains that.
"""

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats
from clearlearn.study.checks import names
from clearlearn.study.checks.task import Task, is_whole

FEWEST_ENTITIES = 20  # with fewer values, a column that repeats is a category

_FIXED, _ALIKE = 0.95, 0.25  # shares of the target's variation
_UNORDERED = 0.6  # neighbouring keys differ at least this much, beside any two
_SURE = 4.5  # standard errors
_ROWS_EACH = 6  # so that a common value such as 0 does not speak for all
_CODE = r"^[\p{L}_#-]*\d[\w-]*$"


def has_small_groups(column: pl.Series, distinct: int, task: Task) -> bool:
    """Whether whole numbers or words each stand in a few rows."""
    # The classes under other names are no groups: each would be new in its fold.
    fewest = max(FEWEST_ENTITIES, len(column) / 100, 2 * len(task.target.labels))
    repeats = fewest <= distinct <= 0.8 * column.count()
    return repeats and (column.dtype == pl.String or is_whole(column))


def fixes_target(column: pl.Series, task: Task) -> bool:
    """A town that nearly fixes a price is a good category, so words must fix it exactly."""
    return _likeness(column, task, exactly=task.classify or column.dtype == pl.String) >= _FIXED


def sways_target(column: pl.Series, task: Task) -> bool:
    """Whether the rows of one value are alike, whether or not they always agree."""
    return _likeness(column, task, exactly=task.classify) >= _ALIKE


def looks_like_keys(column: pl.Series, distinct: int) -> bool:
    """Codes such as C0417, a numbering with few gaps, or long numbers that are not round."""
    if names.names_a_property(column.name):
        return False
    if column.dtype == pl.String:
        return column.str.contains(_CODE).all()
    values = column.drop_nulls().unique().to_numpy()
    long = np.median(values) >= 1000 and np.mean(values % 10 == 0) < 0.25
    return bool(values.min() >= 0 and (long or np.ptp(values) < 1.25 * distinct))


def _likeness(column: pl.Series, task: Task, exactly: bool) -> float:
    """How much less targets differ within a value than between values. 0 if chance explains it.

    A number is compared with the next one, so that a smooth effect counts for nothing.
    """
    random = np.random.default_rng(0)
    # Shuffled, or in a file sorted by its target the first rows of any value would agree.
    rows = task.shuffled[column.is_not_null().to_numpy()[task.shuffled]]
    keys = (column if column.dtype.is_numeric() else column.rank("dense")).to_numpy()
    grid = _by_value(keys[rows], (task.y if exactly else task.ranks)[rows])
    within, between = _differences(grid.T, exactly), _differences(random.permutation(grid), exactly)
    if column.dtype.is_numeric() and not (task.classify and _numbers_blocks(column)):
        strangers, between = between, _differences(grid, exactly)
        if between.mean() < _UNORDERED * strangers.mean():
            return 0.0
    error = np.append(within, between).std() * np.sqrt(1 / len(within) + 1 / len(between))
    sure = between.mean() - within.mean() > _SURE * error
    return float(1 - within.mean() / between.mean()) if sure else 0.0


def _numbers_blocks(column: pl.Series) -> bool:
    """1, 1, 2, 2, 3, 3: numbered in the order of the file, so neighbours may well share a class."""
    values = column.drop_nulls().to_numpy()
    counts_up = values[0] in (0, 1) and np.isin(np.diff(values), (0, 1)).all()
    return bool(counts_up) and not names.names_a_property(column.name)


def _by_value(keys: np.ndarray, y: np.ndarray) -> Floats:
    """Values × the targets of their first few rows, with NaN where there are fewer."""
    order, places = np.argsort(keys, stable=True), np.arange(_ROWS_EACH)
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    rows = order.take(starts[:, None] + places, mode="clip")
    return np.where(places < sizes[:, None], y[rows], np.nan)


def _differences(grid: Floats, exactly: bool) -> Floats:
    """Between each row of the grid and the next."""
    steps = np.diff(grid, axis=0)
    steps = steps[~np.isnan(steps)]
    return 1.0 * (steps != 0) if exactly else steps**2
