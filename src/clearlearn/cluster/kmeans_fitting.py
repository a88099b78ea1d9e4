"""From encoded rows to a k-means model: place them, run Lloyd's algorithm, number the clusters."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from clearlearn.cluster.assignment import Assignment, assignment_of
from clearlearn.cluster.choosing import choose_clusters
from clearlearn.cluster.cloud import Cloud, frozen, measured
from clearlearn.cluster.kmeans_model import KMeansModel
from clearlearn.cluster.lloyd import Partition, lloyd, renumbered
from clearlearn.cluster.parameters import count_or_auto, given_array
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import Space, learn_space, level_counts
from clearlearn.cluster.sparse import SparseCloud, keeps_digits
from clearlearn.cluster.starts import kmeans
from clearlearn.cluster.streaming import StreamedAssignment, cluster_means, stand_in
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.errors import counted
from clearlearn.core.parameters import generator
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training


@dataclass(frozen=True, eq=False)
class Settings:
    """The parameters of ``KMeans``. None stands for "auto"."""

    k: int | None = 8
    init: Any = "k-means++"
    n_init: int | None = None
    max_iter: int = 300
    tol: float = 1e-4
    standardize: bool | None = None
    project: bool = False
    random_state: Any = None

    @property
    def draws_start(self) -> bool:
        return isinstance(self.init, str)


@dataclass(frozen=True, eq=False)
class Clustered:
    model: KMeansModel
    labels: Codes | None = None  # a stream's are not kept
    silhouettes: dict[int, float] = field(default_factory=dict)  # of each k that was tried


def cluster_rows(training: Training, settings: Settings) -> Clustered:
    rows = _rows(training, settings)
    space, cloud = _placed(training.data.schema, rows, settings)
    found, tried = _partition(cloud, space, settings)
    k = len(found.centres)
    sizes = np.bincount(found.labels, cloud.weights, k)
    if isinstance(rows, SparseCloud) and not keeps_digits(found.centres, sizes, found.inertia):
        return cluster_rows(replace(training, data=training.data.dense()), settings)
    if settings.draws_start:
        found = renumbered(cloud, found, _largest_first(found.centres, sizes))
        sizes = np.bincount(found.labels, cloud.weights, k)
    means = found.centres
    if space.scaling:
        means = space.group_means(space.group_totals(rows.matrix, rows.weights, found.labels, k))
    return Clustered(_model(training, space, found, means, sizes), found.labels, tried)


def cluster_stream(stream: Stream, settings: Settings) -> Clustered:
    """The sample supplies the start, unless one is given."""
    space, cloud = _placed(stream.sample.data.schema, stand_in(stream), settings)
    if settings.draws_start:
        found, tried = _partition(cloud, space, settings)
        start = found.centres
    else:
        start, tried = _given_start(space, settings), {}
    state = StreamedAssignment(stream, space, cloud, start)
    found = lloyd(state, settings.max_iter, settings.tol)
    order = _largest_first(found.centres, state.sizes()) if settings.draws_start else slice(None)
    found = replace(found, centres=found.centres[order])
    means = cluster_means(stream, space, found.centres) if space.scaling else found.centres
    return Clustered(_model(stream.sample, space, found, means, state.sizes()[order]), None, tried)


def _rows(training: Training, settings: Settings) -> Cloud:
    """Sparse rows stay so, unless they are to be scaled or k is to be chosen."""
    data = training.data
    if data.is_sparse:
        if settings.k and not (settings.standardize or settings.project):
            cloud = SparseCloud.measured(data.matrix, training.weights)
            if cloud is not None:
                return cloud
        data = data.dense()
    return measured(replace(data, matrix=frozen(data.matrix)), training.weights)


def _placed(schema: Schema, rows: Cloud, settings: Settings) -> tuple[Space, Cloud]:
    scaled = level_counts(schema).any() if settings.standardize is None else settings.standardize
    space = with_scaling(learn_space(schema, rows), rows, bool(scaled), settings.project)
    return space, space.cloud(rows)


def _given_start(space: Space, settings: Settings) -> Floats:
    return space.place(given_array("init", settings.init, (settings.k, len(space.sources))))


def _partition(
    cloud: Cloud, space: Space, settings: Settings
) -> tuple[Partition, dict[int, float]]:
    k = count_or_auto("n_clusters", settings.k or "auto", len(cloud))
    random, stop = generator(settings.random_state), (settings.max_iter, settings.tol)
    if not settings.draws_start:
        return lloyd(assignment_of(cloud, _given_start(space, settings)), *stop), {}
    if k is not None:
        return kmeans(cloud, k, random, settings.n_init, settings.init, *stop), {}
    choice = choose_clusters(cloud, space.numeric, random)
    return lloyd(Assignment(cloud, choice.centres), *stop), choice.tried


def _largest_first(centres: Floats, sizes: np.ndarray) -> np.ndarray:
    """Ties go by the sum of the coordinates, which no order of rows or columns changes."""
    sums = centres.sum(axis=1).clip(-1e38, 1e38).astype(np.float32)
    return np.lexsort((centres[:, 0], sums, -sizes))


def _model(
    training: Training, space: Space, found: Partition, means: Floats, sizes: np.ndarray
) -> KMeansModel:
    if not sizes.all():
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        distinct = counted(int(np.count_nonzero(sizes)), "cluster")
        message = (
            f"The rows are too much alike for {len(sizes)} clusters, and fill only {distinct}."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=7)
    parts = space, found.centres, means, sizes, found.inertia, found.steps
    return KMeansModel(training.data.schema, training.target, *parts)
