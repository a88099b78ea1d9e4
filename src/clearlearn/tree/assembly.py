"""From the grower's working nodes to a finished ``Tree``."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Indices
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.tree.splitting import RANK_SHIFT, ROW_MASK, ROW_SHIFT
from clearlearn.tree.structure import Splits, Tree, breadth_first
from clearlearn.tree.tally import tally
from clearlearn.tree.thresholds import threshold_between


def assemble(nodes: Any, words: Indices, training: Training, criterion: int) -> Tree:
    """Number the nodes breadth first, turn cuts into thresholds and levels, and tally the rows."""
    order = breadth_first(nodes["first_child"].copy(), nodes["n_children"].copy())
    n_children = nodes["n_children"][order]
    split = n_children > 0
    feature = np.where(split, nodes["feature"][order], np.int32(-1))
    n_levels = training.data.schema.n_levels
    category = split & (n_levels[feature] > 0)

    threshold, at = np.full(len(order), np.nan), np.flatnonzero(split & ~category)
    below, above = (
        training.data.matrix[nodes[side][order[at]], feature[at]]
        for side in ("row_below", "row_above")
    )
    threshold[at] = threshold_between(below, above)
    levels = _listed_levels(nodes, order, np.flatnonzero(category), words, int(n_levels.max()))
    splits = Splits(feature, threshold, n_children, nodes["missing_branch"][order] * split, *levels)

    leaf = np.flatnonzero(~split)
    leaf = leaf[np.argsort(nodes["start"][order[leaf]])]
    sizes = nodes["end"][order[leaf]] - nodes["start"][order[leaf]]
    held = words[np.repeat(nodes["source"][order[leaf]], sizes), np.arange(words.shape[1])]
    held >>= ROW_SHIFT
    held &= ROW_MASK
    return tally(splits, training, np.repeat(leaf, sizes), criterion, held)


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
