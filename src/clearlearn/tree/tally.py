"""What the training rows say about each node: counts, class shares or means, and impurity."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.training import Training
from clearlearn.probability.information import entropy_of_shares
from clearlearn.tree.splitting import ENTROPY, GINI
from clearlearn.tree.structure import Splits, Tree


def tally(
    splits: Splits,
    training: Training,
    leaves: Indices,
    criterion: int,
    rows: Indices | slice = slice(None),
) -> Tree:
    """Complete a tree from the leaf that each training row reached (all rows, or ``rows``)."""
    n_nodes, y = len(splits), training.y[rows]
    weights = None if training.weights is None else training.weights[rows]
    repeats = None if training.repeats is None else training.repeats[rows]
    count = splits.subtree_sums(np.bincount(leaves, repeats, n_nodes))
    if not training.n_classes:
        return Tree(splits, count, *_moments(splits, leaves, y, weights))
    weights = np.ones(len(y)) if weights is None else weights  # so that the sums are floats
    cells = np.bincount(leaves * training.n_classes + y, weights, n_nodes * training.n_classes)
    shares = splits.subtree_sums(cells.reshape(n_nodes, -1))
    weight = np.einsum("nk->n", shares)
    shares /= weight[:, None]
    return Tree(splits, count, weight, shares, impurity(shares, criterion))


def impurity(shares: Floats, criterion: int) -> Floats:
    """Gini impurity, entropy in bits, or the error rate, of each row of class shares."""
    if criterion == GINI:
        return 1 - np.einsum("nk,nk->n", shares, shares)
    if criterion == ENTROPY:
        return entropy_of_shares(shares)
    return 1 - shares.max(axis=1)


def _moments(
    splits: Splits, leaves: Indices, y: Floats, weights: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Weight, mean and variance. Squares are about each mean, so an offset costs no digits."""
    scale = 1.0 if weights is None else weights
    weight = splits.subtree_sums(np.bincount(leaves, weights, len(splits)))
    mean = splits.subtree_sums(np.bincount(leaves, scale * y, len(splits))) / weight
    mean += (
        splits.subtree_sums(np.bincount(leaves, scale * (y - mean[leaves]), len(splits))) / weight
    )
    within = np.bincount(leaves, scale * (y - mean[leaves]) ** 2, len(splits))
    parent = splits.parent[1:]
    between = np.bincount(parent, weight[1:] * (mean[1:] - mean[parent]) ** 2, len(splits))
    return weight, mean[:, None], splits.subtree_sums(within + between) / weight
