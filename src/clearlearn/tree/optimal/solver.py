"""What the search runs on: the kernels, the threads, the clock and a memory of solved nodes."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.core.kernel import kernel
from clearlearn.tree.optimal.depth_two import (
    NONE,
    PLACES,
    RANK_SHIFT,
    ROW_MASK,
    WORTH,
    Scratch,
    Table,
    best_of_depth_two,
    list_cuts,
)

_MEMORY_BYTES, _BYTES_PER_ENTRY = 2**25, 500
_Key = tuple[int, bytes]


class Plan(NamedTuple):
    """A tree, in outline. Levels or ranks up to ``place`` in the ordering go left.

    A side is a plan or, for a stump, only its column (NONE for a leaf): the exact split is worked
    out for the final tree alone. With no ordering, the plan is the stump in ``left``.
    """

    cost: int
    ordering: int = NONE
    place: int = 0
    left: Any = NONE
    right: Any = NONE


class Cuts(NamedTuple):
    """For each cut of an ordering, the last place and the worth on its left."""

    places: Sequence[int]
    worth: Sequence[int]


class OutOfTime(Exception):
    """The search has to stop."""


@dataclass
class Clock:
    deadline: float

    def check(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def stop(self) -> None:
        self.deadline = -np.inf


class _Workspace(threading.local):
    def __init__(self, table: Table) -> None:
        self.scratch = Scratch.for_table(table)


class Solver:
    def __init__(self, table: Table, clock: Clock, remembers: bool, threaded: bool) -> None:
        self.table, self.price, self.clock = table, table.price, clock
        self._remembers, self._threaded, self._workspace = remembers, threaded, _Workspace(table)
        self._shared: dict[_Key, tuple[Plan, bool]] = {}  # the plan, and whether it is a tree
        self._own: dict[_Key, tuple[Plan, bool]] = {}
        self._shared_bytes = self._own_bytes = 0

    def shallow(
        self, words: Indices, depth: int, floor: int, limit: int, first: int = 0, count: int = NONE
    ) -> Plan:
        """The best tree of depth two at most, or else a plan that costs ``limit``."""
        self.clock.check()
        table, scratch = self.table, self._workspace.scratch
        count = 0 if depth < 2 else len(table.orderings) if count == NONE else count
        while not best_of_depth_two(table, scratch, words, first, count, floor, limit):
            self.clock.check()
            limit = -1
        return Plan._make(scratch.state[:5].tolist())

    def cuts(self, words: Indices) -> list[Cuts]:
        scratch, found = self._workspace.scratch, []
        for ordering in range(len(self.table.orderings)):
            self.clock.check()
            last = list_cuts(self.table, scratch, words, ordering)
            places = scratch.cuts[PLACES, : last + 1].astype(np.int32)
            found.append(Cuts(places.data, scratch.cuts[WORTH, : last + 1].copy().data))
        return found

    def split(self, words: Indices, ordering: int, place: int) -> tuple[Indices, Indices]:
        self.clock.check()
        out, width = np.empty(words.size + 2, np.int64), len(words)
        room = self._workspace.scratch.line, out
        start = _partition(self.table, words, ordering, place, *room, RANK_SHIFT, ROW_MASK)
        return out[: start - 1].reshape(width, -1), out[start:-1].reshape(width, -1)

    def recall(self, words: Indices, depth: int, limit: int) -> tuple[_Key | None, Plan | None]:
        """The node's key, and its plan if an earlier search answers this one."""
        if not self._remembers:
            return None, None
        key = (depth, words[0].tobytes())
        entry = self._own.get(key) or self._shared.get(key)
        return key, entry[0] if entry and (entry[1] or entry[0].cost >= limit) else None

    def remember(self, key: _Key | None, plan: Plan, limit: int) -> None:
        if key is not None:
            if self._own_bytes > _MEMORY_BYTES // 4:
                self._own, self._own_bytes = {}, 0
            self._own[key] = (plan, plan.cost < limit)
            self._own_bytes += len(key[1]) + _BYTES_PER_ENTRY

    def in_turn(self, work: Callable[..., Any], items: Sequence[Any]) -> list[tuple[Any, Any]]:
        """Each item, with ``work(solver, item)``."""
        return [(item, work(self, item)) for item in items]

    def at_once(self, work: Callable[..., Any], items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        """The same on all threads. What one item learns, the others see only afterwards."""

        def attempt(item: Any) -> tuple[Solver, Any]:
            own = copy(self)
            own._own, own._own_bytes = {}, 0
            try:
                return own, work(own, item)
            except OutOfTime:
                return own, None
            except BaseException:  # such as Ctrl-C, which must not wait for the other threads
                self.clock.stop()
                raise

        with using_threads(None if self._threaded else 1):
            attempts = parallel_map(attempt, items)
        for item, (own, result) in zip(items, attempts, strict=True):
            if self._shared_bytes > _MEMORY_BYTES:
                self._shared, self._shared_bytes = {}, 0
            self._shared |= own._own
            self._shared_bytes += own._own_bytes
            if result is not None:
                yield item, result
        if any(result is None for _, result in attempts):
            raise OutOfTime


@kernel()
def _partition(
    table: Table, words: Indices, ordering: int, place: int, goes_right: Indices, out: Indices,
    rank_shift: int, row_mask: int,
) -> int:  # fmt: skip
    """Write each child's words and a spare word. Returns where the right child starts."""
    start, n_right = table.orderings[ordering, 1], 0
    for word in words[table.orderings[ordering, 0]]:
        rank = word >> rank_shift
        side = (rank if start < 0 else table.places[start + rank]) > place
        goes_right[word & row_mask] = side
        n_right += side
    left, right = np.uint64(0), np.uint64(len(words) * (words.shape[1] - n_right) + 1)
    for column in range(len(words)):
        for word in words[column]:
            step = np.uint64(goes_right[np.uint64(word & row_mask)])
            out[left] = out[right] = word
            left, right = left + (np.uint64(1) - step), right + step
    return len(words) * (words.shape[1] - n_right) + 1


@cache
def compile_kernels() -> None:
    """Run each kernel on a table of one row, so that compiling is over before the clock starts."""
    words, none = np.zeros((1, 1), np.int64), np.zeros(1, np.int64)
    table = Table(np.zeros((1, 3), np.int64), none, np.array([[0, NONE]], np.int64), none, 2, 1)
    solver = Solver(table, Clock(np.inf), False, False)
    solver.cuts(words)
    solver.split(words, 0, 0)
    solver.shallow(words, 0, 0, 1)
