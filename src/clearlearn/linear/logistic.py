"""Logistic regression, binary and multinomial, by Newton's method.

On many rows, a fit to a sample gives the start and the Hessian, so that only a few passes over all
rows remain. With more than two classes, each term's coefficients sum to zero over the classes.
"""

from collections.abc import Iterator

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.linear.blocks import Block, Gram
from clearlearn.linear.design import Design
from clearlearn.linear.factor import Factor
from clearlearn.linear.objective import PenalisedLoss
from clearlearn.linear.rank import GRAM_LIMIT, decompose
from clearlearn.linear.separation import refuse_separation
from clearlearn.optimize.newton import minimize

_ROUGH = 1e-3  # the tolerance for a fit that only ranks penalties or gives a start
_SAMPLE_PER_PARAMETER = 300


def fit_logistic(
    design: Design, blocks: list[Block], penalty: float, tolerance: float, most_steps: int
) -> tuple[Floats, int, bool]:
    """The parameters, the number of steps, and whether they converged."""
    objective = PenalisedLoss(design, blocks, penalty)
    theta = _base_rates(design, blocks)
    if not penalty and design.n_core == design.n_params:
        objective.kept = _independent_directions(design, blocks)
    sample_size = max(8192, _SAMPLE_PER_PARAMETER * design.n_params)
    if len(design.y) > 4 * sample_size and objective.kept is None:
        theta, objective.gram = _fit_sample(design, theta, penalty, sample_size)
    theta, steps, converged = minimize(objective, theta, tolerance, most_steps)
    if not penalty:
        refuse_separation(objective, theta)
    return theta, steps, converged


def logistic_path(
    design: Design, blocks: list[Block], penalties: Floats, most_steps: int
) -> Iterator[Floats]:
    """The solution at each penalty, each started from the last."""
    objective, theta = PenalisedLoss(design, blocks, 0.0), _base_rates(design, blocks)
    for objective.penalty in penalties:
        theta = minimize(objective, theta, _ROUGH, most_steps)[0]
        yield theta


def _base_rates(design: Design, blocks: list[Block]) -> Floats:
    """The best model with only an intercept."""
    n_classes = design.training.n_classes
    totals = sum(np.bincount(block.y, block.weights, n_classes) for block in blocks)
    logs = np.log(np.maximum(totals / np.sum(totals), 1e-20))
    theta = np.zeros((n_classes if n_classes > 2 else 1, design.n_params))
    theta[:, : design.intercept] = (logs - logs.mean() if n_classes > 2 else np.diff(logs))[:, None]
    return theta


def _fit_sample(design: Design, theta: Floats, penalty: float, size: int) -> tuple[Floats, Gram]:
    """Sample rare classes more densely, and weight each row by the rows that it stands for.

    The added penalty keeps the fit finite where only the sample is separable.
    """
    counts = np.bincount(design.y)
    share = np.minimum(1, size * np.maximum(1 / len(design.y), 0.25 / len(counts) / counts.clip(1)))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(design.y)) < share[design.y])
    parts = [rows[part] for part in row_blocks(len(rows), design.ranges[0].stop)]
    blocks = [block.reweighted(1 / share[block.y]) for block in design.blocks(parts)]
    objective = PenalisedLoss(design, blocks, penalty)
    weight = sum(block.weighted(np.ones(len(block.y))).sum() for block in blocks)
    objective.steadying = 0.1 * weight / len(rows)
    theta = minimize(objective, theta, 10 * _ROUGH, 50)[0]
    gram = objective.hessian(theta, objective.jointly)
    gram.core.flat[:: len(gram.core) + 1] += objective.steadying
    return theta, gram


def _independent_directions(design: Design, blocks: list[Block]) -> Floats | None:
    """The directions that change some score, or None if all do."""
    none = np.zeros(design.n_params)
    for some in (blocks[:1], blocks) if design.n_params <= len(design.y) else ():
        gram = Gram(*summed(Block.gram, some))
        if gram.core.diagonal().all() and Factor(gram, none).condition <= GRAM_LIMIT:
            return None
    directions = decompose(design, none).directions
    return directions if len(directions) < design.n_params else None
