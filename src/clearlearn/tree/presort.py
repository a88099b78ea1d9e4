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

_COPIED_PER_TASK, _SORTED_PER_TASK = 2**17, 2**16  # cells
_FEWEST_ROWS = 128
_FEW_KEYS = 16  # are left for ``_rank`` to insert
_MOST_COUNTED = 4096
_LAYOUT = (RANK_SHIFT, ROW_MASK, MISSING_RANK)
_DONE, _KEYED, _INFINITE = range(3)


def presort(training: Training, rows: Indices | None = None) -> Indices:
    """The words (columns × rows) of all rows, or of the given ones."""
    matrix, n_levels = training.data.matrix, training.data.schema.n_levels
    require(len(matrix) <= MAX_ROWS, f"A tree takes up to {MAX_ROWS:,} rows. Fit it on a sample.")
    ids = np.arange(len(matrix)) if rows is None else rows
    tags = ids << ROW_SHIFT | (training.y[ids] if training.n_classes else 0)
    words = np.empty((matrix.shape[1], len(ids)), np.int64)

    cells = words.view(np.float64)  # holds each column's values until its words replace them

    def transpose(part: slice) -> None:
        cells[:, part] = matrix[part if rows is None else rows[part]].T

    def sort(columns: slice) -> None:
        values, own = cells[columns].copy(), words[columns]
        counts = np.empty(max(min(_MOST_COUNTED, len(ids)), n_levels[columns].max()) + 1, np.int64)
        state, unsorted = np.empty(len(own), np.int64), np.zeros((len(own), 2), np.int64)
        _count_or_key(values, n_levels[columns] > 0, tags, own, counts, state, unsorted, _LAYOUT)
        if (state == _INFINITE).any():
            refuse_infinite(training.data)
        for j in np.flatnonzero(unsorted[:, 1] - unsorted[:, 0] > _FEW_KEYS).tolist():
            own[j, unsorted[j, 0] : unsorted[j, 1]].sort()
        in_order = np.empty(len(ids))
        while (j := _rank(values, tags, own, state, unsorted, in_order, _LAYOUT)) >= 0:
            keys = own[j, unsorted[j, 0] : unsorted[j, 1]]
            keys[:] = keys[np.argsort(values[j, keys & ROW_MASK], stable=True)]

    parallel_map(transpose, row_blocks(len(ids), max(_FEWEST_ROWS, _COPIED_PER_TASK // len(words))))
    parallel_map(sort, row_blocks(len(words), _SORTED_PER_TASK // len(ids)))
    return words


def words_of(words: Indices, keep: Mask) -> Indices:
    """The words of some rows, still sorted."""
    kept = np.empty(len(words) * np.count_nonzero(keep) + 1, np.int64)
    _filter(words.ravel(), keep, kept, ROW_SHIFT, ROW_MASK)
    return kept[:-1].reshape(len(words), -1)


@kernel()
def _count_or_key(
    values: Floats, category: Mask, tags: Indices, words: Indices, counts: Indices, state: Indices,
    unsorted: Indices, layout: tuple[int, ...],
) -> None:  # fmt: skip
    """Sort levels and small whole numbers by counting. Give any other column keys to sort.

    A key is a value's leading bits and then its position, so a plain sort acts as an argsort.
    Non-negative floats sort as their bits do. The lowest value and the missing ones, which may be
    most of a column, go straight to its ends as words; ``unsorted`` is the range between them.
    """
    rank_shift, row_mask, missing_rank = layout
    for j in range(len(values)):
        column, out, low, high, whole = values[j], words[j], np.inf, -np.inf, True
        for value in column:
            low, high = value if value < low else low, value if value > high else high
            whole &= not np.floor(value) < value
        state[j] = _INFINITE if low == -np.inf or high == np.inf else _KEYED
        low = 0.0 if category[j] else low
        if state[j] == _KEYED and whole and high - low < len(counts) - 1:
            state[j], gap, at = _DONE, int(high - low) + 1 if high >= low else 0, 0
            for slot in range(gap + 1):
                counts[slot] = 0
            for value in column:
                counts[np.uint32(value - low if value == value else gap)] += 1
            for slot in range(gap + 1):
                counts[slot], at = at, at + counts[slot]
            for i in range(len(column)):
                slot = int(column[i] - low) if column[i] == column[i] else gap
                at = counts[np.uint32(slot)]
                counts[np.uint32(slot)] = at + 1
                out[np.uint64(at)] = (missing_rank if slot == gap else slot) << rank_shift | tags[i]
        else:
            start = end = 0
            for i in range(len(column)):
                start, end = start + (column[i] == low), end + (column[i] == column[i])
            unsorted[j, 0], unsorted[j, 1], lowest = start, end, 0
            for i in range(len(column)):
                is_low, is_missing = column[i] == low, column[i] != column[i]
                at = start + is_low * (lowest - start) + is_missing * (end - start)
                bits = np.float64(column[i] - low).view(np.int64) & 0x7FFFFFFFFFFFFFFF
                word = is_missing * missing_rank << rank_shift | tags[i]
                out[np.uint64(at)] = word if is_low | is_missing else bits & ~row_mask | i
                lowest, end = lowest + is_low, end + is_missing
                start += 1 - is_low - is_missing


@kernel()
def _rank(
    values: Floats, tags: Indices, words: Indices, state: Indices, unsorted: Indices,
    in_order: Floats, layout: tuple[int, ...],
) -> int:  # fmt: skip
    """Turn each column of sorted keys into words. Returns -1 when all are done.

    Values that differ only in the dropped bits may be out of order, and are put right by insertion.
    Where that would take long, stop and return the column, for the caller to sort in full.
    """
    rank_shift, row_mask, _ = layout
    for j in range(len(values)):
        if state[j] != _KEYED:
            continue
        column, keys, budget = values[j], words[j][unsorted[j, 0] : unsorted[j, 1]], 8 * len(tags)
        for i in range(len(keys)):
            in_order[i] = column[np.uint64(keys[i] & row_mask)]
        for i in range(1, len(keys)):
            if in_order[i - 1] > in_order[i]:
                key, value, at = keys[i], in_order[i], i
                while at and in_order[at - 1] > value:
                    keys[at], in_order[at] = keys[at - 1], in_order[at - 1]
                    at -= 1
                keys[at], in_order[at], budget = key, value, budget - (i - at)
                if budget < 0:
                    return j
        rank, previous = 0, np.nan
        for i in range(len(keys)):
            value, tag = in_order[i], tags[np.uint64(keys[i] & row_mask)]
            rank, previous = rank + (value != previous), value
            keys[i] = rank << rank_shift | tag
        state[j] = _DONE
    return -1


@kernel()
def _filter(words: Indices, keep: Mask, kept: Indices, row_shift: int, row_mask: int) -> None:
    count = np.uint64(0)
    for word in words:
        kept[count] = word
        count += np.uint64(keep[np.uint64(word >> row_shift & row_mask)])
