"""A fitted tree, as flat arrays.

Nodes are numbered breadth first, so a node's children are consecutive and come after it. At a
number, values up to the threshold take branch 0. At a category, the listed levels take their listed
branch. Missing values, and levels that are not listed, take ``missing_branch``.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, Mask, flat
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import require
from clearlearn.core.kernel import kernel

_ROWS_PER_TASK = 4096
_PACK, _PACK_CELLS = 256, 2**15


@dataclass(frozen=True, eq=False)
class Splits:
    """The tests alone, with one entry per node (``level_*``: per listed level, sorted)."""

    feature: Codes  # -1 at a leaf
    threshold: Floats  # NaN at a category or a leaf; infinity tests for "is missing"
    n_children: Codes
    missing_branch: Codes
    level_node: Codes
    level_code: Codes
    level_branch: Codes

    @classmethod
    def none(cls) -> "Splits":
        """A single leaf."""
        zero = np.zeros(1, np.int32)
        return cls(zero - 1, np.full(1, np.nan), zero, zero, zero[:0], zero[:0], zero[:0])

    def __len__(self) -> int:
        return len(self.feature)

    @cached_property
    def first_child(self) -> Codes:
        return (np.cumsum(self.n_children) - self.n_children + 1).astype(np.int32)

    @cached_property
    def parent(self) -> Indices:
        """-1 for the root."""
        return np.repeat(np.arange(-1, len(self)), np.append(1, self.n_children))

    @cached_property
    def depth(self) -> Indices:
        ends, depth = self.first_child + self.n_children, np.empty(len(self), np.int64)
        start, end, level = 0, 1, 0
        while start < end:
            depth[start:end] = level
            start, end, level = end, ends[end - 1], level + 1
        return depth

    @cached_property
    def level_start(self) -> Indices:
        return np.searchsorted(self.level_node, np.arange(len(self) + 1))

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def leaves_of(self, matrix: Any) -> Indices:
        """The leaf that each encoded row reaches. The matrix is dense, or CSR."""
        leaves, tests = np.zeros(matrix.shape[0], np.int64), self._tests

        def dense(rows: slice) -> None:
            _descend(
                *flat(matrix), rows.start, leaves[rows], np.empty(2 * _PACK, np.uint32), *tests
            )

        def sparse(rows: slice) -> None:
            entries, moving = self._entries, np.empty(2 * _PACK, np.uint32)
            pack = np.zeros((min(_PACK, _PACK_CELLS // len(entries) + 1), len(entries)))
            cells = matrix.data, matrix.indices, matrix.indptr[rows.start :], pack, flat(pack)[0]
            _descend_sparse(*cells, entries, leaves[rows], moving, *tests)

        work = dense if isinstance(matrix, np.ndarray) else sparse
        if len(leaves) <= _ROWS_PER_TASK:
            work(slice(0, None))
        else:
            parallel_map(work, row_blocks(len(leaves), _ROWS_PER_TASK))
        return leaves

    def subtree_sums(self, per_node: np.ndarray) -> Floats:
        """For each node, the sum over itself and everything below it. Floats are overwritten."""
        sums = np.ascontiguousarray(per_node, np.float64)
        _add_up(self.parent, sums.reshape(len(self), -1))
        return sums

    def cut(self, keep_split: Mask) -> tuple["Splits", Indices]:
        """Make a leaf of each node whose split is not kept. Also returns the nodes that remain."""
        n_children = self.n_children * keep_split
        order = breadth_first(self.first_child, n_children)
        return self.reordered(order, n_children), order

    def reordered(self, order: Indices, n_children: Codes) -> "Splits":
        """The listed nodes, in that order, with the given numbers of children."""
        split = n_children[order] > 0
        number = np.full(len(self), -1, np.int32)
        number[order[split]] = np.flatnonzero(split)
        level_node = number[self.level_node]
        listed = np.flatnonzero(level_node >= 0)
        listed = listed[np.lexsort((self.level_code[listed], level_node[listed]))]
        return Splits(
            np.where(split, self.feature[order], np.int32(-1)),
            np.where(split, self.threshold[order], np.nan),
            n_children[order],
            self.missing_branch[order] * split,
            level_node[listed],
            self.level_code[listed],
            self.level_branch[listed],
        )

    def grafted(self, subtrees: dict[int, "Splits"]) -> tuple["Splits", Indices]:
        """With a subtree in place of some leaves. Also returns where each node came from.

        That is its place among the old nodes, followed by each subtree's nodes but its root.
        """
        size = len(self) + sum(len(subtree) - 1 for subtree in subtrees.values())
        names = ("feature", "threshold", "n_children", "missing_branch", "first_child")
        feature, threshold, n_children, missing, first_child = arrays = [
            np.resize(getattr(self, name), size) for name in names
        ]
        levels, at = [(self.level_node, self.level_code, self.level_branch)], len(self)
        for leaf, subtree in subtrees.items():
            places = np.append(leaf, np.arange(at, at + len(subtree) - 1))
            for array, name in zip(arrays, names, strict=True):
                array[places] = getattr(subtree, name)
            first_child[places] += at - 1
            levels.append((places[subtree.level_node], subtree.level_code, subtree.level_branch))
            at += len(subtree) - 1
        listed = map(np.concatenate, zip(*levels, strict=True))
        order = breadth_first(first_child, n_children)
        joined = Splits(feature, threshold, n_children, missing, *listed)
        return joined.reordered(order, n_children), order

    def check(self, n_levels: Codes) -> None:
        """Refuse arrays on which a descent could leave the tree, or never end."""
        for field in fields(self):
            twin = self.level_node if field.name.startswith("level") else self.feature
            require(getattr(self, field.name).shape == (twin.size,), "tree arrays differ in shape")
        split, nodes = self.n_children > 0, np.arange(len(self))
        require(self.n_children.sum() == len(self) - 1, "the nodes do not form a tree")
        require(((self.n_children == 0) | (self.n_children > 1)).all(), "a split has no branches")
        require((self.first_child > nodes).all(), "a node precedes its parent")
        require(_within(self.feature + 1, len(n_levels) + 1), "a split names no column")
        require(((self.feature >= 0) == split).all(), "a leaf has a test")
        require(_within(self.missing_branch[split], self.n_children[split]), "no such branch")
        category = split & (n_levels[self.feature] > 0)
        require((np.isnan(self.threshold) == (category | ~split)).all(), "a threshold is misplaced")
        require((self.n_children[split & ~category] == 2).all(), "a threshold has many branches")
        require(_within(self.level_node, len(self)), "a level belongs to no node")
        require(_within(self.level_code, n_levels[self.feature[self.level_node]]), "no such level")
        require(_within(self.level_branch, self.n_children[self.level_node]), "no such branch")
        keys = self.level_node.astype(np.int64) << 32 | self.level_code
        require((np.diff(keys) > 0).all(), "levels are out of order")

    @cached_property
    def _tests(self) -> tuple[Any, ...]:
        """What a descent reads, writable even if the model was mapped from a read-only file."""
        names = "feature threshold first_child missing_branch level_start level_code level_branch"
        arrays = (getattr(self, name) for name in names.split())
        return tuple(array if array.flags.writeable else array.copy() for array in arrays)

    @cached_property
    def _entries(self) -> Indices:
        """For each feature, the first node to test it on the path of a row of zeros, or its leaf.

        That path is often most of a sparse row's, which can skip to the first test of a cell that
        it has. The last entry stands for all later features.
        """
        zeros = np.zeros((1, self.feature.max() + 2))
        node = int(self.leaves_of(zeros)[0])
        entries = np.full(zeros.size, node)
        while (node := self.parent[node]) >= 0:
            entries[self.feature[node]] = node
        return entries

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class Tree:
    """The tests, and the training rows that reached each node."""

    splits: Splits
    count: Floats  # rows
    weight: Floats
    value: Floats  # nodes × classes: the class shares. For regression, nodes × 1: the mean
    impurity: Floats  # per unit of weight

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def is_leaf(self) -> Mask:
        return self.splits.n_children == 0

    def cut(self, keep_split: Mask) -> "Tree":
        """The tree with only the kept splits that can still be reached."""
        splits, kept = self.splits.cut(keep_split)
        return Tree(
            splits, self.count[kept], self.weight[kept], self.value[kept], self.impurity[kept]
        )

    def improvement(self, cost: Floats) -> Floats:
        """How much each split lowers a cost that adds up over leaves."""
        below = np.bincount(self.splits.parent[1:], cost[1:], len(self))
        return np.where(self.is_leaf, 0.0, cost - below)

    def smoothed(self, smoothing: float) -> Floats:
        """Each node's value, as if it had ``smoothing`` more rows that look like its parent."""
        if not smoothing:
            return self.value
        values = self.value.copy()
        _blend_down(self.splits.parent, smoothing / (self.count + smoothing), values)
        return values

    def check(self, n_levels: Codes, width: int) -> None:
        self.splits.check(n_levels)
        require(self.value.shape == (len(self), width), "the leaf values have the wrong shape")
        for array in (self.count, self.weight, self.impurity):
            require(array.shape == (len(self),), "tree arrays differ in shape")
            require(np.isfinite(array).all(), "a node's totals are not finite")
        require(np.isfinite(self.value).all(), "a leaf value is not finite")
        require((self.count > 0).all() and (self.weight > 0).all(), "a node is empty")


