"""Weighted means and squared deviations that merge: ``Moments.of(a) + Moments.of(b)``.

Deviations are taken from the mean, never from zero, so values far from zero lose no digits. The
merge is the pairwise update of Chan, Golub and LeVeque.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """Each column on its own. The three arrays have one shape, which may be any shape."""

    weight: Floats
    mean: Floats
    squares: Floats  # Σ w (x − mean)²

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> "Moments":
        """Summarise along the first axis. NaN is skipped; an empty column has weight and mean 0."""
        seen = ~np.isnan(values)
        shares = seen if weights is None else (seen.T * weights).T
        filled = np.where(seen, values, 0.0)
        weight = shares.sum(axis=0, dtype=np.float64)
        mean = _ratio((shares * filled).sum(axis=0), weight)
        # A second pass removes the rounding of the first, so a constant column has no spread.
        mean = mean + _ratio((shares * (filled - mean)).sum(axis=0), weight)
        return cls(weight, mean, (shares * (filled - mean) ** 2).sum(axis=0))

    @property
    def variance(self) -> Floats:
        """The maximum-likelihood variance, which divides by the weight."""
        return _ratio(self.squares, self.weight)

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share, step = _ratio(other.weight, weight), other.mean - self.mean
        between = self.weight * share * step * step
        return Moments(weight, self.mean + share * step, self.squares + other.squares + between)


@dataclass(frozen=True, eq=False)
class JointMoments:
    """Columns together, from rows with no gaps."""

    weight: float
    mean: Floats
    scatter: Floats  # Σ w (x − mean)(x − mean)ᵀ

    @classmethod
    def of(cls, rows: Floats, weights: Floats | None = None) -> "JointMoments":
        weights = np.ones(len(rows)) if weights is None else weights
        weight = float(weights.sum())
        mean = _ratio(weights @ rows, weight)
        mean = mean + _ratio(weights @ (rows - mean), weight)
        deviations = (rows - mean) * np.sqrt(weights)[:, None]
        return cls(weight, mean, deviations.T @ deviations)

    @property
    def covariance(self) -> Floats:
        """The maximum-likelihood covariance, which divides by the weight."""
        return _ratio(self.scatter, self.weight)


def _ratio(total: Floats | float, weight: Floats | float) -> Floats:
    return total / np.where(weight > 0, weight, 1.0)
