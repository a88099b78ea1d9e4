"""The black box that the readable models are measured against: scikit-learn's gradient boosting."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from clearlearn.core.arrays import Floats
from clearlearn.core.schema import Encoded
from clearlearn.core.words import telling_words
from clearlearn.study.candidates import Lesson

MOST_CLASSES = 100
MOST_ROWS = 200_000

_MOST_LEVELS, _MOST_WORDS = 254, 200
_HEAVY = 1000  # features × trees per round, above which fewer and smaller trees are grown
_FEW_ROUNDS = 30
_EARLY_STOPPING_ROWS = 10_000


class Yardstick:
    """Fitted boosting. Only a category's commonest levels are told from missing, and only
    a text's most telling words are counted."""

    def __init__(self, lesson: Lesson) -> None:
        self.task, self.seed, X, y = lesson.task, lesson.seed, lesson.X, lesson.y
        if len(X) > MOST_ROWS:
            rows = np.sort(np.random.default_rng(self.seed).permutation(len(X))[:MOST_ROWS])
            X, y = X[rows], y[rows]
        if X.words is not None:
            classes = y if self.task.classify else np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))
            self.words = telling_words(X.words, classes, _MOST_WORDS)
        n_levels = X.schema.n_levels
        self.recodings = {
            j: _recoding(X.matrix[:, j], n_levels[j]) for j in np.flatnonzero(n_levels)
        }
        self.known: Any = ~np.isnan(X.matrix).all(axis=0)
        matrix = self._recoded(X)
        categories = np.pad(n_levels > 0, (0, matrix.shape[1] - len(n_levels)))
        with _one_thread():
            self.model_ = self._unfitted(categories, y).fit(matrix, y)
        self.classes_ = getattr(self.model_, "classes_", None)

    def predict(self, X: Encoded) -> np.ndarray:
        with _one_thread():
            return self.model_.predict(self._recoded(X))

    def predict_proba(self, X: Encoded) -> Floats:
        with _one_thread():
            return self.model_.predict_proba(self._recoded(X))

    def _unfitted(self, categories: np.ndarray, y: np.ndarray) -> Any:
        options: dict[str, Any] = {"categorical_features": categories, "random_state": self.seed}
        options |= _tree_sizes(len(y), len(categories), len(self.task.target.labels))
        if options["max_iter"] == _FEW_ROUNDS and not categories.any():
            options["max_bins"] = 31
        if not self.task.classify:
            return HistGradientBoostingRegressor(**options)
        spare = len(y) > _EARLY_STOPPING_ROWS and np.unique(y, return_counts=True)[1].min() >= 20
        return HistGradientBoostingClassifier(
            **options,
            l2_regularization=1.0,
            early_stopping=bool(spare),
            class_weight=self.task.class_weight,
        )

    def _recoded(self, X: Encoded) -> Floats:
        matrix = np.where(self.known, X.matrix, 0)
        for j, recoding in self.recodings.items():
            if self.known[j]:
                matrix[:, j] = recoding[np.nan_to_num(matrix[:, j], nan=-1).astype(np.int64)]
        return matrix if X.words is None else np.hstack([matrix, X.words[:, self.words].toarray()])


def _tree_sizes(n_rows: int, n_features: int, n_classes: int) -> dict[str, Any]:
    """scikit-learn's 100 trees of 31 leaves overfit a small table, and take twice as long."""
    trees = n_classes if n_classes > 2 else 1
    sizes: dict[str, Any] = {"min_samples_leaf": min(20, max(2, n_rows // 10))}
    if n_features * trees > _HEAVY:
        return sizes | {"max_iter": _FEW_ROUNDS, "learning_rate": 0.3, "max_leaf_nodes": 10}
    scale = np.sqrt(2 * n_rows / max(2, n_classes))
    rounds, leaves = int(np.clip(scale / 2, 50, 70)), int(np.clip(scale / 2, 12, 31))
    return sizes | {"max_iter": rounds, "learning_rate": 0.2, "max_leaf_nodes": leaves}


def _one_thread() -> Any:
    """Folds run side by side instead: OpenMP's threads spin for minutes on a busy machine."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _recoding(codes: Floats, n_levels: int) -> Floats:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=n_levels)
    commonest = np.argsort(-counts, stable=True)[:_MOST_LEVELS]
    recoding = np.full(n_levels + 1, np.nan)
    recoding[commonest] = np.arange(len(commonest))
    return recoding
