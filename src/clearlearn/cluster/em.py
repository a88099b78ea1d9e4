"""Fitting a mixture by expectation-maximisation (Dempster, Laird and Rubin 1977).

The E-step shares each row among the components, and the M-step refits each component to its
shares. EM stops when the mean log-likelihood of a row changes by less than ``tol``.

The likelihood has no maximum: a component on one point makes it infinite. So each covariance has
a floor, which binds only where the data cannot tell the spread (see ``Problem.floors``).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from clearlearn.cluster.assignment import nearest
from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.mixture import Block, Mixture, normalise
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import learn_space, level_counts
from clearlearn.cluster.starts import STARTS, kmeans
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import summed
from clearlearn.core.errors import require
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training

MOST_COVARIANCE_CELLS = 50_000_000
_TRIAL_STEPS, _PATIENCE, _WIDEST_TRIAL = 3, 3, 50
_KEPT_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Fit:
    mixture: Mixture
    within: Floats  # each number's variance inside the starting clusters
    history: tuple[float, ...] = ()  # the mean log-likelihood before each step
    converged: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded rows with weights that count them, and the kind of mixture to fit."""

    schema: Schema
    cloud: Cloud
    full: bool = True
    ridge: Floats | float = 0.0  # added to each variance
    scaled: bool = False  # the numbers are on one scale already
    stream: Stream | None = None  # all the rows, if the cloud only stands for them

    @cached_property
    def pooled(self) -> Mixture:
        """One component with independent columns. Each category has one extra, even row."""
        cloud, counts = self.cloud, level_counts(self.schema)
        shares = [np.empty(0)]
        for j in np.flatnonzero(counts):
            seen = cloud.level_weights(int(j), counts[j])
            shares.append((seen + 1 / counts[j]) / (seen.sum() + 1))
        means, variances = cloud.means[counts == 0], cloud.variances[counts == 0]
        variances = np.where(variances > 0, variances, 1.0)
        return Mixture(
            counts, means, np.ones(1), means[None], variances[None], np.concatenate(shares)[None]
        )

    @cached_property
    def rounding(self) -> Floats:
        """The variance of rounding each number to the least step between its values."""
        rows = self.cloud.matrix[spread_out(len(self.cloud), 2000)]
        steps = np.diff(np.sort(rows.T[self.pooled.numbers].copy(), axis=1))
        least = np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)
        variances = self.pooled.variances[0]
        return np.where(
            least < np.inf,
            np.clip(least**2 / 12, 1e-10 * variances, variances / 12),
            1e-6 * variances,
        )

    def floors(self, sizes: Floats, within: Floats) -> Floats:
        """Components × numbers: the rounding, or more where a component has few rows."""
        needed = len(within) + 1 if self.full else 2
        scarcity = 0.1 * (needed / np.maximum(sizes, needed)) ** 4
        return np.maximum(np.outer(np.maximum(scarcity, 1e-8), within), self.rounding)

    @one_blas_thread()
    def start(self, cloud: Cloud, labels: np.ndarray, k: int) -> Fit:
        """Components at the means of a partition of ``cloud``, with one diagonal covariance."""
        pooled, shares = self.pooled, np.zeros((k, len(cloud)))
        shares[labels, np.arange(len(cloud))] = cloud.weights
        block = pooled.block(cloud.matrix)
        values, missing = block.numbers.values, block.numbers.missing
        sizes = shares.sum(axis=1) + 1e-12
        counts = sizes[:, None] if missing is None else shares @ ~missing.T + 1e-300
        means = shares @ values.T / counts
        squares = np.square(values, out=values) @ cloud.weights - (counts * means**2).sum(axis=0)
        within = np.maximum(squares, 0) / counts.sum(axis=0)
        variances = np.tile(np.maximum(within, self.rounding), (k, 1))
        levels = self._smoothed(_level_counts(block, shares))
        parts = sizes / sizes.sum(), means + pooled.origin, variances, levels
        return self._widened(Fit(Mixture(pooled.counts, pooled.origin, *parts), within))

    def _widened(self, fit: Fit) -> Fit:
        """A fit with diagonal covariances, as the kind that this problem has."""
        if not self.full or fit.mixture.covariances.ndim == 3:
            return fit
        k, width = fit.mixture.means.shape
        require(
            k * width**2 <= MOST_COVARIANCE_CELLS,
            f"Full covariances would hold {k * width**2:,} numbers, and the limit is "
            f'{MOST_COVARIANCE_CELLS:,}. Use covariance_type="diag", or fewer columns.',
        )
        covariances = fit.mixture.covariances[:, :, None] * np.eye(width)
        return replace(fit, mixture=replace(fit.mixture, covariances=covariances))

    def maximised(self, fit: Fit, sizes: Floats, levels: Floats, *moments: Floats) -> Mixture:
        """The M-step."""
        old = fit.mixture
        means, spread = old.means, old.covariances
        if len(old.origin):
            means, spread = old.gaussians.refitted(sizes, moments, self.floors(sizes, fit.within))
            np.einsum("kjj->kj" if self.full else "kj->kj", spread)[:] += self.ridge
        weights = np.maximum(sizes / sizes.sum(), 1e-15)
        return Mixture(
            old.counts, old.origin, weights, means + old.origin, spread, self._smoothed(levels)
        )

    def em(self, fit: Fit, max_iter: int, tol: float, cloud: Cloud | None = None) -> Fit:
        """Run EM on all the rows, or on a sample of them."""
        history, mixture = [], fit.mixture
        whole = self.stream if cloud is None else None
        cloud = cloud or self.cloud
        step = _streamed(whole) if whole else _held(mixture, cloud.matrix, cloud.weights)
        with one_blas_thread():
            for _ in range(max_iter):
                likelihood, sizes, *sums = step(mixture)
                history.append(float(likelihood / sizes.sum()))
                mixture = self.maximised(Fit(mixture, fit.within), sizes, *sums)
                if len(history) > 1 and abs(history[-1] - history[-2]) < tol:
                    return Fit(mixture, fit.within, tuple(history), True)
        return Fit(mixture, fit.within, tuple(history))

    def seeded(self, k: int, random: np.random.Generator, init: str = "kmeans") -> Fit:
        """A start from k-means on scaled columns or, if a few steps show it better, on raw ones."""
        sample = self.cloud.sample(max(k, len(self.pooled.origin)), random)
        space = learn_space(self.schema, sample)
        views = [] if self.scaled or k == 1 else [with_scaling(space, sample, True, False)]
        if not views or (len(self.pooled.origin) > 1 and init == "kmeans"):
            views.append(space)
        partitions = [_partition(view.cloud(sample), k, random, init) for view in views]
        if len(np.unique(partitions[0] * k + partitions[-1])) <= k:  # they are the same
            return self.start(sample, partitions[0], k)
        # Wide covariances are slow, and with few rows they fit any partition.
        narrow = len(self.pooled.origin) <= min(_WIDEST_TRIAL, len(sample) / k / 2)
        judge = self if narrow else replace(self, full=False)
        trials = (judge.em(judge.start(sample, p, k), _TRIAL_STEPS, 0, sample) for p in partitions)
        return self._widened(max(trials, key=lambda fit: fit.history[-1]))

    def log_likelihood(self, mixture: Mixture) -> float:
        return float(mixture.log_densities(self.cloud.matrix) @ self.cloud.weights)

    def thinned(self, most: int) -> "Problem":
        """The same problem on a fixed sample of the rows."""
        rows = spread_out(len(self.cloud), most)
        weights = self.cloud.weights[rows]
        weights = weights / weights.mean() if self.stream else weights
        return replace(self, cloud=Cloud.of(self.cloud.matrix[rows], weights), stream=None)

    def _smoothed(self, counts: Floats) -> Floats:
        """Level probabilities, with one extra row that follows the overall shares."""
        counts = counts + self.pooled.shares
        for span in self.pooled.spans:
            counts[:, span] /= counts[:, span].sum(axis=1, keepdims=True)
        return counts


