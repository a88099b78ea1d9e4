"""A study's answer in plain words: what is predicted, how well, from what, and what to distrust."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from clearlearn.core.errors import counted, quoted
from clearlearn.core.text import percent, rounded
from clearlearn.evaluate.intervals import wilson
from clearlearn.evaluate.metrics import METRICS
from clearlearn.evaluate.outcomes import Outcomes
from clearlearn.plot.charts import Bar
from clearlearn.plot.outcomes import calibration_bins
from clearlearn.plot.studies import capital
from clearlearn.plot.weights import importance_bars
from clearlearn.report.blocks import Notes, Row, Tile, Tiles
from clearlearn.report.study import black_box_lead

if TYPE_CHECKING:
    from clearlearn.study.fitting.curves import Learning
    from clearlearn.study.fitting.results import Study

# The findings that bear on the score, gravest first. The rest say how the table was read.
CAUTIONS = (
    "leak", "formula", "strong_column", "no_signal", "duplicates", "groups", "time", "known_levels",
    "row_order", "rare_class", "imbalance", "class_weights", "not_optimal", "task",
    "missing_target", "yardstick",
)  # fmt: skip

_NAMES = {
    "tree": "a decision tree",
    "small-tree": "a small decision tree",
    "optimal": "a decision tree",
    "linear": "a linear model",
    "additive": "an additive model",
    "bayes": "a naive Bayes model",
    "perceptron": "a perceptron",
    "svm": "a support vector machine",
}
_MOST_COLUMNS = 8
_FEW_ROWS = 100
_SEVERAL_DOUBLINGS = 2
_NEGLIGIBLE = 0.005  # of a score, or as a share of an error


def opening(study: Study) -> list[Any]:
    importances = getattr(study.model.explain(), "importances", {})
    relied = importance_bars(importances, _MOST_COLUMNS)
    return [
        f"{_what(study, relied.bars)} {_how_well(study)}",
        _against_others(study),
        _tiles(study),
        Row([relied.bars and relied, Notes(_cautions(study), "What to distrust")]),
    ]


def more_rows(curve: Learning | None) -> str:
    """A gain counts if it is both measurable and worth having."""
    if curve is None:
        return "Whether more rows would help cannot be measured on this table."
    metric, (half, whole) = METRICS[curve.metric], curve.validation[-2:]
    small = _NEGLIGIBLE * (2 * whole if metric.scale == "error" else 1)
    change = (
        f"Going from {curve.rows[-2]:,} to {curve.rows[-1]:,} rows took {metric.title} from "
        f"{metric.show(half)} to {metric.show(whole)}"
    )
    # Gains shrink, so the last of several doublings brought at most their average.
    doublings = max(1.0, np.log2(curve.rows[-1] / curve.rows[-2]).round(1))
    measurable = curve.gain > max(curve.margin, small)
    if measurable and doublings < _SEVERAL_DOUBLINGS:
        return f"More rows would probably help. {change}."
    if curve.gain + curve.margin < 3 * small * doublings:
        return f"More rows would help this model little. {change}."
    doubt = "but most of that may have come early" if measurable else "which may be chance"
    return f"It is unclear whether more rows would help. {change}, {doubt}."


def _what(study: Study, columns: tuple[Bar, ...]) -> str:
    target = quoted([study.target])
    if study.winner == "baseline":
        return f"No readable model predicts {target} measurably better than a blind guess."
    if study.positive is not None:
        target = f"whether {target} is {quoted([study.positive])}"
    elif study.classes:
        target += f" (one of {len(study.classes):,} classes)"
    names = [quoted([bar.label]) for bar in columns[:3]]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    used = counted(sum(column.used for column in study.columns), "column")
    if len(columns) > 3 and sum(bar.value for bar in columns[:3]) < 2 / 3:
        source = f" from {used}, led by {listed}"
    else:
        source = f", {'mostly ' * (len(columns) > 3)}from {listed or used}"
    return f"{capital(_NAMES.get(study.winner, 'a model'))} predicts {target}{source}."


def _how_well(study: Study) -> str:
    outcomes, score = study.trial.outcomes[study.winner], study.score
    if study.winner == "baseline":
        return "The saved model gives every row the same answer."
    if not study.classes:
        miss = rounded(METRICS["mae"].measure(outcomes)[0], 3)
        share = f" explains about {percent(score)} of the variation, and" * (
            study.metric == "r2" and score > 0
        )
        return f"On rows it has not seen, it{share} misses by {miss} on average."
    if study.metric == "accuracy":
        return f"On rows it has not seen, it is right about {percent(score)} of the time."
    if study.metric == "auc":
        return (
            "Given two rows it has not seen, one in the class and one not, it picks the right one "
            f"about {percent(score)} of the time."
        )
    metric = METRICS[study.metric]
    return (
        f"On rows it has not seen, expect {metric.title} {metric.show(score)} ({metric.meaning})."
    )


def _against_others(study: Study) -> str:
    metric, entries = METRICS[study.metric], {entry.model: entry for entry in study.leaderboard}
    said = f"A blind guess scores {metric.title} {metric.show(entries['baseline'].score)}."
    if "boosting" not in entries:
        return said
    said += f" A black box (gradient boosting) scores {metric.show(entries['boosting'].score)}"
    if study.winner == "baseline":
        return f"{said}."
    own, expected = metric.show(entries[study.winner].score), metric.show(study.score)
    cost = f"so choosing this readable one costs {black_box_lead(study) or 'nothing'} here."
    if own == expected:
        return f"{said}, {cost}"
    return f"{said} to this model's {own}, {cost} Allowing for its being chosen, expect {expected}."


def _tiles(study: Study) -> Tiles:
    metric = METRICS[study.metric]
    titles = {"baseline": "Blind guess (baseline)", "boosting": "Black box (boosting)"}
    scored = [(f"This model ({study.winner})", study.score, study.interval)] + [
        (title, entry.score, entry.interval)
        for name, title in titles.items()
        for entry in study.leaderboard
        if entry.model == name != study.winner
    ]
    return Tiles([
        Tile(title, metric.show(score), f"{metric.title}; 95% interval {metric.show(*interval)}")
        for title, score, interval in scored
    ])  # fmt: skip


def _cautions(study: Study) -> list[str]:
    notes = [f.message for kind in CAUTIONS for f in study.findings if f.kind == kind]
    outcomes = study.trial.outcomes[study.winner]
    if study.rows < _FEW_ROWS:
        notes.append(f"There are only {study.rows} rows. Go by the interval, not by the score.")
    if study.classes and study.winner != "baseline":
        notes += _missed_classes(outcomes, list(study.classes)) + _miscalibration(outcomes)
    return [
        *notes,
        f"The score holds for rows like these. The model shows what goes with "
        f"{quoted([study.target])}, which need not be what causes it.",
    ]


def _missed_classes(outcomes: Outcomes, labels: list[Any]) -> list[str]:
    counts = np.bincount(outcomes.truth)
    found = np.bincount(outcomes.truth, outcomes.truth == outcomes.predicted)
    missed = np.flatnonzero(2 * found < counts)
    if not len(missed):
        return []
    if len(missed) > 1:
        return [f"Its answer misses most rows of the classes {quoted(labels[k] for k in missed)}."]
    k = missed[0]
    rows = counted(counts[k], "held-out row")
    return [f"Its answer finds only {found[k]:,.0f} of the {rows} of class {quoted([labels[k]])}."]


def _miscalibration(outcomes: Outcomes) -> list[str]:
    """Only a gap that is large, common and far beyond chance."""
    if outcomes.probabilities is None:
        return []
    said, happened, count = calibration_bins(outcomes)
    low, high = wilson(happened, count, z=3)
    beyond = np.maximum(low - said, said - high) * (count >= max(20, count.sum() / 50))
    worst = beyond.argmax()
    if beyond[worst] < 0.05:
        return []
    return [
        f"Its probabilities are off: what it gives {percent(said[worst])} happens "
        f"{percent(happened[worst])} of the time."
    ]
