"""Least squares and ridge regression, by the normal equations (ZᵀWZ + penalty) θ = ZᵀWy.

One pass builds both sides. More is paid only where the condition number asks for it: a second pass
that solves for the residual's error, or a QR factorisation of the rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.conjugate_gradients import minimum
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.linear.solvers.qr import (
    GRAM_LIMIT,
    REFINE_ABOVE,
    Decomposition,
    confirmed,
    decompose,
)
from clearlearn.linear.statistics.evidence import MOST_TESTED, Root
from clearlearn.optimize.history import Minimum
from clearlearn.optimize.lbfgs import Solve

_CHEAP_PENALISED, _HOPELESS = 1e8, 1e14  # condition numbers
_MOST_CANCELLED = 1e7  # times the cost, which then keeps nine digits
_CHEAP_QR = 1e8  # rows × parameters²


def fit_least_squares(
    design: Design, blocks: list[Block], penalty: float, options: Options
) -> tuple[Minimum, Root | None]:
    """Only categories with hundreds of levels, or as many sparse columns, make this iterative."""
    if design.n_core < design.n_params:
        problem = from_zero(design, blocks or design.blocks(), penalty)
        return minimum(*problem, options.tolerance / 1000, options.most_steps), None
    found, root = solve_directly(design, penalty, not penalty and design.n_params <= MOST_TESTED)
    if options.solver == "newton":  # whose first step lands on the minimum of a quadratic
        start = design.zeros()
        first = (0, PenalisedLoss(design, blocks, penalty).evaluate(start)[0], start)
        found = replace(found, trail=(first, *found.trail))
    return found, root if len(root.matrix) else None


def solve_directly(design: Design, penalty: float, with_root: bool = True) -> tuple[Minimum, Root]:
    """Where terms are collinear, this is the solution of least length in standardised units."""
    ridge = penalty * design.ridge
    if not penalty and design.n_params > design.n_rows:
        return _within(decompose(design, ridge), design, ridge, with_root)
    gram, moment, design.total_squares = design.normal_equations()
    factor = Factor(Gram.whole(gram), ridge)
    condition, cheap = factor.condition, design.n_rows * design.n_params**2 <= _CHEAP_QR
    limit = GRAM_LIMIT
    if cheap:  # QR gives more digits, so turn to it sooner
        limit = _CHEAP_PENALISED if penalty else REFINE_ABOVE
    if condition > limit:
        parts = None if penalty else confirmed(design, gram, moment[0], limit)
        parts = parts or decompose(design, ridge, refine=condition <= _HOPELESS)
        return _within(parts, design, ridge, with_root)
    theta, root = factor.solve(moment), Root(factor.root() if with_root else np.empty((0, 0)))
    cost = (design.total_squares - float(np.vdot(theta, moment))) / 2
    cancelled = np.sum(np.abs(theta) * np.sqrt(gram.diagonal())) ** 2 + design.total_squares
    if condition <= REFINE_ABOVE and cancelled <= _MOST_CANCELLED * cost:
        return Minimum.direct(theta, cost), root
    return _checked(design, ridge, theta, factor.solve, condition > REFINE_ABOVE), root


def _within(
    parts: Decomposition, design: Design, ridge: Floats, with_root: bool
) -> tuple[Minimum, Root]:
    """The solution within the directions that the rows determine."""
    root = parts.root
    theta = parts.target[None] @ root
    found = _checked(design, ridge, theta, lambda b: b @ root.T @ root, parts.refine)
    kept = parts.directions if len(root) < design.n_params else None
    return found, Root(root if with_root else root[:0], kept)


def _checked(design: Design, ridge: Floats, theta: Floats, solve: Solve, refine: bool) -> Minimum:
    """The residuals themselves give the cost without cancellation, and a correction to θ."""
    for _ in range(2 if refine else 0):
        theta = theta - solve(_squared_error(design, theta)[1] + ridge * theta)
    cost = _squared_error(design, theta)[0] + float(np.vdot(ridge * theta, theta)) / 2
    return Minimum.direct(theta, cost)


def from_zero(design: Design, blocks: list[Block], penalty: float) -> tuple[PenalisedLoss, Floats]:
    """The objective and the start for an iterative solution."""
    objective = PenalisedLoss(design, blocks, penalty)
    objective.floor = 1e-8 * design.total_squares
    return objective, np.zeros((1, design.n_params))


def _squared_error(design: Design, theta: Floats) -> tuple[Any, ...]:
    return design.summed(lambda block: block.squared_error(theta))
