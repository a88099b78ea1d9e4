"""A block of rows of the design matrix Z, and the three products that every solver needs.

Z is a dense part (the intercept and the standardised numbers) beside a sparse part (indicators).
Parameters θ are outputs × terms, in that order.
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


@dataclass(frozen=True, eq=False)
class Block:
    dense: Floats  # terms × rows
    sparse: Any  # rows × indicators, in CSR form; None if there are none
    n_core: int
    y: np.ndarray
    weights: Floats | None

    def scores(self, theta: Floats) -> Floats:
        """θZᵀ: outputs × rows."""
        scores = np.dot(theta[:, : len(self.dense)], self.dense)
        if self.sparse is not None:
            scores += (self.sparse @ theta[:, len(self.dense) :].T).T
        return scores

    def gradient(self, slopes: Floats) -> Floats:
        """The weighted sum of each row's terms times its slopes: outputs × terms."""
        slopes = self.weighted(slopes)
        gradient = np.dot(slopes, self.dense.T)
        return gradient if self.sparse is None else np.hstack([gradient, slopes @ self.sparse])

    def gram(self, curvature: Floats | None = None) -> Gram:
        """ZᵀHZ, where H is each row's weight times its curvature."""
        h = self.weights if curvature is None else self.weighted(curvature)
        rooted = self.dense if h is None else self.dense * np.sqrt(h)
        top, n_dense = np.dot(rooted, rooted.T), len(rooted)
        if self.sparse is None:
            return Gram(top, np.empty((0, n_dense)), np.empty(0))
        sparse, split = self.sparse, self.n_core - n_dense
        lower, diagonal = np.zeros((sparse.shape[1], self.n_core)), np.zeros(sparse.shape[1])
        h = np.ones(len(self.y)) if h is None else h
        _add_sparse_gram(sparse.indptr, sparse.indices, sparse.data, self.dense, h, lower, diagonal)
        core = np.zeros((self.n_core, self.n_core))
        core[n_dense:] = lower[:split]
        core += np.tril(core, -1).T
        core[:n_dense, :n_dense] = top
        return Gram(core, lower[split:], diagonal[split:])

    def weighted(self, per_row: Floats) -> Floats:
        return per_row if self.weights is None else per_row * self.weights

    def reweighted(self, factors: Floats) -> "Block":
        """The same rows, sharing their memory, with each weight multiplied."""
        return replace(self, weights=self.weighted(factors))


@kernel()
def _add_sparse_gram(
    starts: Codes, indices: Codes, data: Floats, dense: Floats, h: Floats, lower: Floats,
    diagonal: Floats,
) -> None:  # fmt: skip
    """The indicators' rows of the lower triangle. Each row's indices rise, so core comes first."""
    n_dense = len(dense)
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
            for j in range(n_dense):
                out[j] += weight * dense[j, row]
            for b in range(np.uint32(first), np.uint32(a + 1 if a < wide else wide)):
                out[np.uint32(n_dense + indices[b])] += weight * data[b]
            diagonal[np.uint32(indices[a])] += weight * data[a] * (stop - wide)
