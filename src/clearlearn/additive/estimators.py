"""Additive models as scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clearlearn.additive.model import AdditiveModel
from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import require, suggestion
from clearlearn.core.estimator import Classifier, Regressor, Supervised
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.parameters import seed_of
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training

_MOST_BINS = 4096
_MOST_BOOSTED = 500_000  # rows; boosting keeps some 300 bytes for each


class _Additive(Supervised[AdditiveModel]):
    monotonic_cst: Any
    cv: Any
    random_state: Any

    @property
    def intercept_(self) -> Floats:
        """The mean score of the training rows, per output."""
        return self._fitted.intercept

    @property
    def term_names_(self) -> list[str]:
        """The terms that were kept, most important first."""
        return [term.name(self._fitted.schema) for term in self._fitted.terms]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the terms' importance. A pair's is split between its columns."""
        schema = self._fitted.schema
        totals = np.zeros(len(schema.features))
        for term in self._fitted.terms:
            totals[[axis.feature for axis in term.axes]] += term.importance / len(term.axes)
        return schema.per_column(totals / (totals.sum() or 1))

    def _learn(self, training: Training) -> AdditiveModel:
        from clearlearn.additive.fitting import Settings, fit

        if len(training) > _MOST_BOOSTED and not isinstance(self.cv, list | tuple):
            refuse_infinite(training.data)
            return self._learn_stream(Stream.over(training, _MOST_BOOSTED * 4 // 5))
        require(training.n_classes != 1, "y holds one class only. A classifier needs two or more.")
        pairs, bins = self._whole("max_pairs", 0), self._whole("max_bins", 2, _MOST_BINS)
        seed = seed_of(self.random_state)
        return fit(training, Settings(pairs, bins, self._directions(training), self.cv, seed))

    def _learn_stream(self, stream: Stream) -> AdditiveModel:
        from clearlearn.additive.streaming import refitted

        monotone = set(self._directions(stream.sample))
        with one_blas_thread():
            return refitted(self._learn(stream.sample), stream, monotone)

    def _directions(self, training: Training) -> dict[int, int]:
        """``monotonic_cst`` by feature."""
        given, schema = self.monotonic_cst, training.data.schema
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            require(
                np.shape(given) == (len(schema.columns),),
                f"monotonic_cst must be a dict, or one value per column ({len(schema.columns)}).",
            )
            given = dict(zip(schema.columns, given, strict=True))
        for name, sign in given.items():
            hint = suggestion(str(name), schema.columns)
            require(name in schema.columns, f"monotonic_cst names no column {name!r}. {hint}")
            require(sign in (-1, 0, 1), f"monotonic_cst for {name!r} must be 1, -1 or 0.")
        directions = {j: int(given.get(f.column, 0)) for j, f in enumerate(schema.features)}
        for feature, sign in zip(schema.features, directions.values(), strict=True):
            require(
                not (sign and (feature.levels or feature.part)),
                f"Column {feature.column!r} is not a number, so it cannot be monotonic.",
            )
        require(
            training.n_classes <= 2 or not any(directions.values()),
            "monotonic_cst needs two classes or a quantity: more classes have no order.",
        )
        return {j: sign for j, sign in directions.items() if sign}


class AdditiveClassifier(_Additive, Classifier[AdditiveModel]):
    """Logistic regression with a learnt curve or table per column, and a few pairs of columns.

    ``max_pairs`` caps the two-column terms, and ``max_bins`` the steps of a curve. How smooth the
    curves are, and how many pairs and terms stay, is tuned on the folds of ``cv``.
    ``monotonic_cst`` gives columns a direction, 1 or -1, by name or in order.

    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> AdditiveClassifier().fit(x, np.abs(x[:, 0]) > 1).predict([[-2], [0], [2]])
    array([ True, False,  True])
    """

    def __init__(
        self,
        max_pairs: int = 20,
        *,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        class_weight: Any = None,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or else rows × classes of scores."""
        model = self._fitted
        scores = self._run(lambda rows: model.scores(rows).T, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class AdditiveRegressor(_Additive, Regressor[AdditiveModel]):
    """Least squares with a learnt curve or table per column, and a few pairs of columns.

    The parameters are those of ``AdditiveClassifier``.

    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> AdditiveRegressor().fit(x, x[:, 0] ** 2).predict([[1], [3], [100]]).round()
    array([1., 9., 9.])
    """

    def __init__(
        self,
        max_pairs: int = 20,
        *,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
