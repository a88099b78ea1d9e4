"""The exact minimum of a quadratic with an L1 penalty, in the notation of ``coordinate_descent``.

While no term changes its sign the penalty is linear, so one Newton step on the terms in use solves
the problem. A term leaves where it crosses 0, and one enters when its slope exceeds its penalty.
The Cholesky factor of the terms in use is updated, never redone, so a whole path shares it.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel

_DAMPING = 1e-11  # collinear terms then take a long step, which ends where one of them leaves
_STALE, _TRIFLE = 0.7, 1e-2
_STEPS_AT_ONCE, _MOST_ROUNDS = 500, 100


class ActiveSet:
    """For one Hessian, which may gain rows and columns between calls."""

    def __init__(self, capacity: int) -> None:
        self.factor, self.scratch = np.empty((capacity, capacity)), np.empty((3, capacity))
        self.terms, self.count = np.empty(capacity, np.int64), 0
        self.ridge = 0.0  # the factor's L2 penalty. One that is a little too large still descends.

    def minimise(
        self, hessian: Floats, theta: Floats, slopes: Floats, l1: Floats, l2: Floats,
        penalty: float, small: float,
    ) -> bool:  # fmt: skip
        """Update θ and the quadratic's slopes in place. ``l2`` is in proportion to ``penalty``."""
        if not _STALE * self.ridge <= penalty <= self.ridge:
            self.count, self.ridge = 0 if l2.any() else self.count, penalty
        for _ in range(_MOST_ROUNDS):
            self.count, settled = _steps(
                hessian, theta, slopes, l1, l2, self.ridge / penalty, small, self.factor,
                self.terms, self.count, self.scratch,
            )  # fmt: skip
            if settled:
                return True
        return False


@kernel(reorder_sums=True)
def _forward(factor: Floats, count: int, x: Floats) -> float:
    """x ← L⁻¹x. Returns its squared length."""
    square = 0.0
    for i in range(count):
        row, total = factor[i], 0.0
        for k in range(i):
            total += row[k] * x[k]
        x[i] = (x[i] - total) / row[i]
        square += x[i] * x[i]
    return square


@kernel(reorder_sums=True)
def _add(into: Floats, amount: float, row: Floats, count: int) -> None:
    for k in range(count):
        into[k] += amount * row[k]


@kernel()
def _leave(factor: Floats, terms: Indices, count: int, place: int, scratch: Floats) -> None:
    """Delete a row of L, and rotate pairs of columns until it is triangular again."""
    cosines, sines = scratch[1], scratch[2]
    for i in range(place, count - 1):
        terms[i], row, below = terms[i + 1], factor[i], factor[i + 1]
        for k in range(place):
            row[k] = below[k]
        carried = below[place]
        for k in range(place, i):
            row[k] = cosines[k] * carried + sines[k] * below[k + 1]
            carried = cosines[k] * below[k + 1] - sines[k] * carried
        row[i] = np.sqrt(carried**2 + below[i + 1] ** 2)
        cosines[i], sines[i] = carried / row[i], below[i + 1] / row[i]


@kernel()
def _steps(
    hessian: Floats, theta: Floats, slopes: Floats, l1: Floats, l2: Floats, excess: float,
    small: float, factor: Floats, terms: Indices, count: int, scratch: Floats,
) -> tuple[int, bool]:  # fmt: skip
    """Return the number of terms in use, and whether no term can gain more than a trifle."""
    step, used, whole = scratch[0], scratch[1], False
    for _ in range(_STEPS_AT_ONCE):
        for j in range(len(theta)):
            used[j] = 0
        for i in range(count):
            used[terms[i]] = 1
        gain = 0.0
        for j in range(len(theta)):
            curvature, urge = hessian[j, j] + l2[j], abs(slopes[j]) - l1[j]
            if used[j] or curvature <= 0:
                continue
            if theta[j] == 0:
                if not whole or urge <= 0 or urge * urge <= _TRIFLE * small * curvature:
                    continue
                theta[j], gain = -np.copysign(urge, slopes[j]) / curvature, np.inf
                _add(slopes, theta[j], hessian[j], len(slopes))
            row, diagonal = factor[count], hessian[j, j] * (1 + _DAMPING) + excess * l2[j]
            for i in range(count):
                row[i] = hessian[j, terms[i]]
            row[count] = np.sqrt(max(diagonal - _forward(factor, count, row), _DAMPING * diagonal))
            terms[count], count = j, count + 1

        for i in range(count):
            j = terms[i]
            step[i] = -(slopes[j] + np.copysign(l1[j], theta[j]) + l2[j] * theta[j])
            gain += step[i] ** 2 / (hessian[j, j] + l2[j])
        if whole and gain <= _TRIFLE * small:
            return count, True
        _forward(factor, count, step)
        length, leaving = 1.0, -1
        for i in range(count - 1, -1, -1):
            step[i] /= factor[i, i]
            _add(step, -step[i], factor[i], i)
            own = theta[terms[i]]
            if l1[terms[i]] and own * (own + length * step[i]) <= 0:
                length, leaving = -own / step[i] if own else 0.0, i
        for i in range(count):
            theta[terms[i]] += length * step[i]
            _add(slopes, length * step[i], hessian[terms[i]], len(slopes))
        whole = leaving < 0
        if not whole:
            theta[terms[leaving]] = 0
            _leave(factor, terms, count, leaving, scratch)
            count -= 1
    return count, False
