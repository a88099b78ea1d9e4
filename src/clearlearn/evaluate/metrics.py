"""Scores of predictions.

Each metric returns its value and every row's *influence*: how much that row moves the value, to
first order. Influences sum to zero, and their squares sum to the variance of the value, so they
give intervals and paired comparisons for any metric without resampling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from clearlearn.core.arrays import Floats, Mask
from clearlearn.core.errors import InputError, require, suggestion
from clearlearn.core.text import rounded
from clearlearn.evaluate.outcomes import Outcomes

Measured = tuple[float, np.ndarray]

_LEAST_PROBABILITY = 1e-15


def _mean(per_row: Floats) -> Measured:
    mean = float(per_row.mean())
    return mean, (per_row - mean) / len(per_row)


def _ratio(above: np.ndarray, below: np.ndarray) -> Measured:
    total = below.sum()
    if not total:
        return np.nan, np.zeros(len(above))
    ratio = float(above.sum() / total)
    return ratio, (above - ratio * below) / total


def _over_classes(outcomes: Outcomes, measure: Callable[[int], Measured]) -> Measured:
    """For two classes, the positive one. For more, the mean over those that occur."""
    classes = [outcomes.positive] if outcomes.n_classes == 2 else np.unique(outcomes.truth).tolist()
    value, influence = 0.0, np.zeros(len(outcomes.truth))
    for one, moved in map(measure, classes):
        value, influence = value + one, influence + moved
    return value / len(classes), influence / len(classes)


def _accuracy(outcomes: Outcomes) -> Measured:
    return _mean(1.0 * (outcomes.predicted == outcomes.truth))


def _balanced_accuracy(outcomes: Outcomes) -> Measured:
    truth, right = outcomes.truth, outcomes.predicted == outcomes.truth
    counts = np.bincount(truth)
    recall, present = np.bincount(truth, right) / counts.clip(1), np.count_nonzero(counts)
    return float(recall.sum() / present), (right - recall[truth]) / (counts[truth] * present)


def _f1(outcomes: Outcomes) -> Measured:
    def of_class(k: int) -> Measured:
        actual, claimed = outcomes.truth == k, outcomes.predicted == k
        return _ratio(2.0 * (actual & claimed), 1.0 * actual + claimed)

    return _over_classes(outcomes, of_class)


def _auc(outcomes: Outcomes) -> Measured:
    """Rows are compared within their fold, since different models' scores do not share a scale.

    Where no fold holds both classes (leave-one-out), they are compared across all rows.
    """
    scores = _probabilities(outcomes)
    ends = [0, *np.flatnonzero(np.diff(outcomes.fold)) + 1, len(scores)]
    folds = [slice(start, end) for start, end in pairwise(ends) if end - start > 1]

    def of_class(k: int) -> Measured:
        actual = outcomes.truth == k
        if not _is_mixed(actual):
            return np.nan, np.zeros(len(actual))
        won, weight = np.zeros(len(actual)), np.zeros(len(actual))
        for rows in [rows for rows in folds if _is_mixed(actual[rows])] or [slice(None)]:
            won[rows] = _placements(scores[rows, k], actual[rows])
            weight[rows] = np.abs(actual[rows] - actual[rows].mean())
        value = float(np.average(won, weights=weight))
        return value, (won - value) * weight * 2 / weight.sum()

    return _over_classes(outcomes, of_class)


def _is_mixed(actual: Mask) -> bool:
    return bool(actual.any() and not actual.all())


def _placements(scores: Floats, actual: Mask) -> Floats:
    """DeLong's values: the share of the other class that each row is ranked right against."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(rank, actual)
    negatives = np.bincount(rank) - positives
    negatives_below, positives_below = (
        (np.cumsum(counts) - counts / 2) / counts.sum()  # ties count half
        for counts in (negatives, positives)
    )
    return np.where(actual, negatives_below[rank], 1 - positives_below[rank])


def _log_loss(outcomes: Outcomes) -> Measured:
    own = _probabilities(outcomes)[np.arange(len(outcomes.truth)), outcomes.truth]
    return _mean(-np.log(np.maximum(own, _LEAST_PROBABILITY)))


def _probabilities(outcomes: Outcomes) -> Floats:
    if outcomes.probabilities is None:
        raise InputError("This metric needs probabilities, and the model gives none. Use accuracy.")
    return outcomes.probabilities


def _r2(outcomes: Outcomes) -> Measured:
    truth = outcomes.truth
    spread = (truth - truth.mean()) ** 2 * (np.ptp(truth) > 0)
    unexplained, influence = _ratio((outcomes.predicted - truth) ** 2, spread)
    return 1 - unexplained, -influence


def _rmse(outcomes: Outcomes) -> Measured:
    mean, influence = _mean((outcomes.predicted - outcomes.truth) ** 2)
    return mean**0.5, influence / (2 * mean**0.5 or 1)


def _mae(outcomes: Outcomes) -> Measured:
    return _mean(np.abs(outcomes.predicted - outcomes.truth))


@dataclass(frozen=True)
class Metric:
    """``scale`` is the range: a share is in [0, 1], an error is above 0, a fit is below 1."""

    name: str
    title: str
    meaning: str
    for_classes: bool
    scale: Literal["share", "error", "fit"]
    measure: Callable[[Outcomes], Measured]

    @property
    def sign(self) -> int:
        """1 if higher is better."""
        return -1 if self.scale == "error" else 1

    def show(self, *values: float) -> str:
        """A score, or an interval's two ends. An error is in the target's units, of any size."""
        plain = self.scale != "error" and max(map(abs, values)) < 10
        return " to ".join(f"{value:z.3f}" if plain else rounded(value) for value in values)


_METRICS = (
    Metric("accuracy", "accuracy", "the share of rows predicted right", True, "share", _accuracy),
    Metric(
        "balanced_accuracy", "balanced accuracy", "each class counts equally", True, "share",
        _balanced_accuracy,
    ),
    Metric("auc", "AUC", "0.5 is chance, 1 ranks every row right", True, "share", _auc),
    Metric("log_loss", "log loss", "lower is better", True, "error", _log_loss),
    Metric("f1", "F1", "precision and recall in one; 1 is perfect", True, "share", _f1),
    Metric("r2", "R²", "0 is no better than the mean, 1 is perfect", False, "fit", _r2),
    Metric("rmse", "RMSE", "root mean squared error; lower is better", False, "error", _rmse),
    Metric("mae", "MAE", "mean absolute error; lower is better", False, "error", _mae),
)  # fmt: skip
METRICS = {metric.name: metric for metric in _METRICS}


def default_metric(classify: bool) -> str:
    """What an estimator's own ``score`` measures."""
    return "accuracy" if classify else "r2"


def metric_named(name: str, classify: bool | None = None) -> Metric:
    """Look up a metric, in any case and with any separator, and check that it suits the task."""
    key = str(name).casefold().replace("-", "_").replace(" ", "_").replace("²", "2")
    key = {"roc_auc": "auc", "logloss": "log_loss"}.get(key, key)
    fitting = [metric.name for metric in METRICS.values() if classify in (None, metric.for_classes)]
    require(key in METRICS, f"There is no metric {name!r}. {suggestion(key, fitting)}")
    task = "classification" if classify else "regression"
    require(key in fitting, f"The metric {key!r} does not suit {task}. Use {', '.join(fitting)}.")
    return METRICS[key]
