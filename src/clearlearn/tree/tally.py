"""What the training rows say about each node: counts, class shares or means, and impurity."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.probability.information import entropy_of_shares
from clearlearn.tree.splitting import ENTROPY, GINI
from clearlearn.tree.structure import Splits, Tree

_WEIGHT, _MEAN, _SQUARES, _FIRST = range(4)


def tally(
    splits: Splits,
    training: Training,
    leaves: Indices,
    criterion: int,
    rows: Indices | slice = slice(None),
) -> Tree:
    """Complete a tree from the leaf that each training row reached (all rows, or ``rows``)."""
    n_nodes, y = len(splits), training.y[rows]
    weights = training.weights_or_ones[rows]
    repeats = None if training.repeats is None else training.repeats[rows]
    count = splits.subtree_sums(np.bincount(leaves, repeats, n_nodes))
    if not training.n_classes:
        moments = np.zeros((n_nodes, 4))
        _moments(splits.parent, leaves, y, weights, moments)
        weight, mean, squares, _ = moments.T
        return Tree(splits, count, weight.copy(), mean[:, None].copy(), squares.clip(0) / weight)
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


@kernel()
def _moments(parent: Indices, leaves: Indices, y: Floats, weights: Floats, moments: Floats) -> None:
    """Each node's weight, mean, and summed squares about that mean.

    A leaf's sums are about its first value, so an offset costs no digits. Nodes then join their
    parents by the formula of Chan, Golub and LeVeque.
    """
    for row in range(len(leaves)):
        own = moments[leaves[row]]
        own[_FIRST] = own[_FIRST] if own[_WEIGHT] else y[row]
        step = y[row] - own[_FIRST]
        own[_WEIGHT] += weights[row]
        own[_MEAN] += weights[row] * step
        own[_SQUARES] += weights[row] * step * step
    for node in range(len(parent)):
        own = moments[node]
        if own[_WEIGHT]:
            shift = own[_MEAN] / own[_WEIGHT]
            own[_SQUARES] -= shift * own[_MEAN]
            own[_MEAN] = own[_FIRST] + shift
    for node in range(len(parent) - 1, 0, -1):
        own, above = moments[node], moments[parent[node]]
        share, gap = own[_WEIGHT] / (own[_WEIGHT] + above[_WEIGHT]), own[_MEAN] - above[_MEAN]
        above[_SQUARES] += own[_SQUARES] + above[_WEIGHT] * share * gap * gap
        above[_MEAN] += share * gap
        above[_WEIGHT] += own[_WEIGHT]
