"""A sparse matrix as a design. It is never made dense.

Its columns are not centred, which would fill them in. They take the place of the indicators, in
their own units. Only a column whose mean is far from 0, which must be over 90% full, is treated as
a dense number, so that the offset does no harm.
"""

from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks
from clearlearn.core.matrices import row_view
from clearlearn.core.training import Training
from clearlearn.linear.design.dense import CORE_INDICATORS, Design
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms

_ENTRIES_PER_BLOCK = 2**17


class SparseDesign(Design):
    spells_out = False

    def __init__(self, training: Training, terms: Terms, options: Options) -> None:
        self.matrix = training.data.matrix
        spread, mean = terms.spread, terms.mean
        dense = np.abs(mean) > 3 * spread  # a column that is at most 90% full never is
        self.rest = np.flatnonzero(~dense)
        super().__init__(training, terms, options, np.flatnonzero(dense))
        self.in_place = False
        self.order = np.append(self.columns, self.rest)
        self.n_params = self.intercept + len(self.order)
        self.n_core = self.n_params if len(self.rest) <= CORE_INDICATORS else self.n_dense
        self.per_row = self.matrix.nnz / self.n_rows
        squares = (spread**2 + mean**2)[self.rest]
        self.mean_squares = np.append(np.ones(self.n_dense), squares)
        variance = spread[self.rest] ** 2 if self.intercept else squares
        scaled = options.standardize & (variance > 0)
        self.ridge = np.append(self.ridge[: self.n_dense], np.where(scaled, variance, 1))

    @property
    def gram_is_exact(self) -> bool:
        return self.n_core == self.n_params

    @cached_property
    def ranges(self) -> list[slice]:
        """Each block returns a whole gradient, so it holds several entries per parameter."""
        entries = max(
            _ENTRIES_PER_BLOCK, min(8 * self.n_params, self.matrix.nnz // 2 + self.n_rows)
        )
        return row_blocks(self.n_rows, int(entries / (self.per_row + 1)) + 1)

    def _squared_sizes(self) -> Floats:
        """A sparse term is as large as its entries, just as an indicator's size is 1."""
        entries = np.bincount(self.matrix.indices, minlength=len(self.terms))[self.rest]
        sizes = super()._squared_sizes()
        sizes[self.rest] = self.mean_squares[self.n_dense :] * self.n_rows / entries.clip(1)
        return sizes

    def _numbers(self, rows: slice | Indices) -> Floats:
        if not len(self.columns):
            return np.empty((len(self.training.y[rows]), 0))
        return self._rows(rows)[:, self.columns].toarray() - self.shift

    def _indicators(self, rows: slice | Indices) -> Any:
        return self._rows(rows)[:, self.rest] if len(self.columns) else self._rows(rows)

    def _rows(self, rows: slice | Indices) -> Any:
        return row_view(self.matrix, rows) if isinstance(rows, slice) else self.matrix[rows]
