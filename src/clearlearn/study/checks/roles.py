"""What each column is: a number, a category, a date, free text or an identifier."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from clearlearn.core.words import is_free_text
from clearlearn.study.checks import entities, names
from clearlearn.study.checks.task import Task, is_whole

Kind = Literal["number", "category", "text", "date", "id"]

_MANY = entities.FEWEST_ENTITIES
_FEWEST_PEOPLE = 8  # under a name that says that its values are people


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


ROW_KEY, NEARLY_KEY = "identifies the row", "differs in most rows"
ROW_NUMBER, ENTITY = "numbers the rows", "identifies a repeated entity"
FREE_TEXT, CONSTANT, EMPTY = "free text", "the same in every row", "empty"


def roles_of(frame: pl.DataFrame, task: Task | None = None, of: int | None = None) -> list[Role]:
    """Judge every column by its values first and its name second. The task, if any, helps.

    If the frame is a sample, ``of`` says of how many rows.
    """
    roles = []
    for column, values in zip(frame, frame.select(pl.all().n_unique()).row(0), strict=True):
        missing = column.null_count()
        distinct = values - bool(missing)
        kind, reason = _judge(column, distinct, task, of or len(frame))
        reason = EMPTY if not distinct else CONSTANT if values == 1 else reason
        roles.append(Role(column.name, kind, distinct, missing, reason))
    return roles if task is None else _with_entities(roles, frame, task)


def plain_kind(column: pl.Series) -> Kind:
    """The kind that a column has when it is used as it stands."""
    if column.dtype.is_temporal():
        return "date"
    return "number" if column.dtype.is_numeric() else "category"


def _with_entities(roles: list[Role], frame: pl.DataFrame, task: Task) -> list[Role]:
    """Columns that fix the target or, failing any entity, the finest key that sways it."""
    alike = [
        role
        for role in roles
        if role.reason in ("", NEARLY_KEY)
        and entities.has_small_groups(frame[role.name], role.distinct, task)
        and entities.sways_target(frame[role.name], task)
    ]
    found = [role for role in alike if entities.fixes_target(frame[role.name], task)]
    if not found and all(role.reason != ENTITY for role in roles):
        keys = [role for role in alike if entities.looks_like_keys(frame[role.name], role.distinct)]
        found = sorted(keys, key=lambda role: -role.distinct)[:1]
    return [replace(role, kind="id", reason=ENTITY) if role in found else role for role in roles]


def _judge(column: pl.Series, distinct: int, task: Task | None, n_rows: int) -> tuple[Kind, str]:
    kind, known = plain_kind(column), column.count()
    if kind == "date" or column.dtype == pl.Boolean or distinct < 2:
        return kind, ""
    if kind == "category":
        return _judge_text(column, distinct, known)
    if column.dtype.is_float() and (distinct < 5 or not is_whole(column)):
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
    return ("id", ENTITY) if _is_panel_key(column, distinct) else (kind, "")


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


def _judge_text(column: pl.Series, distinct: int, known: int) -> tuple[Kind, str]:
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
            return "id", ROW_KEY if distinct == known else NEARLY_KEY
    return "category", ""


def _holds_phrases(column: pl.Series) -> bool:
    return 2 * column.str.contains(r"\p{L}\s+\p{L}").sum() > column.count()


def _numbers_rows(values: np.ndarray, name: str, task: Task | None, n_rows: int) -> bool:
    """Whether distinct whole numbers merely count the rows.

    A run such as 1, 2, 3 can also be a dose or a year. It is kept as one if the target follows it,
    unless it does so only because the file is sorted by the target.
    """
    steps = np.diff(values.astype(np.float64))
    if names.names_a_counter(name):
        starts_low = values.min() <= 20 * (n_rows / len(values) - 1) + 1  # a sample misses some
        return bool((steps > 0).all() or (starts_low and np.ptp(values) < 10 * n_rows))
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
    from scipy.special import fdtrc  # slow to import, and a table with no target never gets here

    parts = np.array_split(y, min(20, len(y) // 5))
    within = sum(part.var() * len(part) for part in parts)
    freedom = len(parts) - 1, len(y) - len(parts)
    between = y.var() * len(y) - within
    return bool(not within or fdtrc(*freedom, between / freedom[0] / (within / freedom[1])) < 1e-3)
