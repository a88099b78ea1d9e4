"""The optimal tree, as a scikit-learn estimator."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clearlearn.core.estimator import Classifier
from clearlearn.core.training import Training
from clearlearn.tree.base import TreeEstimator
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.model import TreeModel
from clearlearn.tree.optimal.assembly import assemble
from clearlearn.tree.optimal.improving import Incumbent
from clearlearn.tree.optimal.problem import pose
from clearlearn.tree.presort import presort
from clearlearn.tree.pruning import training_cost
from clearlearn.tree.splitting import GINI
from clearlearn.tree.structure import Tree
from clearlearn.tree.tally import tally


class OptimalTreeClassifier(Classifier[TreeModel], TreeEstimator):
    """The tree with the fewest training errors within a depth, and then the fewest leaves.

    It tries every threshold with missing values on either side, and every subset of a category's
    levels. A category with more than 13 levels is searched in full only just above the leaves.

    Parameters
    ----------
    max_depth : int or None
        0 is a single leaf. None gives the smallest tree that is consistent with the data.
    time_limit : seconds, or None
        When the search has run this long, it returns the best tree so far. That is never worse
        than the greedy tree of the same depth.
    min_weight_fraction_leaf : float
        The search cannot honour this limit, so splits that break it are removed afterwards. If any
        are, the result is the better of that tree and the greedy one, and is not proved optimal.
    smoothing : float
        Blend each node with its parent, as if by this many rows. Above 0, no probability is 0.
    class_weight : dict, "balanced" or None
        As in scikit-learn. Errors are counted by weight.
    n_jobs : int or None
        Threads; None is all cores. A search that finishes gives the same tree on any number.

    Examples
    --------
    >>> X, y = [[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 0]], ["no", "yes", "yes", "no"]
    >>> tree = OptimalTreeClassifier(max_depth=2).fit(X, y)
    >>> tree.score(X, y), tree.is_optimal_
    (1.0, True)
    """

    def __init__(
        self,
        *,
        max_depth: int | None = 3,
        time_limit: float | None = 60,
        min_weight_fraction_leaf: float = 0.0,
        smoothing: float = 0.0,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def is_optimal_(self) -> bool:
        """Whether the search proved that no tree is better."""
        return self._fitted.optimal

    def _learn(self, training: Training) -> TreeModel:
        growth, smoothing = self._growth(training), self._number("smoothing", 0)
        seconds = math.inf if self.time_limit is None else self._number("time_limit", 0)
        if growth.max_depth == 0:
            tree, proved = grow(training, growth), True
        else:
            tree, proved = _search(training, growth, seconds)
        least = self._number("min_weight_fraction_leaf", 0, 0.5)
        if tree.weight.min() < least * tree.weight[0]:
            tree, proved = (
                _with_heavy_leaves(tree, training, replace(growth, min_leaf_weight=least)),
                False,
            )
        return TreeModel(training.data.schema, training.target, tree, smoothing, optimal=proved)

    def _growth(self, training: Training) -> Growth:
        return Growth(GINI, max_depth=self._limit("max_depth", 0))


def _with_heavy_leaves(tree: Tree, training: Training, growth: Growth) -> Tree:
    keep = np.ones(len(tree), bool)
    keep[tree.splits.parent[tree.weight < growth.min_leaf_weight * tree.weight[0]]] = False
    trees = (tree.cut(keep), grow(training, growth))
    return min(
        trees, key=lambda t: (training_cost(t, by_error=True)[t.is_leaf].sum().round(12), len(t))
    )


def _search(training: Training, growth: Growth, seconds: float) -> tuple[Tree, bool]:
    """The best tree found, and whether it is proved best."""
    data, depth = training.data, growth.max_depth or len(training)
    words = presort(training)
    problem = pose(training, words)
    tree = grow(training, growth, words)
    del words
    incumbent = Incumbent(problem, tree.splits, tree.splits.leaves_of(data.matrix)[problem.sources])
    proved = incumbent.improve(depth, seconds)
    if incumbent.plans:
        splits = assemble(incumbent, data)
        tree = tally(splits, training, splits.leaves_of(data.matrix), GINI)
    return tree, proved
