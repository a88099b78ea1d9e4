"""Held-out loss for every pruning of a tree at once. Each fold grows a single tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map
from clearlearn.core.kernel import kernel
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.presort import presort, words_of
from clearlearn.tree.pruning import strengths, totals_above, training_cost
from clearlearn.tree.structure import Tree

_SIDE_BY_SIDE_CELLS = 2**21  # larger folds take turns, to bound memory


@dataclass(frozen=True)
class Loss:
    """Misclassification, or else squared error: of the value, or of the class probabilities."""

    by_error: bool
    smoothing: float

    def strengths(self, tree: Tree) -> Floats:
        """Of each split, under the training cost that goes with this loss."""
        return strengths(tree, training_cost(tree, self.by_error))

    def per_node(self, tree: Tree, training: Training, rows: Indices) -> Floats:
        """Of the rows that reach each node: the weighted loss, its square, and the wrong labels."""
        table = tree.smoothed(self.smoothing)
        labels = table.argmax(axis=1) if training.n_classes else np.empty(0, np.int64)
        if self.by_error:
            table = 1.0 * (np.arange(table.shape[1]) != labels[:, None])
        elif training.n_classes:
            table = 1 - 2 * table + np.einsum("nk,nk->n", table, table)[:, None]
        weights = np.ones(len(rows)) if training.weights is None else training.weights[rows]
        leaves, sums = tree.splits.leaves_of(training.data[rows].matrix), np.zeros((3, len(tree)))
        y = training.y[rows].astype(np.float64)
        _add_losses(tree.splits.parent, table, labels, leaves, y, weights, sums)
        return sums


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One fold's tree, reduced to what scoring its prunings needs."""

    strength: Floats
    at_root: Floats  # rows, weight, loss, squared loss, wrong labels
    saved: Floats  # 3 × splits: what each split takes off the last three


def held_out(
    tree: Tree, training: Training, test: Indices, loss: Loss, strength: Floats
) -> HeldOut:
    losses, split = loss.per_node(tree, training, test), ~tree.is_leaf
    count, weight = (
        len(test) if amounts is None else amounts[test].sum()
        for amounts in (training.repeats, training.weights)
    )
    saved = np.array([tree.improvement(summed)[split] for summed in losses])
    return HeldOut(strength[split], np.array([count, weight, *losses[:, 0]]), saved)


def grow_with_folds(
    training: Training,
    growth: Growth,
    splits: Sequence[Split],
    loss: Loss,
    strength_of: Callable[[Tree], Floats],
) -> tuple[Tree, list[HeldOut]]:
    """The tree of all rows, and a held-out summary per fold. Small tables are sorted once."""

    def summarise(words: Indices, test: Indices) -> HeldOut:
        tree = grow(training, growth, words)
        return held_out(tree, training, test, loss, strength_of(tree))

    if training.data.matrix.size > _SIDE_BY_SIDE_CELLS:
        folds = [summarise(presort(training, train), test) for train, test in splits]
        return grow(training, growth), folds
    words = presort(training)

    def job(split: Split | None) -> Tree | HeldOut:
        if split is None:
            return grow(training, growth, words.copy())
        return summarise(
            words_of(words, np.bincount(split[0], minlength=len(training)) > 0), split[1]
        )

    whole, *folds = parallel_map(job, [None, *splits])  # type: ignore[assignment]
    return whole, folds  # type: ignore[return-value]


class Pooled(NamedTuple):
    """The held-out rows of all folds, at each of some prices."""

    loss: Floats
    standard_error: Floats
    excess_errors: Floats  # the error rate less the lowest, in standard errors of the lowest


def pooled(folds: list[HeldOut], prices: Floats) -> Pooled:
    count, weight, *at_root = np.sum([fold.at_root for fold in folds], axis=0)
    strength = np.concatenate([fold.strength for fold in folds])
    saved = np.concatenate([fold.saved for fold in folds], axis=1)
    mean, square, wrong = (
        np.maximum(total - totals_above(strength, per_split, prices), 0) / weight
        for total, per_split in zip(at_root, saved, strict=True)
    )
    doubt = np.sqrt(max(wrong.min() * (1 - wrong.min()) * count, 1)) / count
    standard_error = np.sqrt(np.maximum(square - mean**2, 0) / count)
    return Pooled(mean, standard_error, (wrong - wrong.min()) / doubt)


@kernel()
def _add_losses(
    parent: Indices, table: Floats, labels: Indices, leaves: Indices, y: Floats, weights: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    for row in range(len(leaves)):
        node = leaves[row]
        while node >= 0:
            miss = y[row] - table[node, 0]
            loss = table[node, int(y[row])] if len(labels) else miss * miss
            sums[0, node] += weights[row] * loss
            sums[1, node] += weights[row] * loss * loss
            sums[2, node] += weights[row] if len(labels) and labels[node] != y[row] else 0.0
            node = parent[node]