def _partition(cloud: Cloud, k: int, random: np.random.Generator, init: str) -> Codes:
    if init == "kmeans":
        return kmeans(cloud, k, random, tries=3).labels
    return nearest(cloud, next(STARTS[init](cloud, k, random)))


def expected(mixture: Mixture, block: Block, weights: Floats) -> Summary:
    """The E-step on one block: its log-likelihood, and each component's sums. Blocks add up."""
    logs, work = mixture.log_joint(block)
    shares, densities = normalise(logs)
    shares *= weights
    moments = mixture.gaussians.moments(block.numbers, work, shares)
    return densities @ weights, shares.sum(axis=1), _level_counts(block, shares), *moments


def _held(start: Mixture, matrix: Floats, weights: Floats) -> Callable[[Mixture], Summary]:
    """The E-step on rows in memory. Blocks are made once, if they are small enough to keep."""
    kept: dict[int, Block] = {}

    def on_block(mixture: Mixture, rows: slice) -> Summary:
        block = kept.get(rows.start) or start.block(matrix[rows])
        if rows.stop * matrix.shape[1] <= _KEPT_CELLS:
            kept[rows.start] = block
        return expected(mixture, block, weights[rows])

    cuts = start.cuts(matrix, least=256)  # each block's sums are as large as the covariances
    return lambda mixture: summed(partial(on_block, mixture), cuts)


def _streamed(stream: Stream) -> Callable[[Mixture], Summary]:
    return lambda mixture: stream.summed(partial(_expected_rows, mixture))


def _expected_rows(mixture: Mixture, rows: Training) -> Summary:
    return _held(mixture, rows.data.matrix, rows.weights_or_ones)(mixture)


def choose_components(
    problem: Problem,
    candidates: Iterable[int],
    fit_with: Callable[[int], Fit],
    penalty: float | None = None,
) -> tuple[Fit, dict[int, float]]:
    """The fit with the least −2 log-likelihood + penalty · parameters, and each k's figure.

    The default penalty is BIC's. The search ends after three sizes that bring no gain.
    """
    penalty = penalty or float(np.log(max(2, problem.cloud.weights.sum())))
    scores: dict[int, float] = {}
    for k in candidates:
        if scores and 2 * k > len(problem.cloud):
            break
        fit = fit_with(k)
        scores[k] = penalty * fit.mixture.n_parameters - 2 * problem.log_likelihood(fit.mixture)
        if scores[k] < min(list(scores.values())[:-1], default=np.inf):
            best, misses = fit, 0
        elif (misses := misses + 1) == _PATIENCE:
            break
    return best, scores


def rough_mixture(
    problem: Problem,
    candidates: Iterable[int],
    random: np.random.Generator,
    penalty: float | None = None,
) -> Fit:
    """A quick choice and fit, for where the density matters and its components do not."""
    tol = 1e-3 * max(3, len(problem.pooled.counts) / 2)
    return choose_components(
        problem,
        candidates,
        lambda k: problem.em(problem.seeded(k, random), 25, tol),
        penalty,
    )[0]


def _level_counts(block: Block, shares: Floats) -> Floats:
    return (shares @ block.indicators)[:, :-1] if len(block.codes) else np.zeros((len(shares), 0))
