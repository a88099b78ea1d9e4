"""Gathering at fit what ``summary`` needs, since a model keeps no rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import xlogy

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.core.stream import Totals
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.lasso.coordinate_descent import ElasticNet
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.linear.statistics.summary import Evidence
from clearlearn.optimize.history import Minimum
from clearlearn.optimize.losses import half_squared_error, negative_log_likelihood

MOST_TESTED = 2048  # parameters
_NO_ROOT, _NONE = np.empty((0, 0)), np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Root:
    """``matrix.T @ matrix`` is the inverse Hessian, within the ``kept`` directions (None: all).

    With many classes, it is for each class's difference from the first.
    """

    matrix: Floats
    kept: Floats | None = None
    loss: float | None = None  # where the minimised cost is not the loss plus the penalty


def logistic_root(objective: PenalisedLoss, theta: Floats) -> Root | None:
    design, kept = objective.design, objective.kept
    contrasts = design.training.n_classes - 1
    too_many = design.n_core < design.n_params or design.n_params > MOST_TESTED
    if too_many or (contrasts > 1 and not objective.jointly):
        return None
    size = contrasts * design.n_params
    hessian = objective.hessian(theta, objective.jointly).core[-size:, -size:]
    return Root(
        inverse_root(hessian, None if kept is None else block_diag(*[kept] * contrasts)), kept
    )


def inverse_root(hessian: Floats, kept: Floats | None) -> Floats:
    within = hessian if kept is None else kept @ hessian @ kept.T
    root = Factor(Gram.whole(within), np.zeros(len(within))).root()
    return root if kept is None else root @ kept


def gather(
    design: Design, found: Minimum, penalty: float, options: Options, root: Root | None
) -> Evidence:
    """Weights that are not counts make the likelihood only a working one, so errors are robust."""
    training, theta = design.training, found.theta
    weighed = design.stream.sample if design.stream else training
    weighted = weighed.weights is not weighed.repeats
    price = penalty and penalty * ElasticNet.of(design.ridge, options.l1_ratio).price(theta)
    loss = max(0.0, found.cost - price) if root is None or root.loss is None else root.loss
    whole = design.totals
    totals = (whole.repeats, whole.weight, whole.log_weights, loss, _null_loss(design, whole))
    why_not = _why_no_tests(found, penalty, options)
    if why_not or root is None:
        return Evidence(why_not or "too_many", *totals, 0, _NO_ROOT, _NONE)
    robust = options.robust or bool(training.n_classes and weighted)
    variance = 2 * loss / max(1, whole.repeats - len(root.matrix))
    matrix = _sandwich(design, theta, root.matrix, variance) if robust else root.matrix
    mapped = design.in_user_units(matrix.reshape(-1, design.n_params), differences=True)
    method = "robust" if robust else "firth" if options.firth else "classic"
    collinear = _collinear(design, root.kept)
    return Evidence(method, *totals, len(root.matrix), mapped.reshape(len(matrix), -1), collinear)


def _why_no_tests(found: Minimum, penalty: float, options: Options) -> str | None:
    if penalty:
        return "penalised"
    if options.descends:
        return "descent"
    return None if found.converged else "unconverged"


def _null_loss(design: Design, whole: Totals) -> float:
    """The loss of the intercept alone or, with no intercept, of all scores at 0."""
    training = design.training
    if not training.n_classes:
        return design.total_squares / 2
    totals = whole.by_class
    shares = totals / totals.sum() if design.intercept else 1 / training.n_classes
    return -float(xlogy(totals, shares).sum())


def _sandwich(design: Design, theta: Floats, root: Floats, variance: float) -> Floats:
    """A root of H⁻¹ (Σ each row's gradient squared) H⁻¹: HC3 for least squares, else HC0.

    A row that is fitted exactly whatever its value, such as a level's only one, has no residual to
    show its noise. It is given the residual ``variance`` of them all.
    """
    loss = negative_log_likelihood if design.training.n_classes else half_squared_error
    contrasts = root.shape[1] // design.n_params

    def summarise(part: Design, rows: slice) -> tuple[Floats]:
        block, repeats = part.block(rows), part.training.repeats
        slopes = loss(block.scores(theta), block.y)[1][-contrasts:]
        each = block.weights / (1 if repeats is None else repeats[rows])
        parts = [block.scores(own) for own in np.split(root, contrasts, axis=1)]
        pulls = sum(own * slope for own, slope in zip(parts, slopes, strict=True)) * each
        if not design.training.n_classes:
            free = 1 - each * np.einsum("ri,ri->i", parts[0], parts[0])
            pooled = parts[0] * np.sqrt(variance * each)
            pulls = np.where(free > 1e-9, pulls / free.clip(1e-9), pooled)
        return ((pulls if repeats is None else pulls * repeats[rows]) @ pulls.T,)

    (meat,) = design.over_parts(lambda part: summed(partial(summarise, part), part.ranges))
    variances, axes = np.linalg.eigh(meat)
    return (axes * np.sqrt(variances.clip(0))).T @ root


def _collinear(design: Design, kept: Floats | None) -> np.ndarray:
    """Which of the intercept (0) and the terms (from 1) the data cannot tell apart."""
    if kept is None:
        return _NONE
    loose = np.zeros(1 + len(design.terms), bool)
    loose[1 + design.order] = 1 - (kept**2).sum(axis=0)[design.intercept :] > 1e-10
    probes = np.random.default_rng(0).normal(size=(4, design.n_params))
    moves = design.in_user_units(probes - probes @ kept.T @ kept, differences=True)  # of no score
    moves[:, 1:][:, design.terms.spread == 0] = 0  # a constant is fixed at 0, as if dropped
    size = np.abs(moves[:, 1:]) @ np.abs(design.terms.mean)
    loose[0] = design.intercept and (np.abs(design.terms.at_zero(moves)) > 1e-7 * (1 + size)).any()
    return np.flatnonzero(loose)
