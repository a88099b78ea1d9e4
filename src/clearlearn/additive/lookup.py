"""Adding up every term's looked-up value, for many rows and terms in one compiled call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearlearn.additive.terms import Term
from clearlearn.core.arrays import Floats, Indices, flat
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel

_FEATURE, _FIRST, _COUNT, _IS_CATEGORY, _N_BINS, _TABLE = range(6)
_PACK = 256
_LOOKUPS_PER_TASK = 2**16


class Lookup(NamedTuple):
    """All terms, end to end. Only a term's last axis has a table's start; the first has -1."""

    axes: Indices  # axes × (feature, first edge, count of edges, is category, bins, table's start)
    edges: Floats  # a number's cuts, or the bin of each level
    values: Floats  # outputs × cells

    @classmethod
    def of(cls, terms: Sequence[Term], n_outputs: int) -> "Lookup":
        edges: list[np.ndarray] = [np.zeros(0)]
        axes, values = [], [np.zeros((n_outputs, 0))]
        first = table = 0
        for term in terms:
            for a, axis in enumerate(term.axes, 1):
                edges.append(axis.level_bins if axis.is_category else np.append(axis.cuts, np.inf))
                count, start = len(edges[-1]), table if a == len(term.axes) else -1
                axes.append((axis.feature, first, count, axis.is_category, axis.n_bins, start))
                first += count
            values.append(term.values.reshape(n_outputs, -1))
            table += term.shares.size
        layout = np.array(axes, np.int64).reshape(-1, 6)
        return cls(layout, np.hstack(edges) + 0.0, np.ascontiguousarray(np.hstack(values)))

    def add_to(self, scores: Floats, matrix: Floats) -> None:
        """``scores`` is outputs × rows."""

        def add(rows: slice) -> None:
            room = np.empty(_PACK), np.empty(_PACK, np.int64), np.zeros(_PACK, np.int64)
            _add(*self, *flat(matrix), rows.start, rows.stop, scores, *room)

        per_task = max(_PACK, _LOOKUPS_PER_TASK // (len(self.axes) + 1))
        parallel_map(add, row_blocks(len(matrix), per_task))


@kernel()
def _add(
    axes: Indices, edges: Floats, values: Floats, matrix: Floats, row_step: int, column_step: int,
    start: int, stop: int, scores: Floats, x: Floats, found: Indices, cells: Indices,
) -> None:  # fmt: skip
    """A pack of rows searches each axis in step, so that no search waits on its own comparisons."""
    for pack in range(start, stop, _PACK):
        size = stop - pack if stop - pack < _PACK else _PACK
        for a in range(len(axes)):
            axis = axes[a]
            own, left = edges[axis[_FIRST] :], 0 if axis[_IS_CATEGORY] else axis[_COUNT]
            for i in range(size):
                x[i] = matrix[np.uint64((pack + i) * row_step + axis[_FEATURE] * column_step)]
                found[i] = 0
            while left > 1:
                half = left // 2
                for i in range(size):  # by a difference's sign, since a comparison becomes a jump
                    gap = np.float64(own[np.uint64(found[i] + half - 1)] - x[i])
                    found[i] += half & (gap.view(np.int64) >> 63)
                left -= half
            for i in range(size):
                b = found[i] + 1
                if axis[_IS_CATEGORY]:
                    b = int(own[np.uint32(x[i] if x[i] > 0 else 0.0)])
                cells[i] = cells[i] * axis[_N_BINS] + b * (x[i] == x[i])
            if axis[_TABLE] >= 0:
                for k in range(len(values)):
                    table, totals = values[k][axis[_TABLE] :], scores[k][pack:]
                    for i in range(size):
                        totals[i] += table[np.uint64(cells[i])]
                for i in range(size):
                    cells[i] = 0
