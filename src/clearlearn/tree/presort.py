"""Sorting each column once, into the words that ``splitting`` scans."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import require
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.tree.splitting import MISSING_RANK, RANK_SHIFT, ROW_MASK, ROW_SHIFT

MAX_ROWS = ROW_MASK
_CELLS_PER_TASK = 2**16
_LAYOUT = (RANK_SHIFT, ROW_MASK, MISSING_RANK)


def presort(training: Training, rows: Indices | None = None) -> Indices:
    """The words (columns × rows) of all rows, or of the given ones."""
    matrix, n_levels = training.data.matrix, training.data.schema.n_levels
    require(len(matrix) <= MAX_ROWS, f"A tree takes up to {MAX_ROWS:,} rows. Fit it on a sample.")
    ids = np.arange(len(matrix)) if rows is None else rows
    tags = ids << ROW_SHIFT | (training.y[ids] if training.n_classes else 0)
    words = np.empty((matrix.shape[1], len(ids)), np.int64)

    def sort(columns: slice) -> None:
        values = matrix[:, columns].T
        values = values.copy() if rows is None else np.ascontiguousarray(values[:, rows])
        keys, category = words[columns], n_levels[columns] > 0
        if not _write_keys(values, keys, ROW_MASK):
            refuse_infinite(training.data)
        keys.sort(axis=1)
        done = _write_words(values, keys, tags, category, 0, _LAYOUT)
        while done < len(keys):
            keys[done] = np.argsort(values[done], kind="stable")
            done = _write_words(values, keys, tags, category, done, _LAYOUT)

    parallel_map(sort, row_blocks(len(words), _CELLS_PER_TASK // len(ids)))
    return words


def words_of(words: Indices, keep: Mask) -> Indices:
    """The words of some rows, still sorted."""
    kept = np.empty(len(words) * np.count_nonzero(keep) + 1, np.int64)
    _filter(words.ravel(), keep, kept, ROW_SHIFT, ROW_MASK)
    return kept[:-1].reshape(len(words), -1)


@kernel()
def _write_keys(values: Floats, keys: Indices, row_mask: int) -> bool:
    """Pack each value's leading bits with its position, so that a plain sort acts as an argsort.

    Non-negative floats sort as their bits do. Returns False if a value is infinite.
    """
    infinite = False
    for j in range(len(values)):
        column, out, lowest = values[j], keys[j], np.inf
        for value in column:
            lowest = value if value < lowest else lowest
            infinite |= abs(value) == np.inf
        for i in range(len(column)):
            bits = np.float64(column[i] - lowest).view(np.int64) & 0x7FFFFFFFFFFFFFFF
            out[i] = (0x7FFFFFFFFFFFFFFF if column[i] != column[i] else bits) & ~row_mask | i
    return not infinite


@kernel()
def _write_words(
    values: Floats,
    keys: Indices,
    tags: Indices,
    category: Mask,
    first: int,
    layout: tuple[int, ...],
) -> int:
    """Turn sorted keys into words, from column ``first`` on.

    Values that differ only in the dropped bits may be out of order, and are put right by insertion.
    Where that would take long, stop and return the column, for the caller to sort in full.
    """
    rank_shift, row_mask, missing_rank = layout
    for j in range(first, len(values)):
        column, order, budget = values[j], keys[j], 8 * len(tags)
        for i in range(1, len(order)):
            key, at = order[i], i
            if (key ^ order[i - 1]) > row_mask:
                continue
            while at and column[order[at - 1] & row_mask] > column[key & row_mask]:
                order[at] = order[at - 1]
                at, budget = at - 1, budget - 1
            order[at] = key
            if budget < 0:
                return j
        rank, previous = -1, np.nan
        for i in range(len(order)):
            position = np.uint64(order[i] & row_mask)
            value = column[position]
            rank = int(value) if category[j] and value == value else rank + (value != previous)
            order[i] = (rank if value == value else missing_rank) << rank_shift | tags[position]
            previous = value
    return len(values)


@kernel()
def _filter(words: Indices, keep: Mask, kept: Indices, row_shift: int, row_mask: int) -> None:
    count = np.uint64(0)
    for word in words:
        kept[count] = word
        count += np.uint64(keep[np.uint64(word >> row_shift & row_mask)])
