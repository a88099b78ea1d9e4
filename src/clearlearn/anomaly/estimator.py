"""AnomalyDetector."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from clearlearn.anomaly.fitting import fit_detector
from clearlearn.anomaly.model import AnomalyModel
from clearlearn.cluster.parameters import counting_weights
from clearlearn.core.arrays import Floats
from clearlearn.core.estimator import Unsupervised
from clearlearn.core.parameters import generator
from clearlearn.core.training import Training


class AnomalyDetector(OutlierMixin, Unsupervised[AnomalyModel]):
    """Finds rows that are unlike the rest, and says which cells make them so.

    ``contamination="auto"`` flags only rows that chance does not explain, which may be none.
    A share up to 0.5 flags that many of the training rows instead.

    >>> heights = [[h] for h in (168, 172, 175, 160, 181, 177, 169, 1750, 173, 165)]
    >>> AnomalyDetector().fit_predict(heights).tolist()
    [1, 1, 1, 1, 1, 1, 1, -1, 1, 1]
    """

    _TAKES_SPARSE = True
    contamination: float | str
    random_state: Any

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> np.ndarray:
        """−1 for an anomaly, else 1."""
        return self._run(self._fitted.predict, X)

    def score_samples(self, X: Any) -> Floats:
        """Minus each row's score, as in scikit-learn: lower is stranger."""
        return -self._run(self._fitted.outputs, X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    @property
    def offset_(self) -> float:
        return -self._fitted.threshold

    def _learn(self, training: Training) -> AnomalyModel:
        automatic = isinstance(self.contamination, str) and self._option("contamination", ["auto"])
        share = None if automatic else self._number("contamination", 0, 0.5)
        random = generator(self.random_state)
        return fit_detector(training.data, counting_weights(training), random, share)
