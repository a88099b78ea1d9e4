"""scikit-learn's estimator protocol, as a thin face on a plain ``Model``."""

import warnings
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import DataWarning, InputError, require
from clearlearn.core.lazy import lazily, stream_of
from clearlearn.core.matrices import is_lazy
from clearlearn.core.model import Model
from clearlearn.core.parameters import number, option, whole
from clearlearn.core.schema import Encoded
from clearlearn.core.stream import Stream
from clearlearn.core.target import Target, learn_classes
from clearlearn.core.training import Training, training_set

Fitted = TypeVar("Fitted", bound=Model)


class Estimator(BaseEstimator, Generic[Fitted]):
    """All that a fit learns is in ``model_``; the other fitted attributes are views of it."""

    _TAKES_SPARSE: ClassVar[bool] = False  # as it is; otherwise it is made dense
    _TAKES_TEXT: ClassVar[bool] = False
    model_: Fitted
    n_jobs: int | None

    def explain(self, X: Any = None) -> Any:
        """The whole model or, given rows, why each gets its answer. The result prints well."""
        return self._fitted.explain() if X is None else self._run(self._fitted.explain_rows, X)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._fitted.schema.named:
            raise AttributeError("The estimator was fitted without column names.")
        return np.array(self._fitted.schema.columns, object)

    def _repr_html_(self) -> str:
        """A notebook shows a fitted model itself. This is the one import that runs upward."""
        if not hasattr(self, "model_"):
            return estimator_html_repr(self)
        return import_module("clearlearn.report.notebook").model_html(self.model_)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _learn(self, training: Training) -> Fitted:
        raise NotImplementedError

    def _learn_stream(self, stream: Stream) -> Fitted:
        raise InputError(
            f"{type(self).__name__} needs all its rows in memory. Pass X.compute(), or a sample."
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        """With no ``y``, it is 0 in every row."""
        with using_threads(self.n_jobs):
            if isinstance(X, Stream) or is_lazy(X):
                self.model_ = self._learn_stream(self._stream(X, y, sample_weight, groups))
                return self
            if y is None and not isinstance(self, Supervised):
                X = gate.learn(X)
                y = np.zeros(len(X))
            self.model_ = self._learn(self._training(X, y, sample_weight, groups))
        return self

    def _stream(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Stream:
        if not isinstance(X, Stream):
            if type(self)._learn_stream is Estimator._learn_stream:
                self._learn_stream(X)  # refuses before any pass is made
            require(groups is None, "groups cannot be used with Dask input. Leave them out.")
            require(y is not None or not isinstance(self, Supervised), "y is required.")
            X = stream_of(X, y, sample_weight, isinstance(self, ClassifierMixin), self._TAKES_TEXT)
        if not self._TAKES_TEXT:
            X = X.without_text()
        return X.with_class_weights(getattr(self, "class_weight", None))

    @property
    def _fitted(self) -> Fitted:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit.") from None

    def _training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        known: Target | None = None,
    ) -> Training:
        classify, class_weight = (
            isinstance(self, ClassifierMixin),
            getattr(self, "class_weight", None),
        )
        data = self._supported(gate.learn(X, self._TAKES_TEXT))
        return training_set(data, y, classify, sample_weight, class_weight, groups, known)

    def _batch(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Training:
        """The rows of one ``partial_fit`` call, in the columns and classes of the first."""
        require(
            getattr(self, "class_weight", None) != "balanced",
            'partial_fit cannot know "balanced" weights. Give a dict.',
        )
        if hasattr(self, "model_"):
            return self._training(self._encode(X), y, sample_weight, known=self.model_.target)
        known = None if classes is None else learn_classes(classes, len(classes))[0]
        batch = self._training(X, y, sample_weight, known=known)
        require(
            batch.n_classes != 1, "The first batch holds one class. List every class in classes=."
        )
        return batch

    def _encode(self, X: Any, raw: bool = False) -> Encoded:
        encoded = gate.apply(self._fitted.schema, X, type(self).__name__, raw)
        for finding in encoded.findings:
            warnings.warn(finding.message, DataWarning, stacklevel=4)
        return self._supported(encoded)

    def _supported(self, encoded: Encoded) -> Encoded:
        if encoded.is_sparse and not self._TAKES_SPARSE:
            encoded = encoded.dense()
        return encoded if encoded.words is None or self._TAKES_TEXT else encoded.without_text()

    def _run(self, method: Callable[[Floats], Any], X: Any) -> Any:
        if type(X) is not np.ndarray and is_lazy(X):
            return self._run_lazily(method, X)
        raw = hasattr(method, "takes_raw_rows")
        if self.n_jobs is None:
            return method(self._encode(X, raw).rows)
        with using_threads(self.n_jobs):
            return method(self._encode(X, raw).rows)

    def _run_lazily(self, method: Callable[[Floats], Any], X: Any) -> Any:
        schema, fitted = self._fitted.schema, copy(self)
        example = method(Encoded.blank(schema).rows)
        require(
            isinstance(example, np.ndarray) and len(example) == 1,
            "This method takes no Dask input. Pass X.compute(), or X.head().",
        )
        return lazily(partial(fitted._run, method), X, example)

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _number(self, name: str, least: float, most: float = np.inf) -> float:
        return number(name, getattr(self, name), least, most)

    def _whole(self, name: str, least: int = 1, most: float = np.inf) -> int:
        return whole(name, getattr(self, name), least, most)

    def _limit(self, name: str, least: int) -> int | None:
        """A whole number, or None for no limit."""
        return None if getattr(self, name) is None else self._whole(name, least)

    def _option(self, name: str, choices: Iterable[Any]) -> Any:
        return option(name, getattr(self, name), choices)

    def _flag(self, name: str) -> bool:
        return bool(self._option(name, (True, False)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Supervised(Estimator[Fitted]):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from an array, or from a frame with categories, dates and missing values.

        Rows with the same ``groups`` value stay together when the estimator tunes itself.
        """
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or the predicted value, for each row."""
        return self._run(self._fitted.predict, X)

    def _score(self, metric: Callable[..., float], X: Any, y: Any, weights: Any) -> float:
        """Dask values are computed first, since scikit-learn asks for their length."""
        values = (y, self.predict(X), weights)
        y, predicted, weights = (np.asarray(v) if is_lazy(v) else v for v in values)
        return metric(y, predicted, sample_weight=weights)


class Unsupervised(Estimator[Fitted]):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows alone: ``y`` is ignored."""
        return self._fit(X, None, sample_weight)


class Classifier(ClassifierMixin, Supervised[Fitted]):
    @property
    def classes_(self) -> np.ndarray:
        return self._fitted.target.classes

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of ``classes_``."""
        return self._run(self._fitted.outputs, X)

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        from sklearn.metrics import accuracy_score  # slow to import

        return self._score(accuracy_score, X, y, sample_weight)


class Regressor(RegressorMixin, Supervised[Fitted]):
    """An estimator of a quantity."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        from sklearn.metrics import r2_score  # slow to import

        return self._score(r2_score, X, y, sample_weight)
