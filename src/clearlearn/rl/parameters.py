"""Parameters of the learners, with scikit-learn's two methods but without its import time."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Generic, Self, TypeVar

import numpy as np

from clearlearn.core.errors import require

Learnt = TypeVar("Learnt")


def share(name: str, value: Any) -> float:
    """A parameter that must lie from 0 to 1."""
    valid = isinstance(value, Real) and 0 <= float(value) <= 1
    require(valid, f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: int = 10**15) -> int:
    """A parameter that must be a whole number in a range. 1e6 counts as one."""
    valid = isinstance(value, Real) and least <= float(value) <= most and float(value).is_integer()
    bound = f"from {least} to {most:,}" if most < 10**15 else f"of {least} or more"
    require(valid, f"{name} must be a whole number {bound}, not {value!r}.")
    return int(value)


def generator(seed: Any, *stream: int) -> np.random.Generator:
    """Random numbers for one use of a seed. With no seed, every run gets the same ones."""
    valid = seed is None or (isinstance(seed, Integral) and int(seed) >= 0)
    require(valid, f"The seed must be a whole number of 0 or more, not {seed!r}.")
    return np.random.default_rng([seed or 0, *stream])


@dataclass(eq=False)
class Agent(Generic[Learnt]):
    """The fields of a subclass are its parameters. All that it learns is in ``model_``."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            require(name in self.get_params(), f"{type(self).__name__} has no parameter {name!r}.")
            setattr(self, name, value)
        return self

    def explain(self) -> Any:
        """What was learnt, as data that prints well."""
        return self._fitted.explain()  # type: ignore[attr-defined]

    @property
    def _fitted(self) -> Learnt:
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit.")
        return self.model_
