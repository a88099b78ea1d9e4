"""Correcting an old Hessian by what later steps have shown of the curvature (Nocedal, 1980)."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dtrsv

from clearlearn.core.arrays import Floats

Solve = Callable[[Floats], Floats]

_MOST_STEPS, _FEWEST_STEPS, _MOST_CELLS = 40, 8, 2**21  # that are remembered


class LBFGS:
    """``solve`` multiplies by the inverse of the old Hessian, and is called once a step."""

    def __init__(self, solve: Solve, gradient: Floats) -> None:
        self.solve, self.gradient, self.solved, self.count = solve, gradient, solve(gradient), 0
        self.room = min(_MOST_STEPS, max(_FEWEST_STEPS, _MOST_CELLS // (gradient.size + 1))) & ~1
        self.bends = np.empty((self.room, self.room))  # step i · change j, for i ≤ j

    def remember(self, step: Floats, gradient: Floats) -> None:
        """A step, and the gradient at its end. When full, forget the older half."""
        change, before = gradient - self.gradient, self.solved
        self.gradient, self.solved = gradient, self.solve(gradient)
        if not np.vdot(step, change) > 0:
            return
        if not self.count:  # steps, their changes of the gradient, and those solved
            self.kept = np.empty((3, self.room, step.size))
        elif self.count == self.room:
            half = self.count = self.room // 2
            self.kept[:, :half] = self.kept[:, half:]
            self.bends[:half, :half] = self.bends[half:, half:]
        last, self.count = self.count, self.count + 1
        self.kept[:, last] = step.ravel(), change.ravel(), (self.solved - before).ravel()
        self.bends[: self.count, last] = np.dot(self.kept[0, : self.count], change.ravel())

    def direction(self) -> Floats:
        """About −H⁻¹g. Each loop of the two-loop recursion is one triangular solve."""
        count = self.count
        if not count:
            return -self.solved
        (steps, changes, solved), bends = self.kept[:, :count], self.bends[:count, :count]
        shares = dtrsv(bends, np.dot(steps, self.gradient.ravel()))
        x = np.dot(shares, solved) - self.solved.ravel()
        if count > 2:  # the Hessian has aged: correct its overall size
            x *= bends[-1, -1] / np.dot(changes[-1], solved[-1])
        x -= np.dot(dtrsv(bends, bends.diagonal() * shares + np.dot(changes, x), trans=1), steps)
        return x.reshape(self.gradient.shape)
