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
    _, of_x, of_both = _entropies(_codes(y), _codes(x))
    return max(0.0, of_both - of_x)


def information_gain(y: Any, x: Any) -> float:
    """H(y) − H(y | x).

    >>> information_gain(["yes", "yes", "no", "no"], ["sun", "sun", "rain", "rain"])
    1.0
    """
    return gain_of_codes(_codes(y), _codes(x))


def gain_of_codes(y: Indices, x: Indices) -> float:
    """The information gain between two columns of whole numbers from 0."""
    of_y, of_x, of_both = _entropies(y, x)
    return max(0.0, of_y - max(0.0, of_both - of_x))


def entropy_of_shares(shares: Floats) -> Floats:
    """The entropy of probabilities that run along the last axis."""
    logs = np.log2(shares, out=np.zeros(shares.shape), where=shares > 0)
    return 0.0 - np.einsum("...k,...k->...", shares, logs)


def entropy_of_codes(codes: Indices) -> float:
    """The entropy of a column of whole numbers from 0."""
    return float(entropy_of_shares(_counted(codes)[1] / len(codes)))


def _entropies(y: Indices, x: Indices) -> list[float]:
    """H(y), H(x) and H(x, y), from one count of the pairs."""
    require(len(y) == len(x), f"y has {len(y)} values, but x has {len(x)}.")
    width = y.max() + 1
    pairs, counts = _counted(x * width + y)
    tables = np.bincount(pairs % width, counts), np.bincount(pairs // width, counts), counts
    return [float(entropy_of_shares(table / len(y))) for table in tables]


def _counted(codes: Indices) -> tuple[Indices, Indices]:
    if codes.max() >= 4 * len(codes):
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    return np.flatnonzero(counts), counts[counts > 0]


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
