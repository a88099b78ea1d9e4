"""What each column is: a number, a category, a date, free text or an identifier."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import bdtr, fdtrc

from clearlearn.core.words import is_free_text
from clearlearn.study.checks import names
from clearlearn.study.checks.task import Task

Kind = Literal["number", "category", "text", "date", "id"]

_MANY = 20  # with fewer distinct values, a column that repeats is a category whatever its name
_FEWEST_PEOPLE = 8  # unless its values are people
_BY_CHANCE = 1e-5
_PAIRS = 4  # of rows from each group, so that a common value such as 0 does not speak for all


@dataclass(frozen=True)
class Role:
    """``reason`` says why the column is left out, and is empty if it is used."""

    name: str
    kind: Kind
    distinct: int
    missing: int
    reason: str = ""

    @property
    def used(self) -> bool:
        return not self.reason


ROW_KEY, ROW_NUMBER, ENTITY = (
    "identifies the row",
    "numbers the rows",
    "identifies a repeated entity",
)
NEARLY_KEY = "differs in most rows"
FREE_TEXT, CONSTANT, EMPTY = "free text", "the same in every row", "empty"


def roles_of(frame: pl.DataFrame, task: Task | None = None, of: int | None = None) -> list[Role]:
    """Judge every column by its values first and its name second. The task, if any, helps.

    If the frame is a sample, ``of`` says of how many rows.
    """
    n_rows = len(frame)
    roles = []
    for column, distinct in zip(frame, frame.select(pl.all().n_unique()).row(0), strict=True):
        missing = column.null_count()
        kind, reason = _judge(
            column, distinct - bool(missing), n_rows - missing, task, of or n_rows
        )
        reason = EMPTY if missing == n_rows else CONSTANT if distinct == 1 else reason
        roles.append(Role(column.name, kind, distinct - bool(missing), missing, reason))
    return roles


def plain_kind(column: pl.Series) -> Kind:
    """The kind that a column has when it is used as it stands."""
    return (
        "date"
        if column.dtype.is_temporal()
        else "number"
        if column.dtype.is_numeric()
        else "category"
    )


def _judge(
    column: pl.Series, distinct: int, known: int, task: Task | None, n_rows: int
) -> tuple[Kind, str]:
    kind = plain_kind(column)
    if kind == "date" or column.dtype == pl.Boolean or distinct < 2:
        return kind, ""
    if kind == "category":
        return _judge_text(column, distinct, known, task)
    if column.dtype.is_float() and (distinct < 5 or (column % 1 != 0).any()):
        return kind, ""
    if names.names_an_entity(column.name):
        return _judge_key(column, distinct, known)
    if names.names_an_index(column.name) and distinct >= min(_MANY, known):
        return "id", ROW_NUMBER
    if distinct == len(column) >= 5:
        if _numbers_rows(column.to_numpy(), column.name, task, n_rows):
            return "id", ROW_NUMBER
        keyed = distinct >= _MANY and names.hints_at_a_key(column.name)
        return ("id", ROW_KEY) if keyed else (kind, "")
    if _is_panel_key(column, distinct) or _fixes_target(column, distinct, task):
        return "id", ENTITY
    return kind, ""


def _is_panel_key(column: pl.Series, distinct: int) -> bool:
    """Named somewhat like a key, and with each value's rows side by side."""
    return (
        distinct >= _MANY
        and names.hints_at_a_key(column.name)
        and column.drop_nulls().rle().len() == distinct
    )


def _judge_key(column: pl.Series, distinct: int, known: int) -> tuple[Kind, str]:
    if distinct == known >= 5:
        return "id", ROW_KEY
    # A few devices or subjects in words are kinds of them; numbered, they are individuals.
    numbered = column.dtype.is_numeric() or column.str.contains("[0-9]").all()
    people = names.names_a_person(column.name) and (numbered or names.names_a_key(column.name))
    return ("id", ENTITY) if distinct >= (_FEWEST_PEOPLE if people else _MANY) else ("category", "")


