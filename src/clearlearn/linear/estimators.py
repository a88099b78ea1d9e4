"""Linear and logistic regression, as scikit-learn estimators."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import InputError, quoted, require
from clearlearn.core.estimator import Classifier, Estimator, Regressor
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import tuning_splits
from clearlearn.linear.blocks import Block
from clearlearn.linear.census import learn_terms
from clearlearn.linear.design import Design
from clearlearn.linear.least_squares import fit_least_squares
from clearlearn.linear.logistic import fit_logistic
from clearlearn.linear.model import LinearModel, PenaltyPath
from clearlearn.linear.row_space import RowSpaceDesign
from clearlearn.linear.tuning import best_penalty, penalty_path


class _Linear(Estimator[LinearModel]):
    penalty: float | str
    cv: Any
    random_state: Any

    @property
    def terms_(self) -> list[str]:
        """What each entry of ``coef_`` multiplies: ``age``, ``sex=male``, ``age is missing``."""
        return self._fitted.terms.names(self._fitted.schema)

    @property
    def penalty_(self) -> float:
        """The penalty that was used."""
        return self._fitted.penalty

    @property
    def penalty_path_(self) -> PenaltyPath | None:
        """With ``penalty="cv"``: the held-out loss at each penalty that was tried."""
        return self._fitted.path

    @property
    def n_iter_(self) -> int:
        return self._fitted.steps

    def _learn(self, training: Training) -> LinearModel:
        if isinstance(self.penalty, str | None) and self.penalty != "cv":
            raise InputError(
                f'penalty must be a strength (0 for none) or "cv", not {self.penalty!r}.'
            )
        tuned = self.penalty == "cv"
        penalty = 1.0 if tuned else self._number("penalty", 0)
        intercept, standardize = (
            self._option(name, (True, False)) for name in ("fit_intercept", "standardize")
        )
        most_steps, path, blocks = int(self._number("max_iter", 1)), None, None
        with one_blas_thread():
            terms = learn_terms(training, drop_reference=not penalty, intercept=intercept)
            kind = RowSpaceDesign if penalty and len(terms.numbers) > len(training) else Design
            design = kind(training, terms, intercept, standardize)
            if tuned:
                blocks = design.blocks()
                path = penalty_path(
                    design, blocks, tuning_splits(self.cv, training, self.random_state), most_steps
                )
                penalty = best_penalty(path)
            theta, steps, converged = self._solve(design, blocks, penalty, most_steps)
            coefficients, centre = design.in_user_units(theta)
        if not converged:
            message = (
                f"The fit had not converged after {steps} steps. Raise max_iter or the penalty."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return LinearModel(
            training.data.schema, training.target, terms, coefficients, centre, penalty, steps, path
        )

    def _solve(
        self, design: Design, blocks: list[Block] | None, penalty: float, most_steps: int
    ) -> tuple[Floats, int, bool]:
        raise NotImplementedError


class LinearRegression(Regressor[LinearModel], _Linear):
    """Least squares: minimises Σ weight × (y − ŷ)² / 2 + penalty × ‖w‖² / 2.

    Parameters
    ----------
    penalty : float or "cv"
        The strength of the L2 penalty. "cv" chooses it by cross-validation.
    standardize : bool
        Put the penalty on standardised numbers, so that units do not matter. With False this is
        scikit-learn's ``Ridge(alpha=penalty)``. ``coef_`` is in the user's units either way.
    fit_intercept : bool
    cv : number of folds, splitter, or list of splits
    max_iter : int
        The most steps, where categories have so many levels that the solution is iterative.
    random_state : int or None
        Seeds the folds. None gives the same model on every run.
    n_jobs : int or None
        Threads; None is all cores. The model does not depend on it.

    Examples
    --------
    >>> model = LinearRegression().fit([[1], [2], [3]], [3, 5, 7])
    >>> model.coef_.round(9), round(model.intercept_, 9)
    (array([2.]), 1.0)
    """

    def __init__(
        self,
        penalty: float | str = 0,
        *,
        standardize: bool = True,
        fit_intercept: bool = True,
        cv: Any = 5,
        max_iter: int = 2000,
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

    def _solve(
        self, design: Design, blocks: list[Block] | None, penalty: float, most_steps: int
    ) -> tuple[Floats, int, bool]:
        return fit_least_squares(design, blocks, penalty, most_steps)


class LogisticRegression(Classifier[LinearModel], _Linear):
    """Logistic regression: minimises Σ weight × log loss + penalty × ‖w‖² / 2.

    More than two classes get the multinomial model. With ``standardize=False`` this is
    scikit-learn's model at ``C = 1 / penalty``. With ``penalty=0``, separable classes are an error.

    ``tol`` is the accuracy at which Newton's method stops, roughly in log odds. ``class_weight`` is
    as in scikit-learn. The other parameters are those of ``LinearRegression``.

    Examples
    --------
    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[2.5]]).round(3)
    array([[0.5, 0.5]])
    """

    def __init__(
        self,
        penalty: float | str = 1,
        *,
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 2000,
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
        scores = self._run(self._fitted.scores, X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _learn(self, training: Training) -> LinearModel:
        only = quoted([training.target.labels[training.y[0]]])
        require(np.ptp(training.y) > 0, f"y holds only one class, {only}. At least two are needed.")
        return super()._learn(training)

    def _solve(
        self, design: Design, blocks: list[Block] | None, penalty: float, most_steps: int
    ) -> tuple[Floats, int, bool]:
        tolerance = self._number("tol", 0, 1)
        return fit_logistic(design, blocks or design.blocks(), penalty, tolerance, most_steps)
