"""Learning one scale for a table's numbers, and the axes of a wide table that are not noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.distances import Recipe
from clearlearn.cluster.space import Scaling, Space
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blas import one_blas_thread

_MANY_ALIKE, _FAINT = 10, 0.05
_QUANTILE_ROWS, _AXIS_ROWS, _MOST_AXES = 10_000, 2_000, 50


def with_scaling(space: Space, cloud: Cloud, standardize: bool, project: bool) -> Space:
    """Put the numbers on one scale and, if asked and the table is wide, drop its noise."""
    width, plain = len(space.sources), Scaling.about(space.means)
    scaling = _standardized(space, cloud, plain) if standardize else plain
    scaled = replace(space, scaling=scaling)
    if project and width >= 20 and 10 * width > len(cloud) > 2:
        sample = scaled.points(cloud.matrix)[spread_out(len(cloud), _AXIS_ROWS)]
        return replace(space, scaling=replace(scaling, axes=signal_axes(np.nan_to_num(sample))))
    return scaled if standardize else space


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
    smaller, larger = sorted((len(points) - 1, max(1, int(points.any(axis=0).sum()))))
    ratio = smaller / larger
    noise = max(np.median(values[:smaller]) / (1 - ratio / 3), 1e-10 * values[0], 1e-300)
    strengths = np.maximum(values[: axes.shape[1]] / noise, (1 + np.sqrt(ratio)) ** 2)
    lengths = np.sqrt(np.maximum((strengths - ratio - 1) ** 2 - 4 * ratio, 0)) / strengths
    count = max(2, np.count_nonzero(lengths > _FAINT))
    return np.ascontiguousarray(axes[:, :count] * np.maximum(lengths[:count], _FAINT / 10))


def fences(values: Floats) -> tuple[Floats, Floats]:
    """Per column: half the width of the middle 98% of values beyond each end of it."""
    ordered = np.array(values[spread_out(len(values), _QUANTILE_ROWS)], order="F")
    ordered.sort(axis=0)
    known = np.count_nonzero(~np.isnan(ordered), axis=0)
    return fenced(known, lambda ranks: np.take_along_axis(ordered, ranks, axis=0))


def fenced(known: Indices, at: Callable[[Indices], Floats]) -> tuple[Floats, Floats]:
    """The fences of sorted columns. ``at`` gives the values at some ranks, as 2 × columns."""
    cut = -(-known // 100)
    low, high = at(np.clip([cut, known - 1 - cut], 0, np.maximum(known - 1, 0)))
    reach = np.where((known >= 20) & (high > low), (high - low) / 2, np.inf)
    return np.nan_to_num(low) - reach, np.nan_to_num(high) + reach


def _standardized(space: Space, cloud: Cloud, plain: Scaling) -> Scaling:
    """A wild value is held at a fence, or it would flatten its column and take a cluster."""
    lows, highs = fences(cloud.matrix)
    least, most = cloud.extremes()
    means, variances = cloud.means.copy(), cloud.variances.copy()
    alike = on_one_scale(least, most, space.sources[space.levels < 0])
    lows[alike], highs[alike] = -np.inf, np.inf
    wild = np.flatnonzero((least < lows) | (most > highs))
    if len(wild):
        sources, ones = wild.astype(np.int32), np.ones(len(wild))
        clip = Recipe(sources, np.full_like(sources, -1), lows[wild], highs[wild], 0 * ones, ones)
        held = Cloud.of(cloud.matrix, cloud.weights, clip)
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
    varying = numbers[most[numbers] > least[numbers]]
    if len(varying) < _MANY_ALIKE:
        return numbers[:0]
    low, high = np.median(least[varying]), np.median(most[varying])
    usual = 2 * np.count_nonzero((least[varying] == low) & (most[varying] == high)) > len(varying)
    return numbers[usual & (least[numbers] >= low) & (most[numbers] <= high)]
