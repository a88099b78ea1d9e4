"""The greedy algorithm behind CART, ID3 and C4.5.

    Start with one node that holds every row.
    While some node may be split:
        take the one whose best split gains most, and split it.

Threads share the columns of large nodes, and then take whole subtrees. Neither changes the result.
"""

import heapq
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, thread_count
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.training import Training
from clearlearn.tree import splitting
from clearlearn.tree.assembly import assemble
from clearlearn.tree.presort import presort
from clearlearn.tree.splitting import (
    BRANCH_OUT,
    CHOOSE,
    NODE,
    PARTITION,
    SEARCH,
    WHOLE_SUBTREE,
    Found,
    Groups,
    Routes,
    Rows,
    Scratch,
    Settings,
    advance,
)
from clearlearn.tree.structure import Splits, Tree
from clearlearn.tree.tally import tally

_SHARED_CELLS = 2**17  # a smaller node is not worth waking a thread for
_SUBTREE_CELLS = 2**22  # a larger subtree would keep Ctrl-C waiting
_SUBTREE_ROWS = 2**17
_TINY_CELLS = 2**11  # growing such a subtree whole is quicker than asking which splits are wanted
_LARGEST_TABLE = 2**23
_MOST_WEIGHT = 1e15
_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Growth:
    """How to grow. The weight and gain limits are shares of the total weight."""

    criterion: int
    choice: int = splitting.BY_GAIN
    multiway: bool = False
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    min_leaf_weight: float = 0.0
    min_gain: float = 0.0
    seed: int = 0


def grow(training: Training, growth: Growth, words: Indices | None = None) -> Tree:
    """Grow a tree on all rows, or on those whose sorted words are given. The words are used up."""
    if words is None and growth.max_depth == 0:
        refuse_infinite(training.data)
        return tally(Splits.none(), training, np.zeros(len(training), np.int64), growth.criterion)
    words = presort(training) if words is None else words
    grower = _Grower(_with_modest_weights(training), words, growth)
    n_leaves = 1
    if growth.max_leaves != 1:
        grower.consider(0)
    while grower.frontier:
        index = heapq.heappop(grower.frontier)[-1]
        added = grower.branches(index) - 1
        if n_leaves + added > (growth.max_leaves or np.inf):
            continue
        n_leaves += added
        for child in grower.split(index):
            if n_leaves != growth.max_leaves:
                grower.consider(child)
    splits, leaves = assemble(grower.finish(), words, training)
    del grower, words  # they are as large as the table
    rows = slice(None) if leaves.min() >= 0 else np.flatnonzero(leaves >= 0)
    return tally(splits, training, leaves[rows], growth.criterion, rows)


def best_column(columns: list[Training], growth: Growth) -> tuple[int, float]:
    """Which column splits a node best (-1 if none may), and the gain.

    Each entry has a single column, and its own rows to stand for those of the node.
    """
    candidates = np.empty(len(columns), splitting.CANDIDATE)
    for j, column in enumerate(columns):
        grower = _Grower(column, presort(column), growth)
        grower.found.candidates["merit"] = -np.inf
        grower.advance(SEARCH, 0)
        candidates[j] = grower.found.candidates[0]
    grower.found = grower.found._replace(candidates=candidates)
    grower.advance(CHOOSE, 0)
    return int(grower.nodes["feature"][0]), float(grower.nodes["gain"][0])


