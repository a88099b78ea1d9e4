"""The greedy trees, as scikit-learn estimators."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import require
from clearlearn.core.estimator import Classifier, Regressor
from clearlearn.core.parameters import seed_of
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split, tuning_splits
from clearlearn.tree import curves, pruning, splitting
from clearlearn.tree.base import TreeEstimator
from clearlearn.tree.binned.fetching import allowance, fetch
from clearlearn.tree.binned.fitting import StreamedTree
from clearlearn.tree.binned.validation import Judge
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.model import TreeModel
from clearlearn.tree.presort import presort
from clearlearn.tree.structure import Splits, Tree
from clearlearn.tree.tables import DepthCurve, PruningPath
from clearlearn.tree.tally import tally
from clearlearn.tree.validation import HeldOut, Loss, grow_with_folds

_MOST_SPREAD = 1e120

Refill = Callable[[Splits], Tree]


class _GreedyTree(TreeEstimator):
    _CRITERIA: ClassVar[dict[str, tuple[int, int]]]
    _PRUNINGS: ClassVar[tuple[str | None, ...]]
    cv: Any
    random_state: Any

    @property
    def ccp_alpha_(self) -> float:
        """The price per leaf at which the tree was pruned."""
        return self._fitted.ccp_alpha

    @property
    def pruning_path_(self) -> PruningPath | None:
        """With ``prune="cv"``: every pruning, with its training and validation loss."""
        return self._fitted.path

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Every cost-complexity pruning of the tree that these rows grow."""
        with using_threads(self.n_jobs):
            training = self._training(X, y, sample_weight)
            tree = grow(training, self._growth(training))
            cost = pruning.training_cost(tree, self._cost_is_error())
            return curves.pruning_path(tree, cost, pruning.strengths(tree, cost))

    def depth_curve(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> DepthCurve:
        """Training and validation error at every depth, from one tree per fold of ``cv``."""
        with using_threads(self.n_jobs):
            training = self._training(X, y, sample_weight, groups)
            folds = self._folds(training)
            require(folds, "A depth curve needs at least 2 rows, or 2 groups.")
            return curves.depth_curve(training, self._growth(training), folds)

    def _learn(self, training: Training) -> TreeModel:
        growth, (prune, loss) = self._growth(training), self._pruning(training)
        held_out: list[HeldOut] = []
        if prune == "cv":
            folds = self._folds(training)
            tree, held_out = grow_with_folds(training, growth, folds, loss, loss.strengths)
        elif prune == "reduced_error" and (folds := self._folds(training)):
            tree = _prune_on_held_out(training, growth, folds[-1], loss)
        else:
            tree = grow(training, growth)
        model = self._validated(tree, held_out, training)
        return self._finished(model, training, partial(_refill, training, growth))

    def _learn_stream(self, stream: Stream) -> TreeModel:
        sample = stream.sample
        growth, (prune, loss) = self._growth(sample), self._pruning(sample)
        require(
            prune != "reduced_error",
            'prune="reduced_error" needs all its rows in memory. Use prune="cv".',
        )
        require(
            prune != "cv" or not isinstance(self.cv, Iterable) or isinstance(self.cv, str),
            "A list of splits in cv needs all its rows in memory. Give a number or a splitter.",
        )
        if growth.max_depth == 0 or growth.max_leaves == 1:
            leaf = StreamedTree(stream, growth).refill(Splits.none())
            return self._validated(leaf, [], sample)
        if stream.totals.rows == len(sample):
            return self._learn(sample)
        if stream.totals.rows <= allowance(stream) and sample.groups is None:
            return self._learn(fetch(stream, Splits.none(), np.ones(1))[0])
        grower = StreamedTree(stream, self._growth(sample, stream.totals.repeats))
        tree, held_out, whole = grower.grow(Judge(self._folds, loss) if prune == "cv" else None)
        model = self._validated(tree, held_out, sample)
        model = replace(model, tree=grower.completed(model.tree, whole))
        return self._finished(model, sample, grower.refill)

    def _pruning(self, training: Training) -> tuple[str | None, Loss]:
        prune, price = self._option("prune", self._PRUNINGS), self._number("ccp_alpha", 0)
        require(not (price and prune), "Give either ccp_alpha or prune, not both.")
        by_label = training.n_classes > 0 and prune in ("pessimistic", "reduced_error")
        return prune, Loss(self._cost_is_error() or by_label, self._number("smoothing", 0))

    def _validated(self, tree: Tree, held_out: list[HeldOut], training: Training) -> TreeModel:
        """With ``prune="cv"``, the tree is cut at the price that the folds choose."""
        (prune, loss), price, path = self._pruning(training), self._number("ccp_alpha", 0), None
        if prune == "cv":
            cost, strength = pruning.training_cost(tree, loss.by_error), loss.strengths(tree)
            path = curves.pruning_path(tree, cost, strength)
            path, price = curves.validated(path, held_out, self._number("se_rule", 0))
            tree = tree.cut(strength > price * (1 + pruning.ROUNDING))
        return TreeModel(training.data.schema, training.target, tree, loss.smoothing, price, path)

    def _finished(self, model: TreeModel, training: Training, refill: Refill) -> TreeModel:
        """The prunings that need only the training totals."""
        (prune, loss), tree, price = self._pruning(training), model.tree, model.ccp_alpha
        if prune == "pessimistic":
            cost = pruning.pessimistic_cost(tree, self._number("confidence", 0.001, 0.5))
            tree = tree.cut(pruning.cheapest_subtree(tree, cost))
        elif price and not prune:
            tree = tree.cut(loss.strengths(tree) > price * (1 + pruning.ROUNDING))
        if prune or price:
            tree = _merge_alike(tree, loss.by_error, refill)
        return replace(model, tree=tree)

    def _growth(self, training: Training, n_rows: float = 0) -> Growth:
        """``n_rows`` is given where ``training`` is only a sample."""
        n_rows = n_rows or (len(training) if training.repeats is None else training.repeats.sum())
        return Growth(
            *self._CRITERIA[self._option("criterion", self._CRITERIA)],
            multiway=self._option("splits", ("binary", "multiway")) == "multiway",
            max_depth=self._limit("max_depth", 0),
            max_leaves=self._limit("max_leaf_nodes", 1),
            min_split=self._row_limit("min_samples_split", 2, n_rows),
            min_leaf=self._row_limit("min_samples_leaf", 1, n_rows),
            min_leaf_weight=self._number("min_weight_fraction_leaf", 0, 0.5),
            min_gain=self._number("min_impurity_decrease", 0),
            seed=seed_of(self.random_state),
        )

    def _row_limit(self, name: str, least: int, n_rows: float) -> int:
        """A whole number of rows, or a share of them."""
        if isinstance(getattr(self, name), Integral):
            return self._limit(name, least) or least
        return max(least, math.ceil(self._number(name, 0, 1) * n_rows))

    def _cost_is_error(self) -> bool:
        return False

    def _folds(self, training: Training) -> Sequence[Split]:
        return tuning_splits(self.cv, training, self.random_state)


def _prune_on_held_out(training: Training, growth: Growth, split: Split, loss: Loss) -> Tree:
    """Grow on some rows and prune on the others. All rows then set the leaves' answers."""
    tree = grow(training, growth, presort(training, split[0]))
    keep = pruning.cheapest_subtree(tree, loss.per_node(tree, training, split[1])[0])
    return _refill(training, growth, tree.splits.cut(keep)[0])


def _merge_alike(tree: Tree, by_label: bool, refill: Refill) -> Tree:
    """Join sibling leaves that no longer differ: in label, or in class shares or mean."""
    tree = tree.cut(pruning.cheapest_subtree(tree, pruning.training_cost(tree, by_label)))
    answers = tree.value.argmax(axis=1) if by_label else tree.value
    merged = pruning.merge_sibling_leaves(tree, answers.astype(np.float64))
    return tree if len(merged) == len(tree) else refill(merged)


def _refill(training: Training, growth: Growth, splits: Splits) -> Tree:
    return tally(splits, training, splits.leaves_of(training.data.matrix), growth.criterion)


class DecisionTreeClassifier(Classifier[TreeModel], _GreedyTree):
    """A classification tree with exact splits, on numbers, categories and missing values.

    Parameters
    ----------
    criterion : "gini", "entropy" (ID3), "gain_ratio" (C4.5), "error" or "random"
        How the feature is chosen. "random" picks any feature that varies, and splits it by Gini.
    splits : "binary" or "multiway"
        Whether a category splits into two sets of levels, or into a branch per level.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes, \
min_impurity_decrease, ccp_alpha, class_weight
        As in scikit-learn. ``max_depth=0`` is a single leaf.
    prune : None, "cv", "pessimistic" or "reduced_error"
        "cv" chooses ``ccp_alpha`` by cross-validation. "pessimistic" is C4.5's rule.
        "reduced_error" prunes on the last fold of ``cv``, held out of growing.
    prune_cost : "impurity" or "error"
        The training cost that ``ccp_alpha`` and "cv" trade against leaves. "impurity" is
        scikit-learn's and serves probabilities; "error" is rpart's and serves labels.
    cv : number of folds, splitter, or list of splits
    se_rule : float
        "cv" takes the smallest tree within this many standard errors of the best. CART uses 1.
    confidence : float
        C4.5's confidence factor. Smaller prunes more.
    smoothing : float
        Blend each node with its parent, as if by this many rows. Above 0, no probability is 0.
    random_state : int or None
        Seeds the folds and the random criterion. None gives the same tree on every run.
    n_jobs : int or None
        Threads; None is all cores. The tree does not depend on it.

    Notes
    -----
    On a large Dask collection the top splits come from histograms on quantile bins, and
    "reduced_error" and a list of splits are refused.

    Examples
    --------
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> tree.rules()
    if (x0 <= 2.5 or missing) then no  [2 rows; no: 100%]
    if x0 > 2.5 then yes  [2 rows; yes: 100%]
    """

    _CRITERIA: ClassVar = {
        "gini": (splitting.GINI, splitting.BY_GAIN),
        "entropy": (splitting.ENTROPY, splitting.BY_GAIN),
        "log_loss": (splitting.ENTROPY, splitting.BY_GAIN),
        "gain_ratio": (splitting.ENTROPY, splitting.BY_GAIN_RATIO),
        "error": (splitting.ERROR, splitting.BY_GAIN),
        "random": (splitting.GINI, splitting.AT_RANDOM),
    }
    _PRUNINGS = (None, "cv", "pessimistic", "reduced_error")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splits: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        prune: str | None = None,
        prune_cost: str = "impurity",
        cv: Any = 5,
        se_rule: float = 0.0,
        confidence: float = 0.25,
        smoothing: float = 0.0,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _cost_is_error(self) -> bool:
        return self._option("prune_cost", ("impurity", "error")) == "error"


class DecisionTreeRegressor(Regressor[TreeModel], _GreedyTree):
    """A regression tree with exact splits, on numbers, categories and missing values.

    ``criterion`` is "squared_error" or "random", and ``prune`` is None, "cv" or "reduced_error".
    The other parameters are those of ``DecisionTreeClassifier``.

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3]], [10, 12, 30]).predict([[0], [9]])
    array([11., 30.])
    """

    _CRITERIA: ClassVar = {
        "squared_error": (splitting.SQUARED_ERROR, splitting.BY_GAIN),
        "random": (splitting.SQUARED_ERROR, splitting.AT_RANDOM),
    }
    _PRUNINGS = (None, "cv", "reduced_error")

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splits: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        prune: str | None = None,
        cv: Any = 5,
        se_rule: float = 0.0,
        smoothing: float = 0.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _growth(self, training: Training, n_rows: float = 0) -> Growth:
        spread = float(training.y.max()) - float(training.y.min())
        require(
            self.max_depth == 0 or not spread or 1 / _MOST_SPREAD < spread < _MOST_SPREAD,
            f"y has a range of {spread:.3g}, too far from 1 to sum its squares. Change its units.",
        )
        return super()._growth(training, n_rows)
