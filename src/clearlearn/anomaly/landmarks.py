"""How far a row is from its neighbours, judged against a few landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import Space, learn_space
from clearlearn.cluster.starts import kmeans
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.schema import Schema

_MOST, _FEWEST, _MOST_CELLS = 128, 16, 2**20  # of landmarks
_WIDE = 200  # coordinates
_REGIONS, _ROWS_AVERAGED, _NEAR, _FARTHEST = 24, 3, 0.15, 1e100


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Each is the mean of a few neighbouring rows, so that a model file holds no row itself."""

    space: Space
    points: Floats

    def loneliness(self, matrix: Any) -> Floats:
        """Each row's mean distance to the nearest 15% of the landmarks."""
        points, norms = _placed(self.space, matrix)
        # |x − p|² = |x|² − 2 x·p + |p|², and the first term does not change which are nearest.
        squares = points @ self._times_minus_two
        squares += self._norms
        squares.sort(axis=1)
        nearest = squares[:, : 1 + int(_NEAR * len(self.points))] + norms[:, None]
        return np.sqrt(np.abs(nearest)).mean(axis=1)

    @cached_property
    def _times_minus_two(self) -> Floats:
        return np.multiply(self.points.T, -2, order="C")

    @cached_property
    def _norms(self) -> Floats:
        return np.einsum("ij,ij->i", self.points, self.points)

    def check(self, schema: Schema) -> None:
        self.space.check(schema)
        fits = self.points.shape[1:] == (self.space.width,) and len(self.points)
        require(fits and np.isfinite(self.points).all(), "the landmarks are malformed")


def learn_landmarks(schema: Schema, rows: Cloud, random: np.random.Generator) -> Landmarks:
    """Rows are grouped by k-means and then taken evenly, so each region has its due share."""
    space = with_scaling(learn_space(schema, rows), rows, standardize=True, project=False)
    count = _count(space.width)
    points, norms = _placed(space, rows.matrix[spread_out(len(rows), 20 * count)])
    cloud = Cloud.of(points)
    regions = kmeans(cloud, min(_REGIONS, len(points)), random, max_iter=10, tries=1)
    order = np.lexsort((cloud.own_distances(regions.centres, regions.labels), regions.labels))
    products = points[_evenly(order, count)] @ points.T
    return Landmarks(space, points[_neighbours(products, norms)].mean(axis=1))


def sparse_landmarks(space: Space, rows: Any) -> Landmarks:
    """From CSR rows, which are shuffled, so that an even pick is a random one."""
    points, norms = _placed(space, rows)
    products = (points[_evenly(np.arange(len(norms)), _count(space.width))] @ points.T).toarray()
    neighbours = _neighbours(products, norms).T
    return Landmarks(space, np.mean([points[some].toarray() for some in neighbours], axis=0))


def offsets_from(origin: Floats, rows: Any) -> Any:
    """CSR rows less an origin that is mostly zeros."""
    from scipy.sparse import csr_array

    return rows - csr_array(origin[None])[np.zeros(rows.shape[0], int)] if origin.any() else rows


def _count(width: int) -> int:
    """In many dimensions distances are alike, so half as many rank rows about as well."""
    return _MOST if width <= _WIDE else min(_MOST // 2, max(_FEWEST, _MOST_CELLS // width))


def _evenly(order: Indices, most: int) -> Indices:
    count = min(most, len(order))
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


def _neighbours(products: Floats, norms: Floats) -> Indices:
    """The few points nearest to each chosen one, from their dot products with it."""
    count = min(_ROWS_AVERAGED, len(norms))
    return np.argpartition(norms - 2 * products, count - 1, axis=1)[:, :count]


def _placed(space: Space, matrix: Any) -> tuple[Any, Floats]:
    """Rows as finite points, and their squared lengths. A sparse row's space only scales it."""
    if not isinstance(matrix, np.ndarray):
        points = offsets_from(space.means, matrix).copy()
        points.data = np.clip(points.data / space.spreads[points.indices], -_FARTHEST, _FARTHEST)
        return points, points.power(2).sum(axis=1)
    points = space.points(matrix)[:]
    if not ((norms := np.einsum("ij,ij->i", points, points)) < _FARTHEST).all():
        points = np.where(np.isnan(points), 0, np.clip(points, -_FARTHEST, _FARTHEST))
        norms = np.einsum("ij,ij->i", points, points)
    return points, norms
