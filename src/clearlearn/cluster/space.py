"""Encoded rows as points that a distance makes sense for.

A number is one coordinate, and a category has a 0-or-1 coordinate per level. Scaled, a number has
variance 1, so two different levels are as far apart as two rows typically are in a number.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.cluster.lloyd import Cloud
from clearlearn.cluster.profiles import Coordinate
from clearlearn.core import gate
from clearlearn.core.arrays import Codes, Floats, Mask
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.errors import InputError, require
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Encoded, Schema

_FEW_LEVELS, _RARE = 32, 0.01
_BLOCK_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Scaling:
    """A point is ``(clip(coordinates, lows, highs) − origin) · factors``, then times ``axes``."""

    lows: Floats
    highs: Floats
    origin: Floats
    factors: Floats
    axes: Floats | None = None  # coordinates × axes

    @cached_property
    def loadings(self) -> Floats:
        """Each coordinate's share of each axis."""
        squares = np.asarray(self.axes) ** 2
        return squares / np.maximum(squares.sum(axis=0), 1e-300)

    def scaled(self, coordinates: Floats) -> Floats:
        points = np.clip(coordinates, self.lows, self.highs)
        points -= self.origin
        return np.multiply(points, self.factors, out=points)

    def place(self, coordinates: Floats) -> Floats:
        points = self.scaled(coordinates)
        if self.axes is None:
            return points
        gaps = np.isnan(points)
        points[gaps] = 0
        # Without this, a row with many gaps would shrink towards the middle.
        seen = 1 - gaps @ self.loadings
        return points @ self.axes / np.where(seen > 0.01, seen, np.nan)


@dataclass(frozen=True, eq=False)
class Space:
    """Per coordinate: its feature, its level (−1 for a number), its mean and its deviation."""

    sources: Codes
    levels: Codes
    means: Floats
    spreads: Floats
    scaling: Scaling | None = None

    @property
    def width(self) -> int:
        """The length of a point."""
        axes = self.scaling.axes if self.scaling else None
        return len(self.sources) if axes is None else axes.shape[1]

    @property
    def numeric(self) -> Mask:
        """Which parts of a point vary smoothly."""
        projected = self.scaling and self.scaling.axes is not None
        return np.ones(self.width, bool) if projected else self.levels < 0

    def names(self, schema: Schema) -> list[Coordinate]:
        features = (schema.features[j] for j in self.sources)
        return [
            (feature.name, None if level < 0 else str(feature.decode(level)))
            for feature, level in zip(features, self.levels, strict=True)
        ]

    def coordinates(self, matrix: Floats) -> Floats:
        """In the user's units."""
        if self.levels.max() < 0:
            return matrix
        wide = matrix.take(self.sources, axis=1)
        np.copyto(wide, wide == self.levels, where=(self.levels >= 0) & ~np.isnan(wide))
        return wide

    def place(self, coordinates: Floats) -> Floats:
        return coordinates if self.scaling is None else self.scaling.place(coordinates)

    def points(self, matrix: Floats) -> Floats:
        if self.scaling is None and self.levels.max() < 0 and matrix.flags.c_contiguous:
            return matrix
        out = np.empty((len(matrix), self.width))

        def fill(rows: slice) -> None:
            out[rows] = self.place(self.coordinates(matrix[rows]))

        with one_blas_thread():
            parallel_map(fill, self._blocks(matrix))
        return out

    def group_sums(self, matrix: Floats, weights: Floats, labels: Codes, k: int) -> Summary:
        """For each cluster and coordinate, the sum about the mean and the weight that is known."""
        from scipy.sparse import csc_array

        def summarise(rows: slice) -> tuple[Floats, Floats]:
            values = self.coordinates(matrix[rows]) - self.means
            known, starts = ~np.isnan(values), np.arange(len(values) + 1)
            members = csc_array((weights[rows], labels[rows], starts), (k, len(values)))
            return members @ np.where(known, values, 0), members @ known

        return summed(summarise, self._blocks(matrix))

    def means_from(self, sums: Floats, counts: Floats) -> Floats:
        """Each cluster's mean coordinates. One with no value at all takes the overall mean."""
        return self.means + sums / np.where(counts > 0, counts, 1)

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

    def _blocks(self, matrix: Floats) -> list[slice]:
        return row_blocks(len(matrix), _BLOCK_CELLS // len(self.sources))


def level_counts(schema: Schema) -> Codes:
    """Each feature's number of levels: 0 for a number, and 2 for a flag."""
    return np.where(schema.is_flag, 2, schema.n_levels).astype(np.int32)


def measured(data: Encoded, weights: Floats | None) -> Cloud:
    """The encoded matrix with its moments. Values with no finite square are refused."""
    cloud = Cloud.of(data.matrix, weights)
    if not (cloud.variances < 1e290).all():
        gate.refuse_infinite(data)
        name = data.schema.features[int(np.argmin(cloud.variances < 1e290))].name
        raise InputError(f"Column {name!r} holds numbers too large to square. Rescale it.")
    return cloud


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


def spread_out(n_rows: int, most: int) -> np.ndarray | slice:
    """A fixed sample of rows, one from each stretch, that no period in the table can bias."""
    if n_rows <= most:
        return slice(None)
    edges = np.arange(most + 1) * n_rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
