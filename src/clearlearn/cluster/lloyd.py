"""k-means: minimise Σ weight · |row − its centre|², over the cells that are present.

Lloyd's algorithm gives each row to its nearest centre, then moves each centre to the mean of its
rows. Neither step raises the objective. It stops when no row moves, or when the centres' squared
moves add up to less than ``tol`` times the mean variance of the coordinates.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.distances import AT_ONCE, LANES, QUEUE
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks, summed

_MOST_BLOCKS, _BLOCK_CELLS = 16, 2**18
_SAMPLE, _SAMPLE_PER_CLUSTER = 2048, 32
_CHEAP, _WORTH_THREADS = 3_000_000, 200_000  # in rows × coordinates × clusters
_MOST_LABELS = 2_000_000


def blocks_of(points: Floats) -> list[slice]:
    """Few and large, since most rows of a block are skipped in most steps."""
    n, width = points.shape
    return row_blocks(n, max(_BLOCK_CELLS // (width + 8), n // _MOST_BLOCKS + 1))


def frozen(points: Floats) -> Floats:
    """The one layout that the kernels are compiled for: by rows, and read-only."""
    view = np.ascontiguousarray(points).view()
    view.setflags(write=False)
    return view


@dataclass(frozen=True, eq=False)
class Cloud:
    """Weighted points, with each coordinate's mean and variance. A gap is NaN."""

    points: Floats
    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats | None = None) -> "Cloud":
        points, mass = frozen(points), np.ones(len(points)) if weights is None else weights
        origin = points[0].copy()  # a value from the column, so that an offset cancels exactly
        for j in np.flatnonzero(np.isnan(origin)):
            origin[j] = np.nan_to_num(np.fmin.reduce(points[:, j]))

        def summarise(rows: slice) -> tuple[Floats]:
            sums = np.zeros((3, len(origin)))
            distances.census(points[rows], mass[rows], origin, sums)
            return (sums,)

        with np.errstate(invalid="ignore", over="ignore"):
            (sums,) = summed(summarise, blocks_of(points))
            first, second = sums[1:] / np.where(sums[0] > 0, sums[0], 1)
            variances = np.where(np.isinf(origin), np.inf, np.maximum(second - first**2, 0))
            return cls(points, mass, origin + first, variances)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def variance(self) -> float:
        return float(self.variances.mean())

    @cached_property
    def filled_columns(self) -> Floats:
        """Coordinates × rows, with lines of zeros up to a multiple of four."""
        columns = np.zeros((-(-len(self.means) // 4) * 4, len(self)))
        columns[: len(self.means)] = self.filled(slice(None)).T
        return columns

    def extremes(self) -> tuple[Floats, Floats]:
        return np.fmin.reduce(self.points), np.fmax.reduce(self.points)

    def level_weights(self, column: int, count: int) -> Floats:
        """The weight of each of a category's levels."""
        known = ~np.isnan(self.points[:, column])
        codes = self.points[known, column].astype(int)
        return np.bincount(codes, self.weights[known], count).astype(np.float64)

    def filled(self, rows: Indices | slice) -> Floats:
        return np.where(np.isnan(self.points[rows]), self.means, self.points[rows])

    def costs(self, centres: Floats, labels: Codes) -> Floats:
        """Each row's weighted squared distance to its centre."""
        out = np.empty(len(self))
        parallel_map(
            lambda rows: distances.own_distances(
                self.points[rows], centres, labels[rows], out[rows]
            ),
            blocks_of(self.points),
        )
        return np.multiply(out, self.weights, out=out)

    def sample(self, k: int, random: np.random.Generator) -> "Cloud":
        """A weighted sample with about the same objective, for any k centres.

        Half of the chance goes by distance from the mean, so a small far cluster is not missed
        (the lightweight coreset of Bachem, Lucic and Krause 2018).
        """
        size = max(
            _SAMPLE, _SAMPLE_PER_CLUSTER * k, min(4 * _SAMPLE_PER_CLUSTER * k, len(self) // 50)
        )
        if len(self) <= 1.5 * size:
            return self
        far = self.costs(self.means[None], np.zeros(len(self), np.int32))
        chance = self.weights / self.weights.sum() + far / (far.sum() or 1)
        ends = np.cumsum(chance)
        draws = (np.arange(size) + random.random(size)) * (ends[-1] / size)
        rows = np.searchsorted(ends[:-1], draws)
        weights = self.weights[rows] / chance[rows] * (ends[-1] / size)
        return Cloud(frozen(self.points[rows]), weights, self.means, self.variances)


@dataclass(frozen=True, eq=False)
class Partition:
    centres: Floats
    labels: Codes  # each row's nearest centre
    inertia: float
    steps: int
    converged: bool


class Assignment:
    """Centres, with each row's nearest one and each cluster's sums kept up to date."""

    def __init__(self, cloud: Cloud, centres: Floats, keep_sums: bool = True) -> None:
        k, width = centres.shape
        self.cloud, self.blocks = cloud, blocks_of(cloud.points)
        self.centres, self.unit = np.array(centres, order="C"), (cloud.variance or 1) ** -0.5
        self.labels, self.slack = np.full(len(cloud), -1, np.int32), np.zeros(len(cloud))
        self.totals, self.wear = np.zeros((k, 2 * width + 2)), np.zeros(k + 1)
        self.packed = np.zeros((-(-k // AT_ONCE), width + 1, AT_ONCE), np.float32)
        self.packed[:, width] = np.inf  # the places past k are never the nearest
        self.summed_shape = (k if keep_sums else 0, 2 * width + 2)
        self.move_centres()

    def reassign(self) -> int:
        """Give each row to its nearest centre. Returns how many rows moved."""
        moved, change = summed(self._reassign_block, self.blocks)
        if len(change):
            self.totals += change
        return moved

    def move_centres(self) -> tuple[float, int]:
        """Move each centre to its rows' mean. Returns the squared moves, and how many are empty."""
        return distances.move(
            self.totals, self.cloud.means, self.unit, self.centres, self.packed, self.wear
        )

    def inertia(self) -> float:
        return float(self.cloud.costs(self.centres, self.labels).sum())

    def refill(self) -> bool:
        """Restart from centres in which each empty one sits on a badly served row, if any is."""
        costs = self.cloud.costs(self.centres, self.labels) / self.cloud.weights
        empty = np.flatnonzero(self.totals[:, -1] == 0)
        rows = np.argsort(-costs, kind="stable")[: len(empty)]
        rounding = 1e-26 * (self.cloud.variances.sum() + (self.cloud.means**2).sum() * 1e-4)
        rows = rows[costs[rows] > rounding]
        if len(rows):
            self.centres[empty[: len(rows)]] = self.cloud.filled(rows)
            self.labels[:], self.slack[:], self.totals[:] = -1, 0, 0
            self.move_centres()
        return bool(len(rows))

    def _reassign_block(self, rows: slice) -> tuple[int, Floats]:
        cloud, change = self.cloud, np.zeros(self.summed_shape)
        moved = distances.reassign(
            cloud.points[rows], cloud.weights[rows], cloud.means, self.unit, self.centres,
            self.packed, self.wear, self.labels[rows], self.slack[rows], change,
            np.empty(QUEUE + LANES, np.int64), np.empty((len(cloud.means) + 4, LANES), np.float32),
        )  # fmt: skip
        return moved, change


def lloyd(cloud: Cloud, start: Floats, max_iter: int = 300, tol: float = 1e-4) -> Partition:
    """Lloyd's algorithm from the given centres."""
    return iterate(Assignment(cloud, start), max_iter, tol)


def iterate(state: Assignment, max_iter: int, tol: float) -> Partition:
    cloud, steps, converged = state.cloud, 0, False
    state.reassign()
    while steps < max_iter and not converged:
        moves, empty = state.move_centres()
        refilled = empty and state.refill()
        moved = state.reassign()
        steps += 1
        converged = not refilled and (not moved or moves <= tol * cloud.variance)
    return Partition(state.centres, state.labels, state.inertia(), steps, converged)


def nearest(points: Floats, centres: Floats) -> Codes:
    """Each point's nearest centre, the first of any that tie."""
    middle = centres.sum(axis=0) / len(centres)
    spread = ((centres - middle) ** 2).sum(axis=0)
    state = Assignment(Cloud(frozen(points), np.empty(0), middle, spread), centres, False)
    state.reassign()
    return state.labels


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """Points × centres."""
    points, out = frozen(points), np.empty((len(points), len(centres)))
    parallel_map(
        lambda rows: distances.all_distances(points[rows], centres, out[rows]), blocks_of(points)
    )
    return out


def plus_plus(cloud: Cloud, k: int, random: np.random.Generator) -> Floats:
    """Starting centres that are spread out: see ``distances.plus_plus``."""
    trials = 2 + int(np.log(k))
    work, chosen = np.zeros((trials + 2, len(cloud))), np.zeros(k + trials, np.int64)
    distances.plus_plus(
        cloud.filled_columns, cloud.weights, random.random((k, trials)), chosen, work
    )
    return cloud.filled_columns[: len(cloud.means), chosen[:k]].T


def random_rows(cloud: Cloud, k: int, random: np.random.Generator) -> Floats:
    """Starting centres that are k rows, drawn by weight."""
    return cloud.filled(random.choice(len(cloud), k, False, cloud.weights / cloud.weights.sum()))


STARTS = {"k-means++": plus_plus, "random": random_rows}


def kmeans(
    cloud: Cloud,
    k: int,
    random: np.random.Generator,
    n_init: int | None = None,
    init: str = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-4,
    tries: int = 10,
) -> Partition:
    """The best of ``n_init`` runs. With None, up to ``tries`` on a sample supply the one start."""
    sample = cloud.sample(k, random)
    ground, work = sample if n_init is None else cloud, sample.points.size * k
    affordable = max(_CHEAP // work, len(cloud) // (2 * len(sample)), 3 if k <= 20 else 1)
    runs = n_init or min(tries, affordable)

    def run(random: np.random.Generator) -> Partition:
        return lloyd(ground, STARTS[init](sample, k, random), max_iter, tol)

    if work > _WORTH_THREADS and runs * len(ground) < _MOST_LABELS:
        fits: Iterable[Partition] = parallel_map(run, random.spawn(runs))
    else:
        fits = map(run, [random] * runs)
    best = min(fits, key=lambda fit: fit.inertia)
    return best if ground is cloud else lloyd(cloud, best.centres, max_iter, tol)
