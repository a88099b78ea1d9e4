"""A proof that no plane separates two classes, so that the perceptron can stop.

There is none if some mixture of the rows, each signed by its class, is 0 (Gordan, 1873). Regress
the signs y on the rows: the residuals r have Σ r z = 0, so they are such a mixture if each has the
sign of its y. Rows whose residual has the other sign are dropped, and the rest tried again.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.svm.points import Points
from clearlearn.svm.systems import factored

_MOST_ROUNDS, _ROUNDING = 16, 1e-12
_NARROW = 100  # coordinates: so few need no budget
_ROWS_EACH, _SPARE_ROWS = 2, 40  # a plane can split 2 rows a coordinate (Cover, 1965)


def overlap(points: Points, signs: Floats, intercept: bool) -> bool:
    """True is a proof. False only says that these rows gave none."""
    if points.sparse is not None:
        rows = np.flatnonzero(_cancellable(points, signs))
        if not len(rows):
            return False
        points, signs = points[rows].narrowed()[0], signs[rows]
    if intercept:
        points = Points(points.dense - points.dense.mean(axis=0), points.sparse)
    elif not points.width:  # every row is 0
        return True
    moments, residual = points.moments(np.arange(len(points))), signs
    used = slice(None if intercept else -1)
    sizes = np.sqrt(moments.diagonal()[used] / len(points)) + 1e-140
    moments.flat[:: len(moments) + 1] *= 1 + 1e-13  # outweighs the rounding that dropped rows leave
    plane, kept, sums = np.zeros(len(moments)), np.ones(len(points), bool), _sums(points, residual)
    solve = factored(moments[used, used])
    for _ in range(_MOST_ROUNDS):
        plane[used] = solve(sums[used])
        residual = (residual - points.times(plane[:-1]) - plane[-1]) * kept
        shares = residual * signs
        if shares.max() < 1e-3:  # a plane fits these rows
            return False
        (wrong,) = (kept & (shares < 1e-9)).nonzero()
        residual[wrong], kept[wrong] = 0, False
        sums = _sums(points, residual)
        if len(wrong):
            points.add_moments(moments, wrong, -1.0)
            solve = factored(moments[used, used])
        elif (np.abs(sums[used]) <= _ROUNDING * sizes * shares.sum()).all():
            return True
    return False


def promising(
    points: Points, rows: Indices, errors: Floats, attempt: int, budget: float
) -> Indices:
    """Rows to try: those that are often wrong and have no rare coordinate, a few per coordinate.

    Each attempt takes more, as far as the budget of multiplications allows.
    """
    if len(rows) <= _ROWS_EACH * points.dense.shape[1] + _SPARE_ROWS and points.width <= _NARROW:
        return rows
    promise = errors / np.random.default_rng(attempt).exponential(size=len(rows))
    widths = np.full(len(rows), float(points.dense.shape[1]))  # of the first 1, 2, ... rows
    if points.sparse is None:
        order = np.argsort(-promise)
    else:
        starts, columns, _ = points[rows].by_row
        counts = np.append(np.bincount(columns)[columns], len(rows))
        order = np.argsort(-promise * np.minimum.reduceat(counts, starts[:-1]) ** 2.0)
        first_use = np.full(points.width, len(rows))
        np.minimum.at(first_use, columns, np.argsort(order).repeat(np.diff(starts)))
        widths += np.bincount(first_use, minlength=len(rows) + 1)[:-1].cumsum()
    sizes = np.arange(1, len(rows) + 1)
    enough = sizes >= (_ROWS_EACH * widths + _SPARE_ROWS) * 1.5 ** min(attempt, 40)
    wanted = int(enough.argmax()) + 1 if enough.any() else len(rows)
    affordable = np.count_nonzero(sizes * points.filled**2 + 2 * widths**3 <= budget)
    return rows[order[: min(wanted, affordable)]]


def _cancellable(points: Points, signs: Floats) -> Mask:
    """A row is in no such mixture if it has a sparse coordinate that no other row can cancel."""
    starts, columns, values = points.by_row
    owners, kept = np.arange(len(points)).repeat(np.diff(starts)), np.ones(len(points), bool)
    sides = 2 * columns + (values * signs[owners] > 0)  # so sides ^ 1 is the side that cancels
    sides, owners = sides[values != 0], owners[values != 0]
    for _ in range(_MOST_ROUNDS):
        alone = np.flatnonzero(np.bincount(sides, minlength=2 * points.width)[sides ^ 1] == 0)
        if not len(alone):
            break
        kept[owners[alone]] = False
        left = np.flatnonzero(kept[owners])
        sides, owners = sides[left], owners[left]
    return kept


def _sums(points: Points, amounts: Floats) -> Floats:
    return np.concatenate([points.combined(amounts), amounts.sum(keepdims=True)])
