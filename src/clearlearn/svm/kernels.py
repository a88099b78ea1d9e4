"""Kernel functions, worked out a tile at a time so that no whole kernel matrix is ever held."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import require
from clearlearn.svm import tiles
from clearlearn.svm.points import Points

_TILE_BYTES, _TILE_SIDE = 2**19, 512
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

    For a precomputed kernel, a point's one code is its row or its column in ``table``.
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
        points = Points(np.empty((len(places), 0)), places.astype(np.int32)[:, None], 0)
        return cls(kernel, points, np.zeros(len(places)), 0.0, table)

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: slice | Indices) -> "Sample":
        return Sample(self.kernel, self.points[rows], self.squares[rows], self.reach, self.table)

    @property
    def dtype(self) -> np.dtype:
        return self.points.dense.dtype

    def rough(self) -> "Sample":
        """In float32, which is twice as fast, where the kernel can bear it."""
        if self.kernel.name != "rbf" or self.reach > _REACH_OF_FLOAT32:
            return self
        if not 1e-20 < self.kernel.gamma < 1e20:
            return self
        points = replace(self.points, dense=self.points.dense.astype(np.float32))
        return replace(self, points=points, squares=self.squares.astype(np.float32))

    @property
    def rounding(self) -> float:
        """About how wrong a value of an RBF kernel can be."""
        return float(np.finfo(self.dtype).eps) * (1 + self.reach)

    def against(self, other: "Sample", out: np.ndarray | None = None) -> np.ndarray:
        """The kernel between each of these points and each of the others."""
        out = np.empty((len(self), len(other)), self.dtype) if out is None else out
        _Columns(other).fill(self, out)
        return out

    def sums(self, other: "Sample", amounts: Floats) -> Floats:
        """K(self, other) @ amounts, on all threads."""
        total = np.zeros((len(self), *amounts.shape[1:]))
        if not len(other) or not len(self):
            return total
        cuts = row_blocks(len(other), _TILE_SIDE)
        strips = [(_Columns(other[cut]), amounts[cut].astype(self.dtype)) for cut in cuts]
        across = -(-len(other) // len(cuts))
        down = _TILE_BYTES // (across * self.dtype.itemsize) * (1 + self.points.width // 256)

        def add_up(rows: slice) -> None:
            own, into = self[rows], total[rows]
            cells = np.empty(len(own) * across, self.dtype)
            for columns, share in strips:
                tile = cells[: len(own) * len(share)].reshape(len(own), -1)
                columns.fill(own, tile)
                into += np.dot(tile, share)

        parallel_map(add_up, row_blocks(len(self), min(down, 2048)))
        return total


class _Columns:
    """The right-hand side of a tile, with the kernel's constants multiplied in once."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.kernel = sample, sample.kernel
        gamma, name = self.kernel.gamma, self.kernel.name
        self.factor = float({"rbf": 2 * _LOG2_E * gamma, "poly": gamma}.get(name, 1.0))
        self.dense = (sample.points.dense * self.factor).T
        self.codes = np.ascontiguousarray(sample.points.codes.T)
        self.across = sample.squares * (-self.factor / 2)

    def fill(self, rows: Sample, tile: np.ndarray) -> None:
        name = self.kernel.name
        if name == "precomputed":
            tile[:] = rows.table[rows.points.codes, self.codes]
        elif name == "rbf" and self.sample.reach > _REACH_OF_FLOAT64:
            self._by_differences(rows.points, tile)
        else:
            np.matmul(rows.points.dense, self.dense, out=tile)
            self._add_matches(rows.points, tile, self.factor)
            if name == "rbf":
                gaussian = tiles.gaussian if tile.itemsize == 8 else tiles.rough_gaussian
                gaussian(tile, rows.squares * (-self.factor / 2), self.across)
            elif name == "poly":
                _raise(tile, self.kernel.coef0, self.kernel.degree)

    def _add_matches(self, points: Points, tile: np.ndarray, amount: float) -> None:
        if self.codes.size:
            tiles.add_matches(tile, points.codes, self.codes, np.array([amount], tile.dtype))

    def _by_differences(self, points: Points, tile: np.ndarray) -> None:
        """Slower, but nothing cancels."""
        from scipy.spatial.distance import cdist

        tile[:] = (points.codes >= 0).sum(axis=1)[:, None] + (self.codes >= 0).sum(axis=0)
        self._add_matches(points, tile, -2)
        tile += cdist(points.dense, self.sample.points.dense, "sqeuclidean")
        np.exp(-self.kernel.gamma * tile, out=tile)


def _raise(tile: Floats, coef0: float, degree: int) -> None:
    """By multiplying, which is many times faster than ``**``."""
    base = tile + coef0
    tile[:] = base if degree else 1
    with np.errstate(over="ignore"):
        for _ in range(degree - 1):
            tile *= base
