"""The held-out loss of ridge regression at any penalty, from one pass over the rows.

With the intercept taken out, and in units in which the penalty is even, a fold's fit is

    (ZᵀZ + penalty) θ = Zᵀy,   or equally   (ZZᵀ + penalty) a = y  with  θ = Zᵀa.

The first has an unknown for each term, and the second for each row. The smaller is solved.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg.blas import dger

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, summed
from clearlearn.evaluate.folds import Split
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.solvers.shifted import ShiftedSystems

MeanLoss = Callable[[float], float]  # from a penalty. With nothing to hold out, it is 0.

_MOST_UNEVEN = 1e4  # squared sizes of terms: beyond, ZZᵀ would round the small ones away
_MOST_ROWS = 1024  # beyond, passes over a sparse Z cost less than ZZᵀ
_FEW_PRODUCTS, _WORTH_THREADS = 2**19, 2**23  # rows × parameters²


def ridge_loss(design: Design, splits: Sequence[Split], is_partition: bool) -> MeanLoss | None:
    """None if both the rows and the terms are too many."""
    few_terms, leading = design.n_core == design.n_params, design.term_sizes[-design.n_rows :]
    wide = design.n_rows * (1 - 1 / len(splits)) < design.n_params
    even = leading[-1] <= _MOST_UNEVEN * leading[0]
    if wide and even and (few_terms or design.n_rows <= _MOST_ROWS):
        return _by_rows(design, splits)
    solvable = few_terms and design.n_params > design.intercept
    return _by_terms(design, splits, is_partition) if solvable else None


def _by_terms(design: Design, splits: Sequence[Split], is_partition: bool) -> MeanLoss:
    """The normal equations of the held-out rows give their loss too."""
    grams, moments, squares = _normal_equations(design, [test for _, test in splits])
    if is_partition:
        gram, moment = grams.sum(axis=0), moments.sum(axis=0)
        design.normal = gram, moment[None], squares.sum()
    else:
        gram, moment, _ = _normal_equations(design, [train for train, _ in splits])

    def trained(whole: Floats, held_out: Floats, *part: Any) -> Floats:
        """Part of each fold's training sums. For a partition, ``whole`` is of all the rows."""
        return whole[..., *part] - (held_out[..., *part] if is_partition else 0)

    first, rest = design.intercept, slice(design.intercept, None)
    matrices, targets = trained(gram, grams, rest, rest), trained(moment, moments, rest)
    if first:
        sums = trained(gram, grams, 0, slice(None))
        means, mean = sums[:, 1:] / sums[:, :1], trained(moment, moments, 0) / sums[:, 0]
        _subtract_outer(matrices, sums[:, 1:], means)
        targets -= sums[:, 1:] * mean[:, None]
    units = design.ridge[rest] ** -0.5
    if (units != 1).any():
        matrices *= units * units[:, None]
    systems, total = ShiftedSystems(matrices, targets * units), squares.sum()
    weights = design.training.weights
    weight = sum(len(test) if weights is None else weights[test].sum() for _, test in splits)

    def mean_loss(penalty: float) -> float:
        theta = np.empty(moments.shape)
        theta[:, rest] = slopes = systems.solve(penalty) * units
        if first:
            theta[:, 0] = mean - np.vecdot(means, slopes)
        errors = total + np.vdot(theta, (grams @ theta[..., None])[..., 0] - 2 * moments)
        return max(0.0, float(errors / weight) / 2)

    return mean_loss


def _normal_equations(design: Design, sets: list[Indices]) -> tuple[Floats, Floats, Floats]:
    """ZᵀWZ, ZᵀWy and yᵀWy for each set of rows."""
    count, width = len(sets), design.n_params
    if design.n_rows * width**2 <= _FEW_PRODUCTS:  # all sets at once, where calls cost the most
        block = design.block(slice(0, design.n_rows))
        z, weights = block.columns(), _weights(block, sets)
        return (weights[:, None] * z) @ z.T, weights * block.y @ z.T, weights @ block.y**2
    grams, moments, squares = (
        np.empty((count, width, width)),
        np.empty((count, width)),
        np.empty(count),
    )

    def fill(k: int) -> None:
        parts = summed(lambda rows: design.block(rows).normal_equations(), design.cut(sets[k]))
        grams[k], _, _, moments[k], squares[k] = parts

    share_sets = len(design.ranges) <= 2 * count and design.n_rows * width**2 >= _WORTH_THREADS
    list((parallel_map if share_sets else map)(fill, range(count)))
    return grams, moments, squares


def _by_rows(design: Design, splits: Sequence[Split]) -> MeanLoss:
    """A fold is a weight for each row. Rows of weight 0 pad the folds to one size."""
    block = design.block(slice(0, design.n_rows))
    products, y = block.row_products(design.ridge), block.y
    trains, tests = (_weights(block, side) for side in zip(*splits, strict=True))
    rows = np.argsort(trains == 0, stable=True)[:, : np.count_nonzero(trains, axis=1).max()]
    places = np.arange(len(rows))[:, None], rows
    roots, matrices = np.sqrt(trains[places]), np.empty((*rows.shape, rows.shape[1]))
    shares = trains / trains.sum(axis=1, keepdims=True) * design.intercept  # of the fold's mean
    with_mean = shares @ products  # each row's product with the mean row
    offsets = (with_mean - np.vecdot(with_mean, shares)[:, None] / 2)[places]
    for matrix, own, root in zip(matrices, rows, roots, strict=True):
        products.take(own, axis=0).take(own, axis=1, out=matrix, mode="clip")  # "raise" would copy
        if (root != 1).any():
            matrix *= root * root[:, None]
    _subtract_outer(matrices, roots, roots * offsets)
    _subtract_outer(matrices, roots * offsets, roots)
    systems = ShiftedSystems(matrices, roots * (y[rows] - (shares @ y)[:, None]))

    def mean_loss(penalty: float) -> float:
        a = np.zeros(trains.shape)
        a[places] = systems.solve(penalty) * roots
        misses = y - (a - shares * a.sum(axis=1, keepdims=True)) @ products
        misses -= np.vecdot(shares, misses)[:, None]
        return float(np.vdot(tests * misses, misses) / tests.sum()) / 2

    return mean_loss


def _weights(block: Block, sets: Sequence[Indices]) -> Floats:
    """Sets × rows."""
    return np.array([np.bincount(rows, minlength=len(block.y)) for rows in sets]) * block.weights


def _subtract_outer(matrices: Floats, lefts: Floats, rights: Floats) -> None:
    for matrix, left, right in zip(matrices, lefts, rights, strict=True):
        dger(-1.0, right, left, a=matrix.T, overwrite_a=True)
