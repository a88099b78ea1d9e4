"""Names for the array types. A model file checks each saved array against its annotation."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba would compile a kernel again for one that can."""
    view = array.view()
    view.setflags(write=False)
    return view


def flat(matrix: Floats) -> tuple[Floats, int, int]:
    """A read-only flat view of a contiguous matrix, with its row step and column step.

    One compiled kernel then serves both memory orders, writable or not, with no copy.
    """
    cells = read_only(matrix.ravel("K"))
    rows, columns = matrix.shape
    return (cells, columns, 1) if matrix.flags.c_contiguous else (cells, 1, rows)


def first_best(scores: Floats) -> np.ndarray:
    """``scores.argmax(axis=0)``, which NumPy is slow at when there are few scores to a column."""
    count = len(scores)
    ranks = np.arange(count - 1, -1, -1, dtype=np.min_scalar_type(count))[:, None]
    return count - 1 - ((scores == scores.max(axis=0)) * ranks).max(axis=0)
