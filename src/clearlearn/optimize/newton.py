"""Newton's method for smooth convex objectives:  θ ← θ − H⁻¹g, shortened until the cost falls.

Between Hessians, each step corrects the last one by L-BFGS. A new Hessian is taken when progress is
slow and the steps since the last one have cost as much as a new one would. On a small problem this
is plain Newton; on a large one, L-BFGS with a good preconditioner.

The Newton decrement gᵀH⁻¹g is twice the fall that a step promises. The last step is the one that,
at the current rate, leaves a decrement below tolerance² × the objective. That test does not depend
on the units or offset of any column.
"""

from typing import Protocol

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.optimize.history import Minimum, Trail
from clearlearn.optimize.lbfgs import LBFGS, Solve

_SLOW = 0.02  # a decrement that is more than this share of the one before
FASTEST = 1e-3  # the least such share that is counted on
_ROUNDING = 1e-10


class Objective(Protocol):
    hessian_cost: float  # in gradient evaluations
    floor: float  # a value that counts as small, for an objective that can reach 0

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""

    def inverse_hessian(self, theta: Floats, fresh: bool) -> Solve:
        """Multiplication by H⁻¹. Unless ``fresh``, an old or rough H will do."""


def minimize(
    objective: Objective, theta: Floats, tolerance: float, most_steps: int, pure: bool = False
) -> Minimum:
    """With ``pure``, every step takes a new Hessian."""
    value, gradient = objective.evaluate(theta)
    inverse, trail = LBFGS(objective.inverse_hessian(theta, pure), gradient), Trail(theta, value)
    age, before, stuck = 0 if pure else 1, np.inf, False
    for steps in range(1, most_steps + 1):
        direction = inverse.direction()
        decrement = -float(np.vdot(gradient, direction))
        rate = min(1.0, max(decrement / before, FASTEST)) if steps > 1 else 1.0
        if decrement * rate <= tolerance**2 * (value + objective.floor):
            trail.add(theta + direction, value - decrement / 2)
            return trail.end(converged=True)
        if stuck or (decrement > _SLOW * before and age >= objective.hessian_cost):
            inverse, age = LBFGS(objective.inverse_hessian(theta, True), gradient), 0
            direction = inverse.direction()
            decrement = -float(np.vdot(gradient, direction))
        found = _line_search(objective, theta, direction, value, decrement)
        stuck = found is None
        if found is None:
            if age == 0:
                break
            continue
        moved, value, new_gradient = found
        if pure:
            inverse = LBFGS(objective.inverse_hessian(moved, True), new_gradient)
        else:
            inverse.remember(moved - theta, new_gradient)
        theta, gradient, before, age = moved, new_gradient, decrement, 0 if pure else age + 1
        trail.add(theta, value)
    return trail.end(converged=False)


def _line_search(
    objective: Objective, theta: Floats, direction: Floats, value: float, decrement: float
) -> tuple[Floats, float, Floats] | None:
    """Shorten the step until the objective falls enough (Armijo's rule).

    Near the minimum the fall is lost in rounding, so a slope that has flattened also counts.
    """
    length = 1.0
    for _ in range(40):
        moved = theta + length * direction
        new_value, gradient = objective.evaluate(moved)
        rise = new_value - value
        flattened = rise <= _ROUNDING * value and np.vdot(gradient, direction) <= decrement / 2
        if rise <= -1e-4 * length * decrement or flattened:
            return moved, new_value, gradient
        parabola = length * decrement / (2 * (rise + length * decrement))
        length *= min(parabola, 0.5) if parabola > 0.1 else 0.1
    return None
