"""Cross-validation of any estimator."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, thread_count, using_threads
from clearlearn.core.errors import require
from clearlearn.core.estimator import Estimator
from clearlearn.core.frames import as_frame, take_rows
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target, learn_classes, learn_values
from clearlearn.core.text import Printable, rounded
from clearlearn.evaluate.folds import Split, group_codes, list_splits
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, estimate
from clearlearn.evaluate.metrics import METRICS, default_metric, metric_named
from clearlearn.evaluate.outcomes import Answers, Outcomes, answers_of, pooled

_FEWEST_CELLS = 2**13  # a smaller fit holds the GIL for most of its time
_MOST_CELLS = 2**24  # in all the fits that run at once


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printable):
    """``score`` pools all folds. ``predictions`` are out of fold, in row order.

    If a splitter tests a row more than once, its last prediction is kept. If it never does,
    ``tested`` is False and the prediction is NaN or None.
    """

    metric: str
    score: float
    interval: tuple[float, float]
    predictions: np.ndarray
    probabilities: Floats | None
    tested: Mask
    _outcomes: Outcomes

    @cached_property
    def fold_scores(self) -> Floats:
        """NaN where a fold alone does not define the metric."""
        ends = np.cumsum([0, *np.bincount(self._outcomes.fold)])
        measure = METRICS[self.metric].measure
        return np.array([measure(self._outcomes[start:end])[0] for start, end in pairwise(ends)])

    def __str__(self) -> str:
        score, low, high = map(rounded, (self.score, *self.interval))
        folds = self._outcomes.fold[-1] + 1
        return f"{self.metric} {score} (95% interval {low} to {high}; {folds:,} folds)"


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 10,
    groups: Any = None,
    metric: str | None = None,
    *,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> CrossValidation:
    """Score a model on rows that it was not fitted to.

    ``cv`` is a number of shuffled folds (stratified for a classifier, with ``groups`` kept whole),
    "loo" for leave-one-out, a scikit-learn splitter, or a list of (train, test) pairs. ``metric``
    is accuracy (the default for classes), balanced_accuracy, auc, log_loss, f1, r2 (the default
    otherwise), rmse or mae. Other libraries' models run side by side only if ``n_jobs`` is given.

    >>> from clearlearn import LinearRegression
    >>> X, y = [[1], [2], [3], [4], [5]], [2, 1, 4, 3, 5]
    >>> round(cross_validate(LinearRegression(), X, y, cv="loo").score, 5)
    0.09426
    """
    classify = is_classifier(model)
    measure = metric_named(metric or default_metric(classify), classify)
    frame = as_frame(X)
    X = X.tocsr() if hasattr(X, "tocsr") else X if frame is None else frame
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    target, truth = learn_classes(y, n_rows) if classify else learn_values(y, n_rows)
    units = None if groups is None else group_codes(groups, n_rows)
    refitter = _Refitter(model, _prepared(model, X), target, truth, units)
    with using_threads(n_jobs):
        if _leaves_one_out(cv) and units is None and n_rows > 1 and hasattr(model, "leave_one_out"):
            rows, outcomes = np.arange(n_rows), refitter.in_closed_form()
        else:
            splits = list_splits(cv, X, truth, classify, groups, random_state)
            require(len(splits), "Cross-validation needs at least 2 rows, or 2 groups.")
            ours = isinstance(refitter.X, Encoded)
            side_by_side = suits_threads(refitter.X) if ours else n_jobs is not None
            folds = list((parallel_map if side_by_side else map)(refitter.answers, splits))
            rows = np.concatenate([test for _, test in splits])
            outcomes = pooled(folds, truth[rows], target)
    scored = estimate(
        measure, outcomes, rows if units is None else units[rows], CROSS_VALIDATION_WIDENING
    )
    predicted = target.classes[outcomes.predicted] if classify else outcomes.predicted
    tested, p = np.bincount(rows, minlength=n_rows) > 0, outcomes.probabilities
    predicted = _in_row_order(predicted, rows, tested, None if classify else np.nan)
    p = None if p is None else _in_row_order(p, rows, tested, np.nan)
    return CrossValidation(
        measure.name, scored.score, scored.interval, predicted, p, tested, outcomes
    )


def suits_threads(X: Encoded) -> bool:
    """Whether our learners are fastest side by side. A large fit uses every core by itself."""
    cells = X.matrix.size + (0 if X.words is None else X.words.size)
    return _FEWEST_CELLS <= cells <= _MOST_CELLS / thread_count()


@dataclass(frozen=True)
class _Refitter:
    """A model, with the table on parts of which it is fitted."""

    model: Any
    X: Any
    target: Target
    truth: np.ndarray
    units: Indices | None

    def answers(self, split: Split) -> Answers:
        train, test = split
        y = self.target.classes[self.truth[train]] if self.target.labels else self.truth[train]
        groups = self.units if isinstance(self.model, Estimator) else None
        extra = {} if groups is None else {"groups": groups[train]}
        fitted = clone(self.model).fit(self._part(train, train), y, **extra)
        return answers_of(fitted, self._part(test, train), self.target)

    def in_closed_form(self) -> Outcomes:
        """Leave-one-out by the model's formula, with a refit for each row that it left as NaN."""
        rows, predicted = np.arange(len(self.truth)), self.model.leave_one_out(self.X, self.truth)
        for row in np.flatnonzero(np.isnan(predicted)):
            predicted[row] = self.answers((np.delete(rows, row), rows[[row]])).predicted[0]
        return Outcomes(self.truth, predicted, rows)

    def _part(self, rows: Indices, train: Indices) -> Any:
        """A precomputed kernel's columns, like its rows, are the rows of the table."""
        return self.X[np.ix_(rows, train)] if _is_pairwise(self.model) else take_rows(self.X, rows)


def _prepared(model: Any, X: Any) -> Any:
    """For our models, the table is encoded once for all folds."""
    if _is_pairwise(model):
        X = np.asarray(X, np.float64)
        square = X.shape == (len(X), len(X))
        require(square, f"A precomputed kernel must be square, not of shape {X.shape}.")
    elif isinstance(model, Estimator):
        X = gate.learn(X, model._TAKES_TEXT)
        gate.refuse_infinite(X)
    return X


def _is_pairwise(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


def _leaves_one_out(cv: Any) -> bool:
    return type(cv).__name__ == "LeaveOneOut" or (isinstance(cv, str) and cv == "loo")


def _in_row_order(values: np.ndarray, rows: Indices, tested: Mask, gap: float | None) -> np.ndarray:
    shape = (len(tested), *values.shape[1:])
    ordered = np.empty(shape, values.dtype) if tested.all() else np.full(shape, gap)
    ordered[rows] = values
    return ordered
