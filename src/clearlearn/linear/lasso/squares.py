"""The lasso for least squares, where one Hessian serves every step and every penalty."""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear.lasso import coordinate_descent
from clearlearn.linear.lasso.active_set import ActiveSet
from clearlearn.linear.lasso.quadratics import Columns, MatrixQuadratic
from clearlearn.linear.solvers.objective import PenalisedLoss

Loss = tuple[float, Floats]  # and its gradient

_MOST_MEMBERS, _FIRST_MEMBERS = 2048, 32
_NEARLY = 0.9  # of the penalty: a term with such a slope will probably soon want in
_ROUGH = 1e-7  # of the loss


class Squares:
    """For few terms, the rows are not needed again."""

    def __init__(self, hessian: Floats) -> None:
        self.hessian, self.active = np.ascontiguousarray(hessian), ActiveSet(len(hessian))
        self.last = np.inf  # penalty

    def solve(
        self, theta: Floats, at: Loss, l1: Floats, l2: Floats, penalty: float, small: float
    ) -> tuple[Floats, Loss, bool]:
        """The minimum, the loss there, and whether it was reached."""
        target, slopes = theta.copy(), at[1].copy()
        solved = self._minimise(target[0], slopes[0], l1, l2, penalty, small, at[0])
        return target, (at[0] + float(np.vdot(target - theta, at[1] + slopes)) / 2, slopes), solved

    def _minimise(
        self, theta: Floats, slopes: Floats, l1: Floats, l2: Floats, penalty: float, small: float,
        loss: float,
    ) -> bool:  # fmt: skip
        if not penalty <= self.last < 3 * penalty:
            # From afar, sweeps find most of the terms sooner than steps that drop one at a time.
            quadratic, rough = MatrixQuadratic(self.hessian, theta, slopes), _ROUGH * loss + small
            theta[:], slopes[:] = coordinate_descent.descend(
                quadratic, theta, slopes, l1, l2, rough
            )
            self.active.count = 0
        self.last = penalty
        return self.active.minimise(self.hessian, theta, slopes, l1, l2, penalty, small)


class GrowingSquares(Squares):
    """For many dense terms: the Hessian of those that have ever come near to entering."""

    def __init__(self, columns: Columns, weights: Floats, loss: PenalisedLoss) -> None:
        capacity = min(_MOST_MEMBERS, columns.design.n_params, 8 * len(weights) + 64)
        super().__init__(np.empty((capacity, capacity)))
        self.columns, self.roots, self.loss = columns, np.sqrt(weights), loss
        self.members, self.rooted = np.empty(0, np.int64), np.empty((capacity, len(weights)))

    def solve(
        self, theta: Floats, at: Loss, l1: Floats, l2: Floats, penalty: float, small: float
    ) -> tuple[Floats, Loss, bool]:
        """It gives up when the members outgrow their room."""
        solved = False
        while True:
            urge = np.abs(at[1][0]) - _NEARLY * l1 + (l1 == 0)
            urge[self.members] = 0
            wanting = np.flatnonzero(urge > 0)
            if solved and not (urge[wanting] > (1 - _NEARLY) * l1[wanting]).any():
                return theta, at, True
            room = max(_FIRST_MEMBERS, np.count_nonzero(theta))
            order = np.lexsort((-urge[wanting], l1[wanting] > 0))
            if not self._admit(np.sort(wanting[order[:room]])):
                return theta, at, False
            own, theta = self.members, theta.copy()
            part, slopes = theta[0, own], at[1][0, own]
            solved = self._minimise(part, slopes, l1[own], l2[own], penalty, small, at[0])
            theta[0, own] = part
            at = self.loss.evaluate(theta)
            if not solved:
                return theta, at, False

    def _admit(self, terms: np.ndarray) -> bool:
        old, new = len(self.members), len(self.members) + len(terms)
        if new > len(self.hessian):
            return False
        self.rooted[old:new] = self.columns.dense(terms) * self.roots
        products = self.rooted[old:new] @ self.rooted[:new].T
        self.hessian[old:new, :new], self.hessian[:new, old:new] = products, products.T
        self.members = np.append(self.members, terms)
        return True
