"""Least squares and ridge regression, by the normal equations (ZᵀWZ + penalty) θ = ZᵀWy.

One pass builds both sides. More is paid only where the condition number asks for it: a second pass
that solves for the residual's error, or a QR factorisation of the rows.
"""

from collections.abc import Iterator

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.linear.blocks import Block, Gram
from clearlearn.linear.design import Design
from clearlearn.linear.factor import Factor
from clearlearn.linear.objective import PenalisedLoss
from clearlearn.linear.rank import GRAM_LIMIT, decompose
from clearlearn.optimize.newton import minimize

_REFINE_ABOVE = 1e5


def fit_least_squares(
    design: Design, blocks: list[Block] | None, penalty: float, most_steps: int
) -> tuple[Floats, int, bool]:
    """The parameters, the number of steps, and whether they converged.

    Where terms are collinear, this is the solution of least length in standardised units.
    """
    if design.n_core < design.n_params:
        return _iterate(
            PenalisedLoss(design, blocks or design.blocks(), penalty), None, 1e-9, most_steps
        )
    ridge = penalty * design.ridge
    if penalty or design.n_params <= len(design.y):
        *gram, moment = summed(lambda rows: _normal_equations(design.block(rows)), design.ranges)
        factor = Factor(Gram(*gram), ridge)
        condition = factor.condition
        if condition <= GRAM_LIMIT:
            theta = factor.solve(moment)
            for _ in range(0 if condition <= _REFINE_ABOVE else 1 if condition <= 1e8 else 2):
                theta += factor.solve(_residual_moment(design, theta) - ridge * theta)
            return theta, 1, True
    parts = decompose(design, ridge)
    return (parts.target / parts.singular @ parts.directions)[None], 1, True


def ridge_path(
    design: Design, blocks: list[Block], penalties: Floats, most_steps: int
) -> Iterator[Floats]:
    """The solution at each penalty, all from one Gram matrix."""
    *gram, moment = summed(_normal_equations, blocks)
    objective, theta = PenalisedLoss(design, blocks, 0.0), None
    objective.gram = Gram(*gram)
    for objective.penalty in penalties:
        if design.gram_is_exact:
            theta = Factor(objective.gram, objective.penalty * design.ridge).solve(moment)
        else:
            theta = _iterate(objective, theta, 1e-3, most_steps)[0]
        yield theta


def _iterate(
    objective: PenalisedLoss, start: Floats | None, tolerance: float, most_steps: int
) -> tuple[Floats, int, bool]:
    zero = np.zeros((1, objective.design.n_params))
    objective.floor = objective.floor or 1e-8 * objective.evaluate(zero)[0]
    return minimize(objective, zero if start is None else start, tolerance, most_steps)


def _normal_equations(block: Block) -> tuple[Floats, ...]:
    return (*block.gram(), block.gradient(block.y[None]))


def _residual_moment(design: Design, theta: Floats) -> Floats:
    def summarise(rows: slice) -> tuple[Floats]:
        block = design.block(rows)
        return (block.gradient(block.y - block.scores(theta)),)

    return summed(summarise, design.ranges)[0]
