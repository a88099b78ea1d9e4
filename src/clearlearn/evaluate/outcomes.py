"""What models made of rows that they had not seen, in the form that metrics take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target


class Answers(NamedTuple):
    """One model's predictions. A class is its position among the sorted labels."""

    predicted: np.ndarray
    probabilities: Floats | None = None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Predictions beside the truth, one fold after another. Classes are positions."""

    truth: np.ndarray
    predicted: np.ndarray
    fold: Indices
    probabilities: Floats | None = None  # rows × classes
    n_classes: int = 0
    positive: int = 1

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcomes":
        p = None if self.probabilities is None else self.probabilities[rows]
        parts = self.truth[rows], self.predicted[rows], self.fold[rows]
        return Outcomes(*parts, p, self.n_classes, self.positive)


def answers_of(model: Any, X: Any, target: Target) -> Answers:
    """A class that the model never saw has probability 0."""
    if not target.labels:
        return Answers(np.ravel(model.predict(X)).astype(np.float64))
    p = None
    if hasattr(model, "predict_proba"):
        own = model.predict_proba(X)
        p = np.zeros((len(own), len(target.labels)))
        p[:, np.searchsorted(target.classes, model.classes_)] = own
        if isinstance(X, Encoded):  # our models predict the likeliest class
            return Answers(p.argmax(axis=1), p)
    return Answers(np.searchsorted(target.classes, np.ravel(model.predict(X))), p)


def pooled(folds: Sequence[Answers], truth: np.ndarray, target: Target) -> Outcomes:
    """``truth`` holds the tested rows of one fold after another."""
    predicted, p = zip(*folds, strict=True)
    return Outcomes(
        truth,
        np.concatenate(predicted),
        np.repeat(np.arange(len(folds)), list(map(len, predicted))),
        None if p[0] is None else np.concatenate(p),
        len(target.labels),
        1 if target.positive is None else target.positive,
    )
