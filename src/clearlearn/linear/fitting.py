"""From training rows to a ``LinearModel``: find the terms, choose the penalty, and solve."""

from dataclasses import replace

import numpy as np

from clearlearn.core.errors import require
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.choice import design_for, stream_design
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso.path import LassoPath
from clearlearn.linear.model import LinearModel, PenaltyPath
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.firth import fit_firth
from clearlearn.linear.solvers.gradient_descent import batch_descent, online_descent
from clearlearn.linear.solvers.newton import fit_logistic
from clearlearn.linear.solvers.normal_equations import fit_least_squares
from clearlearn.linear.statistics import evidence
from clearlearn.linear.statistics.summary import Evidence
from clearlearn.linear.tuning import best_penalty, penalty_path
from clearlearn.optimize.history import Minimum


def fit_linear(training: Training, options: Options) -> LinearModel:
    design = design_for(training, options)
    blocks = _blocks(design, options)
    path = penalty_path(design, blocks, options) if options.penalty is None else None
    return _fitted(design, blocks, path, options)


def fit_linear_stream(stream: Stream, options: Options) -> LinearModel:
    """The same solvers. The sample chooses the penalty and gives a start; all rows do the rest."""
    require(
        not (options.sparsifies or options.descends or options.firth),
        "An L1 penalty, firth=True and gradient descent need all the rows in memory.",
    )
    path = None
    if options.penalty is None:
        tuner = design_for(stream.sample, options)
        path = penalty_path(tuner, _blocks(tuner, options), options)
    design = stream_design(stream, options)
    return _fitted(design, _blocks(design, options), path, options)


def _blocks(design: Design, options: Options) -> list[Block]:
    """None for the normal equations, which read each row once."""
    squares = not design.training.n_classes and not options.sparsifies
    return [] if squares and options.solver in ("auto", "normal") else design.blocks()


def _fitted(
    design: Design, blocks: list[Block], path: PenaltyPath | None, options: Options
) -> LinearModel:
    penalty = best_penalty(path) if path else options.penalty or 0.0
    found, known = _solve(design, blocks, penalty, options)
    gathered = evidence.gather(design, found, penalty, options, known)
    return as_model(design, found, penalty, options, gathered, path)


def as_model(
    design: Design,
    found: Minimum,
    penalty: float,
    options: Options,
    gathered: Evidence,
    path: PenaltyPath | None = None,
) -> LinearModel:
    """The history is of the mean cost, and of the parameters in the user's units."""
    history, terms = found.history, design.terms
    steps = design.in_user_units(history.parameters.reshape(-1, design.n_params))
    final = steps[-len(found.theta) :].copy()
    steps[:, 0] = terms.at_zero(steps)
    shape = (len(history), -1) if len(final) == 1 else (len(history), len(final), -1)
    return LinearModel(
        design.training.data.schema,
        design.training.target,
        terms,
        coefficients=np.ascontiguousarray(final[:, 1:]),
        centre=final[:, 0].copy(),
        penalty=penalty,
        l1_ratio=options.l1_ratio,
        converged=found.converged,
        history=replace(
            history,
            cost=history.cost / design.training.total_weight,
            parameters=steps.reshape(shape),
        ),
        evidence=gathered,
        path=path,
    )


def _solve(
    design: Design, blocks: list[Block], penalty: float, options: Options
) -> tuple[Minimum, evidence.Root | None]:
    """The minimum, and a root of the inverse Hessian if the solver had one to hand."""
    if options.sparsifies:
        return LassoPath(design, blocks, options).solve(penalty), None
    if options.descends:
        run = batch_descent if options.solver == "gd" else online_descent
        return run(design, blocks, penalty, options), None
    if options.firth:
        return fit_firth(design, blocks, options)
    if design.training.n_classes:
        return fit_logistic(design, blocks, penalty, options)
    return fit_least_squares(design, blocks, penalty, options)
