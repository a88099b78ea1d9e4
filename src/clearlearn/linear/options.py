"""A linear estimator's parameters, once they are checked."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Options:
    penalty: float | None  # None: choose it by cross-validation
    l1_ratio: float
    standardize: bool
    intercept: bool
    solver: str
    learning_rate: float | None
    tolerance: float
    most_steps: int
    robust: bool
    firth: bool
    cv: Any
    seed: int

    @property
    def descends(self) -> bool:
        return self.solver in ("gd", "sgd")

    @property
    def sparsifies(self) -> bool:
        return self.l1_ratio > 0 and self.penalty != 0

    @property
    def raw_steps(self) -> bool:
        """Whether descent moves the user's own coefficients, as in the textbook."""
        return self.learning_rate is not None and not self.standardize
