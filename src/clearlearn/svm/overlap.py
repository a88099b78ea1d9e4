"""A proof that no plane separates two classes, so that the perceptron can stop.

There is none if some mixture of the rows, each signed by its class, is 0 (Gordan, 1873). Regress
the signs y on the rows: the residuals r have Σ r z = 0, so they are such a mixture if each has the
sign of its y. Rows whose residual has the other sign are dropped, and the rest tried again.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.svm.points import Points
from clearlearn.svm.systems import factored

_MOST_ROUNDS, _ROUNDING = 12, 1e-12


def overlap(points: Points, signs: Floats, intercept: bool) -> bool:
    """True is a proof. False only says that these rows gave none."""
    if intercept:
        points = Points(points.dense - points.dense.mean(axis=0), points.sparse)
    moments, residual = points.moments(), signs
    size = np.sqrt(moments.diagonal() / len(points))
    for _ in range(_MOST_ROUNDS):
        residual = _residual(points, residual, moments, intercept)
        shares = residual * signs
        if shares.max() < 1e-3:  # a plane fits these rows
            return False
        mixture = np.abs(_sums(points, signs * shares.clip(0), intercept))
        if (mixture <= _ROUNDING * size * shares.clip(0).sum()).all():
            return True
        kept = np.flatnonzero(shares > 1e-9)
        if len(kept) < len(shares):
            moments -= points[np.flatnonzero(shares <= 1e-9)].moments()
        points, signs, residual = points[kept], signs[kept], residual[kept]
    return False


def _residual(points: Points, values: Floats, moments: Floats, intercept: bool) -> Floats:
    """What least squares leaves of the values."""
    used = moments.diagonal() > 0
    used[-1] = intercept
    plane = np.zeros(len(used))
    if used.any():
        plane[used] = factored(moments[used][:, used])(_sums(points, values, intercept)[used])
    return values - points.times(plane[:-1]) - plane[-1]


def _sums(points: Points, amounts: Floats, intercept: bool) -> Floats:
    return np.append(points.combined(amounts), amounts.sum() * intercept)
