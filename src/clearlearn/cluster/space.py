"""Encoded rows as points that a distance makes sense for.

A number is one coordinate, and a category has a 0-or-1 coordinate per level. Scaled, a number has
variance 1, so two different levels are as far apart as two rows typically are in a number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.cloud import Cloud, Points
from clearlearn.cluster.distances import Recipe
from clearlearn.cluster.profiles import Coordinate
from clearlearn.core.arrays import Codes, Floats, Mask
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, summed
from clearlearn.core.errors import require
from clearlearn.core.schema import Schema

_FEW_LEVELS, _RARE = 32, 0.01
_HELD_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Scaling:
    """A point is ``(clip(coordinates, lows, highs) − origin) · factors``, then times ``axes``."""

    lows: Floats
    highs: Floats
    origin: Floats
    factors: Floats
    axes: Floats | None = None  # coordinates × axes

    @classmethod
    def about(cls, origin: Floats) -> "Scaling":
        """A shift alone."""
        unlimited = np.full(len(origin), np.inf)
        return cls(-unlimited, unlimited, origin, np.ones(len(origin)))


@dataclass(frozen=True, eq=False)
class Space:
    """Per coordinate: its feature, its level (−1 for a number), its mean and its deviation."""

    sources: Codes
    levels: Codes
    means: Floats
    spreads: Floats
    scaling: Scaling | None = None

    @property
    def axes(self) -> Floats | None:
        return self.scaling.axes if self.scaling else None

    @property
    def width(self) -> int:
        """The length of a point."""
        return len(self.sources) if self.axes is None else self.axes.shape[1]

    @property
    def numeric(self) -> Mask:
        """Which parts of a point vary smoothly."""
        return self.levels < 0 if self.axes is None else np.ones(self.width, bool)

    @cached_property
    def recipe(self) -> Recipe | None:
        """How a row becomes its scaled coordinates. None if it is those already."""
        if self.scaling is None and self.levels.max() < 0:
            return None
        scaling = self.scaling or Scaling.about(np.zeros(len(self.sources)))
        parts = scaling.lows, scaling.highs, scaling.origin, scaling.factors
        return Recipe(*np.array([self.sources, self.levels]), *np.array(parts))

    def names(self, schema: Schema) -> list[Coordinate]:
        features = (schema.features[j] for j in self.sources)
        return [
            (feature.name, None if level < 0 else str(feature.decode(level)))
            for feature, level in zip(features, self.levels, strict=True)
        ]

    def scaled(self, matrix: Floats) -> Points:
        return Points(matrix, self.recipe)

    def points(self, matrix: Floats) -> Points:
        scaled = self.scaled(matrix)
        if (axes := self.axes) is None:
            return scaled
        with one_blas_thread():
            parts = parallel_map(lambda rows: _projected(scaled[rows], axes), scaled.blocks)
        return Points(np.concatenate(parts), None)

    def cloud(self, rows: Cloud) -> Cloud:
        """Encoded rows as points, which are made once if they are few."""
        if not self.recipe:
            return rows
        points = self.points(rows.matrix)
        if len(points) * points.width <= _HELD_CELLS:
            return Cloud.of(points[:], rows.weights)
        return Cloud.of(points.matrix, rows.weights, points.recipe)

    def place(self, coordinates: Floats) -> Floats:
        """As points, from a value for each coordinate in the user's units."""
        sources = np.arange(len(self.sources), dtype=np.int32)
        return replace(self, sources=sources, levels=np.full_like(sources, -1)).points(coordinates)[
            :
        ]

    def group_totals(self, matrix: Floats, weights: Floats, labels: Codes, k: int) -> Floats:
        """For ``group_means``. Those of several blocks add up."""
        points, means = replace(self, scaling=None).scaled(matrix), self.means.copy()

        def summarise(rows: slice) -> tuple[Floats]:
            totals = np.zeros((k, 2 * points.width + 2))
            distances.add_up(points[rows], weights[rows], labels[rows], means, totals)
            return (totals,)

        return summed(summarise, points.blocks)[0]

    def group_means(self, totals: Floats) -> Floats:
        """In the user's units. A cluster with no value at all takes the overall mean."""
        (sums, lacking), whole = np.split(totals[:, :-2], 2, axis=1), totals[:, -2:-1]
        return self.means + sums / np.where(whole > lacking, whole - lacking, np.inf)

    def check(self, schema: Schema) -> None:
        shape, scaling = self.sources.shape, self.scaling
        parts: list[np.ndarray] = [self.levels, self.means, self.spreads]
        parts += [scaling.lows, scaling.highs, scaling.origin, scaling.factors] if scaling else []
        require(len(shape) == 1 and all(p.shape == shape for p in parts), "coordinates are ragged")
        covered = np.array_equal(np.unique(self.sources), np.arange(len(schema.features)))
        counts = level_counts(schema)[self.sources] if covered else None
        known = (
            counts is not None
            and ((self.levels < counts) & ((self.levels < 0) == (counts == 0))).all()
        )
        require(
            known and (np.diff(self.sources)[self.levels[1:] < 0] == 1).all(), "no such coordinate"
        )
        plain = self.levels.max() >= 0 or np.array_equal(self.sources, np.unique(self.sources))
        require(
            plain and np.isfinite([self.means, self.spreads]).all(), "coordinates are malformed"
        )
        if scaling:
            axes = np.ones((*shape, 1)) if scaling.axes is None else scaling.axes
            require(axes.ndim == 2 and len(axes) == shape[0] and axes.size, "axes are misshapen")
            finite = np.isfinite([scaling.origin, scaling.factors]).all() & np.isfinite(axes).all()
            require(finite and (scaling.lows <= scaling.highs).all(), "the scaling is malformed")


def _projected(scaled: Floats, axes: Floats) -> Floats:
    gaps, squares = np.isnan(scaled), axes**2
    # Without this, a row with many gaps would shrink towards the middle.
    seen = 1 - gaps @ (squares / np.maximum(squares.sum(axis=0), 1e-300))
    return np.where(gaps, 0, scaled) @ axes / np.where(seen > 0.01, seen, np.nan)


def level_counts(schema: Schema) -> Codes:
    """Each feature's number of levels: 0 for a number, and 2 for a flag."""
    return np.where(schema.is_flag, 2, schema.n_levels).astype(np.int32)


def learn_space(schema: Schema, cloud: Cloud) -> Space:
    """The unscaled coordinates. In a column of many levels, those under 1% of rows get none."""
    counts = level_counts(schema)
    kept_levels = {}
    for j in np.flatnonzero(counts):
        totals = cloud.level_weights(int(j), counts[j])
        shares = totals / (totals.sum() or 1)
        kept = (shares >= _RARE) | (counts[j] <= _FEW_LEVELS)
        kept[shares.argmax()] = True
        kept_levels[j] = np.flatnonzero(kept), shares[kept]
    widths = np.ones(len(counts), int)
    widths[list(kept_levels)] = [len(levels) for levels, _ in kept_levels.values()]
    sources, ends = np.repeat(np.arange(len(counts), dtype=np.int32), widths), np.cumsum(widths)
    level, mean = np.full(len(sources), -1, np.int32), cloud.means[sources]
    for j, (levels, shares) in kept_levels.items():
        place = slice(ends[j] - widths[j], ends[j])
        level[place], mean[place] = levels, shares
    variances = np.where(level < 0, cloud.variances[sources], mean * (1 - mean))
    return Space(sources, level, mean, np.sqrt(variances))
