"""Losses of a model's scores.

Scores are outputs × rows. Each loss returns every row's loss, and its slope: the derivative by each
score. With two classes there is one output, the log odds of the second class.
"""

from collections.abc import Callable

import numpy as np

from clearlearn.core.arrays import Floats, Indices

Loss = Callable[[Floats, np.ndarray], tuple[Floats, Floats]]

_LARGEST_EXPONENT = 700.0


def half_squared_error(scores: Floats, y: Floats) -> tuple[Floats, Floats]:
    residual = scores - y
    return 0.5 * residual[0] ** 2, residual


def negative_log_likelihood(scores: Floats, y: Indices) -> tuple[Floats, Floats]:
    """The log loss. It keeps its digits where a probability is within rounding of 0 or 1."""
    if len(scores) == 1:
        sign = 1.0 - 2.0 * y
        against = sign * scores
        small = np.exp(-np.abs(against))
        losses = np.log1p(small[0]) + np.maximum(against[0], 0)
        return losses, sign * np.maximum(small, against > 0) / (1 + small)
    own = (y, np.arange(len(y)))
    shifted = scores - scores.max(axis=0)
    slope = np.exp(shifted)
    own_odds, slope[own] = slope[own], 0
    others = slope.sum(axis=0)
    slope[own] = -others
    return np.log1p(others + (own_odds - 1)) - shifted[own], slope / (others + own_odds)


def probabilities(scores: Floats) -> Floats:
    """Classes × rows: the softmax, which for one output is the logistic function."""
    if len(scores) == 1:
        odds = np.ones((2, *scores.shape[1:]))
        np.exp(np.minimum(scores, _LARGEST_EXPONENT), out=odds[1:])
    else:
        odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
