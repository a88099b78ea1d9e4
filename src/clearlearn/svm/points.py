"""Rows as vectors: some dense coordinates, then indicators that are kept as their positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import row_blocks

_CELLS_PER_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class Points:
    """``codes`` holds, for each wide feature, the coordinate that is 1, or -1 for none."""

    dense: np.ndarray
    codes: Codes
    width: int

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | Indices) -> "Points":
        if isinstance(rows, slice):
            return Points(self.dense[rows], self.codes[rows], self.width)
        return Points(self.dense.take(rows, axis=0), self.codes.take(rows, axis=0), self.width)

    def squares(self) -> Floats:
        """Each point's squared length."""
        squares = np.einsum("ij,ij->i", self.dense, self.dense)
        return squares + (self.codes >= 0).sum(axis=1) if self.codes.size else squares

    def times(self, weights: Floats) -> Floats:
        """Z w, for one vector of weights or for width × outputs."""
        scores = self.dense @ weights[: self.dense.shape[1]]
        for column in self.codes.T:
            scores += (weights[column].T * (column >= 0)).T
        return scores

    def combined(self, amounts: Floats) -> Floats:
        """Zᵀ a: the sum of the points, each times its amount."""
        if not self.codes.size and self.width == self.dense.shape[1]:
            return amounts @ self.dense
        total = np.zeros(self.width)
        total[: self.dense.shape[1]] = amounts @ self.dense
        for column in self.codes.T:
            total += np.bincount(column + 1, amounts, self.width + 1)[1:]
        return total

    def moments(self, rows: Indices) -> Floats:
        """Σ z zᵀ over some rows, with a last coordinate of 1 for the intercept."""
        total, n_dense = np.zeros((self.width + 1, self.width + 1)), self.dense.shape[1]
        for some in row_blocks(len(rows), _CELLS_PER_BLOCK // (n_dense + 1)):
            block = self[rows[some]]
            total[:n_dense, :n_dense] += block.dense.T @ block.dense
            total[-1, :-1] += block.combined(np.ones(len(block)))
            if block.codes.size:
                wide = block._indicators()
                total[n_dense:-1, :n_dense] += wide.T @ block.dense
                total[n_dense:-1, n_dense:-1] += (wide.T @ wide).toarray()
        total[:n_dense, n_dense:-1] = total[n_dense:-1, :n_dense].T
        total[:-1, -1], total[-1, -1] = total[-1, :-1], len(rows)
        return total

    def diagonal(self, amounts: Floats) -> Floats:
        """The diagonal of Σ a z zᵀ, likewise."""
        total = np.append(self.combined(amounts), amounts.sum())
        total[: self.dense.shape[1]] = np.einsum("i,ij,ij->j", amounts, self.dense, self.dense)
        return total

    def written_out(self) -> Floats:
        return (
            np.hstack([self.dense, self._indicators().toarray()]) if self.codes.size else self.dense
        )

    def _indicators(self) -> Any:
        from scipy.sparse import csr_array

        on, n_dense = self.codes >= 0, self.dense.shape[1]
        starts = np.append(0, on.sum(axis=1).cumsum())
        parts = np.ones(starts[-1]), self.codes[on] - n_dense, starts
        return csr_array(parts, shape=(len(self), self.width - n_dense))
