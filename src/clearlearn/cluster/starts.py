"""Where k-means starts. It finds only a local optimum, so the best of several runs is kept."""

from collections.abc import Callable
from itertools import chain
from operator import attrgetter

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.assignment import assignment_of, loaded, screened, singles
from clearlearn.cluster.cloud import Cloud
from clearlearn.cluster.distances import GROUP, Singles
from clearlearn.cluster.lloyd import Partition, lloyd
from clearlearn.cluster.sparse import SparseCloud
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel

_CHEAP, _WORTH_THREADS = 6_000_000, 100_000  # in rows × coordinates × clusters
_SAMPLE_TOL = 0.01  # a sample's centres are off by more than this anyway
_SHARED_ROWS = range(300, 200_000)  # fewer take too few steps; with more, threads share each run
_BATCH_CELLS = 50_000  # of the starts that are drawn together
_INERTIA = attrgetter("inertia")


def plus_plus(cloud: Cloud, k: int, runs: int, random: np.random.Generator) -> Floats:
    """Runs × k starting centres, by greedy k-means++ (Arthur and Vassilvitskii 2007).

    Each centre is the best of a few rows, drawn in proportion to their squared distance from the
    centres so far. The runs go in step, to share the cost of each call.
    """
    count = GROUP if k < 20 else 2 * GROUP
    weights = (cloud.weights / cloud.weights.max()).astype(np.float32)
    measure = _measurer(cloud, runs * count)
    nearest, ends = np.full((runs, len(cloud)), np.inf, np.float32), np.cumsum(cloud.weights)
    trials = np.searchsorted(ends[:-1], random.random(runs) * ends[-1], "right").repeat(count)
    chosen = np.empty((k, runs), np.int64)
    for centres, draws in zip(chosen, random.random((k, runs, count)), strict=True):
        _keep_and_draw(measure(trials), weights, draws, nearest, ends, trials, centres)
    return cloud.filled(chosen.T.ravel()).reshape(runs, k, -1)


def _measurer(cloud: Cloud, count: int) -> Callable[[Indices], Singles]:
    """From so many rows, their squared distances to every row, in units that suit float32."""
    if isinstance(cloud, SparseCloud):
        scale = 1 / (cloud.variance or 1)
        return lambda rows: np.array(
            cloud.squared_distances(cloud[rows]).T * scale, np.float32, order="C"
        )
    trials = screened(np.zeros((count, cloud.width)), cloud.means, cloud.variance, cloud.has_gaps)
    ready = loaded(points := cloud[:], trials)
    squares = singles(count, len(ready.norms))

    def measure(rows: Indices) -> Singles:
        distances.rough_distances(points, ready, rows, trials, squares)
        return squares

    return measure


def random_rows(cloud: Cloud, k: int, runs: int, random: np.random.Generator) -> Floats:
    """Runs × k starting centres that are rows, drawn by weight."""
    chances = cloud.weights / cloud.weights.sum()
    return np.array(
        [cloud.filled(random.choice(len(cloud), k, False, chances)) for _ in range(runs)]
    )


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
        batches = row_blocks(count, _BATCH_CELLS // (GROUP * len(sample) + k * cloud.width))
        starts = chain.from_iterable(
            STARTS[init](sample, k, b.stop - b.start, random) for b in batches
        )
        return min((lloyd(state.restart(start), *stop) for start in starts), key=_INERTIA)

    if runs > 1 and _work(sample, k) > _WORTH_THREADS and len(ground) in _SHARED_ROWS:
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
    if not isinstance(cloud, SparseCloud):  # each of whose steps costs more in Python
        cheap = min(_CHEAP // work, (4 if work > _WORTH_THREADS else 6) + len(cloud) // 500)
    return max(cheap, len(cloud) // (2 * len(sample)), 2 if k <= 20 else 1)


@kernel(reorder_sums=True)
def _keep_and_draw(
    squares: Singles,
    weights: Singles,
    draws: Floats,
    nearest: Singles,
    ends: Floats,
    trials: Indices,
    kept: Indices,
) -> None:
    """In each run, keep the trial that leaves the least objective, and draw the next trials."""
    n, count = len(weights), draws.shape[1]
    for run, own in enumerate(nearest):
        least, best, total = np.float32(np.inf), run * count, 0.0
        for t in range(run * count, (run + 1) * count):
            cost = np.float32(0)
            for i in range(n):
                cost += weights[i] * (squares[t, i] if squares[t, i] < own[i] else own[i])
            least, best = (cost, t) if cost < least else (least, best)
        for i in range(n):
            own[i] = min(own[i], squares[best, i])
            ends[i] = total = total + weights[i] * own[i]
        kept[run] = trials[best]
        for t, draw in enumerate(draws[run]):
            low, high = 0, n - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if ends[middle] <= draw * total else (low, middle)
            trials[run * count + t] = low
