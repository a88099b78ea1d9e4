"""The lasso for least squares, where one Hessian serves every step and every penalty."""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear.lasso.active_set import ActiveSet
from clearlearn.linear.lasso.coordinate_descent import ElasticNet, descend
from clearlearn.linear.lasso.quadratics import Columns, MatrixQuadratic
from clearlearn.linear.lasso.steps import Point
from clearlearn.linear.solvers.objective import PenalisedLoss

_MOST_MEMBERS, _FIRST_MEMBERS = 2048, 32
_FEW = 48  # terms
_NEARLY = 0.9  # of the penalty: a term with such a slope will probably soon want in
_ROUGH = 1e-4  # of the loss: where sweeps hand over to the exact method


class Squares:
    """For few terms, the rows are not needed again."""

    def __init__(self, hessian: Floats) -> None:
        self.hessian, self.active = np.ascontiguousarray(hessian), ActiveSet(len(hessian))
        self.last = np.inf  # penalty

    def solve(self, at: Point, net: ElasticNet, penalty: float, small: float) -> tuple[Point, bool]:
        """The minimum, and whether it was reached."""
        theta, slopes = at.theta.copy(), at.gradient.copy()
        solved = self._minimise(Point(theta[0], at.loss, slopes[0]), net, penalty, small)
        loss = at.loss + float(np.vdot(theta - at.theta, at.gradient + slopes)) / 2
        return Point(theta, loss, slopes), solved

    def _minimise(self, at: Point, net: ElasticNet, penalty: float, small: float) -> bool:
        """Moves the point's θ and gradient in place."""
        theta, loss, slopes = at
        if len(theta) > _FEW and not penalty <= self.last < 3 * penalty:
            # From afar, sweeps find most of the terms sooner than steps that drop one at a time.
            quadratic = MatrixQuadratic(self.hessian, theta, slopes)
            theta[:], slopes[:] = descend(quadratic, theta, slopes, net, _ROUGH * loss + small)
            self.active.count = 0
        self.last = penalty
        return self.active.minimise(self.hessian, theta, slopes, *net, penalty, small)


class GrowingSquares(Squares):
    """For many dense terms: the Hessian of those that have ever come near to entering."""

    def __init__(self, columns: Columns, loss: PenalisedLoss) -> None:
        capacity = min(_MOST_MEMBERS, columns.design.n_params, 8 * columns.n_rows + 64)
        super().__init__(np.empty((capacity, capacity)))
        self.columns, self.roots, self.loss = columns, np.sqrt(columns.weights), loss
        self.members, self.rooted = np.empty(0, np.int64), np.empty((capacity, columns.n_rows))

    def solve(self, at: Point, net: ElasticNet, penalty: float, small: float) -> tuple[Point, bool]:
        """It gives up when the members outgrow their room."""
        solved, l1 = False, net.l1
        while True:
            urge = np.abs(at.gradient[0]) - _NEARLY * l1 + (l1 == 0)
            urge[self.members] = 0
            wanting = np.flatnonzero(urge > 0)
            if solved and not (urge[wanting] > (1 - _NEARLY) * l1[wanting]).any():
                return at, True
            room = max(_FIRST_MEMBERS, np.count_nonzero(at.theta))
            order = np.lexsort((-urge[wanting], l1[wanting] > 0))
            if not self._admit(np.sort(wanting[order[:room]])):
                return at, False
            own, theta = self.members, at.theta.copy()
            part = Point(theta[0, own], at.loss, at.gradient[0, own])
            solved = self._minimise(part, net.on(own), penalty, small)
            theta[0, own] = part.theta
            at = Point(*self.loss.loss_at(theta))
            if not solved:
                return at, False

    def _admit(self, terms: np.ndarray) -> bool:
        old, new = len(self.members), len(self.members) + len(terms)
        if new > len(self.hessian):
            return False
        self.rooted[old:new] = self.columns.dense(terms) * self.roots
        products = self.rooted[old:new] @ self.rooted[:new].T
        self.hessian[old:new, :new], self.hessian[:new, old:new] = products, products.T
        self.members = np.append(self.members, terms)
        return True
