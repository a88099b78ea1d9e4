"""Linear and logistic regression, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import quoted, require
from clearlearn.core.estimator import Classifier, Regressor
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.linear.base import LinearEstimator, can_stream
from clearlearn.linear.design.choice import design_for
from clearlearn.linear.leave_one_out import has_closed_form, held_out_predictions
from clearlearn.linear.model import LinearModel
from clearlearn.linear.statistics.inference import prediction_interval


class LinearRegression(Regressor[LinearModel], LinearEstimator):
    """Least squares, ridge, lasso and elastic net. It minimises

        Σ weight × (y − ŷ)² / 2  +  penalty × (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2).

    Parameters
    ----------
    penalty : float or "cv"
        The penalty's strength. "cv" chooses it by cross-validation.
    l1_ratio : float
        0 is ridge, 1 is the lasso.
    standardize : bool
        Put the penalty on standardised numbers, so that units do not matter. With False this is
        scikit-learn's ``Ridge(alpha=penalty)``. ``coef_`` is in the user's units either way.
    fit_intercept : bool
    solver : "auto", "normal", "newton", "gd" or "sgd"
        "auto" is the fastest exact method. The others are there to be watched: see ``history_``.
    learning_rate : float or None
        For "gd", "sgd" and ``partial_fit``. None chooses each step. With a rate and
        ``standardize=False``, the steps are exactly the textbook's, from zero, on the mean cost.
    robust_errors : bool
        Make ``summary()`` use sandwich standard errors.
    cv : number of folds, "loo", splitter, or list of splits
    tol, max_iter : float, int
        The relative accuracy at which an iterative solver stops, and its most steps or passes.
    random_state : int or None
        Seeds the folds and the order of rows. None gives the same model on every run.
    n_jobs : int or None
        Threads; None is all cores. The model does not depend on it.

    Examples
    --------
    >>> model = LinearRegression().fit([[1], [2], [3]], [3, 5, 7])
    >>> model.coef_.round(9), round(model.intercept_, 9)
    (array([2.]), 1.0)
    """

    _SOLVERS = ("auto", "normal", "newton", "gd", "sgd")

    def __init__(
        self,
        penalty: float | str = 0,
        *,
        l1_ratio: float = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        solver: str = "auto",
        learning_rate: float | None = None,
        robust_errors: bool = False,
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def coef_(self) -> Floats:
        return self._fitted.coefficients[0]

    @property
    def intercept_(self) -> float:
        return float(self._fitted.intercept[0])

    @available_if(can_stream)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass of online descent over these rows. The first call fixes the terms."""
        return self._fit_batch(self._batch(X, y, sample_weight))

    def predict_interval(self, X: Any, level: float = 0.95, *, for_mean: bool = False) -> Floats:
        """Rows × (low, high): where a new value should fall or, with ``for_mean``, its mean."""
        return self._run(lambda rows: prediction_interval(self._fitted, rows, level, for_mean), X)

    def leave_one_out(self, X: Any, y: Any) -> Floats:
        """Each row's prediction by a fit to the others, in closed form.

        It is NaN where only a refit can tell; ``cross_validate(cv="loo")`` fills those in.
        """
        training, options = self._training(X, y), self._options()
        if options.penalty is not None and not options.sparsifies and not options.descends:
            with one_blas_thread():
                fixed = training.data.schema.numeric and not options.standardize  # in every refit
                design = design_for(training, options, reduce=fixed)
                if len(training) > 2 and has_closed_form(
                    design, options.penalty, options.standardize
                ):
                    return held_out_predictions(design, options.penalty)
        return np.full(len(training), np.nan)


class LogisticRegression(Classifier[LinearModel], LinearEstimator):
    """Logistic regression, multinomial for more than two classes. It minimises

        Σ weight × log loss  +  penalty × (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2).

    With ``standardize=False`` this is scikit-learn's model at ``C = 1 / penalty``. With
    ``penalty=0``, separable classes are an error, unless ``firth=True``: that replaces the penalty,
    and gives Firth's finite, bias-reduced estimate. ``class_weight`` is as in scikit-learn. The
    other parameters are those of ``LinearRegression``; there is no "normal" solver.

    Examples
    --------
    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[2.5]]).round(3)
    array([[0.5, 0.5]])
    """

    _SOLVERS = ("auto", "newton", "gd", "sgd")

    def __init__(
        self,
        penalty: float | str = 1,
        *,
        l1_ratio: float = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        firth: bool = False,
        class_weight: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        robust_errors: bool = False,
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def coef_(self) -> Floats:
        """One row for two classes, otherwise one per class."""
        return self._fitted.coefficients

    @property
    def intercept_(self) -> Floats:
        return self._fitted.intercept

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class or, with more classes, each class's score."""
        scores = self._run(self._fitted.row_scores, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(can_stream)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of online descent over these rows. The first call fixes the columns and levels,
        and needs ``classes`` unless its rows hold them all."""
        return self._fit_batch(self._batch(X, y, sample_weight, classes))

    def _learn(self, training: Training) -> LinearModel:
        only = quoted([training.target.labels[training.y[0]]])
        require(np.ptp(training.y) > 0, f"y holds only one class, {only}. At least two are needed.")
        return super()._learn(training)

    def _learn_stream(self, stream: Stream) -> LinearModel:
        require(stream.sample.n_classes > 1, "y holds only one class. At least two are needed.")
        return super()._learn_stream(stream)
