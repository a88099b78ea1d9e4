"""From the greedy tree to the best one, with a good tree in hand at every moment.

The greedy tree's subtrees are replaced by the best ones for their rows, the lowest first. Those are
quick to solve, and each tightens the bound for the next. The last to be replaced is the whole tree.
"""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.tree.optimal.problem import Problem
from clearlearn.tree.optimal.search import Search
from clearlearn.tree.optimal.solver import Clock, OutOfTime, Plan, Solver, compile_kernels
from clearlearn.tree.structure import Splits

_THREADED_CELLS = 1500  # in a smaller table, threads would mostly wait for the interpreter


class Incumbent:
    """The greedy tree, the plans that replace some of its nodes, and each node's cost."""

    def __init__(self, problem: Problem, greedy: Splits, leaves: Indices) -> None:
        self.problem, self.greedy = problem, greedy
        self.plans: dict[int, tuple[Plan, int]] = {}  # with the number of the plan's table
        self._first = greedy.first_child.tolist()
        self._inner = np.flatnonzero(greedy.n_children).tolist()

        sizes = greedy.subtree_sums(np.bincount(leaves, minlength=len(greedy))).astype(np.int64)
        self._sizes, self._starts = sizes.tolist(), [0] * len(greedy)
        for node in self._inner:
            left, start = self._first[node], self._starts[node]
            self._starts[left : left + 2] = start, start + self._sizes[left]
        self._rows = np.argsort(np.array(self._starts)[leaves], stable=True)

        self.costs, self._heights = self._leaf_costs(leaves), [0] * len(greedy)
        for node in reversed(self._inner):
            left = self._first[node]
            self._heights[node] = 1 + max(self._heights[left : left + 2])
            self.costs[node] = self._cost_if_split(node)

    def rows(self, node: int) -> Indices:
        return self._rows[self._starts[node] : self._starts[node] + self._sizes[node]]

    def improve(self, max_depth: int, seconds: float) -> bool:
        """Returns whether the tree is proved best."""
        problem = self.problem
        compile_kernels()
        clock, threaded = Clock(time.monotonic() + seconds), problem.ranks.size >= _THREADED_CELLS
        try:
            for number, table in enumerate(problem.tables):
                solver = Solver(table, clock, max_depth > 3, threaded)
                for nodes in self._rounds():
                    self._solve(nodes, max_depth, solver, number)
        except (OutOfTime, RecursionError):
            return self.costs[0] == 0
        finally:
            clock.stop()
        # A stump's search is always complete, and so rules out any tree below two splits.
        return problem.complete or max_depth <= 1 or self.costs[0] <= 2 * table.price

    def _rounds(self) -> list[list[int]]:
        """Subtrees of the same height, which share no rows: the lowest first."""
        by_height = {self._heights[0]: [0]}
        for node in self._inner[1:]:
            if self._heights[node] > 1:
                by_height.setdefault(self._heights[node], []).append(node)
        return [by_height[height] for height in sorted(by_height)]

    def _solve(self, nodes: list[int], max_depth: int, solver: Solver, number: int) -> None:
        """The searches take turns, so that all have had some when time runs out."""
        turns = deque(self._search(node, max_depth, solver, number) for node in nodes)
        while turns:
            if next(turns[0]):
                turns.rotate(-1)
            else:
                turns.popleft()

    def _search(self, node: int, max_depth: int, solver: Solver, number: int) -> Iterator[bool]:
        """Yields, after each batch, whether there is more to do."""
        depth = max_depth - int(self.greedy.depth[node])
        search = Search(self.problem.words(self.rows(node)), depth, 0, self.costs[node])
        steps, more = search.run(solver), True
        while more:
            try:
                more = next(steps, True) is None
            finally:
                if search.best.cost < self.costs[node]:
                    self._replace(node, search.best, number)
            yield more

    def _replace(self, node: int, plan: Plan, number: int) -> None:
        self.costs[node], self.plans[node] = plan.cost, (plan, number)
        while (
            node and self._cost_if_split(node := int(self.greedy.parent[node])) < self.costs[node]
        ):
            self.costs[node] = self._cost_if_split(node)
            self.plans.pop(node, None)

    def _cost_if_split(self, node: int) -> int:
        left = self._first[node]
        return self.costs[left] + self.costs[left + 1] + self.problem.tables[0].price

    def _leaf_costs(self, leaves: Indices) -> list[int]:
        table = self.problem.tables[0]
        weight, worth, label = table.rows.T
        counts = np.zeros((len(self.greedy), table.n_classes), np.int64)
        np.add.at(counts, (leaves, label), weight)
        costs = -counts.max(axis=1)
        np.add.at(costs, leaves, worth)
        return costs.tolist()
