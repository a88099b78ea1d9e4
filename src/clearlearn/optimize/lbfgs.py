"""Correcting an old Hessian by what later steps have shown of the curvature (Nocedal, 1980)."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dtrsv

from clearlearn.core.arrays import Floats

Solve = Callable[[Floats], Floats]

_MOST_STEPS = 40


class LBFGS:
    """``solve`` multiplies by the inverse of the old Hessian."""

    def __init__(self, solve: Solve, size: int) -> None:
        self.solve, self.count = solve, 0
        self.steps, self.changes = np.empty((2, _MOST_STEPS, size))
        self.bends = np.zeros((_MOST_STEPS, _MOST_STEPS))  # step i · change j, for i ≤ j

    def remember(self, step: Floats, change: Floats) -> None:
        """A step, and the change that it made in the gradient. When full, forget the older half."""
        if not np.vdot(step, change) > 0:
            return
        if self.count == _MOST_STEPS:
            half = self.count = _MOST_STEPS // 2
            self.steps[:half], self.changes[:half] = self.steps[half:], self.changes[half:]
            self.bends[:half, :half] = self.bends[half:, half:]
        last, self.count = self.count, self.count + 1
        self.steps[last], self.changes[last] = step.ravel(), change.ravel()
        self.bends[: self.count, last] = np.dot(self.steps[: self.count], change.ravel())

    def direction(self, gradient: Floats) -> Floats:
        """About −H⁻¹g. Each loop of the two-loop recursion is one triangular solve."""
        count, shape = self.count, gradient.shape
        if not count:
            return -self.solve(gradient)
        steps, changes, bends = self.steps[:count], self.changes[:count], self.bends[:count, :count]
        shares = dtrsv(bends, np.dot(steps, gradient.ravel()))
        x = self.solve(gradient - np.dot(shares, changes).reshape(shape)).ravel()
        if count > 2:  # the Hessian has aged: correct its overall size
            x *= bends[-1, -1] / np.vdot(changes[-1], self.solve(changes[-1].reshape(shape)))
        x += np.dot(dtrsv(bends, bends.diagonal() * shares - np.dot(changes, x), trans=1), steps)
        return -x.reshape(shape)
