"""The main job: a table in; a tuned, honestly scored, readable model out."""

import logging
import os
from dataclasses import asdict
from typing import Any

from clearlearn.core.blocks import using_threads
from clearlearn.core.parameters import seed_of
from clearlearn.core.records import Finding
from clearlearn.evaluate.intervals import Estimate
from clearlearn.study.checks import leaks, selection
from clearlearn.study.checks.names import Names, listed
from clearlearn.study.checks.task import TASKS
from clearlearn.study.fitting import yardstick
from clearlearn.study.fitting.candidates import (
    BASELINE,
    SMALL_TREE_LEAVES,
    YARDSTICK,
    baseline,
    small_tree,
)
from clearlearn.study.fitting.choice import choose
from clearlearn.study.fitting.contest import Contest
from clearlearn.study.fitting.preparation import Prepared, Wishes, prepare
from clearlearn.study.fitting.results import Alternative, Entry, Study, Trial
from clearlearn.study.large.scale import Memory, pieces_if_large
from clearlearn.study.large.streaming import prepare_stream
from clearlearn.tables.reader import ReadOptions, open_table

_log = logging.getLogger("clearlearn")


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
    memory: Memory = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Study:
    """Read a file or a frame, check it, tune and score each model, and keep the simplest good one.

    The options are those of the ``fit`` command; ``reading`` takes those of ``read_table``. If
    ``model`` names any, the winner is one of them. Nothing is written: see ``save``.
    """
    model, drop, keep = (tuple(listed(names)) for names in (model, drop, keep))
    given = locals() | reading
    usual = {**fit.__kwdefaults__, **asdict(ReadOptions()), "target": None}  # type: ignore[dict-item]
    arguments = {name: given[name] for name in usual if given.get(name, usual[name]) != usual[name]}
    wishes = Wishes(
        target, list(model), task, metric, positive, folds, list(drop), list(keep), group, time,
        seed_of(seed),
    )  # fmt: skip
    options = ReadOptions(**reading)
    with using_threads(jobs), pieces_if_large(data, options, [], memory, scheduler) as pieces:
        if pieces is None:
            prepared = prepare(open_table(data, options, skip=drop), wishes)
        else:
            prepared = prepare_stream(pieces, options, wishes)
        return _run(prepared, bool(model), arguments)


def _run(prepared: Prepared, named: bool, arguments: dict[str, Any]) -> Study:
    """If the models were ``named``, the baseline cannot win."""
    contest, learners = prepared.contest, {BASELINE: baseline, **prepared.entrants}
    task, labels = contest.task, contest.task.target.labels
    black_box = {YARDSTICK: yardstick.Yardstick} if len(labels) <= yardstick.MOST_CLASSES else {}
    estimates, fitted = contest.run(learners | black_box)
    sizes = {name: model.model_.size for name, model in fitted.items()}
    eligible = sorted(prepared.entrants if named else fitted, key=sizes.__getitem__)
    winner, score, interval = choose({name: estimates[name] for name in eligible})
    ranked = sorted(estimates.items(), key=lambda item: -task.metric.sign * item[1].score)
    outdone = winner == "additive" and "tree" in fitted
    outcomes = {name: estimate.outcomes for name, estimate in estimates.items()}
    return Study(
        source=prepared.source,
        target=task.target.name,
        task=TASKS[not task.classify],
        classes=dict(zip(labels, prepared.counts.tolist(), strict=False)),
        positive=None if task.target.positive is None else labels[task.target.positive],
        rows=int(prepared.counts.sum()),
        metric=task.metric.name,
        validation=contest.plan.description,
        winner=winner,
        model=fitted[winner],
        score=score,
        interval=interval,
        leaderboard=tuple(Entry(name, e.score, e.interval, sizes.get(name)) for name, e in ranked),
        small_tree=_small_tree(contest, fitted["tree"], estimates["tree"]) if outdone else None,
        columns=tuple(prepared.roles),
        findings=(
            *_leak_findings(prepared),
            *prepared.findings,
            *contest.plan.findings,
            *task.findings,
            *_outcome_findings(winner, fitted[winner], estimates, len(contest.plan.splits[-1][0])),
        ),
        trial=Trial(contest.in_memory(), prepared.positions, learners, fitted, outcomes, arguments),
    )


def _small_tree(contest: Contest, tree: Any, scored: Estimate) -> Alternative:
    """The tuned tree if it is small, or else the best of a few leaves."""
    name = "tree"
    if tree.model_.size > SMALL_TREE_LEAVES:
        name = "small-tree"
        estimates, fitted = contest.run({name: small_tree})
        scored, tree = estimates[name], fitted[name]
    return Alternative(Entry(name, scored.score, scored.interval, tree.model_.size), tree)


def _leak_findings(prepared: Prepared) -> list[Finding]:
    found, contest, entrants = prepared.leaks, prepared.with_leaks, prepared.entrants
    left_out = tuple(role.name for role in prepared.roles if role.reason == selection.LEAK)
    if not found:
        return []
    if not left_out:
        message = f"{leaks.describe(found)}. With nothing else to learn from, that is used."
        return [Finding("formula", tuple(name for leak in found for name in leak.columns), message)]
    _log.info("Scoring again with the leak, to say what it is worth")
    metric = contest.task.metric
    scores = [estimate.score for estimate in contest.run(entrants)[0].values()]
    message = (
        f"Left out as a leak: {leaks.describe(found)}. With that, {metric.title} would be "
        f"{metric.show(max(scores, key=lambda score: metric.sign * score))}. If it is truly known "
        "before the target is, restore it with --keep COLUMN."
    )
    return [Finding("leak", left_out, message)]


def _outcome_findings(
    winner: str, model: Any, estimates: dict[str, Estimate], fold_rows: int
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
    elif fold_rows > yardstick.MOST_ROWS:
        message = f"Boosting learnt from at most {yardstick.MOST_ROWS:,} rows in each fold."
        findings.append(Finding("yardstick", (), message))
    return findings
