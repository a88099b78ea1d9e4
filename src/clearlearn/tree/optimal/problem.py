"""The training rows as the search sees them: ranks, whole weights and no duplicates.

The objective is one whole number,

    cost = avoidable error + price × splits

where the price is so low that no number of splits outweighs an error. Rows with the same values
reach the same leaf, so at best the heaviest class among them is classified correctly. That row's
*worth* is its weight, and the others' is 0. A tree's avoidable error is the worth of its rows less
the weight that it classifies correctly.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import row_blocks
from clearlearn.core.training import Training
from clearlearn.tree import splitting
from clearlearn.tree.optimal.depth_two import NONE, RANK_SHIFT, Table
from clearlearn.tree.optimal.orderings import MOST_LEVELS, by_class_share, every_subset

_TOTAL_WEIGHT = 2**60
_ROUNDING = 2**18  # the price where weights are rounded: above their rounding errors
_LAST_RANK = 2**31 - 1
_FEW_LEVELS = 5
_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Problem:
    """A column is a feature's ranks, with missing values last. A number that has missing values
    gets a second column, with them first."""

    ranks: Codes  # columns × rows
    features: Indices  # of each column
    sources: Indices  # the training row that each row stands for
    tables: tuple[Table, ...]  # to search in turn: each has more splits than the one before
    complete: bool  # whether the last table has every split

    def words(self, rows: Indices) -> Indices:
        """The node that holds these rows."""
        words = np.left_shift(self.ranks.take(rows, axis=1), RANK_SHIFT, dtype=np.int64)
        words |= rows
        words.sort(axis=1)
        return words


def pose(training: Training, words: Indices) -> Problem:
    """``words`` are the greedy grower's sorted columns."""
    ranks, features, n_ranks = _columns(words, training.data.schema.n_levels)
    labels = (np.cumsum(np.bincount(training.y) > 0) - 1)[training.y]
    n_classes, twins = max(2, int(labels.max()) + 1), _first_twins(ranks[: len(words)])
    keys, sources, merged = np.unique(
        twins * n_classes + labels, return_index=True, return_inverse=True
    )
    weights, price = _whole(np.bincount(merged, training.weights).astype(np.float64))
    ranks, labels, twins = ranks.take(sources, axis=1), labels[sources], keys // n_classes

    order = np.lexsort((weights, twins))
    heaviest = order[np.append(np.diff(twins[order]) > 0, True)]
    rows = np.column_stack([weights, np.zeros_like(weights), labels])
    rows[heaviest, 1] = weights[heaviest]

    counts: dict[int, np.ndarray] = {
        j: np.bincount(
            ranks[j] * np.int64(n_classes) + labels, weights, n_ranks[j] * n_classes
        ).reshape(-1, n_classes)
        for j in np.flatnonzero(n_ranks).tolist()
    }
    sizes = [int(own.any(axis=1).sum()) for own in counts.values()]
    passes = [_FEW_LEVELS] + [MOST_LEVELS] * any(_FEW_LEVELS < n <= MOST_LEVELS for n in sizes)
    tables = tuple(
        Table(rows, n_ranks, *_orderings(len(ranks), counts, most), n_classes, price)
        for most in passes
    )
    return Problem(ranks, features, sources, tables, max(sizes, default=0) <= MOST_LEVELS)


def _columns(words: Indices, n_levels: Codes) -> tuple[Codes, Indices, Indices]:
    """The ranks, the feature and the number of ranks of each column."""
    gaps = words[:, -1] < 0
    twice = np.flatnonzero(gaps & (n_levels == 0))
    features = np.append(np.arange(len(words)), twice)
    ranks = np.empty((len(features), words.shape[1]), np.int32)
    last = np.where(n_levels, n_levels, _LAST_RANK)[:, None]
    for some in row_blocks(len(words), _CELLS_AT_ONCE // words.shape[1]):
        rows = words[some] >> splitting.ROW_SHIFT & splitting.ROW_MASK
        ranks[np.arange(some.start, some.stop)[:, None], rows] = words[some] >> splitting.RANK_SHIFT
    ranks[len(words) :] = ranks[twice] + 1
    np.copyto(ranks[: len(words)], last, where=ranks[: len(words)] < 0)
    return ranks, features, np.where(n_levels, n_levels + gaps, 0)[features].astype(np.int64)


def _first_twins(ranks: Codes) -> Indices:
    """For each row, the first one with the same ranks."""
    powers = np.full(len(ranks), 0x5851F42D4C957F2D).cumprod()
    hashes = np.einsum("c,cr->r", powers, ranks)
    if np.diff(np.sort(hashes)).all():
        return np.arange(len(hashes))
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    twins = first[which]
    later = np.flatnonzero(twins != np.arange(len(twins)))
    if (ranks[:, later] != ranks[:, twins[later]]).any():  # two hashes collided
        _, first, which = np.unique(ranks, axis=1, return_index=True, return_inverse=True)
    return first[which.ravel()]


def _whole(weights: Floats) -> tuple[Indices, int]:
    """Whole weights in the same proportions, and the price of a split."""
    if weights.sum() < _TOTAL_WEIGHT / len(weights) and (weights == np.rint(weights)).all():
        return weights.astype(np.int64) * len(weights), 1
    scaled = np.rint(weights / weights.sum() * _TOTAL_WEIGHT).astype(np.int64)
    return np.maximum(scaled, 4 * _ROUNDING), _ROUNDING


def _orderings(n_columns: int, counts: dict[int, Floats], most: int) -> tuple[Indices, Indices]:
    """Every column's orderings, with all subsets for categories of up to ``most`` levels."""
    orderings, places, start = [], [np.zeros(0, np.int64)], 0
    for column in range(n_columns):
        if column not in counts:
            orderings.append((column, NONE))
            continue
        seen = counts[column].sum(axis=1) > 0
        own = counts[column][seen]
        for ordering in every_subset(len(own)) if len(own) <= most else by_class_share(own):
            orderings.append((column, start))
            places.append(np.zeros(len(seen), np.int64))
            places[-1][seen] = ordering
            start += len(seen)
    return np.array(orderings, np.int64), np.concatenate(places)
