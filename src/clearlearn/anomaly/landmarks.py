"""How far a row is from its neighbours, judged against a few landmarks."""

from dataclasses import dataclass

import numpy as np

from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import Space, learn_space
from clearlearn.cluster.starts import kmeans
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.schema import Schema

_COUNT, _REGIONS, _BLURRED, _NEAR = 128, 24, 3, 0.15


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Each is the mean of a few neighbouring rows, so that a model file holds no row itself."""

    space: Space
    points: Floats

    def loneliness(self, matrix: Floats) -> Floats:
        """Each row's mean distance to the nearest 15% of the landmarks."""
        squares = _squares(_placed(self.space, matrix), self.points)
        squares.sort(axis=1)
        return np.sqrt(np.abs(squares[:, : 1 + int(_NEAR * len(self.points))])).mean(axis=1)

    def check(self, schema: Schema) -> None:
        self.space.check(schema)
        fits = self.points.shape[1:] == (self.space.width,) and len(self.points)
        require(fits and np.isfinite(self.points).all(), "the landmarks are malformed")


def learn_landmarks(schema: Schema, rows: Floats, random: np.random.Generator) -> Landmarks:
    """Rows are grouped by k-means and then taken evenly, so each region has its due share."""
    cloud = Cloud.of(rows)
    space = with_scaling(learn_space(schema, cloud), cloud, standardize=True, project=False)
    points = _placed(space, rows[spread_out(len(rows), 20 * _COUNT)])
    cloud = Cloud.of(points)
    regions = kmeans(cloud, min(_REGIONS, len(points)), random, max_iter=10, tries=1)
    order = np.lexsort((cloud.own_distances(regions.centres, regions.labels), regions.labels))
    count = min(_COUNT, len(points))
    squares = _squares(
        points[order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]], points
    )
    count = min(_BLURRED, len(points))
    neighbours = np.argpartition(squares, count - 1, axis=1)[:, :count]
    return Landmarks(space, points[neighbours].mean(axis=1))


def _placed(space: Space, matrix: Floats) -> Floats:
    points = space.points(matrix)[:]
    return np.where(np.isnan(points), 0, np.clip(points, -1e100, 1e100))


def _squares(points: Floats, others: Floats) -> Floats:
    norms = [np.einsum("ij,ij->i", part, part) for part in (points, others)]
    ones = np.ones(len(points)), np.ones(len(others))
    return np.c_[points, norms[0], ones[0]] @ np.c_[-2 * others, ones[1], norms[1]].T
