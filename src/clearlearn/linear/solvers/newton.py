"""Logistic regression, binary and multinomial, by Newton's method:  θ ← θ − H⁻¹g.

For two classes, g = Zᵀ(p − y) and H = Zᵀ diag(p (1 − p)) Z, plus the penalty's. Both come from
``objective``, and the loop is ``optimize.newton``.

On many rows, a fit to a sample gives the start and the Hessian, so that only a few passes over all
rows remain. With more than two classes, each term's coefficients sum to zero over the classes.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.conjugate_gradients import minimum
from clearlearn.linear.solvers.objective import PenalisedLoss, total_weight
from clearlearn.linear.solvers.qr import GRAM_LIMIT, confirmed, decompose
from clearlearn.linear.solvers.separation import refuse_separation
from clearlearn.linear.statistics.evidence import Root, logistic_root
from clearlearn.optimize.history import Minimum
from clearlearn.optimize.newton import minimize

ROUGH = 1e-3  # the tolerance for a fit that only ranks penalties or gives a start
_FINEST = 1e-11  # below this, a gradient is mostly rounding
_SAMPLE_PER_PARAMETER = 500
_CHEAP = 2**19  # rows × parameters, below which three more digits cost next to nothing


def fit_logistic(
    design: Design, blocks: list[Block], penalty: float, options: Options
) -> tuple[Minimum, Root | None]:
    """The minimum and, without a penalty, a root of the inverse Hessian there."""
    pure = options.solver == "newton"
    objective, theta = prepared(design, blocks, penalty, from_zero=pure)
    cheap = design.n_rows * theta.size <= _CHEAP
    # Only the penalty holds a category's levels against the intercept, so the objective is nearly
    # flat that way, and the same fall in it leaves the coefficients much further off.
    finer = 1000 if cheap else 100 if design.groups and design.gram_is_exact else 1
    tolerance = max(options.tolerance / finer, _FINEST)
    found = minimum(objective, theta, tolerance, options.most_steps, pure)
    if penalty:
        return found, None
    refuse_separation(objective, found.theta)
    return found, logistic_root(objective, found.theta)


def refuse_if_separable(design: Design, blocks: list[Block]) -> None:
    """For a solver that is too slow to find out for itself that there is no minimum."""
    if design.training.n_classes:
        objective, theta = prepared(design, blocks, 0.0)
        refuse_separation(objective, minimize(objective, theta, 1e-8, 500).theta)


def prepared(
    design: Design, blocks: list[Block], penalty: float, from_zero: bool = False
) -> tuple[PenalisedLoss, Floats]:
    """The objective, and a point to start from."""
    objective, theta = PenalisedLoss(design, blocks, penalty), base_rates(design, blocks)
    if not penalty and design.n_core == design.n_params:
        objective.kept = independent_directions(design, blocks)
    if from_zero:
        return objective, design.zeros()
    sample_size = max(8192, _SAMPLE_PER_PARAMETER * design.n_params)
    sample_size = design.n_rows if design.stream else sample_size  # its rows are a sample already
    if (design.stream or design.n_rows > 3 * sample_size) and objective.kept is None:
        theta, objective.gram = _fit_sample(design, theta, penalty, sample_size)
    return objective, theta


def base_rates(design: Design, blocks: list[Block]) -> Floats:
    """The best model with only an intercept."""
    n_classes, theta = design.training.n_classes, design.zeros()
    if not n_classes:
        mean = sum(block.weights @ block.y for block in blocks) / total_weight(blocks)
        theta[:, : design.intercept] = mean
        return theta
    totals = sum(np.bincount(block.y, block.weights, n_classes) for block in blocks)
    logs = np.log(np.maximum(totals / np.sum(totals), 1e-20))
    theta[:, : design.intercept] = (logs - logs.mean() if n_classes > 2 else np.diff(logs))[:, None]
    return theta


def _fit_sample(design: Design, theta: Floats, penalty: float, size: int) -> tuple[Floats, Gram]:
    """Sample rare classes more densely, and weight each row by the rows that it stands for.

    The added penalty keeps the fit finite where only the sample is separable.
    """
    counts = np.bincount(design.training.y)
    share = np.minimum(1, size * np.maximum(1 / design.n_rows, 0.25 / len(counts) / counts.clip(1)))
    rows = np.flatnonzero(np.random.default_rng(0).random(design.n_rows) < share[design.training.y])
    blocks = [block.reweighted(1 / share[block.y]) for block in design.blocks(design.cut(rows))]
    objective = PenalisedLoss(design, blocks, penalty)
    objective.steadying = 0.1 * total_weight(blocks) / len(rows)
    if design.stream and penalty:  # passes are dear, and the penalty keeps the fit finite
        objective.steadying = 0.0
    theta = minimize(objective, theta, ROUGH if design.stream else 10 * ROUGH, 50).theta
    gram = objective.hessian(theta, objective.jointly)
    gram.core.flat[:: len(gram.core) + 1] += objective.steadying
    return theta, gram


def independent_directions(design: Design, blocks: list[Block]) -> Floats | None:
    """The directions that change some score, or None if all do."""
    none = np.zeros(design.n_params)
    parts = None
    for some in (blocks[:1], blocks) if design.n_params <= design.n_rows else ():
        gram = Gram(*summed(Block.gram, some))
        if gram.core.diagonal().all() and Factor(gram, none).condition <= GRAM_LIMIT:
            return None
        if some is blocks:
            parts = confirmed(design, gram.core, none, GRAM_LIMIT)
    directions = (parts or decompose(design, none)).directions
    return directions if len(directions) < design.n_params else None