class _Grower:
    """The nodes so far. A node's children are made as soon as its best split is known."""

    def __init__(self, training: Training, words: Indices, growth: Growth) -> None:
        self.inputs = _kernel_inputs(training, words, growth)
        self.width, self.n_levels = max(2, training.n_classes), training.data.schema.n_levels.copy()
        self.most_groups = int(self.n_levels.max()) + 2
        self.hollow = _hollow_columns(training, words, growth)
        self.nodes: Any = np.zeros(1, NODE)
        self.nodes[["end", "seed", "feature"]] = (words.shape[1], growth.seed % 2**31, -1)
        self.n_nodes, self.limited = 1, growth.max_leaves is not None
        self.frontier: list[tuple[float, int, int]] = []  # of equal gains, the oldest is first
        self.taken: list[int] = []  # the nodes that were split
        self.subtrees: list[int] = []
        self.found, self.lanes = self._found(words.shape[1]), [self._scratch(words.shape[1])]
        self.subtree_rows = _subtree_rows(words, self.hollow, self.limited)

    def consider(self, index: int) -> None:
        """Queue a node by its best gain, or set it aside as a subtree for one thread."""
        n_rows = self._n_rows(index)
        if n_rows <= self.subtree_rows and not self.limited:
            self.subtrees.append(index)
            return
        if not self.branches(index):  # or else it is in a tiny subtree, which was grown whole
            self._search(index, n_rows)
        if self.branches(index):
            heapq.heappush(self.frontier, (-self.nodes["gain"][index], len(self.taken), index))

    def branches(self, index: int) -> int:
        return int(self.nodes["n_children"][index])

    def split(self, index: int) -> range:
        self.taken.append(index)
        if self._n_rows(index) > self.subtree_rows:
            self.advance(PARTITION, index, self._lanes_for(self._n_rows(index)))
        first = int(self.nodes["first_child"][index])
        return range(first, first + self.branches(index))

    def finish(self) -> Any:
        """Grow the subtrees, largest first, and join all nodes in one array."""
        if self.limited:
            self.nodes["n_children"] *= np.bincount(self.taken, minlength=len(self.nodes)) > 0
        del self.lanes
        self.subtrees.sort(key=self._n_rows, reverse=True)
        parts, offset = [self.nodes[: self.n_nodes]], self.n_nodes
        grown = parallel_map(self._subtree, self.subtrees)
        for index, nodes in zip(self.subtrees, grown, strict=True):
            nodes["first_child"] += offset - 1
            self.nodes[index] = nodes[0]
            parts.append(nodes[1:])
            offset += len(nodes) - 1
        return np.concatenate([part.view(np.uint8) for part in parts]).view(NODE)

    def advance(self, steps: int, index: int, lanes: int = 1) -> None:
        state = (steps, *self.inputs, self.nodes, index, self.n_nodes, self.found)
        if lanes == 1:
            self.n_nodes = advance(*state, self.lanes[0], 0, 1)
            return
        self.lanes += [self._scratch(self._n_rows(0)) for _ in range(len(self.lanes), lanes)]
        parallel_map(lambda lane: advance(*state, self.lanes[lane], lane, lanes), range(lanes))

    def _search(self, index: int, n_rows: int) -> None:
        tiny, lanes = n_rows <= self.subtree_rows, self._lanes_for(n_rows)
        room = self.n_nodes + (2 * n_rows if tiny else self.most_groups)
        if room > len(self.nodes):
            self.nodes = np.pad(self.nodes.view(np.uint8), (0, room * NODE.itemsize)).view(NODE)
        if lanes == 1:
            self.advance(WHOLE_SUBTREE if tiny else SEARCH | CHOOSE | BRANCH_OUT, index)
        else:
            self.found.candidates["merit"] = -np.inf
            self.advance(SEARCH, index, lanes)
            self.advance(CHOOSE | BRANCH_OUT, index)

    def _subtree(self, index: int) -> Any:
        n_rows = self._n_rows(index)
        nodes, working = np.empty(2 * n_rows, NODE), (self._found(n_rows), self._scratch(n_rows))
        nodes[0] = self.nodes[index]
        count = advance(WHOLE_SUBTREE, *self.inputs, nodes, 0, 1, *working, 0, 1)
        return nodes[:count].view(np.uint8).copy().view(NODE)

    def _lanes_for(self, n_rows: int) -> int:
        columns = len(self.n_levels)
        return min(thread_count(), columns) if n_rows * columns >= _SHARED_CELLS else 1

    def _n_rows(self, index: int) -> int:
        return int(self.nodes["end"][index] - self.nodes["start"][index])

    def _found(self, n_rows: int) -> Found:
        groups = np.minimum(self.n_levels + 1, n_rows, dtype=np.int64)
        ends = groups.cumsum()
        candidates = np.empty(len(groups), splitting.CANDIDATE)
        return Found(
            candidates, self.n_levels, self.hollow, ends - groups, np.empty(ends[-1], np.int64)
        )

    def _scratch(self, n_rows: int) -> Scratch:
        """Small arrays are padded, so that no two threads write to one cache line."""
        count = min(self.most_groups, n_rows + 2)
        groups = Groups(
            table=np.empty(count * self.width + 16),
            amounts=np.empty((3, count + 8)),
            order=np.empty(count + 16, np.int64),
            subsets=np.empty((4, 2 ** min(count, splitting.EXACT_GROUPS - 1) + 8)),
        )
        opened, place = np.empty(3, splitting.OPEN_NODE), np.empty(self.width + 16, np.int64)
        sums, spare = np.empty((5, self.width + 8)), np.empty(n_rows + 1, np.int64)
        return Scratch(opened, place, sums, groups, spare)


