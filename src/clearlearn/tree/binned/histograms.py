"""Histograms of the target over each column's bins, and the best split that they show.

A node's histogram has a row for every bin of every column, with a column's missing values last. A
row holds the count, and then the weight of each class, or the weight and the weighted target.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, flat
from clearlearn.core.binning import Sketch
from clearlearn.core.kernel import kernel, subkernel
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.training import Training
from clearlearn.tree.binned.sums import Sums, variance
from clearlearn.tree.growing import Growth, best_column, grow
from clearlearn.tree.structure import Splits

MOST_BINS = 256

COUNT, WEIGHT, MOMENT, VALUE = range(4)  # of the rows in a pack
SOURCE, FIRST, CHANNEL, BIN = range(4)

_PACK = 200
_STRETCHES = 1024
_NOTHING = np.empty(0)


class Bins(NamedTuple):
    """One entry per column. A category has a bin for each level.

    To find a number's bin quickly, the range of the cuts is divided into equal stretches.
    """

    starts: Indices  # where the column's bins begin, and at last the number of all bins
    cuts: Floats  # padded with infinity
    grid: Floats  # the lowest cut, and stretches per unit
    first: np.ndarray  # uint8: the bin in which each stretch begins
    step: Indices  # the first step of a binary search that covers any one stretch


def quantile_bins(sample: Training, guide: Splits, most: int) -> Bins:
    """Cut at quantiles, and at the thresholds of the sample's tree, which find any sharp step."""
    sizes = sample.data.schema.n_levels.astype(np.int64)
    cuts, grid = np.full((len(sizes), 2 * MOST_BINS), np.inf), np.zeros((len(sizes), 2))
    first, step = np.zeros((len(sizes), _STRETCHES + 1), np.uint8), np.zeros_like(sizes)
    for j in np.flatnonzero(sizes == 0):
        sketch = Sketch.of(sample.data.matrix[:, j])
        wanted = guide.threshold[(guide.feature == j) & (guide.threshold < np.inf)]
        wanted = wanted[: most // 4 if len(sketch.values) > most else 0]
        own = np.union1d(sketch.cuts(most - len(wanted)), wanted) + 0.0
        cuts[j, : len(own)], sizes[j] = own, len(own) + 1
        if len(own):
            grid[j], first[j], step[j] = _stretches(own)
    return Bins(np.append(0, np.cumsum(sizes + 1)), cuts, grid, first, step)


def _stretches(cuts: Floats) -> tuple[tuple[float, float], Indices, int]:
    """A cut is placed by the kernel's own arithmetic, so rounding cannot misplace a value."""
    with np.errstate(all="ignore"):
        scale = np.nan_to_num(_STRETCHES / (cuts[-1] - cuts[0]))
        places = np.fmin(np.fmax((cuts - cuts[0]) * scale, 0), _STRETCHES).astype(np.int64)
    counts = np.bincount(places, minlength=_STRETCHES + 1)
    return (cuts[0], scale), np.cumsum(counts) - counts, 2 ** int(np.log2(counts.max()))


def channels(rows: Training) -> int:
    """The numbers that a histogram keeps for each bin."""
    return 1 + (rows.n_classes or 2)


def histograms(
    bins: Bins, splits: Splits, nodes: Indices, centre: Floats, rows: Training
) -> Summary:
    """For the given leaves: the histogram, and Σ weight (y − centre)²."""
    slot_of = np.full(len(splits), -1)
    slot_of[nodes] = np.arange(len(nodes))
    table, squares = np.zeros((len(nodes), bins.starts[-1], channels(rows))), np.zeros(len(nodes))
    # Arrays that reach a worker may be read-only. Copies save compiling for that as well.
    weights, repeats = (_NOTHING if a is None else a.copy() for a in (rows.weights, rows.repeats))
    _add_rows(
        *flat(rows.data.matrix), slot_of[splits.leaves_of(rows.data.matrix)],
        rows.y.astype(np.float64), _NOTHING if rows.n_classes else centre.copy(),
        weights, repeats,
        Bins(*map(np.copy, bins)), rows.data.schema.n_levels.copy(),
        table.reshape(-1), channels(rows), squares,
        np.empty((4, _PACK)), np.empty((4, _PACK), np.int64),
    )  # fmt: skip
    return table, squares


def best_split(
    bins: Bins, table: Floats, square: float, like: Training, growth: Growth
) -> tuple[Splits, float] | None:
    """A node's split and its gain. The limits of ``growth`` are shares of this node."""
    parts = np.split(table, bins.starts[1:-1])
    columns = [_column(part, square, like, j) for j, part in enumerate(parts)]
    j, gain = best_column(columns, growth)
    if j < 0:
        return None
    stump = grow(columns[j], replace(growth, max_depth=1, max_leaves=None, min_gain=0.0)).splits
    feature, threshold = stump.feature.copy(), stump.threshold.copy()
    feature[0] = j
    if threshold[0] < np.inf:
        threshold[0] = bins.cuts[j, int(threshold[0])]
    return replace(stump, feature=feature, threshold=threshold), gain


def _column(table: Floats, square: float, like: Training, j: int) -> Training:
    """Stand-ins for a node's rows, with the number of the bin as their only column."""
    filled = np.flatnonzero(table[:, 0])
    count, sums = table[filled, 0], table[filled, 1:]
    if like.n_classes:
        totals = Sums(count, np.ones(len(filled)), sums, _NOTHING)
    else:
        weight, mean = sums[:, 0], sums[:, 1:] / sums[:, :1]
        within = variance(np.full(len(filled), square), sums[:, 1] @ mean) / weight.sum()
        totals = Sums(count, weight, mean, within)
    rows, sets = totals.stand_ins(like)
    if not (like.n_classes or variance(np.array(square), sums[:, 1].sum() ** 2 / sums[:, 0].sum())):
        rows = replace(rows, y=np.zeros(len(rows)))  # the means differ by rounding alone
    numbers = np.where(filled == len(table) - 1, np.nan, filled)[sets, None]
    return replace(rows, data=Encoded(Schema(like.data.schema.features[j : j + 1], False), numbers))


@kernel()
def _add_rows(
    cells: Floats, row_step: int, column_step: int, slots: Indices, y: Floats, centre: Floats,
    weights: Floats, repeats: Floats, bins: Bins, n_levels: Codes,
    table: Floats, width: int, squares: Floats, amounts: Floats, places: Indices,
) -> None:  # fmt: skip
    """A pack of rows at a time, and within it a column at a time, so that searches overlap."""
    row, starts = 0, bins.starts
    while row < len(slots):
        size = 0
        while row < len(slots) and size < _PACK:
            slot = slots[row]
            if slot >= 0:
                weight = weights[row] if len(weights) else 1.0
                amounts[COUNT, size] = repeats[row] if len(repeats) else 1.0
                amounts[WEIGHT, size] = weight
                places[SOURCE, size] = row * row_step
                places[FIRST, size] = slot * starts[len(n_levels)] * width
                places[CHANNEL, size] = 1 if len(centre) else 1 + int(y[row])
                if len(centre):
                    amounts[MOMENT, size] = weight * (y[row] - centre[slot])
                    squares[slot] += amounts[MOMENT, size] * (y[row] - centre[slot])
                size += 1
            row += 1
        for j in range(len(n_levels)):
            values, found = amounts[VALUE][:size], places[BIN][:size]
            for i in range(size):
                values[i] = cells[np.uint64(places[SOURCE, i] + j * column_step)]
            if not n_levels[j]:
                _find_bins(values, bins, j, found)
            start, missing, category = starts[j], starts[j + 1] - 1, n_levels[j] > 0
            for i in range(size):
                at = missing
                if values[i] == values[i]:
                    at = start + (int(values[i]) if category else found[i])
                cell = places[FIRST, i] + at * width
                table[np.uint64(cell)] += amounts[COUNT, i]
                table[np.uint64(cell + places[CHANNEL, i])] += amounts[WEIGHT, i]
                if len(centre):
                    table[np.uint64(cell + 2)] += amounts[MOMENT, i]


@subkernel
def _find_bins(values: Floats, bins: Bins, j: int, found: Indices) -> None:
    """Look up the first bin in each value's stretch, and search the few that follow it."""
    cuts, first, (low, scale), step = bins.cuts[j], bins.first[j], bins.grid[j], bins.step[j]
    for i in range(len(values)):
        place = (values[i] - low) * scale
        place = place if place > 0 else 0.0
        found[i] = first[np.uint32(place if place < _STRETCHES else _STRETCHES)]
    while step:
        for i in range(len(values)):
            # The sign of a difference, since a comparison would compile to a jump.
            gap = np.float64(cuts[np.uint64(found[i] + step - 1)] - values[i])
            found[i] += step & (gap.view(np.int64) >> 63)
        step //= 2