def breadth_first(first_child: Codes, n_children: Codes) -> Indices:
    """The nodes that can be reached from node 0, level by level."""
    order = np.zeros(len(first_child), np.int64)
    return order[: _visit(first_child, n_children, order)]


def _within(indices: np.ndarray, stop: Any) -> bool:
    return bool(((indices >= 0) & (indices < stop)).all())


@kernel()
def _descend(
    cells: Floats, row_step: int, column_step: int, first_row: int, leaves: Indices,
    moving: np.ndarray, feature: Codes, threshold: Floats, first_child: Codes,
    missing_branch: Codes, level_start: Indices, level_code: Codes, level_branch: Codes,
) -> None:  # fmt: skip
    """Rows go down from the nodes in ``leaves``, a step each in turn, so that reads overlap."""
    going = moving[_PACK:]
    for start in range(0, len(leaves), _PACK):
        count = 0
        for i in range(_PACK if start + _PACK < len(leaves) else len(leaves) - start):
            moving[np.uint64(count)] = i
            count += feature[np.uint64(leaves[start + i])] >= 0
        while count:
            before, count = count, 0
            for i in range(before):
                row = start + moving[i]
                node = np.uint64(leaves[np.uint64(row)])
                value = cells[np.uint64((first_row + row) * row_step + feature[node] * column_step)]
                branch = (value > threshold[node]) + (value != value) * missing_branch[node]
                if threshold[node] != threshold[node]:
                    at, after = level_start[node], level_start[node + np.uint64(1)]
                    left = after - at
                    while left > 1:
                        at += left // 2 * (level_code[at + left // 2] <= value)
                        left -= left // 2
                    listed = left and level_code[at] == value
                    branch = level_branch[at] if listed else missing_branch[node]
                leaves[np.uint64(row)] = first_child[node] + branch
                going[i] = feature[np.uint64(first_child[node] + branch)] >= 0
            for i in range(before):  # apart, or each step would wait to learn where the last stored
                moving[np.uint64(count)] = moving[i]
                count += going[i]


