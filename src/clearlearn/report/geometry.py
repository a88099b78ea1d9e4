"""Where the parts of a picture go on the page. The templates write the markup."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.text import width_of
from clearlearn.plot.charts import Axis, Bars, Chart, Series
from clearlearn.plot.scales import limits_of, ticks_of

WIDTH, HEIGHT = 340, 220  # as wide as a phone, so that text keeps its size on any screen
_TOP, _BOTTOM, _RIGHT = 8, HEIGHT - 22, WIDTH - 18
_DIGIT = 6.6
_DOTTED = ("marked", "marks", "dots", "ring")


@dataclass(frozen=True)
class _Scale:
    axis: Axis
    limits: tuple[float, float]
    start: float
    end: float

    def __call__(self, values: Any) -> Floats:
        warp: Any = np.log if self.axis.scale == "log" else np.asarray
        low, high = warp(self.limits)
        share = (warp(np.asarray(values, np.float64)) - low) / (high - low)
        return (self.start + share.clip(0, 1) * (self.end - self.start)).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        labels = ticks_of(self.axis, *self.limits)
        return list(zip(self(list(labels)).tolist(), labels.values(), strict=True))


def chart_layout(chart: Chart) -> dict[str, Any]:
    """Ticks as (position, label), and paths as (style, colour, SVG path data)."""
    xs, ys = chart.values
    y = _Scale(chart.y, limits_of(chart.y, ys), _BOTTOM, _TOP)
    rules = y.ticks()
    left = round(10 + _DIGIT * max([4, *(len(label) for _, label in rules)]))
    x = _Scale(chart.x, limits_of(chart.x, xs), left, _RIGHT)
    return {
        "size": f"0 0 {WIDTH} {HEIGHT}",
        "left": left,
        "right": _RIGHT,
        "bottom": _BOTTOM,
        "x": x.ticks(),
        "y": rules,
        "paths": [path for own in chart.series for path in _paths(own, x, y)],
        "tags": [(float(x(a)), float(y(b)), text) for a, b, text in chart.tags],
        "key": {own.label: own for own in chart.series if own.label},
    }


def bars_layout(bars: Bars) -> dict[str, Any]:
    """Positions in per cent of the track: of zero, and of each bar's value and interval."""
    ends = np.array([(bar.value, *(bar.interval or [bar.value] * 2)) for bar in bars.bars])
    ends = ends.reshape(-1, 3)
    axis, reached = Axis(""), np.append(ends[np.isfinite(ends)], 0)
    whole = float(reached.min()), float(reached.max()) or float(not reached.any())
    scale = _Scale(axis, limits_of(axis, ends.ravel()) if bars.dots else whole, 0, 100)
    labels = (text[:80] for bar in bars.bars for text in (bar.label, bar.label_note))
    return {
        "label": max(map(width_of, labels), default=0),
        "zero": float(scale(0)),
        "places": scale(np.nan_to_num(ends)).tolist(),
        "ticks": scale.ticks() if bars.dots else [],
    }


def _paths(series: Series, x: _Scale, y: _Scale) -> list[tuple[str, str, str]]:
    points, style = _points(x(series.x), y(series.y)), series.style
    uppers = [] if series.upper is None else _points(x(series.x), y(series.upper))
    dots = "".join(f"M{point}h0" for point in points) if style in _DOTTED else ""
    if style == "whiskers":
        data = "".join(f"M{low}L{high}" for low, high in zip(points, uppers, strict=True))
    else:
        data = "M" + " ".join(points + uppers[::-1]) if points else ""
    if style == "marked":
        return [("line", series.colour, data), ("marks", series.colour, dots)]
    return [(style, series.colour, dots or data)]


def _points(x: Floats, y: Floats) -> list[str]:
    known = ~np.isnan(x + y)
    return [f"{a:g},{b:g}" for a, b in zip(x[known].tolist(), y[known].tolist(), strict=True)]
