"""k-means: minimise Σ weight · |row − its centre|², over the cells that are present.

Lloyd's algorithm gives each row to its nearest centre, then moves each centre to the mean of its
rows. Neither step raises the objective. It stops when no row moves, or when the centres' squared
moves add up to less than ``tol`` times the mean variance of the coordinates.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.assignment import Assignment, nearest, screened, singles, tile_of
from clearlearn.cluster.cloud import Cloud, Points
from clearlearn.cluster.distances import GROUP
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blocks import parallel_map

_CHEAP, _WORTH_THREADS = 6_000_000, 200_000  # in rows × coordinates × clusters
_SMALL_TABLE_RUNS = 6
_SAMPLE_TOL = 0.01  # a sample's centres are off by more than this anyway
_TEAMS, _MOST_SHARED_ROWS = 4, 200_000  # with more rows, the threads share each run instead
_INERTIA = attrgetter("inertia")


@dataclass(frozen=True, eq=False)
class Partition:
    centres: Floats
    labels: Codes  # each row's nearest centre
    tied: Indices  # the rows that may be as near to another
    inertia: float
    steps: int


def lloyd(state: Assignment, max_iter: int = 300, tol: float = 1e-4) -> Partition:
    """Lloyd's algorithm, from the centres that ``state`` holds."""
    steps, converged = 0, False
    state.reassign()
    while steps < max_iter and not converged:
        moves, empty = state.move_centres()
        refilled = empty and state.refill()
        moved = state.reassign()
        steps += 1
        converged = not refilled and (not moved or moves <= tol * state.cloud.variance)
    tied = (state.slack <= 0).nonzero()[0]
    return Partition(state.centres.copy(), state.labels.copy(), tied, state.inertia(), steps)


def plus_plus(cloud: Cloud, k: int, random: np.random.Generator) -> Iterator[Floats]:
    """Sets of starting centres, by greedy k-means++ (Arthur and Vassilvitskii 2007).

    Each centre is the best of a few rows, drawn in proportion to their squared distance from the
    centres so far.
    """
    count = GROUP if k < 20 else 2 * GROUP
    trials = screened(np.zeros((count, cloud.width)), cloud.means, cloud.variance, cloud.has_gaps)
    points, tile = cloud[:], tile_of(len(cloud), trials)
    room = np.empty((2, len(cloud))), singles(count, len(tile.rows))
    while True:
        centres, draws = np.empty((k, cloud.width)), random.random((k, count))
        distances.plus_plus(points, cloud.weights, draws, trials, tile, *room, centres)
        yield centres


def random_rows(cloud: Cloud, k: int, random: np.random.Generator) -> Iterator[Floats]:
    """Sets of starting centres that are k rows, drawn by weight."""
    while True:
        yield cloud.filled(random.choice(len(cloud), k, False, cloud.weights / cloud.weights.sum()))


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
    ground, work = sample if n_init is None else cloud, len(sample) * sample.width * k
    affordable = max(_CHEAP // work, len(cloud) // (2 * len(sample)), 2 if k <= 20 else 1)
    runs = n_init or min(tries, affordable, _SMALL_TABLE_RUNS + len(cloud) // 500)
    stop = max_iter, tol if ground is cloud else max(tol, _SAMPLE_TOL)

    def best_of(count: int, random: np.random.Generator) -> Partition:
        starts, state = (
            STARTS[init](sample, k, random),
            Assignment(ground, np.zeros((k, cloud.width))),
        )
        fits = (lloyd(state.restart(start), *stop) for start in islice(starts, count))
        return min(fits, key=_INERTIA)

    if runs > 1 and work > _WORTH_THREADS and len(ground) < _MOST_SHARED_ROWS:
        counts = [len(range(i, runs, _TEAMS)) for i in range(min(runs, _TEAMS))]
        teams = list(zip(counts, random.spawn(len(counts)), strict=True))
        best = min(parallel_map(lambda team: best_of(*team), teams), key=_INERTIA)
    else:
        best = best_of(runs, random)
    return best if ground is cloud else lloyd(Assignment(cloud, best.centres), max_iter, tol)


def renumbered(cloud: Cloud, found: Partition, order: Indices) -> Partition:
    """The clusters in another order. A tie still goes to the first."""
    centres, labels = found.centres[order], np.argsort(order).astype(np.int32)[found.labels]
    if len(found.tied):
        labels[found.tied] = nearest(Points(cloud.matrix[found.tied], cloud.recipe), centres)
    return replace(found, centres=centres, labels=labels)
