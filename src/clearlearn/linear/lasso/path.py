"""Solving under an L1 penalty, at one strength after another."""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso.coordinate_descent import ElasticNet
from clearlearn.linear.lasso.proximal_newton import proximal_newton
from clearlearn.linear.lasso.quadratics import Columns
from clearlearn.linear.lasso.squares import GrowingSquares, Squares
from clearlearn.linear.lasso.steps import MOST_IN_MATRIX, Point, Steps
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import base_rates
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.optimize.history import Minimum, Trail


class LassoPath:
    """Each solve starts where the last ended. A penalty of ``strongest`` removes every term."""

    def __init__(self, design: Design, blocks: list[Block], options: Options) -> None:
        loss, theta = PenalisedLoss(design, blocks, 0.0), base_rates(design, blocks)
        self.options, self.at = options, Point(*loss.loss_at(theta))
        loss.floor = self.floor = 1e-6 * self.at.loss
        self.unit = ElasticNet.of(design.ridge, options.l1_ratio)
        ratios = np.abs(self.at.gradient) / np.where(self.unit.l1, self.unit.l1, np.inf)
        self.strongest = float(ratios.max(initial=0))

        cheap = blocks[0].sparse is not None and not design.training.n_classes  # one sparse Gram
        most = min(MOST_IN_MATRIX, (5 if cheap else 2) * design.n_rows + 64)
        few = design.n_core == design.n_params and theta.size <= most
        columns = None if few else Columns(design, blocks)
        self.steps = Steps(loss, columns)
        self.squares: Squares | None = None
        if not design.training.n_classes and columns is None:
            self.squares = Squares(loss.hessian(theta, jointly=False).core)
        elif not design.training.n_classes and columns is not None and columns.sparse is None:
            self.squares = GrowingSquares(columns, loss)

    def __call__(self, penalty: float) -> Floats:
        return self.solve(penalty).theta

    def solve(self, penalty: float) -> Minimum:
        net = ElasticNet(penalty * self.unit.l1, penalty * self.unit.l2)
        trail = Trail(self.at.theta, self.at.loss + net.price(self.at.theta))
        if self.squares is not None:
            solved = self._solve_squares(self.squares, net, penalty, trail)
            if solved or self.steps.columns is None:
                return trail.end(solved)
            self.squares = None  # its matrix is full
        self.at, found = proximal_newton(self.steps, net, self.at, trail, self.options)
        return found

    def _solve_squares(
        self, squares: Squares, net: ElasticNet, penalty: float, trail: Trail
    ) -> bool:
        """A large fall goes round again, since the tolerance is relative to the objective."""
        while True:
            value = trail.cost + self.floor
            self.at, solved = squares.solve(
                self.at, net, penalty, self.options.tolerance**2 * value
            )
            trail.add(self.at.theta, self.at.loss + net.price(self.at.theta))
            if not (solved and 0 < trail.cost + self.floor < value / 4):
                return solved
