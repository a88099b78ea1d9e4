"""KMeans and GaussianMixture."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning

from clearlearn.cluster import lloyd
from clearlearn.cluster.choosing import MOST_CLUSTERS, choose_clusters
from clearlearn.cluster.em import Fit, Problem, choose_components
from clearlearn.cluster.kmeans_model import KMeansModel
from clearlearn.cluster.lloyd import Cloud, Partition
from clearlearn.cluster.mixture_model import MixtureModel
from clearlearn.cluster.parameters import count_or_auto, counting_weights, given_array, whole_number
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import Space, learn_space, level_counts, measured
from clearlearn.cluster.streaming import StreamedAssignment, cluster_means, stand_in
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted, require
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.gate import is_lazy
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream
from clearlearn.core.target import row_weights
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import seed_of

_CHOOSING_ROWS = 20_000


class KMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Unsupervised[KMeansModel]
):
    """Groups rows around the k centres that are nearest to them in squared distance.

    >>> KMeans(2).fit([[0], [1], [2], [10], [11]]).labels_.tolist()
    [0, 0, 0, 1, 1]

    See docs/clusters.md for the parameters.
    """

    n_clusters: int | str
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
        costs = np.asarray(self._run(self._fitted.squared_distances, X).min(axis=1))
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

    def _learn(self, training: Training) -> KMeansModel:
        rows = measured(training.data, training.weights)
        space, cloud = self._placed(training.data.schema, rows)
        found = self._partition(cloud, space)
        k, centres, labels = len(found.centres), found.centres, found.labels
        if isinstance(self.init, str):
            centres = centres[_largest_first(centres, np.bincount(labels, cloud.weights, k))]
            labels = lloyd.nearest(cloud.points, centres)
        self.labels_, means = labels, centres
        if space.scaling:
            means = space.means_from(*space.group_sums(rows.points, rows.weights, labels, k))
        sizes = np.bincount(labels, cloud.weights, k)
        return _k_means_model(training, space, replace(found, centres=centres), means, sizes)

    def _learn_stream(self, stream: Stream) -> KMeansModel:
        """The sample supplies the start, unless one is given."""
        space, cloud = self._placed(stream.sample.data.schema, stand_in(stream))
        drawn, self.silhouettes_ = isinstance(self.init, str), {}
        start = self._partition(cloud, space).centres if drawn else self._given_start(space)
        state = StreamedAssignment(stream, space, cloud, start)
        found = lloyd.iterate(state, whole_number(self, "max_iter"), self._number("tol", 0))
        order = _largest_first(found.centres, state.sizes()) if drawn else slice(None)
        found = replace(found, centres=found.centres[order])
        means = cluster_means(stream, space, found.centres) if space.scaling else found.centres
        return _k_means_model(stream.sample, space, found, means, state.sizes()[order])

    def _placed(self, schema: Schema, rows: Cloud) -> tuple[Space, Cloud]:
        standardize = self._option("standardize", ["auto", True, False])
        standardize = level_counts(schema).any() if standardize == "auto" else standardize
        project = self._option("project", [True, False])
        space = with_scaling(learn_space(schema, rows), rows, bool(standardize), project)
        points = space.points(rows.points)
        return space, rows if points is rows.points else Cloud.of(points, rows.weights)

    def _given_start(self, space: Space) -> Floats:
        shape = count_or_auto(self, "n_clusters"), len(space.sources)
        return space.place(given_array(self, "init", shape))

    def _partition(self, cloud: Cloud, space: Space) -> Partition:
        k, n_init = count_or_auto(self, "n_clusters", len(cloud)), count_or_auto(self, "n_init")
        stop = whole_number(self, "max_iter"), self._number("tol", 0)
        random = np.random.default_rng(seed_of(self.random_state))
        self.silhouettes_ = {}
        if not isinstance(self.init, str):
            return lloyd.lloyd(cloud, self._given_start(space), *stop)
        init = self._option("init", lloyd.STARTS)
        if k is not None:
            return lloyd.kmeans(cloud, k, random, n_init, init, *stop)
        choice = choose_clusters(cloud, space.numeric, random)
        self.silhouettes_ = choice.tried
        return lloyd.lloyd(cloud, choice.centres, *stop)


def _largest_first(centres: Floats, sizes: np.ndarray) -> np.ndarray:
    return np.lexsort((*centres.T[:3][::-1], -sizes))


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


class GaussianMixture(DensityMixin, Unsupervised[MixtureModel]):
    """A density that is a weighted sum of normals, with categories and gaps, fitted by EM.

    >>> GaussianMixture(2).fit([[0], [1], [2], [20], [22]]).means_.round(3).tolist()
    [[1.0], [21.0]]

    See docs/clusters.md for the parameters.
    """

    random_state: Any
    weights_init: Any
    means_init: Any
    precisions_init: Any
    bics_: dict[int, float]

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-4,
        reg_covar: float = 0.0,
        max_iter: int = 300,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest component."""
        return self._run(self._fitted.predict, X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of coming from each component."""
        return self._run(self._fitted.mixture.responsibilities, X)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density, over the cells that it has."""
        return self._run(self._fitted.mixture.log_densities, X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion: lower is better."""
        logs = np.asarray(self.score_samples(X))
        return float(self._fitted.mixture.n_parameters * np.log(len(logs)) - 2 * logs.sum())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion: lower is better."""
        return float(2 * self._fitted.mixture.n_parameters - 2 * self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """New rows, as an array or with categories a Polars frame, and their components."""
        model = self._fitted
        whole = isinstance(n_samples, Integral) and n_samples > 0
        require(whole, f"n_samples must be a whole number of 1 or more, not {n_samples!r}.")
        seed = seed_of(self.random_state if random_state is None else random_state)
        matrix, labels = model.mixture.draw(n_samples, np.random.default_rng(seed))
        if not len(model.mixture.categories):
            return matrix, labels
        import polars as pl

        columns = (
            pl.Series(f.name, f.levels).gather(values.astype(int))
            if f.levels
            else pl.Series(f.name, values > 0 if f.kind == "flag" else values)
            for f, values in zip(model.schema.features, matrix.T, strict=True)
        )
        return pl.DataFrame(list(columns)), labels

    @property
    def n_components_(self) -> int:
        return self._fitted.size

    @property
    def weights_(self) -> Floats:
        return self._fitted.mixture.weights

    @property
    def means_(self) -> Floats:
        """Components × numeric columns."""
        return self._fitted.mixture.means

    @property
    def covariances_(self) -> Floats:
        return self._fitted.mixture.covariances

    @property
    def precisions_(self) -> Floats:
        return _inverse(self.covariances_)

    @property
    def lower_bounds_(self) -> list[float]:
        """The mean log-likelihood before each step."""
        return list(self._fitted.history)

    @property
    def lower_bound_(self) -> float:
        return self._fitted.history[-1]

    @property
    def n_iter_(self) -> int:
        return len(self._fitted.history)

    @property
    def converged_(self) -> bool:
        return self._fitted.converged

    def _learn(self, training: Training) -> MixtureModel:
        return self._mixture(training, measured(training.data, counting_weights(training)))

    def _learn_stream(self, stream: Stream) -> MixtureModel:
        if stream.sample.weights is not stream.sample.repeats:
            mean = stream.totals.weight / stream.totals.rows
            stream = stream.changed(lambda rows: replace(rows, weights=rows.weights / mean))  # type: ignore[operator, arg-type]
        return self._mixture(stream.sample, stand_in(stream), stream)

    def _mixture(
        self, training: Training, cloud: Cloud, stream: Stream | None = None
    ) -> MixtureModel:
        schema = training.data.schema
        full = self._option("covariance_type", ["full", "diag"]) == "full"
        problem = Problem(schema, cloud, full, self._number("reg_covar", 0), stream=stream)
        random = np.random.default_rng(seed_of(self.random_state))
        k, self.bics_ = count_or_auto(self, "n_components", len(cloud)), {}
        if k is None:
            sample, sizes = problem.thinned(_CHOOSING_ROWS), range(1, MOST_CLUSTERS + 1)
            fit, self.bics_ = choose_components(
                sample, sizes, lambda k: self._best(sample, k, random)
            )
            if stream or len(sample.cloud) < len(cloud):
                fit = self._em(problem, fit)
        else:
            fit = self._best(problem, k, random)
        if not fit.converged and self._number("tol", 0):
            message = f"EM had not converged after {counted(len(fit.history), 'step')}."
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=3)
        given = any(v is not None for v in (self.means_init, self.weights_init))
        mixture = fit.mixture if given else fit.mixture.only(np.argsort(-fit.mixture.weights))
        parts = mixture, float(cloud.weights.sum()), fit.history, fit.converged
        return MixtureModel(schema, training.target, *parts)

    def _best(self, problem: Problem, k: int, random: np.random.Generator) -> Fit:
        runs = range(whole_number(self, "n_init"))
        fits = (self._em(problem, self._start(problem, k, random)) for _ in runs)
        return max(fits, key=lambda fit: fit.history[-1])

    def _em(self, problem: Problem, start: Fit) -> Fit:
        return problem.em(start, whole_number(self, "max_iter"), self._number("tol", 0))

    def _start(self, problem: Problem, k: int, random: np.random.Generator) -> Fit:
        init = self._option("init_params", ["kmeans", "k-means++", "random_from_data"])
        if self.means_init is None:
            fit = problem.seeded(k, random, init.removesuffix("_from_data"))
        else:
            means = given_array(self, "means_init", (k, len(problem.pooled.origin)))
            sample = problem.cloud.sample(k, random)
            labels = lloyd.nearest(sample.points[:, problem.pooled.numbers], means)
            fit = problem.start(sample, labels, k)
            fit = replace(fit, mixture=replace(fit.mixture, means=means))
        mixture = fit.mixture
        if self.weights_init is not None:
            weights = given_array(self, "weights_init", (k,))
            require((weights > 0).all(), "Each of weights_init must be above 0.")
            mixture = replace(mixture, weights=weights / weights.sum())
        if self.precisions_init is not None:
            given = given_array(self, "precisions_init", mixture.covariances.shape)
            spectrum = np.linalg.eigvalsh(given) if given.ndim == 3 else given
            require((spectrum > 0).all(), "precisions_init must be positive definite.")
            mixture = replace(mixture, covariances=_inverse(given))
        return replace(fit, mixture=mixture)


def _inverse(spreads: Floats) -> np.ndarray:
    return np.linalg.inv(spreads) if spreads.ndim == 3 else 1 / spreads
