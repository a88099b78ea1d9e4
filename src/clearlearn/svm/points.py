"""Rows as vectors: some dense coordinates, then any that are mostly 0 as a sparse matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.core.matrices import row_view

_ROWS_AT_ONCE = 4096

Entries = tuple[Codes, Codes, Floats]  # compressed: where each line starts, places, values


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of a matrix Z. ``sparse`` is a CSR array, or None."""

    dense: np.ndarray
    sparse: Any = None

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | Indices) -> "Points":
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.take(rows, axis=0)
        return Points(dense, None if self.sparse is None else row_view(self.sparse, rows))

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def filled(self) -> float:
        """How many coordinates of a point are stored, on average."""
        entries = 0 if self.sparse is None else self.sparse.nnz / max(1, len(self))
        return self.dense.shape[1] + entries

    @cached_property
    def by_row(self) -> Entries:
        """The sparse part, as compiled code takes it."""
        if self.sparse is None:
            return np.zeros(len(self) + 1, np.int32), np.empty(0, np.int32), np.empty(0)
        return self.sparse.indptr, self.sparse.indices, self.sparse.data

    @cached_property
    def by_column(self) -> Entries:
        columns = self.sparse.tocsc()
        return columns.indptr, columns.indices, columns.data

    def squares(self) -> Floats:
        """Each point's squared length."""
        squares = np.einsum("ij,ij->i", self.dense, self.dense)
        return squares if self.sparse is None else squares + self.sparse.power(2).sum(axis=1)

    def times(self, weights: Floats) -> Floats:
        """Z w, for one vector of weights or for width × outputs."""
        n_dense = self.dense.shape[1]
        scores = self.dense @ weights[:n_dense]
        return scores if self.sparse is None else scores + self.sparse @ weights[n_dense:]

    def combined(self, amounts: Any) -> Floats:
        """Zᵀ a: the sum of the points, each times its amount. A CSR array gives a sum per row."""
        total = amounts @ self.dense
        if self.sparse is None:
            return total
        rest = self._transposed @ amounts if amounts.ndim == 1 else amounts @ self.sparse
        return np.concatenate([total, rest if rest.ndim == 1 else rest.toarray()], axis=-1)

    @cached_property
    def _transposed(self) -> Any:
        return self.sparse.T

    def moments(self, rows: Indices) -> Floats:
        """Σ z zᵀ over the rows, with a last coordinate of 1 for the intercept."""
        total = np.zeros((self.width + 1, self.width + 1))
        self.add_moments(total, rows, 1.0)
        return total

    def add_moments(self, total: Floats, rows: Indices, sign: float) -> None:
        """Add those of some rows, or take them away."""
        n_dense = self.dense.shape[1]
        for some in row_blocks(len(rows), _ROWS_AT_ONCE):
            dense = self.dense.take(rows[some], axis=0)
            total[:n_dense, :n_dense] += sign * (dense.T @ dense)
            total[-1, :n_dense] += np.full(len(dense), sign) @ dense
        total[:n_dense, -1] = total[-1, :n_dense]
        total[-1, -1] += sign * len(rows)
        if self.sparse is not None:
            _add_sparse_moments(self.dense, self.by_row, rows, sign, total)
            total[:n_dense, n_dense:-1] = total[n_dense:-1, :n_dense].T
            total[-1, n_dense:-1] = total[n_dense:-1, -1]

    def diagonal(self) -> Floats:
        """The diagonal of the moments."""
        rest = [] if self.sparse is None else self.sparse.power(2).sum(axis=0)
        return np.r_[np.einsum("ij,ij->j", self.dense, self.dense), rest, len(self)]

    def narrowed(self) -> tuple["Points", Indices]:
        """Without the sparse coordinates that are 0 in every row, and where the others were."""
        n_dense = self.dense.shape[1]
        if self.sparse is None:
            return self, np.arange(n_dense)
        filled = np.bincount(self.sparse.indices) > 0
        used, columns = np.flatnonzero(filled), (filled.cumsum() - 1)[self.sparse.indices]
        places = np.append(np.arange(n_dense), n_dense + used)
        entries = self.sparse.data, columns.astype(np.int32), self.sparse.indptr
        sparse = type(self.sparse)(entries, shape=(len(self), len(used)))
        return Points(self.dense, sparse), places


@kernel()
def _add_sparse_moments(
    dense: Floats, sparse: Entries, rows: Indices, sign: float, total: Floats
) -> None:
    """The lines of the moments that belong to sparse coordinates."""
    (starts, columns, values), n_dense = sparse, dense.shape[1]
    for i in rows:
        first, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
        for entry in range(first, end):
            line, value = total[n_dense + columns[entry]], sign * values[entry]
            for j in range(n_dense):
                line[j] += value * dense[i, j]
            for other in range(first, end):
                line[np.uint32(n_dense + columns[other])] += value * values[other]
            line[-1] += value
