"""A mixture in each of whose components numbers are normal, and categories independent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from clearlearn.cluster.gaussians import Diagonal, Full, Numbers
from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.errors import require
from clearlearn.core.kernel import kernel
from clearlearn.core.parts import Summary
from clearlearn.probability.discrete import Categorical
from clearlearn.probability.normal import MultivariateNormal, Normal

Result = TypeVar("Result")

_BLOCK_CELLS, _BLOCKS, _KEPT_CELLS = 2**17, 8, 2**22
_NEGLIGIBLE = -200.0  # a log share; anything less would end as a slow subnormal number


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows. ``codes`` is categories × rows, into all levels end to end; a gap is past them."""

    numbers: Numbers
    codes: Indices
    n_levels: int

    def level_counts(self, shares: Floats) -> Floats:
        """Components × levels."""
        counts = np.zeros((len(shares), self.n_levels + 1))
        if len(self.codes):
            _count_levels(self.codes, shares, counts)
        return counts[:, :-1]


@dataclass(frozen=True, eq=False)
class Mixture:
    """``counts`` gives each feature's number of levels, or 0. The rest is per component.

    ``covariances`` holds matrices, or only their diagonals. ``shares`` holds each level's
    probability, category after category. ``origin`` is any point near the data.
    """

    counts: Codes
    origin: Floats
    weights: Floats
    means: Floats
    covariances: Floats
    shares: Floats

    @cached_property
    def numbers(self) -> Indices:
        return np.flatnonzero(self.counts == 0)

    @cached_property
    def categories(self) -> Indices:
        return np.flatnonzero(self.counts)

    @cached_property
    def spans(self) -> list[slice]:
        """Each category's place in ``shares``."""
        ends = np.cumsum(self.counts[self.categories]).tolist()
        return list(map(slice, [0, *ends], ends))

    @cached_property
    def gaussians(self) -> Full | Diagonal:
        full = self.covariances.ndim == 3 and len(self.origin)
        return (
            Full(self.means - self.origin, self.covariances)
            if full
            else Diagonal(self.means - self.origin, self.variances)
        )

    @cached_property
    def components(self) -> list[Full | Diagonal]:
        """Each component's Gaussian, alone."""
        return [self.only(np.array([c])).gaussians for c in range(len(self.weights))]

    @cached_property
    def log_shares(self) -> Floats:
        """(Levels + 1) × components. The last line, for a gap, is 0."""
        return np.ascontiguousarray(np.vstack([np.log(self.shares.T), 0 * self.weights]))

    @property
    def variances(self) -> Floats:
        full = self.covariances.ndim == 3
        return np.einsum("kjj->kj", self.covariances) if full else self.covariances

    @property
    def n_parameters(self) -> int:
        k, width = self.means.shape
        spread = width * (width + 1) // 2 if self.covariances.ndim == 3 else width
        return k * (1 + width + spread + self.shares.shape[1] - len(self.categories)) - 1

    def only(self, components: Indices) -> "Mixture":
        """These components, in this order."""
        weights = self.weights[components] / self.weights[components].sum()
        parts = (part[components] for part in (self.means, self.covariances, self.shares))
        return Mixture(self.counts, self.origin, weights, *parts)

    def cuts(self, matrix: Floats, least: int = 64) -> list[slice]:
        """Blocks whose work fits in the cache, and outweighs Python's."""
        k, width = self.means.shape
        full = self.covariances.ndim == 3
        rows = _BLOCK_CELLS // (k * (width + 1) if full else k + len(self.counts))
        rows = min(max(rows, len(matrix) // _BLOCKS), 3 * rows)
        return row_blocks(len(matrix), max(rows, least))

    def block(self, matrix: Floats) -> Block:
        n_levels, starts = self.shares.shape[1], [span.start for span in self.spans]
        if not n_levels:
            return Block(Numbers.of(matrix.T, self.origin), np.empty((0, len(matrix)), np.int64), 0)
        codes, numbers = (matrix[:, self.categories] + starts).T, matrix.T[self.numbers]
        codes = np.where(np.isnan(codes), n_levels, codes).astype(np.int64, order="C")
        return Block(Numbers.of(numbers, self.origin), codes, n_levels)

    def over(self, matrix: Floats, work: Callable[[Block], Result]) -> list[Result]:
        """Apply a function to each block of the rows."""
        with one_blas_thread():
            return parallel_map(lambda rows: work(self.block(matrix[rows])), self.cuts(matrix))

    def log_joint(self, block: Block) -> tuple[Floats, Any]:
        """log P(component, row) as components × rows, and the Gaussians' work."""
        logs, work = self.gaussians.log_densities(block.numbers)
        if len(block.codes):
            _add_levels(block.codes, self.log_shares, logs)
        logs += np.log(self.weights)[:, None]
        return logs, work

    def log_densities(self, matrix: Floats) -> Floats:
        """log P(row)."""
        return np.concatenate(self.over(matrix, lambda b: normalise(self.log_joint(b)[0])[1]))

    def responsibilities(self, matrix: Floats) -> Floats:
        """P(component | row), as rows × components."""
        return np.concatenate(self.over(matrix, lambda b: normalise(self.log_joint(b)[0])[0].T))

    def labels(self, matrix: Floats) -> Indices:
        """Each row's likeliest component."""
        return np.concatenate(self.over(matrix, lambda b: self.log_joint(b)[0].argmax(axis=0)))

    def draw(self, n: int, random: np.random.Generator) -> tuple[Floats, Indices]:
        """Encoded rows, and the component that each came from."""
        labels = Categorical(self.weights).sample(n, random)
        matrix = np.empty((n, len(self.counts)), order="F")
        for c, (mean, spread) in enumerate(zip(self.means, self.covariances, strict=True)):
            rows = np.flatnonzero(labels == c)
            if len(mean):
                law = (
                    MultivariateNormal(mean, spread)
                    if spread.ndim == 2
                    else Normal(mean, spread**0.5)
                )
                matrix[np.ix_(rows, self.numbers)] = law.sample(len(rows), random)
            for j, span in zip(self.categories, self.spans, strict=True):
                matrix[rows, j] = Categorical(self.shares[c, span]).sample(len(rows), random)
        return matrix, labels

    def check(self, counts: Codes) -> None:
        require(np.array_equal(self.counts, counts), "the mixture does not suit its columns")
        k, width = self.weights.size, len(self.numbers)
        parts = self.origin, self.weights, self.means, self.shares, self.covariances
        wanted = [(width,), (k,), (k, width), (k, counts.sum()), (k, width, width)]
        wanted[-1] = wanted[-1][: max(2, self.covariances.ndim)]
        require(k and [part.shape for part in parts] == wanted, "the mixture is misshapen")
        require(all(np.isfinite(part).all() for part in parts), "the mixture is not finite")
        positive = all((part > 0).all() for part in (self.weights, self.shares, self.variances))
        totals = [self.weights.sum(), *(t for s in self.spans for t in self.shares[:, s].sum(1))]
        require(positive and np.allclose(totals, 1), "the mixture's probabilities are malformed")
        if self.covariances.ndim == 3:
            np.linalg.cholesky(self.covariances)


class Rows:
    """Weighted rows in memory. Their blocks are made once, if they are small enough to keep."""

    def __init__(self, matrix: Floats, weights: Floats) -> None:
        self.matrix, self.weights = matrix, weights
        self.layout: tuple[int, bytes] | None = None
        self.kept: dict[int, Block] = {}

    def summed(self, mixture: Mixture, work: Callable[[Block, Floats], Summary]) -> Summary:
        # Blocks are long, since each one's sums are as large as the covariances.
        cuts = mixture.cuts(self.matrix, least=256)
        if self.layout != (layout := (len(cuts), mixture.origin.tobytes())):
            self.layout, self.kept = layout, {}

        def on_block(rows: slice) -> Summary:
            block = self.kept.get(rows.start) or mixture.block(self.matrix[rows])
            if rows.stop * self.matrix.shape[1] <= _KEPT_CELLS:
                self.kept[rows.start] = block
            return work(block, self.weights[rows])

        return summed(on_block, cuts)


def normalise(logs: Floats) -> tuple[Floats, Floats]:
    """Turn log P(component, row), in place, into P(component | row). Also gives log P(row)."""
    peaks = logs.max(axis=0)
    logs -= peaks
    shares = np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs)
    totals = shares.sum(axis=0)
    shares *= 1 / totals
    return shares, peaks + np.log(totals)


@kernel()
def _add_levels(codes: Indices, log_shares: Floats, logs: Floats) -> None:
    for c in range(len(logs)):
        for line in codes:
            for i in range(len(line)):
                logs[c, i] += log_shares[np.uint64(line[i]), c]


@kernel()
def _count_levels(codes: Indices, shares: Floats, counts: Floats) -> None:
    for i in range(shares.shape[1]):
        for c in range(len(shares)):
            for j in range(len(codes)):  # innermost, since no two categories share a count
                counts[c, np.uint64(codes[j, i])] += shares[c, i]
