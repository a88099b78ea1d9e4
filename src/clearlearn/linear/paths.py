"""One problem solved at penalty after penalty, sharing the work."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.core.errors import require
from clearlearn.core.parameters import whole
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.choice import design_for
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.lasso.path import LassoPath
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.conjugate_gradients import minimum
from clearlearn.linear.solvers.newton import ROUGH, prepared
from clearlearn.linear.solvers.normal_equations import from_zero
from clearlearn.linear.solvers.objective import LARGEST_HESSIAN, PenalisedLoss, total_weight

Path = Callable[[float], Floats]  # from a penalty to θ

_SHARED_BY = 100  # gradients, roughly, over all folds and penalties


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """One row per penalty, strongest first, in the user's units. Many classes add a middle axis."""

    terms: list[str]
    penalties: Floats
    coefficients: Floats
    intercepts: Floats


def coefficient_path(training: Training, options: Options, penalties: Any) -> CoefficientPath:
    """``penalties`` lists them, or is how many to spread over the range in which they matter."""
    design = design_for(training, options)
    blocks, terms = design.blocks(), design.terms
    lasso = LassoPath(design, blocks, options) if options.sparsifies else None
    if np.ndim(penalties) == 0:
        weakest, _, _, strongest = exponent_range(design, lasso)
        penalties = np.logspace(strongest, weakest, whole("The number of penalties", penalties))
    penalties = -np.sort(-np.array(penalties, np.float64))
    usable = len(penalties) and penalties[-1] > 0 and penalties[0] < np.inf
    require(usable, "A path needs one or more penalties, all finite and above 0.")
    path = lasso or fold_paths(design, blocks, [blocks], penalties[0], options)[0]
    rows = design.in_user_units(np.concatenate([path(penalty) for penalty in penalties]))
    if training.n_classes > 2:
        rows = rows.reshape(len(penalties), training.n_classes, -1)
    names = terms.names(training.data.schema)
    return CoefficientPath(names, penalties, rows[..., 1:], terms.at_zero(rows))


class Exponents(NamedTuple):
    """Penalties, as powers of 10. The middle two differ only if the terms differ in size."""

    weakest: float  # too weak to matter
    for_smallest: float  # moderate for the smallest term
    for_largest: float
    strongest: float  # flattens every term


def exponent_range(design: Design, lasso: LassoPath | None) -> Exponents:
    training, least, most = design.training, design.term_sizes[0], design.term_sizes[-1]
    if lasso is not None:
        top = math.log10(lasso.strongest * (1 + 1e-9) or 1)
        uneven = round((math.log10(most) - math.log10(least)) / 2)
        weakest = top - uneven - (4 if design.n_rows > design.n_params else 2)
        return Exponents(weakest, top - uneven - (uneven > 0), top, top)
    least = design.term_sizes[-design.n_rows :][0]  # a term for each row leaves nothing to fit
    unit = 1 if training.weights is training.repeats else training.total_weight / len(training)
    weakest = (1e-4 if training.n_classes else 1e-6) * unit * least
    usual = max(10, len(design.terms.numbers) / 20) * unit
    strongest = 10 * max(training.total_weight, unit * len(design.terms.numbers)) * most
    return Exponents(
        *np.ceil(np.log10([weakest, usual * least, usual * most, strongest]) - 1e-9).tolist()
    )


def fold_paths(
    design: Design, blocks: list[Block], folds: list[list[Block]], first: float, options: Options
) -> list[Path]:
    """A path for each fold of the rows in ``blocks``. ``first`` is the penalty to start from."""
    shares = [total_weight(fold) / total_weight(blocks) for fold in folds]
    if options.sparsifies:
        return [_lasso_path(design, *fold, options) for fold in zip(folds, shares, strict=True)]
    if design.training.n_classes:
        return _logistic_paths(design, blocks, folds, shares, first, options)
    if design.gram_is_exact:
        return [_ridge_path(design, fold) for fold in folds]
    return [WarmPath(*from_zero(design, fold, first), options) for fold in folds]


def _ridge_path(design: Design, fold: list[Block]) -> Path:
    *gram, moment, _ = summed(Block.normal_equations, fold)
    return lambda penalty: Factor(Gram(*gram), penalty * design.ridge).solve(moment)


def _logistic_paths(
    design: Design, blocks: list[Block], folds: list[list[Block]], shares: list[float],
    first: float, options: Options,
) -> list[Path]:  # fmt: skip
    """All start from the fit to every row, and share its Hessian.

    That fit has seen their held-out rows. Without a Hessian, a rough solve stops too near to it.
    """
    overall, theta = prepared(design, blocks, first)
    theta = minimum(overall, theta, ROUGH, options.most_steps).theta
    gram = overall.gram
    if gram is None and design.gram_is_exact and design.n_core <= LARGEST_HESSIAN:
        gram = overall.hessian(theta, overall.jointly and overall.hessian_cost < _SHARED_BY)
    scaled = cache(lambda share: gram and Gram(*(part * share for part in gram)))
    objectives = [PenalisedLoss(design, fold, first) for fold in folds]
    for objective, share in zip(objectives, shares, strict=True):
        objective.gram = scaled(float(f"{share:.2g}"))  # folds of one size share its memory too
    return [WarmPath(objective, theta, options) for objective in objectives]


def _lasso_path(design: Design, fold: list[Block], share: float, options: Options) -> Path:
    """A fold's penalty is cut to its share of the weight, so that it drops the same terms."""
    path = LassoPath(design, fold, options)
    return lambda penalty: path(penalty * share)


class WarmPath:
    """Each solve starts where the nearest penalty's last looked at the rows.

    The loss and gradient there are known, so a penalty that changes little costs no pass at all.
    """

    def __init__(self, objective: PenalisedLoss, start: Floats, options: Options) -> None:
        self.objective, self.stop = objective, (options.tolerance, options.most_steps)
        self.known = {objective.penalty: objective.loss_at(start)}

    def __call__(self, penalty: float) -> Floats:
        objective = self.objective
        nearest = min(self.known, key=lambda other: abs(math.log(other / penalty)))
        objective.penalty, objective.last = penalty, self.known[nearest]
        theta = minimum(objective, objective.last[0], *self.stop).theta
        self.known[penalty] = objective.last
        return theta
