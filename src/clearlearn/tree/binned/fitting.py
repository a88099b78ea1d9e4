"""A tree from a few passes over the rows, in memory that does not depend on their number.

    Grow the trunk, a level per pass, from histograms of all rows on quantile bins.
    Tally its leaves.
    A few leaves per pass, fetch the rows and grow each one's subtree as in memory.
    If there were too many rows to fetch them all, tally the finished tree's leaves.

Deep nodes are too many for histograms, which would be larger than the rows that they describe.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map
from clearlearn.core.stream import Stream
from clearlearn.tree.binned import fetching, limits
from clearlearn.tree.binned.sums import Sums, tallied
from clearlearn.tree.binned.trunk import grow_trunk
from clearlearn.tree.binned.validation import Judge, as_part
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.pruning import best_first, training_cost
from clearlearn.tree.structure import Splits, Tree
from clearlearn.tree.validation import HeldOut

_ROWS_FOR_EVERY_FOLD = 1_000_000  # with more, one fold for each subtree is precise enough
_TALLY_CELLS = 2**20  # leaves × (classes + 3) in the last pass: 8 MB


class _Subtree(NamedTuple):
    tree: Tree
    folds: list[HeldOut]


@dataclass(frozen=True)
class StreamedTree:
    stream: Stream
    growth: Growth

    def grow(self, judge: Judge | None) -> tuple[Tree, list[HeldOut], bool]:
        """The tree, what the judge made of its parts, and whether it has seen every row."""
        splits, waiting = grow_trunk(self.stream, self.growth)
        trunk, rows = tallied(self.stream, splits, self.growth.criterion)
        waiting &= (trunk.impurity > 0) & (splits.depth != self.growth.max_depth)
        passes = fetching.plan(rows * waiting, fetching.allowance(self.stream))
        subtrees: dict[int, _Subtree] = {}
        every_fold = bool(sum(rates @ rows for rates in passes) <= _ROWS_FOR_EVERY_FOLD)
        for rates in passes:
            subtrees |= self._subtrees(trunk, rates, judge, every_fold)
        tree = self._joined(trunk, {node: each.tree for node, each in subtrees.items()})
        folds = self._folds(trunk, subtrees, judge) if judge else []
        whole = all(rates.max() == 1 for rates in passes)
        return _within(tree, self.growth.max_leaves), folds, whole

    def completed(self, tree: Tree, whole: bool) -> Tree:
        """With the totals of all rows, and within the limits for them."""
        if not whole:
            most = _TALLY_CELLS // (tree.value.shape[1] + 3)
            tree = self.refill(_within(tree, most).splits)
        return limits.enforced(tree, self.growth)

    def refill(self, splits: Splits) -> Tree:
        return tallied(self.stream, splits, self.growth.criterion)[0]

    def _subtrees(
        self, trunk: Tree, rates: Floats, judge: Judge | None, every_fold: bool
    ) -> dict[int, _Subtree]:
        """One pass: the subtree of each leaf that has a rate."""
        fetched, leaves = fetching.fetch(self.stream, trunk.splits, rates)
        lacks_groups = fetched.groups is None and self.stream.sample.groups is not None
        turns = judge.turns(fetched) if judge and len(fetched) and not lacks_groups else []

        def subtree(node: int) -> _Subtree:
            own, share = np.flatnonzero(leaves == node), trunk.weight[node] / trunk.weight[0]
            growth = limits.for_node(self.growth, node, int(trunk.splits.depth[node]), share)
            rows, growth, folds = fetched[own], limits.thinned(growth, rates[node], len(own)), []
            taken = turns if every_fold or not turns else [turns[node % len(turns)]]
            for train, test, scale in taken:
                if judge and train[own].any():
                    fold = judge.fold(rows, growth, *map(np.flatnonzero, (train[own], test[own])))
                    folds.append(as_part(fold, share, scale / len(taken) / rates[node]))
            return _Subtree(grow(rows, growth), folds)

        nodes = np.flatnonzero(np.bincount(leaves)).tolist()
        return dict(zip(nodes, parallel_map(subtree, nodes), strict=True))

    def _folds(self, trunk: Tree, subtrees: dict[int, _Subtree], judge: Judge) -> list[HeldOut]:
        judged = [node for node, each in subtrees.items() if each.folds]
        if subtrees and not judged:
            return judge.on_sample(self.stream, self.growth)
        below = [fold for each in subtrees.values() for fold in each.folds]
        return [judge.trunk(self.stream, trunk, judged, self.growth), *below]

    def _joined(self, trunk: Tree, subtrees: dict[int, Tree]) -> Tree:
        """Thinned rows are scaled up to the totals of the leaf that they came from."""
        subtrees = {node: tree for node, tree in subtrees.items() if len(tree) > 1}
        if not subtrees:
            return trunk
        parts = [(trunk.count, trunk.weight, trunk.value, trunk.impurity)]
        for node, tree in subtrees.items():
            count = tree.count[1:] * (trunk.count[node] / tree.count[0])
            weight = tree.weight[1:] * (trunk.weight[node] / tree.weight[0])
            parts.append((count, weight, tree.value[1:], tree.impurity[1:]))
        splits, source = trunk.splits.grafted({n: tree.splits for n, tree in subtrees.items()})
        leaves = source[splits.n_children == 0]
        sums = Sums(*(np.concatenate(part)[leaves] for part in zip(*parts, strict=True)))
        return sums.tree(splits, self.stream.sample, self.growth.criterion)


def _within(tree: Tree, most_leaves: int | None) -> Tree:
    if most_leaves is None or tree.is_leaf.sum() <= most_leaves:
        return tree
    gain = tree.improvement(training_cost(tree, False))
    return tree.cut(best_first(tree.splits, gain, most_leaves)[0])
