"""Quantile bins, from a summary of a column that can be built block by block and added up.

A column with few distinct values gets a bin for each. Otherwise bins hold about equal weight, with
two exceptions: a very common value has a bin to itself, and a sparse tail gets narrower bins than
its weight would earn, so that a trend through it can still be followed.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel

SKETCH_SIZE = 4096

_FOR_TAILS = 0.5  # cuts spent on sparse stretches, for each one spent on equal weight


@dataclass(frozen=True, eq=False)
class Sketch:
    """Values that occurred, ascending, each with the weight above the one before and up to itself.

    It is exact up to ``SKETCH_SIZE`` distinct values. Past that, building or adding moves a rank by
    at most about 3 / ``SKETCH_SIZE`` of the weight involved. The least and greatest value are kept.

    >>> both = Sketch.of(np.array([1.0, 2, np.nan])) + Sketch.of(np.array([2.0, 40]))
    >>> both.weights, both.cuts(255)
    (array([1., 2., 1.]), array([ 1.5, 20. ]))
    """

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, column: Floats, weights: Floats | None = None) -> "Sketch":
        """The summary of a block of one column. Missing values are left out."""
        if weights is None:
            values, totals = np.unique(column, return_counts=True)
        else:
            values, places = np.unique(column, return_inverse=True)
            totals = np.bincount(places, weights)
        known = (values == values) & (totals > 0)
        return cls(values[known], totals[known].astype(np.float64))._thinned()

    def __add__(self, other: "Sketch") -> "Sketch":
        return Sketch.of(
            np.append(self.values, other.values), np.append(self.weights, other.weights)
        )

    def cuts(self, most_bins: int) -> Floats:
        """Ascending round numbers. A value that equals a cut belongs to the bin below it."""
        gaps = self.gaps(most_bins)
        return _round_between(self.values[gaps], self.values[gaps + 1])

    def gaps(self, most_bins: int) -> Indices:
        """The place of the last value of each bin but the last."""
        if len(self.values) <= most_bins:
            return np.arange(len(self.values) - 1)
        mass = self.weights[1:] + self.weights[:-1]
        mass /= mass.sum()
        sparseness = np.sqrt(mass * np.diff(self.values / 2))
        claims = mass + _FOR_TAILS * sparseness / (sparseness.sum() or 1)
        return _spread_out(claims, most_bins - 1)

    def _thinned(self) -> "Sketch":
        if len(self.values) <= SKETCH_SIZE:
            return self
        ends = np.union1d(self.gaps(SKETCH_SIZE - 1), [0, len(self.values) - 1])
        return Sketch(self.values[ends], np.add.reduceat(self.weights, np.append(0, ends[:-1] + 1)))


def search(cuts: Floats, values: Floats) -> Indices:
    """``np.searchsorted`` for finite cuts, several times faster on many values."""
    step, found = 2 ** len(cuts).bit_length() // 2, np.zeros(len(values), np.int64)
    padded = np.append(cuts + 0.0, np.full(2 * step - len(cuts), np.inf))
    _search(padded, step, np.array(values), found)
    return found


@kernel()
def _search(cuts: Floats, first_step: int, values: Floats, found: Indices) -> None:
    """Many binary searches in step, so that none waits on its own last comparison."""
    for start in range(0, len(values), 512):
        some, own, step = values[start : start + 512], found[start : start + 512], first_step
        while step:
            for i in range(len(some)):
                gap = np.float64(cuts[np.uint64(own[i] + step - 1)] - some[i])
                own[i] += step & (gap.view(np.int64) >> 63)
            step //= 2


def _spread_out(claims: Floats, count: int) -> Indices:
    """Pick ``count`` places, as densely as their claims. No place can be picked twice."""
    rest = np.cumsum(np.sort(claims))[::-1][: count + 1]
    # The odd fractions keep sums of equal claims off whole numbers, where rounding would decide.
    scale = ((count + 0.998_713 - np.arange(count + 1)) / rest).max()
    reached = np.floor(np.cumsum(np.minimum(claims * scale, 1)) + 0.000_371)
    return np.flatnonzero(np.diff(reached, prepend=0))


def _round_between(below: Floats, above: Floats) -> Floats:
    """A number of few digits in the middle half of each gap, or failing that ``below``."""
    with np.errstate(all="ignore"):
        middle, power = below / 2 + above / 2, np.floor(np.log10(above / 2 - below / 2))
        unit = 10.0 ** np.abs(power)
        short = np.where(power < 0, np.rint(middle * unit) / unit, np.rint(middle / unit) * unit)
    return np.where((below <= short) & (short < above), short + 0.0, below)
