"""Held-out loss for every pruning of a streamed tree, with no pass of its own.

The sample's folds judge the trunk, and folds of the fetched rows judge the subtrees. Both use the
estimator's splitter, so groups and time are respected. Everything is scaled to the whole table, so
that the parts add up.

If fetched rows cannot be put in folds, the sample judges the whole tree, which then errs small.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearlearn.core.arrays import Indices, Mask
from clearlearn.core.blocks import parallel_map
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split
from clearlearn.tree.binned import limits
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.presort import presort
from clearlearn.tree.structure import Tree
from clearlearn.tree.validation import HeldOut, Loss, held_out


@dataclass(frozen=True)
class Judge:
    folds: Callable[[Training], Sequence[Split]]
    loss: Loss

    def turns(self, rows: Training) -> list[tuple[Mask, Mask, float]]:
        """Each fold's training rows and test rows, and what a test row stands for, used alone."""
        folds, places = self.folds(rows), np.arange(len(rows))
        scale = len(folds) * len(rows) / max(1, sum(len(test) for _, test in folds))
        return [(np.isin(places, train), np.isin(places, test), scale) for train, test in folds]

    def fold(self, rows: Training, growth: Growth, train: Indices, test: Indices) -> HeldOut:
        tree = grow(rows, growth, presort(rows, train))
        return held_out(tree, rows, test, self.loss, self.loss.strengths(tree))

    def on_sample(self, stream: Stream, growth: Growth) -> list[HeldOut]:
        sample = stream.sample
        growth = limits.thinned(growth, len(sample) / stream.totals.rows, len(sample))
        return parallel_map(lambda split: self.fold(sample, growth, *split), self.folds(sample))

    def trunk(self, stream: Stream, trunk: Tree, judged: list[int], growth: Growth) -> HeldOut:
        """What the trunk's splits save, down to the loss of the leaves that are not ``judged``."""
        sample, totals = stream.sample, stream.totals
        depth, leaves = int(trunk.splits.depth[-1]), int(trunk.is_leaf.sum())
        folds = self.on_sample(stream, replace(growth, max_depth=depth, max_leaves=leaves))
        strength = np.concatenate([np.empty(0), *(fold.strength for fold in folds)])
        saved = np.hstack([np.empty((3, 0)), *(fold.saved for fold in folds)])
        saved *= totals.weight / (sum(fold.at_root[1] for fold in folds) or 1)
        rest = trunk.is_leaf
        rest[judged] = False
        left = self.loss.per_node(trunk, sample, np.arange(len(sample)))[:, rest].sum(axis=1)
        at_root = left * totals.weight / sample.total_weight + saved.sum(axis=1)
        return HeldOut(strength, np.array([totals.repeats, totals.weight, *at_root]), saved)


def as_part(fold: HeldOut, share: float, scale: float) -> HeldOut:
    """Of a subtree with this share of the weight, where a test row stands for ``scale`` rows."""
    return HeldOut(fold.strength * share, fold.at_root * [0, 0, *[scale] * 3], fold.saved * scale)
