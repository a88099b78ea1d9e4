"""Columns of much-repeated values, such as flags, counts and amounts that are mostly zero."""

from dataclasses import dataclass, replace

import numpy as np

from clearlearn.anomaly.tally import Tally
from clearlearn.core.arrays import Floats, Indices, Mask

MANY_COLUMNS = 10  # enough to judge as one
_FEW_ENTRIES = 5
_RARE = 0.01  # of the rows


@dataclass(frozen=True, eq=False)
class Entries:
    """Per column, the cells that are off its median, such as the nonzeros of a sparse column."""

    counts: Indices
    typical: Floats  # their median distance from it, on the side that has more of them
    shares: Floats  # of the column's known cells
    thin: Mask  # the column mostly sits on its median, and may learn from others that do

    @classmethod
    def of(cls, tally: Tally) -> "Entries":
        median = tally.places(tally.sizes // 2)
        below, above = tally.sides(median)
        ranks = np.where(above >= below, tally.sizes - (above + 1) // 2, (below - 1) // 2)
        typical = np.abs(tally.at(ranks) - tally.values[median])
        counts, on_zero = below + above, tally.values[median] == 0
        shares = counts / tally.sizes
        thin = shares < 0.5
        if 2 * np.count_nonzero(on_zero[thin]) > np.count_nonzero(thin):
            thin &= on_zero | (shares >= _RARE)  # a constant is unlike the sparse columns
        if not (thin & (counts > 0) & (counts < _FEW_ENTRIES)).any():
            thin &= counts > 0  # where no column is nearly empty, none is empty by chance
        return cls(counts, typical, shares, thin)

    def steadied(self, short_tails: bool = False) -> Floats:
        """Each typical entry, moved towards that of the thin columns as far as chance allows."""
        known = self.typical[self.thin & (self.counts > 0)]
        usual, large = np.quantile(known, [0.5, 0.9]) if len(known) else (1e-3, 1e-3)
        doubt = np.exp(2.5 / np.sqrt(np.maximum(self.counts, 1)))
        # It may rise farther than it may fall, since too small a one flags rows.
        moved = np.clip(usual, self.typical / doubt, self.typical * doubt**2)
        # All of a column's entries may be wild, if they are very few or dwarf those of the others.
        huge = self.thin & (self.typical > 10 * large * (large / usual))
        doubted = (self.counts < _FEW_ENTRIES) | (huge & (self.shares[huge].sum() < _RARE))
        believable = usual if short_tails and large < 2 * usual else large  # one unit, or several
        return np.where(doubted, np.clip(self.typical, usual, believable), moved)


def coarseness(tally: Tally, points: Tally, scales: Floats, bent: Mask, n_rows: int) -> Floats:
    """Per column, a variance for the way from a much-repeated value to the next one.

    That way is 1 for counts, and a typical amount for amounts that are mostly zero. Without it, a
    group that sits on one value would take any other as a world away. ``points`` is the warped
    ``tally``, in units of ``scales``.
    """
    steps = _steps(points, n_rows)
    entries = replace(Entries.of(tally), typical=Entries.of(points).typical)
    enough = max(_FEW_ENTRIES, _RARE * n_rows)
    rare = entries.thin & (entries.counts < enough)
    amounts = entries.thin & ~rare & (entries.typical >= 2.5 * steps)
    variances = np.where(amounts, 3 * entries.typical, steps) ** 2 / 6
    counts = entries.counts[rare]
    if np.count_nonzero(counts) < MANY_COLUMNS or counts.sum() < enough:
        return variances
    # Entries that are rare in each of many columns are not rare in a row. So each such column gets
    # the variance at which its typical entry is as unlikely as an entry is, or that of the other
    # amounts if their tails are long.
    short_tails = not bent[rare].all()
    typical = replace(entries, typical=entries.typical * scales).steadied(short_tails) / scales
    surprises = -np.log((entries.counts + 0.5) / (n_rows + 1))
    widened = typical**2 / (2 * surprises) if short_tails else (3 * typical) ** 2 / 6
    return np.where(rare, np.maximum(variances, widened), variances)


def _steps(points: Tally, n_rows: int) -> Floats:
    """The least step between common values, where nine cells in ten hold one. Otherwise 0."""
    common = np.flatnonzero(points.counts >= max(3, n_rows / 200))
    columns = points.starts.searchsorted(common, "right") - 1
    steps, neighbours = np.full(len(points.sizes), np.inf), np.diff(columns) == 0
    np.minimum.at(steps, columns[1:][neighbours], np.diff(points.values[common])[neighbours])
    coarse = np.bincount(columns, points.counts[common], len(steps)) > 0.9 * points.sizes
    return np.where(coarse & (steps < np.inf), steps, 0)
