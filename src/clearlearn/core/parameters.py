"""Checks of a learner's parameters, so that every family words a bad one in the same way."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from clearlearn.core.errors import InputError


def number(name: str, value: Any, least: float, most: float = np.inf) -> float:
    """A finite number in a range."""
    if not (isinstance(value, Real) and least <= float(value) <= most and value < np.inf):
        raise InputError(f"{name} must be a number {_range(least, most)}, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: float = np.inf) -> int:
    """A whole number in a range. 1e6 counts as one."""
    if not (isinstance(value, Real) and least <= float(value) <= most and float(value) % 1 == 0):
        raise InputError(f"{name} must be a whole number {_range(least, most)}, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def option(name: str, value: Any, choices: Iterable[Any]) -> Any:
    """One of some choices."""
    allowed = list(choices)
    if isinstance(value, np.ndarray) or value not in allowed:
        raise InputError(f"{name} must be one of {allowed}, not {value!r}.")
    return value


def seed_of(random_state: Any) -> int:
    """A whole number from any of scikit-learn's forms of a seed. None is 0, so runs repeat."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return int(random_state or 0) % 2**32
    raise InputError(f"The seed must be a whole number of 0 or more, not {random_state!r}.")


def generator(random_state: Any, *use: int) -> np.random.Generator:
    """Random numbers from a seed. Each ``use`` gets its own; no use is the same as use 0."""
    return np.random.default_rng([seed_of(random_state), *use])


def _range(least: float, most: float) -> str:
    return f"from {least:,} to {most:,}" if most < np.inf else f"of {least:,} or more"
