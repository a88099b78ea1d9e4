"""Scores that the training rows would have had if left out: by fitting again, or estimated."""

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.stream import scrambled
from clearlearn.svm.dual import Dual, Solution
from clearlearn.svm.kernels import Sample
from clearlearn.svm.solving import Options, solved

_MOST_ROWS, _PROBES = 192, 15
_ENOUGH_HELD_OUT = 1000  # rows of each class


def fair_scores(
    dual: Dual, sample: Sample, found: Solution, fold: Indices | None, options: Options
) -> tuple[Floats, Mask]:
    """Training scores flatter the machine. Return fairer ones, and which rows have them."""
    if fold is not None:
        scores, tested = _held_out(dual, sample, fold, options)
        if tested.any():
            return scores, tested
    scores = found.scores - squared_span(dual, sample, found.beta) * found.beta
    return scores, np.ones(len(sample), bool)


def _held_out(dual: Dual, sample: Sample, fold: Indices, options: Options) -> tuple[Floats, Mask]:
    """Scores from machines that did not see the rows, fold by fold until there are enough."""
    scores, tested = np.zeros(len(fold)), np.zeros(len(fold), bool)
    for k in np.unique(fold):
        train, test = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        rarer = min(np.count_nonzero(tested & (dual.y == side)) for side in (-1, 1))
        if len(train) and np.ptp(dual.y[train]) and rarer < _ENOUGH_HELD_OUT:
            found = solved(dual[train], sample[train], options)
            if found.weights is None:
                support = np.flatnonzero(found.beta)
                scores[test] = sample[test].sums(sample[train[support]], found.beta[support])
            else:
                scores[test] = sample.points[test].times(found.weights)
            scores[test] += found.intercept
            tested[test] = True
    return scores, tested


def squared_span(dual: Dual, sample: Sample, beta: Floats) -> float:
    """Leaving a row out takes β × span² from its score (Vapnik and Chapelle, 2000).

    The span is its distance from the plane through the free support vectors. One typical span,
    measured on a few other rows, serves for all.
    """
    order = np.argsort(scrambled(np.arange(len(sample)), 0))
    free = ((beta > dual.low) & (beta < dual.high))[order]
    n_free, width = int(free.sum()), sample.points.width
    # A linear kernel's free vectors can come to span the whole space.
    room = width + 1 - n_free if sample.kernel.name == "linear" else np.inf
    if room <= 0:
        return 0.0
    n = max(1, min(_MOST_ROWS, n_free, len(beta) - 1 - len(beta) // 16))
    order = order[np.argsort(~free, stable=True)]
    chosen = sample[np.append(order[:n], order[n:][-_PROBES:])]
    K = (chosen.rough() if chosen.is_wide else chosen).whole()
    size = np.abs(K.diagonal()).max()
    factor, failed = lapack.dpotrf(
        K + size * (1 + np.eye(len(K)) * max(1e-9, 100 * np.finfo(K.dtype).eps))
    )
    if failed:  # not a true kernel
        return 0.0
    # Below row k, a probe's column holds its squared distance from the first k rows.
    squares = factor[:, n:] ** 2
    square, at_half = (np.sort(squares[k:].sum(axis=0))[(len(K) - n) // 2] for k in (n, n // 2))
    if n_free > n:  # it goes on falling, about as a power of the number of vectors
        square *= min((square / at_half) ** np.log2(n_free / n), 1 / (1 + (n_free - n) / room))
    return float(square)
