"""Whether the rows follow one another in time."""

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats
from clearlearn.core.records import Finding
from clearlearn.study.checks.names import names_a_time
from clearlearn.study.checks.roles import Role
from clearlearn.study.checks.task import Task

_FEWEST_DATES, _FEWEST_TIMES = 5, 10
_FEWEST_STEPS = 30
_IN_ORDER = 0.9
_DATE_NUMBERS = ((1900, 2100), (1900_01_01, 2100_12_31))


def time_column(frame: pl.DataFrame, roles: list[Role], task: Task) -> str | None:
    """The first date, or number named like a time, by which the rows are sorted either way.

    Failing that, a date along which the target drifts: shuffling a series does not change it.
    """
    dates = [role.name for role in roles if role.kind == "date"]
    numbers = [r.name for r in roles if frame[r.name].dtype.is_numeric() and names_a_time(r.name)]
    ordering = next((name for name in dates + numbers if _orders_rows(frame[name])), None)
    if ordering is not None or task.classify:
        return ordering
    varied = (r.name for r in roles if r.kind == "date" and r.used and r.distinct > _FEWEST_STEPS)
    return next((name for name in varied if _drifts(_in_order_of(frame[name], task))), None)


def _orders_rows(column: pl.Series) -> bool:
    """Dates may be shuffled locally, or restart now and then, as when sorted by shop first."""
    known = column.drop_nulls()
    if 2 * len(known) <= len(column):
        return False
    if known.dtype.is_numeric() and not any(known.is_between(*s).all() for s in _DATE_NUMBERS):
        return _runs_one_way(known, _FEWEST_TIMES, 1)
    coarse = known.gather_every(max(1, len(known) // 100))
    return any(_runs_one_way(dates, _FEWEST_DATES, _IN_ORDER) for dates in (known, coarse))


def _runs_one_way(times: pl.Series, fewest: int, share: float) -> bool:
    """Whether there are enough different times, and this share of their steps have one sign."""
    steps = np.sign(np.diff(times.to_physical().to_numpy().astype(np.float64)))
    one_way = abs(steps.sum()) >= (2 * share - 1) * np.count_nonzero(steps)
    return bool(one_way) and times.n_unique() >= fewest


def _in_order_of(dates: pl.Series, task: Task) -> Floats:
    """The target by date. Rows of one date are shuffled, since the file's order may be a sort."""
    rows = pl.DataFrame({"date": dates, "y": task.y})[task.shuffled].drop_nulls()
    return rows.sort("date", maintain_order=True)["y"].to_numpy()


def _drifts(y: Floats) -> bool:
    """Whether each value is close to the one before it, and not because they are sorted."""
    steps = np.diff(y)
    if len(steps) < _FEWEST_STEPS or min(steps.max(), -steps.min()) <= 0:
        return False
    return bool(np.mean(steps**2) <= 2 * (1 - _IN_ORDER) * y.var())


def drift(task: Task) -> list[Finding]:
    """Row order may be time, but it may as well be place or a sort, so the folds stay shuffled."""
    if task.classify or not _drifts(task.y):
        return []
    message = (
        f"Each row's {task.target.name!r} is close to the one before it. If the rows are in time "
        "order, this score is too high: name a column that counts the time with --time."
    )
    return [Finding("row_order", (task.target.name,), message)]
