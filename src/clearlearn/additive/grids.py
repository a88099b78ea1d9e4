"""Training rows as bins: the axes of the tables that boosting fills in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clearlearn.additive.terms import Axis
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.binning import Sketch, search
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.training import Training

MOST_BINS = 2**16 - 1  # so that a bin, or a cell, fits 16 bits

_ROWS_PER_BLOCK = 2**17
_NO_CUTS, _NO_LEVELS = np.zeros(0), np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Column:
    """One feature in bins."""

    axis: Axis
    bins: np.ndarray  # of each row
    weights: Floats  # of each bin
    means: Floats  # of each bin's values, on any scale

    @classmethod
    def of(cls, training: Training, feature: int, most_bins: int) -> "Column":
        values = np.ascontiguousarray(training.data.matrix[:, feature])
        n_levels, weights = training.data.schema.n_levels[feature], training.weights
        if n_levels:
            axis = Axis(0, _NO_CUTS, _level_bins(values, weights, n_levels))
        else:
            (sketch,) = summed(
                lambda rows: (Sketch.of(values[rows], None if weights is None else weights[rows]),),
                row_blocks(len(values), _ROWS_PER_BLOCK),
            )
            axis = Axis(0, sketch.cuts(most_bins), _NO_LEVELS)
        bins = axis.bins_of(values[:, None], search)
        totals = np.bincount(bins, weights, axis.n_bins).astype(np.float64)
        means = np.zeros(axis.n_bins) if n_levels else _means(sketch, axis)
        return cls(replace(axis, feature=feature), bins.astype(np.uint16), totals, means)

    @property
    def varies(self) -> bool:
        return bool(np.count_nonzero(self.weights) > 1)

    @cached_property
    def places(self) -> Floats:
        """Each bin's standardised value, its standardised rank, and their mean. Missing is 0."""
        shares = self.weights[1:] / self.weights[1:].sum()
        both = np.array([self.means[1:], np.cumsum(shares) - shares / 2])
        both -= both[:, :1]
        both -= (both @ shares)[:, None]
        places = np.zeros((3, len(self.weights)))
        places[:2, 1:] = both / np.sqrt(both**2 @ shares + 1e-300)[:, None]
        places[2] = places[:2].mean(axis=0)
        return places

    def coarse(self, most_bins: int) -> "Column":
        """The same with neighbouring bins merged."""
        gaps = Sketch(self.means[1:], self.weights[1:]).gaps(most_bins)
        merged = np.append(0, np.searchsorted(gaps, np.arange(self.axis.n_bins - 1)) + 1)
        return self._regrouped(merged, self.means)

    def ordered(self, effects: Floats, least_share: float, most_levels: int) -> "Column":
        """A category with its commonest levels in order of their effects, and the rest as one.

        Ordering the rare levels too would hand the held-out rows' targets to a pair.
        """
        if not self.axis.is_category:
            return self
        rarity = np.argsort(np.argsort(-self.weights[1:], stable=True))
        common = int(np.sum(self.weights[1:] >= least_share * self.weights.sum()))
        pooled = np.minimum(rarity, min(common, most_levels - 1))
        means = _mean_by(pooled, effects[1:], self.weights[1:]).round(9)
        merged = np.append(0, np.argsort(np.argsort(means, stable=True))[pooled] + 1)
        return self._regrouped(merged, merged)

    def _regrouped(self, merged: Indices, means: np.ndarray) -> "Column":
        bins = merged.astype(np.uint16).take(self.bins)
        weights = np.bincount(merged, self.weights).astype(np.float64)
        means = _mean_by(merged, means, self.weights)
        return Column(self.axis.regrouped(merged), bins, weights, means)


Grid = tuple[Column, ...]  # the one or two columns of a term


def shape_of(grid: Grid) -> tuple[int, ...]:
    return tuple(column.axis.n_bins for column in grid)


def cells_of(grid: Grid) -> np.ndarray:
    """Each row's place in the flattened table."""
    return grid[0].bins if len(grid) == 1 else grid[0].bins * grid[1].axis.n_bins + grid[1].bins


def _level_bins(codes: Floats, weights: Floats | None, n_levels: int) -> Codes:
    """A level with no training rows counts as missing. Past the limit, the rarest share a bin."""
    totals = np.bincount(np.nan_to_num(codes + 1).astype(np.int64), weights, n_levels + 1)[1:]
    own = totals > 0
    own[np.argsort(-totals, stable=True)[MOST_BINS - 2 :]] = False
    return (np.where(own, np.cumsum(own), own.sum() + 1) * (totals > 0)).astype(np.int32)


def _means(sketch: Sketch, axis: Axis) -> Floats:
    """Scaled to run from 0 to 1, so that no offset or unit can cost digits."""
    shifted = sketch.values / 2 - sketch.values[:1] / 2
    scaled = shifted / (shifted.max(initial=0) or 1)
    means = _mean_by(axis.bins_of(sketch.values[:, None]), scaled, sketch.weights)
    return np.maximum.accumulate(means)


def _mean_by(groups: Indices, values: np.ndarray, weights: Floats) -> Floats:
    totals = np.bincount(groups, weights)
    return np.bincount(groups, weights * values) / np.where(totals > 0, totals, 1)
