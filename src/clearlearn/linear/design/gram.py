"""The Gram matrix ZᵀHZ, for a diagonal H: the heart of the normal equations and of a Hessian."""

from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blocks import row_blocks
from clearlearn.core.kernel import kernel

Cells = tuple[Floats, int, int]  # a matrix as ``core.arrays.flat`` gives it

_CELLS_PER_TILE = 2**16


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
    tiles = row_blocks(len(h), max(_CELLS_PER_TILE // width, 8 * width))
    room, roots, total = np.empty((len(h) // len(tiles) + 1) * width), np.sqrt(h), None
    for rows in tiles:
        own, tile = cells[rows.start * row_step :], room[: (rows.stop - rows.start) * width]
        _fill(own, row_step, column_step, shift, 1 / scale, y[rows], roots[rows], tile)
        tile = tile.reshape(-1, width, order="C" if column_step == 1 else "F")
        products = np.dot(tile.T, tile)
        total = products if total is None else np.add(total, products, out=total)
    return np.asarray(total)


def with_sparse(dense: Floats, numbers: Floats, sparse: Any, h: Floats, n_core: int) -> Gram:
    """The Gram of [1, numbers, sparse], given that of [1, numbers]."""
    n_dense = len(dense)
    lower, diagonal = np.zeros((n_dense + sparse.shape[1], n_core)), np.zeros(sparse.shape[1])
    entries = sparse.indptr, sparse.indices, sparse.data
    _add_sparse(*entries, numbers, h, lower[n_dense:], diagonal)
    core = lower[:n_core]
    core += np.tril(core, -1).T
    core[:n_dense, :n_dense] = dense
    return Gram(core, lower[n_core:], diagonal[n_core - n_dense :])


@kernel()
def _fill(
    cells: Floats, row_step: int, column_step: int, shift: Floats, factors: Floats, y: Floats,
    roots: Floats, tile: Floats,
) -> None:  # fmt: skip
    """The tile takes the memory order of the numbers, so that both are read along memory."""
    n_rows, count = len(roots), len(shift)
    if column_step == 1:
        for i in range(n_rows):
            row, out, root = cells[i * row_step :], tile[i * (count + 2) :], roots[i]
            out[0], out[count + 1] = root, root * y[i]
            for j in range(count):
                out[1 + j] = (row[j] - shift[j]) * factors[j] * root
        return
    out = tile[(count + 1) * n_rows :]
    for i in range(n_rows):
        tile[i], out[i] = roots[i], roots[i] * y[i]
    for j in range(count):
        column, out = cells[j * column_step :], tile[(1 + j) * n_rows :]
        middle, factor = shift[j], factors[j]
        for i in range(n_rows):
            out[i] = (column[i] - middle) * factor * roots[i]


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
