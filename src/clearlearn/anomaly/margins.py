"""Each number alone: how far into its tail a value lies, and a scale on which tails are short."""

from dataclasses import dataclass

import numpy as np

from clearlearn.cluster.cloud import Cloud, frozen
from clearlearn.cluster.scaling import fences, on_one_scale
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.errors import require
from clearlearn.core.kernel import kernel
from clearlearn.probability.normal import Normal

_KNOTS = np.linspace(-4, 4, 33)  # normal scores of the stored quantiles
_SHARES = Normal().cdf(_KNOTS)
_BENDS = np.geomspace(0.02, 30, 60)
_DEPTHS = 0.15, 0.06, 0.02  # shares of one side's values, at which its tail is judged
_NORMAL_TAIL = Normal().ppf(1 - np.array(_DEPTHS) / 2) / Normal().ppf(0.75)
_FARTHEST = 1e100


@dataclass(frozen=True, eq=False)
class Margins:
    """Per number: quantiles, the surprise of each, and the warp that shortens a long tail.

    A value at a distance u from the median becomes log(1 + bend · u) / bend, in units of
    ``scales``. Each side has its own bend, which is 0 for a tail no longer than a normal's.
    """

    quantiles: Floats  # numbers × knots
    surprises: Floats
    bends: Floats  # 2 × numbers: below the median, and above
    scales: Floats

    @property
    def medians(self) -> Floats:
        return self.quantiles[:, len(_KNOTS) // 2]

    def warped(self, values: Floats) -> Floats:
        out = np.empty(values.shape[::-1])
        _warp(frozen(values.T), frozen(self.medians), frozen(self.bends), frozen(self.scales), out)
        return out.T

    def unwarped(self, points: Floats) -> Floats:
        offsets = points * self.scales
        rates = np.where(offsets > 0, self.bends[1], -self.bends[0])
        grown = np.expm1(np.minimum(rates * offsets, 200))
        return self.medians + np.divide(grown, rates, out=offsets, where=rates != 0)

    def tidied(self, middle: Floats, low: Floats, high: Floats) -> list[Floats]:
        """Expected values as the column could hold them: in its range, and whole if it is."""
        least, most = self.quantiles[:, [0, -1]].T
        least = np.where(self.quantiles[:, 6] >= 0, np.maximum(least, 0), least)
        whole, near = (self.quantiles % 1 == 0).all(axis=1), middle.round()
        wholes = near, np.minimum(np.ceil(low), near), np.maximum(np.floor(high), near)
        pairs = zip(wholes, (middle, low, high), strict=True)
        return [np.clip(np.where(whole, *pair), least, most) + 0.0 for pair in pairs]

    def surprise(self, values: Floats) -> Floats:
        """−log of the share of rows as far out as each cell. A gap has none."""
        out = np.empty(values.shape[::-1])
        _interpolate(frozen(values.T), frozen(self.quantiles), frozen(self.surprises), out)
        return out.T

    def check(self, width: int) -> None:
        parts = self.quantiles, self.surprises, self.bends, self.scales
        wanted = [(width, len(_KNOTS))] * 2 + [(2, width), (width,)]
        require([part.shape for part in parts] == wanted, "the margins are misshapen")
        finite = all(np.isfinite(part).all() for part in parts)
        signs = (self.scales > 0).all() and (self.bends >= 0).all()
        require(finite and signs, "the margins are malformed")


def learn_margins(values: Floats) -> Margins:
    """From rows × numbers."""
    width, ordered = values.shape[1], np.sort(frozen(values.T), axis=1)
    counts = np.count_nonzero(ordered == ordered, axis=1)[:, None]
    quantiles = np.nan_to_num(np.take_along_axis(ordered, (_SHARES * counts).astype(int), axis=1))
    tails, bends = np.ones(quantiles.shape), np.zeros((2, width))
    for j in np.flatnonzero(counts):
        known, middle = ordered[j, : counts[j, 0]], len(_KNOTS) // 2
        less, most = known.searchsorted(quantiles[j]), known.searchsorted(quantiles[j], "right")
        tails[j], median = np.minimum(most, len(known) - less), quantiles[j, middle]
        bends[:, j] = (
            _bend(median - known[: less[middle]][::-1]),
            _bend(known[most[middle] :] - median),
        )
    surprises = -np.log(np.minimum(1, 2 * tails / np.maximum(counts, 1)))
    units = np.ptp(quantiles, axis=1)
    units = np.where(units > 0, units, np.maximum(np.abs(quantiles[:, 0]), 1) / 1000)
    points = Margins(quantiles, surprises, bends, units).warped(values)
    held = Cloud.of(np.clip(points, *fences(points))) if width else None
    scales = units * np.where(held.variances > 0, held.variances, 1) ** 0.5 if held else units
    if len(alike := sharing_a_unit(quantiles)):
        bends[:, alike], scales[alike] = 0, Cloud.of(values[:, alike]).variance ** 0.5
    return Margins(quantiles, surprises, bends, scales)


def sharing_a_unit(quantiles: Floats) -> Codes:
    """The numbers that are ratings, pixels or the like, and so have one scale."""
    least, most = quantiles[:, [0, -1]].T
    return on_one_scale(least, most, np.arange(len(least), dtype=np.int32))


def steps_of(points: Floats) -> Floats:
    """Per column, how far it ordinarily is from a much-repeated value to the next one.

    That is 1 for counts, and a typical amount for amounts that are mostly zero. Without it, a
    group that sits on one value would take any other as a world away.
    """
    steps, ordered = np.zeros(points.shape[1]), np.sort(frozen(points.T), axis=1)
    for j in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
        column = ordered[j]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        common = counts >= max(3, len(column) / 200)
        if common.sum() > 1 and counts[common].sum() > 0.9 * counts.sum():
            steps[j] = np.diff(values[common]).min()
        if 2 * counts.max() > counts.sum():
            distances = np.abs(column - values[counts.argmax()])
            if len(others := distances[distances > 0]) >= max(5, len(column) / 100):
                typical = np.median(others)
                steps[j] = steps[j] if typical < 2.5 * steps[j] else 3 * typical
    return steps


def _bend(distances: Floats) -> float:
    """The least bend that gives one side's sorted distances the proportions of a normal's.

    It is judged at several depths. A long tail is long at all of them, whereas a few wild values
    show only at the deepest, or lie past a void.
    """
    n, tail = len(distances), distances[len(distances) * 2 // 3 :]
    if n >= 50 and (voids := tail[1:] > 1.5 * tail[:-1]).any():
        n -= len(voids) - int(voids.argmax())
    places = [int(n * (1 - share)) for share in _DEPTHS if share * n >= 3]
    if not places:
        return 0.0
    middle, normal = distances[n // 2], _NORMAL_TAIL[: len(places)]
    outer = distances[places] / middle
    second_group = (
        outer[-1] / outer[0] < 0.9 * normal[-1] / normal[0]
    )  # it ends too soon for a tail
    if second_group or (outer <= normal).any():
        return 0.0
    short_enough = np.log1p(_BENDS[:, None] * outer) <= normal * np.log1p(_BENDS[:, None])
    short_enough[-1] = True
    return float(_BENDS[np.sort(short_enough.argmax(axis=0))[len(places) // 2]] / middle)


@kernel()
def _warp(columns: Floats, medians: Floats, bends: Floats, scales: Floats, out: Floats) -> None:
    for j in range(len(columns)):
        rates, far = (-bends[0, j], bends[1, j]), _FARTHEST * scales[j]
        for i in range(columns.shape[1]):
            offset = min(max(columns[j, i] - medians[j], -far), far)
            rate = rates[1] if offset > 0 else rates[0]
            out[j, i] = (np.log1p(rate * offset) / rate if rate else offset) / scales[j]


@kernel()
def _interpolate(columns: Floats, knots: Floats, heights: Floats, out: Floats) -> None:
    """``np.interp`` on each column, with 0 for a gap. It adds up ramps, which needs no search."""
    for j in range(len(columns)):
        values, line = columns[j], out[j]
        for i in range(len(values)):
            line[i] = heights[j, 0] if values[i] == values[i] else 0.0
        for knot in range(knots.shape[1] - 1):
            start, run = knots[j, knot], knots[j, knot + 1] - knots[j, knot]
            slope = (heights[j, knot + 1] - heights[j, knot]) / run
            for i in range(len(values) if run > 1e-300 else 0):
                past = values[i] - start
                line[i] += slope * ((past if past < run else run) if past > 0 else 0.0)
