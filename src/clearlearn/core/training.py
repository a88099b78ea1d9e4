"""Everything that a supervised learner is given, checked and encoded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.schema import Encoded
from clearlearn.core.target import (
    Target,
    learn_classes,
    learn_values,
    positions_in,
    row_weights,
    with_class_weights,
)


@dataclass(frozen=True)
class Training:
    """Training rows. ``y`` holds class codes or values; no weight is zero.

    ``repeats`` is how many rows each row stands for. Whole-number sample weights are repeats;
    other weights, and class weights, change a row's importance but not its count. Where the two
    are the same, ``weights is repeats``.
    """

    data: Encoded
    target: Target
    y: np.ndarray
    weights: Floats | None = None
    repeats: Floats | None = None
    groups: np.ndarray | None = None
    given_rows: Indices | None = None  # where rows of zero weight were dropped: the rest's places

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return len(self.target.labels)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices) -> "Training":
        weights, repeats, groups = (
            None if part is None else part[rows]
            for part in (self.weights, self.repeats, self.groups)
        )
        repeats = weights if self.weights is self.repeats else repeats
        return Training(self.data[rows], self.target, self.y[rows], weights, repeats, groups, rows)


def training_set(
    X: Any,
    y: Any,
    classify: bool,
    sample_weight: Any = None,
    class_weight: Any = None,
    groups: Any = None,
    known: Target | None = None,
) -> Training:
    """Check and encode the arguments of ``fit``. With ``known``, y may hold only its classes."""
    data = gate.learn(X)
    target, values = learn_classes(y, len(data)) if classify else learn_values(y, len(data))
    if known is not None:
        target, values = (
            known,
            positions_in(known, target)[values.astype(np.int64)] if classify else values,
        )
    given = row_weights(sample_weight, len(data))
    repeats = given if given is not None and (given == np.rint(given)).all() else None
    weights = with_class_weights(given, class_weight, target, values)  # type: ignore[arg-type]
    if groups is not None:
        groups = np.asarray(groups)
        require(groups.shape == (len(data),), "groups must hold one value for each row of X.")
    training = Training(data, target, values, weights, repeats, groups)
    return training if weights is None or weights.all() else training[np.flatnonzero(weights)]
