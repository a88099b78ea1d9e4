"""Coordinate descent on a quadratic with an L1 penalty:

    minimise  gᵀd + ½ dᵀHd + Σ l1 |θ| + Σ l2 θ² / 2,   where θ = start + d.

Each coordinate in turn moves to its own minimum, which is a soft threshold. H is given as a matrix,
or as Xᵀ diag(h) X for the columns of a sparse X. Either way a ``state`` that is linear in d makes
each step cheap, and lets slow runs be extrapolated (Anderson acceleration).
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import kernel, subkernel

_SWEEPS_KEPT = 6
_MOST_ROUNDS = 2000


class ElasticNet(NamedTuple):
    """The penalty Σ l1 |θ| + Σ l2 θ² / 2."""

    l1: Floats
    l2: Floats

    @classmethod
    def of(cls, ridge: Floats, l1_ratio: float) -> "ElasticNet":
        """At strength 1, in the units that ``Design.ridge`` gives."""
        return cls(np.sqrt(ridge) * l1_ratio, ridge * (1 - l1_ratio))

    def price(self, theta: Floats) -> float:
        return float(np.vdot(np.copysign(self.l1, theta) + self.l2 * theta / 2, theta))

    def on(self, terms: Indices) -> "ElasticNet":
        return ElasticNet(self.l1[terms], self.l2[terms])


class Quadratic(Protocol):
    def sweeps(self, thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float) -> int:
        """Fill each row by a sweep from the last. Returns the row where it settled, or 0."""

    def value(self, theta: Floats, state: Floats) -> float:
        """gᵀd + ½ dᵀHd."""


def descend(
    quadratic: Quadratic, theta: Floats, state: Floats, net: ElasticNet, small: float
) -> tuple[Floats, Floats]:
    """Sweep until a whole sweep gains less than ``small``."""
    thetas, states = np.empty((_SWEEPS_KEPT, len(theta))), np.empty((_SWEEPS_KEPT, len(state)))

    def total(point: tuple[Floats, Floats]) -> float:
        return quadratic.value(*point) + net.price(point[0])

    for _ in range(_MOST_ROUNDS):
        thetas[0], states[0] = theta, state
        if settled := quadratic.sweeps(thetas, states, *net, small):
            return thetas[settled], states[settled]
        shares = _anderson_shares(thetas[1:] - thetas[:-1])
        last, blend = (thetas[-1], states[-1]), (shares @ thetas[1:], shares @ states[1:])
        theta, state = min(last, blend, key=total)
    return thetas[-1], states[-1]


def _anderson_shares(steps: Floats) -> Floats:
    """The shares, summing to 1, in which the steps most nearly cancel."""
    overlap = np.dot(steps, steps.T)
    overlap.ravel()[:: len(steps) + 1] += 1e-12 * overlap.trace()
    shares = lapack.dposv(overlap, np.ones(len(steps)))[1]
    return shares / shares.sum()


@subkernel
def _minimiser(theta: float, slope: float, curvature: float, l1: float, l2: float) -> float:
    pull = curvature * theta - slope
    if abs(pull) <= l1 or curvature + l2 <= 0:
        return 0.0
    return (pull - l1 if pull > 0 else pull + l1) / (curvature + l2)


@kernel()
def matrix_sweeps(
    hessian: Floats, thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float
) -> int:
    """The state is the quadratic's gradient, g + Hd."""
    for sweep in range(1, len(thetas)):
        theta, slopes, gained = thetas[sweep], states[sweep], 0.0
        for j in range(len(theta)):
            theta[j], slopes[j] = thetas[sweep - 1, j], states[sweep - 1, j]
        for j in range(len(theta)):
            row = hessian[j]
            step = _minimiser(theta[j], slopes[j], row[j], l1[j], l2[j]) - theta[j]
            if step:
                theta[j] += step
                gained += (row[j] + l2[j]) * step * step
                for i in range(len(slopes)):
                    slopes[i] += step * row[i]
        if gained <= small:
            return sweep
    return 0


