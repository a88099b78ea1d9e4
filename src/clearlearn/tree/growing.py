"""The greedy algorithm behind CART, ID3 and C4.5.

    Start with one node that holds every row.
    While some node may be split:
        take the one whose best split gains most, and split it.

Threads share the columns of large nodes, and then take whole subtrees. Neither changes the result.
"""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import parallel_map, thread_count
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.training import Training
from clearlearn.tree import splitting
from clearlearn.tree.assembly import assemble
from clearlearn.tree.presort import presort
from clearlearn.tree.splitting import NODE, Rows, Scratch, Settings, advance
from clearlearn.tree.structure import Splits, Tree
from clearlearn.tree.tally import tally

_SHARED_CELLS = 2**17  # a smaller node is not worth waking a thread for
_SUBTREE_CELLS = 2**22  # a larger subtree would keep Ctrl-C waiting
_SUBTREE_ROWS = 2**17
_LARGEST_TABLE = 2**23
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
    grower = _Grower(training, words, growth)
    leaves = 1
    if growth.max_leaves != 1:
        grower.consider(0)
    while grower.frontier:
        index = heapq.heappop(grower.frontier)[1]
        added = grower.branches(index) - 1
        if growth.max_leaves is None or leaves + added <= growth.max_leaves:
            leaves += added
            for child in grower.split(index):
                if leaves != growth.max_leaves:
                    grower.consider(child)
    nodes = grower.finish()
    del grower  # its scratch space is as long as the table
    return assemble(nodes, words, training, growth.criterion)


def best_column(columns: list[Training], growth: Growth) -> tuple[int, float]:
    """Which column splits a node best (-1 if none may), and the gain.

    Each entry has a single column, and its own rows to stand for those of the node.
    """
    found = np.empty(len(columns), splitting.CANDIDATE)
    for j, column in enumerate(columns):
        grower = _Grower(column, presort(column), growth)
        grower.advance(splitting.SEARCH, 0)
        found[j] = grower.found[0]
    grower.found = found
    grower.advance(splitting.CHOOSE, 0)
    return int(grower.nodes["feature"][0]), float(grower.nodes["gain"][0])


