"""k-means and EM on a stream: each step is one pass, with the block function that memory uses."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from clearlearn.cluster.lloyd import Assignment, Cloud, frozen, nearest
from clearlearn.cluster.space import Space, level_counts, measured
from clearlearn.core.arrays import Floats
from clearlearn.core.parts import Summary
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.probability.moments import Moments


@dataclass(frozen=True, eq=False)
class StandIn(Cloud):
    """A sample that stands for all the rows: it has their weight, moments, ranges and levels."""

    ends: tuple[Floats, Floats]
    levels: dict[int, Floats]

    def extremes(self) -> tuple[Floats, Floats]:
        return self.ends

    def level_weights(self, column: int, count: int) -> Floats:
        return self.levels[column]


@dataclass(frozen=True)
class _Range:
    least: Floats
    most: Floats

    def __add__(self, other: "_Range") -> "_Range":
        return _Range(np.fmin(self.least, other.least), np.fmax(self.most, other.most))


def stand_in(stream: Stream) -> StandIn:
    """One pass."""
    weight, moments, ends, *levels = stream.summed(_census)
    sample = measured(stream.sample.data, stream.sample.weights)
    categories = np.flatnonzero(level_counts(stream.sample.data.schema)).tolist()
    return StandIn(
        sample.points, sample.weights * (weight / sample.weights.sum()), moments.mean,
        moments.variance, (ends.least, ends.most), dict(zip(categories, levels, strict=True)),
    )  # fmt: skip


def _census(rows: Training) -> Summary:
    cloud, counts = measured(rows.data, rows.weights), level_counts(rows.data.schema)
    gaps = np.isnan(cloud.points)
    known = cloud.weights @ ~gaps if gaps.any() else np.full(len(counts), cloud.weights.sum())
    moments = Moments(known, cloud.means, known * cloud.variances)
    levels = (cloud.level_weights(j, counts[j]) for j in np.flatnonzero(counts).tolist())
    return cloud.weights.sum(), moments, _Range(*cloud.extremes()), *levels


class StreamedAssignment(Assignment):
    """The sample keeps its labels, from which an empty cluster is refilled. The sums are of all."""

    def __init__(self, stream: Stream, space: Space, cloud: Cloud, centres: Floats) -> None:
        super().__init__(cloud, centres)
        self.stream, self.space, self.cost = stream, space, 0.0

    def reassign(self) -> int:
        before, cloud = self.totals.copy(), self.cloud
        super().reassign()
        work = partial(_assigned, self.space, cloud.means, cloud.variances, self.centres.copy())
        self.totals[:], self.cost = self.stream.summed(work)
        return int(not np.array_equal(before, self.totals))

    def inertia(self) -> float:
        return float(self.cost)

    def sizes(self) -> Floats:
        return self.totals[:, -2].copy()


def _assigned(
    space: Space, means: Floats, variances: Floats, centres: Floats, rows: Training
) -> Summary:
    points = frozen(space.points(rows.data.matrix))
    state = Assignment(Cloud(points, rows.weights_or_ones, means, variances), centres)
    state.reassign()
    return state.totals, state.inertia()


def cluster_means(stream: Stream, space: Space, centres: Floats) -> Floats:
    """One pass: each cluster's mean, in the user's units."""
    return space.means_from(*stream.summed(partial(_group_sums, space, centres)))


def _group_sums(space: Space, centres: Floats, rows: Training) -> Summary:
    labels = nearest(space.points(rows.data.matrix), centres)
    return space.group_sums(rows.data.matrix, rows.weights_or_ones, labels, len(centres))
