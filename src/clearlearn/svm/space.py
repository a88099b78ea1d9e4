"""From encoded rows to points: a coordinate for each number, each level and each "is missing"."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.affine import Affine, slots_of
from clearlearn.core.arrays import Codes, Floats, Indices, flat
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import require
from clearlearn.core.kernel import kernel
from clearlearn.core.limits import MAX_DENSIFIED_CELLS
from clearlearn.core.matrices import contiguous
from clearlearn.core.schema import Encoded, Schema
from clearlearn.linear.terms import NUMBER, Terms
from clearlearn.svm.points import Points

MOST_DENSE, _DENSE_CELLS, _WIDE = 256, 2**22, 48
_CELLS_PER_BLOCK = 2**18
FULL = 0.1  # the share of its cells that a sparse matrix stores
_OFF_CENTRE = 2  # deviations: a column whose mean is further from 0 is over 80% filled


@dataclass(frozen=True, eq=False)
class Space:
    """A missing number is read as the mean. A level without a term turns no indicator on.

    Coordinates run: the numbers, then indicators from the smallest feature up. Indicators are never
    centred or scaled, and at most ``most_dense`` of them are written out as columns.
    """

    terms: Terms
    centred: bool
    scaled: bool
    most_dense: int

    @classmethod
    def for_rows(cls, terms: Terms, n_rows: int, centred: bool, scaled: bool) -> "Space":
        return cls(terms, centred, scaled, min(MOST_DENSE, _DENSE_CELLS // n_rows))

    @cached_property
    def shift(self) -> Floats:
        return self.terms.mean[self.terms.numbers] * self.centred

    @cached_property
    def scale(self) -> Floats:
        numbers = self.terms.numbers
        if not self.scaled:
            return np.ones(len(numbers))
        size = np.hypot(self.terms.spread[numbers], self.terms.mean[numbers] - self.shift)
        return np.where(size > 0, size, 1.0)

    @cached_property
    def order(self) -> Indices:
        """The term of each coordinate."""
        return np.concatenate([self.terms.numbers, *(own for _, own in self._groups)])

    @property
    def variance(self) -> float:
        """The sum of the coordinates' variances."""
        spreads = self.terms.spread[self.order]
        spreads[: len(self.scale)] /= self.scale
        return float(spreads @ spreads)

    def keeps_sparse(self, matrix: Any) -> bool:
        """Whether these rows are sparse, and their points can be too."""
        if isinstance(matrix, np.ndarray) or self._groups:
            return False
        return 2 * len(self._shifted) <= len(self.shift)

    def points(self, matrix: Any, schema: Schema) -> Points:
        if self.keeps_sparse(matrix):
            return Points(np.empty((matrix.shape[0], 0)), self._sparse_numbers(matrix))
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        dense, first, rest = np.empty((len(matrix), self._n_dense)), len(self.shift), []
        self._write_numbers(contiguous(matrix), dense)
        for j, own in self._groups:
            if first < self._n_dense and not schema.n_levels[j]:  # written with its number
                first += 1
                continue
            lookup = np.full(schema.n_levels[j] + 2, -1, np.int32)
            lookup[self.terms.level[own] + 1] = np.arange(first, first + len(own))
            on = lookup[slots_of(matrix[:, j], schema.n_levels[j] > 0)]
            if first < self._n_dense:
                dense[np.flatnonzero(on >= 0), on[on >= 0]] = 1
            else:
                rest.append(on - self._n_dense)
            first += len(own)
        return Points(dense, _indicators(rest, first - self._n_dense) if rest else None)

    def in_user_units(self, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """Outputs × terms coefficients, and the intercepts at zero."""
        coefficients = np.zeros((len(weights), len(self.terms)))
        coefficients[:, self.order] = weights
        coefficients[:, self.terms.numbers] /= self.scale
        return coefficients, bias - coefficients[:, self.terms.numbers] @ self.shift

    def restated(self, planes: Floats, old: "Space") -> Floats:
        """The same scores from planes (weights, then bias) of a space with other units."""
        coefficients, _ = old.in_user_units(planes[:, :-1], planes[:, -1])
        weights = coefficients[:, self.order]
        bias = planes[:, -1] + weights[:, : len(self.shift)] @ (self.shift - old.shift)
        weights[:, : len(self.scale)] *= self.scale
        return np.ascontiguousarray(np.column_stack([weights, bias]))

    def affine(self, schema: Schema, weights: Floats, bias: Floats) -> Affine:
        """What scores rows without making points, for outputs × coordinates weights."""
        terms, n_features, levels = self.terms, len(schema.features), {}
        numbers, columns = terms.numbers, terms.feature[terms.numbers]
        coefficients = self.in_user_units(weights, bias)[0]
        shift, spreads = np.zeros((2, n_features))
        shift[columns], spreads[columns] = self.shift, terms.spread[numbers]
        slopes, if_missing = np.zeros((2, len(bias), n_features))
        slopes[:, columns] = coefficients[:, numbers]
        if_missing[:, columns] = coefficients[:, numbers] * (terms.mean[numbers] - self.shift)
        for j, own in self._groups:
            if schema.n_levels[j]:
                levels[j] = np.zeros((len(bias), schema.n_levels[j] + 1))
                levels[j][:, terms.level[own] + 1] = coefficients[:, own]
            else:
                if_missing[:, j] += coefficients[:, own[0]]
        return Affine(schema, slopes, bias, shift, spreads, if_missing, levels)

    def parts(self, point: Points, weights: Floats, n_features: int) -> Floats:
        """One point's w · z, feature by feature."""
        products = point.combined(np.ones(1)) * weights
        return np.bincount(self.terms.feature[self.order], products, n_features).astype(float)

    def check(self, schema: Schema) -> None:
        self.terms.check(schema)
        numbers = self.terms.feature[self.terms.level == NUMBER]
        require(np.array_equal(numbers, np.flatnonzero(schema.n_levels == 0)), "a term is absent")
        require(0 <= self.most_dense <= MOST_DENSE, "too many columns are dense")

    def _write_numbers(self, matrix: Floats, dense: Floats) -> None:
        (cells, row_step, column_step), layout = flat(matrix), self._layout

        def write(rows: slice) -> None:
            _standardise(
                cells[rows.start * row_step :], row_step, column_step, *layout, dense[rows]
            )

        parallel_map(write, row_blocks(len(dense), _CELLS_PER_BLOCK // (self._n_dense + 1)))

    @cached_property
    def _layout(self) -> tuple[Codes, Floats, Floats, Floats, Codes]:
        """Each number's feature, shift, mean and factor; and each dense gap indicator's feature."""
        terms, numbers = self.terms, self.terms.numbers
        columns = terms.feature[numbers]
        indicated = terms.feature[self.order[len(numbers) : self._n_dense]]
        gaps = np.where(np.isin(indicated, columns), indicated, -1)
        return columns, self.shift, terms.mean[numbers], 1 / self.scale, gaps.astype(np.int32)

    def _sparse_numbers(self, matrix: Any) -> Any:
        from scipy.sparse import csr_array

        if len(self._shifted):
            shifts = csr_array(self.shift[None])
            matrix = matrix - shifts[np.zeros(matrix.shape[0], np.int32)]
        if not self.scaled:
            return matrix
        values = matrix.data / self.scale[matrix.indices]
        return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)

    @cached_property
    def _shifted(self) -> Indices:
        return np.flatnonzero(self.shift)

    @cached_property
    def _groups(self) -> list[tuple[int, Indices]]:
        """An indicator that is on in every training row tells nothing, and is left out."""
        if len(self.terms.numbers) == len(self.terms):
            return []
        groups = sorted(self.terms.indicators.items(), key=lambda group: len(group[1]))
        return [(j, own) for j, own in groups if self.terms.mean[own].min() < 1 - 1e-12]

    @cached_property
    def _n_dense(self) -> int:
        count = 0
        for _, own in self._groups:
            if len(own) <= _WIDE and count + len(own) <= self.most_dense:
                count += len(own)
        return len(self.shift) + count


def dense_if_full(data: Encoded) -> Encoded:
    """A sparse matrix with many entries is quicker dense, and can then be centred."""
    if not data.is_sparse:
        return data
    cells = np.prod(data.matrix.shape)
    return data.dense() if cells <= min(data.matrix.nnz / FULL, MAX_DENSIFIED_CELLS) else data


def sparse_terms(terms: Terms) -> Terms:
    """Centring a column fills it, so the mean counts as 0 unless the column is nearly full."""
    return replace(terms, mean=terms.mean * (np.abs(terms.mean) > _OFF_CENTRE * terms.spread))


@kernel()
def _standardise(
    cells: Floats, row_step: int, column_step: int, columns: Codes, shift: Floats, mean: Floats,
    factor: Floats, gaps: Codes, dense: Floats,
) -> None:  # fmt: skip
    """Write the numbers, and then the indicators: "is missing", or 0 where ``gaps`` is −1."""
    for i in range(len(dense)):
        point, row = dense[i], cells[i * row_step :]
        for k in range(len(columns)):
            value, usual = row[np.uint64(columns[k] * column_step)], mean[k]
            point[k] = ((value if value == value else usual) - shift[k]) * factor[k]
        for k in range(len(gaps)):
            value = row[np.uint64(max(gaps[k], 0) * column_step)]
            point[np.uint64(len(columns) + k)] = (value != value) & (gaps[k] >= 0)


def _indicators(features: list[Codes], width: int) -> Any:
    """A sparse matrix, from each feature's column that is 1 in each row, or a negative for none."""
    from scipy.sparse import csr_array

    on = np.column_stack(features)
    starts = np.append(0, np.count_nonzero(on >= 0, axis=1).cumsum()).astype(np.int32)
    return csr_array((np.ones(starts[-1]), on[on >= 0], starts), shape=(len(on), width))
