"""log P(value | class) for each kind of column, where a missing value gives 0.

Values come as features × rows. ``parts`` is the definition, as classes × features × rows, and
``total`` is its sum over the features, by matrix products. ``complete`` values have no gaps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks
from clearlearn.core.matrices import gaps_to_zero, shifted
from clearlearn.probability.discrete import Bernoulli
from clearlearn.probability.normal import Normal

_CELLS_PER_BLOCK = 2**16
_FARTHEST = 1000  # of its deviations, from a class's mean to the middle of all the means


@dataclass(frozen=True, eq=False)
class Bells:
    """The normal features, with a distribution of classes × features."""

    features: Indices
    normal: Normal

    def parts(self, values: Floats) -> Floats:
        normal = Normal(self.normal.mu[..., None], self.normal.sigma[..., None])
        with np.errstate(over="ignore"):
            return np.where(np.isnan(values), 0, normal.logpdf(values))

    def total(self, values: Floats, complete: bool) -> Floats:
        """The log density is a x² + b x + c, unless those terms would cancel or overflow."""
        if self._quadratic is not None:
            middle, a, b, c = self._quadratic
            x = shifted(values.T, middle).T
            total = c.sum(axis=1, keepdims=True) if complete else c @ (1.0 - gaps_to_zero(x))
            with np.errstate(over="ignore", invalid="ignore"):
                total = total + b @ x
                total += a @ np.square(x, out=x)
            if np.isfinite(total).all():
                return total
        blocks = row_blocks(values.shape[1], _CELLS_PER_BLOCK // self.normal.mu.size)
        return np.hstack([self.parts(values[:, rows]).sum(axis=1) for rows in blocks])

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats, Floats, Floats] | None:
        mean, spread = self.normal.mu, self.normal.sigma
        middle = mean.mean(axis=0)
        offset = (mean - middle) / spread
        if np.abs(offset).max() > _FARTHEST or spread.min() < 1e-150:
            return None
        return middle, -0.5 / spread**2, offset / spread, self.normal.logpdf(middle)


@dataclass(frozen=True, eq=False)
class Coins:
    """The features of two values. A value counts as the nearer of them."""

    features: Indices
    low: Floats
    high: Floats
    bernoulli: Bernoulli  # classes × features: the chance of ``high``

    def parts(self, values: Floats) -> Floats:
        middle, low, high = self._sides
        return low[..., None] * (values <= middle) + high[..., None] * (values > middle)

    def total(self, values: Floats, complete: bool) -> Floats:
        middle, low, high = self._sides
        return low @ (1.0 * (values <= middle)) + high @ (1.0 * (values > middle))

    @cached_property
    def _sides(self) -> tuple[Floats, Floats, Floats]:
        middle = self.low / 2 + self.high / 2
        return middle[:, None], self.bernoulli.logpmf(0), self.bernoulli.logpmf(1)
