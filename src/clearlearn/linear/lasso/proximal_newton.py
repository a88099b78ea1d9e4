"""Proximal Newton's method, for any smooth loss under an L1 penalty.

    Replace the loss by its quadratic approximation at θ.
    Minimise that, with the penalty, by coordinate descent.
    Step towards the result for as far as the true objective falls.

It stops when a step promises less than tolerance² × the objective, and no term outside the working
set wants in.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear.lasso.coordinate_descent import ElasticNet
from clearlearn.linear.lasso.steps import Point, Steps
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.optimize.history import Minimum, Trail

_SLOW = 0.05  # a promised fall that is more than this share of the one before


def proximal_newton(
    steps: Steps, net: ElasticNet, at: Point, trail: Trail, options: Options
) -> tuple[Point, Minimum]:
    """The last point at which the rows were read, and the minimum."""
    before = np.inf
    for _ in range(options.most_steps):
        value = trail.cost
        small = options.tolerance**2 * (value + steps.loss.floor)
        aim = max(small, 1e-3 * min(before, 1e-2 * value))
        target, complete = steps.target(at, net, aim, falling=min(before, 0.1 * value))
        promised = _promised_fall(at, net, target)
        if complete and aim <= small and promised <= 100 * small:
            trail.add(target, value - promised / 2)
            return at, trail.end(converged=True)
        moved = _line_search(steps.loss, net, at.theta, target, value, promised)
        if moved is None:
            break
        if moved.theta is not target or promised > _SLOW * before:
            steps.hessian = None
        at, before = moved, promised
        trail.add(at.theta, at.loss + net.price(at.theta))
    return at, trail.end(converged=False)


def _promised_fall(at: Point, net: ElasticNet, target: Floats) -> float:
    """Term by term, since the difference of two prices is lost in their rounding."""
    step = target - at.theta
    rises = net.l1 * (np.abs(target) - np.abs(at.theta))
    rises += (at.gradient + net.l2 * (at.theta + step / 2)) * step
    return -float(rises.sum())


def _line_search(
    loss: PenalisedLoss, net: ElasticNet, start: Floats, target: Floats, value: float, fall: float
) -> Point | None:
    """Halve the step until the objective falls by enough of what was promised."""
    for halvings in range(60):
        length = 0.5**halvings
        moved = Point(*loss.loss_at(start + length * (target - start) if halvings else target))
        if moved.loss + net.price(moved.theta) <= value * (1 + 1e-13) - 1e-4 * length * fall:
            return moved
    return None
