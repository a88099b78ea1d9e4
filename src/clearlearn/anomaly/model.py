"""A fitted anomaly detector as plain data."""

from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import or_

import numpy as np

from clearlearn.anomaly.blame import verdicts
from clearlearn.anomaly.reasons import Normality, Verdict
from clearlearn.anomaly.rules import Rule
from clearlearn.anomaly.usual import Usual, combined
from clearlearn.cluster.profiles import told_apart
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.model import Model
from clearlearn.core.text import Listing


@dataclass(frozen=True, eq=False)
class AnomalyModel(Model):
    """A measure's scale is (measure − offset) / slope. A broken rule adds ``penalty``."""

    usual: Usual
    offsets: Floats
    slopes: Floats
    rules: tuple[Rule, ...]
    penalty: float
    threshold: float

    supervised = False

    @property
    def size(self) -> int:
        return len(self.usual.mixture.weights)

    def outputs(self, matrix: Floats) -> Floats:
        """Each row's score: higher is stranger."""
        scores = combined(self.usual.measures(matrix), self.offsets, self.slopes)
        return scores + self.penalty * reduce(or_, (r.broken(matrix) for r in self.rules), False)

    def answers(self, matrix: Floats) -> dict[str, np.ndarray]:
        scores = self.outputs(matrix)
        return {"prediction": self.decide(scores), "score": scores}

    def decide(self, outputs: Floats) -> np.ndarray:
        """−1 for an anomaly, else 1."""
        return np.where(outputs > self.threshold, -1, 1)

    def explain(self) -> Normality:
        mixture, features = self.usual.mixture, self.schema.features
        ranges = self.usual.margins.quantiles[:, [8, 24]].tolist()
        usual = {
            j: " to ".join(told_apart(*r)) for j, r in zip(mixture.numbers, ranges, strict=True)
        }
        for j, span in zip(mixture.categories, mixture.spans, strict=True):
            shares = mixture.weights @ mixture.shares[:, span]
            usual[j] = f"{features[j].decode(shares.argmax())} ({shares.max():.0%})"
        named = {feature.name: usual[j] for j, feature in enumerate(features)}
        return Normality(self.threshold, self.size, named)

    def explain_rows(self, matrix: Floats) -> Listing[Verdict]:
        parts = (matrix[rows] for rows in self.usual.mixture.cuts(matrix))
        return Listing(chain.from_iterable(verdicts(self, part) for part in parts))

    def check(self) -> None:
        super().check()
        counts = level_counts(self.schema)
        self.usual.mixture.check(counts)
        self.usual.margins.check(len(self.usual.mixture.numbers))
        self.usual.landmarks.check(self.schema)
        for rule in self.rules:
            rule.check(counts)
        require(self.offsets.shape == self.slopes.shape == (3,), "the scales are misshapen")
        finite = np.isfinite([*self.offsets, *self.slopes, self.penalty, self.threshold]).all()
        require(finite and (self.slopes > 0).all(), "the scales are malformed")
