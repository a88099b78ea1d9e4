"""The L1 and elastic-net penalties, by proximal Newton steps.

    Replace the loss by its quadratic approximation at θ.
    Minimise that, with the penalty, by coordinate descent.
    Step towards the result for as far as the true objective falls.

It stops when a step promises less than tolerance² × the objective, and no term outside the working
set wants in. For least squares the approximation is exact.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear import coordinates
from clearlearn.linear.blocks import Block
from clearlearn.linear.design import Design
from clearlearn.linear.logistic import base_rates
from clearlearn.linear.objective import PenalisedLoss
from clearlearn.linear.options import Options
from clearlearn.linear.quadratics import ColumnQuadratic, Columns, MatrixQuadratic
from clearlearn.optimize.history import Minimum, Trail
from clearlearn.optimize.losses import probabilities

_MOST_IN_MATRIX = 1024  # parameters
_FIRST_TERMS = 32
_SLOW = 0.05


class LassoPath:
    """Solves at one penalty after another, each from where the last ended."""

    def __init__(self, design: Design, blocks: list[Block], options: Options) -> None:
        self.design, self.options = design, options
        self.loss = PenalisedLoss(design, blocks, 0.0)
        self.theta = base_rates(design, blocks)
        self.at: tuple[float, Floats] = self.loss.evaluate(self.theta)
        self.floor = 1e-6 * self.at[0]
        self.per_l1 = np.sqrt(design.ridge) * options.l1_ratio
        self.per_l2 = design.ridge * (1 - options.l1_ratio)
        self.strongest = float(
            np.max((np.abs(self.at[1]) / np.where(self.per_l1, self.per_l1, np.inf)), initial=0)
        )
        few = design.n_core == design.n_params and self.theta.size <= min(
            _MOST_IN_MATRIX, 2 * design.n_rows + 64
        )
        self.columns = None if few else Columns(design, blocks)
        self.hessian: Floats | None = None
        self.exact = few and not design.training.n_classes  # the quadratic is the loss

    def __call__(self, penalty: float) -> Floats:
        return self.solve(penalty).theta

    def solve(self, penalty: float) -> Minimum:
        l1, l2 = penalty * self.per_l1, penalty * self.per_l2

        def price(theta: Floats) -> float:
            return float(np.vdot(l1 * np.sign(theta) + l2 * theta / 2, theta))

        value, before = self.at[0] + price(self.theta), np.inf
        trail = Trail(self.theta, value)
        for _ in range(self.options.most_steps):
            small = self.options.tolerance**2 * (value + self.floor)
            aim = small if self.exact else max(small, 1e-3 * min(before, 1e-2 * value))
            target, complete = (
                self._matrix_step(l1, l2, aim)
                if self.columns is None
                else self._column_step(self.columns, l1, l2, aim)
            )
            step = target - self.theta
            promised = -float(np.vdot(self.at[1], step)) - price(target) + price(self.theta)
            if self.exact or (complete and aim <= small and promised <= 100 * small):
                self.theta, self.at = (target, self.at) if self.exact else (self.theta, self.at)
                trail.add(
                    target, self.at[0] + price(target) if self.exact else value - promised / 2
                )
                return trail.end(converged=True)
            for length in 0.5 ** np.arange(30):
                moved = target if length == 1 else self.theta + length * step
                at = self.loss.evaluate(moved)
                if at[0] + price(moved) <= value * (1 + 1e-13) - 1e-4 * length * promised:
                    break
            if length < 1 or promised > _SLOW * before:
                self.hessian = None
            self.theta, self.at, value, before = moved, at, at[0] + price(moved), promised
            trail.add(moved, value)
        return trail.end(converged=False)

    def _matrix_step(self, l1: Floats, l2: Floats, aim: float) -> tuple[Floats, bool]:
        if self.hessian is None:
            self.hessian = np.ascontiguousarray(
                self.loss.hessian(self.theta, len(self.theta) > 1).core
            )
        quadratic = MatrixQuadratic(self.hessian, self.theta.ravel(), self.at[1].ravel())
        l1, l2 = (np.tile(per, len(self.theta)) if len(self.theta) > 1 else per for per in (l1, l2))
        target, slopes = coordinates.descend(
            quadratic, quadratic.start, quadratic.gradient, l1, l2, aim
        )
        if self.exact:
            self.at = self.at[0] + quadratic.value(target, slopes), slopes[None]
        return target.reshape(self.theta.shape), True

    def _column_step(
        self, columns: Columns, l1: Floats, l2: Floats, aim: float
    ) -> tuple[Floats, bool]:
        """An output's working set is its terms in use, and as many more that most want in."""
        first, target, complete = self.design.intercept, self.theta.copy(), True
        for theta, gradient, h in zip(target, self.at[1], self._curvatures(), strict=True):
            used = np.flatnonzero(theta[first:]) + first
            wanting = np.flatnonzero((np.abs(gradient) > l1) & (theta == 0))
            wanting, room = wanting[wanting >= first], max(_FIRST_TERMS, len(used))
            if len(wanting) > room:
                urge = (np.abs(gradient[wanting]) - l1[wanting]) ** 2 / self.design.mean_squares[
                    wanting
                ]
                wanting, complete = wanting[np.argpartition(-urge, room)[:room]], False
            chosen = np.sort(np.append(used, wanting))
            quadratic = ColumnQuadratic(
                columns.pick(chosen),
                h,
                theta[chosen],
                gradient[chosen],
                gradient[0] if first else None,
            )
            theta[chosen], state = coordinates.descend(
                quadratic, quadratic.start, np.zeros(len(h) + 1), l1[chosen], l2[chosen], aim
            )
            theta[:first] += quadratic.intercept_step(state)
        return target, complete

    def _curvatures(self) -> Floats:
        """Outputs × rows. Classes step at once, each by its own curvature alone."""

        def of_block(block: Block) -> Floats:
            if not self.design.training.n_classes:
                return block.weighted(np.ones((1, len(block.y))))
            p = probabilities(block.scores(self.theta))[-len(self.theta) :]
            return block.weighted(np.maximum(p * (1 - p), 1e-10))

        return np.concatenate([of_block(block) for block in self.loss.blocks], axis=1)
