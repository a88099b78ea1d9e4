"""GaussianMixture."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from clearlearn.cluster.assignment import nearest
from clearlearn.cluster.choosing import MOST_CLUSTERS
from clearlearn.cluster.cloud import Cloud, measured
from clearlearn.cluster.em import Fit, Problem, choose_components
from clearlearn.cluster.mixture_model import MixtureModel
from clearlearn.cluster.parameters import count_or_auto, counting_weights, given_array
from clearlearn.cluster.streaming import stand_in
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted, require
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.parameters import generator, whole
from clearlearn.core.schema import Encoded
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training

_CHOOSING_ROWS = 20_000


class GaussianMixture(DensityMixin, Unsupervised[MixtureModel]):
    """A density that is a weighted sum of normals, with categories and gaps, fitted by EM.

    >>> GaussianMixture(2).fit([[0], [1], [2], [20], [22]]).means_.round(3).tolist()
    [[1.0], [21.0]]

    See docs/clusters.md for the parameters.
    """

    n_components: int | str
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
        random = generator(self.random_state if random_state is None else random_state)
        matrix, labels = model.mixture.draw(whole("n_samples", n_samples), random)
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
        """The mean log-likelihood before each step, less the penalty of any prior."""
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _supported(self, encoded: Encoded) -> Encoded:
        """As scikit-learn's mixture does, and as its checks require of this kind of estimator."""
        require(not encoded.is_sparse, "GaussianMixture takes no sparse input. Use X.toarray().")
        return super()._supported(encoded)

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
        random = generator(self.random_state)
        k, self.bics_ = count_or_auto("n_components", self.n_components, len(cloud)), {}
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
        runs = range(self._whole("n_init"))
        fits = (self._em(problem, self._start(problem, k, random)) for _ in runs)
        return max(fits, key=lambda fit: fit.history[-1])

    def _em(self, problem: Problem, start: Fit) -> Fit:
        stop = self._whole("max_iter"), self._number("tol", 0)
        return problem.em(start, *stop, plain=self.means_init is not None)

    def _start(self, problem: Problem, k: int, random: np.random.Generator) -> Fit:
        init = self._option("init_params", ["kmeans", "k-means++", "random_from_data"])
        if self.means_init is None:
            fit = problem.seeded(k, random, init.removesuffix("_from_data"))
        else:
            means = given_array("means_init", self.means_init, (k, len(problem.pooled.origin)))
            sample = problem.cloud.sample(k, random)
            labels = nearest(sample.matrix[:, problem.pooled.numbers], means)
            fit = problem.start(sample, labels, k)
            fit = replace(fit, mixture=replace(fit.mixture, means=means))
        mixture = fit.mixture
        if self.weights_init is not None:
            weights = given_array("weights_init", self.weights_init, (k,))
            require((weights > 0).all(), "Each of weights_init must be above 0.")
            mixture = replace(mixture, weights=weights / weights.sum())
        if self.precisions_init is not None:
            given = given_array("precisions_init", self.precisions_init, mixture.covariances.shape)
            spectrum = np.linalg.eigvalsh(given) if given.ndim == 3 else given
            require((spectrum > 0).all(), "precisions_init must be positive definite.")
            mixture = replace(mixture, covariances=_inverse(given))
        return replace(fit, mixture=mixture)


def _inverse(spreads: Floats) -> np.ndarray:
    return np.linalg.inv(spreads) if spreads.ndim == 3 else 1 / spreads
