"""The black box that the readable models are measured against: scikit-learn's gradient boosting."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from clearlearn.core.arrays import Floats
from clearlearn.core.binning import Sketch, search
from clearlearn.core.schema import Encoded
from clearlearn.core.words import telling_words
from clearlearn.study.fitting.candidates import Lesson

MOST_CLASSES = 100
MOST_ROWS = 200_000

_MOST_BINS, _MOST_WORDS = 254, 200
_WIDE, _FEW_BINS = 100, 31  # past this many features, searching their bins takes most of the time
_HEAVY = 1000  # features × trees per round, above which fewer and smaller trees are grown
_EARLY_STOPPING_ROWS = 10_000


class Yardstick:
    """Fitted boosting, on columns that are binned here.

    scikit-learn would sort a column once for each bin where rows have weights, and would carry
    columns through every split that are too nearly constant to be split.
    """

    def __init__(self, lesson: Lesson) -> None:
        if len(lesson.y) > MOST_ROWS:
            random = np.random.default_rng(lesson.seed)
            lesson = lesson[np.sort(random.permutation(len(lesson.y))[:MOST_ROWS])]
        X, y, task = lesson.X, lesson.y, lesson.task
        if X.words is not None:
            classes = y if task.classify else np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))
            self.words = telling_words(X.words, classes, _MOST_WORDS)
        matrix = self._with_words(X)
        n_levels = np.pad(X.schema.n_levels, (0, matrix.shape[1] - X.matrix.shape[1]))
        options = _settings(lesson, matrix.shape[1], categories=bool(n_levels.any()))
        self.binnings = _binnings(matrix, n_levels, options)
        categories = [n_levels[j] > 0 for j in self.binnings] or None
        kind = HistGradientBoostingClassifier if task.classify else HistGradientBoostingRegressor
        with _one_thread():
            self.model = kind(**options, categorical_features=categories).fit(self._binned(X), y)
        self.classes_ = getattr(self.model, "classes_", None)

    def predict(self, X: Encoded) -> np.ndarray:
        with _one_thread():
            return self.model.predict(self._binned(X))

    def predict_proba(self, X: Encoded) -> Floats:
        with _one_thread():
            return self.model.predict_proba(self._binned(X))

    def _with_words(self, X: Encoded) -> Floats:
        if X.words is None:
            return X.matrix
        return np.hstack([X.matrix, X.words[:, self.words].toarray()])

    def _binned(self, X: Encoded) -> Floats:
        matrix = self._with_words(X)
        columns = [binning(matrix[:, j]) for j, binning in self.binnings.items()]
        return np.array(columns or [np.zeros(len(X))]).T


def _settings(lesson: Lesson, n_features: int, categories: bool) -> dict[str, Any]:
    """scikit-learn's 100 trees of 31 leaves overfit a small table, and take twice as long."""
    n_rows, n_classes = len(lesson.y), len(lesson.task.target.labels)
    size = np.sqrt(n_rows / 2 / max(2, n_classes))
    options: dict[str, Any] = {
        "max_iter": int(np.clip(size, 50, 70)),
        "learning_rate": 0.2,
        "max_leaf_nodes": int(np.clip(size, 12, 31)),
        "min_samples_leaf": min(20, max(2, n_rows // 10)),
        "max_bins": _MOST_BINS if categories or n_features <= _WIDE else _FEW_BINS,
        "random_state": lesson.seed,
    }
    if n_features * (n_classes if n_classes > 2 else 1) > _HEAVY:
        options |= {"max_iter": 30, "learning_rate": 0.3, "max_leaf_nodes": 10}
    if n_classes:
        spare = n_rows > _EARLY_STOPPING_ROWS and np.unique_counts(lesson.y).counts.min() >= 20
        options |= {"early_stopping": bool(spare), "class_weight": lesson.task.class_weight}
        options["l2_regularization"] = 1.0
    return options


def _binnings(
    matrix: Floats, n_levels: np.ndarray, options: dict[str, Any]
) -> dict[int, Callable[[Floats], Floats]]:
    """For each column that could be split, what turns its values into bins."""
    binnings: dict[int, Callable[[Floats], Floats]] = {}
    for j, column in enumerate(matrix.T):
        values, counts = np.unique(column, return_counts=True)
        if len(column) - counts.max() < options["min_samples_leaf"]:
            continue
        if n_levels[j]:
            binnings[j] = partial(_level_bins, _commonest_levels(column, n_levels[j]))
        else:
            seen = Sketch(values[values == values], 1.0 * counts[values == values])
            binnings[j] = partial(_number_bins, seen.cuts(options["max_bins"]))
    return binnings


def _commonest_levels(codes: Floats, n_levels: int) -> Floats:
    """The bin of each level, and last of a gap. Rarer levels count as missing."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=n_levels)
    commonest = np.argsort(-counts, stable=True)[:_MOST_BINS]
    bins = np.full(n_levels + 1, np.nan)
    bins[commonest] = np.arange(len(commonest))
    return bins


def _level_bins(bins: Floats, codes: Floats) -> Floats:
    return bins[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def _number_bins(cuts: Floats, values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, search(cuts, values))


def _one_thread() -> Any:
    """Folds run side by side instead: OpenMP's threads spin for minutes on a busy machine."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
