"""Least squares and ridge regression, by the normal equations (ZᵀWZ + penalty) θ = ZᵀWy.

One pass builds both sides. More is paid only where the condition number asks for it: a second pass
that solves for the residual's error, or a QR factorisation of the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.linear.design.blocks import Block, Gram
from clearlearn.linear.design.dense import Design
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.conjugate_gradients import minimum
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.linear.solvers.qr import GRAM_LIMIT, decompose
from clearlearn.linear.solvers.warm_path import WarmPath
from clearlearn.linear.statistics.evidence import MOST_TESTED, Root
from clearlearn.optimize.history import Minimum

_REFINE_ABOVE = 1e5
_CHEAP_QR = 1e8  # rows × parameters²


def fit_least_squares(
    design: Design, blocks: list[Block], penalty: float, options: Options
) -> tuple[Minimum, Root | None]:
    """Only categories with hundreds of levels, or as many sparse columns, make this iterative."""
    if design.n_core < design.n_params:
        problem = _from_zero(design, blocks or design.blocks(), penalty)
        return minimum(*problem, options.tolerance / 1000, options.most_steps), None
    found, root = solve_directly(design, penalty, not penalty and design.n_params <= MOST_TESTED)
    if options.solver == "newton":  # whose first step lands on the minimum of a quadratic
        start = design.zeros()
        first = (0, PenalisedLoss(design, blocks, penalty).evaluate(start)[0], start)
        found = replace(found, trail=(first, *found.trail))
    return found, root if len(root.matrix) else None


def solve_directly(design: Design, penalty: float, with_root: bool = True) -> tuple[Minimum, Root]:
    """Where terms are collinear, this is the solution of least length in standardised units."""
    ridge, condition = penalty * design.ridge, np.inf
    if penalty or design.n_params <= design.n_rows:
        *gram, moment = design.summed(_normal_equations)
        factor = Factor(Gram(*gram), ridge)
        condition = factor.condition * design.magnification
    if condition <= (
        _REFINE_ABOVE if design.n_rows * design.n_params**2 <= _CHEAP_QR else GRAM_LIMIT
    ):
        theta, solve = factor.solve(moment), factor.solve
        root = Root(factor.root() if with_root else np.empty((0, 0)))
        cost = (design.total_squares - float(np.vdot(theta, moment))) / 2
        if condition <= _REFINE_ABOVE and condition * design.total_squares <= 1e7 * cost:
            return Minimum.direct(theta, cost), root
    else:
        parts = decompose(design, ridge)
        matrix = parts.directions / parts.singular[:, None]
        theta, solve = parts.target[None] @ matrix, lambda b: b @ matrix.T @ matrix
        root = Root(
            matrix[: len(matrix) * with_root],
            parts.directions if len(matrix) < design.n_params else None,
        )
    # The residuals themselves give the cost without cancellation, and a correction.
    for left in range(2 if _REFINE_ABOVE < condition <= 1e14 else 0, -1, -1):
        squares, moment = design.summed(partial(_residuals, theta))
        theta = theta + solve(moment - ridge * theta) if left else theta
    return Minimum.direct(theta, (squares + np.vdot(ridge * theta, theta)) / 2), root


def ridge_paths(
    design: Design, blocks: list[Block], folds: list[list[Block]], first: float, options: Options
) -> list[Callable[[float], Floats]]:
    """For each fold, its solution at any penalty, from one Gram matrix."""

    def path(fold: list[Block]) -> Callable[[float], Floats]:
        if not design.gram_is_exact:
            return WarmPath(*_from_zero(design, fold, first), options)
        *gram, moment = summed(_normal_equations, fold)
        return lambda penalty: Factor(Gram(*gram), penalty * design.ridge).solve(moment)

    return [path(fold) for fold in folds]


def _from_zero(design: Design, blocks: list[Block], penalty: float) -> tuple[PenalisedLoss, Floats]:
    """The objective and the start for an iterative solution."""
    objective = PenalisedLoss(design, blocks, penalty)
    objective.floor = 1e-8 * design.total_squares
    return objective, np.zeros((1, design.n_params))


def _normal_equations(block: Block) -> tuple[Floats, ...]:
    return (*block.gram(), block.gradient(block.y[None]))


def _residuals(theta: Floats, block: Block) -> tuple[float, Floats]:
    residual = block.y - block.scores(theta)
    return block.weighted(residual**2).sum(), block.gradient(residual)
