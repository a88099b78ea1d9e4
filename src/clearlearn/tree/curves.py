"""Training against validation loss as a tree grows: by price per leaf, and by depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split
from clearlearn.tree.growing import Growth
from clearlearn.tree.pruning import (
    ROUNDING,
    distinct_prices,
    totals_above,
    training_cost,
)
from clearlearn.tree.structure import Tree
from clearlearn.tree.tables import DepthCurve, PruningPath
from clearlearn.tree.validation import HeldOut, Loss, grow_with_folds, pooled

_CLEARLY = 2  # standard errors


def pruning_path(tree: Tree, cost: Floats, strength: Floats) -> PruningPath:
    """Every pruning, with its training cost."""
    prices = distinct_prices(strength)
    added = totals_above(strength, np.maximum(tree.splits.n_children - 1.0, 0), prices)
    leaves, training = 1 + np.rint(added).astype(np.int64), _cost_at(tree, cost, strength, prices)
    return PruningPath(prices, leaves, training, np.empty(0), np.empty(0))


def validated(path: PruningPath, folds: list[HeldOut], se_rule: float) -> tuple[PruningPath, float]:
    """With the held-out loss, and the highest price within ``se_rule`` standard errors of the best.

    Small leaves state their probabilities too boldly, so the Brier score alone prunes splits that
    label more rows rightly. The error rate may therefore choose a larger tree: one whose loss is
    not clearly higher or, if those all make clearly more errors, any.
    """
    if not folds:
        return path, 0.0
    # Each pruning holds over a range of prices. The folds are cut in the middle of that range.
    roots = np.sqrt(path.ccp_alphas)
    loss, standard_error, excess = pooled(folds, np.append(roots[:-1] * roots[1:], np.inf))
    limit = loss.min() + se_rule * standard_error[loss.argmin()]
    chosen = _smallest(loss, limit * (1 + ROUNDING))
    close = loss <= loss[chosen] + _CLEARLY * standard_error[chosen]
    errors = np.where(close, excess, np.inf)[: chosen + 1]
    chosen = _smallest(errors, errors.min() + se_rule + ROUNDING)
    if excess[chosen] > se_rule + _CLEARLY:
        chosen = _smallest(excess, se_rule + ROUNDING)
    price = float(path.ccp_alphas[chosen])
    return replace(path, validation_loss=loss, standard_error=standard_error), price


def depth_curve(training: Training, growth: Growth, splits: Sequence[Split]) -> DepthCurve:
    """Cutting at a depth is pruning at a price, where a split's strength is 1 / (1 + its depth)."""
    by_error = training.n_classes > 0
    tree, folds = grow_with_folds(training, growth, splits, Loss(by_error, 0.0), _shallowness)
    depths = np.arange(tree.splits.depth[-1] + 1)
    prices, cost = 1 / (depths[::-1] + 1.0), training_cost(tree, by_error)
    fitted = _cost_at(tree, cost, _shallowness(tree), prices)
    return DepthCurve(depths, *(values[::-1] for values in (fitted, *pooled(folds, prices)[:2])))


def _smallest(scores: Floats, limit: float) -> int:
    """The last pruning whose score is within the limit."""
    return int(np.flatnonzero(scores <= limit)[-1])


def _cost_at(tree: Tree, cost: Floats, strength: Floats, prices: Floats) -> Floats:
    return np.maximum(cost[0] - totals_above(strength, tree.improvement(cost), prices), 0)


def _shallowness(tree: Tree) -> Floats:
    return 1 / (tree.splits.depth + 1.0)
