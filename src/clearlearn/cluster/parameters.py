"""Checks of the parameters and weights that the unsupervised estimators take."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.core.parameters import option, whole
from clearlearn.core.training import Training


def counting_weights(training: Training) -> Floats | None:
    """Weights that add up to the number of rows that they stand for."""
    weights = training.weights
    return weights if weights is None or training.repeats is not None else weights / weights.mean()


def count_or_auto(name: str, value: Any, n_rows: int | None = None) -> int | None:
    """A whole number, or None for "auto"."""
    if isinstance(value, str) and option(name, value, ["auto"]):
        return None
    count = whole(name, value)
    enough = n_rows is None or count <= n_rows
    require(enough, f"{name}={count} is more than the rows (n_samples={n_rows}). Ask for fewer.")
    return count


def given_array(name: str, value: Any, shape: tuple[int | None, ...]) -> Floats:
    """A parameter that must be an array of finite numbers."""
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    require(array.shape == shape, f"{name} must have the shape {shape}, not {array.shape}.")
    require(np.isfinite(array).all(), f"{name} must be finite.")
    return array
