"""A study's page: the answer first, and then the evidence for it."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

import clearlearn
from clearlearn.core.errors import counted, quoted
from clearlearn.core.text import percent, rounded
from clearlearn.plot import outcomes as pictures
from clearlearn.plot.studies import complexity_chart, leaderboard_bars, learning_chart
from clearlearn.report import answer
from clearlearn.report.blocks import Code, Page, Row, Section, Table
from clearlearn.report.columns import byline, reading_section
from clearlearn.report.html import render
from clearlearn.report.models import model_blocks
from clearlearn.report.study import entry_note, small_tree_cost, verdict
from clearlearn.tables.frames import FRAME

if TYPE_CHECKING:
    from clearlearn.study.fitting.results import Study

_FEW_CLASSES, _FEW_LETTERS = 3, 24  # past these, the confusion matrix needs the page's whole width
_MOST_ROWS, _MOST_COLUMNS = 15, 6


def study_html(study: Study, rows: bool, embedded: bool = False) -> str:
    """Single rows of the table appear only if ``rows`` is true."""
    notes = [entry_note(entry, "") for entry in study.leaderboard]
    reading = [finding for finding in study.findings if finding.kind not in answer.CAUTIONS]
    sections = [
        Section("How the models compare", [verdict(study), leaderboard_bars(study, notes)]),
        Section("The model", [_direction(study), *model_blocks(study.model.model_, rows)]),
        Section("A small tree instead", _small_tree(study)),
        Section("How it does on held-out rows", _held_out(study, rows)),
        Section("Its worst mistakes", _mistakes(study) if rows else []),
        Section("Would more detail or more rows help?", _curves(study)),
        reading_section(study.columns, reading, study.model.model_.schema.formats),
        Section("To reproduce this", _reproduction(study)),
    ]
    subtitle = byline(study.source, study.rows, study.columns)
    page = Page(f"Predicting {study.target}", subtitle, answer.opening(study), sections)
    return render(page, embedded)


def _is_sampled(study: Study) -> bool:
    """Of a streamed table, the study holds only a sample."""
    return len(study.trial.contest.task.y) < study.rows


def _direction(study: Study) -> str:
    """Of two classes, a sum scores the second, while the page may have opened with the first."""
    labels, scored = list(study.classes), tuple(getattr(study.model.explain(), "outputs", ()))
    if labels[:1] != [study.positive] or scored in ((), (study.positive,)):
        return ""
    return (
        f"Mind the signs: what is positive here speaks for {quoted(labels[1:])}, and what is "
        f"negative for {quoted(labels[:1])}."
    )


def _small_tree(study: Study) -> list[Any]:
    small = study.small_tree
    return [small_tree_cost(study), *model_blocks(small.model.model_, False)] if small else []


def _held_out(study: Study, rows: bool) -> list[Any]:
    outcomes, labels = study.trial.outcomes[study.winner], list(study.classes)
    if not labels:
        miss = np.quantile(np.abs(outcomes.truth - outcomes.predicted), [0.5, 0.9])
        return [
            f"Half of the predictions are within {rounded(miss[0], 3)} of the truth, and 9 in 10 "
            f"are within {rounded(miss[1], 3)}.",
            Row([
                pictures.residual_chart(outcomes, study.target, rows),
                pictures.miss_histogram(outcomes),
            ]),
        ]  # fmt: skip
    right = outcomes.truth == outcomes.predicted
    said = (
        f"Each row was predicted by a model that had not seen it. Of {len(right):,}"
        f"{' in a sample' * _is_sampled(study)}, {right.sum():,} were right "
        f"({percent(right.mean())})."
    )
    if len(labels) > _FEW_CLASSES and not right.all():
        wrong = zip(
            outcomes.truth[~right].tolist(), outcomes.predicted[~right].tolist(), strict=True
        )
        mixed = [
            f"{quoted([labels[truth]])} for {quoted([labels[guess]])} ({counted(count, 'row')})"
            for (truth, guess), count in Counter(wrong).most_common(3)
        ]
        said += f" Most often, it took {', '.join(mixed)}."
    grid, charts = pictures.confusion_grid(outcomes, labels), []
    if outcomes.probabilities is not None and study.winner != "baseline":
        charts = [
            pictures.roc_chart(outcomes, labels),
            pictures.calibration_chart(outcomes, labels),
        ]
    wide = len(labels) > _FEW_CLASSES or sum(map(len, grid.columns)) > _FEW_LETTERS
    return [said, grid, Row(charts)] if wide else [said, Row([grid, *charts])]


def _curves(study: Study) -> list[Any]:
    curves = study.curves
    charts = [
        curves.complexity and complexity_chart(curves.complexity),
        curves.learning and learning_chart(curves.learning),
    ]
    return [answer.more_rows(curves.learning), any(charts) and Row(charts)]


def _mistakes(study: Study) -> list[Any]:
    """The largest misses, or the wrong answers that gave the truth the least probability."""
    contest, outcomes = study.trial.contest, study.trial.outcomes[study.winner]
    labels, p = list(study.classes), outcomes.probabilities
    size = np.abs(outcomes.truth - outcomes.predicted)
    if labels:
        size = (size > 0) * (1 if p is None else 2 - p[np.arange(len(p)), outcomes.truth])
    worst = np.argsort(-size, stable=True)[: min(_MOST_ROWS, np.count_nonzero(size))]
    features = contest.data.schema.features
    weights = getattr(study.model.explain(), "importances", {})
    shown = sorted(range(len(features)), key=lambda j: -weights.get(features[j].name, 0))
    shown, table = shown[:_MOST_COLUMNS], []
    for at, row in zip(worst, contest.tested_rows[worst], strict=True):
        ends = outcomes.truth[at], outcomes.predicted[at]
        cells = (features[j].decode(contest.data.matrix[row, j]) for j in shown)
        table.append([
            f"{study.trial.positions[row] + 1:,}",
            *(str(labels[end]) if labels else rounded(end) for end in ends),
            *("" if c is None else c if isinstance(c, str) else f"{c:.10g}" for c in cells),
        ])  # fmt: skip
    heads = ["Row", "Truth", "Predicted", *(features[j].name for j in shown)]
    note = "Rows are counted from 1, as explain --row counts them. Check these for wrong labels."
    if _is_sampled(study):  # a place in the sample is not a row's number
        heads, table = heads[1:], [cells[1:] for cells in table]
        note = "These are the worst in a sample of the rows. Check them for wrong labels."
    return [Table(heads, table, len(heads), note) if table else "It made none."]


def _reproduction(study: Study) -> list[Any]:
    seed = study.trial.contest.seed
    arguments = {"target": study.target} | study.trial.arguments | {"seed": seed}
    flags = [word for name, value in arguments.items() for word in _flags(name, value)]
    path = "-" if study.source == "standard input" else study.source
    command = shlex.join(["clearlearn", "fit", path, *flags])
    call = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    outcome = "the same model on any number of cores"
    if any(finding.kind == "not_optimal" for finding in study.findings):
        outcome = "the same folds. The search stopped at a time limit, so its tree may differ"
    streamed = any(finding.kind == "streamed" for finding in study.findings)
    by_default = streamed and not arguments.keys() & {"memory", "scheduler"}
    return [
        Code(command if study.source != FRAME else f"clearlearn.fit(table, {call})"),
        f"With clearlearn {clearlearn.__version__} and seed {seed}, this table gives {outcome}.",
        by_default
        and "The table was too large for this machine's memory, so it was streamed. A machine that "
        "holds it whole gives a slightly different model and scores, unless you lower --memory.",
    ]


def _flags(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if name == "header":
        return [f"--{'no-' * (not value)}header"]
    values = map(str, value if isinstance(value, list | tuple) else [value])
    return [word for text in values for word in (f"--{flag}", "tab" if text == "\t" else text)]
