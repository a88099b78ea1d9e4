"""The L1 and elastic-net penalties, by proximal Newton steps.

    Replace the loss by its quadratic approximation at θ.
    Minimise that, with the penalty, by coordinate descent.
    Step towards the result for as far as the true objective falls.

It stops when a step promises less than tolerance² × the objective, and no term outside the working
set wants in. For least squares the approximation is exact: see ``squares``.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, summed
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso import coordinate_descent
from clearlearn.linear.lasso.quadratics import (
    ColumnQuadratic,
    Columns,
    JointQuadratic,
    MatrixQuadratic,
    joint_hessian,
)
from clearlearn.linear.lasso.squares import GrowingSquares, Squares
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import base_rates
from clearlearn.linear.solvers.objective import PenalisedLoss, log_loss_hessian, total_weight
from clearlearn.optimize.history import Minimum, Trail
from clearlearn.optimize.losses import probabilities

_MOST_IN_MATRIX = 1024  # parameters
_MOST_COPIED = 2**23  # cells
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
        most = min(_MOST_IN_MATRIX, 2 * design.n_rows + 64)
        few = design.n_core == design.n_params and self.theta.size <= most
        self.columns = None if few else Columns(design, blocks)
        self.hessian: Floats | None = None
        self.weight, self.doubt = total_weight(blocks), 0.0
        self.squares: Squares | None = None
        if not design.training.n_classes:
            if self.columns is None:
                self.squares = Squares(self.loss.hessian(self.theta, False).core)
            elif self.columns.sparse is None:
                self.squares = GrowingSquares(self.columns, self._curvatures(), self.loss)

    def __call__(self, penalty: float) -> Floats:
        return self.solve(penalty).theta

    def solve(self, penalty: float) -> Minimum:
        l1, l2 = penalty * self.per_l1, penalty * self.per_l2

        def price(theta: Floats) -> float:
            return float(np.vdot(np.copysign(l1, theta) + l2 * theta / 2, theta))

        paid, before = price(self.theta), np.inf
        trail = Trail(self.theta, self.at[0] + paid)
        while self.squares is not None:
            value = self.at[0] + paid + self.floor
            small = self.options.tolerance**2 * value
            self.theta, self.at, solved = self.squares.solve(
                self.theta, self.at, l1, l2, penalty, small
            )
            paid = price(self.theta)
            trail.add(self.theta, self.at[0] + paid)
            if not solved and self.columns is not None:
                self.squares = None
            elif not (solved and 0 < self.at[0] + paid + self.floor < value / 4):
                # A larger fall goes round again, since the tolerance is relative to the objective.
                return trail.end(solved)
        for _ in range(self.options.most_steps):
            value = self.at[0] + paid
            small = self.options.tolerance**2 * (value + self.floor)
            aim = max(small, 1e-3 * min(before, 1e-2 * value))
            self.doubt = max(1e-10, min(1e-2, 0.1 * min(before, 1e-1 * value) / self.weight))
            if self.columns is None:
                target, complete = self._matrix_step(l1, l2, aim), True
            else:
                step_of = self._joint_step if len(self.theta) > 1 else self._column_step
                target, complete = step_of(self.columns, l1, l2, aim)
            if len(target) > 1 and self.design.intercept:  # only their differences are determined
                target[:, 0] -= target[:, 0].mean()
            step, asked = target - self.theta, price(target)
            # Term by term, since the difference of two prices is lost in their rounding.
            rises = l1 * (np.abs(target) - np.abs(self.theta))
            rises += (self.at[1] + l2 * (self.theta + step / 2)) * step
            promised = -float(rises.sum())
            if complete and aim <= small and promised <= 100 * small:
                trail.add(target, value - promised / 2)
                return trail.end(converged=True)
            for halvings in range(60):
                length = 0.5**halvings
                moved = self.theta + length * step if halvings else target
                at, paid = self.loss.evaluate(moved), price(moved) if halvings else asked
                if at[0] + paid <= value * (1 + 1e-13) - 1e-4 * length * promised:
                    break
            else:
                break
            if halvings or promised > _SLOW * before:
                self.hessian = None
            self.theta, self.at, before = moved, at, promised
            trail.add(moved, at[0] + paid)
        return trail.end(converged=False)

    def _matrix_step(self, l1: Floats, l2: Floats, aim: float) -> Floats:
        n_outputs = len(self.theta)
        if self.hessian is None:
            core = summed(
                lambda block: log_loss_hessian(block, self._chances(block), n_outputs > 1),
                self.loss.blocks,
            )[0]
            self.hessian = np.ascontiguousarray(core)
        quadratic = MatrixQuadratic(self.hessian, self.theta.ravel(), self.at[1].ravel())
        if n_outputs > 1:
            l1, l2 = np.tile(l1, n_outputs), np.tile(l2, n_outputs)
        target, _ = coordinate_descent.descend(
            quadratic, quadratic.start, quadratic.gradient, l1, l2, aim
        )
        return target.reshape(self.theta.shape)

    def _column_step(
        self, columns: Columns, l1: Floats, l2: Floats, aim: float
    ) -> tuple[Floats, bool]:
        first, target, gradient = self.design.intercept, self.theta.copy(), self.at[1][0]
        (chosen, complete), h = self._working_set(l1), self._curvatures()
        quadratic = ColumnQuadratic(
            columns.pick(chosen), h, target[0, chosen], gradient[chosen],
            gradient[0] if first else None,
        )  # fmt: skip
        target[0, chosen], state = coordinate_descent.descend(
            quadratic, quadratic.start, np.zeros(len(h) + 1), l1[chosen], l2[chosen], aim
        )
        target[0, :first] += quadratic.intercept_step(state)
        return target, complete

    def _joint_step(
        self, columns: Columns, l1: Floats, l2: Floats, aim: float
    ) -> tuple[Floats, bool]:
        """For many classes, whose scores pull on each other. Intercepts are terms like the rest."""
        (n_classes, width), blocks = self.theta.shape, self.loss.blocks
        chosen, complete = self._working_set(l1)
        chosen = np.append(np.arange(n_classes * self.design.intercept) * width, chosen)
        classes, terms = np.divmod(chosen, width)
        distinct, places = np.unique(terms, return_inverse=True)
        p = np.hstack(parallel_map(self._chances, blocks))
        weights = np.concatenate([block.weights for block in blocks])
        start, gradient, target = (
            self.theta.flat[chosen],
            self.at[1].flat[chosen],
            self.theta.copy(),
        )
        quadratic: coordinate_descent.Quadratic
        small = len(chosen) <= min(_MOST_IN_MATRIX, _MOST_COPIED // len(weights))
        if small and columns.sparse is None:
            hessian = joint_hessian(columns.dense(distinct)[places], classes, p, weights)
            quadratic, state = MatrixQuadratic(hessian, start, gradient), gradient
        else:
            entries, state = columns.pick(distinct), np.zeros(p.size + len(weights))
            quadratic = JointQuadratic(entries, places, classes, p.copy(), weights, start, gradient)
        target.flat[chosen], _ = coordinate_descent.descend(
            quadratic, start, state, l1[terms], l2[terms], aim
        )
        return target, complete

    def _working_set(self, l1: Floats) -> tuple[Indices, bool]:
        """Flat places of the terms in use, and of as many more that most want in. Are those all?"""
        urge, used = np.abs(self.at[1]) - l1, self.theta != 0
        urge[:, : self.design.intercept] = used[:, : self.design.intercept] = 0
        wanting, room = (
            np.flatnonzero((urge > 0) & ~used),
            max(_FIRST_TERMS, int(used.sum())),
        )
        complete = len(wanting) <= room
        if not complete:
            gain = urge.flat[wanting] ** 2 / self.design.mean_squares[wanting % len(l1)]
            wanting = wanting[np.argpartition(-gain, room)[:room]]
        used.flat[wanting] = True
        return np.flatnonzero(used), complete

    def _chances(self, block: Block) -> Floats:
        """Classes × rows, held back from 0 and 1 while the objective is still falling fast.

        A rare term whose rows are confidently wrong has no curvature, and would take a wild step.
        """
        p = probabilities(block.scores(self.theta))
        return p + self.doubt * (1 / len(p) - p)

    def _curvatures(self) -> Floats:
        """Each row's, for one output."""

        def of_block(block: Block) -> Floats:
            classify = self.design.training.n_classes
            return block.weights * (self._chances(block).prod(axis=0) if classify else 1)

        return np.concatenate(parallel_map(of_block, self.loss.blocks))
