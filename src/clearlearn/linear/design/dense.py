"""From training rows to blocks of the design matrix, and from its parameters back to user units.

Numbers are centred and scaled here, so that no solver meets an offset or a unit. Whether the
penalty sees standardised coefficients is a separate matter: see ``Design.ridge``.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from clearlearn.core.affine import LARGEST_OFFSET, slots_of
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.matrices import shifted
from clearlearn.core.parts import Summary
from clearlearn.core.stream import Stream, Totals
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Block, Layout
from clearlearn.linear.options import Options
from clearlearn.linear.terms import MISSING, NUMBER, Terms

_CELLS_PER_BLOCK = 2**19
_ROWS_PER_BLOCK = 2**15
_LARGEST_BLOCK = 2**22
CORE_INDICATORS = 512
_LARGEST_CROSS, _MOST_SPELT_OUT = 2**24, 2**22  # cells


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
    normal: tuple[Floats, Floats, float] | None = None  # ZᵀWZ, ZᵀWy and yᵀWy, once they are known

    def __init__(
        self, training: Training, terms: Terms, options: Options, numbers: Indices | None = None
    ) -> None:
        """``numbers`` are the terms to treat as dense numbers, if not all that are numbers."""
        self.training, self.terms, self.n_rows = training, terms, len(training)
        self.intercept, schema = int(options.intercept), training.data.schema
        self.numbers = terms.numbers if numbers is None else numbers
        self.columns = terms.feature[self.numbers].astype(np.int64)
        self._standardise(options)

        self.groups = sorted(terms.indicators.items(), key=lambda group: len(group[1]))
        self.per_row: float = len(self.groups)  # sparse entries
        self.order = np.concatenate([self.numbers, *(own for _, own in self.groups)])
        self.n_dense = self.intercept + len(self.numbers)
        self.n_params = self.intercept + len(self.order)
        self.n_core = self.n_dense + self._core_indicators()
        self.has_gaps = any(not schema.n_levels[j] for j in terms.indicators)
        # Blocks are views of the user's array, unless centring late would cost too many digits.
        self.in_place = schema.numeric and not (terms.indicators or self._far)

        self._standardized = options.standardize
        self.scaled = options.standardize & ~schema.is_flag[self.columns]
        self.ridge = np.ones(self.n_params)  # the L2 penalty is penalty × Σ ridge θ² / 2
        self.ridge[: self.intercept] = 0
        self.ridge[self.intercept : self.n_dense] = np.where(self.scaled, 1, self.scale**-2)

    def _standardise(self, options: Options) -> None:
        """Find the shift and scale of each number, and the shift of a target that is a number."""
        self.fill, self.spread = self.terms.mean[self.numbers], self.terms.spread[self.numbers]
        self.shift = self.fill * (options.intercept and not options.raw_steps)
        size = np.hypot(self.spread, self.fill - self.shift)
        self.scale = np.where((size > 0) & (not options.raw_steps), size, 1.0)
        self._far: bool = bool(np.count_nonzero(np.abs(self.shift) > LARGEST_OFFSET * size))
        training, self.y_mean = self.training, 0.0
        if options.intercept and not training.n_classes:
            total = training.y.sum() if training.weights is None else training.y @ training.weights
            self.y_mean = float(total) / training.total_weight
        self.y_shift = self.y_mean if options.learning_rate is None else 0.0

    @cached_property
    def offsets(self) -> Floats:
        """How far each number is from 0, in its own scale."""
        return np.abs(self.shift) / self.scale

    @cached_property
    def term_sizes(self) -> Floats:
        """The squared sizes of the terms, as the penalty sees them, from the smallest."""
        if self._standardized or not self.terms.spread.any():
            return np.ones(1)
        sizes = np.sort(self._squared_sizes()[self.terms.spread > 0])
        if not self.intercept:  # the means make one large direction, and leave the others small
            sizes[-1] += np.square(self.fill).max(initial=0)
        return sizes

    def _squared_sizes(self) -> Floats:
        sizes, measured = np.ones(len(self.terms)), ~self.training.data.schema.is_flag[self.columns]
        sizes[self.numbers[measured]] = self.spread[measured] ** 2
        return sizes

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
        most = max(64, min(cells // max(1, width), _ROWS_PER_BLOCK))
        count = len(row_blocks(self.n_rows, most))
        count += -count % 4 if count > 2 else 0  # so that a few threads get equal shares
        return row_blocks(self.n_rows, -(-self.n_rows // count))

    @cached_property
    def layout(self) -> Layout:
        shift, scale = self.shift * self.in_place, self.scale
        if self.spells_out:
            ones = np.ones(self.n_params - self.n_dense)
            shift, scale = np.append(shift, 0 * ones), np.append(scale, ones)
        return Layout(self.intercept, shift, scale, self.n_core)

    @cached_property
    def spells_out(self) -> bool:
        """Whether indicators are stored as numbers, which is faster for a few on a small table."""
        few = 0 < self.n_params - self.n_dense <= 4 * len(self.groups) + 8
        small = self.n_core == self.n_params and self.n_rows * self.n_params <= _MOST_SPELT_OUT
        return few and small

    @cached_property
    def mean_squares(self) -> Floats:
        """Of each column of Z."""
        return np.append(np.ones(self.n_dense), self.terms.mean[self.order[len(self.columns) :]])

    def block(self, rows: slice | Indices) -> Block:
        y, weights = self.training.y[rows], self.training.weights
        numbers, sparse = self._numbers(rows), None
        if self.spells_out:
            numbers = np.concatenate([numbers.T, self._spelt_out(rows)], dtype=np.float64).T
        elif self.n_params > self.n_dense:
            sparse = self._indicators(rows)
        weights = np.ones(len(y)) if weights is None else weights[rows]
        return Block(self.layout, numbers, sparse, y - self.y_shift if self.y_shift else y, weights)

    def blocks(self, ranges: Sequence[slice | Indices] | None = None) -> list[Block]:
        """Blocks to keep, for a solver that makes many passes."""
        blocks = parallel_map(self.block, self.ranges if ranges is None else ranges)
        return _Sampled(blocks, self) if self.stream and ranges is None else blocks

    def cut(self, rows: Indices) -> list[Indices]:
        """Some rows, in pieces of a block's size."""
        return [rows[part] for part in row_blocks(len(rows), self.ranges[0].stop)]

    def normal_equations(self) -> tuple[Floats, Floats, float]:
        """For a design whose terms are all in the core."""
        if self.normal is None:
            gram, _, _, moment, squares = self.summed(Block.normal_equations)
            self.normal = gram, moment, squares
        return self.normal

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
        vars(other).update(vars(self), spells_out=self.spells_out)
        vars(other).update(training=training, n_rows=len(training), stream=None)
        for cached in ("ranges", "counts", "normal"):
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
        slopes = theta[:, self.intercept :].copy()
        slopes[:, : len(self.scale)] /= self.scale
        table[:, 1 + self.order] = slopes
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
            return matrix[rows] if isinstance(rows, slice) else self.training.data[rows].matrix
        every = len(self.columns) == matrix.shape[1]
        numbers = shifted(matrix[rows] if every else matrix[rows].T[self.columns].T, self.shift)
        if self.has_gaps:
            np.copyto(numbers, self.fill - self.shift, where=np.isnan(numbers))
        return numbers

    def _spelt_out(self, rows: slice | Indices) -> Mask:
        """Indicators × rows."""
        own = self.order[len(self.numbers) :]
        values = self.training.data.matrix[rows].T[self.terms.feature[own]]
        levels = self.terms.level[own, None]
        return np.where(levels == MISSING, np.isnan(values), values == levels)

    def _core_indicators(self) -> int:
        ends = accumulate(len(own) for _, own in self.groups)
        most = min(CORE_INDICATORS, _LARGEST_CROSS // max(1, self.n_params))
        return max((end for end in ends if end <= most), default=0)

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
        present = on >= 0
        starts = np.append(0, np.cumsum(np.count_nonzero(present, axis=1))).astype(np.int32)
        shape = (len(on), sum(len(own) for _, own in self.groups))
        return csr_array((np.ones(starts[-1]), on[present], starts), shape=shape)
