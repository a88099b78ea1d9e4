"""From a typed table to a contest: the task, the columns to use, and the folds."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import counted, quoted, require
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded
from clearlearn.study.checks import leaks, selection
from clearlearn.study.checks.names import find_column
from clearlearn.study.checks.plan import NONE, make_plan
from clearlearn.study.checks.roles import FREE_TEXT, Role, roles_of
from clearlearn.study.checks.task import define_task
from clearlearn.study.fitting.candidates import READERS, Learner, candidates
from clearlearn.study.fitting.contest import Contest
from clearlearn.tables.reader import Table


@dataclass(frozen=True)
class Wishes:
    """The options of ``fit`` that say what to learn, from what, and how to score it."""

    target: str
    models: list[str]
    task: str | None
    metric: str | None
    positive: object
    folds: int | str | None
    drop: list[str]
    keep: list[str]
    group: str | None
    time: str | None
    seed: int


@dataclass(frozen=True, eq=False)
class Prepared:
    source: str
    contest: Contest
    entrants: dict[str, Learner]
    roles: list[Role]
    frame: pl.DataFrame  # the labelled rows
    positions: Indices  # theirs in the table
    features: pl.DataFrame  # their columns in use
    counts: Indices  # rows per class; for regression, one count
    leaks: list[leaks.Leak]
    with_leaks: Contest
    findings: tuple[Finding, ...]


def prepare(table: Table, wishes: Wishes, n_rows: int | None = None) -> Prepared:
    """``n_rows`` is the size of the whole, if the table is a sample."""
    _check_options(table, wishes)
    source, target = table.source, wishes.target
    frame, unlabelled = _labelled_rows(table, target)
    task = define_task(frame[target], source, wishes.task, wishes.metric, wishes.positive)
    frame, entrants = frame.drop(target), candidates(wishes.models, task)

    judged = roles_of(frame, task, n_rows or len(table.frame))
    roles = _with_text(judged, entrants, wishes.keep)
    roles = selection.apply_options(roles, frame, wishes.drop, wishes.keep, wishes.group)
    texts = [role.name for role in roles if role.kind == "text"]
    everything = gate.learn(selection.used_columns(frame, roles, source), texts)
    gate.refuse_infinite(everything)
    kept = set(wishes.keep)
    found = [leak for leak in leaks.find_leaks(everything, task) if set(leak.columns) - kept]
    leaking = [leak for leak in found if leak.certain]
    roles = _without_leaks(leaking, roles, wishes.keep)
    features = selection.used_columns(frame, roles, source)
    if set(features.columns) <= set(texts):
        entrants = {name: entrants[name] for name in entrants if name in READERS}

    seed = wishes.seed
    # Dropping a customer's key or a date does not make the rows independent.
    clues = [j if j.name in wishes.drop else role for j, role in zip(judged, roles, strict=True)]
    plan = make_plan(frame, features, clues, task, wishes.folds, wishes.group, wishes.time, seed)
    contest = Contest(_narrowed(everything, features, table), task, plan, seed)
    counts = np.bincount(task.y) if task.classify else np.array([len(frame)])
    findings = (*table.findings, *unlabelled, *selection.left_out_findings(roles), *_doubts(found))
    positions = np.flatnonzero(table.frame[target].is_not_null())
    return Prepared(
        source, contest, entrants, roles, frame, positions, features, counts, leaking,
        replace(contest, data=everything), findings,
    )  # fmt: skip


def with_spans(data: Encoded, low: Floats, high: Floats) -> Encoded:
    """With each number's training range in the schema."""
    ranged = (
        replace(feature, span=span) if feature.kind == "number" and span[0] <= span[1] else feature
        for feature, span in zip(
            data.schema.features, zip(low.tolist(), high.tolist(), strict=True), strict=True
        )
    )
    return replace(data, schema=replace(data.schema, features=tuple(ranged)))


def _narrowed(data: Encoded, features: pl.DataFrame, table: Table) -> Encoded:
    """The columns in use, with what predict needs to know: their formats and their ranges."""
    used = set(features.columns)
    if len(used) < len(data.schema.columns):
        data = data.only([j for j, f in enumerate(data.schema.features) if f.column in used])
    data = replace(data, schema=replace(data.schema, formats=table.formats))
    return with_spans(data, np.fmin.reduce(data.matrix), np.fmax.reduce(data.matrix))


def _with_text(roles: list[Role], entrants: dict[str, Learner], keep: list[str]) -> list[Role]:
    if entrants.keys() & READERS:
        return selection.with_text(roles)
    unread = [role.name for role in roles if role.reason == FREE_TEXT and role.name not in keep]
    require(
        len(unread) < len(roles),
        f"{quoted(unread)} is free text, which only --model linear and --model bayes read.",
    )
    return roles


def _check_options(table: Table, wishes: Wishes) -> None:
    target, drop, keep = wishes.target, wishes.drop, wishes.keep
    columns = table.frame.columns
    find_column(target, columns, table.source, "to predict")
    single = {"--group": wishes.group, "--time": wishes.time}
    named = [(option, name) for option, name in single.items() if name not in (None, NONE)]
    for option, name in [*(("--drop", n) for n in drop), *(("--keep", n) for n in keep), *named]:
        find_column(str(name), columns, table.source, f"for {option}")
        require(name != target, f"{target!r} is the target, so it cannot be given to {option}.")
    both = set(drop) & set(keep)
    require(not both, f"{quoted(sorted(both))} is given to both --drop and --keep. Choose one.")
    require(
        len(columns) > 1,
        f"{table.source} has only the column {target!r}. If it has more, give --sep.",
    )


def _labelled_rows(table: Table, target: str) -> tuple[pl.DataFrame, list[Finding]]:
    unlabelled = table.frame[target].is_null()
    if not unlabelled.any():
        return table.frame, []
    first = table.place(int(unlabelled.arg_true()[0]))
    message = (
        f"Left out {counted(int(unlabelled.sum()), 'row')} with no {target!r}, starting at {first}."
    )
    return table.frame.filter(~unlabelled), [Finding("missing_target", (target,), message)]


def _without_leaks(found: list[leaks.Leak], roles: list[Role], keep: list[str]) -> list[Role]:
    """Leaks are left out, unless nothing else is there to learn from."""
    names = {name for leak in found for name in leak.columns} - set(keep)
    rest = [replace(role, reason=selection.LEAK) if role.name in names else role for role in roles]
    return rest if any(role.used for role in rest) else roles


def _doubts(found: list[leaks.Leak]) -> list[Finding]:
    advice = "It is used. If it is known only after the target is, leave it out with --drop COLUMN."
    return [
        Finding("strong_column", leak.columns, f"{leaks.describe([leak])}. {advice}")
        for leak in found
        if not leak.certain
    ]
