"""Checks of the parameters and weights that the unsupervised estimators take."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.training import Training


def counting_weights(training: Training) -> Floats | None:
    """Weights that add up to the number of rows that they stand for."""
    weights = training.weights
    return weights if weights is None or training.repeats is not None else weights / weights.mean()


def whole_number(estimator: Unsupervised[Any], name: str) -> int:
    value = estimator._limit(name, 1)
    if value is None:
        raise InputError(f"{name} must be a whole number of 1 or more, not None.")
    return value


def count_or_auto(estimator: Unsupervised[Any], name: str, n_rows: int | None = None) -> int | None:
    """A whole number, or None for "auto"."""
    if isinstance(getattr(estimator, name), str):
        estimator._option(name, ["auto"])
        return None
    count = whole_number(estimator, name)
    enough = n_rows is None or count <= n_rows
    require(enough, f"{name}={count} is more than the rows (n_samples={n_rows}). Ask for fewer.")
    return count


def given_array(estimator: Any, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A parameter that must be an array of finite numbers."""
    try:
        array = np.array(getattr(estimator, name), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    require(array.shape == shape, f"{name} must have the shape {shape}, not {array.shape}.")
    require(np.isfinite(array).all(), f"{name} must be finite.")
    return array
