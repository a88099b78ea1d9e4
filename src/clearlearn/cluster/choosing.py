"""Choosing the number of k-means clusters.

1. Take the k with the best silhouette, less a small price for each cluster.
2. The silhouette favours a few wide groups, so go on to a larger k if it scores nearly as well
   and a valley in the density parts every two neighbouring clusters. Only numbers count here,
   since any two levels have a valley between them.
3. Without such valleys, take k = 1 unless the silhouette beats that of evenly spread points.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.cluster.assignment import Assignment, nearest
from clearlearn.cluster.cloud import Cloud, Points, spread_out
from clearlearn.cluster.lloyd import Partition, lloyd
from clearlearn.cluster.scaling import principal_axes
from clearlearn.cluster.starts import kmeans
from clearlearn.core.arrays import Floats, Mask
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map

MOST_CLUSTERS = 30
_ALWAYS_TRIED, _PATIENCE, _NEARLY, _PRICES = 8, 4, 0.75, (0.008, 0.03)
JUDGED_ROWS, _REFERENCES = 1500, 5


class Judge:
    """The distances between a cloud's rows, worked out once for every k."""

    def __init__(self, cloud: Cloud) -> None:
        self.points, self.weights = cloud.filled(slice(None)) - cloud.means, cloud.weights
        norms = np.einsum("ij,ij->i", self.points, self.points)
        squares = norms + norms[:, None] - 2 * self.points @ self.points.T
        self.distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        np.fill_diagonal(self.distances, 0)

    def silhouette(self, labels: np.ndarray) -> float:
        """The mean of (b − a) / max(a, b), from −1 to 1 (Rousseeuw 1987).

        a is a row's mean distance to the rest of its cluster, and b that to the nearest other one.
        """
        present, labels = np.unique(labels, return_inverse=True)
        if len(present) < 2:
            return 0.0
        members = (labels[:, None] == np.arange(len(present))) * self.weights[:, None]
        own, sums, sizes = (
            (np.arange(len(labels)), labels),
            self.distances @ members,
            members.sum(0),
        )
        others = sizes[labels] - self.weights
        a = sums[own] / np.where(others > 0, others, 1)
        sums[own] = np.inf
        b = (sums / sizes).min(axis=1)
        scores = np.where(others > 0, (b - a) / np.maximum(np.maximum(a, b), 1e-300), 0)
        return float(np.average(scores, weights=self.weights))


@dataclass(frozen=True, eq=False)
class Choice:
    centres: Floats
    tried: dict[int, float]


@one_blas_thread()
def choose_clusters(cloud: Cloud, numeric: Mask, random: np.random.Generator) -> Choice:
    """Starting centres for the best k, and the silhouette of each k that was tried."""
    sample, rows = cloud.sample(MOST_CLUSTERS, random), spread_out(len(cloud), JUDGED_ROWS)
    judge = Judge(judged := Cloud(cloud[rows], None, cloud.weights[rows], cloud.moments))
    price = float(np.clip(1.5 / len(cloud), *_PRICES))  # few rows clump by chance
    fits: dict[int, Partition] = {}
    scores: dict[int, float] = {}
    for k in range(2, min(MOST_CLUSTERS, len(cloud) // 2) + 1):
        fits[k] = _polished(sample, kmeans(sample, k, random), fits.get(k - 1))
        if len(np.unique(fits[k].labels)) < k:
            break
        scores[k] = judge.silhouette(nearest(judged, fits[k].centres))
        best = max(scores, key=lambda k: scores[k] - price * k)
        if k >= max(_ALWAYS_TRIED, best + _PATIENCE):
            break
    if not scores:
        return Choice(cloud.means[None], scores)
    for k in range(max(scores), best, -1) if numeric.any() else ():
        view = judge.points[:, numeric], (fits[k].centres - cloud.means)[:, numeric]
        if scores[k] >= _NEARLY * scores[best] and parted_by_valleys(*view):
            return Choice(fits[k].centres, scores)
    if parted_by_valleys(judge.points, fits[best].centres - cloud.means):
        return Choice(fits[best].centres, scores)
    distinct = scores[best] > _by_chance(judge.points, best, random)
    return Choice(fits[best].centres if distinct else cloud.means[None], scores)


def _polished(cloud: Cloud, fit: Partition, fewer: Partition | None) -> Partition:
    """Also try the last k's centres with one more, on the row that they serve worst."""
    if fewer is None:
        return fit
    worst = cloud.own_distances(fewer.centres, fewer.labels).argmax(0, keepdims=True)
    grown = lloyd(Assignment(cloud, np.r_[fewer.centres, cloud.filled(worst)]))
    return grown if grown.inertia < fit.inertia else fit


def parted_by_valleys(points: Floats, centres: Floats) -> bool:
    """Whether the rows thin out between each cluster and its nearest neighbour.

    With under 10 rows to a dimension in a pair, k-means finds such a valley in any noise.
    """
    labels, apart = nearest(points, centres), Points(centres, None).squared_distances(centres)
    np.fill_diagonal(apart, np.inf)
    for a, b in enumerate(apart.argmin(axis=1)):
        pair = points[(labels == a) | (labels == b)]
        along = (pair - centres[a]) @ (centres[b] - centres[a]) / (apart[a, b] or 1)
        first, middle, last = (np.count_nonzero(abs(along - at) < 0.2) for at in (0, 0.5, 1))
        peak = min(first, last)
        if len(pair) < 10 * points.shape[1] or peak - middle <= 3 * np.sqrt(peak + middle):
            return False
    return True


def _by_chance(points: Floats, k: int, random: np.random.Generator) -> float:
    """A high silhouette for points that fill a box with the same variance along each axis."""
    sides = np.sqrt(principal_axes(points)[0])

    def trial(random: np.random.Generator) -> float:
        cloud = Cloud.of(random.random((len(points), len(sides))) * sides)
        return Judge(cloud).silhouette(kmeans(cloud, k, random, tries=4).labels)

    scores = parallel_map(trial, random.spawn(_REFERENCES))
    return float(np.mean(scores) + max(3 * np.std(scores), 0.03))
