"""The main job: a table in; a tuned, honestly scored, readable model out."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from clearlearn.core import gate
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import counted, quoted, require
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded
from clearlearn.evaluate.folds import seed_of
from clearlearn.evaluate.intervals import Estimate
from clearlearn.study import leaks, selection, yardstick
from clearlearn.study.candidates import (
    BASELINE,
    READERS,
    SMALL_TREE_LEAVES,
    YARDSTICK,
    Learner,
    baseline,
    candidates,
    small_tree,
)
from clearlearn.study.choice import choose
from clearlearn.study.contest import Contest
from clearlearn.study.names import find_column
from clearlearn.study.plan import NONE, make_plan
from clearlearn.study.results import Alternative, Entry, Study, Trial
from clearlearn.study.roles import FREE_TEXT, Role, roles_of
from clearlearn.study.task import TASKS, Task, define_task
from clearlearn.tables.reader import ReadOptions, Table, open_table

Names = str | Sequence[str]


def fit(
    data: str | os.PathLike[str] | Any,
    target: str,
    *,
    model: Names = (),
    task: str | None = None,
    metric: str | None = None,
    positive: object = None,
    folds: int | str | None = None,
    drop: Names = (),
    keep: Names = (),
    group: str | None = None,
    time: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> Study:
    """Read a file or a frame, check it, tune and score each model, and keep the simplest good one.

    The options are those of the ``fit`` command; ``reading`` takes those of ``read_table``. If
    ``model`` names any, the winner is one of them. Nothing is written: see ``save``.
    """
    given = locals() | reading
    usual = {**fit.__kwdefaults__, **asdict(ReadOptions()), "target": None}  # type: ignore[dict-item]
    arguments = {name: given[name] for name in usual if given.get(name, usual[name]) != usual[name]}
    models, drop, keep = (
        [names] if isinstance(names, str) else list(names) for names in (model, drop, keep)
    )
    seed = seed_of(seed)
    table = open_table(data, ReadOptions(**reading), skip=drop)
    _check_options(table, target, drop, keep, group, time)
    frame, unlabelled = _labelled_rows(table, target)
    problem = define_task(frame[target], table.source, task, metric, positive)
    frame, entrants = frame.drop(target), candidates(models, problem)

    roles = roles_of(frame, problem)
    roles = selection.with_text(roles) if entrants.keys() & READERS else roles
    unread = [role.name for role in roles if role.reason == FREE_TEXT and role.name not in keep]
    require(
        len(unread) < len(roles) or not unread,
        f"{quoted(unread)} is free text, which only --model linear and --model bayes read.",
    )
    roles = selection.apply_options(roles, frame, drop, keep, group)
    texts = [role.name for role in roles if role.kind == "text"]
    everything = gate.learn(selection.used_columns(frame, roles, table.source), texts)
    gate.refuse_infinite(everything)
    leaking, roles = _without_leaks(everything, problem, roles, keep)
    features = selection.used_columns(frame, roles, table.source)
    plan = make_plan(frame, features, roles, problem, folds, group, time, seed)
    contest = Contest(_narrowed(everything, features, table), problem, plan, seed)

    if set(features.columns) <= set(texts):
        entrants = {name: entrants[name] for name in entrants if name in READERS}
    with using_threads(jobs):
        fitted, estimates = _run(contest, entrants)
        leak_findings = _leak_findings(leaking, roles, replace(contest, data=everything), entrants)
    eligible = sorted(entrants if models else fitted, key=lambda name: fitted[name].model_.size)
    winner, score, interval = choose({name: estimates[name] for name in eligible})
    board = [
        Entry(name, e.score, e.interval, fitted[name].model_.size if name in fitted else None)
        for name, e in sorted(
            estimates.items(), key=lambda item: -problem.metric.sign * item[1].score
        )
    ]
    with using_threads(jobs):
        outdone = winner == "additive" and "tree" in fitted
        small = _small_tree(contest, fitted["tree"], estimates["tree"]) if outdone else None
    labels, positive_code = problem.target.labels, problem.target.positive
    return Study(
        source=table.source,
        target=target,
        task=TASKS[not problem.classify],
        classes=dict(zip(labels, np.bincount(problem.y).tolist(), strict=True)) if labels else {},
        positive=None if positive_code is None else labels[positive_code],
        rows=len(frame),
        metric=problem.metric.name,
        validation=plan.description,
        winner=winner,
        model=fitted[winner],
        score=score,
        interval=interval,
        leaderboard=tuple(board),
        small_tree=small,
        columns=tuple(roles),
        findings=(
            *leak_findings,
            *table.findings,
            *unlabelled,
            *selection.left_out_findings(roles),
            *plan.findings,
            *problem.findings,
            *_outcome_findings(winner, fitted[winner], estimates, len(frame)),
        ),
        trial=Trial(
            contest,
            {BASELINE: baseline, **entrants},
            fitted,
            {name: estimate.outcomes for name, estimate in estimates.items()},
            arguments,
        ),
    )


def _check_options(
    table: Table, target: str, drop: list[str], keep: list[str], group: str | None, time: str | None
) -> None:
    columns = table.frame.columns
    find_column(target, columns, table.source, "to predict")
    single = {"--group": group, "--time": time}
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


def _without_leaks(
    data: Encoded, task: Task, roles: list[Role], keep: list[str]
) -> tuple[list[leaks.Leak], list[Role]]:
    """Leaks are left out, unless nothing else is there to learn from."""
    found = [leak for leak in leaks.find_leaks(data, task) if not set(leak.columns) <= set(keep)]
    names = {name for leak in found for name in leak.columns} - set(keep)
    rest = [replace(role, reason=selection.LEAK) if role.name in names else role for role in roles]
    return found, rest if any(role.used for role in rest) else roles


def _narrowed(data: Encoded, features: pl.DataFrame, table: Table) -> Encoded:
    """The columns in use, with what predict needs to know: their formats and their ranges."""
    used = set(features.columns)
    if len(used) < len(data.schema.columns):
        data = data.only(
            [j for j, feature in enumerate(data.schema.features) if feature.column in used]
        )
    spans = np.column_stack([np.fmin.reduce(data.matrix), np.fmax.reduce(data.matrix)]).tolist()
    ranged = (
        replace(feature, span=tuple(span))
        if feature.kind == "number" and span[0] <= span[1]
        else feature
        for feature, span in zip(data.schema.features, spans, strict=True)
    )
    return replace(data, schema=replace(data.schema, features=tuple(ranged), formats=table.formats))


def _run(
    contest: Contest, entrants: dict[str, Learner]
) -> tuple[dict[str, Any], dict[str, Estimate]]:
    models = {BASELINE: baseline, **entrants}
    estimates = {name: contest.score(name, model) for name, model in models.items()}
    if len(contest.task.target.labels) <= yardstick.MOST_CLASSES:
        estimates[YARDSTICK] = contest.score_yardstick()
    return {name: contest.final(name, model) for name, model in models.items()}, estimates


def _small_tree(contest: Contest, tree: Any, scored: Estimate) -> Alternative:
    """The tuned tree if it is small, or else the best of a few leaves."""
    name = "tree"
    if tree.model_.size > SMALL_TREE_LEAVES:
        name = "small-tree"
        scored, tree = contest.score(name, small_tree), contest.final(name, small_tree)
    return Alternative(Entry(name, scored.score, scored.interval, tree.model_.size), tree)


def _leak_findings(
    found: list[leaks.Leak], roles: list[Role], contest: Contest, entrants: dict[str, Learner]
) -> list[Finding]:
    left_out = tuple(role.name for role in roles if role.reason == selection.LEAK)
    if not found:
        return []
    if not left_out:
        message = f"{leaks.describe(found)}. With nothing else to learn from, that is used."
        return [Finding("formula", tuple(name for leak in found for name in leak.columns), message)]
    metric = contest.task.metric
    scores = [
        contest.score(f"{name} with the leak", model).score for name, model in entrants.items()
    ]
    message = (
        f"Left out as a leak: {leaks.describe(found)}. With that, {metric.title} would be "
        f"{metric.show(max(scores, key=lambda score: metric.sign * score))}. If it is truly known "
        "before the target is, restore it with --keep COLUMN."
    )
    return [Finding("leak", left_out, message)]


def _outcome_findings(
    winner: str, model: Any, estimates: dict[str, Estimate], n_rows: int
) -> list[Finding]:
    findings = []
    pair = {name: estimates[name] for name in (BASELINE, winner)}
    if choose(pair)[0] == BASELINE:
        who = "No readable model is" if winner == BASELINE else f"The {winner} model is not"
        message = f"{who} measurably better than the baseline, which ignores every column."
        findings.append(Finding("no_signal", (), message + " More rows or other columns may help."))
    if not getattr(model, "is_optimal_", True):
        message = "The search did not cover every tree, so this one is not proved to be optimal."
        findings.append(Finding("not_optimal", (), message))
    if YARDSTICK not in estimates:
        message = f"Boosting was not run: it takes too long past {yardstick.MOST_CLASSES} classes."
        findings.append(Finding("yardstick", (), message))
    elif n_rows > yardstick.MOST_ROWS:
        message = f"Boosting learnt from at most {yardstick.MOST_ROWS:,} rows in each fold."
        findings.append(Finding("yardstick", (), message))
    return findings
