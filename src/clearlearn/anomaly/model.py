"""A fitted anomaly detector as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any

import numpy as np

from clearlearn.anomaly.blame import verdicts
from clearlearn.anomaly.reasons import Normality, Verdict
from clearlearn.anomaly.rules import Rule
from clearlearn.anomaly.usual import Usual, combined
from clearlearn.cluster.profiles import told_apart
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks
from clearlearn.core.errors import require
from clearlearn.core.matrices import dense_rows
from clearlearn.core.model import Model
from clearlearn.core.text import Listing

_SCORED_CELLS, _EXPLAINED_CELLS, _COMMON = 2**21, 2**19, 0.05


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

    def outputs(self, matrix: Any) -> Floats:
        """Each row's score: higher is stranger. The rows may be CSR."""
        if not (isinstance(matrix, np.ndarray) or self.usual.takes_sparse):
            parts = _dense_blocks(matrix, _SCORED_CELLS // matrix.shape[1])
            return np.concatenate([self.outputs(part) for part in parts])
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
            commonest = f"{features[j].decode(shares.argmax())} ({shares.max():.0%})"
            usual[j] = commonest if shares.max() >= _COMMON else "no common level"
        named = {feature.name: usual[j] for j, feature in enumerate(features)}
        return Normality(self.threshold, self.size, named)

    def explain_rows(self, matrix: Any) -> Listing[Verdict]:
        cells = self.size * matrix.shape[1] + self.usual.mixture.counts.max()  # of a row's work
        parts = _dense_blocks(matrix, _EXPLAINED_CELLS // int(cells))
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


def _dense_blocks(matrix: Any, size: int) -> Iterator[Floats]:
    return dense_rows(matrix[rows] for rows in row_blocks(matrix.shape[0], size))