def _with_modest_weights(training: Training) -> Training:
    """Gains multiply three weights, which must neither overflow nor vanish."""
    if training.weights is None or 1 / _MOST_WEIGHT < training.weights.max() < _MOST_WEIGHT:
        return training
    return replace(training, weights=training.weights / training.weights.max())


def _kernel_inputs(
    training: Training, words: Indices, growth: Growth
) -> tuple[Rows, Settings, Routes]:
    weights, repeats = training.weights, training.repeats
    weight, count = (_total(amounts, words[0]) for amounts in (weights, repeats))
    whole = growth.criterion == splitting.ENTROPY and (weights is None or weights is repeats)
    rows = Rows(
        words,
        _NOTHING if training.n_classes else _without_offset(training.y),
        _NOTHING if weights is None else weights,
        _NOTHING if repeats is None else repeats,
        _xlogx_table(int(weight)) if whole and weight <= _LARGEST_TABLE else _NOTHING,
    )
    few_levels = splitting.EXACT_GROUPS - 1
    settings = Settings(
        growth.criterion,
        growth.choice,
        growth.multiway,
        bool(training.data.schema.n_levels.any()),
        float(min(few_levels, max(4, count / 2)) if growth.multiway else few_levels),
        2**31 if growth.max_depth is None else min(growth.max_depth, 2**31),
        float(max(growth.min_split, 2 * growth.min_leaf)),
        float(growth.min_leaf),
        growth.min_leaf_weight * weight,
        growth.min_gain * weight,
    )
    routes = Routes(np.empty(len(training), np.uint8), np.empty(len(training), np.uint16))
    return rows, settings, routes


def _subtree_rows(words: Indices, hollow: Mask, limited: bool) -> int:
    """The most rows in a node whose whole subtree is grown in one call."""
    if limited:
        return _TINY_CELLS // len(words)
    columns = len(words) - np.count_nonzero(hollow) * 3 // 4  # a hollow one is far less work
    share = words.shape[1] // (6 * thread_count()) if thread_count() > 1 else _SUBTREE_ROWS
    share = max(share, _SHARED_CELLS // 4 // columns)
    return int(min(share, _SUBTREE_CELLS // columns, _SUBTREE_ROWS))


def _hollow_columns(training: Training, words: Indices, growth: Growth) -> Mask:
    """Numbers that mostly have their lowest value, unless some rule needs to know in which rows."""
    weighed = training.weights is not None and (growth.min_leaf > 1 or growth.min_leaf_weight > 0)
    allowed = not (weighed or growth.multiway or growth.max_leaves)
    mostly_lowest = words[:, words.shape[1] // 2] >> splitting.RANK_SHIFT == 0
    return mostly_lowest & (training.data.schema.n_levels == 0) & allowed


def _without_offset(y: Floats) -> Floats:
    """A large mean's rounding would decide ties. Values this close together subtract exactly."""
    low, high = y.min(), y.max()
    return y - low if high - low <= min(abs(low), abs(high)) else y


def _total(amounts: Floats | None, words: Indices) -> float:
    if amounts is None:
        return float(len(words))
    return float(amounts[words >> splitting.ROW_SHIFT & splitting.ROW_MASK].sum())


def _xlogx_table(largest: int) -> Floats:
    x = np.arange(largest + 1.0)
    return x * np.log2(np.maximum(x, 1))
