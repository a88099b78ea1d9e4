"""Naive Bayes, as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from clearlearn.bayes.model import BayesModel
from clearlearn.bayes.sampling import draw
from clearlearn.bayes.tally import Tally, tally_rows
from clearlearn.bayes.tuning import ALPHAS, tuned
from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import require
from clearlearn.core.estimator import Classifier
from clearlearn.core.parameters import generator, whole
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import tuning_splits
from clearlearn.probability.distribution import numbers


def _is_untuned(estimator: Any) -> bool:
    if estimator.alpha == "cv" or estimator.calibrate:
        raise AttributeError("partial_fit cannot tune: give alpha a number, and calibrate=False.")
    return True


class NaiveBayes(Classifier[BayesModel]):
    """Each class's prior, times the chance in that class of each value, taken alone.

    A number is normal, a flag or a number with two values is Bernoulli, a category is categorical,
    and free text is multinomial over its words. Missing values are skipped.

    Parameters
    ----------
    alpha : float or "cv"
        Added to every count. 1 is Laplace's rule; "cv" chooses by cross-validation.
    var_smoothing : float
        The share of a column's own variance that is added to its variance in each class.
    priors : one probability per class, or None for their shares of the rows
    numbers : "auto", "normal" or "counts"
        "counts" reads the columns as word counts, as scikit-learn's ``MultinomialNB`` does.
        "auto" does that for a sparse matrix.
    calibrate : bool
        Temper the evidence, so that held-out probabilities are as sure as they should be.
    class_weight : None, "balanced" or dict
    cv : number of folds, splitter, or list of splits
    random_state : int or None
        Seeds the folds and ``sample``.
    n_jobs : int or None
        Threads; None is all cores. The model does not depend on it.

    Examples
    --------
    >>> model = NaiveBayes().fit([[1.0], [1.4], [3.1], [3.5]], ["low", "low", "high", "high"])
    >>> model.predict([[1.1], [2.9]]).tolist()
    ['low', 'high']
    """

    _TAKES_SPARSE = _TAKES_TEXT = True
    alpha: float | str
    priors: Any
    calibrate: bool
    cv: Any
    random_state: Any

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        var_smoothing: float = 1e-9,
        priors: Any = None,
        numbers: str = "auto",
        calibrate: bool = False,
        class_weight: Any = None,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def class_prior_(self) -> Floats:
        return self._fitted.priors

    @property
    def class_count_(self) -> Floats:
        return self._fitted.tally.totals

    @property
    def theta_(self) -> Floats:
        """Classes × numeric columns: the means."""
        return self._fitted.means_and_variances[0]

    @property
    def var_(self) -> Floats:
        """Classes × numeric columns: the variances."""
        return self._fitted.means_and_variances[1]

    @property
    def alpha_(self) -> float:
        """The smoothing that was used."""
        return self._fitted.alpha

    def predict_log_proba(self, X: Any) -> Floats:
        """Finite even where a probability rounds to 0."""
        return self._run(self._fitted.log_outputs, X)

    @available_if(_is_untuned)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, which may bring new levels and words. The result is that of one ``fit``.

        The first call needs ``classes``, unless its rows hold them all.
        """
        with using_threads(self.n_jobs), one_blas_thread():
            if not hasattr(self, "model_"):
                self.model_ = self._learn(self._batch(X, y, sample_weight, classes))
                return self
            before = self.model_
            schema = gate.widened(before.schema, X)
            batch = self._batch(gate.apply(schema, X, type(self).__name__), y, sample_weight)
            tally = before.tally.widened(before.schema, schema) + tally_rows(batch, before.counted)
            self.model_ = replace(before, schema=schema, tally=tally, priors=self._priors(tally))
        return self

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, np.ndarray]:
        """New rows and their classes. A date comes as its parts, and a text as a bag of words."""
        random = generator(self.random_state if random_state is None else random_state)
        return draw(self._fitted, whole("n_samples", n_samples), random)

    def _learn(self, training: Training) -> BayesModel:
        with one_blas_thread():
            return self._from_tally(tally_rows(training, self._counts(training)), training)

    def _learn_stream(self, stream: Stream) -> BayesModel:
        counted = self._counts(stream.sample)
        with one_blas_thread():
            (tally,) = stream.summed(lambda rows: (tally_rows(rows, counted),))
            return self._from_tally(tally, stream.sample)

    def _counts(self, training: Training) -> bool:
        data, reading = training.data, self._option("numbers", ("auto", "normal", "counts"))
        counted = reading == "counts" or (reading == "auto" and data.is_sparse)
        require(data.schema.numeric or not counted, 'numbers="counts" takes numeric columns only.')
        return counted

    def _from_tally(self, tally: Tally, training: Training) -> BayesModel:
        """Any tuning is done on ``training``."""
        alphas = ALPHAS if self.alpha == "cv" else (self._number("alpha", 0),)
        model = BayesModel(
            training.data.schema, training.target, tally, self._priors(tally), alphas[0],
            self._number("var_smoothing", 0), 1.0, self._counts(training),
        )  # fmt: skip
        if len(alphas) == 1 and not self._flag("calibrate"):
            return model
        splits = tuning_splits(self.cv, training, self.random_state)
        return tuned(model, training, splits, alphas, self.calibrate)

    def _priors(self, tally: Tally) -> Floats:
        if self.priors is None:
            return tally.totals / tally.totals.sum()
        priors, count = numbers(self.priors, "priors").copy(), len(tally.totals)
        valid = priors.shape == (count,) and (priors >= 0).all() and abs(priors.sum() - 1) < 1e-6
        require(valid, f"priors must be {count} probabilities, one per class, that sum to 1.")
        return priors
