"""From the grower's working nodes to a finished tree's tests."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.tree.splitting import RANK_SHIFT, ROW_MASK, ROW_SHIFT
from clearlearn.tree.structure import Splits, breadth_first
from clearlearn.tree.thresholds import threshold_between

_SPLITS_PER_TASK = 2**14


def assemble(nodes: Any, words: Indices, training: Training) -> tuple[Splits, Indices]:
    """Number the nodes breadth first, and turn cuts into thresholds and levels.

    Also returns each row's leaf, or -1 for a row that the tree was not grown on.
    """
    order = breadth_first(nodes["first_child"].copy(), nodes["n_children"].copy())
    n_levels, leaves = training.data.schema.n_levels, np.full(len(training), -1)
    feature, n_children, missing_branch, below, above = np.zeros((5, len(order)), np.int32)
    numbers = np.full(len(nodes), -1)
    numbers[order] = np.arange(len(order))
    _read_off(
        nodes, numbers, words, (ROW_SHIFT, ROW_MASK),
        feature, n_children, missing_branch, below, above, leaves,
    )  # fmt: skip
    category = (n_children > 0) & (n_levels[feature] > 0)
    threshold, at = np.full(len(order), np.nan), np.flatnonzero((n_children > 0) & ~category)

    def fill(part: slice) -> None:
        own = at[part]
        ends = (training.data.matrix[rows[own], feature[own]] for rows in (below, above))
        threshold[own] = threshold_between(*ends)

    parallel_map(fill, row_blocks(len(at), _SPLITS_PER_TASK))
    levels = _listed_levels(nodes, order, np.flatnonzero(category), words, int(n_levels.max()))
    splits = Splits(feature.copy(), threshold, n_children.copy(), missing_branch.copy(), *levels)
    return splits, leaves


def _listed_levels(
    nodes: Any, order: Indices, categories: Indices, words: Indices, most_levels: int
) -> tuple[Codes, Codes, Codes]:
    """Node, level and branch of each level that does not go the way of missing values."""
    listed = np.empty((0, 3), np.int32)
    if len(categories):
        arguments = (nodes, order, categories, words, RANK_SHIFT)
        listed = np.empty((_collect(*arguments, np.full(most_levels, -1), listed), 3), np.int32)
        _collect(*arguments, np.full(most_levels, -1), listed)
        listed = listed[np.argsort(listed[:, 0].astype(np.int64) << 32 | listed[:, 1])]
    return listed[:, 0].copy(), listed[:, 1].copy(), listed[:, 2].copy()


@kernel()
def _read_off(
    nodes: Any, numbers: Indices, words: Indices, layout: tuple[int, int],
    feature: Codes, n_children: Codes, missing_branch: Codes, below: Codes, above: Codes,
    leaves: Indices,
) -> None:  # fmt: skip
    """Each node's test, with the rows either side of its threshold, and each row's leaf."""
    for index in range(len(nodes)):  # as they were grown, so that their words are close together
        node, number = nodes[index], numbers[index]
        if number < 0:
            continue
        feature[number] = -1
        if node.n_children:
            feature[number], n_children[number] = node.feature, node.n_children
            missing_branch[number] = node.missing_branch
            below[number], above[number] = node.row_below, node.row_above
        else:
            for i in range(node.start, node.end):
                leaves[words[node.source, i] >> layout[0] & layout[1]] = number


@kernel()
def _collect(
    nodes: Any, order: Indices, categories: Indices, words: Indices, rank_shift: int,
    seen_at: Indices, listed: Codes,
) -> int:  # fmt: skip
    """Count the levels in each child's words, and list them if there is room."""
    count = 0
    for number in categories:
        node = nodes[order[number]]
        for branch in range(node.n_children):
            child = nodes[node.first_child + branch]
            if branch == node.missing_branch:
                continue
            for word in words[node.feature][child.start : child.end]:
                level = word >> rank_shift
                if seen_at[level] != number:
                    seen_at[level] = number
                    if count < len(listed):
                        listed[count, 0], listed[count, 1], listed[count, 2] = number, level, branch
                    count += 1
    return count
