"""What a column's sorted values say of its shape: how long its tails are, and how coarse it is."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from clearlearn.anomaly.tally import Tally
from clearlearn.core.arrays import Floats, Indices

_FEW, _MANY_RARE = 5, 10  # entries of a column, and columns
_DEPTHS = np.array([[0.15], [0.06], [0.02]])  # shares of one side's values, where it is judged
_NORMAL_TAIL = np.vectorize(NormalDist().inv_cdf)(1 - _DEPTHS / 2) / NormalDist().inv_cdf(0.75)
_BENDS = np.geomspace(0.02, 30, 60)
_LONGEST = np.expm1(_NORMAL_TAIL * np.log1p(_BENDS)) / _BENDS  # the tail that each bend mends


def learn_bends(tally: Tally) -> Floats:
    """2 × columns: for the values below each median, and for those above."""
    median = tally.places(tally.sizes // 2)
    below, above = tally.sides(median)
    offsets = replace(tally, values=tally.values - tally.spread(tally.values[median]))
    lower = _upper_bends(offsets.mirrored(), below[::-1])[::-1]
    return np.array([lower, _upper_bends(offsets, above)])


def _upper_bends(offsets: Tally, above: Indices) -> Floats:
    """The least bend that gives the ``above`` positive offsets the proportions of a normal's.

    It is judged at several depths. A long tail is long at all of them, whereas a few wild values
    show only at the deepest, or lie past a void.
    """
    first = offsets.sizes - above
    n = np.where(above >= 50, _before_a_void(offsets, first, above), above)
    depths = np.count_nonzero(_DEPTHS * n >= 3, axis=0)
    middle = np.where(depths, offsets.at(first + n // 2), 1)
    outer = offsets.at(first + (n * (1 - _DEPTHS)).astype(int)) / middle
    judged, each = np.arange(len(_DEPTHS))[:, None] < depths, np.arange(len(n))
    excess = outer / _NORMAL_TAIL
    second_group = excess[depths - 1, each] < 0.9 * excess[0]  # it ends too soon for a tail
    long = (depths > 0) & ~second_group & ((excess > 1) | ~judged).all(axis=0)
    needed = np.array(list(map(np.searchsorted, _LONGEST[:, :-1], outer)))
    needed = np.sort(np.where(judged, needed, len(_BENDS) - 1), axis=0)[depths // 2, each]
    return np.where(long, _BENDS[needed] / middle, 0.0)


def _before_a_void(offsets: Tally, first: Indices, above: Indices) -> Indices:
    """How many positive offsets come before the first leap by half in their outer third."""
    inner, outer, start = offsets.values[:-1], offsets.values[1:], offsets.firsts + first
    voids = offsets.before[np.flatnonzero((outer > 1.5 * inner) & (inner > 0)) + 1]
    following = voids.searchsorted(start + above * 2 // 3, "right")
    return np.minimum(above, np.append(voids, offsets.before[-1])[following] - start)


def coarseness(points: Tally, scales: Floats, n_rows: int) -> Floats:
    """Per column, a variance for the way from a much-repeated value to the next one.

    That way is 1 for counts, and a typical amount for amounts that are mostly zero. Without it, a
    group that sits on one value would take any other as a world away.
    """
    steps, (entries, typical) = _steps(points, n_rows), typical_entries(points)
    seated, enough = 2 * entries < points.sizes, max(_FEW, n_rows / 100)
    rare = seated & (entries < enough)
    variances = np.where(seated & ~rare & (typical >= 2.5 * steps), 3 * typical, steps) ** 2 / 6
    # Entries that are rare in each of many columns are not rare in a row.
    if np.count_nonzero(entries[rare]) >= _MANY_RARE and entries[rare].sum() >= enough:
        typical[seated] = steadied(entries[seated], (typical * scales)[seated]) / scales[seated]
        variances[rare] = np.maximum(variances, typical**2 / (2 * rarity(entries, n_rows)))[rare]
    return variances


def _steps(points: Tally, n_rows: int) -> Floats:
    """The least step between common values, where nine cells in ten hold one. Otherwise 0."""
    common = np.flatnonzero(points.counts >= max(3, n_rows / 200))
    columns = points.starts.searchsorted(common, "right") - 1
    steps, neighbours = np.full(len(points.sizes), np.inf), np.diff(columns) == 0
    np.minimum.at(steps, columns[1:][neighbours], np.diff(points.values[common])[neighbours])
    coarse = np.bincount(columns, points.counts[common], len(steps)) > 0.9 * points.sizes
    return np.where(coarse & (steps < np.inf), steps, 0)


def rarity(entries: Indices, n_rows: int) -> Floats:
    """−log of their share. A normal of variance x² / (2 · rarity) makes an entry x as unlikely."""
    return -np.log((entries + 0.5) / (n_rows + 1))


def typical_entries(tally: Tally) -> tuple[Indices, Floats]:
    """How many of a column's cells are off its median, and how far on its fuller side."""
    median = tally.places(tally.sizes // 2)
    below, above = tally.sides(median)
    ranks = np.where(above >= below, tally.sizes - (above + 1) // 2, (below - 1) // 2)
    return below + above, np.abs(tally.at(ranks) - tally.values[median])


def steadied(entries: Indices, typical: Floats) -> Floats:
    """Each column's typical entry, moved towards the others' as far as its few entries allow."""
    usual = np.median(typical[entries > 0]) if entries.any() else 1e-3
    doubt = np.exp(2.5 / np.sqrt(np.maximum(entries, 1)))
    most = typical * doubt**2  # it may rise farther than fall, since too small a one flags rows
    return np.where(entries >= _FEW, np.clip(usual, typical / doubt, most), usual)
