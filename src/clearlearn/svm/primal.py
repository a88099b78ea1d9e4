"""The linear kernel, in time proportional to the rows: an augmented Lagrangian method.

Given β from the last round, each row's hinge is rounded off into a loss whose slope is

    β(r) = clip(shrink(β + σ r, σ ε), low, high),   where r = y − w·z − b.

Newton's method minimises ½‖w‖² plus those losses; only rows strictly between their bounds enter
its Hessian. The slopes at the minimum are the next β, and σ grows. It ends when the gap between
the true primal and dual objectives is small, which proves both, whatever the columns' units.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel, subkernel
from clearlearn.svm.dual import Dual, Solution
from clearlearn.svm.points import Points
from clearlearn.svm.systems import LARGEST_FACTOR, conjugate_gradients, factored

MOST_STEPS = 2000
_GAP = 1e-3  # relative, per unit of tolerance
_GROWTH, _SHARPEST = 4.0, 1e7
_FEW_ROWS = 30_000  # more would leave few coordinates unused, and be dear to copy


def solve(dual: Dual, points: Points, most_steps: int) -> Solution:
    weights, bias, centre = np.zeros(points.width), 0.0, np.zeros(len(points))
    residual, beta, inside = dual.y.copy(), centre.copy(), np.zeros(len(points), bool)
    unit = float(np.abs(dual.y).mean()) or 1.0
    sigma = first = float((dual.high - dual.low).mean()) / unit / 2
    goal, steps = max(_GAP * dual.tol / unit, 1e-13), 0
    while True:
        hinge = (dual.low, dual.high, dual.epsilon, centre, sigma)
        loss = _slopes(residual, *hinge, beta, inside)
        combined, imbalance = points.combined(beta), beta.sum()
        upper = weights @ weights / 2 + loss
        lower = beta @ dual.y - dual.epsilon * np.abs(beta).sum() - combined @ combined / 2
        gradient = np.append(weights - combined, -imbalance)
        balanced = abs(imbalance) * (unit + abs(bias)) <= goal * upper
        converged = bool(balanced and upper - lower <= goal * upper) or upper == 0
        if converged or steps >= most_steps:
            return Solution(beta, bias, dual.y - residual, -lower, steps, converged, weights)
        steps += 1
        direction = -_newton(points, np.flatnonzero(inside), sigma, gradient)
        turn, change = direction[:-1], points.times(direction[:-1]) + direction[-1]
        decrement = -float(gradient @ direction)
        along, bend = float(weights @ turn), float(turn @ turn)
        length = _line_search(residual, change, along, bend, decrement, *hinge)
        weights, bias = weights + length * turn, bias + length * direction[-1]
        residual -= np.multiply(change, length, out=change)
        # The round is over when its remaining fall is small beside the distance that β has moved.
        moved = np.subtract(beta, centre, out=change) @ change
        del change  # with millions of rows, each such vector counts
        if decrement <= 0.1 * moved / sigma:
            _slopes(residual, *hinge, beta, inside)
            smoothing = upper - lower - gradient[:-1] @ gradient[:-1] / 2
            growth = _GROWTH if smoothing > goal * upper / 2 else 1
            centre[:], sigma = beta, min(sigma * growth, first * _SHARPEST)


def _newton(points: Points, rows: Indices, sigma: float, gradient: Floats) -> Floats:
    """H⁻¹g, where H is σ Σ z zᵀ over the rows, plus 1 for each weight but not for the intercept."""
    chosen, used = points, np.arange(points.width)
    if points.width >= LARGEST_FACTOR or (points.sparse is not None and len(rows) < _FEW_ROWS):
        chosen, used = (points if len(rows) == len(points) else points[rows]).narrowed()
        rows = np.arange(len(rows))
    ridge = np.append(np.ones(chosen.width), 0 if len(rows) else sigma)
    step, used = gradient.copy(), np.append(used, -1)  # H is 1 for the weights that no row touches

    def times(vector: Floats) -> Floats:
        scores = sigma * (chosen.times(vector[:-1]) + vector[-1])
        return np.append(chosen.combined(scores), scores.sum()) + ridge * vector

    if chosen.width < LARGEST_FACTOR:
        hessian = sigma * chosen.moments(rows)
        hessian.flat[:: len(ridge) + 1] += ridge
        step[used] = factored(hessian)(gradient[used])
    else:
        step[used] = conjugate_gradients(times, sigma * chosen.diagonal() + ridge, gradient[used])
    return step


def _line_search(
    residual: Floats, change: Floats, along: float, bend: float, decrement: float, *hinge: object
) -> float:
    """Where the slope along the step is near 0: Newton's method, kept inside a bracket."""
    short, long, length = 0.0, np.inf, 1.0
    for _ in range(60):
        pull, stiffness = _along(residual, change, length, *hinge)  # type: ignore[arg-type]
        slope = along + length * bend - pull
        if abs(slope) <= 0.05 * decrement or decrement <= 0:
            break
        short, long = (length, long) if slope < 0 else (short, length)
        guess = length - slope / (bend + stiffness) if bend + stiffness else np.inf
        length = guess if short < guess < long else min((short + long) / 2, 4 * length)
    return length


@subkernel
def _slope(pushed: float, kink: float, low: float, high: float) -> tuple[float, bool]:
    shrunk = pushed - min(max(pushed, -kink), kink)
    return min(max(shrunk, low), high), (shrunk > low) & (shrunk < high) & (abs(pushed) >= kink)


@kernel(reorder_sums=True)
def _slopes(
    residual: Floats, low: Floats, high: Floats, epsilon: float, centre: Floats,
    sigma: float, beta: Floats, inside: np.ndarray,
) -> float:  # fmt: skip
    """Fill in β(r) and whether it is between its bounds. Return the true hinge loss."""
    loss = 0.0
    for i in range(len(residual)):
        r = residual[i]
        beta[i], inside[i] = _slope(centre[i] + sigma * r, sigma * epsilon, low[i], high[i])
        loss += high[i] * max(r - epsilon, 0.0) + low[i] * min(r + epsilon, 0.0)
    return loss


@kernel(reorder_sums=True)
def _along(
    residual: Floats, change: Floats, length: float, low: Floats, high: Floats, epsilon: float,
    centre: Floats, sigma: float,
) -> tuple[float, float]:  # fmt: skip
    """How fast the losses fall at one point of the line, and their curvature."""
    pull, stiffness = 0.0, 0.0
    for i in range(len(residual)):
        step = change[i]
        pushed = centre[i] + sigma * (residual[i] - length * step)
        beta, inside = _slope(pushed, sigma * epsilon, low[i], high[i])
        pull += beta * step
        stiffness += step * step if inside else 0.0
    return pull, sigma * stiffness
