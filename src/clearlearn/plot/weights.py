"""What a model leans on: each column's importance, and the coefficients of a plane."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.text import percent, signed
from clearlearn.plot.charts import Bar, Bars
from clearlearn.plot.style import BLUE, RED

_SLIGHT = 0.045  # of the strongest term's effect


def importance_bars(importances: dict[str, float], most: int) -> Bars:
    """``importances`` are a model's own, in any unit."""
    ranked = sorted((item for item in importances.items() if item[1] > 0), key=lambda i: -i[1])
    total = sum(weight for _, weight in ranked)
    bars = [Bar(name, weight / total, percent(weight / total)) for name, weight in ranked[:most]]
    rest, note = ranked[most:], "Shares of the model's own measure of importance."
    if rest:
        share = percent(sum(weight for _, weight in rest) / total)
        note += f" Not shown: {len(rest):,} more, with {share}."
    return Bars("What it relies on", note, "Share of importance", tuple(bars))


def coefficient_bars(model: Any, most: int) -> list[Bars]:
    """One picture per output of a linear model, a perceptron or a linear SVM.

    The terms shown are those that move the score most over the training rows, so a large
    coefficient of a rare level gives way to a modest one of a common level.
    """
    plane, terms = model.explain(), getattr(model, "space", model).terms
    titles, table, intercepts, intervals = _outputs(model, plane)
    step = np.ones(len(terms))
    step[terms.numbers] = terms.spread[terms.numbers]
    pictures = []
    for k, (title, own) in enumerate(zip(titles, table, strict=True)):
        strength, count = np.abs(own) * terms.spread, int(np.count_nonzero(own))
        telling = int(np.count_nonzero(strength > _SLIGHT * strength.max(initial=0)))
        shown = np.argsort(-strength, stable=True)[: count if count <= most else min(most, telling)]
        shown = shown[np.argsort(-np.abs(own * step)[shown], stable=True)]
        bars = tuple(_term(plane.terms[t], own[t], step[t], intervals[k, t]) for t in shown)
        note = f"The intercept is {signed(intercepts[k])}."
        note += f" Not shown: {counted(count - len(shown), 'weaker term')}." * (count > len(shown))
        pictures.append(Bars(title, note, "Effect of a level, or of one standard deviation", bars))
    return pictures


def side_colour(effect: float) -> str:
    """Blue raises the answer, and red lowers it."""
    return BLUE if effect >= 0 else RED


def _outputs(model: Any, plane: Any) -> tuple[list[str], Floats, Floats, Floats]:
    """Titles, coefficients, intercepts and intervals. Tests set each class against the first."""
    table, intercepts, labels = plane.coefficients, plane.intercept, model.target.labels
    titles = [f"Score of {output}" for output in plane.outputs]
    intervals, evidence = np.full((*table.shape, 2), np.nan), getattr(model, "evidence", None)
    if evidence and evidence.has_tests:
        from clearlearn.linear.statistics.inference import summarise

        ends = np.asarray(summarise(model, 0.95).intervals)
        intervals = ends.reshape(-1, *ends.shape[-2:])[:, int(model.terms.intercept) :]
        if len(table) > 1:
            table, intercepts = table[1:] - table[0], intercepts[1:] - intercepts[0]
            titles = [f"Log odds of {label} against {labels[0]}" for label in labels[1:]]
    if len(labels) == 2:
        titles = [
            f"{'Log odds' if evidence else 'Score'} that {plane.target} is {plane.outputs[0]}"
        ]
    return titles if labels else [f"Effect on {plane.target}"], table, intercepts, intervals


def _term(name: str, coefficient: float, step: float, interval: Floats) -> Bar:
    parts = name, coefficient * step, signed(coefficient), side_colour(coefficient)
    if np.isnan(interval).any():
        return Bar(*parts)
    low, high = interval.tolist()
    return Bar(*parts, (low * step, high * step), text_note=f"{signed(low)} to {signed(high)}")
