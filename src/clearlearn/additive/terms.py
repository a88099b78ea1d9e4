"""The parts of an additive model: lookup tables over the bins of one or two features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.schema import Schema

MISSING = 0  # the bin


@dataclass(frozen=True, eq=False)
class Axis:
    """How one feature's values fall into bins. Bin 0 holds missing values and unseen levels.

    A number or flag x is in bin 1 if ``x <= cuts[0]``, in bin 2 if ``cuts[0] < x <= cuts[1]``, and
    so on. A category has no cuts: its level k is in bin ``level_bins[k]``.
    """

    feature: int
    cuts: Floats
    level_bins: Codes

    @property
    def is_category(self) -> bool:
        return len(self.level_bins) > 0

    @cached_property
    def n_bins(self) -> int:
        return int(self.level_bins.max()) + 1 if self.is_category else len(self.cuts) + 2

    def bins_of(self, matrix: Floats, search: Any = np.searchsorted) -> Indices:
        values = matrix[:, self.feature]
        known = values == values
        if self.is_category:
            return self.level_bins[np.where(known, values, 0).astype(np.int64)] * known
        return (search(self.cuts, values) + 1) * known

    def regrouped(self, merged: Indices) -> "Axis":
        """With each bin b moved to ``merged[b]``. A number's bins must stay in order."""
        if self.is_category:
            return replace(self, level_bins=merged[self.level_bins].astype(np.int32))
        return replace(self, cuts=self.cuts[np.diff(merged[1:]) > 0])

    def check(self, schema: Schema) -> None:
        require(0 <= self.feature < len(schema.features), "a term names no column")
        levels = (schema.n_levels[self.feature],)
        require(self.level_bins.shape == levels, "a term's levels are misshapen")
        require(self.cuts.ndim == 1 and not (self.is_category and self.cuts.size), "bad cuts")
        require(np.isfinite(self.cuts).all() and (self.cuts[1:] > self.cuts[:-1]).all(), "bad cuts")
        require((self.level_bins >= 0).all(), "a level has no bin")


@dataclass(frozen=True, eq=False)
class Term:
    """What one feature, or a pair, adds to the score. Its mean over the training rows is 0."""

    axes: tuple[Axis, ...]
    values: Floats  # outputs × bins, or outputs × bins of the first axis × bins of the second
    shares: Floats  # of the training weight, in each bin or cell

    @cached_property
    def importance(self) -> float:
        """The standard deviation of its part of the score; with many classes, the largest."""
        largest = np.abs(self.values).max() or 1.0
        squares = (self.values / largest).reshape(len(self.values), -1) ** 2
        return float(largest * np.sqrt((squares @ self.shares.ravel()).max()))

    def name(self, schema: Schema) -> str:
        return " × ".join(schema.features[axis.feature].name for axis in self.axes)

    def in_column_order(self) -> "Term":
        if self.axes[0].feature <= self.axes[-1].feature:
            return self
        return Term(self.axes[::-1], self.values.mT.copy(), self.shares.T.copy())

    def parts(self, matrix: Floats) -> Floats:
        """Outputs × rows."""
        bins = tuple(axis.bins_of(matrix) for axis in self.axes)
        return self.values[:, bins[0]] if len(bins) == 1 else self.values[:, bins[0], bins[1]]

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(len(self.axes) in (1, 2), "a term has too few or too many columns")
        for axis in self.axes:
            axis.check(schema)
        shape = tuple(axis.n_bins for axis in self.axes)
        require(self.values.shape == (n_outputs, *shape), "a term's values are misshapen")
        require(self.shares.shape == shape, "a term's shares are misshapen")
        require(np.isfinite(self.values).all(), "a term is not finite")
        require(((self.shares >= 0) & (self.shares < 1.001)).all(), "a share is out of range")
        require(self.shares.any(), "a term has no rows")
