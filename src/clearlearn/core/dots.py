"""One score a row, summed in float64, from rows that BLAS cannot read: float32 and sparse.

No table file gives such rows, so the ``predict`` command never loads this module, or Numba.
"""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, flat
from clearlearn.core.kernel import kernel


def fill_dots(matrix: Any, weights: Floats, bias: float, scores: Floats) -> None:
    """``scores[:] = matrix @ weights + bias``, for a CSR matrix or a contiguous array."""
    if isinstance(matrix, np.ndarray):
        _dense(*flat(matrix), weights, bias, scores)
    else:
        _sparse(matrix.indptr, matrix.indices, matrix.data, weights, bias, scores)


@kernel(reorder_sums=True)
def _dense(
    cells: np.ndarray, row_step: int, column_step: int, weights: Floats, bias: float, scores: Floats
) -> None:
    """The inner loop runs along memory, whichever way the matrix is laid out."""
    if column_step == 1:
        for i in range(len(scores)):
            first, total = np.uint64(i * row_step), bias
            for place in range(np.uint64(len(weights))):
                total += weights[place] * cells[first + place]
            scores[i] = total
        return
    for j in range(len(weights)):
        column, weight = cells[j * column_step :], weights[j]
        for i in range(len(scores)):
            scores[i] = (scores[i] if j else bias) + weight * column[i]


@kernel()
def _sparse(
    starts: Codes, columns: Codes, values: Floats, weights: Floats, bias: float, scores: Floats
) -> None:
    for i in range(len(scores)):
        total = 0.0
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += weights[np.uint64(columns[entry])] * values[entry]
        scores[i] = total + bias
