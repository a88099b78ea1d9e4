"""From training rows to blocks of the design matrix, and from its parameters back to user units.

Numbers are always centred and scaled here, so that no solver meets an offset or a unit. Whether the
penalty sees standardised coefficients is a separate matter: see ``Design.ridge``.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from clearlearn.core.arrays import Floats, Indices, flat
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.linear.blocks import Block
from clearlearn.linear.terms import Terms, slots_of

_CELLS_PER_BLOCK = 2**17
_LARGEST_BLOCK = 2**22
_CORE_INDICATORS = 512
_LARGEST_CROSS = 2**24


class Design:
    """Parameters run: the intercept, the numbers, then indicators from the smallest feature up."""

    def __init__(
        self, training: Training, terms: Terms, intercept: bool, standardize: bool
    ) -> None:
        self.training, self.terms, self.intercept = training, terms, int(intercept)
        centred = intercept and not training.n_classes
        self.y_shift = float(np.average(training.y, weights=training.weights)) if centred else 0.0
        self.y = training.y - self.y_shift if centred else training.y
        numbers = terms.numbers
        self.columns = terms.feature[numbers].astype(np.int64)
        self.fill = terms.mean[numbers]
        self.shift = self.fill * self.intercept
        scale = np.hypot(terms.spread[numbers], self.fill - self.shift)
        self.scale = np.where(scale > 0, scale, 1.0)
        self.n_dense = self.intercept + len(numbers)

        self.groups = sorted(terms.indicators.items(), key=lambda group: len(group[1]))
        self.order = np.concatenate([numbers, *(own for _, own in self.groups)])
        self.n_params = self.intercept + len(self.order)
        self.n_core = self.n_dense + self._core_indicators()

        scaled = standardize & ~training.data.schema.is_flag[self.columns]
        self.ridge = np.ones(self.n_params)  # the penalty is penalty × Σ ridge θ² / 2
        self.ridge[: self.intercept] = 0
        self.ridge[self.intercept : self.n_dense] = np.where(scaled, 1, self.scale**-2)
        penalised = np.append(self.ridge[self.intercept :], 1)
        self.ridge_range = penalised.min(), penalised.max()

    @property
    def gram_is_exact(self) -> bool:
        """Whether at most one feature has wide terms."""
        return self.n_params - self.n_core <= (len(self.groups[-1][1]) if self.groups else 0)

    @cached_property
    def ranges(self) -> list[slice]:
        """Blocks fit a core's cache, unless a Gram matrix is so large that they must pay for it."""
        cells = min(max(_CELLS_PER_BLOCK, 4 * self.n_core * self.n_params), _LARGEST_BLOCK)
        return row_blocks(len(self.y), max(64, cells // max(4, self.n_dense + len(self.groups))))

    def block(self, rows: slice | Indices) -> Block:
        weights = self.training.weights
        ids = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return Block(
            self._dense(ids),
            self._indicators(rows) if self.groups else None,
            self.n_core,
            self.y[rows],
            None if weights is None else weights[rows],
        )

    def blocks(self, ranges: Sequence[slice | Indices] | None = None) -> list[Block]:
        """Blocks to keep, for a solver that makes many passes."""
        return parallel_map(self.block, self.ranges if ranges is None else ranges)

    def in_user_units(self, theta: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and the score with numbers at their means and no indicator on."""
        coefficients = np.empty((len(theta), len(self.terms)))
        coefficients[:, self.order] = theta[:, self.intercept :]
        coefficients[:, self.terms.numbers] /= self.scale
        if self.intercept:
            return coefficients, theta[:, 0] + self.y_shift
        return coefficients, coefficients[:, self.terms.numbers] @ self.fill

    def _dense(self, ids: Indices) -> Floats:
        dense = np.empty((self.n_dense, len(ids)))
        dense[: self.intercept] = 1
        _standardise(
            *flat(self.training.data.matrix), ids, self.columns,
            self.fill, self.shift, self.scale, dense[self.intercept :],
        )  # fmt: skip
        return dense

    def _core_indicators(self) -> int:
        ends = np.cumsum([0, *(len(own) for _, own in self.groups)])
        affordable = (ends <= _CORE_INDICATORS) & (ends * self.n_params <= _LARGEST_CROSS)
        return int(ends[affordable][-1])

    @cached_property
    def _lookups(self) -> list[np.ndarray]:
        """For each group: slot → indicator, or -1 for none."""
        lookups, first = [], 0
        for j, own in self.groups:
            lookup = np.full(self.training.data.schema.n_levels[j] + 2, -1, np.int32)
            lookup[self.terms.level[own] + 1] = np.arange(first, first + len(own))
            lookups.append(lookup)
            first += len(own)
        return lookups

    def _indicators(self, rows: slice | Indices) -> Any:
        data = self.training.data
        on = np.column_stack([
            lookup[slots_of(data.matrix[rows, j], data.schema.n_levels[j] > 0)]
            for (j, _), lookup in zip(self.groups, self._lookups, strict=True)
        ])  # fmt: skip
        starts = np.append(0, np.cumsum(np.count_nonzero(on >= 0, axis=1))).astype(np.int32)
        shape = (len(on), self.n_params - self.n_dense)
        return csr_array((np.ones(starts[-1]), on[on >= 0], starts), shape=shape)


@kernel()
def _standardise(
    cells: Floats, row_step: int, column_step: int, rows: Indices, columns: Indices,
    fill: Floats, shift: Floats, scale: Floats, out: Floats,
) -> None:  # fmt: skip
    """Works in tiles of rows, so that a row-major matrix is read from memory once."""
    tile = 32 if row_step > 1 else len(rows)
    for start in range(0, len(rows), tile):
        some = rows[start : start + tile]
        for j in range(len(columns)):
            column, target = cells[columns[j] * column_step :], out[j][start:]
            usual, origin, factor = fill[j], shift[j], 1 / scale[j]
            for i in range(len(some)):
                value = column[np.uint64(some[i] * row_step)]
                target[i] = ((value if value == value else usual) - origin) * factor
