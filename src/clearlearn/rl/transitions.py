"""A matrix of transition chances, checked once so that the kernels need not."""

from functools import partial
from operator import call
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Codes, Floats, Mask, flat
from clearlearn.core.blocks import parallel_map, row_blocks, thread_count, using_threads
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.kernel import kernel

SUM_TOLERANCE = 1e-6  # probabilities that were stored as float32 are this far off

_MOST_ENTRIES = 2**31 - 1
_WORTH_A_THREAD = 200_000  # entries


class Rows(NamedTuple):
    """A CSR matrix for kernels. Unsigned indices spare them the test for a negative one."""

    starts: np.ndarray
    columns: np.ndarray
    chances: Floats

    @classmethod
    def of(cls, matrix: Any) -> Self:
        starts, columns = (
            part.astype(np.int32, copy=False).view(np.uint32)
            for part in (matrix.indptr, matrix.indices)
        )
        return cls(starts, columns, matrix.data)


def blocks_of(count: int, entries: int) -> list[slice]:
    """A block of rows or states for each thread that has work enough. No sum spans two blocks."""
    return row_blocks(count, -(-count // max(1, min(thread_count(), entries // _WORTH_A_THREAD))))


def as_floats(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None


def checked_transitions(values: Any, ends: Floats, forbidden: Mask) -> tuple[Any, Floats]:
    """The matrix and ``ends``, with sums that are 1 to rounding: the error bounds rest on that."""
    matrix, n_actions = _matrix(values, *ends.shape), ends.shape[1]
    sums = _row_sums(matrix, n_actions).reshape(ends.shape)
    sums += ends
    if forbidden.any():
        empty = forbidden & (sums == 0)
        ends[empty] = sums[empty] = 1
    gap = max(sums.max() - 1, 1 - sums.min())
    if not gap <= SUM_TOLERANCE:
        worst = int(np.abs(sums - 1).argmax())
        raise InputError(
            f"{_place(worst, n_actions)} has probabilities that sum to {sums.flat[worst]:.9g}, "
            "not 1. To end an episode, lead to an absorbing state or give ends=."
        )
    if gap <= 1e-14:
        return matrix, ends
    if sparse.issparse(matrix):
        matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
        return matrix, ends / sums
    return matrix / sums.reshape(-1, 1), ends / sums


def _matrix(values: Any, n_states: int, n_actions: int) -> Any:
    """A private sparse copy for the kernels, unless the matrix is so full that BLAS is faster."""
    matrix = values if sparse.issparse(values) else as_floats("transitions", values)
    shape = n_states * n_actions, n_states
    require(
        matrix.shape == shape,
        f"transitions has shape {matrix.shape}, but {counted(n_states, 'state')} and "
        f"{counted(n_actions, 'action')} need {shape}, with row s * n_actions + a.",
    )
    require(matrix.size <= _MOST_ENTRIES, f"transitions has over {_MOST_ENTRIES:,} entries.")
    if not sparse.issparse(matrix) and (matrix[:: 1 + shape[0] // 97] != 0).mean() > 0.25:
        return matrix
    try:
        return _private_copy(sparse.csr_array(matrix))
    except ValueError as error:
        raise InputError(f"transitions is not a valid sparse matrix: {error}.") from None


def _private_copy(matrix: Any) -> Any:
    """One thread copies the chances while another checks and copies their places."""

    def places() -> tuple[Codes, Codes]:
        matrix.check_format()
        return matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)

    jobs: list[Any] = [partial(matrix.data.astype, np.float64), places]
    with using_threads(None if matrix.size >= 2 * _WORTH_A_THREAD else 1):
        matrix.data, (matrix.indices, matrix.indptr) = parallel_map(call, jobs)
    return matrix


def _row_sums(matrix: Any, n_actions: int) -> Floats:
    """The same pass refuses a chance below 0, and finds the zeros that a sparse matrix can drop."""
    is_sparse, sums = sparse.issparse(matrix), np.empty(matrix.shape[0])
    cells = flat(matrix.data[None] if is_sparse else matrix)[0]
    starts = matrix.indptr if is_sparse else np.arange(len(sums) + 1, dtype="i4") * matrix.shape[1]
    counts = parallel_map(
        lambda rows: _add_rows(starts[rows.start :], cells, sums[rows]),
        blocks_of(len(sums), cells.size),
    )
    n_valid, n_zeros = map(sum, zip(*counts, strict=True))
    if n_valid < cells.size:
        first = np.argmin(cells >= 0)
        place = _place(int(np.searchsorted(starts, first, "right")) - 1, n_actions)
        raise InputError(f"{place} has a probability of {cells[first]}. Give 0 to 1.")
    if is_sparse and n_zeros:
        matrix.eliminate_zeros()
    return sums


@kernel(reorder_sums=True)
def _add_rows(starts: Codes, cells: Floats, sums: Floats) -> tuple[int, int]:
    n_valid, n_zeros = 0, 0
    for row in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += cells[entry]
            n_valid += cells[entry] >= 0
            n_zeros += cells[entry] == 0
        sums[row] = total
    return n_valid, n_zeros


def _place(row: int, n_actions: int) -> str:
    state, action = divmod(row, n_actions)
    return f"Row {row} of transitions (state {state}, action {action})"
