"""An additive model's terms, and what naive Bayes knows of each class."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.text import percent, rounded
from clearlearn.plot.charts import Axis, Bar, Bars, Chart, Grid, Picture, Series, steps
from clearlearn.plot.style import COLOURS, GREY
from clearlearn.plot.weights import side_colour

if TYPE_CHECKING:
    from clearlearn.additive.explanations import AdditiveExplanation, Effect
    from clearlearn.bayes.explanations import BayesExplanation, Fact

_FEWEST_CUTS = 3  # with fewer, a table says it better than a curve
_MOST_CURVES, _MOST_CLASSES, _FEW_CLASSES, _FEW_FACTS = 4, 30, 6, 12
_SKEWED = 12  # the last cut over the median, past which the axis is logarithmic


def effect_picture(whole: AdditiveExplanation, effect: Effect) -> Picture:
    """A curve for a number, bars for levels, and a grid for a pair or for many classes."""
    names = [str(label) for label in whole.outputs]
    unit = f"log odds of {names[0]}" if len(names) == 1 else "score" if names else whole.target
    spread = (effect.values**2 * effect.shares).reshape(len(effect.values), -1).sum(axis=1)
    moved = np.sort(np.argsort(-spread, stable=True)[:_MOST_CURVES])
    some = f" The {len(moved)} classes that it moves most are shown." * (len(moved) < len(names))
    if len(effect.axes) == 1 and len(effect.axes[0].cuts) >= _FEWEST_CUTS:
        lines = {k: names[k] if len(names) > 1 else "" for k in moved}
        return _curve(effect, lines, f"Added to {unit}", some)
    labels, values, shares = effect.digest()
    if len(effect.axes) == 2:
        k = int(spread.argmax())
        note = f"Added to {f'the score of {names[k]}' if len(names) > 1 else unit}, on top of "
        note += "each column's own part. An empty cell had no rows."
        return _grid(effect, note, [f.name for f in effect.features], labels, values[k])
    if len(names) > 1:
        heads = [labels[0], [names[k] for k in moved]]
        return _grid(effect, f"Added to each score.{some}", ["", ""], heads, values[moved].T)
    bars = tuple(
        Bar(f"{label} ({percent(share)})", value, effect.number(value), side_colour(value))
        for label, value, share in zip(labels[0], values[0], shares, strict=True)
        if share
    )
    return Bars(effect.name, f"Added to {unit}. In brackets: the share of rows.", unit, bars)


def fact_grid(bayes: BayesExplanation, most: int) -> Grid:
    """The most telling facts. Many classes run down the page, beside fewer facts."""
    few = len(bayes.classes) <= _FEW_CLASSES
    facts = bayes.facts[: most if few else min(most, _FEW_FACTS)]
    kept = np.sort(np.argsort(-bayes.priors, stable=True)[:_MOST_CLASSES])
    shades = np.array([0 * bayes.priors, *(_departure(fact, bayes.priors) for fact in facts)])
    texts = [[percent(bayes.priors[k]) for k in kept]]
    texts += [[_fact(fact, k, few) for k in kept] for fact in facts]
    note = (
        "A number's mean in each class, or the chance there of a level or a word. Blue is above "
        "the table as a whole, and red below."
    )
    hidden = len(bayes.facts) - len(facts)
    note += f" Not shown: {counted(hidden, 'weaker fact')}." * bool(hidden)
    note += f" The {len(kept)} largest classes are shown." * (len(kept) < len(bayes.classes))
    names = ("(share of rows)", *(fact.name for fact in facts))
    classes, title = tuple(str(bayes.classes[k]) for k in kept), "What each class looks like"
    if few:
        return Grid(title, note, "", bayes.target, names, classes, shades[:, kept], texts)
    turned = [list(row) for row in zip(*texts, strict=True)]
    return Grid(title, note, bayes.target, "", classes, names, shades[:, kept].T, turned)


def _curve(effect: Effect, lines: dict[int, str], unit: str, note: str) -> Chart:
    """The line is level past the outer cuts, so it is drawn only a little beyond them."""
    cuts, values, shares = effect.axes[0].cuts, effect.values[list(lines)], effect.shares[1:]
    tenths = np.searchsorted(np.cumsum(shares), np.arange(1, 10) / 10 * shares.sum())
    skewed = cuts[0] > 0 and cuts[-1] > _SKEWED * cuts[min(tenths[4], len(cuts) - 1)]
    warped = np.log(cuts) if skewed else cuts
    reach = (warped[-1] - warped[0]) / min(len(cuts) - 1, 12)
    ends = np.array([warped[0] - reach, warped[-1] + reach])
    least, most = effect.features[0].span or (0 if cuts[0] > 0 else -np.inf, np.inf)
    ends = np.clip(np.exp(ends) if skewed else ends, least, most)
    edges = np.concatenate([ends[:1], cuts, ends[1:]])
    floor = values[:, 1:].min() - 0.08 * np.ptp(values[:, 1:])
    series = [
        Series(ends, [0, 0], "guide", colour=GREY),
        Series((edges[tenths] + edges[tenths + 1]) / 2, np.full(9, floor), "dots", colour=GREY),
    ]
    for (k, label), own, colour in zip(lines.items(), values, COLOURS, strict=False):
        colour = COLOURS[k] if len(effect.values) <= _MOST_CURVES else colour
        series.append(Series(*steps(edges, own[1:]), "line", label, colour))
    if effect.shares[0]:
        adds = ", ".join(map(effect.number, values[:, 0]))
        note = f"A missing value ({percent(effect.shares[0])} of rows) adds {adds}.{note}"
    x = Axis(effect.name, "log" if skewed else "linear")
    return Chart(effect.name, note.strip(), x, Axis(unit), tuple(series))


def _grid(effect: Effect, note: str, titles: list[str], heads: list, values: Floats) -> Grid:
    shades = np.nan_to_num(values) / (np.nanmax(np.abs(values)) or 1)
    texts = [list(map(effect.number, row)) for row in values]
    rows, columns = map(tuple, heads)
    return Grid(effect.name, note, titles[0], titles[1], rows, columns, shades, texts)


def _departure(fact: Fact, priors: Floats) -> Floats:
    gap = fact.values - priors @ fact.values
    if fact.spreads is None:
        return gap / (fact.values.max() or 1)
    return (gap / (2 * np.sqrt(priors @ (fact.spreads**2 + gap**2)))).clip(-1, 1)


def _fact(fact: Fact, k: int, roomy: bool) -> str:
    value = fact.values[k]
    if fact.spreads is None:
        return f"{value:.2%}" if fact.kind == "word" else percent(value)
    return f"{rounded(value)} ± {rounded(fact.spreads[k], 2)}" if roomy else rounded(value, 3)
