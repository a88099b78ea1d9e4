"""The Gram matrix ZᵀHZ, for a diagonal H: the heart of the normal equations and of a Hessian."""

from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.kernel import kernel

Cells = tuple[Floats, int, int]  # a matrix as ``core.arrays.flat`` gives it

_NARROW = 96  # terms, up to which BLAS is slower than our own products
_NARROW_ROWS, _WIDE_ROWS = 256, 2048  # of a tile


class Gram(NamedTuple):
    """It is mergeable: the Gram of two blocks is the sum of theirs.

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


def dense_products(numbers: Cells, shift: Floats, scale: Floats, y: Floats, h: Floats) -> Floats:
    """AᵀHA, where A is [1, (numbers − shift) / scale, y]. A is formed a tile at a time."""
    (cells, row_step, column_step), width = numbers, len(scale) + 2
    if width <= _NARROW:
        padded = width + -width % 3
        total, tile = np.zeros((padded, padded)), _aligned(padded, min(len(h), _NARROW_ROWS))
        tile[width:] = 0
        _narrow_products(*numbers, shift, 1 / scale, y, h, tile, total)
        return total[:width, :width]
    tile = _aligned(width, min(len(h), _WIDE_ROWS))

    def products(start: int) -> Floats:
        own, some = cells[start * row_step :], h[start : start + _WIDE_ROWS]
        _fill(own, row_step, column_step, shift, 1 / scale, y[start:], some, tile)
        return tile[:, : len(some)] @ tile[:, : len(some)].T

    return reduce(iadd, map(products, range(0, len(h) or 1, _WIDE_ROWS)))


def _aligned(n_lines: int, length: int) -> Floats:
    """A tile whose lines start on cache lines, an odd number of them apart."""
    length = 8 * (-(-length // 8) | 1)
    room = np.empty(n_lines * length + 8)
    return room[-room.ctypes.data // 8 % 8 :][: n_lines * length].reshape(n_lines, length)


def with_sparse(dense: Floats, numbers: Floats, sparse: Any, h: Floats, n_core: int) -> Gram:
    """The Gram of [1, numbers, sparse], given that of [1, numbers]."""
    n_dense = len(dense)
    lower, diagonal = np.zeros((n_dense + sparse.shape[1], n_core)), np.zeros(sparse.shape[1])
    entries = sparse.indptr, sparse.indices, sparse.data
    _add_sparse(*entries, numbers, h, lower[n_dense:], diagonal)
    core = lower[:n_core]
    squares = core.diagonal().copy()
    core = core + core.T
    np.fill_diagonal(core, squares)
    core[:n_dense, :n_dense] = dense
    return Gram(core, lower[n_core:], diagonal[n_core - n_dense :])


@kernel()
def _fill(
    cells: Floats, row_step: int, column_step: int, shift: Floats, factors: Floats, y: Floats,
    h: Floats, tile: Floats,
) -> None:  # fmt: skip
    """Some rows of A, transposed, each times the root of its h. Cells are read along memory."""
    by_row, roots, last = column_step == 1, tile[0][: len(h)], tile[len(shift) + 1]
    for i in range(len(h)):
        roots[i] = np.sqrt(h[i])
        last[i] = roots[i] * y[i]
    for i in range(len(roots) if by_row else 0):
        row, root = cells[i * row_step :], roots[i]
        for j in range(len(shift)):
            tile[1 + j, i] = (row[j] - shift[j]) * factors[j] * root
    for j in range(0 if by_row else len(shift)):
        column, line, middle, factor = cells[j * column_step :], tile[1 + j], shift[j], factors[j]
        for i in range(len(roots)):
            line[i] = (column[i] - middle) * factor * roots[i]


@kernel(reorder_sums=True)
def _narrow_products(
    cells: Floats, row_step: int, column_step: int, shift: Floats, factors: Floats, y: Floats,
    h: Floats, tile: Floats, total: Floats,
) -> None:  # fmt: skip
    """Three lines of a tile meet three others at a time, so that each load serves three sums."""
    for start in range(0, len(h), _NARROW_ROWS):
        own, some = cells[start * row_step :], h[start : start + _NARROW_ROWS]
        _fill(own, row_step, column_step, shift, factors, y[start:], some, tile)
        for j in range(0, len(tile), 3):
            for k in range(0, j + 1, 3):
                a, b, c = tile[j], tile[j + 1], tile[j + 2]
                u, v, w = tile[k], tile[k + 1], tile[k + 2]
                au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
                for i in range(len(some)):
                    au, av, aw = au + a[i] * u[i], av + a[i] * v[i], aw + a[i] * w[i]
                    bu, bv, bw = bu + b[i] * u[i], bv + b[i] * v[i], bw + b[i] * w[i]
                    cu, cv, cw = cu + c[i] * u[i], cv + c[i] * v[i], cw + c[i] * w[i]
                for m, product in enumerate((au, av, aw, bu, bv, bw, cu, cv, cw)):
                    total[j + m // 3, k + m % 3] += product
    for j in range(len(total)):
        for k in range(j):
            total[k, j] = total[j, k]


@kernel()
def _add_sparse(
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
