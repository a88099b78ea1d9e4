"""Encoded rows as points that a distance makes sense for.

A number is one coordinate, and a category has a 0-or-1 coordinate per level. Scaled, a number has
variance 1, so two different levels are as far apart as two rows typically are in a number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clearlearn.cluster.lloyd import Cloud
from clearlearn.cluster.profiles import Coordinate
from clearlearn.core import gate
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.errors import InputError, require
from clearlearn.core.schema import Encoded, Schema

_FEW_LEVELS, _RARE = 32, 0.01
_BLOCK_CELLS = 2**18
_MANY_ALIKE, _FAINT = 10, 0.05
_QUANTILE_ROWS, _AXIS_ROWS, _MOST_AXES = 10_000, 2_000, 50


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
        axes = self.scaling and self.scaling.axes
        return len(self.sources) if axes is None else axes.shape[1]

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

    def group_means(self, matrix: Floats, weights: Floats, labels: Codes, k: int) -> Floats:
        """Each cluster's mean coordinates. One with no value at all takes the overall mean."""
        from scipy.sparse import csc_array

        def summarise(rows: slice) -> tuple[Floats, Floats]:
            values = self.coordinates(matrix[rows]) - self.means
            known, starts = ~np.isnan(values), np.arange(len(values) + 1)
            members = csc_array((weights[rows], labels[rows], starts), (k, len(values)))
            return members @ np.where(known, values, 0), members @ known

        sums, counts = summed(summarise, self._blocks(matrix))
        return self.means + sums / np.where(counts > 0, counts, 1)

    def check(self, schema: Schema) -> None:
        shape, scaling = self.sources.shape, self.scaling
        parts = [self.levels, self.means, self.spreads]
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
        known = ~np.isnan(cloud.points[:, j])
        totals = np.bincount(cloud.points[known, j].astype(int), cloud.weights[known], counts[j])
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


def with_scaling(space: Space, cloud: Cloud, standardize: bool, project: bool) -> Space:
    """Put the numbers on one scale and, if asked and the table is wide, drop its noise."""
    width = len(space.sources)
    unlimited = np.full(width, np.inf)
    scaling = Scaling(-unlimited, unlimited, space.means, np.ones(width))
    scaling = _standardized(space, cloud, scaling) if standardize else scaling
    if project and width >= 20 and 10 * width > len(cloud) > 2:
        sample = space.coordinates(cloud.points[spread_out(len(cloud), _AXIS_ROWS)])
        scaling = replace(scaling, axes=signal_axes(np.nan_to_num(scaling.scaled(sample))))
    return replace(space, scaling=scaling) if standardize or scaling.axes is not None else space


def spread_out(n_rows: int, most: int) -> np.ndarray | slice:
    """A fixed sample of rows, one from each stretch, that no period in the table can bias."""
    if n_rows <= most:
        return slice(None)
    edges = np.arange(most + 1) * n_rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


@one_blas_thread()
def principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """Centred points' summed squares along each principal axis, largest first, and 50 axes."""
    wide = points.shape[1] > len(points)
    values, vectors = np.linalg.eigh(points @ points.T if wide else points.T @ points)
    values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1][:, :_MOST_AXES]
    axes = points.T @ vectors if wide else vectors
    peaks = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return values, axes / np.where(peaks, np.sign(peaks) * np.linalg.norm(axes, axis=0), 1)


def signal_axes(points: Floats) -> Floats:
    """The axes that stand above noise, two at least, each shortened by the noise in it.

    Noise alone spreads the eigenvalues up to (1 + √ratio)² times their mean, and puts their median
    near 1 − ratio/3 times it. The shortening is that of Gavish and Donoho (2017).
    """
    values, axes = principal_axes(points)
    smaller, larger = sorted((len(points) - 1, max(1, np.count_nonzero(points.any(axis=0)))))
    ratio = smaller / larger
    noise = max(np.median(values[:smaller]) / (1 - ratio / 3), 1e-10 * values[0], 1e-300)
    strengths = np.maximum(values[: axes.shape[1]] / noise, (1 + np.sqrt(ratio)) ** 2)
    lengths = np.sqrt(np.maximum((strengths - ratio - 1) ** 2 - 4 * ratio, 0)) / strengths
    count = max(2, np.count_nonzero(lengths > _FAINT))
    return np.ascontiguousarray(axes[:, :count] * np.maximum(lengths[:count], _FAINT / 10))


def fences(values: Floats) -> tuple[Floats, Floats]:
    """Per column: half the width of the middle 98% of values beyond each end of it."""
    ordered = np.sort(values[spread_out(len(values), _QUANTILE_ROWS)], axis=0)
    known = np.count_nonzero(~np.isnan(ordered), axis=0)
    cut = -(-known // 100)
    ends = np.clip([cut, known - 1 - cut], 0, len(ordered) - 1)
    low, high = np.take_along_axis(ordered, ends, axis=0)
    reach = np.where((known >= 20) & (high > low), (high - low) / 2, np.inf)
    return np.nan_to_num(low) - reach, np.nan_to_num(high) + reach


def _standardized(space: Space, cloud: Cloud, plain: Scaling) -> Scaling:
    """A wild value is held at a fence, or it would flatten its column and take a cluster."""
    lows, highs = fences(cloud.points)
    least, most = np.fmin.reduce(cloud.points), np.fmax.reduce(cloud.points)
    means, variances = cloud.means.copy(), cloud.variances.copy()
    alike = on_one_scale(least, most, space.sources[space.levels < 0])
    lows[alike], highs[alike] = -np.inf, np.inf
    wild = np.flatnonzero((least < lows) | (most > highs))
    if len(wild):
        held = Cloud.of(np.clip(cloud.points[:, wild], lows[wild], highs[wild]), cloud.weights)
        means[wild], variances[wild] = held.means, held.variances
    # Only a column of two values has the most variance that its range allows. It is a category.
    two_valued = cloud.variances >= (cloud.means - least) * (most - cloud.means) * (1 - 1e-9)
    two_valued[wild] = False  # rounding can hide all but the wild value
    variances = np.where(two_valued, (most - least) ** 2 / 2, variances)
    variances[alike] = cloud.variances[alike].sum() / max(1, len(alike))
    factors = np.where(variances > 0, variances, np.inf) ** -0.5
    usual = plain.lows, plain.highs, plain.origin, plain.factors
    return Scaling(*(
        np.where(space.levels < 0, new[space.sources], old)
        for new, old in zip((lows, highs, means, factors), usual, strict=True)
    ))  # fmt: skip


def on_one_scale(least: Floats, most: Floats, numbers: Codes) -> Codes:
    """Where most of many numbers have the very same range, those within it share a unit.

    Such are ratings, pixels and genotypes. Scaling each alone would magnify the quiet ones.
    """
    numbers = numbers[most[numbers] > least[numbers]]
    if len(numbers) < _MANY_ALIKE:
        return numbers[:0]
    least, most = least[numbers], most[numbers]
    low, high = np.median(least), np.median(most)
    usual = 2 * np.count_nonzero((least == low) & (most == high)) > len(numbers)
    return numbers[usual & (least >= low) & (most <= high)]
