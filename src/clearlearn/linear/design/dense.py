"""From training rows to blocks of the design matrix, and from its parameters back to user units.

Numbers are centred and scaled here, so that no solver meets an offset or a unit. Whether the
penalty sees standardised coefficients is a separate matter: see ``Design.ridge``.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.parts import Summary
from clearlearn.core.stream import Stream, Totals
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Block, Layout
from clearlearn.linear.options import Options
from clearlearn.linear.terms import NUMBER, Terms, slots_of

_LARGEST_OFFSET = 16  # standard deviations
_CELLS_PER_BLOCK = 2**19
_ROWS_PER_BLOCK = 2**15
_LARGEST_BLOCK = 2**22
CORE_INDICATORS = 512
_LARGEST_CROSS = 2**24


class _Sampled(list[Block]):
    """The blocks of a sample, which serve for a start. ``summed`` passes over all the rows."""

    def __init__(self, blocks: list[Block], design: "Design") -> None:
        super().__init__(blocks)
        self.summed = design.summed

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ()


class Design:
    """Parameters run: the intercept, the numbers, then indicators from the smallest feature up."""

    stream: Stream | None = None  # all the rows, if ``training`` is only a sample of them

    def __init__(
        self, training: Training, terms: Terms, options: Options, numbers: Indices | None = None
    ) -> None:
        """``numbers`` are the terms to treat as dense numbers, if not all that are numbers."""
        self.training, self.terms, self.n_rows = training, terms, len(training)
        self.intercept = int(options.intercept)
        self.numbers = numbers = terms.numbers if numbers is None else numbers
        self.columns = terms.feature[numbers].astype(np.int64)
        self.fill, self.spread = terms.mean[numbers], terms.spread[numbers]
        self.shift = self.fill * (options.intercept and not options.raw_steps)
        size = np.hypot(self.spread, self.fill - self.shift)
        self.scale = np.where((size > 0) & (not options.raw_steps), size, 1.0)
        centred = options.intercept and not training.n_classes
        self.y_mean = float(np.average(training.y, weights=training.weights)) if centred else 0.0
        self.y_shift = self.y_mean if options.learning_rate is None else 0.0

        self.groups = sorted(terms.indicators.items(), key=lambda group: len(group[1]))
        self.per_row: float = len(self.groups)  # sparse entries
        self.order = np.concatenate([numbers, *(own for _, own in self.groups)])
        self.n_dense, self.n_params = (
            self.intercept + len(numbers),
            self.intercept + len(self.order),
        )
        self.n_core = self.n_dense + self._core_indicators()

        schema = training.data.schema
        self.has_gaps = any(not schema.n_levels[j] for j in terms.indicators)
        # Blocks are views of the user's array, unless centring late would cost too many digits.
        self.offsets = np.abs(self.shift) / self.scale
        offset = (
            float(np.max(self.offsets, initial=0))
            if size.all() or not self.shift[size == 0].any()
            else np.inf
        )
        self.in_place = offset <= _LARGEST_OFFSET and not terms.indicators and schema.numeric

        self.scaled = options.standardize & ~schema.is_flag[self.columns]
        self.ridge = np.ones(self.n_params)  # the L2 penalty is penalty × Σ ridge θ² / 2
        self.ridge[: self.intercept] = 0
        self.ridge[self.intercept : self.n_dense] = np.where(self.scaled, 1, self.scale**-2)

    @cached_property
    def ridge_range(self) -> tuple[float, float]:
        """How unevenly the penalty falls on terms of equal spread."""
        penalised = np.append(np.where(self.scaled, 1, self.scale**-2), 1)
        return penalised.min(), penalised.max()

    @cached_property
    def total_squares(self) -> float:
        """Of the target about its mean, or about 0 with no intercept."""
        centred, weights = self.training.y - self.y_mean, self.training.weights
        return float(centred @ (centred if weights is None else weights * centred))

    @property
    def gram_is_exact(self) -> bool:
        """Whether at most one feature has wide terms."""
        return self.n_params - self.n_core <= (len(self.groups[-1][1]) if self.groups else 0)

    @cached_property
    def ranges(self) -> list[slice]:
        """Blocks fit the cache, unless a Gram matrix is so large that they must pay for it."""
        cells = min(max(_CELLS_PER_BLOCK, 4 * self.n_core * self.n_params), _LARGEST_BLOCK)
        width = self.n_dense + len(self.groups) + 4 * self.training.n_classes
        count = -(-self.n_rows // max(64, min(cells // max(1, width), _ROWS_PER_BLOCK)))
        count += -count % 4 if count > 2 else 0  # so that a few threads get equal shares
        return row_blocks(self.n_rows, -(-self.n_rows // count))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.intercept, self.shift * self.in_place, self.scale, self.n_core)

    @cached_property
    def mean_squares(self) -> Floats:
        """Of each column of Z."""
        return np.append(np.ones(self.n_dense), self.terms.mean[self.order[len(self.columns) :]])

    def block(self, rows: slice | Indices) -> Block:
        y, weights = self.training.y[rows], self.training.weights
        return Block(
            self.layout,
            self._numbers(rows),
            self._indicators(rows) if self.n_params > self.n_dense else None,
            y - self.y_shift if self.y_shift else y,
            np.ones(len(y)) if weights is None else weights[rows],
        )

    def blocks(self, ranges: Sequence[slice | Indices] | None = None) -> list[Block]:
        """Blocks to keep, for a solver that makes many passes."""
        blocks = parallel_map(self.block, self.ranges if ranges is None else ranges)
        return _Sampled(blocks, self) if self.stream and ranges is None else blocks

    def summed(self, summarise: Callable[[Block], Summary]) -> Summary:
        """One pass over all rows, which keeps no block."""
        return self.over_parts(lambda d: summed(lambda rows: summarise(d.block(rows)), d.ranges))

    def over_parts(self, summarise: Callable[["Design"], Summary]) -> Summary:
        """Add up a summary of this design on each set of rows that is in memory at once."""
        if self.stream is None:
            return summarise(self)
        return self.stream.summed(lambda rows: summarise(self.on(rows)))

    def on(self, training: Training) -> Self:
        """The same columns of Z, for other rows."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), training=training, n_rows=len(training), stream=None)
        for cached in ("ranges", "counts"):
            vars(other).pop(cached, None)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A worker has rows of its own."""
        return vars(self.on(self.training[np.arange(0)]))

    @property
    def totals(self) -> Totals:
        return self.stream.totals if self.stream else Totals.of(self.training)

    def zeros(self) -> Floats:
        n_classes = self.training.n_classes
        return np.zeros((n_classes if n_classes > 2 else 1, self.n_params))

    def in_user_units(self, theta: Floats, differences: bool = False) -> Floats:
        """For each row of θ: the centre (see ``LinearModel``), then each term's coefficient."""
        table = np.zeros((len(theta), 1 + len(self.terms)))
        table[:, 1 + self.order] = theta[:, self.intercept :]
        table[:, 1 + self.numbers] /= self.scale
        table[:, 0] = table[:, 1:] @ self._uncentred
        if self.intercept:
            table[:, 0] += theta[:, 0] + (0 if differences else self.y_shift)
        return table

    def from_user_units(self, centre: Floats, coefficients: Floats) -> Floats:
        theta = self.zeros()
        theta[:, self.intercept :] = coefficients[:, self.order]
        theta[:, self.intercept : self.n_dense] *= self.scale
        if self.intercept:
            theta[:, 0] = centre - self.y_shift - coefficients @ self._uncentred
        return theta

    @cached_property
    def _uncentred(self) -> Floats:
        """How much of each number's mean is still in its column of Z."""
        left = np.where(self.terms.level == NUMBER, self.terms.mean, 0)
        left[self.numbers] -= self.shift
        return left

    def _numbers(self, rows: slice | Indices) -> Floats:
        matrix = self.training.data.matrix
        if self.in_place:
            return matrix[rows]
        every = len(self.columns) == matrix.shape[1]
        numbers = (matrix[rows] if every else matrix[rows].T[self.columns].T) - self.shift
        if self.has_gaps:
            np.copyto(numbers, self.fill - self.shift, where=np.isnan(numbers))
        return numbers

    def _core_indicators(self) -> int:
        ends = np.cumsum([0, *(len(own) for _, own in self.groups)])
        affordable = (ends <= CORE_INDICATORS) & (ends * self.n_params <= _LARGEST_CROSS)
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
        shape = (len(on), sum(len(own) for _, own in self.groups))
        return csr_array((np.ones(starts[-1]), on[on >= 0], starts), shape=shape)
