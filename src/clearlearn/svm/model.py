"""The fitted support vector machine: it predicts and explains without scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from clearlearn.core.affine import Affine
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, shared_blocks
from clearlearn.core.contributions import written_out
from clearlearn.core.errors import counted, require
from clearlearn.core.matrices import dense_rows, row_view
from clearlearn.core.model import Model
from clearlearn.core.text import Listing, inert, rounded
from clearlearn.svm import calibration, contests
from clearlearn.svm.explanations import (
    PlaneExplanation,
    ScoreParts,
    SupportExplanation,
    feature_values,
)
from clearlearn.svm.kernels import Kernel, Sample
from clearlearn.svm.space import Space

_CELLS_PER_BLOCK, _FEWEST_ROWS = 2**18, 256
_WORTH_SCREENING = 2**24  # multiplications
_EXPONENTIAL_COST = 40  # in multiplications


@dataclass(frozen=True, eq=False)
class SupportVectorModel(Model):
    """A machine's score is its ``bias`` + Σ coefficient × kernel(support vector, row).

    There is one machine for regression, and one for each pair of classes (see ``contests``).
    """

    space: Space
    kernel: Kernel
    C: float
    support: Indices  # training rows, class by class
    counts: Indices  # of support vectors in each class
    # Encoded rows, which stay sparse until saved if they came so. They have no columns if the
    # kernel is precomputed, or linear and fitted on sparse rows.
    vectors: Floats
    coefficients: Floats  # (classes − 1) × support vectors
    bias: Floats
    weights: Floats  # machines × coordinates for the linear kernel; otherwise empty
    slopes: Floats  # machines × 2: see ``calibration``
    objective: Floats
    steps: Indices
    converged: bool

    @property
    def size(self) -> int:
        linear = self.kernel.name == "linear"
        return (
            self.weights.size + len(self.bias)
            if linear
            else math.prod(self.vectors.shape) + self.coefficients.size
        )

    @property
    def dense_vectors(self) -> Floats:
        return self.vectors.toarray() if hasattr(self.vectors, "toarray") else self.vectors

    def scores(self, matrix: Floats) -> Floats:
        """Rows × machines."""
        return self.in_blocks(self._scores, matrix)

    def outputs(self, matrix: Floats) -> Floats:
        if not self.target.labels:
            return self.scores(matrix)[:, 0]
        return self.in_blocks(self._probabilities, matrix)

    def predict(self, matrix: Floats) -> np.ndarray:
        if not self.target.labels:
            return self.outputs(matrix)
        return self.target.classes[self.in_blocks(self._winners, matrix)]

    def standings(self, matrix: Floats) -> Floats:
        """Rows × classes: see ``contests.standings``."""
        count = len(self.counts)
        return self.in_blocks(lambda rows: contests.standings(self._scores(rows), count), matrix)

    def in_blocks(self, method: Callable[[Any], np.ndarray], matrix: Any) -> np.ndarray:
        width = 1 if self.space.keeps_sparse(matrix) else matrix.shape[1]
        cells = max(width + self.space.most_dense // 4, 4 * len(self.bias))
        with one_blas_thread():
            blocks = shared_blocks(
                matrix.shape[0], max(_CELLS_PER_BLOCK // cells, min(_FEWEST_ROWS, 2**22 // cells))
            )
            if len(blocks) == 1:
                return method(matrix)
            return np.concatenate(parallel_map(lambda rows: method(row_view(matrix, rows)), blocks))

    def explain(self) -> PlaneExplanation | SupportExplanation:
        labels, name, kernel = self.target.labels, inert(self.target.name), self.kernel
        settings = f"C = {rounded(self.C, 3)}"
        settings += f", gamma = {rounded(kernel.gamma, 3)}" * (kernel.name in ("rbf", "poly"))
        settings += f", degree {kernel.degree}" * (kernel.name == "poly")
        heading = (
            f"A support vector machine for {name} ({kernel.name} kernel, {settings}), with "
            f"{counted(len(self.support), 'support vector')}.\n"
        )
        sides = list(zip(*contests.pairs(len(labels)), strict=True))
        goal = f"the score for {inert(labels[1])}" if len(labels) == 2 else name
        goal = "the score of each pair of classes, and most wins decide" if sides[1:] else goal
        if kernel.name == "linear":
            heading += f"Each unit or level adds its coefficient to {goal}."
            outputs = tuple(f"{labels[a]} vs {labels[b]}" for a, b in sides)
            return PlaneExplanation.of(
                heading, self.schema, self.target.name, outputs, self.space, self.weights, self.bias
            )
        heading += f"Each adds its signed weight, times its likeness to the row, to {goal}."
        weights = np.abs(self.coefficients).sum(axis=0) if labels else self.coefficients[0]
        order = np.argsort(-np.abs(weights), stable=True)
        own = tuple(labels[c] for c in self._classes[order]) if labels else ()
        return SupportExplanation(
            heading,
            self.support[order],
            own,
            weights[order],
            self.schema,
            self.dense_vectors[order],
        )

    def explain_rows(self, matrix: Floats) -> Listing[ScoreParts]:
        names = tuple(f"training row {row}" for row in self.support.tolist())
        dense = written_out(matrix, 1) if self.kernel.name == "linear" else dense_rows(matrix)
        rows = zip(dense, self.scores(matrix), strict=True)
        return Listing(self._explain_row(row, scores, names) for row, scores in rows)

    def check(self) -> None:
        super().check()
        self.space.check(self.schema)
        self.kernel.check()
        n_classes, n, name = len(self.target.labels), self.support.size, self.kernel.name
        machines, n_features = n_classes * (n_classes - 1) // 2 or 1, len(self.schema.features)
        require(n_classes != 1, "it has one class")
        unkept = name == "precomputed" or (name == "linear" and self.vectors.shape == (n, 0))
        for array, shape in (
            (self.support, (n,)),
            (self.counts, (n_classes or 1,)),
            (self.vectors, (n, 0 if unkept else n_features)),
            (self.coefficients, (max(1, n_classes - 1), n)),
            (self.weights, (machines, len(self.space.order) if name == "linear" else 0)),
            (self.slopes, (machines, 2)),
            *((array, (machines,)) for array in (self.bias, self.objective, self.steps)),
        ):
            require(array.shape == shape, "an array is misshapen")
        for array in (self.coefficients, self.weights, self.slopes, self.bias):
            require(np.isfinite(array).all(), "a coefficient is not finite")
        counted_right = ((self.counts >= 0) & (self.counts <= n)).all() and self.counts.sum() == n
        require(counted_right, "the support vectors are miscounted")
        last = n_features if name == "precomputed" else np.inf
        require(((self.support >= 0) & (self.support < last)).all(), "no such training row")
        require(not np.isinf(self.dense_vectors).any(), "a support vector is not finite")
        for j in np.flatnonzero(self.schema.n_levels[: self.vectors.shape[1]]):
            codes = self.vectors[:, j]
            require(not ((codes < 0) | (codes >= self.schema.n_levels[j])).any(), "no such level")

    @cached_property
    def _classes(self) -> Indices:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def _planes(self) -> Affine:
        return self.space.affine(self.schema, self.weights, self.bias)

    def _sample(self, matrix: Floats) -> Sample:
        if self.kernel.name == "precomputed":
            require(not np.isnan(matrix).any(), "A precomputed kernel cannot hold NaN.")
            return Sample.listed(self.kernel, np.arange(len(matrix)), matrix)
        return Sample.of(self.kernel, self.space.points(matrix, self.schema))

    @cached_property
    def _supporters(self) -> Sample:
        if self.kernel.name == "precomputed":
            return Sample.listed(self.kernel, self.support)
        return self._sample(self.dense_vectors)

    @cached_property
    def _sparse_supporters(self) -> Sample:
        from scipy.sparse import csr_array

        return self._sample(csr_array(self.vectors))

    def _with_supporters(self, matrix: Any) -> tuple[Sample, Sample]:
        """The rows and the support vectors, both sparse or neither."""
        sparse = self.space.keeps_sparse(matrix)
        return self._sample(matrix), self._sparse_supporters if sparse else self._supporters

    def _scores(self, matrix: Floats) -> Floats:
        if self.kernel.name == "linear":
            return self._planes.scores(matrix).T
        return self._summed(*self._with_supporters(matrix))

    def _summed(self, sample: Sample, supporters: Sample) -> Floats:
        if len(self.bias) == 1:
            return sample.sums(supporters, self.coefficients[0])[:, None] + self.bias
        ends = pairwise([0, *self.counts.cumsum()])
        sums = np.stack([sample.sums(supporters[a:b], self.coefficients.T[a:b]) for a, b in ends])
        first, second = contests.pairs(len(self.counts))
        return (sums[first, :, second - 1] + sums[second, :, first]).T + self.bias

    def _winners(self, matrix: Floats) -> Indices:
        """Screen in float32, and work out again the rows that its rounding could have swayed."""
        count, work = len(self.counts), matrix.size + _EXPONENTIAL_COST * matrix.shape[0]
        if self.kernel.name != "rbf" or work * len(self.support) < _WORTH_SCREENING:
            return contests.winners(self._scores(matrix), count)
        sample, supporters = self._with_supporters(matrix)
        rough, theirs = sample.rough(), supporters.kept_rough
        if not rough.dtype == theirs.dtype == np.float32:
            return contests.winners(self._summed(sample, supporters), count)
        scores = self._summed(rough, theirs)
        doubt = 4 * (rough.rounding + theirs.rounding) * np.abs(self.coefficients).sum() / count
        unsure = np.flatnonzero(contests.in_doubt(scores, doubt, count))
        scores[unsure] = self._summed(sample[unsure], supporters)
        return contests.winners(scores, count)

    def _probabilities(self, matrix: Floats) -> Floats:
        scores, count = self._scores(matrix), len(self.counts)
        coupled = contests.coupled(calibration.log_odds(scores, self.slopes), count)
        return calibration.agreeing(coupled, contests.winners(scores, count))

    def _explain_row(self, row: Floats, scores: Floats, names: tuple[str, ...]) -> ScoreParts:
        labels, machine, sign, amounts = self.target.labels, 0, 1.0, self.coefficients[0]
        answer, rival = float(scores[0]), None
        if labels:
            winner = int(contests.winners(scores[None], len(labels))[0])
            first, second = contests.pairs(len(labels))
            signs = (first == winner) * 1.0 - (second == winner)
            machine = int(np.where(signs == 0, np.inf, signs * scores).argmin())
            sign, loser = signs[machine], int(first[machine] + second[machine] - winner)
            answer, rival = labels[winner], labels[loser]  # type: ignore[assignment]
            amounts = self.coefficients[contests.place(winner, loser)] * (self._classes == winner)
            amounts += self.coefficients[contests.place(loser, winner)] * (self._classes == loser)
        sample = self._sample(row[None])
        if self.kernel.name == "linear":
            names = feature_values(self.schema, row)
            parts = self.space.parts(sample.points, self.weights[machine], len(row))
        else:
            parts = amounts * sample.against(self._supporters)[0]
        score, base = float(sign * scores[machine]), float(sign * self.bias[machine])
        return ScoreParts(answer, rival, score, base, names, sign * parts)
