"""One against one: a machine for each pair of classes, and what their scores add up to.

Pairs run (0, 1), (0, 2), ... (1, 2), ... and a positive score favours the first class. With two
classes it favours the second. Both are scikit-learn's conventions.
"""

from functools import lru_cache

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask


@lru_cache(maxsize=8)
def pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Each contest's positive class, and its negative class."""
    first, second = np.triu_indices(n_classes, 1)
    return (second, first) if n_classes == 2 else (first, second)


def place(own: Indices | int, other: Indices | int) -> Indices | int:
    """The row of ``dual_coef_`` that a support vector of one class uses against another."""
    return other - (other > own)


def standings(scores: Floats, n_classes: int) -> Floats:
    """Rows × classes: the contests won, plus less than ⅓ for the summed scores, to break ties."""
    won = scores >= 0
    totals = _by_class(scores, -scores, n_classes)
    return _by_class(won, ~won, n_classes) + totals / (3 * (np.abs(totals) + 1))


def winners(scores: Floats, n_classes: int) -> Indices:
    if n_classes == 2:
        return (scores[:, 0] > 0).astype(np.int64)
    return standings(scores, n_classes).argmax(axis=1)


def in_doubt(scores: Floats, error: float, n_classes: int) -> Mask:
    """The rows whose winner could change if each score were wrong by so much."""
    surely = _by_class(scores > error, scores < -error, n_classes)
    perhaps = _by_class(scores >= -error, scores <= error, n_classes)
    return (perhaps >= surely.max(axis=1, keepdims=True)).sum(axis=1) > 1


def coupled(log_odds: Floats, n_classes: int) -> Floats:
    """Class probabilities from those of pairs: pᵢ ∝ 1 / (1 + Σⱼ the odds of j against i)."""
    odds = np.exp(log_odds.clip(-600, 600))
    shares = 1 / (1 + _by_class(1 / odds, odds, n_classes))
    return shares / shares.sum(axis=1, keepdims=True)


def _by_class(as_positive: np.ndarray, as_negative: np.ndarray, n_classes: int) -> Floats:
    if n_classes == 2:
        return np.hstack([as_negative, as_positive]).astype(np.float64)
    totals, start = np.zeros((n_classes, len(as_positive))), 0
    as_positive, as_negative = as_positive.T, as_negative.T
    for first in range(n_classes - 1):
        own = slice(start, start := start + n_classes - 1 - first)
        totals[first] += as_positive[own].sum(axis=0)
        totals[first + 1 :] += as_negative[own]
    return totals.T
