"""How nearly one column, by itself, gives the target. 1 is exactly, and 0 is not at all.

``surprise`` is how unlikely a match must be to arise by chance, as a negative log probability.
"""

import numpy as np
from scipy.special import gammaln

from clearlearn.core.arrays import Floats, Indices, Mask

_SPACINGS = 4  # a cut seldom falls in a gap of more than this many usual ones


def gaps_give_class(empty: Mask, classes: Indices, surprise: float) -> bool:
    """Whether the filled cells, or the empty ones, lie in one class and cover much of it."""
    if empty.all() or not empty.any():
        return False
    totals = np.bincount(classes)
    for side, cover in ((empty, 0.5), (~empty, 0.2)):
        counts = np.bincount(classes[side], minlength=len(totals))
        k, size = counts.argmax(), counts.sum()
        pure = size - counts[k] <= 0.01 * size * (1 - totals[k] / len(classes))
        odds = log_choose(len(classes), counts[k]) - log_choose(totals[k], counts[k])
        if pure and odds > surprise and counts[k] >= cover * totals[k]:
            return True
    return False


def log_choose(n: int, k: int) -> float:
    return float(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def errors_removed(x: Floats, y: Indices, ordered: bool, surprise: float) -> float:
    """The share of the baseline's errors that a short list of values, or of ranges, removes.

    Beyond the rows that it gets wrong, the list is charged an error for each entry that it could
    only have got right by memorising: a level with one row, or a range more than one per class.
    Gaps are set aside if there are few, since a copy of the target may be incomplete.
    """
    known = ~np.isnan(x)
    if 0.5 < known.mean() < 1:
        x, y = x[known], y[known]
    totals = np.bincount(y)
    usual, right = _usual_classes(x, y, len(totals))
    memorised = np.sum(right == 1) if len(right) > len(totals) else 0
    if ordered and len(right) > 2 * len(totals):
        memorised = max(0, np.count_nonzero(np.diff(usual)) + 1 - len(totals))
    arrangements = gammaln(len(y) + 1) - gammaln(totals + 1).sum()
    choices = (len(totals) if ordered else len(right)) * np.log(len(totals))
    if arrangements - choices <= surprise - 2:
        return 0.0
    return float(1 - (len(y) - right.sum() + memorised) / (len(y) - totals.max()))


def _usual_classes(x: Floats, y: Indices, n_classes: int) -> tuple[Indices, Indices]:
    """For each value in ascending order, its commonest class and the rows of that class."""
    value = np.unique(x, return_inverse=True)[1]
    pairs, counts = np.unique(value * n_classes + y, return_counts=True)
    firsts = np.flatnonzero(np.diff(pairs // n_classes, prepend=-1))
    rows, usual = np.divmod(
        np.maximum.reduceat(counts * n_classes + pairs % n_classes, firsts), n_classes
    )
    return usual, rows


def order_shared(x: Floats, y: Floats, ordered: bool) -> float:
    """The squared rank correlation, or 1 for the target cut into bands. ``y`` ascends."""
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    if len(x) < max(12, len(known) / 5) or not np.ptp(x) or not np.ptp(y):
        return 0.0
    edges, distinct = np.flatnonzero(np.diff(x)), len(np.unique(x))
    if len(edges) + 1 == distinct <= len(x) / 5:
        return float(_are_cuts(y, edges))
    return rank_fit(x, y) if ordered else 0.0


def rank_fit(x: Floats, y: Floats) -> float:
    """The squared rank correlation, over the rows that have an ``x``."""
    a, b = (_ranks(values[~np.isnan(x)]) for values in (x, y))
    return float((a @ b) ** 2 / ((a @ a) * (b @ b) or 1))


def _are_cuts(y: Floats, edges: Indices) -> bool:
    """Whether bands of sorted values adjoin, or are one value each. Wide gaps are a real effect."""
    bands, gaps = np.split(y, edges + 1), np.diff(y)[edges]
    widths, sizes = np.array([np.ptp(band) for band in bands]), np.array(list(map(len, bands)))
    if len(bands) > 3 and not widths.any():
        return True
    usual = np.maximum(widths / 10, _SPACINGS * widths / sizes)
    narrow = np.maximum(np.maximum(usual[1:], usual[:-1]), 1.01 * np.diff(np.unique(y)).min())
    return bool(np.mean(gaps <= narrow) >= 0.5)


def _ranks(values: Floats) -> Floats:
    """Less their mean."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[position] - len(values) / 2
