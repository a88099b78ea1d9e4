"""What a model leans on: each column's importance, and a linear model's coefficients."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.text import rounded
from clearlearn.plot.charts import Bar, Bars, percent
from clearlearn.plot.style import BLUE, RED

if TYPE_CHECKING:
    from clearlearn.linear.model import LinearModel


def importance_bars(importances: dict[str, float], most: int) -> Bars:
    """``importances`` are a model's own, in any unit."""
    ranked = sorted((item for item in importances.items() if item[1] > 0), key=lambda i: -i[1])
    total = sum(weight for _, weight in ranked)
    bars = [Bar(name, weight / total, percent(weight / total)) for name, weight in ranked[:most]]
    rest, note = ranked[most:], "Each column's share of the model's reliance on all of them."
    if rest:
        share = percent(sum(weight for _, weight in rest) / total)
        note += f" Not shown: {counted(len(rest), 'column')}, with {share} in all."
    return Bars("What it relies on", note, "Share of importance", tuple(bars))


def coefficient_bars(model: LinearModel, most: int) -> list[Bars]:
    """One picture per output. With tests, each class is set against the first."""
    labels, names = model.target.labels, model.terms.names(model.schema)
    table, intercepts, intervals = model.coefficients, model.intercept, None
    titles = [f"Score of {label}" for label in labels]
    if model.evidence.has_tests:
        from clearlearn.linear.inference import summarise

        ends = summarise(model, 0.95).intervals
        assert ends is not None
        intervals = ends.reshape(-1, *ends.shape[-2:])[:, int(model.terms.intercept) :]
        if len(table) > 1:
            table, intercepts = table[1:] - table[0], intercepts[1:] - intercepts[0]
            titles = [f"Log odds of {label} against {labels[0]}" for label in labels[1:]]
    if len(labels) <= 2:
        name = model.target.name
        titles = [f"Log odds that {name} is {labels[1]}" if labels else f"Effect on {name}"]
    step = np.ones(len(names))
    step[model.terms.numbers] = model.terms.spread[model.terms.numbers]
    pictures = []
    for k, (title, own) in enumerate(zip(titles, table, strict=True)):
        strength = np.abs(own) * model.terms.spread
        shown = np.argsort(-strength, stable=True)[: min(most, np.count_nonzero(own))]
        shown = shown[np.argsort(-np.abs(own * step)[shown], stable=True)]
        bars = tuple(
            _term(names[t], own[t], step[t], None if intervals is None else intervals[k, t])
            for t in shown
        )
        hidden = np.count_nonzero(own) - len(shown)
        note = f"The intercept is {signed(intercepts[k])}."
        note += f" Not shown: {counted(hidden, 'weaker term')}." * bool(hidden)
        pictures.append(Bars(title, note, "Effect of a level, or of one standard deviation", bars))
    return pictures


def effect_bar(label: str, value: float, note: str = "") -> Bar:
    """Blue raises the answer, and red lowers it."""
    return Bar(label, value, signed(value), BLUE if value >= 0 else RED, label_note=note)


def signed(value: float) -> str:
    """
    >>> signed(0.12345), signed(-2500.0), signed(0.0)
    ('+0.123', '−2,500', '0')
    """
    return ("+" if value > 0 else "−" if value < 0 else "") + rounded(abs(value), 3)


def _term(name: str, coefficient: float, step: float, interval: Floats | None) -> Bar:
    colour = BLUE if coefficient >= 0 else RED
    if interval is None or np.isnan(interval).any():
        return Bar(name, coefficient * step, signed(coefficient), colour)
    low, high = interval.tolist()
    ends, text = (low * step, high * step), f"{signed(low)} to {signed(high)}"
    return Bar(name, coefficient * step, signed(coefficient), colour, ends, text_note=text)