@kernel(reorder_sums=True)
def column_sweeps(
    starts: Codes, rows: Codes, data: Floats, h: Floats, columns: Floats,
    thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float,
) -> int:  # fmt: skip
    """The state is h × Xd, and then its sum.

    ``columns`` holds each one's slope, mean, curvature and sum. Subtracting the means keeps the
    intercept at its optimum without filling in the zeros. A full column needs no row numbers.
    """
    slopes, means, curvatures = columns[0], columns[1], columns[2]
    for sweep in range(1, len(thetas)):
        theta, state, gained = thetas[sweep], states[sweep], 0.0
        for i in range(len(state)):
            state[i] = states[sweep - 1, i]
        for j in range(len(theta)):
            theta[j], slope = thetas[sweep - 1, j], slopes[j] - means[j] * state[len(h)]
            values, own = data[starts[j] : starts[j + 1]], rows[starts[j] :]
            full = len(values) == len(h)
            for i in range(len(values) if full else 0):
                slope += values[i] * state[i]
            for i in range(0 if full else len(values)):
                slope += values[i] * state[np.uint32(own[i])]
            step = _minimiser(theta[j], slope, curvatures[j], l1[j], l2[j]) - theta[j]
            if step:
                theta[j] += step
                gained += (curvatures[j] + l2[j]) * step * step
                state[len(h)] += step * columns[3, j]
                for i in range(len(values) if full else 0):
                    state[i] += step * h[i] * values[i]
                for i in range(0 if full else len(values)):
                    state[np.uint32(own[i])] += step * h[np.uint32(own[i])] * values[i]
        if gained <= small:
            return sweep
    return 0


@kernel(reorder_sums=True)
def joint_sweeps(
    starts: Codes, rows: Codes, data: Floats, places: Indices, classes: Indices, p: Floats,
    pulls: Floats, gradient: Floats, curvatures: Floats,
    thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float,
) -> int:  # fmt: skip
    """The state is each class's change of score, Xd, and then their mean under ``p``.

    ``pulls`` is p times the rows' weights. ``curvatures`` are filled in where they are 0.
    """
    n = p.shape[1]
    for sweep in range(1, len(thetas)):
        theta, state, gained = thetas[sweep], states[sweep], 0.0
        for i in range(len(state)):
            state[i] = states[sweep - 1, i]
        means = state[p.size :]
        for j in range(len(theta)):
            column, k = places[j], classes[j]
            values, own = data[starts[column] : starts[column + 1]], rows[starts[column] :]
            scores, chance, pull, full = state[k * n :], p[k], pulls[k], len(values) == n
            if not curvatures[j]:
                curvature = 1e-100
                for i in range(len(values)):
                    row = np.uint32(i if full else own[i])
                    curvature += values[i] ** 2 * pull[row] * (1 - chance[row])
                curvatures[j] = curvature
            theta[j], slope = thetas[sweep - 1, j], gradient[j]
            for i in range(n if full else 0):
                slope += values[i] * pull[i] * (scores[i] - means[i])
            for i in range(0 if full else len(values)):
                row = np.uint32(own[i])
                slope += values[i] * pull[row] * (scores[row] - means[row])
            step = _minimiser(theta[j], slope, curvatures[j], l1[j], l2[j]) - theta[j]
            if step:
                theta[j] += step
                gained += (curvatures[j] + l2[j]) * step * step
                for i in range(n if full else 0):
                    scores[i] += step * values[i]
                    means[i] += step * values[i] * chance[i]
                for i in range(0 if full else len(values)):
                    row = np.uint32(own[i])
                    scores[row] += step * values[i]
                    means[row] += step * values[i] * chance[row]
        if gained <= small:
            return sweep
    return 0


@kernel(reorder_sums=True)
def column_moments(starts: Codes, rows: Codes, data: Floats, h: Floats, sums: Floats) -> None:
    """Σ h x and Σ h x² for each column."""
    for j in range(len(starts) - 1):
        values, own, first, second = data[starts[j] : starts[j + 1]], rows[starts[j] :], 0.0, 0.0
        full = len(values) == len(h)
        for i in range(len(values)):
            weighted = values[i] * (h[i] if full else h[np.uint32(own[i])])
            first, second = first + weighted, second + weighted * values[i]
        sums[0, j], sums[1, j] = first, second