@kernel()
def _descend_sparse(
    values: Floats, columns: Codes, starts: Codes, pack: Floats, cells: Floats, entries: Indices,
    leaves: Indices, moving: np.ndarray, *tests: Any,
) -> None:  # fmt: skip
    """A few rows at a time are written out in ``pack``, of which ``cells`` is the flat view."""
    last = np.uint32(len(entries) - 1)
    for start in range(0, len(leaves), len(pack)):
        own = leaves[start : start + len(pack)]
        for row in range(len(own)):
            node = entries[last]
            for at in range(np.uint64(starts[start + row]), np.uint64(starts[start + row + 1])):
                column = min(np.uint32(columns[at]), last)
                pack[row, column], node = values[at], min(node, entries[column])
            own[row] = node
        _descend(cells, pack.shape[1], 1, 0, own, moving, *tests)
        for row in range(len(own)):
            for at in range(np.uint64(starts[start + row]), np.uint64(starts[start + row + 1])):
                pack[row, min(np.uint32(columns[at]), last)] = 0.0


@kernel()
def _visit(first_child: Codes, n_children: Codes, order: Indices) -> int:
    done, queued = 0, 1
    while done < queued:
        for b in range(n_children[order[done]]):
            order[queued] = first_child[order[done]] + b
            queued += 1
        done += 1
    return queued


@kernel()
def _add_up(parent: Indices, sums: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for k in range(sums.shape[1]):
            sums[parent[node], k] += sums[node, k]


@kernel()
def _blend_down(parent: Indices, pull: Floats, values: Floats) -> None:
    for node in range(1, len(parent)):
        for k in range(values.shape[1]):
            values[node, k] += pull[node] * (values[parent[node], k] - values[node, k])