class _Grower:
    def __init__(self, training: Training, words: Indices, growth: Growth) -> None:
        self.rows, self.settings = _kernel_inputs(training, words, growth)
        self.width = max(2, training.n_classes)
        self.groups = int(self.rows.n_levels.max()) + 2
        self.nodes: Any = np.zeros(1, NODE)
        self.nodes[["end", "key", "feature"]] = (words.shape[1], growth.seed % 2**31, -1)
        self.n_nodes = 1
        self.frontier: list[tuple[float, int]] = []
        self.subtrees: list[int] = []
        self.found = np.empty(len(words), splitting.CANDIDATE)
        self.lanes: list[Scratch] = []
        cells = _SUBTREE_CELLS if thread_count() == 1 else words.size // (6 * thread_count())
        cells = min(max(cells, _SHARED_CELLS // 4), _SUBTREE_CELLS)
        self.subtree_rows = 0 if growth.max_leaves else min(cells // len(words), _SUBTREE_ROWS)

    def consider(self, index: int) -> None:
        """Queue a node by its best gain, or set it aside as a subtree for one thread."""
        if self.nodes["depth"][index] >= self.settings.max_depth:
            return
        if self._n_rows(index) <= self.subtree_rows:
            self.subtrees.append(index)
            return
        self.advance(splitting.SEARCH, index, shared=True)
        self.advance(splitting.CHOOSE, index)
        if self.nodes["feature"][index] >= 0:
            heapq.heappush(self.frontier, (-float(self.nodes["gain"][index]), index))

    def branches(self, index: int) -> int:
        node = self.nodes[index]
        return int(node["cut"]) if self.rows.n_levels[node["feature"]] else 2

    def split(self, index: int) -> range:
        children = range(self.n_nodes, self.n_nodes + self.branches(index))
        if children.stop > len(self.nodes):
            self.nodes = np.append(self.nodes, np.zeros(children.stop + 64, NODE))
        self.advance(splitting.BRANCH_OUT, index)
        self.n_nodes = children.stop
        self.advance(splitting.PARTITION, index, shared=True)
        return children

    def finish(self) -> Any:
        """Grow the subtrees, largest first, and join all nodes in one array."""
        self.subtrees.sort(key=self._n_rows, reverse=True)
        parts, offset = [self.nodes[: self.n_nodes]], self.n_nodes
        for index, nodes in zip(
            self.subtrees, parallel_map(self._subtree, self.subtrees), strict=True
        ):
            nodes["first_child"] += offset - 1
            self.nodes[index] = nodes[0]
            parts.append(nodes[1:])
            offset += len(nodes) - 1
        return np.concatenate([part.view(np.uint8) for part in parts]).view(NODE)

    def _subtree(self, index: int) -> Any:
        nodes = np.empty(2 * self._n_rows(index), NODE)
        nodes[0] = self.nodes[index]
        scratch, found = self._scratch(self._n_rows(index)), np.empty_like(self.found)
        count = advance(
            splitting.FINISH, self.rows, self.settings, nodes, 0, 1, scratch, found, 0, 1
        )
        return nodes[:count].view(np.uint8).copy().view(NODE)

    def advance(self, stage: int, index: int, shared: bool = False) -> None:
        columns = len(self.found)
        large = shared and self._n_rows(index) * columns >= _SHARED_CELLS
        step = min(thread_count(), columns) if large else 1
        while len(self.lanes) < step:
            self.lanes.append(self._scratch(self._n_rows(0)))
        state = (stage, self.rows, self.settings, self.nodes, index, self.n_nodes)
        parallel_map(
            lambda lane: advance(*state, self.lanes[lane], self.found, lane, step), range(step)
        )

    def _n_rows(self, index: int) -> int:
        return int(self.nodes["end"][index] - self.nodes["start"][index])

    def _scratch(self, n_rows: int) -> Scratch:
        groups = min(self.groups, n_rows + 2)
        return Scratch(
            place=np.empty(
                self.width + 16, np.int64
            ),  # padded: threads must not share a cache line
            sums=np.empty((6, self.width)),
            table=np.empty(groups * self.width + 16),
            groups=np.empty((3, groups)),
            plan=np.empty((2, groups), np.int64),
            subsets=np.empty((4, 2 ** min(groups, splitting.EXACT_GROUPS - 1) + 8)),
            spare=np.empty(n_rows + 1, np.int64),
        )


def _kernel_inputs(training: Training, words: Indices, growth: Growth) -> tuple[Rows, Settings]:
    weights, repeats = training.weights, training.repeats
    weight, count = (_total(amounts, words[0]) for amounts in (weights, repeats))
    whole = growth.criterion == splitting.ENTROPY and (weights is None or weights is repeats)
    n_levels = training.data.schema.n_levels
    rows = Rows(
        words,
        _NOTHING if training.n_classes else training.y,
        _NOTHING if weights is None else weights,
        _NOTHING if repeats is None else repeats,
        _xlogx_table(int(weight)) if whole and weight <= _LARGEST_TABLE else _NOTHING,
        n_levels if n_levels.flags.writeable else n_levels.copy(),
        _has_many_levels(n_levels, count, growth.multiway),
        np.empty(len(training), np.uint16),
    )
    settings = Settings(
        growth.criterion,
        growth.choice,
        growth.multiway,
        2**31 if growth.max_depth is None else min(growth.max_depth, 2**31),
        float(max(growth.min_split, 2 * growth.min_leaf)),
        float(growth.min_leaf),
        growth.min_leaf_weight * weight,
        growth.min_gain * weight,
    )
    return rows, settings


def _total(amounts: Floats | None, words: Indices) -> float:
    if amounts is None:
        return float(len(words))
    return float(amounts[words >> splitting.ROW_SHIFT & splitting.ROW_MASK].sum())


def _has_many_levels(n_levels: Codes, n_rows: float, multiway: bool) -> np.ndarray:
    """The columns that must beat chance, as well as the other columns."""
    few = splitting.EXACT_GROUPS - 1
    return n_levels > (min(few, max(4, n_rows / 2)) if multiway else few)


def _xlogx_table(largest: int) -> Floats:
    x = np.arange(largest + 1.0)
    return x * np.log2(np.maximum(x, 1))
