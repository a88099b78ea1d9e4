"""Histograms of the target over each column's bins, and the best split that they show.

A node's histogram has a row for every bin of every column, with a column's missing values last. A
row holds the count, and then the weight of each class, or the weight and the weighted target.
"""

from dataclasses import dataclass, replace

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, flat
from clearlearn.core.binning import Sketch
from clearlearn.core.kernel import kernel
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.training import Training
from clearlearn.tree.binned.sums import Sums, variance
from clearlearn.tree.growing import Growth, best_column, grow
from clearlearn.tree.structure import Splits

MOST_BINS = 256

_STEPS = (128, 64, 32, 16, 8, 4, 2, 1)  # of a binary search among MOST_BINS
_NOTHING = np.empty(0)


@dataclass(frozen=True, eq=False)
class Bins:
    """A category has a bin for each level."""

    cuts: Floats  # columns × MOST_BINS, padded with infinity
    starts: Indices  # where each column's bins begin, and at last their number

    @classmethod
    def of(cls, sample: Training, guide: Splits, most: int) -> "Bins":
        """Quantiles, and the thresholds of the sample's own tree, which find any sharp step."""
        sizes = sample.data.schema.n_levels.astype(np.int64)
        cuts = np.full((len(sizes), MOST_BINS), np.inf)
        for j in np.flatnonzero(sizes == 0):
            sketch = Sketch.of(sample.data.matrix[:, j])
            wanted = guide.threshold[(guide.feature == j) & (guide.threshold < np.inf)]
            wanted = wanted[: most // 4 if len(sketch.values) > most else 0]
            own = np.union1d(sketch.cuts(most - len(wanted)), wanted)
            cuts[j, : len(own)], sizes[j] = own, len(own) + 1
        return cls(cuts, np.append(0, np.cumsum(sizes + 1)))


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
    _add_rows(
        *flat(rows.data.matrix), slot_of[splits.leaves_of(rows.data.matrix)],
        rows.y.astype(np.float64), _NOTHING if rows.n_classes else centre.copy(),
        *(_NOTHING if each is None else each.copy() for each in (rows.weights, rows.repeats)),
        bins.cuts.flatten(), bins.starts.copy(), rows.data.schema.n_levels.copy(),
        table.reshape(-1), channels(rows), squares,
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
    weights: Floats, repeats: Floats, cuts: Floats, starts: Indices, n_levels: Codes,
    table: Floats, width: int, squares: Floats,
) -> None:  # fmt: skip
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        weight = weights[row] if len(weights) else 1.0
        count = repeats[row] if len(repeats) else 1.0
        channel, moment = np.uint64(1), 0.0
        if len(centre):
            moment = weight * (y[row] - centre[slot])
            squares[slot] += moment * (y[row] - centre[slot])
        else:
            channel += np.uint64(y[row])
        first = slot * starts[len(n_levels)]
        for j in range(len(n_levels)):
            value = cells[np.uint64(row * row_step + j * column_step)]
            if value != value:
                found = starts[j + 1] - 1
            elif n_levels[j]:
                found = starts[j] + int(value)
            else:
                at = j * MOST_BINS
                for step in _STEPS:
                    at += step * (cuts[np.uint64(at + step - 1)] < value)
                found = starts[j] + at - j * MOST_BINS
            cell = np.uint64((first + found) * width)
            table[cell] += count
            table[cell + channel] += weight
            if len(centre):
                table[cell + np.uint64(2)] += moment
