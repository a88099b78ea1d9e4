"""FastICA, with scikit-learn's protocol."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import DataWarning, require
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.parameters import seed_of
from clearlearn.ica.fitting import MAX_STEPS, fit_unmixing
from clearlearn.ica.fixed_point import CONTRASTS
from clearlearn.ica.model import UnmixingModel, source_names


class FastICA(TransformerMixin, Unsupervised[UnmixingModel]):
    """Finds independent sources in rows × channels, each channel a weighted sum of the sources.

    Sources have variance 1. The strongest comes first, and each is positive in the channel where
    it is loudest. ``n_components=None`` finds as many as the channels hold. ``fun`` is the
    contrast: ``"logcosh"``, ``"exp"`` or ``"cube"``. ``tol=None`` stops well inside the
    sampling error.

    >>> sources = np.random.default_rng(0).laplace(size=(20_000, 2)) / np.sqrt(2)
    >>> FastICA().fit(sources @ [[3, 2], [-1, 2]]).mixing_.T.round()
    array([[ 3.,  2.],
           [-1.,  2.]])
    """

    tol: float | None
    random_state: Any

    def __init__(
        self,
        n_components: int | None = None,
        *,
        fun: str = "logcosh",
        whiten: str = "unit-variance",
        max_iter: int = MAX_STEPS,
        tol: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Learn the unmixing. ``y`` is ignored."""
        self._option("whiten", ["unit-variance"])
        with using_threads(self.n_jobs):
            self.model_, doubts = fit_unmixing(
                self._supported(gate.learn(X)),
                self._limit("n_components", 1),
                self._option("fun", CONTRASTS),
                None if self.tol is None else self._number("tol", 0),
                self._limit("max_iter", 1) or MAX_STEPS,
                seed_of(self.random_state),
            )
        for doubt in doubts:
            if doubt.kind == "convergence":
                warnings.warn(f"{doubt.message} Or raise max_iter.", ConvergenceWarning, 2)
            else:
                warnings.warn(doubt.message, DataWarning, 2)
        return self

    def transform(self, X: Any) -> Floats:
        """Rows × sources."""
        return self._run(self._fitted.outputs, X)

    def inverse_transform(self, X: Any) -> Floats:
        """Mix sources back into channels. Zero a source first to remove it from all of them."""
        sources, k = self._supported(gate.learn(X)).matrix, self._fitted.size
        require(sources.shape[1] == k, f"X has {sources.shape[1]} sources, but the model has {k}.")
        return sources @ self.mixing_.T + self.mean_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """``source_1``, ``source_2``, ..."""
        return np.array(source_names(self._fitted.size), object)

    @property
    def components_(self) -> Floats:
        return self._fitted.unmixing

    @property
    def mixing_(self) -> Floats:
        return self._fitted.mixing

    @property
    def mean_(self) -> Floats:
        return self._fitted.mean

    @property
    def n_components_(self) -> int:
        return self._fitted.size

    @property
    def n_iter_(self) -> int:
        """Steps taken on all the rows."""
        return self._fitted.steps

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags
