"""k-means and EM on a stream: each step is one pass, with the block function that memory uses."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from clearlearn.cluster.assignment import Assignment, nearest
from clearlearn.cluster.cloud import Cloud, frozen, measured
from clearlearn.cluster.space import Space, level_counts
from clearlearn.core.arrays import Floats
from clearlearn.core.parts import Summary
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.probability.moments import Moments


@dataclass(frozen=True)
class _Range:
    least: Floats
    most: Floats

    def __add__(self, other: "_Range") -> "_Range":
        return _Range(np.fmin(self.least, other.least), np.fmax(self.most, other.most))


@dataclass(frozen=True, eq=False)
class StandIn(Cloud):
    """A sample that stands for all the rows: it has their weight, moments, ranges and levels."""

    ends: _Range
    levels: dict[int, Floats]

    def extremes(self) -> tuple[Floats, Floats]:
        return self.ends.least, self.ends.most

    def level_weights(self, column: int, count: int) -> Floats:
        return self.levels[column]


def stand_in(stream: Stream) -> StandIn:
    """One pass."""
    weight, moments, ends, *levels = stream.summed(_census)
    data, weights = stream.sample.data, stream.sample.weights_or_ones
    categories = np.flatnonzero(level_counts(data.schema)).tolist()
    weights = weights * (weight / weights.sum())
    by_column = dict(zip(categories, levels, strict=True))
    return StandIn(frozen(data.matrix), None, weights, moments, ends, by_column)


def _census(rows: Training) -> Summary:
    cloud, counts = measured(rows.data, rows.weights), level_counts(rows.data.schema)
    levels = (cloud.level_weights(j, counts[j]) for j in np.flatnonzero(counts).tolist())
    return cloud.weights.sum(), cloud.moments, _Range(*cloud.extremes()), *levels


class StreamedAssignment(Assignment):
    """The sample keeps its labels, from which an empty cluster is refilled. The sums are of all."""

    def __init__(self, stream: Stream, space: Space, cloud: Cloud, centres: Floats) -> None:
        super().__init__(cloud, centres)
        self.stream, self.space, self.totals = stream, space, self.totals.copy()

    def reassign(self) -> int:
        before = self.totals.copy()
        super().reassign()
        work = partial(_totals, self.space, self.cloud.moments, self.centres.copy())
        (self.totals[:],) = self.stream.summed(work)
        return int(not np.array_equal(before, self.totals))

    def inertia(self) -> float:
        return float(self.stream.summed(partial(_inertia, self.space, self.centres.copy()))[0])

    def sizes(self) -> Floats:
        return self.totals[:, -2].copy()


def _totals(space: Space, moments: Moments, centres: Floats, rows: Training) -> Summary:
    points = space.points(rows.data.matrix)
    state = Assignment(Cloud(points.matrix, points.recipe, rows.weights_or_ones, moments), centres)
    state.reassign()
    return (state.totals,)


def _inertia(space: Space, centres: Floats, rows: Training) -> Summary:
    points = space.points(rows.data.matrix)
    return ((points.own_distances(centres, nearest(points, centres)) * rows.weights_or_ones).sum(),)


def cluster_means(stream: Stream, space: Space, centres: Floats) -> Floats:
    """One pass: each cluster's mean, in the user's units."""
    return space.group_means(*stream.summed(partial(_group_totals, space, centres)))


def _group_totals(space: Space, centres: Floats, rows: Training) -> Summary:
    labels = nearest(space.points(rows.data.matrix), centres)
    return (space.group_totals(rows.data.matrix, rows.weights_or_ones, labels, len(centres)),)
