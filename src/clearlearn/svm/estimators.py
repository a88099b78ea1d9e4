"""SVC and SVR."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import require
from clearlearn.core.estimator import Classifier, Estimator, Regressor
from clearlearn.core.parameters import seed_of
from clearlearn.core.schema import Encoded
from clearlearn.core.training import Training
from clearlearn.svm import fitting
from clearlearn.svm.model import SupportVectorModel
from clearlearn.svm.solving import Options
from clearlearn.svm.space import dense_if_full


class _Machine(Estimator[SupportVectorModel]):
    _TAKES_SPARSE = True
    kernel: str
    gamma: float | str
    max_iter: int
    standardize: bool

    @property
    def support_(self) -> Indices:
        return self._fitted.support

    @property
    def support_vectors_(self) -> Floats:
        """The training rows as given, with a level as its code. See ``SupportVectorModel``."""
        return self._fitted.dense_vectors

    @property
    def n_support_(self) -> Indices:
        return self._fitted.counts

    @property
    def dual_coef_(self) -> Floats:
        return self._fitted.coefficients

    @property
    def coef_(self) -> Floats:
        """For the linear kernel: machines × terms, in the user's units."""
        model = self._fitted
        if model.kernel.name != "linear":
            raise AttributeError("coef_ is only available with the linear kernel.")
        return model.space.in_user_units(model.weights, model.bias)[0]

    @property
    def intercept_(self) -> Floats:
        model = self._fitted
        linear = model.kernel.name == "linear"
        return model.space.in_user_units(model.weights, model.bias)[1] if linear else model.bias

    @property
    def gamma_(self) -> float:
        return self._fitted.kernel.gamma

    @property
    def objective_(self) -> Floats:
        """Each machine's dual objective, which is minimised, as LIBSVM reports it."""
        return self._fitted.objective

    @property
    def converged_(self) -> bool:
        return self._fitted.converged

    def _solve(self, training: Training, **particulars: Any) -> SupportVectorModel:
        kernel = self._option("kernel", ("linear", "poly", "rbf", "precomputed"))
        standardize, named = self._flag("standardize"), isinstance(self.gamma, str)
        require(self._number("C", 0, 1e100) > 0, "C must be more than 0.")
        if kernel == "precomputed":
            require(not standardize, "A precomputed kernel cannot be standardised.")
        options = Options(
            kernel,
            self._option("gamma", ("scale", "auto")) if named else self._number("gamma", 0),
            self._whole("degree", 0, 100),
            self._number("coef0", -1e100),
            self._number("C", 0),
            self._number("tol", 0),
            None if self.max_iter == -1 else self._limit("max_iter", 1),
            standardize,
            **particulars,
        )
        with one_blas_thread():
            model = fitting.fit(training, options)
        if not model.converged:
            warnings.warn(
                f"The solver stopped after {model.steps.max():,} steps, short of the optimum. Use "
                "standardize=True, a lower C or a higher max_iter.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return model

    def _training(self, X: Any, y: Any, *others: Any, **named: Any) -> Training:
        training = super()._training(X, y, *others, **named)
        if self.kernel == "precomputed":
            shape = len(np.asarray(y)), training.data.matrix.shape[1]
            require(shape[0] == shape[1], f"A precomputed kernel must be square, not {shape}.")
        return training

    def _supported(self, encoded: Encoded) -> Encoded:
        given = encoded.is_sparse and self.kernel == "precomputed"
        return super()._supported(encoded.dense() if given else dense_if_full(encoded))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.allow_nan = self.kernel != "precomputed"
        return tags


class SVC(Classifier[SupportVectorModel], _Machine):
    """A support vector classifier, with one machine for each pair of classes.

    ``standardize`` scales each number to unit variance first. ``probability`` calibrates
    ``predict_proba`` on held-out scores, not on an estimate of them, with up to five more fits.

    >>> model = SVC(kernel="linear", C=100).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.support_.tolist(), model.coef_.tolist(), model.intercept_.tolist()
    ([1, 2], [[1.0]], [-2.0])
    """

    random_state: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        class_weight: Any = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        standardize: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def n_iter_(self) -> Indices:
        return self._fitted.steps

    def decision_function(self, X: Any) -> Floats:
        """One score a row for two classes; else one a class ("ovr") or a pair ("ovo")."""
        model = self._fitted
        if len(model.bias) == 1:
            return self._run(model.scores, X)[:, 0]
        by_class = self._option("decision_function_shape", ("ovr", "ovo")) == "ovr"
        return self._run(model.standings if by_class else model.scores, X)

    def _learn(self, training: Training) -> SupportVectorModel:
        require(training.n_classes > 1, "y holds one class. An SVC needs two or more.")
        self._option("decision_function_shape", ("ovr", "ovo"))
        probability = self._flag("probability")
        return self._solve(training, probability=probability, seed=seed_of(self.random_state))


class SVR(Regressor[SupportVectorModel], _Machine):
    """Support vector regression: errors up to ``epsilon`` are free, and the rest cost C a unit.

    ``standardize`` scales each number and the target to unit variance first.

    >>> model = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.predict([[0], [2]]).tolist()
    [0.5, 3.5]
    """

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        max_iter: int = -1,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def n_iter_(self) -> int:
        return int(self._fitted.steps[0])

    def _learn(self, training: Training) -> SupportVectorModel:
        return self._solve(training, epsilon=self._number("epsilon", 0))