def _judge_text(
    column: pl.Series, distinct: int, known: int, task: Task | None
) -> tuple[Kind, str]:
    if 5 * distinct > known and is_free_text(column.drop_nulls().unique().to_list(), known):
        return "text", FREE_TEXT
    mostly_distinct = 2 * distinct > len(column) and (distinct > _MANY or distinct == known >= 5)
    if mostly_distinct and names.names_a_writing(column.name) and _holds_phrases(column):
        return "text", FREE_TEXT
    if names.names_an_entity(column.name):
        return _judge_key(column, distinct, known)
    if mostly_distinct:
        counts = column.drop_nulls().unique_counts().to_numpy()
        if counts[counts >= max(10, len(column) / 100)].sum() < len(column) / 5:
            key = ROW_KEY if distinct == known else NEARLY_KEY
            return "id", ENTITY if _fixes_target(column, distinct, task) else key
    return ("id", ENTITY) if _fixes_target(column, distinct, task) else ("category", "")


def _holds_phrases(column: pl.Series) -> bool:
    return 2 * column.str.contains(r"\p{L}\s+\p{L}").sum() > column.count()


def _numbers_rows(values: np.ndarray, name: str, task: Task | None, n_rows: int) -> bool:
    """Whether distinct whole numbers merely count the rows.

    A run such as 1, 2, 3 can also be a dose or a year. It is kept as one if the target follows it,
    unless it does so only because the file is sorted by the target.
    """
    steps = np.diff(values.astype(np.float64))
    if names.names_a_counter(name):
        return bool(
            (steps > 0).all()
            or (
                np.ptp(values) < 10 * n_rows and values.min() <= 20 * (n_rows / len(values) - 1) + 1
            )
        )
    if np.ptp(values) >= n_rows or names.names_a_time(name) or len(values) < _MANY:
        return False
    if task is None:
        return bool((steps > 0).all() or values.min() in (0, 1))
    y = task.y[np.argsort(values)]
    if task.classify:
        sorted_by_target = np.count_nonzero(np.diff(y)) < len(task.target.labels)
    else:
        sorted_by_target = (np.diff(y) >= 0).all() or (np.diff(y) <= 0).all()
    if sorted_by_target:
        return bool(values.min() in (0, 1) or len(values) > 100)
    return not _drifts(1.0 * (y == np.bincount(y).argmax()) if task.classify else y)


def _drifts(y: np.ndarray) -> bool:
    """Whether stretches of a sequence differ in mean, by an F test."""
    parts = np.array_split(y, min(20, len(y) // 5))
    within = sum(part.var() * len(part) for part in parts)
    freedom = len(parts) - 1, len(y) - len(parts)
    between = y.var() * len(y) - within
    return bool(not within or fdtrc(*freedom, between / freedom[0] / (within / freedom[1])) < 1e-3)


def _fixes_target(column: pl.Series, distinct: int, task: Task | None) -> bool:
    """Whether many small groups each have one target, which no order of the values explains.

    That is what repeated customers look like, whatever the column is called.
    """
    if task is None or not max(_MANY, len(column) / 100) <= distinct <= 0.8 * column.count():
        return False
    if distinct < 2 * len(task.target.labels):
        return False  # the classes under other names: as groups, each would be new in its fold
    within, between, strangers = _differences(column, task)
    if not column.dtype.is_numeric():  # a town that nearly fixes a price is a good category
        within, between = within > 0, strangers > 0
    elif between.mean() < 0.6 * strangers.mean():
        return False
    if not len(within) or within.mean() > 0.05 * between.mean():
        return False
    wide = between.mean() / 2
    return bool(bdtr(np.sum(within > wide), len(within), np.mean(between > wide)) < _BY_CHANCE)


def _differences(column: pl.Series, task: Task) -> tuple[np.ndarray, ...]:
    """How far targets differ within a value, between neighbouring values, and between any rows."""
    y = pl.Series(task.y) if task.classify else pl.Series(task.y).rank()
    # Shuffled, or in a file sorted by its target the neighbours of any key would agree.
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"key": column, "y": y})[random.permutation(len(column))].drop_nulls()
    rows = rows.group_by("key", maintain_order=True).head(_PAIRS + 1)
    rows = rows.sort("key", maintain_order=True)
    same, kept = (rows["key"] == rows["key"].shift())[1:].to_numpy(), rows["y"].to_numpy()
    steps = np.diff([kept, random.permutation(kept)])
    near, strangers = 1.0 * (steps != 0) if task.classify else steps**2
    return near[same], near[~same], strangers
