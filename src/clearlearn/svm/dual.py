"""The problem behind both SVC and SVR, with one coefficient β per row:

    minimise ½ βᵀKβ − yᵀβ + ε‖β‖₁   subject to   low ≤ β ≤ high and Σβ = 0.

For classes, y is ±1, ε is 0, and β = yα lies between 0 and yC. For regression it lies within ±C.
A row's score is (Kβ)ᵢ + b, and its residual is yᵢ − (Kβ)ᵢ.

Raising βᵢ gains its residual (∓ ε) per unit, and lowering βⱼ costs its own. β is optimal when no
gain exceeds any cost; the largest excess is the violation, which ``tol`` bounds as in LIBSVM.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Dual:
    y: Floats
    low: Floats
    high: Floats
    epsilon: float
    tol: float

    def __getitem__(self, rows: Indices) -> "Dual":
        return Dual(self.y[rows], self.low[rows], self.high[rows], self.epsilon, self.tol)

    def rates(self, beta: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The gain of raising each β and the cost of lowering it: ∓∞ where a bound forbids it."""
        gain = cost = residual
        if self.epsilon:
            gain = residual + np.where(beta < 0, self.epsilon, -self.epsilon)
            cost = residual + np.where(beta > 0, -self.epsilon, self.epsilon)
        return np.where(beta < self.high, gain, -np.inf), np.where(beta > self.low, cost, np.inf)

    def objective(self, beta: Floats, residual: Floats) -> float:
        return float(self.epsilon * np.abs(beta).sum() - beta @ (self.y + residual) / 2)

    def intercept(self, beta: Floats, residual: Floats) -> float:
        """What the free rows ask for or, with none, the middle of what the others allow."""
        gain, cost = self.rates(beta, residual)
        free = gain[gain == cost]
        return float(free.sum() / len(free) if len(free) else (gain.max() + cost.min()) / 2)


@dataclass(frozen=True, eq=False)
class Solution:
    beta: Floats
    intercept: float
    scores: Floats
    objective: float
    steps: int
    converged: bool
    weights: Floats | None = None  # Σ β z, where the solver knows it better than that sum does
