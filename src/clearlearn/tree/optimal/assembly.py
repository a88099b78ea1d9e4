"""From the plans that the search found to the tests of a tree, in the user's units."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.schema import Encoded
from clearlearn.tree.optimal.depth_two import NONE, Table
from clearlearn.tree.optimal.improving import Incumbent
from clearlearn.tree.optimal.problem import Problem
from clearlearn.tree.optimal.solver import Plan
from clearlearn.tree.structure import Splits
from clearlearn.tree.thresholds import threshold_between


def assemble(incumbent: Incumbent, data: Encoded) -> Splits:
    """The greedy tree with each plan in the place of its node."""
    greedy, nodes = incumbent.greedy, _Nodes(incumbent.problem, data)
    queue: list[Any] = [0]  # a node of the greedy tree, or a plan with its rows and table
    for item in queue:
        if isinstance(item, tuple):
            queue += nodes.add(*item)
        elif item in incumbent.plans:
            plan, number = incumbent.plans[item]
            queue += nodes.add(plan, incumbent.rows(item), incumbent.problem.tables[number])
        else:
            nodes.copy(greedy, item)
            queue += greedy.children(item)
    return nodes.splits()


class _Nodes:
    """Nodes, added breadth first."""

    def __init__(self, problem: Problem, data: Encoded) -> None:
        self.problem, self.data = problem, data
        self.tests: list[tuple[int, float, int]] = []  # feature, threshold, missing branch
        self.gaps: list[tuple[int, float, float]] = []  # node, and the values beside its threshold
        self.levels: list[tuple[int, int, int]] = []  # node, level, branch

    def copy(self, splits: Splits, node: int) -> None:
        for at in range(*splits.level_start[node : node + 2]):
            self.levels.append((len(self.tests), splits.level_code[at], splits.level_branch[at]))
        self.tests.append(
            (splits.feature[node], splits.threshold[node], splits.missing_branch[node])
        )

    def add(self, plan: Plan | int, rows: Indices, table: Table) -> list[Any]:
        """Add the root of a plan or of a stump, and return its children."""
        if isinstance(plan, Plan) and plan.ordering != NONE:
            column, start = table.orderings[plan.ordering]
            ranks, sides = self.problem.ranks[column, rows], (plan.left, plan.right)
            right = (ranks if start == NONE else table.places[start + ranks]) > plan.place
        elif (column := plan.left if isinstance(plan, Plan) else plan) != NONE:
            find = _best_subset if table.n_ranks[column] > 2 else _best_threshold
            ranks, sides = self.problem.ranks[column, rows], (NONE, NONE)
            right = find(*_counts(ranks, table.rows[rows], table.n_classes))
        else:
            self.tests.append((-1, np.nan, 0))
            return []
        feature = int(self.problem.features[column])
        values = self.data.matrix[self.problem.sources[rows], feature]
        if np.isnan(values[~right]).all():  # "is missing" is written with the missing on the right
            right, sides = ~right, sides[::-1]
        self._add_test(feature, values, right, table.rows[rows, 0])
        return [(sides[0], rows[~right], table), (sides[1], rows[right], table)]

    def splits(self) -> Splits:
        features, thresholds, missing = (np.array(part) for part in zip(*self.tests, strict=True))
        nodes, below, above = np.array(self.gaps).reshape(-1, 3).T
        thresholds[nodes.astype(np.int64)] = threshold_between(below, above)
        n_children = np.where(features < 0, 0, 2).astype(np.int32)
        levels = np.array(self.levels, np.int32).reshape(-1, 3).T.copy()
        return Splits(
            features.astype(np.int32), thresholds, n_children, missing.astype(np.int32), *levels
        )

    def _add_test(self, feature: int, values: Floats, right: Mask, weights: Indices) -> None:
        """Where no row has a missing value, one goes with the greater weight."""
        node, gaps = len(self.tests), np.isnan(values)
        missing = int(right[gaps][0] if gaps.any() else 2 * (weights @ right) > weights.sum())
        self.tests.append((feature, np.nan, missing))
        if self.data.schema.n_levels[feature]:
            listed = np.unique(values[right != missing]).tolist()
            self.levels += [(node, int(level), 1 - missing) for level in listed]
        else:
            self.gaps.append((node, np.fmax.reduce(values[~right]), np.fmin.reduce(values[right])))


def _counts(ranks: np.ndarray, rows: Indices, n_classes: int) -> tuple[Indices, Indices]:
    """Each class's weight at each distinct rank, and which of those each row has."""
    distinct, which = np.unique(ranks, return_inverse=True)
    counts = np.zeros((n_classes, len(distinct)), np.int64)
    np.add.at(counts, (rows[:, 2], which), rows[:, 0])
    return counts, which


def _best_threshold(counts: Indices, which: Indices) -> Mask:
    below = counts.cumsum(axis=1)
    correct = below.max(axis=0) + (below[:, -1:] - below).max(axis=0)
    return which > correct[:-1].argmax()


def _best_subset(counts: Indices, which: Indices) -> Mask:
    correct = np.array([np.maximum(own, counts).sum(axis=1) for own in counts])
    one, other = np.unravel_index(correct.argmax(), correct.shape)
    return (counts[other] > counts[one])[which]
