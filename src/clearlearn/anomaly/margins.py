"""Each number alone: how far into its tail a value lies, and a scale on which tails are short."""

from dataclasses import dataclass

import numpy as np

from clearlearn.cluster.lloyd import Cloud
from clearlearn.cluster.scaling import fences, on_one_scale
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.errors import require
from clearlearn.probability.normal import Normal

_KNOTS = np.linspace(-4, 4, 33)  # normal scores of the stored quantiles
_SHARES = Normal().cdf(_KNOTS)
_BENDS = np.r_[0, np.geomspace(0.02, 30, 60)]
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
        offsets = np.clip(values - self.medians, -_FARTHEST * self.scales, _FARTHEST * self.scales)
        bent = np.flatnonzero(self.bends.any(axis=0))
        part = offsets[:, bent]
        rates = np.where(part > 0, self.bends[1, bent], -self.bends[0, bent])
        offsets[:, bent] = np.divide(np.log1p(rates * part), rates, out=part, where=rates != 0)
        return offsets / self.scales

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
        out = np.empty(values.shape, order="F")
        for j, (knots, heights) in enumerate(zip(self.quantiles, self.surprises, strict=True)):
            out[:, j] = np.interp(values[:, j], knots, heights)
        return np.where(np.isnan(values), 0, out)

    def check(self, width: int) -> None:
        parts = self.quantiles, self.surprises, self.bends, self.scales
        wanted = [(width, len(_KNOTS))] * 2 + [(2, width), (width,)]
        require([part.shape for part in parts] == wanted, "the margins are misshapen")
        finite = all(np.isfinite(part).all() for part in parts)
        signs = (self.scales > 0).all() and (self.bends >= 0).all()
        require(finite and signs, "the margins are malformed")


def learn_margins(values: Floats) -> Margins:
    """From rows × numbers."""
    width = values.shape[1]
    quantiles, surprises = np.zeros((2, width, len(_KNOTS)))
    bends = np.zeros((2, width))
    for j, column in enumerate(np.sort(values.T, axis=1)):
        known = column[~np.isnan(column)]
        if n := len(known):
            quantiles[j] = knots = known[(_SHARES * n).astype(int).clip(max=n - 1)]
            tails = np.minimum(known.searchsorted(knots, "right"), n - known.searchsorted(knots))
            surprises[j] = -np.log(np.minimum(1, 2 * tails / n))
            middle = knots[len(knots) // 2]
            sides = middle - known[known < middle][::-1], known[known > middle] - middle
            bends[:, j] = _bend(sides[0]), _bend(sides[1])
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
    steps = np.zeros(points.shape[1])
    for j, column in enumerate(points.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        common = counts >= max(3, len(column) / 200)
        if common.sum() > 1 and counts[common].sum() > 0.9 * counts.sum():
            steps[j] = np.diff(values[common]).min()
        if len(counts) and 2 * counts.max() > counts.sum():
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
    tail = distances[len(distances) * 2 // 3 :]
    voids = np.flatnonzero((tail[1:] > 1.5 * tail[:-1]) & (len(distances) >= 50))
    n = len(distances) - (len(tail) - 1 - voids[0] if len(voids) else 0)
    depths = np.array([share for share in (0.15, 0.06, 0.02) if share * n >= 3])
    if not len(depths):
        return 0.0
    middle, outer = distances[n // 2], distances[(n * (1 - depths)).astype(int)]
    normal = Normal().ppf(1 - depths / 2) / Normal().ppf(0.75)
    if outer[-1] / outer[0] < 0.9 * normal[-1] / normal[0]:
        return 0.0  # it ends too soon for a tail, so it is a second group
    rates = np.maximum(_BENDS, 1e-9)[:, None]
    short_enough = np.log1p(rates * outer / middle) <= normal * np.log1p(rates)
    short_enough[-1] = True
    bends = np.sort(_BENDS[short_enough.argmax(axis=0)])
    return float(bends[len(bends) // 2] / middle) if bends[0] else 0.0
