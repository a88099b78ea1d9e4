"""Sparse rows as points, at a cost that goes by their entries and not by their cells.

A squared distance is taken as |x|² − 2 x·c + |c|². That cancels badly far from zero, so such rows
are made dense instead, as are rows that are hardly sparse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.cluster.cloud import Cloud, blocks_of
from clearlearn.core.arrays import Codes, Floats, Indices, read_only
from clearlearn.core.blocks import parallel_map
from clearlearn.core.kernel import kernel
from clearlearn.probability.moments import Moments

_FULLEST, _FARTHEST = 0.1, 1e4  # the share of cells; the squared mean over the variance
_MOST_CANCELLED = 1e9  # times the objective, which then keeps seven digits
_NO_SQUARES = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class SparseCloud(Cloud):
    """``matrix`` is CSR, with no gaps."""

    matrix: Any

    @classmethod
    def measured(cls, matrix: Any, weights: Floats | None) -> "SparseCloud | None":
        """None if the rows are better made dense."""
        n, width = matrix.shape
        if matrix.nnz > _FULLEST * n * width:
            return None
        mass = np.ones(n) if weights is None else weights
        shares, total = mass.repeat(np.diff(matrix.indptr)) * matrix.data, mass.sum()
        with np.errstate(all="ignore"):
            means = np.bincount(matrix.indices, shares, width) / total
            squares = np.bincount(matrix.indices, shares * matrix.data, width) - total * means**2
            moments = Moments(np.full(width, total), means, squares.clip(0))
            near = means @ means <= _FARTHEST * moments.variance.sum() < 1e290
        return cls(matrix, None, mass, moments) if near else None

    @classmethod
    def unmeasured(cls, matrix: Any) -> "SparseCloud":
        """New rows, which are only asked for their distances."""
        return cls(matrix, None, np.empty(0), Moments(*np.empty((3, 0))))

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: Indices | slice) -> Floats:
        chosen = np.arange(len(self))[rows]
        _write_out(*self._arrays, chosen, out := np.zeros((len(chosen), self.width)))
        return out

    def subset(self, rows: Indices, weights: Floats) -> Cloud:
        return SparseCloud(self.matrix[rows], None, weights, self.moments)

    @cached_property
    def blocks(self) -> list[slice]:
        return blocks_of(len(self), 2 * self.matrix.nnz // len(self))

    def nearest(self, centres: Floats, squares: Floats = _NO_SQUARES) -> tuple[Codes, Floats]:
        """Each row's nearest centre, and its lead. ``squares`` gets every squared distance."""
        labels, leads = np.empty(len(self), np.int32), np.empty(len(self))
        by_column = np.zeros((self.width, -(-len(centres) // 4) * 4))
        by_column[:, : len(centres)], norms = (
            -2 * centres.T,
            np.einsum("ij,ij->i", centres, centres),
        )
        starts, columns, values = self._arrays

        def work(rows: slice) -> None:
            found = labels[rows], leads[rows], squares[rows], np.empty(by_column.shape[1])
            _nearest(starts[rows.start :], columns, values, by_column, norms, *found)

        parallel_map(work, self.blocks)
        return labels, leads

    def squared_distances(self, centres: Floats) -> Floats:
        self.nearest(centres, squares := np.empty((len(self), len(centres))))
        return squares

    def own_distances(self, centres: Floats, labels: Codes) -> Floats:
        return self.squared_distances(centres)[np.arange(len(self)), labels]

    def transfer(self, old: Codes, new: Codes, totals: Floats) -> int:
        """Move each row that changed cluster from one total to the other, and count them."""
        return _transfer(*self._arrays, self.weights, old, new, totals)

    @cached_property
    def _arrays(self) -> tuple[Any, Any, Any]:
        matrix = self.matrix
        return read_only(matrix.indptr), read_only(matrix.indices), read_only(matrix.data)


def keeps_digits(centres: Floats, sizes: np.ndarray, inertia: float) -> bool:
    """Whether the clusters are near enough to zero, for their width, to be measured sparse."""
    return float(np.einsum("c,cj,cj", sizes, centres, centres)) <= _MOST_CANCELLED * inertia


@kernel()
def _nearest(
    starts: Codes,
    columns: Codes,
    values: Floats,
    by_column: Floats,
    norms: Floats,
    labels: Codes,
    leads: Floats,
    squares: Floats,
    scores: Floats,
) -> None:
    """``by_column`` is −2 c, so a score is the squared distance less |x|². The first wins a tie."""
    for i in range(len(labels)):
        entries = range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
        for c in range(0, len(scores), 4):  # four sums at a time stay in registers
            w = x = y = z = 0.0
            for entry in entries:
                value, line = values[entry], by_column[np.uint32(columns[entry]), np.uint32(c) :]
                w, x = w + value * line[0], x + value * line[1]
                y, z = y + value * line[2], z + value * line[3]
            scores[c], scores[c + 1], scores[c + 2], scores[c + 3] = w, x, y, z
        own, label, best, second = 0.0, 0, np.inf, np.inf
        for c in range(len(norms)):
            scores[c] = score = scores[c] + norms[c]
            second = min(second, max(best, score))
            label, best = c if score < best else label, min(best, score)
        labels[i], leads[i] = label, second - best
        if not len(squares):
            continue
        for entry in entries:
            own += values[entry] ** 2
        for c in range(len(norms)):
            square = own + scores[c]
            squares[i, c] = square if square > 1e-14 * own else 0.0  # the rest is rounding


@kernel()
def _write_out(starts: Codes, columns: Codes, values: Floats, rows: Indices, out: Floats) -> None:
    for r, i in enumerate(rows):
        for entry in range(starts[i], starts[i + 1]):
            out[r, columns[entry]] = values[entry]


@kernel()
def _transfer(
    starts: Codes,
    columns: Codes,
    values: Floats,
    weights: Floats,
    old: Codes,
    new: Codes,
    totals: Floats,
) -> int:
    """The totals are laid out as ``distances.move`` reads them, about zero."""
    moved = 0
    for i in range(len(new)):
        if old[i] == new[i]:
            continue
        moved += 1
        for label, sign in ((old[i], -1.0), (new[i], 1.0)):
            if label >= 0:
                total, weight = totals[label], sign * weights[i]
                for entry in range(starts[i], starts[i + 1]):
                    total[columns[entry]] += weight * values[entry]
                total[-2] += weight
                total[-1] += sign
    return moved
