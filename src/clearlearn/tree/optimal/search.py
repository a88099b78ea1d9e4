"""Branch and bound over cuts, after ConTree (arXiv 2501.07903).

The best tree of depth d is a leaf, or a cut with the best trees of depth d − 1 on its two sides.
Let L(t) and R(t) be the costs of those two at cut t of an ordering. More rows never cost less, and
a row never adds more than its worth. So at any cut t between two that were tried, a and b:

    L(t) + R(t) ≥ L(a) + R(b)
    L(t) + R(t) ≥ L(a) + R(a) − the worth between a and t, and likewise from b

    Start with one interval of cuts for each ordering.
    While an interval is left:
        take the one with the lowest bound, and drop the cuts that cannot beat the best tree;
        try the middle cut of the rest, and put back the two halves.

Threads share a batch of cuts. The batch does not depend on their number, nor does what a cut's
trial knows, so neither does the tree.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from clearlearn.core.arrays import Indices
from clearlearn.tree.optimal.solver import Cuts, Plan, Solver

_CUTS_PER_BATCH, _ORDERINGS_PER_BATCH = 8, 4
_LARGE_NODE = 2**14  # cells, from which threads share a search of depth two
_NO_LIMIT = 2**62


class _Point(NamedTuple):
    """A cut that was tried, and lower bounds on the cost of its sides."""

    cut: int
    left: Plan
    right: Plan


class _Interval(NamedTuple):
    bound: int
    ordering: int
    low: int
    high: int
    before: _Point
    after: _Point


def best_tree(solver: Solver, words: Indices, depth: int, known: Plan, limit: int) -> Plan:
    """The best tree, if it costs less than ``limit``; if not, a plan whose cost is a lower bound.

    ``known`` is the plan for some of these rows, so it bounds the cost and hints at the root.
    """
    if known.cost >= limit:
        return known
    depth = min(depth, words.shape[1] - 1)
    key, plan = solver.recall(words, depth, limit)
    if plan is None:
        if min(depth, (limit - 1) // solver.price) <= 2:
            plan = solver.shallow(words, depth, known.cost, limit, max(known.ordering, 0))
        else:
            search = Search(words, depth, known.cost, limit)
            for _ in search.steps(solver, solver.in_turn, 1):
                pass
            plan = search.best
        solver.remember(key, plan, limit)
    return plan


class Search:
    """The search at one node. ``best`` is always the best tree so far, or the limit."""

    def __init__(self, words: Indices, depth: int, floor: int, limit: int) -> None:
        self.words, self.depth, self.floor, self.best = words, depth, floor, Plan(limit)
        self.cuts: list[Cuts] = []

    def run(self, solver: Solver) -> Iterator[None]:
        """Search on all threads, pausing after each batch."""
        if min(self.depth, (self.best.cost - 1) // solver.price) > 2:
            yield from self.steps(solver, solver.at_once, _CUTS_PER_BATCH)
        elif self.depth == 2 and self.words.size >= _LARGE_NODE:
            yield from self._shallow_steps(solver)
        else:
            self._offer(solver.shallow(self.words, self.depth, self.floor, self.best.cost))

    def steps(self, solver: Solver, each: Callable[..., Any], batch_size: int) -> Iterator[None]:
        heap = self._whole_orderings(solver)
        while heap and self.best.cost > max(self.floor, 3 * solver.price):
            batch: list[_Interval] = []
            while heap and len(batch) < batch_size:
                if interval := self._narrowed(heapq.heappop(heap), self.best.cost - solver.price):
                    batch.append(interval)
            for (_, ordering, low, high, a, b), t in each(self._try_middle, batch):
                cost = t.left.cost + t.right.cost + solver.price
                if cost < self.best.cost:
                    place = self.cuts[ordering].places[t.cut]
                    self.best = Plan(cost, ordering, place, t.left, t.right)
                if low < t.cut:
                    bound = a.left.cost + t.right.cost
                    heapq.heappush(heap, _Interval(bound, ordering, low, t.cut - 1, a, t))
                if t.cut < high:
                    bound = t.left.cost + b.right.cost
                    heapq.heappush(heap, _Interval(bound, ordering, t.cut + 1, high, t, b))
            yield

    def _whole_orderings(self, solver: Solver) -> list[_Interval]:
        """Try the shallower trees. They bound an ordering's ends, where a side has all rows."""
        nothing = whole = Plan(0)
        if self.best.cost > solver.price * len(solver.table.rows):
            whole = best_tree(solver, self.words, self.depth - 1, nothing, _NO_LIMIT)
            self._offer(whole)
        else:  # the best tree makes no error, so only a smaller one can beat it
            self._offer(solver.shallow(self.words, 2, self.floor, self.best.cost))
        self.cuts = solver.cuts(self.words)
        start = _Point(0, nothing, whole)
        return [
            _Interval(0, ordering, 1, last - 1, start, _Point(last, whole, nothing))
            for ordering, cuts in enumerate(self.cuts)
            if (last := len(cuts.worth) - 1) > 1
        ]

    def _narrowed(self, interval: _Interval, room: int) -> _Interval | None:
        """The part of an interval in which the two sides might cost less than ``room``."""
        bound, ordering, low, high, a, b = interval
        if bound >= room:
            return None
        worth = self.cuts[ordering].worth
        low = bisect_right(worth, worth[a.cut] + a.left.cost + a.right.cost - room, low, high + 1)
        end = bisect_left(worth, worth[b.cut] - b.left.cost - b.right.cost + room, low, high + 1)
        return _Interval(bound, ordering, low, end - 1, a, b) if low < end else None

    def _try_middle(self, solver: Solver, interval: _Interval) -> _Point:
        """Solve each side, unless it costs so much that it rules out its half of the interval."""
        _, ordering, low, high, a, b = interval
        cut, room, depth = (low + high) // 2, self.best.cost - solver.price, self.depth - 1
        on_left, on_right = solver.split(self.words, ordering, self.cuts[ordering].places[cut])
        left = best_tree(solver, on_left, depth, a.left, room - b.right.cost)
        least = a.left.cost if low < cut else left.cost
        return _Point(cut, left, best_tree(solver, on_right, depth, b.right, room - least))

    def _shallow_steps(self, solver: Solver) -> Iterator[None]:
        def search(own: Solver, ordering: int) -> Plan:
            return own.shallow(self.words, 2, self.floor, self.best.cost, ordering, 1)

        orderings: Sequence[int] = range(len(solver.table.orderings))
        for start in orderings[::_ORDERINGS_PER_BATCH]:
            for _, plan in solver.at_once(search, orderings[start : start + _ORDERINGS_PER_BATCH]):
                self._offer(plan)
            yield

    def _offer(self, plan: Plan) -> None:
        if plan.cost < self.best.cost:
            self.best = plan
