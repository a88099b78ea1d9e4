"""One column's distribution, and what each column tells of a target."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from clearlearn.core.text import percent
from clearlearn.plot.charts import Axis, Bar, Bars, Chart, Picture, Series, steps
from clearlearn.plot.style import BLUE, GREY, RED

if TYPE_CHECKING:
    from clearlearn.study.unlabelled.describing import Description
    from clearlearn.study.unlabelled.profiles import Profile

_MOST_LEVELS, _MOST_GAINS = 8, 20


def column_picture(column: Profile) -> Picture:
    """A histogram with the fitted curve, or bars for the commonest levels."""
    if not column.edges:
        return _levels(column)
    dated, counts = isinstance(column.edges[0], str), np.array(column.counts, np.float64)
    edges = np.array(range(len(column.edges)) if dated else column.edges, np.float64)
    x, y = steps(edges, counts)
    series = [Series(x, 0 * y, "area", upper=y)]
    if column.expected and column.distribution:
        middles = edges[:-1] / 2 + edges[1:] / 2
        series.append(Series(middles, column.expected, "line", colour=RED))
    marks = (0, len(edges) // 2, len(edges) - 1) if dated else ()
    unit = slice(11, 19) if dated and column.edges[0][:10] == column.edges[-1][:10] else slice(10)
    ticks = tuple((float(k), column.edges[k][unit]) for k in marks)
    axes = Axis(column.name, ticks=ticks), Axis("Rows", "count")
    return Chart(column.name, column.summary, *axes, tuple(series))


def gain_bars(description: Description) -> Bars:
    bars = []
    for column in description.ranking[:_MOST_GAINS]:
        gain, chance = column.information_gain or 0.0, column.chance_gain or 0.0
        colour, note = BLUE if gain > 2 * chance else GREY, f"by chance: {chance:.3f}"
        bars.append(Bar(column.name, gain, f"{gain:.3f}", colour, text_note=note))
    note = (
        f"Information gain in bits, of at most {description.target_entropy:.3f}. A column with "
        "many values gains some by chance. Those furthest above that come first, and grey ones "
        "gain less than twice it."
    )
    return Bars(f"What each column tells of {description.target}", note, "Bits", tuple(bars))


def _levels(column: Profile) -> Bars:
    total = sum(column.counts) + column.others
    counts = dict(zip(column.levels[:_MOST_LEVELS], column.counts, strict=False))
    if column.kind == "number":
        counts = dict(sorted(counts.items(), key=lambda item: float(item[0])))
    bars = [Bar(level, n, percent(n / total)) for level, n in counts.items()]
    if rest := total - sum(counts.values()):
        others = f"({column.distinct - len(counts):,} more)"
        bars.append(Bar(others, rest, percent(rest / total), GREY))
    return Bars(column.name, f"Of {total:,} known values.", "Rows", tuple(bars))
