"""Scoring a fitted model on new rows whose answers are known."""

import os
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import InputError, counted, quoted, require
from clearlearn.core.levels import level_name, respelt_codes
from clearlearn.core.model import Model
from clearlearn.core.records import CellFormat, Finding
from clearlearn.core.target import Label
from clearlearn.core.text import Printable
from clearlearn.evaluate.intervals import estimate
from clearlearn.evaluate.metrics import METRICS, default_metric, metric_named
from clearlearn.evaluate.outcomes import Outcomes
from clearlearn.report.study import evaluation_text
from clearlearn.study.applying.predicting import encode, known_formats, table_model
from clearlearn.study.large.notes import Notes
from clearlearn.study.large.scale import each_piece
from clearlearn.tables.reader import Table
from clearlearn.tables.shapes import TEXT_MARKERS

_MOST_CELLS = 30_000_000  # of a streamed table's answers and probabilities


@dataclass(frozen=True)
class Score:
    metric: str
    score: float
    interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Evaluation(Printable):
    """``score`` is by the model's own metric. ``scores`` has all that these rows define."""

    source: str
    target: str
    positive: Label | None
    rows: int
    metric: str
    score: float
    interval: tuple[float, float]
    scores: tuple[Score, ...]
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        return evaluation_text(self)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate_table(
    model: Any, data: Any, *, target: str | None = None, metric: str | None = None, **options: Any
) -> Evaluation:
    """Score a fitted estimator, or a saved one, on a file or a frame, with 95% intervals.

    ``target`` names the column of answers, if not as at fit. ``options`` is as for
    ``predict_table``.
    """
    fitted = table_model(model)
    require(fitted.supervised, "This model learnt without answers, so it cannot be scored on any.")
    classify, name = bool(fitted.target.labels), target or fitted.target.name
    usual = metric_named(metric or fitted.target.metric or default_metric(classify), classify)
    source, answers, outputs, findings = _labelled(fitted, name, data, options)
    outcomes = _outcomes(fitted, outputs, answers, source, findings)
    estimates = (estimate(m, outcomes) for m in METRICS.values() if m.for_classes == classify)
    scores = [Score(e.metric.name, e.score, e.interval) for e in estimates if np.isfinite(e.score)]
    scores.sort(key=lambda score: score.metric != usual.name)
    if scores[0].metric != usual.name:
        message = f"{usual.title} is undefined, since {name!r} does not vary enough in these rows."
        findings.append(Finding("metric", (name,), message))
    positive = fitted.target.labels[outcomes.positive] if len(fitted.target.labels) == 2 else None
    first = scores[0]
    return Evaluation(
        source, name, positive, len(outputs), first.metric, first.score, first.interval,
        tuple(scores), tuple(findings),
    )  # fmt: skip


class _Answered(NamedTuple):
    source: str
    answers: pl.Series
    outputs: np.ndarray
    findings: list[Finding]


def _labelled(model: Model, name: str, data: Any, options: dict[str, Any]) -> _Answered:
    """The rows that have an answer, from all the pieces of the table."""
    known = [*known_formats(model), _format(model, name)]
    most = _MOST_CELLS // (4 + len(model.target.labels))
    work = partial(_answered, model, name)
    pieces = list(each_piece(work, data, known, most_rows=most, **options))
    source = os.fsdecode(data) if len(pieces) > 1 else pieces[0].source
    frame = pl.concat([piece.answers.to_frame() for piece in pieces], how="vertical_relaxed")
    answers = frame.cast({pl.Categorical: pl.String})[name]
    require(answers.count(), f"{name!r} is empty in every row of {source}: nothing to score.")
    findings = list(sum((Notes.of(piece.findings) for piece in pieces), Notes()).findings)
    if skipped := answers.null_count():
        message = f"Left out {counted(skipped, 'row')} with no {name!r}."
        findings.append(Finding("missing_target", (name,), message))
    outputs = np.concatenate([piece.outputs for piece in pieces])[answers.is_not_null().to_numpy()]
    return _Answered(source, answers.drop_nulls(), outputs, findings)


def _answered(model: Model, name: str, table: Table) -> _Answered:
    require(
        name in table.frame.columns,
        f"{table.source} has no column {name!r} of answers. Name it with --target.",
    )
    encoded, answers = encode(model, table), table.frame[name]
    # Text would keep the buffers of its whole piece alive.
    answers = answers.cast(pl.Categorical) if answers.dtype == pl.String else answers
    return _Answered(table.source, answers, model.outputs(encoded.rows), [*encoded.findings])


def _format(model: Model, name: str) -> CellFormat:
    saved = [cells for cells in model.schema.formats if cells.name == model.target.name]
    numbers = not any(isinstance(label, str | bool) for label in model.target.labels)
    cells = saved[0] if saved else CellFormat(name, "number" if numbers else "text")
    # A gap is no class, even if the training rows had none.
    markers = TEXT_MARKERS.union(cells.missing).difference(model.target.labels)
    return replace(cells, name=name, missing=tuple(sorted(markers)))


def _outcomes(
    model: Model, outputs: np.ndarray, answers: pl.Series, source: str, findings: list[Finding]
) -> Outcomes:
    fold, n_classes = np.zeros(len(answers), np.int64), len(model.target.labels)
    if not n_classes:
        return Outcomes(answers.cast(pl.Float64).to_numpy(), outputs, fold)
    truth = _class_codes(model, answers, source, findings)
    probabilities = np.pad(outputs, ((0, 0), (0, 1)))
    positive = 1 if model.target.positive is None else model.target.positive
    return Outcomes(truth, outputs.argmax(axis=1), fold, probabilities, n_classes, positive)


def _class_codes(model: Model, answers: pl.Series, source: str, findings: list[Finding]) -> Indices:
    """Labels match whatever their case or a closing full stop. All others share one more code."""
    labels = [level_name(label) for label in model.target.labels]
    values = answers.unique(maintain_order=True)
    names = [level_name(value) for value in values]
    exact = {label: code for code, label in enumerate(labels)}
    loose = respelt_codes(names, labels)
    codes = np.array([exact.get(name, code) for name, code in zip(names, loose, strict=True)])
    unknown = [name for name, code in zip(names, codes, strict=True) if np.isnan(code)]
    respelt = [name for name in names if name not in exact and name not in unknown]
    truth = answers.replace_strict(
        values, np.nan_to_num(codes, nan=len(labels)).astype(np.int64)
    ).to_numpy()
    if (truth == len(labels)).mean() > 0.5:
        raise InputError(
            f"{answers.name!r} in {source} holds {quoted(unknown)}, but the model's classes "
            f"are {quoted(labels)}. Spell them as at fit."
        )
    if respelt:
        meant = (labels[int(codes[names.index(name)])] for name in respelt)
        message = f"Read {quoted(respelt)} as the classes spelt {quoted(meant)} at fit."
        findings.append(Finding("spelling", (answers.name,), message))
    if unknown:
        rows = counted(int(np.sum(truth == len(labels))), "row")
        message = f"The model has never seen the class {quoted(unknown)}: {rows} counted as wrong."
        findings.append(Finding("unseen_class", (answers.name,), message))
    return truth
