"""How long each column's tails are, and the bend that would shorten them to a normal's."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from clearlearn.anomaly.entries import MANY_COLUMNS, Entries
from clearlearn.anomaly.tally import Tally
from clearlearn.core.arrays import Floats, Indices

_DEPTHS = np.array([[0.15], [0.06], [0.02]])  # shares of one side's values, where it is judged
# A normal's value at each depth, in units of its median on that side.
_NORMAL_TAIL = np.vectorize(NormalDist().inv_cdf)(1 - _DEPTHS / 2) / NormalDist().inv_cdf(0.75)
_BENDS = np.geomspace(0.02, 30, 60)
_LONGEST_MENDED = np.expm1(_NORMAL_TAIL * np.log1p(_BENDS)) / _BENDS  # depths × bends


def learn_bends(tally: Tally) -> Floats:
    """2 × columns: for the values below each median, and for those above.

    One thin column has too few entries to show a long tail, so many are also judged as one.
    """
    bends, entries = _own_bends(tally), Entries.of(tally)
    if np.count_nonzero(entries.counts[entries.thin]) < MANY_COLUMNS:
        return bends
    typical = entries.steadied()
    offsets = tally.values - tally.per_value(tally.at(tally.sizes // 2))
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
