"""KMeans."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning

from clearlearn.cluster.assignment import Assignment, assignment_of
from clearlearn.cluster.choosing import choose_clusters
from clearlearn.cluster.cloud import Cloud, frozen, measured
from clearlearn.cluster.kmeans_model import KMeansModel
from clearlearn.cluster.lloyd import Partition, lloyd, renumbered
from clearlearn.cluster.parameters import count_or_auto, given_array
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import Space, learn_space, level_counts
from clearlearn.cluster.sparse import SparseCloud, keeps_digits
from clearlearn.cluster.starts import STARTS, kmeans
from clearlearn.cluster.streaming import StreamedAssignment, cluster_means, stand_in
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.matrices import is_lazy
from clearlearn.core.parameters import generator
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream
from clearlearn.core.target import row_weights
from clearlearn.core.training import Training


class KMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Unsupervised[KMeansModel]
):
    """Groups rows around the k centres that are nearest to them in squared distance.

    >>> KMeans(2).fit([[0], [1], [2], [10], [11]]).labels_.tolist()
    [0, 0, 0, 1, 1]

    See docs/clusters.md for the parameters.
    """

    _TAKES_SPARSE = True
    n_clusters: int | str
    standardize: bool | str
    project: bool
    n_init: int | str
    init: Any
    silhouettes_: dict[int, float]
    random_state: Any

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        standardize: bool | str = "auto",
        project: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Learn from the rows alone: ``y`` is ignored."""
        super().fit(X, y, sample_weight)
        if is_lazy(X) or (sample_weight is not None and not np.asarray(sample_weight).all()):
            self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest cluster."""
        return self._run(self._fitted.predict, X)

    def transform(self, X: Any) -> Floats:
        """Each row's distance to each centre."""
        return np.sqrt(self._run(self._fitted.squared_distances, X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective on these rows."""
        costs = np.asarray(self._run(self._fitted.costs, X))
        weights = row_weights(sample_weight, len(costs))
        return -float(costs.sum() if weights is None else costs @ weights)

    @property
    def cluster_centers_(self) -> Floats:
        """In the user's units, with a share for each level: see ``coordinates_``."""
        return self._fitted.means

    @property
    def coordinates_(self) -> list[str]:
        names = self._fitted.space.names(self._fitted.schema)
        return [name if level is None else f"{name}={level}" for name, level in names]

    @property
    def n_clusters_(self) -> int:
        return self._fitted.size

    _n_features_out = n_clusters_

    @property
    def inertia_(self) -> float:
        return self._fitted.inertia

    @property
    def n_iter_(self) -> int:
        return self._fitted.steps

    @property
    def converged_(self) -> bool:
        """Whether it stopped before ``max_iter``."""
        return self.n_iter_ < self._whole("max_iter")

    def _learn(self, training: Training) -> KMeansModel:
        rows = self._rows(training)
        space, cloud = self._placed(training.data.schema, rows)
        found = self._partition(cloud, space)
        k = len(found.centres)
        sizes = np.bincount(found.labels, cloud.weights, k)
        if isinstance(rows, SparseCloud) and not keeps_digits(found.centres, sizes, found.inertia):
            return self._learn(replace(training, data=training.data.dense()))
        if isinstance(self.init, str):
            found = renumbered(cloud, found, _largest_first(found.centres, sizes))
            sizes = np.bincount(found.labels, cloud.weights, k)
        self.labels_, means = found.labels, found.centres
        if space.scaling:
            means = space.group_means(
                space.group_totals(rows.matrix, rows.weights, found.labels, k)
            )
        return _k_means_model(training, space, found, means, sizes)

    def _learn_stream(self, stream: Stream) -> KMeansModel:
        """The sample supplies the start, unless one is given."""
        space, cloud = self._placed(stream.sample.data.schema, stand_in(stream))
        drawn, self.silhouettes_ = isinstance(self.init, str), {}
        start = self._partition(cloud, space).centres if drawn else self._given_start(space)
        state = StreamedAssignment(stream, space, cloud, start)
        found = lloyd(state, self._whole("max_iter"), self._number("tol", 0))
        order = _largest_first(found.centres, state.sizes()) if drawn else slice(None)
        found = replace(found, centres=found.centres[order])
        means = cluster_means(stream, space, found.centres) if space.scaling else found.centres
        return _k_means_model(stream.sample, space, found, means, state.sizes()[order])

    def _rows(self, training: Training) -> Cloud:
        """Sparse rows stay so, unless they are to be scaled or k is to be chosen."""
        data = training.data
        if data.is_sparse:
            plain = self.standardize in ("auto", False) and not self.project
            if plain and self.n_clusters != "auto":
                cloud = SparseCloud.measured(data.matrix, training.weights)
                if cloud is not None:
                    return cloud
            data = data.dense()
        return measured(replace(data, matrix=frozen(data.matrix)), training.weights)

    def _placed(self, schema: Schema, rows: Cloud) -> tuple[Space, Cloud]:
        standardize = self._option("standardize", ["auto", True, False])
        standardize = level_counts(schema).any() if standardize == "auto" else standardize
        project = self._flag("project")
        space = with_scaling(learn_space(schema, rows), rows, bool(standardize), project)
        return space, space.cloud(rows)

    def _given_start(self, space: Space) -> Floats:
        shape = count_or_auto("n_clusters", self.n_clusters), len(space.sources)
        return space.place(given_array("init", self.init, shape))

    def _partition(self, cloud: Cloud, space: Space) -> Partition:
        k, n_init = (
            count_or_auto("n_clusters", self.n_clusters, len(cloud)),
            count_or_auto("n_init", self.n_init),
        )
        stop = self._whole("max_iter"), self._number("tol", 0)
        random = generator(self.random_state)
        self.silhouettes_ = {}
        if not isinstance(self.init, str):
            return lloyd(assignment_of(cloud, self._given_start(space)), *stop)
        init = self._option("init", STARTS)
        if k is not None:
            return kmeans(cloud, k, random, n_init, init, *stop)
        choice = choose_clusters(cloud, space.numeric, random)
        self.silhouettes_ = choice.tried
        return lloyd(Assignment(cloud, choice.centres), *stop)


def _largest_first(centres: Floats, sizes: np.ndarray) -> np.ndarray:
    """Ties go by the sum of the coordinates, which no order of rows or columns changes."""
    sums = centres.sum(axis=1).clip(-1e38, 1e38).astype(np.float32)
    return np.lexsort((centres[:, 0], sums, -sizes))


def _k_means_model(
    training: Training, space: Space, found: Partition, means: Floats, sizes: np.ndarray
) -> KMeansModel:
    if not sizes.all():
        distinct = counted(int(np.count_nonzero(sizes)), "cluster")
        message = (
            f"The rows are too much alike for {len(sizes)} clusters, and fill only {distinct}."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
    parts = space, found.centres, means, sizes, found.inertia, found.steps
    return KMeansModel(training.data.schema, training.target, *parts)
