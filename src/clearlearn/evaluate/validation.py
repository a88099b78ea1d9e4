"""Cross-validation of any estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.core.errors import require
from clearlearn.core.estimator import Estimator
from clearlearn.core.frames import as_frame, take_rows
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target, learn_classes, learn_values
from clearlearn.core.text import Printable, rounded
from clearlearn.evaluate.folds import Split, group_codes, list_splits
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, estimate
from clearlearn.evaluate.metrics import Outcomes, metric_named

_SIDE_BY_SIDE_CELLS = range(2**13, 2**21)  # smaller fits hold the GIL; larger ones use every core


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printable):
    """``score`` pools all folds. ``predictions`` are out of fold, in row order.

    If a splitter tests a row more than once, its last prediction is kept. If it never does,
    ``tested`` is False and the prediction is NaN or None.
    """

    metric: str
    score: float
    interval: tuple[float, float]
    fold_scores: Floats  # NaN where a fold alone does not define the metric
    predictions: np.ndarray
    probabilities: Floats | None
    tested: Mask

    def __str__(self) -> str:
        score, low, high = map(rounded, (self.score, *self.interval))
        return (
            f"{self.metric} {score} (95% interval {low} to {high}; {len(self.fold_scores)} folds)"
        )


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
    otherwise), rmse or mae.

    >>> from clearlearn import LinearRegression
    >>> X, y = [[1], [2], [3], [4], [5]], [2, 1, 4, 3, 5]
    >>> round(cross_validate(LinearRegression(), X, y, cv="loo").score, 5)
    0.09426
    """
    classify = is_classifier(model)
    measure = metric_named(metric or ("accuracy" if classify else "r2"), classify)
    frame = as_frame(X)
    X = X.tocsr() if hasattr(X, "tocsr") else X if frame is None else frame
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    target, truth = learn_classes(y, n_rows) if classify else learn_values(y, n_rows)
    units = None if groups is None else group_codes(groups, n_rows)
    ours, original = isinstance(model, Estimator), X
    if hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise:
        X = _Pairwise(np.asarray(original, np.float64), n_rows)
    elif ours:
        X = gate.learn(X, model._TAKES_TEXT)
        gate.refuse_infinite(X)
    labels = target.classes[truth.astype(np.int64)] if classify else truth

    def fit(train: Indices) -> Any:
        extra = {"groups": units[train]} if ours and units is not None else {}
        return clone(model).fit(_part(X, train, train), labels[train], **extra)

    with using_threads(n_jobs):
        if (
            _leaves_one_out(cv)
            and groups is None
            and hasattr(model, "leave_one_out")
            and n_rows > 1
        ):
            rows, outcomes = _in_closed_form(model.leave_one_out(X, truth), fit, X, truth)
        else:
            splits = list_splits(cv, original, truth, classify, groups, random_state)
            require(len(splits), "Cross-validation needs at least 2 rows, or 2 groups.")
            rows, outcomes = out_of_fold(fit, X, target, truth, splits, ours and suits_threads(X))
    scored = estimate(
        measure, outcomes, rows if units is None else units[rows], CROSS_VALIDATION_WIDENING
    )
    ends = np.cumsum([0, *np.bincount(outcomes.fold)])
    fold_scores = np.array([measure.measure(outcomes[a:b])[0] for a, b in pairwise(ends)])
    predicted = target.classes[outcomes.predicted] if classify else outcomes.predicted
    tested, p = np.bincount(rows, minlength=n_rows) > 0, outcomes.probabilities
    return CrossValidation(
        measure.name, scored.score, scored.interval, fold_scores,
        _in_row_order(predicted, rows, tested, None if classify else np.nan),
        _in_row_order(p, rows, tested, np.nan) if p is not None else None,
        tested,
    )  # fmt: skip


class _Pairwise:
    """A precomputed kernel: its columns, like its rows, are the rows of the table."""

    def __init__(self, matrix: Floats, n_rows: int) -> None:
        square = matrix.shape == (n_rows, n_rows)
        require(square, f"A precomputed kernel must be square, not of shape {matrix.shape}.")
        self.matrix = matrix


def _part(X: Any, rows: Indices, train: Indices) -> Any:
    return X.matrix[np.ix_(rows, train)] if isinstance(X, _Pairwise) else take_rows(X, rows)


def _leaves_one_out(cv: Any) -> bool:
    return type(cv).__name__ == "LeaveOneOut" or (isinstance(cv, str) and cv == "loo")


def _in_closed_form(
    predicted: Floats, fit: Callable[[Indices], Any], X: Encoded, truth: np.ndarray
) -> tuple[Indices, Outcomes]:
    """Refit for the rows that the model's formula left as NaN."""
    rows = np.arange(len(truth))
    for row in np.flatnonzero(np.isnan(predicted)):
        predicted[row] = fit(np.delete(rows, row)).predict(X[rows[row : row + 1]])[0]
    return rows, Outcomes(truth, predicted, rows)


def suits_threads(X: Any) -> bool:
    """Whether our own learners are fastest with their folds side by side."""
    return isinstance(X, Encoded) and X.matrix.size in _SIDE_BY_SIDE_CELLS


def out_of_fold(
    fit: Callable[[Indices], Any],
    X: Any,
    target: Target,
    truth: np.ndarray,
    splits: Sequence[Split],
    side_by_side: bool,
) -> tuple[Indices, Outcomes]:
    """The tested rows, fold after fold, and what the model of each fold made of them."""

    def run(split: Split) -> tuple[np.ndarray, Floats | None]:
        return _answers(fit(split[0]), _part(X, split[1], split[0]), target)

    predicted, p = zip(
        *(parallel_map(run, splits) if side_by_side else map(run, splits)), strict=True
    )
    tests = [test for _, test in splits]
    rows = np.concatenate(tests)
    return rows, Outcomes(
        truth[rows],
        np.concatenate(predicted),
        np.repeat(np.arange(len(splits)), list(map(len, tests))),
        None if p[0] is None else np.concatenate(p),
        len(target.labels),
        1 if target.positive is None else target.positive,
    )


def _answers(model: Any, X: Any, target: Target) -> tuple[np.ndarray, Floats | None]:
    """A class that the fold's model never saw has probability 0."""
    if not target.labels:
        return np.ravel(model.predict(X)).astype(np.float64), None
    p = None
    if hasattr(model, "predict_proba"):
        own = model.predict_proba(X)
        p = np.zeros((len(own), len(target.labels)))
        p[:, np.searchsorted(target.classes, model.classes_)] = own
        if hasattr(model, "model_") and isinstance(X, Encoded):  # ours predict the likeliest class
            return p.argmax(axis=1), p
    return np.searchsorted(target.classes, np.ravel(model.predict(X))), p


def _in_row_order(values: np.ndarray, rows: Indices, tested: Mask, gap: float | None) -> np.ndarray:
    shape = (len(tested), *values.shape[1:])
    ordered = np.empty(shape, values.dtype) if tested.all() else np.full(shape, gap)
    ordered[rows] = values
    return ordered
