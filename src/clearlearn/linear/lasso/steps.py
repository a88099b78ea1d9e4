"""One proximal Newton step: the minimum of the loss's quadratic approximation, with the penalty."""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, summed
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.lasso.coordinate_descent import ElasticNet, Quadratic, descend
from clearlearn.linear.lasso.quadratics import (
    ColumnQuadratic,
    Columns,
    JointQuadratic,
    MatrixQuadratic,
    joint_hessian,
)
from clearlearn.linear.solvers.objective import PenalisedLoss, log_loss_hessian, total_weight
from clearlearn.optimize.losses import probabilities

MOST_IN_MATRIX = 1024  # parameters
_MOST_COPIED = 2**23  # cells
_FIRST_TERMS = 32


class Point(NamedTuple):
    theta: Floats
    loss: float
    gradient: Floats  # of the loss


class Steps:
    """With few terms, from the whole Hessian. With many, from a working set of ``columns``."""

    def __init__(self, loss: PenalisedLoss, columns: Columns | None) -> None:
        self.loss, self.design, self.columns = loss, loss.design, columns
        self.hessian: Floats | None = None  # kept for as long as it serves
        self.weight, self.doubt = total_weight(loss.blocks), 0.0

    def target(self, at: Point, net: ElasticNet, aim: float, falling: float) -> tuple[Floats, bool]:
        """The minimum to within ``aim``, and whether every term that wants in was let in.

        ``falling`` is about how much the objective fell at the last step.
        """
        self.doubt = max(1e-10, min(1e-2, 0.1 * falling / self.weight))
        if self.columns is None:
            target, complete = self._by_matrix(at, net, aim), True
        else:
            chosen, complete = self._working_set(at, net.l1)
            by_columns = self._by_joint_columns if len(at.theta) > 1 else self._by_columns
            target = by_columns(self.columns, chosen, at, net, aim)
        if len(target) > 1 and self.design.intercept:  # only their differences are determined
            target[:, 0] -= target[:, 0].mean()
        return target, complete

    def _by_matrix(self, at: Point, net: ElasticNet, aim: float) -> Floats:
        n_outputs = len(at.theta)

        def of_block(block: Block) -> tuple[Floats, ...]:
            return log_loss_hessian(block, self._chances(block, at.theta), n_outputs > 1)

        if self.hessian is None:
            self.hessian = np.ascontiguousarray(summed(of_block, self.loss.blocks)[0])
        quadratic = MatrixQuadratic(self.hessian, at.theta.ravel(), at.gradient.ravel())
        if n_outputs > 1:
            net = ElasticNet(np.tile(net.l1, n_outputs), np.tile(net.l2, n_outputs))
        target, _ = descend(quadratic, quadratic.start, quadratic.gradient, net, aim)
        return target.reshape(at.theta.shape)

    def _by_columns(
        self, columns: Columns, chosen: Indices, at: Point, net: ElasticNet, aim: float
    ) -> Floats:
        first, target, gradient = self.design.intercept, at.theta.copy(), at.gradient[0]
        h = columns.weights
        if self.design.training.n_classes:
            h = h * self._all_chances(at.theta).prod(axis=0)
        start, intercept_slope = target[0, chosen], gradient[0] if first else None
        quadratic = ColumnQuadratic(
            columns.pick(chosen), h, start, gradient[chosen], intercept_slope
        )
        state = np.zeros(len(h) + 1)
        target[0, chosen], state = descend(quadratic, start, state, net.on(chosen), aim)
        target[0, :first] += quadratic.intercept_step(state)
        return target

    def _by_joint_columns(
        self, columns: Columns, chosen: Indices, at: Point, net: ElasticNet, aim: float
    ) -> Floats:
        """For many classes, whose scores pull on each other. Intercepts are terms like the rest."""
        (n_classes, width), target, weights = at.theta.shape, at.theta.copy(), columns.weights
        chosen = np.append(np.arange(n_classes * self.design.intercept) * width, chosen)
        classes, terms = np.divmod(chosen, width)
        distinct, places = np.unique(terms, return_inverse=True)
        p, start, gradient = (
            self._all_chances(at.theta),
            target.flat[chosen],
            at.gradient.flat[chosen],
        )
        quadratic: Quadratic
        small = len(chosen) <= min(MOST_IN_MATRIX, _MOST_COPIED // len(weights))
        if small and columns.sparse is None:
            hessian = joint_hessian(columns.dense(distinct)[places], classes, p, weights)
            quadratic, state = MatrixQuadratic(hessian, start, gradient), gradient
        else:
            entries, state = columns.pick(distinct), np.zeros(p.size + len(weights))
            quadratic = JointQuadratic(entries, places, classes, p.copy(), weights, start, gradient)
        target.flat[chosen], _ = descend(quadratic, start, state, net.on(terms), aim)
        return target

    def _working_set(self, at: Point, l1: Floats) -> tuple[Indices, bool]:
        """Flat places of the terms in use, and of as many more that most want in. Are those all?"""
        urge, used = np.abs(at.gradient) - l1, at.theta != 0
        urge[:, : self.design.intercept] = used[:, : self.design.intercept] = 0
        wanting, room = np.flatnonzero((urge > 0) & ~used), max(_FIRST_TERMS, int(used.sum()))
        complete = len(wanting) <= room
        if not complete:
            gain = urge.flat[wanting] ** 2 / self.design.mean_squares[wanting % len(l1)]
            wanting = wanting[np.argpartition(-gain, room)[:room]]
        used.flat[wanting] = True
        return np.flatnonzero(used), complete

    def _chances(self, block: Block, theta: Floats) -> Floats:
        """Classes × rows, held back from 0 and 1 while the objective is still falling fast.

        A rare term whose rows are confidently wrong has no curvature, and would take a wild step.
        """
        p = probabilities(block.scores(theta))
        return p + self.doubt * (1 / len(p) - p)

    def _all_chances(self, theta: Floats) -> Floats:
        return np.hstack(parallel_map(lambda block: self._chances(block, theta), self.loss.blocks))
