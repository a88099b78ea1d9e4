"""The problem behind both SVC and SVR, with one coefficient β per row:

    minimise ½ βᵀKβ − yᵀβ + ε‖β‖₁   subject to   low ≤ β ≤ high and Σβ = 0.

For classes, y is ±1, ε is 0, and β = yα lies between 0 and yC. For regression it lies within ±C.
A row's score is (Kβ)ᵢ + b, and its residual is yᵢ − (Kβ)ᵢ.

Raising βᵢ gains its residual (∓ ε) per unit, and lowering βⱼ costs its own. β is optimal when no
gain exceeds any cost; the largest excess is the violation, which ``tol`` bounds as in LIBSVM.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask

_ONE = np.zeros(1, np.int64)


@dataclass(frozen=True, eq=False)
class Dual:
    y: Floats
    low: Floats
    high: Floats
    epsilon: float
    tol: float

    @classmethod
    def of_classes(cls, positive: Mask, costs: Floats, tol: float) -> "Dual":
        high = costs * positive
        return cls(positive * 2.0 - 1, high - costs, high, 0.0, max(tol, 1e-12))

    def __getitem__(self, rows: slice | Indices) -> "Dual":
        return Dual(self.y[rows], self.low[rows], self.high[rows], self.epsilon, self.tol)

    def rates(self, beta: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The gain of raising each β and the cost of lowering it: ∓∞ where a bound forbids it."""
        gain = cost = residual
        if self.epsilon:
            gain = residual + np.where(beta < 0, self.epsilon, -self.epsilon)
            cost = residual + np.where(beta > 0, -self.epsilon, self.epsilon)
        return np.where(beta < self.high, gain, -np.inf), np.where(beta > self.low, cost, np.inf)

    def objectives(self, beta: Floats, residual: Floats, starts: Indices = _ONE) -> Floats:
        """Several problems may lie end to end, each from one of the ``starts``."""
        terms = self.epsilon * np.abs(beta) - beta * (self.y + residual) / 2
        return np.add.reduceat(terms, starts)

    def intercepts(self, beta: Floats, residual: Floats, starts: Indices = _ONE) -> Floats:
        """What the free rows ask for or, with none, the middle of what the others allow."""
        gain, cost = self.rates(beta, residual)
        free = gain == cost
        counts = np.add.reduceat(free, starts, dtype=np.int64)
        asked = np.add.reduceat(np.where(free, gain, 0), starts) / np.maximum(counts, 1)
        if counts.all():
            return asked
        with np.errstate(invalid="ignore"):
            middle = (np.maximum.reduceat(gain, starts) + np.minimum.reduceat(cost, starts)) / 2
        return np.where(counts, asked, middle)


@dataclass(frozen=True, eq=False)
class Solution:
    beta: Floats
    intercept: float
    scores: Floats
    objective: float
    steps: int
    converged: bool
    weights: Floats | None = None  # Σ β z, where the solver knows it better than that sum does


class Machine(NamedTuple):
    """What is kept of a solution."""

    rows: Indices  # its support vectors
    beta: Floats
    bias: float
    weights: Floats  # empty unless the kernel is linear
    slopes: Floats | tuple[float, float]
    objective: float
    steps: int
    converged: bool
