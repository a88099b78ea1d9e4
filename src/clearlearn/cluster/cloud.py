"""Weighted points with their moments: what k-means and EM are given. A gap is NaN."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.distances import Recipe
from clearlearn.core import gate
from clearlearn.core.arrays import Codes, Floats, Indices, read_only
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.errors import InputError
from clearlearn.core.kernel import kernel
from clearlearn.core.schema import Encoded
from clearlearn.probability.moments import Moments

_BLOCK_CELLS, _LEAST_ROWS = 2**19, 32
_SAMPLE, _SAMPLE_PER_CLUSTER = 2048, 32
_TOO_LARGE = 1e290  # a variance


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of a matrix or, with a recipe, points that are made from them when asked for.

    A category has a coordinate for each level, so all the points at once may not fit in memory.
    """

    matrix: Floats
    recipe: Recipe | None

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Indices | slice) -> Floats:
        part = frozen(self.matrix[rows])
        if not self.recipe:
            return part
        out = np.empty((len(part), self.width))
        distances.expand(part, self.recipe, out)
        return frozen(out)

    @property
    def width(self) -> int:
        return len(self.recipe.sources) if self.recipe else self.matrix.shape[1]

    @cached_property
    def blocks(self) -> list[slice]:
        return blocks_of(len(self), self.width)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether enough rows seem to have one for it to matter for speed."""
        gaps = np.isnan(self.matrix[:: len(self) // 32 + 1])
        return bool(np.count_nonzero(gaps) > len(gaps) / 6)

    def squared_distances(self, centres: Floats) -> Floats:
        """Points × centres."""
        centres, out = np.array(centres, order="C"), np.empty((len(self), len(centres)))
        parallel_map(lambda b: distances.all_distances(self[b], centres, out[b]), self.blocks)
        return out

    def own_distances(self, centres: Floats, labels: Codes) -> Floats:
        """Each point's squared distance to its own centre."""
        centres, out = np.array(centres, order="C"), np.empty(len(self))
        parallel_map(
            lambda b: distances.own_distances(self[b], centres, labels[b], out[b]), self.blocks
        )
        return out


@dataclass(frozen=True, eq=False)
class Cloud(Points):
    """``moments`` are of the whole table, even where the points are a sample of it."""

    weights: Floats
    moments: Moments

    @classmethod
    def of(
        cls, matrix: Floats, weights: Floats | None = None, recipe: Recipe | None = None
    ) -> "Cloud":
        points, mass = Points(matrix, recipe), np.ones(len(matrix)) if weights is None else weights

        def summarise(rows: slice) -> tuple[Moments]:
            first, *sums = np.zeros((4, points.width))
            _moments(points[rows], mass[rows], first, *sums)
            return (Moments(*sums),)

        return cls(matrix, recipe, mass, *summed(summarise, points.blocks))

    @property
    def means(self) -> Floats:
        return self.moments.mean

    @cached_property
    def variances(self) -> Floats:
        return self.moments.variance

    @cached_property
    def variance(self) -> float:
        return float(self.variances.sum() / self.width)

    def extremes(self) -> tuple[Floats, Floats]:
        """Of each column of the matrix."""
        return np.fmin.reduce(self.matrix), np.fmax.reduce(self.matrix)

    def filled(self, rows: Indices | slice) -> Floats:
        """Some points, with the mean in each gap."""
        gaps = np.isnan(points := self[rows])
        return np.where(gaps, self.means, points) if gaps.any() else points

    def level_weights(self, column: int, count: int) -> Floats:
        """The weight of each of a category's levels."""
        codes = np.fmin(self.matrix[:, column], count).astype(np.int64)
        return np.bincount(codes, self.weights, count + 1)[:-1].astype(np.float64)

    def sample(self, k: int, random: np.random.Generator) -> "Cloud":
        """A weighted sample with about the same objective, for any k centres.

        Half of the chance goes by distance from the mean, so a small far cluster is not missed
        (the lightweight coreset of Bachem, Lucic and Krause 2018).
        """
        least = _SAMPLE_PER_CLUSTER * k
        size = max(_SAMPLE, least, min(4 * least, len(self) // 50))
        if len(self) <= 1.5 * size:
            return self
        far = self.own_distances(self.means[None], np.zeros(len(self), np.int32))
        far *= 1 / (np.einsum("i,i", far, self.weights) or 1)
        far += 1 / self.weights.sum()  # now the chance of each unit of weight
        ends = np.cumsum(far * self.weights)
        step = ends[-1] / size
        rows = np.searchsorted(ends[:-1], (np.arange(size) + random.random(size)) * step)
        return self.subset(rows, step / far[rows])

    def subset(self, rows: Indices, weights: Floats) -> "Cloud":
        return Cloud(self[rows], None, weights, self.moments)


def measured(data: Encoded, weights: Floats | None) -> Cloud:
    """The encoded matrix with its moments. Values with no finite square are refused."""
    with np.errstate(invalid="ignore", over="ignore"):
        cloud = Cloud.of(data.matrix, weights)
    if not (fine := cloud.variances < _TOO_LARGE).all():
        gate.refuse_infinite(data)
        name = data.schema.features[fine.argmin()].name
        raise InputError(f"Column {name!r} holds numbers too large to square. Rescale it.")
    return cloud


def blocks_of(n_rows: int, width: int, least: int = _LEAST_ROWS) -> list[slice]:
    """One block or an even number of them, so that two threads finish together."""
    count = -(-n_rows // max(least, _BLOCK_CELLS // (width + 8)))
    return row_blocks(n_rows, -(-n_rows // (count + count % 2)) if count > 1 else n_rows)


def frozen(matrix: Floats) -> Floats:
    """The one layout that the kernels are compiled for: by rows, and read-only."""
    if matrix.flags.c_contiguous:
        return read_only(matrix)
    out = np.empty(matrix.shape)
    blocks = blocks_of(len(out), 4 * out[0].size)
    parallel_map(lambda rows: np.copyto(out[rows], matrix[rows]), blocks)
    return read_only(out)


def spread_out(n_rows: int, most: int) -> np.ndarray | slice:
    """A fixed sample of rows, one from each stretch, that no period in the table can bias."""
    if n_rows <= most:
        return slice(None)
    edges = np.arange(most + 1) * n_rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


@kernel()
def _moments(
    points: Floats, weights: Floats, first: Floats, weight: Floats, mean: Floats, squares: Floats
) -> None:
    """Sums are about each column's first known value, so that an offset cancels exactly."""
    (n, width), complete = points.shape, 0.0
    for j in range(width):
        i = 0
        while i + 1 < n and np.isnan(points[i, j]):
            i += 1
        first[j], squares[j] = points[i, j], np.inf if np.isinf(points[i, j]) else 0.0
    for i in range(n):
        point, whole, gaps = points[i], weights[i], 0
        for j in range(width):
            step = point[j] - first[j]
            step, gaps = step if step == step else 0.0, gaps + (step != step)
            mean[j] += whole * step
            squares[j] += whole * step * step
        for j in range(width if gaps else 0):
            weight[j] += whole if point[j] == point[j] else 0.0
        complete += 0.0 if gaps else whole
    for j in range(width):
        weight[j] += complete
        if weight[j] > 0:
            squares[j] = abs(squares[j] - mean[j] * (mean[j] / weight[j]))
            mean[j] = first[j] + mean[j] / weight[j]
