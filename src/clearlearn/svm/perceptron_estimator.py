"""Perceptron."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import require
from clearlearn.core.estimator import Classifier
from clearlearn.core.parameters import generator
from clearlearn.core.training import Training
from clearlearn.linear.census import learn_terms, updated_terms
from clearlearn.linear.terms import MISSING
from clearlearn.svm import calibration
from clearlearn.svm.perceptron import Learner, leads, scores_of
from clearlearn.svm.perceptron_model import PerceptronModel, by_class
from clearlearn.svm.space import FULL, MOST_DENSE, Space, dense_if_full, sparse_terms

_JUDGED_ROWS = 3000  # for the slope of the probabilities
_LARGE = 16  # a sparse column's root mean square


class Perceptron(Classifier[PerceptronModel]):
    """The perceptron, or with ``average`` the mean of all the planes that it passes through.

    It runs until it makes no mistake, or has proved that no plane separates the classes. With
    ``max_iter`` it makes at most so many plain passes instead.

    >>> model = Perceptron().fit([[1], [2], [3], [4], [5], [6]], [0, 0, 0, 0, 0, 1])
    >>> model.converged_, model.predict([[5], [6]]).tolist()
    (True, [0, 1])
    """

    _TAKES_SPARSE = True
    random_state: Any

    def __init__(
        self,
        *,
        average: bool = False,
        max_iter: int | None = None,
        eta0: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = True,
        shuffle: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows, in their order. ``classes`` lists all that will ever come."""
        batch, old = self._batch(X, y, sample_weight, classes), getattr(self, "model_", None)
        with one_blas_thread():
            space, learner = self._learner(batch, old, None)
            converged = not learner.one_pass()
            self.model_ = _model(batch, space, learner, learner.answer, converged, old)
        return self

    def decision_function(self, X: Any) -> Floats:
        """One score a row for two classes, else one a class."""
        scores = self._run(self._fitted.scores, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def coef_(self) -> Floats:
        """Planes × terms, in the user's units."""
        return self._in_user_units()[0]

    @property
    def intercept_(self) -> Floats:
        return self._in_user_units()[1]

    @property
    def n_iter_(self) -> int:
        """Passes over all the rows."""
        return self._fitted.passes

    @property
    def mistakes_(self) -> int:
        """How many it made while learning. Each changed the weights."""
        return self._fitted.mistakes

    @property
    def margin_(self) -> float:
        """From the boundary to the nearest training row; negative if any is on the wrong side."""
        return self._fitted.margin

    @property
    def converged_(self) -> bool:
        """Whether the last pass went without a mistake. In a stream, that is the last batch."""
        return self._fitted.converged

    def _training(self, *arguments: Any, **options: Any) -> Training:
        rows = super()._training(*arguments, **options)
        return replace(rows, data=dense_if_full(rows.data))

    def _in_user_units(self) -> tuple[Floats, Floats]:
        model = self._fitted
        return model.space.in_user_units(model.planes[:, :-1], model.planes[:, -1])

    def _learn(self, training: Training) -> PerceptronModel:
        require(training.n_classes > 1, "y holds one class. A perceptron needs two or more.")
        passes, shuffler = self._limit("max_iter", 1), generator(self.random_state)
        with one_blas_thread():
            space, learner = self._learner(
                training, None, shuffler if self._flag("shuffle") else None
            )
            planes, converged = learner.run(passes) if passes else learner.run_to_the_end()
            if converged is None:
                warnings.warn(
                    f"The perceptron stopped after {learner.mistakes:,} mistakes. Any margin "
                    'between the classes is too narrow for it. Use SVC(kernel="linear").',
                    ConvergenceWarning,
                    stacklevel=3,
                )
            model = _model(training, space, learner, planes, bool(converged), None)
        return model if learner.averaged else replace(model, latest=planes)

    def _learner(
        self, rows: Training, old: PerceptronModel | None, shuffler: np.random.Generator | None
    ) -> tuple[Space, Learner]:
        """A stream's means and spreads keep changing, and the old planes are restated in them."""
        intercept, scaled = self._flag("fit_intercept"), self._flag("standardize")
        require(self._number("eta0", 0, 1e100) > 0, "eta0 must be more than 0.")
        counted = replace(rows, weights=rows.repeats)
        space = _next_space(counted, old) if old else _first_space(counted, intercept, scaled)
        planes = np.zeros((rows.n_classes if rows.n_classes > 2 else 1, len(space.order) + 1))
        lag, shown = planes.copy(), 0.0
        if old is not None:
            planes, shown = space.restated(old.latest, old.space), old.shown
            lag = (planes - space.restated(old.planes, old.space)) * shown
        rates = self._number("eta0", 0) * rows.weights_or_ones
        points, averaged = space.points(rows.data.matrix, rows.data.schema), self._flag("average")
        return space, Learner(
            points, rows.y, rates, planes, lag, intercept, averaged, shuffler, shown
        )


def _first_space(rows: Training, intercept: bool, scaled: bool) -> Space:
    terms = learn_terms(rows, drop_reference=False, intercept=intercept)
    if scaled and rows.data.is_sparse:
        # Large columns are scaled down. Scaling one up would give a rare word the most say.
        scaled = bool((terms.mean**2 + terms.spread**2).max() > _LARGE**2)
        terms = replace(sparse_terms(terms), spread=terms.spread.clip(1)) if scaled else terms
    gaps = terms.mean[terms.level == MISSING]  # their indicators come first
    n_dense = min(len(gaps), MOST_DENSE) if gaps.sum() > FULL * len(gaps) else 0
    return Space(terms, scaled and intercept, scaled, n_dense)


def _next_space(rows: Training, old: PerceptronModel) -> Space:
    if old.space.scaled and old.space.keeps_sparse(rows.data.matrix):
        return old.space  # new means would centre every column, and so fill it
    return replace(old.space, terms=updated_terms(old.space.terms, old.seen, rows))


def _model(
    rows: Training, space: Space, learner: Learner, planes: Floats, converged: bool,
    old: PerceptronModel | None,
) -> PerceptronModel:  # fmt: skip
    require(np.isfinite(planes).all(), "The weights overflow. Use standardize=True.")
    scores, some = scores_of(learner.points, planes), calibration.judged(len(rows), _JUDGED_ROWS)
    judged = np.ascontiguousarray(by_class(scores.T[some]))
    slope = calibration.likeliest_slope(judged, rows.y[some], learner.rates[some])
    seen = float(len(rows) if rows.repeats is None else rows.repeats.sum())
    passes, mistakes = learner.passes, learner.mistakes
    if old is not None:
        share = max(seen / (seen + old.seen), min(1, seen / 1000))  # a short batch says little
        slope = float(old.slope ** (1 - share) * slope**share) if len(rows) > 1 else old.slope
        seen, passes, mistakes = seen + old.seen, passes + old.passes, mistakes + old.mistakes
    margin = _margin(scores, rows.y, by_class(planes[:, :-1].T).T)
    return PerceptronModel(
        rows.data.schema, rows.target, space, planes, learner.planes, slope, seen, learner.clock,
        passes, mistakes, margin, converged and margin >= 0,
    )  # fmt: skip


def _margin(scores: Floats, y: np.ndarray, weights: Floats) -> float:
    """The least signed distance from a row to a plane between its class and another."""
    lengths = cdist(weights, weights)
    lengths[lengths == 0] = np.inf
    return float(leads(scores, y, lengths).min())
