"""The top of a tree, a level per pass, from histograms of all the rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from clearlearn.core.arrays import Indices, Mask
from clearlearn.core.stream import Stream
from clearlearn.tree.binned import limits
from clearlearn.tree.binned.histograms import MOST_BINS, Bins, best_split, channels, histograms
from clearlearn.tree.binned.sums import centres
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.pruning import best_first
from clearlearn.tree.structure import Splits

_CELLS = 2**19  # in the histograms of one pass: 4 MB
_PASSES, _PASSES_TO_FINISH = 5, 7
_FEWEST_BINS, _FEWEST_NODES, _WANTED_NODES = 32, 4, 16
_GUIDE_LEAVES = 64


def grow_trunk(stream: Stream, growth: Growth) -> tuple[Splits, Mask]:
    """The splits, and the leaves that are still to be searched."""
    guide = _guide(stream, growth)
    bins = _bins(stream, guide)
    if bins is None:
        return guide, guide.n_children == 0
    splits, gain, waiting = Splits.none(), np.zeros(1), np.ones(1, bool)
    for _ in range(_passes(growth)):
        if not waiting.any():
            break
        nodes = _largest(stream, splits, waiting)[: _CELLS // _node_cells(stream, bins)]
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


def _passes(growth: Growth) -> int:
    """A little longer, where histograms alone can then finish the tree."""
    deepest = min(growth.max_depth or np.inf, (growth.max_leaves or np.inf) - 1)
    return _PASSES_TO_FINISH if deepest <= _PASSES_TO_FINISH else _PASSES


def _guide(stream: Stream, growth: Growth) -> Splits:
    """The top of the sample's tree."""
    sample = stream.sample
    growth = limits.thinned(growth, len(sample) / stream.totals.rows, len(sample))
    leaves = min(growth.max_leaves or _GUIDE_LEAVES, _GUIDE_LEAVES)
    return grow(sample, replace(growth, max_leaves=leaves)).splits


def _bins(stream: Stream, guide: Splits) -> Bins | None:
    """None if there are so many columns, levels or classes that histograms would not be small."""
    n_levels, room = stream.sample.data.schema.n_levels, _CELLS // channels(stream.sample)
    if (n_levels + 2).sum() * _FEWEST_NODES > room:
        return None
    most = (room // _WANTED_NODES - n_levels.sum()) // max(1, np.count_nonzero(n_levels == 0)) - 1
    bins = Bins.of(stream.sample, guide, int(np.clip(most, _FEWEST_BINS, MOST_BINS)))
    return bins if _node_cells(stream, bins) * _FEWEST_NODES <= _CELLS else None


def _node_cells(stream: Stream, bins: Bins) -> int:
    return int(bins.starts[-1]) * channels(stream.sample)


def _largest(stream: Stream, splits: Splits, among: Mask) -> Indices:
    sizes = np.bincount(splits.leaves_of(stream.sample.data.matrix), minlength=len(splits))
    return np.flatnonzero(among)[np.argsort(-sizes[among], stable=True)]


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
