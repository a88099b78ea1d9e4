"""All that naive Bayes needs from rows. Two tallies add up to the tally of both sets of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.errors import InputError, require
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.schema import Schema
from clearlearn.core.training import Training
from clearlearn.probability.moments import Moments

_CELLS_PER_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class Tally:
    """Weighted counts and moments, with one row per class."""

    totals: Floats  # per class
    moments: Moments  # classes × numbers
    low: Floats  # per number, over all classes; NaN if no cell is known
    high: Floats
    counts: Floats  # classes × every feature's levels or words, one feature after another

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.totals + other.totals,
            self.moments + other.moments,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.counts + other.counts,
        )

    def widened(self, before: Schema, after: Schema) -> "Tally":
        """With room for the levels and words that a later schema has added."""
        added = after.n_levels - before.n_levels
        places = np.repeat(np.cumsum(before.n_levels), added)
        return replace(self, counts=np.insert(self.counts, places, 0, axis=1))

    def check(self, n_classes: int, n_numbers: int, n_counts: int) -> None:
        known, mean, squares = moments = tuple(vars(self.moments).values())
        require(
            self.totals.shape == (n_classes,)
            and all(part.shape == (n_classes, n_numbers) for part in moments)
            and self.low.shape == self.high.shape == (n_numbers,)
            and self.counts.shape == (n_classes, n_counts),
            "the counts are misshapen",
        )
        weights = (self.totals, known, squares, self.counts)
        require(all(np.isfinite(part).all() for part in (*weights, mean)), "not finite")
        require(all((part >= 0).all() for part in weights), "a count is negative")
        require(self.totals.any(), "it has seen no rows")


def tally_rows(training: Training, counted: bool) -> Tally:
    """With ``counted``, the columns count the words of one text."""
    data = training.data
    weights = training.weights_or_ones
    totals = np.bincount(training.y, weights, training.n_classes).astype(np.float64)
    if counted:
        refuse_infinite(data)
        none, counts = np.empty((len(totals), 0)), as_counts(data.matrix)
        by_class = _by_class(counts, training.y, weights, len(totals))
        return Tally(totals, Moments(none, none, none), none[0], none[0], by_class)
    numbers = np.flatnonzero(data.schema.n_levels == 0)

    def of_block(rows: slice) -> tuple[Tally]:
        block = data.matrix[rows]
        block = block.toarray() if data.is_sparse else block
        block = block if len(numbers) == block.shape[1] else block[:, numbers]
        return (_tally_numbers(block, training.y[rows], weights[rows], len(totals)),)

    size = max(_CELLS_PER_BLOCK // max(1, len(numbers)), 8 * len(totals))
    with np.errstate(invalid="ignore", over="ignore"):
        tally = summed(of_block, row_blocks(len(training), size))[0]
    overflowed = ~np.isfinite(tally.moments.squares + tally.moments.mean).all(axis=0)
    if overflowed.any():
        refuse_infinite(data)
        name = data.schema.features[numbers[overflowed.argmax()]].name
        raise InputError(f"Column {name!r} holds numbers too large to square. Rescale it.")
    return replace(tally, totals=totals, counts=_count_levels(training, weights))


def as_counts(matrix: Any) -> Any:
    """A missing count is 0."""
    refuse_negative(matrix)
    return np.nan_to_num(matrix) if isinstance(matrix, np.ndarray) else matrix


def refuse_negative(counts: Any) -> None:
    require(
        not ((counts if isinstance(counts, np.ndarray) else counts.data) < 0).any(),
        'Negative values in data cannot be counts. For measurements, fit with numbers="normal".',
    )


def _tally_numbers(block: Floats, y: Indices, weights: Floats, n_classes: int) -> Tally:
    """Two passes over a block that stays in the cache."""
    members = _members(y, weights, n_classes)
    gaps = np.isnan(block)
    gapped = gaps.any()
    low, high = (
        (np.fmin.reduce(block), np.fmax.reduce(block)) if gapped else (block.min(0), block.max(0))
    )
    origin = np.where(np.isnan(low), 0, low)
    steps = np.subtract(block, origin, order="C")
    if gapped:
        steps[gaps], known = 0, members @ (1.0 - gaps)
    else:
        known = np.bincount(y, weights, n_classes)[:, None].repeat(block.shape[1], axis=1)
    shift = members @ steps / np.where(known > 0, known, 1)
    steps -= shift[y]
    if gapped:
        steps[gaps] = 0
    squares, none = members @ np.square(steps, out=steps), np.empty((n_classes, 0))
    mean = np.where(known > 0, origin + shift, 0)
    return Tally(np.zeros(n_classes), Moments(known, mean, squares), low, high, none)


def _count_levels(training: Training, weights: Floats) -> Floats:
    data, n_classes = training.data, training.n_classes
    tables: list[np.ndarray] = [np.empty((n_classes, 0))]
    words = None if data.words is None else _by_class(data.words, training.y, weights, n_classes)
    for j in np.flatnonzero(data.schema.n_levels).tolist():
        if words is not None and j in data.schema.texts:
            tables.append(words[:, data.schema.texts[j]])
            continue
        slots = int(data.schema.n_levels[j]) + 1  # the first takes the gaps
        cells = training.y * slots + np.fmax(data.matrix[:, j] + 1, 0).astype(np.int64)
        tables.append(np.bincount(cells, weights, n_classes * slots).reshape(-1, slots)[:, 1:])
    return np.hstack(tables)


def _members(y: Indices, weights: Floats, n_classes: int) -> Any:
    """Classes × rows, holding each row's weight under its class. Sparse, unless it is small."""
    if n_classes <= 16:
        return (np.arange(n_classes)[:, None] == y) * weights
    from scipy.sparse import csc_array

    return csc_array((weights, y, np.arange(len(y) + 1)), shape=(n_classes, len(y)))


def _by_class(counts: Any, y: Indices, weights: Floats, n_classes: int) -> Floats:
    if isinstance(counts, np.ndarray):
        return _members(y, weights, n_classes) @ counts
    width, sizes = counts.shape[1], np.diff(counts.indptr)
    cells = np.repeat(y * width, sizes) + counts.indices
    values = counts.data if (weights == 1).all() else counts.data * np.repeat(weights, sizes)
    return np.bincount(cells, values, n_classes * width).astype(np.float64).reshape(-1, width)
