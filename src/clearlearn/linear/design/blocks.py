"""A block of rows of the design matrix Z, and the three products that every solver needs.

Z holds the intercept, the standardised numbers and the indicators, in that order; θ is outputs ×
terms. Z itself is never formed: the numbers stay where they are, often in the user's own
array, the indicators are sparse, and standardising is applied to the small side of each product.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.kernel import kernel


class Gram(NamedTuple):
    """ZᵀHZ, for a diagonal H. It is mergeable: the Gram of two blocks is the sum of theirs.

    The *core* terms get a full matrix. The other, *wide* terms are the levels of large categories,
    and among themselves get only a diagonal. That is exact while no row has two of them, and
    otherwise an upper bound.
    """

    core: Floats
    cross: Floats  # wide × core
    diagonal: Floats

    @classmethod
    def whole(cls, matrix: Floats) -> "Gram":
        return cls(matrix, np.empty((0, len(matrix))), np.empty(0))


class Layout(NamedTuple):
    """What all blocks of a design share. Z's numbers are (numbers − shift) / scale."""

    intercept: int  # 1 or 0
    shift: Floats
    scale: Floats
    n_core: int


@dataclass(frozen=True, eq=False)
class Block:
    layout: Layout
    numbers: Floats  # rows × numbers
    sparse: Any  # rows × indicators, in CSR form; None if there are none
    y: np.ndarray
    weights: Floats | None

    def scores(self, theta: Floats) -> Floats:
        """θZᵀ: outputs × rows."""
        first, shift, scale, _ = self.layout
        slopes = theta[:, first : first + len(scale)] / scale
        scores = _product(slopes, self.numbers.T)
        if first:
            scores += (theta[:, 0] - slopes @ shift)[:, None]
        if self.sparse is not None:
            scores += (self.sparse @ theta[:, first + len(scale) :].T).T
        return scores

    def gradient(self, slopes: Floats) -> Floats:
        """The weighted sum of each row's terms times its slopes: outputs × terms."""
        slopes = self.weighted(slopes)
        parts = [slopes.sum(axis=1, keepdims=True), _product(slopes, self.numbers)]
        if self.sparse is not None:
            parts.append((self.sparse.T @ slopes.T).T)
        return self._standardised(np.concatenate(parts, axis=1))

    def gram(self, curvature: Floats | None = None) -> Gram:
        """ZᵀHZ, where H is each row's weight times its curvature."""
        h = self.weights if curvature is None else self.weighted(curvature)
        rooted = self.numbers if h is None else self.numbers * np.sqrt(h)[:, None]
        h = np.ones(len(self.y)) if h is None else h
        n_dense, n_core = 1 + rooted.shape[1], self.layout.n_core + 1 - self.layout.intercept
        n_sparse = 0 if self.sparse is None else self.sparse.shape[1]
        raw, diagonal = np.zeros((n_dense + n_sparse, n_core)), np.zeros(n_sparse)
        raw[1:n_dense, 1:n_dense] = _product(rooted.T, rooted)
        raw[0, 0] = h.sum()
        raw[0, 1:n_dense] = raw[1:n_dense, 0] = _product(h, self.numbers)
        if n_sparse:
            sparse, dense = self.sparse, np.require(self.numbers, None, ["C", "W"])
            _add_sparse_gram(
                sparse.indptr, sparse.indices, sparse.data, dense, h, raw[n_dense:], diagonal
            )
            raw[:n_dense, n_dense:] = raw[n_dense:n_core, :n_dense].T
            raw[n_dense:n_core, n_dense:] += np.tril(raw[n_dense:n_core, n_dense:], -1).T
        half = self._standardised(raw)
        return Gram(
            self._standardised(half[:n_core].T), half[n_core:], diagonal[n_core - n_dense :]
        )

    def leverages(self, root: Floats) -> Floats:
        """zᵀAz for each row, where A = rootᵀ root."""
        whitened = self.scores(root)
        return np.einsum("ri,ri->i", whitened, whitened)

    def matrix(self) -> Floats:
        """Z itself, dense."""
        indicators = [] if self.sparse is None else [self.sparse.toarray()]
        return self._standardised(
            np.column_stack([np.ones(len(self.y)), self.numbers, *indicators])
        )

    def weighted(self, per_row: Floats) -> Floats:
        return per_row if self.weights is None else per_row * self.weights

    def reweighted(self, factors: Floats) -> "Block":
        """The same rows, sharing their memory, with each weight multiplied."""
        return replace(self, weights=self.weighted(factors))

    def _standardised(self, raw: Floats) -> Floats:
        """Turn columns for [1, numbers, indicators] into columns for Z, in place."""
        first, shift, scale, _ = self.layout
        numbers = raw[:, 1 : 1 + len(scale)]
        numbers -= raw[:, :1] * shift
        numbers /= scale
        return raw[:, 1 - first :]


def _product(a: Floats, b: Floats) -> Floats:
    """``a @ b`` holds the GIL when its result is small; ``np.dot`` copies a strided operand."""
    return np.dot(a, b) if b.flags.forc else a @ b


@kernel()
def _add_sparse_gram(
    starts: Codes, indices: Codes, data: Floats, numbers: Floats, h: Floats, lower: Floats,
    diagonal: Floats,
) -> None:  # fmt: skip
    """The indicators' rows of the lower triangle. Each row's indices rise, so core comes first."""
    n_dense = 1 + numbers.shape[1]
    split = lower.shape[1] - n_dense
    for row in range(len(h)):
        if h[row] == 0:
            continue
        first, stop = starts[row], starts[row + 1]
        wide = stop
        while wide > first and indices[wide - 1] >= split:
            wide -= 1
        for a in range(first, stop):
            out, weight = lower[np.uint32(indices[a])], h[row] * data[a]
            out[0] += weight
            for j in range(numbers.shape[1]):
                out[1 + j] += weight * numbers[row, j]
            for b in range(np.uint32(first), np.uint32(a + 1 if a < wide else wide)):
                out[np.uint32(n_dense + indices[b])] += weight * data[b]
            diagonal[np.uint32(indices[a])] += weight * data[a] * (stop - wide)
