"""Cutting a grown tree back.

Every rule here gives each node a cost, what it would lose as a leaf, and keeps the splits that pay.

- Cost-complexity (CART): training cost, plus a price alpha for each leaf.
- Pessimistic (C4.5): an upper confidence limit on the training errors.
- Reduced error: the loss on rows that were held out of growing.
"""

import heapq

import numpy as np
from scipy.special import betaincinv

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.kernel import kernel
from clearlearn.tree.structure import Splits, Tree

ROUNDING = 1e-9  # costs closer than this share are equal, and the smaller tree wins


def training_cost(tree: Tree, by_error: bool) -> Floats:
    """Each node's impurity, or its misclassified weight, as a share of all the weight."""
    return (
        (1 - tree.value.max(axis=1) if by_error else tree.impurity) * tree.weight / tree.weight[0]
    )


def pessimistic_cost(tree: Tree, confidence: float) -> Floats:
    """Rows times the error rate under which so few errors would have chance ``confidence``."""
    errors = tree.count * (1 - tree.value.max(axis=1))
    return tree.count * betaincinv(errors + 1, tree.count - errors, 1 - confidence)


def cheapest_subtree(tree: Tree, cost: Floats) -> Mask:
    """The splits of the smallest subtree whose leaves cost least."""
    keep = ~tree.is_leaf
    _keep_if_cheaper(tree.splits.parent, cost, np.zeros(len(tree)), keep, ROUNDING)
    return keep


def strengths(tree: Tree, cost: Floats) -> Floats:
    """For each split, the price per leaf at which cost-complexity pruning removes it.

    So one array holds every pruning: at price alpha, keep the splits with strength above alpha.
    """
    gain = tree.improvement(cost)
    gain[gain < ROUNDING * cost] = 0
    added = np.maximum(tree.splits.n_children - 1.0, 0)
    strength = np.zeros(len(tree))
    _weakest_links(tree.splits.parent, gain, added, strength, np.full((3, len(tree)), -1))
    return strength


def totals_above(strength: Floats, per_split: Floats, prices: Floats) -> np.ndarray:
    """For each price, the sum of ``per_split`` over the splits that are stronger than it."""
    survives = np.searchsorted(prices * (1 + ROUNDING), strength)
    return np.cumsum(np.bincount(survives, per_split, len(prices) + 1)[::-1])[::-1][1:]


def distinct_prices(strength: Floats) -> Floats:
    """The prices at which the tree changes, rising from 0."""
    prices = np.unique(np.append(strength, 0.0))
    return prices[np.append(True, prices[1:] > prices[:-1] * (1 + ROUNDING))]


def best_first(splits: Splits, gain: Floats, most_leaves: int | None) -> tuple[Mask, Mask]:
    """The splits that growth to this many leaves would make, and the nodes that it would search."""
    keep, searched = np.zeros((2, len(splits)), bool)
    frontier, room = [(0.0, 0)], (most_leaves or np.inf) - 1
    searched[0] = room > 0
    while frontier and room:
        node = heapq.heappop(frontier)[1]
        if 1 <= splits.n_children[node] <= room + 1:
            keep[node], room = True, room + 1 - int(splits.n_children[node])
            for child in splits.children(node):
                searched[child] = room > 0
                heapq.heappush(frontier, (-gain[child], child))
    return keep, searched


def merge_sibling_leaves(tree: Tree, answers: Floats) -> Splits:
    """Join the branches of a multiway split that end in leaves with the same row of ``answers``."""
    splits, nodes = tree.splits, np.arange(len(tree))
    leaves = np.flatnonzero(tree.is_leaf & (splits.n_children[splits.parent] > 2))
    if not len(leaves):
        return splits
    keys = np.column_stack([splits.parent[leaves], answers[leaves]])
    _, first, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    stand_in = nodes.copy()
    stand_in[leaves] = leaves[first[alike]]
    kept = stand_in == nodes
    number = (np.cumsum(kept) - 1)[stand_in]

    def renumbered(node: np.ndarray, branch: np.ndarray) -> np.ndarray:
        first_child = np.minimum(splits.first_child[node], len(tree) - 1)
        return (number[first_child + branch] - number[first_child]).astype(np.int32)

    missing_branch = renumbered(nodes, splits.missing_branch)
    level_branch = renumbered(splits.level_node, splits.level_branch)
    listed = level_branch != missing_branch[splits.level_node]
    n_children = np.bincount(splits.parent[kept][1:], minlength=len(tree)).astype(np.int32)
    levels = splits.level_node[listed], splits.level_code[listed], level_branch[listed]
    merged = Splits(splits.feature, splits.threshold, n_children, missing_branch, *levels)
    merged = merged.reordered(np.flatnonzero(kept), n_children)
    return merged.cut(merged.n_children > 1)[0]


@kernel()
def _keep_if_cheaper(
    parent: Indices, cost: Floats, below: Floats, keep: Mask, rounding: float
) -> None:
    for node in range(len(parent) - 1, -1, -1):
        keep[node] = keep[node] and below[node] < cost[node] * (1 - rounding)
        if node:
            below[parent[node]] += below[node] if keep[node] else cost[node]


@kernel()
def _weakest_links(
    parent: Indices, gain: Floats, added: Floats, strength: Floats, links: Indices
) -> None:
    """From the leaves up, a split takes in each block of splits below it that earns more per leaf.

    The blocks that remain below a node wait in a skew heap, strongest on top.
    """
    heap, left, right = links[0], links[1], links[2]

    def meld(a: int, b: int) -> int:
        top = last = -1
        while a >= 0 or b >= 0:
            if a < 0 or (b >= 0 and strength[b] > strength[a]):
                a, b = b, a
            if last >= 0:
                left[last] = a
            top = a if top < 0 else top
            if b < 0:
                break
            last, a = a, right[a]
            right[last] = left[last]
        return top

    for node in range(len(parent) - 1, -1, -1):
        if added[node]:
            block = heap[node]
            while block >= 0 and strength[block] * added[node] > gain[node]:
                gain[node] += gain[block]
                added[node] += added[block]
                block = meld(left[block], right[block])
            strength[node], left[node] = gain[node] / added[node], block
            if node:
                heap[parent[node]] = meld(heap[parent[node]], node)
    for node in range(1, len(parent)):
        if strength[node] > strength[parent[node]]:
            strength[node] = strength[parent[node]]
