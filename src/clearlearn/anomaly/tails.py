"""What a column's sorted values say of its shape: how long its tails are, and how coarse it is."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from clearlearn.anomaly.tally import Tally
from clearlearn.core.arrays import Floats, Indices, Mask

_FEW_ENTRIES, _MANY_COLUMNS = 5, 10
_RARE = 0.01  # of the rows
_DEPTHS = np.array([[0.15], [0.06], [0.02]])  # shares of one side's values, where it is judged
# A normal's value at each depth, in units of its median on that side.
_NORMAL_TAIL = np.vectorize(NormalDist().inv_cdf)(1 - _DEPTHS / 2) / NormalDist().inv_cdf(0.75)
_BENDS = np.geomspace(0.02, 30, 60)
_LONGEST_MENDED = np.expm1(_NORMAL_TAIL * np.log1p(_BENDS)) / _BENDS  # depths × bends


@dataclass(frozen=True, eq=False)
class Entries:
    """Per column, the cells that are off its median, such as the nonzeros of a sparse column."""

    counts: Indices
    typical: Floats  # their median distance from it, on the side that has more of them
    shares: Floats  # of the column's known cells

    @classmethod
    def of(cls, tally: Tally) -> "Entries":
        median = tally.places(tally.sizes // 2)
        below, above = tally.sides(median)
        ranks = np.where(above >= below, tally.sizes - (above + 1) // 2, (below - 1) // 2)
        typical = np.abs(tally.at(ranks) - tally.values[median])
        return cls(below + above, typical, (below + above) / tally.sizes)

    @property
    def thin(self) -> Mask:
        """Which columns mostly sit on their medians."""
        return self.shares < 0.5

    def steadied(self) -> Floats:
        """Each typical entry, moved towards that of the thin columns as far as chance allows."""
        known = self.typical[self.thin & (self.counts > 0)]
        usual, large = np.quantile(known, [0.5, 0.9]) if len(known) else (1e-3, 1e-3)
        doubt = np.exp(2.5 / np.sqrt(np.maximum(self.counts, 1)))
        # It may rise farther than it may fall, since too small a one flags rows.
        moved = np.clip(usual, self.typical / doubt, self.typical * doubt**2)
        # All of a column's entries may be wild, if they are very few or dwarf those of the others.
        huge = self.thin & (self.typical > 10 * large * (large / usual))
        doubted = (self.counts < _FEW_ENTRIES) | (huge & (self.shares[huge].sum() < _RARE))
        return np.where(doubted, np.clip(self.typical, usual, large), moved)


def learn_bends(tally: Tally) -> Floats:
    """2 × columns: for the values below each median, and for those above.

    One thin column has too few entries to show a long tail, so many are also judged as one.
    """
    bends, entries = _own_bends(tally), Entries.of(tally)
    if np.count_nonzero(entries.counts[entries.thin]) < _MANY_COLUMNS:
        return bends
    typical, offsets = (
        entries.steadied(),
        tally.values - tally.per_value(tally.at(tally.sizes // 2)),
    )
    pooled = tally.per_value(entries.thin) & (offsets != 0)
    sizes = (offsets / tally.per_value(typical))[pooled].repeat(tally.counts[pooled])
    column = np.r_[sizes, np.zeros(len(sizes) + 1)]  # the zeros hold its median
    return np.maximum(bends, entries.thin * _own_bends(Tally.of_columns(column[None])) / typical)


def _own_bends(tally: Tally) -> Floats:
    median = tally.places(tally.sizes // 2)
    below, above = tally.sides(median)
    offsets = replace(tally, values=tally.values - tally.per_value(tally.values[median]))
    lower = _upper_bends(offsets.mirrored(), below[::-1])[::-1]
    return np.array([lower, _upper_bends(offsets, above)])


def _upper_bends(offsets: Tally, above: Indices) -> Floats:
    """The least bend that gives the ``above`` positive offsets the proportions of a normal's.

    It is judged at several depths. A long tail is long at all of them, whereas a few wild values
    show only at the deepest, or lie past a void.
    """
    first = offsets.sizes - above
    # ``outer`` is the value at each depth, and ``excess`` its ratio to a normal's there.
    n = np.where(above >= 50, _before_a_void(offsets, first, above), above)
    depths = np.count_nonzero(_DEPTHS * n >= 3, axis=0)
    middle = np.where(depths, offsets.at(first + n // 2), 1)
    outer = offsets.at(first + (n * (1 - _DEPTHS)).astype(int)) / middle
    judged, each = np.arange(len(_DEPTHS))[:, None] < depths, np.arange(len(n))
    excess = outer / _NORMAL_TAIL
    second_group = excess[depths - 1, each] < 0.9 * excess[0]  # it ends too soon for a tail
    long = (depths > 0) & ~second_group & ((excess > 1) | ~judged).all(axis=0)
    needed = np.array(list(map(np.searchsorted, _LONGEST_MENDED[:, :-1], outer)))
    needed = np.sort(np.where(judged, needed, len(_BENDS) - 1), axis=0)[depths // 2, each]
    return np.where(long, _BENDS[needed] / middle, 0.0)


def _before_a_void(offsets: Tally, first: Indices, above: Indices) -> Indices:
    """How many positive offsets come before the first leap by half in their outer third."""
    inner, outer, start = offsets.values[:-1], offsets.values[1:], offsets.firsts + first
    voids = offsets.before[np.flatnonzero((outer > 1.5 * inner) & (inner > 0)) + 1]
    following = voids.searchsorted(start + above * 2 // 3, "right")
    return np.minimum(above, np.append(voids, offsets.before[-1])[following] - start)


def coarseness(points: Tally, scales: Floats, bent: Mask, n_rows: int) -> Floats:
    """Per column, a variance for the way from a much-repeated value to the next one.

    That way is 1 for counts, and a typical amount for amounts that are mostly zero. Without it, a
    group that sits on one value would take any other as a world away.
    """
    steps, entries = _steps(points, n_rows), Entries.of(points)
    enough = max(_FEW_ENTRIES, _RARE * n_rows)
    rare = entries.thin & (entries.counts < enough)
    amounts = entries.thin & ~rare & (entries.typical >= 2.5 * steps)
    variances = np.where(amounts, 3 * entries.typical, steps) ** 2 / 6
    if (
        np.count_nonzero(entries.counts[rare]) < _MANY_COLUMNS
        or entries.counts[rare].sum() < enough
    ):
        return variances
    # Entries that are rare in each of many columns are not rare in a row. So each such column gets
    # the variance at which its typical entry is as unlikely as an entry is, or that of the other
    # amounts if their tails are long.
    typical = replace(entries, typical=entries.typical * scales).steadied() / scales
    surprises = -np.log((entries.counts + 0.5) / (n_rows + 1))
    widened = (3 * typical) ** 2 / 6 if bent[rare].all() else typical**2 / (2 * surprises)
    return np.where(rare, np.maximum(variances, widened), variances)


def _steps(points: Tally, n_rows: int) -> Floats:
    """The least step between common values, where nine cells in ten hold one. Otherwise 0."""
    common = np.flatnonzero(points.counts >= max(3, n_rows / 200))
    columns = points.starts.searchsorted(common, "right") - 1
    steps, neighbours = np.full(len(points.sizes), np.inf), np.diff(columns) == 0
    np.minimum.at(steps, columns[1:][neighbours], np.diff(points.values[common])[neighbours])
    coarse = np.bincount(columns, points.counts[common], len(steps)) > 0.9 * points.sizes
    return np.where(coarse & (steps < np.inf), steps, 0)
