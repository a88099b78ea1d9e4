"""Rows times weights, plus a bias: how every linear model answers.

Rows are raw (see ``takes_raw_rows``). A gap or an infinite cell shows in its row's score, which is
cheaper than a pass to look for one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, first_best
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, shared_blocks
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.matrices import gaps_to_zero, row_view, shifted
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.words import Worded

LARGEST_OFFSET = 16  # standard deviations: a number further from 0 is centred before any product
_CELLS_PER_BLOCK, _SHORTEST_BLOCK = 3 * 2**18, 64
_FEW_ROWS, _FEW_PRODUCTS = 10_000, 2**17  # BLAS starts no threads for so few


@dataclass(frozen=True, eq=False)
class Affine:
    """A score is ``bias`` + Σ weight × (number − its shift) + the effects of levels and words."""

    schema: Schema
    weights: Floats  # outputs × features; 0 for a category
    bias: Floats
    shift: Floats
    spread: Floats  # of each feature in training
    if_missing: Floats  # outputs × features: what a gap adds, in place of its number's part
    effects: dict[int, Floats] = field(default_factory=dict)  # by category: outputs × slots
    per_word: Any = None  # outputs × the columns of the word counts

    def scores(self, rows: Any) -> Floats:
        """Outputs × rows."""
        scores = np.empty((len(self.bias), rows.shape[0]))
        self._in_blocks(rows, lambda block, some: self._fill(block, scores[:, some]))
        return scores

    def winners(self, rows: Any) -> Indices:
        """Each row's best output. A single output competes with 0, which comes first."""
        winners = np.empty(rows.shape[0], np.int64)

        def decide(block: Any, some: slice) -> bool:
            scores = np.empty((len(self.bias), block.shape[0]))
            finite = self._fill(block, scores)
            winners[some] = scores[0] > 0 if len(scores) == 1 else first_best(scores)
            return finite

        self._in_blocks(rows, decide)
        return winners

    def _in_blocks(self, rows: Any, work: Callable[[Any, slice], bool]) -> None:
        """``work`` says whether its scores were finite."""
        matrix = rows.plain if isinstance(rows, Worded) else rows
        n_rows = matrix.shape[0]
        if n_rows <= _FEW_ROWS and matrix.size * len(self.bias) <= _FEW_PRODUCTS:
            finite = work(rows, slice(None))
        else:
            per_row = matrix.size // n_rows + 2 * len(self.bias)
            blocks = shared_blocks(n_rows, max(_SHORTEST_BLOCK, _CELLS_PER_BLOCK // per_row))
            with one_blas_thread():
                finite = all(parallel_map(lambda some: work(row_view(rows, some), some), blocks))
        if not finite:
            refuse_infinite(Encoded(self.schema, matrix))

    @np.errstate(invalid="ignore", over="ignore")
    def _fill(self, rows: Any, scores: Floats) -> bool:
        """Rows with a gap are scored again, so that a row's route never depends on its batch."""
        matrix = rows.plain if isinstance(rows, Worded) else rows
        self._fill_numbers(matrix, scores)
        first = scores[0]
        finite = isfinite(first.dot(first))  # the quickest look; a huge score is a false alarm
        if not finite and isinstance(matrix, np.ndarray):
            again = np.flatnonzero(~np.isfinite(first))
            scores[:, again] = self._with_gaps(matrix.take(again, axis=0))
            finite = bool(np.isfinite(first).all())
        for j, effects in self.effects.items():
            scores += effects.take(slots_of(matrix[:, j], is_category=True), axis=1)
        if matrix is not rows:
            scores += (rows.counts @ self.per_word.T).T
        return finite

    def _fill_numbers(self, matrix: Any, scores: Floats) -> None:
        """Dense rows are centred whole if any feature is far. Sparse ones centre only those."""
        dense, far = isinstance(matrix, np.ndarray), self._far
        weights, intercept = self._uncentred
        if dense and len(far):
            matrix, weights, intercept = shifted(matrix, self.shift), self.weights.T, self.bias
        if len(scores) == 1 and not (dense and matrix.dtype == np.float64):
            from clearlearn.core.dots import fill_dots  # loads Numba

            fill_dots(matrix, weights[:, 0], intercept[0], scores[0])
        elif dense:
            np.matmul(weights.T, np.asarray(matrix, np.float64).T, out=scores)
            scores += intercept[:, None]
        else:
            np.add((matrix @ weights).T, intercept[:, None], out=scores)
        if len(far) and not dense:
            scores += self.weights[:, far] @ (matrix[:, far].toarray() - self.shift[far]).T

    def _with_gaps(self, matrix: np.ndarray) -> Floats:
        centred = shifted(matrix, self.shift)
        gaps = gaps_to_zero(centred).astype(np.float64)
        return self.weights @ centred.T + self.if_missing @ gaps.T + self.bias[:, None]

    @cached_property
    def _far(self) -> Indices:
        """The features whose offset would cancel against the intercept, and cost digits."""
        far = np.abs(self.shift) > LARGEST_OFFSET * self.spread
        return np.flatnonzero(far & self.weights.any(axis=0))

    @cached_property
    def _uncentred(self) -> tuple[Floats, Floats]:
        """The weights as features × outputs, with 0 for the far ones; and the intercept."""
        weights = self.weights.T.copy()
        weights[self._far] = 0
        return weights, self.bias - self.shift @ weights


def slots_of(values: Floats, is_category: bool) -> Indices:
    """For looking up a feature's indicator: 0 for missing, else 1 + the level (1 for a number)."""
    return (np.fmax(values + 1, 0) if is_category else values == values).astype(np.int64)
