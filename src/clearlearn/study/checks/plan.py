"""How rows are dealt into folds, so that a model is never tested on what it has in effect seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import counted, require
from clearlearn.core.records import Finding
from clearlearn.evaluate.folds import Forward, Split, list_splits
from clearlearn.study.checks import entities
from clearlearn.study.checks.copies import copied_texts, copy_groups
from clearlearn.study.checks.names import names_a_person
from clearlearn.study.checks.roles import ENTITY, Role
from clearlearn.study.checks.task import Task
from clearlearn.study.checks.times import drift, time_column

NONE = "none"  # as the value of --group or --time: do not look for one

_FOLDS, _FEWER_FOLDS = 5, 3
_LARGE = 100_000  # rows, from which fewer folds measure as well
_BUCKETS = 3
_STRETCHES = 20
_MOST_FOLDS = 5_000


@dataclass(frozen=True, eq=False)
class Plan:
    """``groups`` go with ``tuning`` to each model. Rows of one ``unit`` are not independent."""

    splits: Sequence[Split]
    tuning: Any
    groups: Indices | None
    units: Indices | None
    description: str
    findings: tuple[Finding, ...]
    seeks_copies: bool = True
    group: str | None = None
    time: str | None = None

    @property
    def forward(self) -> bool:
        return isinstance(self.tuning, Forward)


def make_plan(
    frame: pl.DataFrame,
    features: pl.DataFrame,
    roles: list[Role],
    task: Task,
    folds: int | str | None,
    group: str | None,
    time: str | None,
    seed: int,
) -> Plan:
    """``group`` and ``time`` are a column, None to look for one, or NONE."""
    findings: list[Finding] = []
    grouped = not _is_off(group, frame)
    group = group or _entity_column(roles) if grouped else None
    groups = _groups(frame, features, roles, task, group, findings) if grouped else None
    if grouped and not group:
        findings += _possible_entity(features, roles, task)
    timeless = _is_off(time, frame)
    time = None if timeless else time or time_column(frame, roles, task)
    count = _fold_count(folds, len(frame))
    if time is not None:
        plan = _forward(frame[time], groups, count, seed, findings)
        return replace(plan, seeks_copies=grouped, group=group, time=time)
    if not group and not timeless:
        findings += drift(task)
    splits = list_splits(count, features, task.y, task.classify, groups, seed)
    require(splits, f"All rows are in one group of {group!r}. Name another column with --group.")
    kind = "leave-one-out" if count == "loo" else f"{len(splits)}-fold"
    description = f"{kind} cross-validation{', keeping groups together' * (groups is not None)}"
    tuning = _usual_folds(len(frame))
    return Plan(splits, tuning, groups, groups, description, tuple(findings), grouped, group)


def _is_off(option: str | None, frame: pl.DataFrame) -> bool:
    return option == NONE and NONE not in frame.columns


def _usual_folds(n_rows: int) -> int:
    return _FOLDS if n_rows < _LARGE else _FEWER_FOLDS


def _fold_count(folds: int | str | None, n_rows: int) -> int | str:
    text = str(_usual_folds(n_rows) if folds is None else folds).casefold()
    require(
        text == "loo" or (text.isdecimal() and int(text) > 1),
        f"--folds takes 2 or more, or loo, not {folds!r}.",
    )
    count = n_rows if text == "loo" else min(int(text), n_rows)
    require(
        count <= _MOST_FOLDS,
        f"That takes {count:,} folds, and the limit is {_MOST_FOLDS:,}. Use --folds 10.",
    )
    return "loo" if text == "loo" else count


def _entity_column(roles: list[Role]) -> str | None:
    keys = [role for role in roles if role.reason == ENTITY]
    keys.sort(key=lambda role: (not names_a_person(role.name), -role.distinct))
    return keys[0].name if keys else None


def _possible_entity(features: pl.DataFrame, roles: list[Role], task: Task) -> list[Finding]:
    """Whether new rows will be of known towns, or of new ones, is for the user to say."""
    categories = [role for role in roles if role.kind == "category" and role.name in features]
    for role in sorted(categories, key=lambda role: -role.distinct):
        column = features[role.name]
        small = entities.has_small_groups(column, role.distinct, task)
        if small and entities.sways_target(column, task):
            message = (
                f"Rows with the same {role.name!r} have like targets, so the score holds only for "
                f"values of it that are in this table. To score new ones, give it to --group."
            )
            return [Finding("known_levels", (role.name,), message)]
    return []


def _groups(
    frame: pl.DataFrame,
    features: pl.DataFrame,
    roles: list[Role],
    task: Task,
    column: str | None,
    findings: list[Finding],
) -> Indices | None:
    """Rows share a group if they share an entity, or are copies."""
    found = []
    if column:
        ranks = frame[column].rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        found.append(np.where(ranks > 0, ranks, ranks.max() + 1 + np.arange(len(ranks))))
        message = (
            f"Rows with the same {column!r} are kept in one fold, so the score is for new ones "
            f"({ranks.max():,} in all). Override with --group COLUMN, --group none or --keep."
        )
        findings.append(Finding("groups", (column,), message))
    texts = [role.name for role in roles if role.used and role.kind == "text"]
    copies = copy_groups(features, task.y)
    copies = copied_texts(features, texts) if copies is None and texts else copies
    if copies is not None and len(np.unique(copies)) < len(copies):
        found.append(copies)
        message = (
            f"{len(copies) - len(np.unique(copies)):,} rows repeat the features of another, far "
            "more than chance explains. Copies are kept in one fold. Override with --group none."
        )
        findings.append(Finding("duplicates", (), message))
    return _joined(*found) if len(found) == 2 else found[0] if found else None


def _joined(keys: Indices, copies: Indices) -> Indices:
    """Groups that honour both, unless copies chain most entities together."""
    size = keys.max() + 1
    links = coo_array((np.ones(len(copies)), (keys, keys[copies])), shape=(size, size))
    joined = connected_components(links, directed=False)[1][keys].astype(np.int64)
    return joined if np.bincount(joined).max() <= len(joined) / _FOLDS else keys


def _forward(
    times: pl.Series, groups: Indices | None, count: int | str, seed: int, findings: list[Finding]
) -> Plan:
    """Rows with no time count as the earliest, so they are learnt from but never tested."""
    name = times.name
    require(
        times.dtype.is_temporal() or times.dtype.is_numeric(),
        f"--time needs dates or numbers, but {name!r} holds text.",
    )
    require(
        count != "loo",
        f"Rows are validated forward by {name!r}, which --folds loo cannot do. Add --time none.",
    )
    rank = times.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    splitter, keys = Forward(int(count)), rank
    if groups is not None and _spans_times(groups, rank):
        bucket = np.random.default_rng(seed).permutation(groups.max() + 1) % _BUCKETS
        splitter, keys = Forward(min(int(count), 3), _BUCKETS), rank * _BUCKETS + bucket[groups]
    splits = list(splitter.split(keys, groups=keys))
    require(splits, f"{name!r} has too few different times to validate forward. Use --time none.")
    message = (
        f"Rows follow one another in time, by {name!r}: each period is scored by a model of the "
        "periods before it. Override with --time COLUMN or --time none."
    )
    # Errors close in time move together, so a stretch of time is one unit.
    stretch = np.searchsorted(np.sort(rank), rank) * _STRETCHES // len(rank)
    description = f"forward validation in time, {counted(len(splits), 'fold')}"
    return Plan(
        splits, splitter, keys, stretch, description, (*findings, Finding("time", (name,), message))
    )


def _spans_times(groups: Indices, times: Indices) -> bool:
    return len(np.unique(groups * (times.max() + 1) + times)) > len(np.unique(groups))
