"""Round numbers for an axis, and short labels for them."""

import math

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.plot.charts import Axis

_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_LONG_LABEL = 10  # letters, past which only two labels fit side by side


def limits_of(axis: Axis, values: Floats) -> tuple[float, float]:
    """The axis's own limits, or the values' range with a margin."""
    if axis.limits and axis.limits[0] < axis.limits[1]:
        return axis.limits
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (1.0, 1.0)
    if axis.scale == "log":
        factor = (high / low) ** 0.04 if high > low else 2
        return low / factor, high * factor
    margin = 0.05 * high - 0.05 * low
    margin = margin if margin > 1e-12 * abs(high) else abs(high) / 10 or 1
    return (0 if 0 <= low < margin else low - margin), high + margin


def ticks_of(axis: Axis, low: float, high: float, most: int = 6) -> dict[float, str]:
    """Labels by position.

    >>> list(ticks_of(Axis(""), -1000, 52000).values())
    ['0', '10k', '20k', '30k', '40k', '50k']
    >>> list(ticks_of(Axis("", "log"), 0.9, 30).values())
    ['1', '2', '5', '10', '20']
    >>> list(ticks_of(Axis(""), 1.7e12 - 170, 1.7e12 + 170).values())
    ['1699999999900', '1700000000100']
    """
    if axis.ticks:
        return dict(axis.ticks)
    if axis.scale == "log" and high > 4 * low:
        return {tick: _label(tick, tick, 5 * tick) for tick in _log_ticks(low, high, most)}
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * m for m in (1, 2, 5, 10, 20) if (high - low) / (power * m) < most)
    step = max(step, 1) if axis.scale == "count" else step
    ticks = [k * step for k in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
    if axis.scale == "share":
        return {tick: f"{_label(100 * tick, 100 * step, 100)}%" for tick in ticks}
    labels = {tick: _label(tick, step, max(-low, high)) for tick in ticks}
    if max(map(len, labels.values()), default=0) > _LONG_LABEL:
        return {tick: labels[tick] for tick in (ticks[0], ticks[-1])}
    crowded = most > 3 and sum(map(len, labels.values())) > 7 * most
    return ticks_of(axis, low, high, 3) if crowded else labels


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        ticks = [m * 10.0**p for p in powers for m in multiples if low <= m * 10.0**p <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most)]


def _label(value: float, step: float, largest: float) -> str:
    if not value:
        return "0"
    if not 1e-4 <= largest < 1e15:
        return f"{value:.{2 + math.ceil(math.log10(largest / step))}g}".replace("-", "−", value < 0)
    units = ((s, u) for s, u in _UNITS if 5 * s <= largest < 1e4 * s and step >= s / 10)
    size, unit = next(units, (1, ""))
    decimals = max(0, -math.floor(math.log10(step / size) + 1e-9))
    return f"{value / size:.{decimals}f}{unit}".replace("-", "−")
