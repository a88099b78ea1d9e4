"""Training against validation loss as a tree grows: by price per leaf, and by depth."""

from collections.abc import Sequence

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split
from clearlearn.tree.growing import Growth
from clearlearn.tree.pruning import (
    ROUNDING,
    distinct_prices,
    strengths,
    totals_above,
    training_cost,
)
from clearlearn.tree.structure import Tree
from clearlearn.tree.tables import DepthCurve, PruningPath
from clearlearn.tree.validation import HeldOut, Loss, grow_with_folds, pooled_loss


def pruning_path(tree: Tree, by_error: bool, folds: list[HeldOut]) -> tuple[PruningPath, Floats]:
    """The path, and the strength of each split."""
    cost = training_cost(tree, by_error)
    strength = strengths(tree, cost)
    prices = distinct_prices(strength)
    added = totals_above(strength, np.maximum(tree.splits.n_children - 1.0, 0), prices)
    training = np.maximum(cost[0] - totals_above(strength, tree.improvement(cost), prices), 0)
    # Each pruning holds over a range of prices. The folds are cut in the middle of that range.
    middles = np.append(np.sqrt(prices[:-1]) * np.sqrt(prices[1:]), np.inf)
    held_out = pooled_loss(folds, middles) if folds else (np.empty(0), np.empty(0))
    return PruningPath(prices, 1 + np.rint(added).astype(np.int64), training, *held_out), strength


def depth_curve(training: Training, growth: Growth, splits: Sequence[Split]) -> DepthCurve:
    """Cutting at a depth is pruning at a price, where a split's strength is 1 / (1 + its depth)."""
    by_error = training.n_classes > 0
    tree, folds = grow_with_folds(training, growth, splits, Loss(by_error, 0.0), _shallowness)
    depths = np.arange(tree.splits.depth[-1] + 1)
    prices, cost = 1 / (depths[::-1] + 1.0), training_cost(tree, by_error)
    fitted = np.maximum(
        cost[0] - totals_above(_shallowness(tree), tree.improvement(cost), prices), 0
    )
    return DepthCurve(depths, *(values[::-1] for values in (fitted, *pooled_loss(folds, prices))))


def _shallowness(tree: Tree) -> Floats:
    return 1 / (tree.splits.depth + 1.0)


def chosen_price(path: PruningPath, se_rule: float) -> float:
    """The highest price whose loss is within ``se_rule`` standard errors of the least."""
    if not len(path.validation_loss):
        return 0.0
    best = path.validation_loss.argmin()
    limit = path.validation_loss[best] + se_rule * path.standard_error[best]
    return float(path.ccp_alphas[path.validation_loss <= limit * (1 + ROUNDING)][-1])
