"""Arrays, lists and sparse matrices, in the one type and layout that kernels take."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import InputError, require

_CELLS_AT_ONCE, _JOINED_ROWS = 2**20, 64


def is_lazy(X: Any) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(X, "__dask_graph__")


def as_matrix(X: Any, keep_float32: bool = False) -> Any:
    """Anything but a frame, as contiguous float64 or as CSR. What already is one is not copied."""
    require(not is_lazy(X), "This takes no Dask input. Pass X.compute(), or a sample of it.")
    if type(X) is not np.ndarray and hasattr(X, "tocsr"):
        return _compressed(X)
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        from sklearn.utils import check_array

        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    return contiguous(np.asarray(X), keep_float32)


def holds_infinity(matrix: Floats) -> bool:
    cells = matrix.ravel("K")
    if cells.size <= _CELLS_AT_ONCE:
        return bool(np.count_nonzero(np.isinf(cells)))
    blocks = row_blocks(cells.size, _CELLS_AT_ONCE)
    return any(parallel_map(lambda some: holds_infinity(cells[some]), blocks))


def shifted(block: np.ndarray, shift: Floats) -> Floats:
    """``block − shift``. NumPy loops slowly over short rows, so several are joined into one."""
    if not (len(block) >= 4 * _JOINED_ROWS and 0 < len(shift) < 128 and block.flags.c_contiguous):
        return block - shift
    result, joined = np.empty(block.shape), np.tile(shift, _JOINED_ROWS)
    most = len(block) - len(block) % _JOINED_ROWS
    shape = (-1, len(joined))
    np.subtract(block[:most].reshape(shape), joined, out=result[:most].reshape(shape))
    np.subtract(block[most:], shift, out=result[most:])
    return result


def gaps_to_zero(values: Floats) -> Mask:
    """Write 0 over each NaN, and say where. Clearing its bits has no branch to mispredict."""
    gaps, bits = np.isnan(values), values.view(np.int64)
    bits &= gaps.view(np.int8) - np.int8(1)
    return gaps


def row_view(rows: Any, some: slice | Indices) -> Any:
    """``rows[some]``, without the copy that SciPy makes of a sparse matrix's slice."""
    if not (hasattr(rows, "indptr") and isinstance(some, slice)):
        return rows[some]
    starts = rows.indptr[some.start : None if some.stop is None else some.stop + 1]
    if len(starts) == len(rows.indptr):
        return rows
    view, entries = type(rows)((len(starts) - 1, rows.shape[1])), slice(starts[0], starts[-1])
    view.data, view.indices = rows.data[entries], rows.indices[entries]
    view.indptr = starts - starts[0]
    return view


def dense_rows(matrix: Any) -> Iterator[Floats]:
    return (row if isinstance(row, np.ndarray) else row.toarray() for row in matrix)


def _compressed(X: Any) -> Any:
    """CSR in float64, with sorted, distinct entries."""
    from scipy.sparse import csr_array

    if X.ndim != 2 or not min(X.shape) or X.dtype.kind == "c":
        raise InputError(f"A sparse X must be a real 2-D matrix, not {X!r}.")
    usual = type(X) is csr_array and (X.dtype, X.indices.dtype) == (np.float64, np.int32)
    if usual and X.has_canonical_format:
        return X
    matrix = csr_array(X.tocsr(), dtype=np.float64)
    if not (X if X.format == "csr" else matrix).has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = (
            np.asarray(a, np.int32) for a in (matrix.indices, matrix.indptr)
        )
    return matrix


def contiguous(matrix: np.ndarray, keep_float32: bool = False) -> Floats:
    """Numbers as float64, by rows or by columns."""
    if not (keep_float32 and matrix.dtype == np.float32):
        matrix = np.asarray(matrix, np.float64)
    return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)
