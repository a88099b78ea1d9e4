"""What linear and logistic regression share."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from sklearn.exceptions import ConvergenceWarning

from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import require
from clearlearn.core.estimator import Estimator
from clearlearn.core.parameters import seed_of
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.linear.design.choice import design_for
from clearlearn.linear.fitting import fit_linear, fit_linear_stream
from clearlearn.linear.lasso.coordinate_descent import ElasticNet
from clearlearn.linear.model import LinearModel, PenaltyPath
from clearlearn.linear.options import Options
from clearlearn.linear.partial_fit import fit_batch
from clearlearn.linear.paths import CoefficientPath, coefficient_path
from clearlearn.linear.statistics.inference import summarise
from clearlearn.linear.statistics.summary import Summary
from clearlearn.optimize.history import History


def can_stream(estimator: Any) -> bool:
    """Whether ``partial_fit`` applies."""
    if estimator.penalty == "cv" or estimator.l1_ratio != 0 or getattr(estimator, "firth", False):
        raise AttributeError('partial_fit takes a fixed L2 penalty: not "cv", l1_ratio or firth.')
    return True


class LinearEstimator(Estimator[LinearModel]):
    _SOLVERS: ClassVar[tuple[str, ...]]
    _TAKES_SPARSE = _TAKES_TEXT = True
    penalty: float | str
    learning_rate: float | None
    cv: Any
    random_state: Any

    def summary(self, level: float = 0.95) -> Summary:
        """Coefficients with their errors, tests and intervals, and measures of fit."""
        return summarise(self._fitted, level)

    def coefficient_path(
        self, X: Any, y: Any, penalties: Any = 100, sample_weight: Any = None
    ) -> CoefficientPath:
        """The coefficients at each given penalty, or at so many. The estimator is unchanged."""
        options = replace(self._options(), penalty=None, solver="auto", learning_rate=None)
        with using_threads(self.n_jobs), one_blas_thread():
            return coefficient_path(self._training(X, y, sample_weight), options, penalties)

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
    def history_(self) -> History:
        """The mean cost, and the intercept and coefficients, at each step of the solver."""
        return self._fitted.history

    @property
    def n_iter_(self) -> int:
        return int(self.history_.steps[-1])

    @property
    def converged_(self) -> bool:
        return self._fitted.converged

    def _penalty_function(self, rows: Training) -> Callable[[Floats], float]:
        """The fitted penalty of any coefficients, for drawing the cost around the minimum."""
        model = self._fitted
        design = design_for(rows, self._options(), model.terms, reduce=False)
        net = ElasticNet.of(design.ridge, model.l1_ratio)
        return lambda w: model.penalty * net.price(design.from_user_units(model.centre, w))

    def _learn(self, training: Training) -> LinearModel:
        return self._solved(partial(fit_linear, training))

    def _learn_stream(self, stream: Stream) -> LinearModel:
        return self._solved(partial(fit_linear_stream, stream))

    def _solved(self, fit: Callable[[Options], LinearModel]) -> LinearModel:
        options = self._options()
        unused = options.learning_rate is not None and not options.descends
        require(
            not unused, 'learning_rate is for solver="gd" or "sgd". Choose one, or leave it out.'
        )
        with one_blas_thread():
            model = fit(options)
        if not model.converged:
            message = (
                f"The fit had not converged after {model.history.steps[-1]:,} steps. See max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        return model

    def _fit_batch(self, batch: Training) -> Self:
        options = replace(self._options(), solver="sgd")
        with using_threads(self.n_jobs), one_blas_thread():
            self.model_ = fit_batch(getattr(self, "model_", None), batch, options)
        return self

    def _options(self) -> Options:
        tuned = isinstance(self.penalty, str | None)
        firth = hasattr(self, "firth") and self._flag("firth")
        wrong = f'penalty must be a strength (0 for none) or "cv", not {self.penalty!r}.'
        require(not tuned or self.penalty == "cv", wrong)
        wrong = "firth=True takes the place of the penalty. Leave it out."
        require(not firth or self.penalty in (0, 1), wrong)
        rate = None if self.learning_rate is None else self._number("learning_rate", 1e-300)
        options = Options(
            penalty=0.0 if firth else None if tuned else self._number("penalty", 0),
            l1_ratio=self._number("l1_ratio", 0, 1),
            standardize=self._flag("standardize"),
            intercept=self._flag("fit_intercept"),
            solver=self._option("solver", self._SOLVERS),
            learning_rate=rate,
            tolerance=self._number("tol", 0, 1),
            most_steps=self._whole("max_iter"),
            robust=self._flag("robust_errors"),
            firth=firth,
            cv=self.cv,
            seed=seed_of(self.random_state),
        )
        require(
            options.solver == "auto" or not (options.sparsifies or firth),
            'An L1 penalty, or firth=True, needs solver="auto".',
        )
        return options
