"""Entropy and information gain, in bits. Missing values count as one more value."""

from numbers import Real
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require


def entropy(y: Any) -> float:
    """H(y) = −Σ p log₂ p over the values in ``y``.

    >>> entropy(["heads", "tails"])
    1.0
    """
    return entropy_of_codes(_codes(y))


def conditional_entropy(y: Any, x: Any) -> float:
    """H(y | x): the entropy that is left in ``y`` once ``x`` is known."""
    return _entropy_left(_codes(y), _codes(x))


def information_gain(y: Any, x: Any) -> float:
    """H(y) − H(y | x).

    >>> information_gain(["yes", "yes", "no", "no"], ["sun", "sun", "rain", "rain"])
    1.0
    """
    return gain_of_codes(_codes(y), _codes(x))


def gain_of_codes(y: Indices, x: Indices) -> float:
    """The information gain between two columns of whole numbers from 0."""
    return max(0.0, entropy_of_codes(y) - _entropy_left(y, x))


def entropy_of_shares(shares: Floats) -> Floats:
    """The entropy of probabilities that run along the last axis."""
    logs = np.log2(shares, out=np.zeros(shares.shape), where=shares > 0)
    return 0.0 - np.einsum("...k,...k->...", shares, logs)


def entropy_of_codes(codes: Indices) -> float:
    """The entropy of a column of whole numbers from 0."""
    dense = codes.max() < 4 * len(codes)
    counts = np.bincount(codes) if dense else np.unique(codes, return_counts=True)[1]
    return float(entropy_of_shares(counts / len(codes)))


def _entropy_left(y: Indices, x: Indices) -> float:
    require(len(y) == len(x), f"y has {len(y)} values, but x has {len(x)}.")
    return max(0.0, entropy_of_codes(x * (y.max() + 1) + y) - entropy_of_codes(x))


def _codes(values: Any) -> Indices:
    """Several columns count as one, whose values are their combinations."""
    table = np.asarray(values, None if hasattr(values, "dtype") else object)
    if table.ndim != 2 or not table.size:
        return levels_and_codes(table)[1]
    codes = np.column_stack([levels_and_codes(column)[1] for column in table.T])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def levels_and_codes(values: Any) -> tuple[list[Any], Indices]:
    """A column's distinct values in order, and each cell's place among them. Missing is None."""
    array = np.asarray(values, None if hasattr(values, "dtype") else object)
    require(array.ndim == 1 and len(array), "Give one column with at least one value.")
    if array.dtype != object:
        distinct, codes = np.unique(array, return_inverse=True)
        return [_or_none(value) for value in distinct.tolist()], codes
    seen: dict[Any, int] = {}
    codes = np.array([seen.setdefault(cell, len(seen)) for cell in array.tolist()])
    named = [_or_none(value) for value in seen]
    places = {level: k for k, level in enumerate(sorted(dict.fromkeys(named), key=_order))}
    return list(places), np.array([places[level] for level in named])[codes]


def _or_none(value: Any) -> Any:
    # NaN and NaT differ from themselves. Comparing pandas' NA gives NA, which is neither.
    same = value == value
    return value if same is True or same is np.True_ else None


def _order(level: Any) -> tuple[int, Any]:
    return (2, 0) if level is None else (0, level) if isinstance(level, Real) else (1, str(level))
