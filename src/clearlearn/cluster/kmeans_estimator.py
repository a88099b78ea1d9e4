"""KMeans."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from clearlearn.cluster.kmeans_fitting import Settings, cluster_rows, cluster_stream
from clearlearn.cluster.kmeans_model import KMeansModel
from clearlearn.cluster.parameters import count_or_auto
from clearlearn.cluster.starts import STARTS
from clearlearn.core.arrays import Floats
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.matrices import is_lazy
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
    labels_: Any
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
        found = cluster_rows(training, self._settings())
        self.labels_, self.silhouettes_ = found.labels, found.silhouettes
        return found.model

    def _learn_stream(self, stream: Stream) -> KMeansModel:
        found = cluster_stream(stream, self._settings())
        self.silhouettes_ = found.silhouettes
        return found.model

    def _settings(self) -> Settings:
        standardize = self._option("standardize", ["auto", True, False])
        return Settings(
            count_or_auto("n_clusters", self.n_clusters),
            self._option("init", STARTS) if isinstance(self.init, str) else self.init,
            count_or_auto("n_init", self.n_init),
            self._whole("max_iter"),
            self._number("tol", 0),
            None if standardize == "auto" else bool(standardize),
            self._flag("project"),
            self.random_state,
        )
