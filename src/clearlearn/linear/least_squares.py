"""Least squares and ridge regression, by the normal equations (ZᵀWZ + penalty) θ = ZᵀWy.

One pass builds both sides. More is paid only where the condition number asks for it: a second pass
that solves for the residual's error, or a QR factorisation of the rows.
"""

from collections.abc import Callable

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.linear.blocks import Block, Gram
from clearlearn.linear.design import Design
from clearlearn.linear.factor import Factor
from clearlearn.linear.objective import PenalisedLoss
from clearlearn.linear.rank import GRAM_LIMIT, decompose
from clearlearn.linear.warm_path import WarmPath
from clearlearn.optimize.newton import minimize

_REFINE_ABOVE = 1e5


def fit_least_squares(
    design: Design, blocks: list[Block] | None, penalty: float, most_steps: int
) -> tuple[Floats, int, bool]:
    """The parameters, the number of steps, and whether they converged.

    Where terms are collinear, this is the solution of least length in standardised units.
    """
    if design.n_core < design.n_params:
        return minimize(*_from_zero(design, blocks or design.blocks(), penalty), 1e-9, most_steps)
    ridge = penalty * design.ridge
    if penalty or design.n_params <= design.n_rows:
        *gram, moment = summed(lambda rows: _normal_equations(design.block(rows)), design.ranges)
        factor = Factor(Gram(*gram), ridge)
        condition = factor.condition * design.magnification
        if condition <= GRAM_LIMIT:
            theta = factor.solve(moment)
            for _ in range(0 if condition <= _REFINE_ABOVE else 1 if condition <= 1e8 else 2):
                theta += factor.solve(_residual_moment(design, theta) - ridge * theta)
            return theta, 1, True
    parts = decompose(design, ridge)
    return (parts.target / parts.singular @ parts.directions)[None], 1, True


def ridge_paths(
    design: Design, blocks: list[Block], folds: list[list[Block]], first: float, most_steps: int
) -> list[Callable[[float], Floats]]:
    """For each fold, its solution at any penalty, from one Gram matrix."""

    def path(fold: list[Block]) -> Callable[[float], Floats]:
        if not design.gram_is_exact:
            return WarmPath(*_from_zero(design, fold, first), most_steps)
        *gram, moment = summed(_normal_equations, fold)
        return lambda penalty: Factor(Gram(*gram), penalty * design.ridge).solve(moment)

    return [path(fold) for fold in folds]


def _from_zero(design: Design, blocks: list[Block], penalty: float) -> tuple[PenalisedLoss, Floats]:
    """The objective and the start for an iterative solution."""
    objective, zero = PenalisedLoss(design, blocks, penalty), np.zeros((1, design.n_params))
    objective.floor = 1e-8 * objective.evaluate(zero)[0]
    return objective, zero


def _normal_equations(block: Block) -> tuple[Floats, ...]:
    return (*block.gram(), block.gradient(block.y[None]))


def _residual_moment(design: Design, theta: Floats) -> Floats:
    def summarise(rows: slice) -> tuple[Floats]:
        block = design.block(rows)
        return (block.gradient(block.y - block.scores(theta)),)

    return summed(summarise, design.ranges)[0]
