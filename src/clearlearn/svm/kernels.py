"""Kernel functions, worked out a tile at a time so that no large kernel matrix is ever held."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks, shared_blocks
from clearlearn.core.errors import require
from clearlearn.svm import tiles
from clearlearn.svm.points import Points

_TILE_BYTES, _STRIP = 2**19, 256
_TILE_SIDE = 480  # rows of 4,096 bytes would collide in the processor's cache
_WIDE, _SPARSE_COST = 96, 10  # dense coordinates; how many of them a sparse entry costs
_LOG2_E = 1 / np.log(2)
# γ‖z‖² multiplies the rounding in ‖x‖² + ‖z‖² − 2 x·z. These are the most that each type can bear.
_REACH_OF_FLOAT32, _REACH_OF_FLOAT64 = 64, 1e6


@dataclass(frozen=True)
class Kernel:
    """x·z, (γ x·z + coef0)^degree, exp(−γ‖x − z‖²), or values that the user gives."""

    name: Literal["linear", "poly", "rbf", "precomputed"]
    gamma: float
    degree: int
    coef0: float

    def check(self) -> None:
        sound = 0 <= self.gamma < np.inf and 0 <= self.degree <= 100 and np.isfinite(self.coef0)
        require(sound, "its kernel is malformed")


@dataclass(frozen=True, eq=False)
class Sample:
    """Points that a kernel can compare with others.

    For a precomputed kernel, a point's one coordinate is its row or its column in ``table``.
    """

    kernel: Kernel
    points: Points
    squares: np.ndarray
    reach: float
    table: Any = None

    @classmethod
    def of(cls, kernel: Kernel, points: Points) -> "Sample":
        squares = points.squares()
        return cls(kernel, points, squares, kernel.gamma * float(squares.max(initial=0)))

    @classmethod
    def listed(cls, kernel: Kernel, places: Indices, table: Any = None) -> "Sample":
        points = Points(places.astype(np.float64)[:, None])
        return cls(kernel, points, np.zeros(len(places)), 0.0, table)

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: slice | Indices) -> "Sample":
        return Sample(self.kernel, self.points[rows], self.squares[rows], self.reach, self.table)

    @property
    def dtype(self) -> np.dtype:
        return self.points.dense.dtype

    @property
    def is_wide(self) -> bool:
        """Whether a value costs much more to work out than to fetch."""
        n_dense = self.points.dense.shape[1]
        return n_dense + _SPARSE_COST * (self.points.filled - n_dense) >= _WIDE

    @cached_property
    def strips(self) -> list[tuple[slice, "Sample"]]:
        """The points, cut to a tile's width. Sparse ones keep their index by column."""
        return [(cut, self[cut]) for cut in row_blocks(len(self), _TILE_SIDE)]

    def rough(self) -> "Sample":
        """In float32, which is twice as fast, where the kernel can bear it."""
        name, gamma = self.kernel.name, self.kernel.gamma
        bearable = self.reach <= _REACH_OF_FLOAT32 if name == "rbf" else 1e-10 < self.largest < 1e15
        if name == "precomputed" or not (bearable and 1e-20 < gamma < 1e20):
            return self
        points = replace(self.points, dense=self.points.dense.astype(np.float32, copy=False))
        return replace(self, points=points, squares=self.squares.astype(np.float32))

    kept_rough = cached_property(rough)  # for points that are compared again and again

    @property
    def largest(self) -> float:
        """A bound on the values of a linear or polynomial kernel."""
        kernel = self.kernel
        if kernel.name != "poly":
            return self.reach
        return (
            min(self.reach + abs(kernel.coef0), 1e300 ** (1 / (1 + kernel.degree))) ** kernel.degree
        )

    @property
    def rounding(self) -> float:
        """About how wrong a value of the kernel can be."""
        size = 1 + self.reach if self.kernel.name == "rbf" else self.largest
        return float(np.finfo(self.dtype).eps) * size

    def against(self, other: "Sample", tile: np.ndarray | None = None) -> np.ndarray:
        """The kernel between each of these points and each of the others."""
        tile = np.empty((len(self), len(other)), self.dtype) if tile is None else tile
        kernel, number = self.kernel, self.dtype.type
        if kernel.name == "precomputed":
            tile[:] = self.table[self.points.dense.astype(int), other.points.dense.T.astype(int)]
        elif kernel.name == "rbf" and other.reach > _REACH_OF_FLOAT64:
            _distances(self.points, other.points, tile)
            np.exp(-kernel.gamma * tile, out=tile)
        else:
            _products(self.points, other.points, tile)
            if kernel.name == "rbf":
                gaussian = tiles.gaussian if tile.itemsize == 8 else tiles.rough_gaussian
                gaussian(tile, self.squares, other.squares, number(_LOG2_E * kernel.gamma))
            elif kernel.name == "poly":
                spare = np.empty(len(other), self.dtype)
                tiles.power(tile, number(kernel.gamma), number(kernel.coef0), kernel.degree, spare)
        return tile

    def whole(self) -> np.ndarray:
        """The kernel matrix of these points. It is symmetric, so about half is worked out."""
        if len(self) <= _STRIP:
            return self.against(self)
        matrix = np.empty((len(self), len(self)), self.dtype)

        def fill(rows: slice) -> None:
            rest = slice(rows.start, None)
            matrix[rows, rest] = strip = self[rows].against(self[rest])
            matrix[rows.stop :, rows] = strip[:, len(strip) :].T

        parallel_map(fill, row_blocks(len(self), _STRIP))
        return matrix

    def sums(self, other: "Sample", amounts: Floats) -> Floats:
        """K(self, other) @ amounts, on all threads."""
        total = np.zeros((len(self), *amounts.shape[1:]))
        if not len(other) or not len(self):
            return total
        strips = [(strip, amounts[cut].astype(self.dtype)) for cut, strip in other.strips]
        across = -(-len(other) // len(strips))
        down = _TILE_BYTES // (across * self.dtype.itemsize) * int(1 + self.points.filled // 256)

        def add_up(rows: slice) -> None:
            own, into = self[rows], total[rows]
            cells = np.empty(len(own) * across, self.dtype)
            for columns, share in strips:
                tile = cells[: len(own) * len(share)].reshape(len(own), -1)
                into += np.dot(own.against(columns, tile), share)

        parallel_map(add_up, shared_blocks(len(self), min(down, 2048)))
        return total


def _products(down: Points, across: Points, tile: np.ndarray) -> None:
    # NumPy halves the work of A Aᵀ and then mirrors it, which costs more unless A is wide.
    mirrored = down is across and down.filled < _WIDE
    if down.dense.size:
        np.matmul(down.dense.copy() if mirrored else down.dense, across.dense.T, out=tile)
    else:
        tile[:] = 0
    if down.sparse is not None:
        tiles.add_products(tile, down.by_row, across.by_column)


def _distances(down: Points, across: Points, tile: Floats) -> None:
    """Squared. In the dense part they come from differences: slower, but nothing cancels."""
    from scipy.spatial.distance import cdist

    tile[:] = 0
    if down.sparse is not None:
        tiles.add_products(tile, down.by_row, across.by_column)
        own, others = (points.sparse.power(2).sum(axis=1) for points in (down, across))
        tile[:] = np.maximum(own[:, None] + others - 2 * tile, 0)
    tile += cdist(down.dense, across.dense, "sqeuclidean")
