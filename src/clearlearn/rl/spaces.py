"""Gymnasium's observation spaces as the axes of a table. Gymnasium itself is not imported."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from clearlearn.core.errors import InputError, require
from clearlearn.rl.model import Axis, flattened
from clearlearn.rl.transitions import as_floats

MOST_VALUES = 50_000_000
_MOST_AXES = 32
_UNBOUNDED = 1e30  # some environments write the largest float32 for "no bound"
_PROBE_STEPS = 2000


def actions_of(env: Any) -> tuple[int, int]:
    """The first action, and how many there are."""
    space = env.action_space
    discrete = hasattr(space, "n") and hasattr(space, "start")
    require(
        discrete, f"Actions must be Discrete, not {space}. Wrap the environment to make them so."
    )
    return int(space.start), int(space.n)


def axes_of(env: Any, bins: Any, random: np.random.Generator) -> tuple[Axis, ...]:
    """An axis for each number in an observation. ``bins`` is a count or edges, or one per axis."""
    ranges = list(_ranges(env.observation_space))
    given = [bins] * len(ranges) if isinstance(bins, Integral) else bins
    fits = isinstance(given, list | tuple | np.ndarray) and len(given) == len(ranges)
    require(fits, f"bins must be a count, or a count or edges for each of {len(ranges)} numbers.")
    unbounded = any(max(-low, high) > _UNBOUNDED for low, high, _ in ranges)
    seen = _probe(env, random) if unbounded else np.zeros((len(ranges), 2))
    axes = tuple(map(_axis, ranges, seen, given))
    size = math.prod(axis.size for axis in axes) * actions_of(env)[1]
    require(size <= MOST_VALUES, f"The table would hold {size:,} values. Use fewer bins or states.")
    return axes


def same_space(env: Any, axes: tuple[Axis, ...]) -> bool:
    ranges = list(_ranges(env.observation_space))
    return len(ranges) == len(axes) and all(
        axis.edges or (low, high - low + 1) == (axis.first, axis.size)
        for axis, (low, high, _) in zip(axes, ranges, strict=True)
    )


def _ranges(space: Any) -> Iterator[tuple[float, float, bool]]:
    """Each number's least and greatest value, and whether it is a label that cannot be binned."""
    if hasattr(space, "spaces") and type(space).__name__ != "OneOf":
        parts = space.spaces
        for part in [parts[key] for key in sorted(parts)] if isinstance(parts, Mapping) else parts:
            yield from _ranges(part)
        return
    if hasattr(space, "low"):
        low, high = space.low, space.high
    elif hasattr(space, "start"):
        low, high = space.start, space.start + getattr(space, "nvec", getattr(space, "n", 0)) - 1
    elif hasattr(space, "n"):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    else:
        raise InputError(f"Observations must be discrete, a tuple or a box, not {space}.")
    few = np.size(low) <= _MOST_AXES
    require(few, f"Observations of {np.size(low):,} numbers do not fit a table. Summarise them.")
    for least, most in zip(np.ravel(low).tolist(), np.ravel(high).tolist(), strict=True):
        yield least, most, not hasattr(space, "low")


def _axis(bounds: tuple[float, float, bool], seen: Any, bins: Any) -> Axis:
    low, high, is_label = bounds
    if is_label or (isinstance(low, int) and isinstance(bins, Integral) and high - low < 100):
        return Axis(int(high - low + 1), int(low))
    if isinstance(bins, Integral):
        require(2 <= int(bins) <= 100_000, f"bins must be from 2 to 100,000, not {bins}.")
        low, high = seen[0] if low < -_UNBOUNDED else low, seen[1] if high > _UNBOUNDED else high
        bins = np.linspace(low, high, int(bins) + 1)[1:-1]
    edges = np.unique(as_floats("bins", bins))
    require(len(edges) and np.isfinite(edges).all(), "The edges in bins must be finite numbers.")
    return Axis(len(edges) + 1, 0, tuple(edges.tolist()))


def _probe(env: Any, random: np.random.Generator) -> Any:
    """The range of each number under random play, for a box that states no bounds."""
    first, count = actions_of(env)
    seen = [flattened(env.reset(seed=int(random.integers(2**31)))[0])]
    for action in random.integers(count, size=_PROBE_STEPS).tolist():
        observation, _, terminated, truncated, _ = env.step(first + action)
        seen.append(flattened(env.reset()[0] if terminated or truncated else observation))
    return np.quantile(seen, [0.005, 0.995], axis=0).T
