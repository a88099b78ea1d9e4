"""Entropy and information gain, in bits. Missing values count as one more value."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require


def entropy(y: Any) -> float:
    """H(y) = −Σ p log₂ p over the values in ``y``.

    >>> entropy(["heads", "tails"])
    1.0
    """
    return _entropy_of_codes(_codes(y))


def conditional_entropy(y: Any, x: Any) -> float:
    """H(y | x): the entropy that is left in ``y`` once ``x`` is known."""
    y_codes, x_codes = _codes(y), _codes(x)
    require(len(y_codes) == len(x_codes), f"y has {len(y_codes)} values, but x has {len(x_codes)}.")
    joint = _entropy_of_codes(x_codes * (y_codes.max() + 1) + y_codes)
    return max(0.0, joint - _entropy_of_codes(x_codes))


def information_gain(y: Any, x: Any) -> float:
    """H(y) − H(y | x).

    >>> information_gain(["yes", "yes", "no", "no"], ["sun", "sun", "rain", "rain"])
    1.0
    """
    return max(0.0, entropy(y) - conditional_entropy(y, x))


def entropy_of_shares(shares: Floats) -> Floats:
    """The entropy of probabilities that run along the last axis."""
    logs = np.log2(shares, out=np.zeros(shares.shape), where=shares > 0)
    return 0.0 - np.einsum("...k,...k->...", shares, logs)


def _entropy_of_codes(codes: Indices) -> float:
    return float(entropy_of_shares(np.unique(codes, return_counts=True)[1] / len(codes)))


def _codes(values: Any) -> Indices:
    array = np.asarray(values, None if hasattr(values, "dtype") else object)
    require(array.ndim == 1 and len(array), "Entropy needs one column with at least one value.")
    if array.dtype != object:
        return np.unique(array, return_inverse=True)[1]
    seen: dict[Any, int] = {}
    cells = (None if isinstance(v, float) and v != v else v for v in array.tolist())
    return np.array([seen.setdefault(cell, len(seen)) for cell in cells])
