"""Where k-means starts. It finds only a local optimum, so the best of several runs is kept."""

from collections.abc import Iterator
from itertools import islice, repeat
from operator import attrgetter

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.assignment import assignment_of, screened, singles, tile_of
from clearlearn.cluster.cloud import Cloud
from clearlearn.cluster.distances import GROUP
from clearlearn.cluster.lloyd import Partition, lloyd
from clearlearn.cluster.sparse import SparseCloud
from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map

_CHEAP, _WORTH_THREADS = 6_000_000, 100_000  # in rows × coordinates × clusters
_SAMPLE_TOL = 0.01  # a sample's centres are off by more than this anyway
_MOST_SHARED_ROWS = 200_000  # with more rows, the threads share each run instead
_INERTIA = attrgetter("inertia")


def plus_plus(cloud: Cloud, k: int, random: np.random.Generator) -> Iterator[Floats]:
    """Sets of starting centres, by greedy k-means++ (Arthur and Vassilvitskii 2007).

    Each centre is the best of a few rows, drawn in proportion to their squared distance from the
    centres so far.
    """
    count = GROUP if k < 20 else 2 * GROUP
    draws = (random.random((k, count)) for _ in repeat(None))
    if isinstance(cloud, SparseCloud):
        return (_sparse_plus_plus(cloud, uniform) for uniform in draws)
    trials = screened(np.zeros((count, cloud.width)), cloud.means, cloud.variance, cloud.has_gaps)
    points, tile = cloud[:], tile_of(len(cloud), trials)
    room = np.empty((2, len(cloud))), singles(count, len(tile.rows))

    def start(uniform: Floats) -> Floats:
        centres = np.empty((k, cloud.width))
        distances.plus_plus(points, cloud.weights, uniform, trials, tile, *room, centres)
        return centres

    return map(start, draws)


def _sparse_plus_plus(cloud: Cloud, draws: Floats) -> Floats:
    nearest, chances, centres = np.full((len(cloud), 1), np.inf), cloud.weights, []
    for uniform in (draws[0, :1], *draws[1:]):
        ends = np.cumsum(chances)
        trials = cloud[np.searchsorted(ends[:-1], uniform * ends[-1], "right")]
        squares = np.minimum(cloud.squared_distances(trials), nearest)
        best = np.einsum("i,ij->j", cloud.weights, squares).argmin()
        nearest, chances = squares[:, [best]], cloud.weights * squares[:, best]
        centres.append(trials[best])
    return np.array(centres)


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
    ground = sample if n_init is None else cloud
    runs = n_init or min(tries, _affordable_runs(cloud, sample, k))
    stop = max_iter, tol if ground is cloud else max(tol, _SAMPLE_TOL)

    def best_of(count: int, random: np.random.Generator) -> Partition:
        state = assignment_of(ground, np.zeros((k, cloud.width)))
        starts = islice(STARTS[init](sample, k, random), count)
        return min((lloyd(state.restart(start), *stop) for start in starts), key=_INERTIA)

    if runs > 1 and _work(sample, k) > _WORTH_THREADS and len(ground) < _MOST_SHARED_ROWS:
        counts = [len(part) for part in np.array_split(range(runs), 2 if runs < 12 else 4)]
        teams = list(zip(counts, random.spawn(len(counts)), strict=True))
        best = min(parallel_map(lambda team: best_of(*team), teams), key=_INERTIA)
    else:
        best = best_of(runs, random)
    return best if ground is cloud else lloyd(assignment_of(cloud, best.centres), max_iter, tol)


def _work(cloud: Cloud, k: int) -> int:
    return k * (cloud.matrix.nnz if isinstance(cloud, SparseCloud) else len(cloud) * cloud.width)


def _affordable_runs(cloud: Cloud, sample: Cloud, k: int) -> int:
    """As many as take about the time of one plain run on all the rows."""
    work, cheap = _work(sample, k), 0
    if not isinstance(cloud, SparseCloud):  # whose starts are not compiled, so none is cheap
        cheap = min(_CHEAP // work, (4 if work > _WORTH_THREADS else 6) + len(cloud) // 500)
    return max(cheap, len(cloud) // (2 * len(sample)), 2 if k <= 20 else 1)
