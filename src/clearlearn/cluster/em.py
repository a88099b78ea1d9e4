"""Fitting a mixture by expectation-maximisation (Dempster, Laird and Rubin 1977).

The E-step shares each row among the components, and the M-step refits each component to its
shares. EM stops when the mean log-likelihood of a row changes by less than ``tol``.

Where components overlap or cells are missing, EM creeps along one direction for hundreds of steps.
Momentum (Polyak 1964) shortens that. A step that it makes worse is taken back, and only a plain
step can end the run.

The likelihood has no maximum: a component on one point makes it infinite. So each covariance has
a floor, which binds only where the data cannot tell the spread (see ``Problem.floors``). Where
gaps hide how the columns vary together, a prior stands in (see ``Problem.imagined_rows``).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from clearlearn.cluster.assignment import nearest
from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.gaussians import Full
from clearlearn.cluster.mixture import Block, Mixture, Rows, normalise
from clearlearn.cluster.scaling import with_scaling
from clearlearn.cluster.space import learn_space, level_counts
from clearlearn.cluster.starts import STARTS, kmeans
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.errors import require
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training

MOST_COVARIANCE_CELLS = 50_000_000
_TRIAL_STEPS, _PATIENCE, _WIDEST_TRIAL = 3, 3, 50
_GLIMPSE = 2000  # rows
_CREEPING = 0.5  # a step's gain, over that of the step before
_MOST_MOMENTUM = 0.85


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
    def rows(self) -> Rows:
        return Rows(self.cloud.matrix, self.cloud.weights)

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
        parts = np.ones(1), means[None], variances[None], np.concatenate(shares)[None]
        known = np.count_nonzero(~np.isnan(self.ordered), axis=1)
        medians = self.ordered[np.arange(len(known)), known // 2]  # a wild value moves the mean
        return Mixture(counts, np.where(known, medians, means), *parts)

    @cached_property
    def glimpsed(self) -> np.ndarray | slice:
        return spread_out(len(self.cloud), _GLIMPSE)

    @cached_property
    def glimpse(self) -> Floats:
        """Numbers × some of the rows."""
        return self.cloud.matrix[self.glimpsed].T[level_counts(self.schema) == 0]

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(np.ascontiguousarray(self.glimpse), axis=1)

    @cached_property
    def rounding(self) -> Floats:
        """The variance of rounding each number to the least step between its values."""
        steps, variances = np.diff(self.ordered), self.pooled.variances[0]
        real = steps > 1e-15 * abs(self.ordered[:, 1:])  # 0.1 + 0.2 is 0.3
        least = steps.min(axis=1, initial=np.inf, where=real)
        rounding = np.clip(least**2 / 12, 1e-100 * variances, variances / 12)
        return np.where(least < np.inf, rounding, 1e-6 * variances)

    @cached_property
    def paired(self) -> Floats:
        """For each number, the share of rows that have it and a typical other one."""
        known, weights = ~np.isnan(self.glimpse), self.cloud.weights[self.glimpsed]
        others = (known.sum(axis=0) - 1) / (len(known) - 1) if self.full and len(known) > 1 else 1
        return 1 - (1 - known * others) @ weights / weights.sum()  # exactly 1 with no gaps

    def floors(self, sizes: Floats, within: Floats) -> Floats:
        """Components × numbers: the rounding, or more where a component has few rows."""
        needed = len(within) + 1 if self.full else 2
        scarcity = 0.1 * (needed / np.maximum(sizes[:, None] * self.paired, needed)) ** 4
        return np.maximum(np.maximum(scarcity, 1e-8) * within, self.rounding)

    @one_blas_thread()
    def start(self, cloud: Cloud, labels: np.ndarray, k: int) -> Fit:
        """Components at the means of a partition of ``cloud``, with one diagonal covariance."""
        pooled, shares = self.pooled, np.zeros((k, len(cloud)))
        shares[labels, np.arange(len(cloud))] = cloud.weights
        block = pooled.block(cloud.matrix)
        values, missing = block.numbers.values, block.numbers.missing
        sizes = np.maximum(shares.sum(axis=1), 1e-12)
        counts = sizes[:, None] if missing is None else shares @ ~missing.T + 1e-300
        means = shares @ values.T / counts
        values -= means.T.take(labels, axis=1) * (missing is None or ~missing)
        within = np.square(values, out=values) @ cloud.weights / counts.sum(axis=0)
        within = np.maximum(within, self.rounding)
        levels = self._smoothed(block.level_counts(shares))
        parts = sizes / sizes.sum(), means + pooled.origin, np.tile(within, (k, 1)), levels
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

    def imagined_rows(self, sizes: Floats) -> float:
        """Rows of independent columns that each component is given: an inverse-Wishart prior.

        There are none while a component has each pair of columns in two rows for every column.
        """
        if not self.full or len(self.paired) < 2:
            return 0.0
        paired = self.paired.sum() / len(self.paired)
        return (1 - paired) * max(0, len(self.paired) + 1 - paired * sizes.sum() / len(sizes) / 2)

    def expectation(self, fit: Fit, rows: Rows | Stream) -> tuple[float, Summary]:
        """The E-step: the mean log-likelihood, less any prior's penalty, and the sums."""
        mixture = fit.mixture
        if isinstance(rows, Rows):
            likelihood, *sums = rows.summed(mixture, partial(expected, mixture))
        else:
            likelihood, *sums = rows.summed(partial(_expected_rows, mixture))
        if imagined := self.imagined_rows(sums[0]):
            likelihood -= imagined * cast(Full, mixture.gaussians).divergence(fit.within)
        return float(likelihood / sums[0].sum()), tuple(sums)

    def maximised(self, fit: Fit, sums: Summary, before: Mixture, momentum: float) -> Mixture:
        """The M-step. With momentum it also repeats that share of the move from ``before``."""
        old, (sizes, levels, first, second) = fit.mixture, sums
        means, spread, weights = old.means, old.covariances, sizes
        counted = sizes + (imagined := self.imagined_rows(sizes))
        if imagined:
            second = second + np.diag(imagined * fit.within)
        if momentum:
            weights = sizes * (old.weights / before.weights) ** momentum
        if len(old.origin):
            if momentum:
                first = first + (momentum * counted * (means - before.means).T).T
                second = second + (momentum * counted * (spread - before.covariances).T).T
            floors = self.floors(sizes, fit.within)
            means, spread = old.gaussians.refitted(counted, (first, second), floors)
            np.einsum("kjj->kj" if self.full else "kj->kj", spread)[:] += self.ridge
        weights = np.maximum(weights / weights.sum(), 1e-15)
        return Mixture(
            old.counts, old.origin, weights, means + old.origin, spread, self._smoothed(levels)
        )

    @one_blas_thread()
    def em(
        self, fit: Fit, max_iter: int, tol: float, cloud: Cloud | None = None, plain: bool = False
    ) -> Fit:
        """Run EM on all the rows, or on a sample of them. With no ``tol``, every step is plain."""
        rows = (cloud is None and self.stream) or self.rows
        if cloud not in (None, self.cloud):
            rows = Rows(cloud.matrix, cloud.weights)
        history: list[float] = []
        mixture = before = fit.mixture
        momentum, gain, converged = 0.0, np.inf, False
        sums: Summary = ()
        while len(history) < max_iter and not converged:
            likelihood, found = self.expectation(Fit(mixture, fit.within), rows)
            gain, last_gain = likelihood - history[-1] if history else np.inf, gain
            converged = not momentum and abs(gain) < tol
            if momentum and gain < 0:
                mixture, likelihood, found = before, history[-1], sums
            history.append(likelihood)
            if converged and abs(gain) < 1e-12:  # the M-step would change nothing
                break
            last = converged or len(history) == max_iter  # no E-step follows to check it
            momentum = 0 if plain or last or not tol else _momentum(momentum, gain, last_gain, tol)
            after = self.maximised(Fit(mixture, fit.within), found, before, momentum)
            before, mixture, sums = mixture, after, found
        return Fit(mixture, fit.within, tuple(history), converged)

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
        def total(block: Block, weights: Floats) -> Summary:
            return (normalise(mixture.log_joint(block)[0])[1] @ weights,)

        with one_blas_thread():
            return float(self.rows.summed(mixture, total)[0])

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


def _momentum(current: float, gain: float, last_gain: float, tol: float) -> float:
    """1/2, 2/3, 3/4, ... from where EM creeps, until a plain step would gain under tol / 2."""
    pays = (1 - current) * gain >= tol / 2 if current else 0 < _CREEPING * last_gain < gain
    return min(1 / (2 - current), _MOST_MOMENTUM) if pays else 0.0


def _partition(cloud: Cloud, k: int, random: np.random.Generator, init: str) -> Codes:
    if init == "kmeans":
        return kmeans(cloud, k, random, tries=3).labels
    return nearest(cloud, STARTS[init](cloud, k, 1, random)[0])


def expected(mixture: Mixture, block: Block, weights: Floats) -> Summary:
    """The E-step on one block: its log-likelihood, and each component's sums. Blocks add up."""
    logs, work = mixture.log_joint(block)
    shares, densities = normalise(logs)
    shares *= weights
    moments = mixture.gaussians.moments(block.numbers, work, shares)
    return densities @ weights, shares.sum(axis=1), block.level_counts(shares), *moments


def _expected_rows(mixture: Mixture, rows: Training) -> Summary:
    return Rows(rows.data.matrix, rows.weights_or_ones).summed(mixture, partial(expected, mixture))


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
