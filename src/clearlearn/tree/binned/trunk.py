"""The top of a tree, a level per pass, from histograms of all the rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.stream import Stream
from clearlearn.tree.binned import limits
from clearlearn.tree.binned.fetching import allowance
from clearlearn.tree.binned.histograms import (
    MOST_BINS,
    Bins,
    best_split,
    channels,
    histograms,
    quantile_bins,
)
from clearlearn.tree.binned.sums import centres
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.pruning import best_first
from clearlearn.tree.structure import Splits

_CELLS = 2**19  # in the histograms of one pass: 4 MB
_PASSES = 7
_LARGEST_SHARE = 1 / 10  # of the rows, in a leaf of the trunk: fetches can then be evened out
_FEWEST_BINS, _FEWEST_NODES, _WANTED_NODES = 32, 4, 16
_MOST_COLUMNS = 1000
_GUIDE_LEAVES = 64


def grow_trunk(stream: Stream, growth: Growth) -> tuple[Splits, Mask]:
    """The splits, and the leaves that are still to be searched."""
    guide = _guide(stream, growth)
    bins = _bins(stream, guide)
    if bins is None:
        return guide, guide.n_children == 0
    splits, gain, waiting = Splits.none(), np.zeros(1), np.ones(1, bool)
    slots, fewest = _CELLS // _node_cells(stream, bins), _fewest_rows(stream, growth)
    for _ in range(_PASSES):
        rows = _rows_in(stream, splits)
        nodes = np.flatnonzero(waiting & (rows >= fewest))
        if not len(nodes):
            break
        nodes = nodes[np.argsort(-rows[nodes], stable=True)[:slots]]
        found = _search(stream, bins, splits, nodes, growth)
        waiting[nodes], gain[list(found)] = False, [each for _, each in found.values()]
        splits, source = splits.grafted({node: stump for node, (stump, _) in found.items()})
        new = (0, len(splits) - len(gain))
        gain, waiting = np.pad(gain, new)[source], np.pad(waiting, new, constant_values=1)[source]
        keep, may_grow = best_first(splits, gain, growth.max_leaves)
        splits, kept = splits.cut(keep)
        gain, waiting = gain[kept], (waiting & may_grow)[kept]
        waiting &= splits.depth != growth.max_depth
    return splits, waiting


def _fewest_rows(stream: Stream, growth: Growth) -> float:
    """Smaller nodes are left to be fetched, unless histograms alone can finish the tree."""
    if min(growth.max_depth or np.inf, (growth.max_leaves or np.inf) - 1) <= _PASSES:
        return 0
    return max(allowance(stream) / 2, stream.totals.rows * _LARGEST_SHARE)


def _guide(stream: Stream, growth: Growth) -> Splits:
    """The top of the sample's tree."""
    sample = stream.sample
    growth = limits.thinned(growth, len(sample) / stream.totals.rows, len(sample))
    leaves = min(growth.max_leaves or _GUIDE_LEAVES, _GUIDE_LEAVES)
    return grow(sample, replace(growth, max_leaves=leaves)).splits


def _bins(stream: Stream, guide: Splits) -> Bins | None:
    """None if there are so many columns, levels or classes that histograms would not be small."""
    n_levels, room = stream.sample.data.schema.n_levels, _CELLS // channels(stream.sample)
    if (n_levels + 2).sum() * _FEWEST_NODES > room or len(n_levels) > _MOST_COLUMNS:
        return None
    most = (room // _WANTED_NODES - n_levels.sum()) // max(1, np.count_nonzero(n_levels == 0)) - 1
    bins = quantile_bins(stream.sample, guide, int(np.clip(most, _FEWEST_BINS, MOST_BINS)))
    return bins if _node_cells(stream, bins) * _FEWEST_NODES <= _CELLS else None


def _node_cells(stream: Stream, bins: Bins) -> int:
    return int(bins.starts[-1]) * channels(stream.sample)


def _rows_in(stream: Stream, splits: Splits) -> Floats:
    """Of each leaf, as the sample suggests."""
    sampled = np.bincount(splits.leaves_of(stream.sample.data.matrix), minlength=len(splits))
    return sampled.astype(np.float64) * (stream.totals.rows / len(stream.sample))


def _search(
    stream: Stream, bins: Bins, splits: Splits, nodes: Indices, growth: Growth
) -> dict[int, tuple[Splits, float]]:
    """One pass: the split and the gain of each of these leaves that has one."""
    work = partial(histograms, bins, splits, nodes, centres(stream, splits)[nodes])
    found, weights = {}, slice(1, None if stream.sample.n_classes else 2)
    for node, table, square in zip(nodes.tolist(), *stream.summed(work), strict=True):
        share = table[: bins.starts[1], weights].sum() / stream.totals.weight
        own = limits.for_node(growth, node, int(splits.depth[node]), share)
        if split := best_split(bins, table, square, stream.sample, own):
            found[node] = split
    return found
