"""The target, summed over sets of rows, and a few weighted rows that stand in for each set.

Every criterion sees rows only through these sums. So the code that splits and tallies rows in
memory gives the same answer on the stand-ins, and is not written again for histograms.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.parts import Summary
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.tree.structure import Splits, Tree
from clearlearn.tree.tally import tally

_ROUNDING = 1e-10  # a smaller share of a mean square is what rounding leaves of no variance


@dataclass(frozen=True, eq=False)
class Sums:
    """One entry per set of rows, as a ``Tree`` has per node."""

    count: Floats
    weight: Floats
    value: Floats  # sets × classes: the class shares. For regression, sets × 1: the mean
    variance: Floats  # used only for regression

    def stand_ins(self, like: Training) -> tuple[Training, Indices]:
        """Their targets and weights, and the set of each. ``like`` lends the rest.

        A set has a row for each class, or two rows a standard deviation either side of its mean.
        Its first row carries the whole count, which so stays a whole number.
        """
        y: np.ndarray
        if like.n_classes:
            sets, y = np.nonzero(self.value)
            weights = self.weight[sets] * self.value[sets, y]
        else:
            sets = np.arange(len(self.count)).repeat(2)
            y = (self.value + np.sqrt(self.variance)[:, None] * [-1, 1]).ravel()
            weights = self.weight[sets] / 2
        repeats = self.count[sets] * (np.diff(sets, prepend=-1) > 0)
        return replace(like, y=y, weights=weights, repeats=repeats, groups=None), sets

    def tree(self, splits: Splits, like: Training, criterion: int) -> Tree:
        """The tree whose leaves, in order, hold these sets."""
        rows, sets = self.stand_ins(like)
        return tally(splits, rows, np.flatnonzero(splits.n_children == 0)[sets], criterion)


def tallied(stream: Stream, splits: Splits, criterion: int) -> tuple[Tree, Floats]:
    """One pass: the tree of all rows, and the rows of the table, unweighted, in each leaf."""
    leaves = splits.n_children == 0
    centre = centres(stream, splits)[leaves]
    rows, count, weight, *rest = stream.summed(partial(_leaf_sums, splits, centre))
    if stream.sample.n_classes:
        sums = Sums(count, weight, rest[0] / weight[:, None], np.empty(0))
    else:
        mean, square = (part / weight for part in rest)
        sums = Sums(count, weight, (centre + mean)[:, None], variance(square, mean**2))
    per_node = np.zeros(len(splits))
    per_node[leaves] = rows
    return sums.tree(splits, stream.sample, criterion), per_node


def centres(stream: Stream, splits: Splits) -> Floats:
    """A typical target in each leaf. Sums are taken about it, so an offset costs no digits."""
    centre, sample = np.full(len(splits), stream.shift), stream.sample
    if not sample.n_classes and len(splits) > 1:
        leaves = splits.leaves_of(sample.data.matrix)
        steps = np.bincount(leaves, sample.y - stream.shift, len(splits))
        centre += steps / np.maximum(np.bincount(leaves, minlength=len(splits)), 1)
    return centre


def variance(mean_square: Floats, explained: Floats) -> Floats:
    rest = mean_square - explained
    return rest * (rest > _ROUNDING * mean_square)


def _leaf_sums(splits: Splits, centre: Floats, rows: Training) -> Summary:
    leaf = np.zeros(len(rows), np.int64)
    if len(splits) > 1:
        leaf = (np.cumsum(splits.n_children == 0) - 1)[splits.leaves_of(rows.data.matrix)]
    total = partial(np.bincount, leaf, minlength=len(centre))
    plain = total().astype(np.float64)
    sizes = [plain if each is None else total(each) for each in (rows.repeats, rows.weights)]
    if classes := rows.n_classes:
        cells = np.bincount(leaf * classes + rows.y, rows.weights, len(centre) * classes)
        return plain, *sizes, cells.reshape(-1, classes)
    steps = rows.y - centre[leaf]
    weighted = steps if rows.weights is None else rows.weights * steps
    return plain, *sizes, total(weighted), total(weighted * steps)
