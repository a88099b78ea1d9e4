"""A tree's size limits, for a part of it that is grown on a part of the rows."""

import math
from dataclasses import replace

import numpy as np

from clearlearn.tree.growing import Growth
from clearlearn.tree.pruning import ROUNDING
from clearlearn.tree.structure import Tree

_FEWEST_THINNED = 5  # rows in a leaf that is grown on thinned rows
_MARGIN = 5  # standard deviations


def for_node(growth: Growth, node: int, depth: int, share: float) -> Growth:
    """Below a node that has this share of the weight. Leaves are counted when parts are joined."""
    return replace(
        growth,
        max_depth=None if growth.max_depth is None else growth.max_depth - depth,
        max_leaves=None,
        min_leaf_weight=growth.min_leaf_weight / share,
        min_gain=growth.min_gain / share,
        seed=growth.seed + node,
    )


def thinned(growth: Growth, rate: float, n_rows: int) -> Growth:
    """For ``n_rows`` drawn at this rate, with a margin so that the limits hold for all rows."""
    if rate >= 1:
        return growth
    min_leaf = min(growth.min_leaf, math.ceil(_with_margin(growth.min_leaf * rate)))
    return replace(
        growth,
        min_split=math.ceil(growth.min_split * rate),
        min_leaf=max(min_leaf, _FEWEST_THINNED),
        min_leaf_weight=_with_margin(growth.min_leaf_weight * n_rows) / n_rows,
    )


def enforced(tree: Tree, growth: Growth) -> Tree:
    """Without the rare split that the margin let through."""
    light = tree.weight < growth.min_leaf_weight * tree.weight[0] * (1 - ROUNDING)
    small = light | (tree.count < growth.min_leaf)
    has_small_child = np.bincount(tree.splits.parent[1:], small[1:], len(tree)) > 0
    return tree.cut(~has_small_child & (tree.count >= growth.min_split))


def _with_margin(rows: float) -> float:
    return rows + _MARGIN * math.sqrt(rows)
