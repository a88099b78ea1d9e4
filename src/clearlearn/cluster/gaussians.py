"""The numeric part of a mixture, for all components at once: log densities and weighted moments.

Blocks are coordinates × rows. A row with gaps has the density of the cells that it has, and adds
its gaps' conditional means and covariance to the moments, which keeps EM exact.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf, dtrtri

from clearlearn.cluster import gaps
from clearlearn.cluster.gaps import Inverses, Patterns
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.errors import require
from clearlearn.core.kernel import kernel
from clearlearn.core.matrices import gaps_to_zero
from clearlearn.probability.normal import LOG_TWO_PI

_BAND, _STRIP = 100, 512  # coordinates; rows
_NO_VALUES = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Numbers:
    """Values about an origin, with 0 in the gaps."""

    values: Floats
    missing: Mask | None

    @classmethod
    def of(cls, columns: Floats, origin: Floats) -> "Numbers":
        values = np.subtract(columns, origin[:, None], order="C")
        return cls(values, gaps_to_zero(values) if np.isnan(values).any() else None)

    def only(self, rows: Indices) -> "Numbers":
        missing = None if self.missing is None else self.missing.take(rows, axis=1)
        gappy = missing is not None and missing.any()
        return Numbers(self.values.take(rows, axis=1), missing if gappy else None)

    @cached_property
    def known(self) -> Any:
        """How many cells each row has."""
        return len(self.values) - (0 if self.missing is None else self.missing.sum(axis=0))

    @cached_property
    def thin(self) -> Patterns | None:
        """The known cells of the rows that have under half."""
        if self.missing is None:
            return None
        return Patterns.of(~self.missing, np.flatnonzero(2 * self.known < len(self.values)))

    @cached_property
    def thick(self) -> tuple[Indices | slice, Floats, Patterns | None]:
        """The other rows, their values, and their gaps."""
        if self.missing is None:
            return slice(None), self.values, None
        rows = np.flatnonzero(2 * self.known >= len(self.values)) if self.thin else slice(None)
        missing, values = self.missing[:, rows], np.ascontiguousarray(self.values[:, rows])
        return rows, values, Patterns.of(missing, np.flatnonzero(missing.any(axis=0)))


class Diagonal:
    """Components whose coordinates are independent. Means are about the blocks' origin."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        self.means, self.variances = np.ascontiguousarray(means), variances
        self.constants = -0.5 * (np.log(variances) + LOG_TWO_PI)
        self.curvatures = np.divide(-0.5, variances, order="C")

    @cached_property
    def entropies(self) -> Floats:
        """Of each coordinate, given the others."""
        return 0.5 - self.constants

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        if block.missing is None:
            logs = self.constants.sum(axis=1, keepdims=True).repeat(block.values.shape[1], axis=1)
        else:
            logs = self.constants @ ~block.missing
        missing = np.empty((len(block.values), 0), bool) if block.missing is None else block.missing
        _add_squares(block.values, missing, self.means, self.curvatures, logs)
        return logs, missing

    def moments(self, block: Numbers, missing: Mask, shares: Floats) -> tuple[Floats, ...]:
        """They are about the old means, so do not cancel."""
        first, second = np.zeros((2, *self.means.shape))
        _add_moments(block.values, missing, self.means, shares, first, second)
        return first, second + (shares @ missing.T) * self.variances if missing.size else second

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and variances, with no variance under its floor."""
        steps, squares = (moment / sizes[:, None] for moment in moments)
        return self.means + steps, np.maximum(squares - steps**2, floors)

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        return block.values - self.means[:, :, None], self.variances[:, :, None]


class Full:
    """Components with a covariance L Lᵀ, so that L⁻¹ (x − mean) is standard normal."""

    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.covariances = np.ascontiguousarray(means), np.array(covariances, order="C")
        self.whiteners = covariances.copy()
        for matrix in self.whiteners:  # LAPACK reads by columns, so its upper factor is our L
            factor, failed = dpotrf(matrix.T, overwrite_a=True)
            require(not failed, "A covariance is not positive definite. Raise reg_covar.")
            matrix[:] = dtrtri(factor, overwrite_c=True)[0].T
        self.volumes = -2 * np.log(np.einsum("kjj->kj", self.whiteners)).sum(axis=1)

    @cached_property
    def precisions(self) -> Floats:
        return self.whiteners.mT @ self.whiteners

    @cached_property
    def entropies(self) -> Floats:
        """Of each coordinate, given the others."""
        return (LOG_TWO_PI + 1 - np.log(np.einsum("kjj->kj", self.precisions))) / 2

    def divergence(self, variances: Floats) -> float:
        """Summed over the components: Kullback and Leibler's, of diag(variances) from each."""
        traces = np.einsum("kjj,j->k", self.precisions, variances)
        return float((traces + self.volumes - (1 + np.log(variances)).sum()).sum() / 2)

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        offsets, logs = self._filled(block)
        for band in row_blocks(len(block.values), _BAND):  # L⁻¹ is triangular: half is left out
            white = self.whiteners[:, band, : band.stop] @ offsets[:, : band.stop]
            logs += np.einsum("kjm,kjm->km", white, white)
        if thin := block.thin:
            thick, logs = logs, np.empty((len(logs), block.values.shape[1]))
            logs[:, block.thick[0]] = thick
            gaps.measure(thin, Inverses.of(self.covariances, thin), block.values, self.means, logs)
        logs += LOG_TWO_PI * block.known
        return np.multiply(logs, -0.5, out=logs), offsets

    def moments(self, block: Numbers, offsets: Floats, shares: Floats) -> tuple[Floats, ...]:
        """They are about the old means, so do not cancel."""
        (rows, _, holes), spread = block.thick, self.covariances
        roots = np.sqrt(thick := np.ascontiguousarray(shares[:, rows]))
        offsets *= roots[:, None]
        first, second = offsets @ roots[:, :, None], offsets @ offsets.mT
        if holes:
            second += self._summed(holes, self.precisions, _NO_VALUES, thick)[1]
        if thin := block.thin:
            pulls, inverses = self._summed(thin, spread, block.values, shares)
            first += spread @ pulls[:, :, None]
            explained, sizes = spread @ inverses @ spread, shares.take(thin.rows, axis=1).sum(1)
            second += sizes[:, None, None] * spread - (explained + explained.mT) / 2
        return first[:, :, 0], second

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and covariances that exceed diag(floors) in every direction."""
        steps, covariances = moments[0] / sizes[:, None], moments[1] / sizes[:, None, None]
        floors = np.maximum(floors, 1e-10 * np.einsum("kjj->kj", covariances))  # to factorise it
        covariances -= steps[:, :, None] * steps[:, None]
        groups = row_blocks(len(sizes), 1 if steps.shape[1] > _BAND else len(sizes))
        parallel_map(lambda some: _raise_to_floor(covariances[some], floors[some]), groups)
        return self.means + steps, covariances

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        (rows, _, holes), own = block.thick, np.einsum("kjj->kj", self.precisions)[:, :, None]
        pulls = self.precisions @ self._filled(block)[0]
        if block.missing is None:
            return pulls / own, 1 / own
        precisions = own.repeat(pulls.shape[2], axis=2)
        if holes:
            gaps.thick_precisions(holes, Inverses.of(self.precisions, holes), precisions)
        if thin := block.thin:
            thick, pulls = (pulls, precisions), block.values - self.means[:, :, None]
            precisions = np.empty(pulls.shape)
            pulls[:, :, rows], precisions[:, :, rows] = thick
            gaps.thin_precisions(thin, Inverses.of(self.covariances, thin), pulls, precisions)
        precisions = np.where(block.missing, own, precisions)
        return pulls * ~block.missing / precisions, 1 / precisions

    def _filled(self, block: Numbers) -> tuple[Floats, Floats]:
        """Of thick rows: x − mean with each gap at its conditional mean, and log det Σ[o, o]."""
        _, values, holes = block.thick
        offsets = values - self.means[:, :, None]
        volumes = self.volumes[:, None].repeat(offsets.shape[2], axis=1)
        if holes:
            gaps.fill(holes, Inverses.of(self.precisions, holes), offsets, volumes)
        return offsets, volumes

    def _summed(
        self, patterns: Patterns, matrices: Floats, values: Floats, shares: Floats
    ) -> tuple[Floats, Floats]:
        """The vectors and the symmetric matrices of ``gaps.add_up``."""
        k, width = self.means.shape
        sums = np.zeros((k, width + 1, width))
        lower = sums[:, :-1]
        gaps.add_up(patterns, Inverses.of(matrices, patterns), values, self.means, shares, sums)
        return sums[:, -1], np.where(lower != 0, lower, lower.mT)


def _raise_to_floor(covariances: Floats, floors: Floats) -> None:
    """In units of the floor, raise each eigenvalue under 1 to 1. A low rank makes it cheap."""
    margins = covariances.copy()
    np.einsum("kjj->kj", margins)[:] -= floors
    low = [c for c, m in enumerate(margins) if dpotrf(m.T, clean=False, overwrite_a=True)[1]]
    if not low:
        return
    units, most = np.sqrt(floors[low])[:, :, None], 0
    roots, lower = covariances[low] / (units * units.mT), np.tri(floors.shape[1], dtype=bool)
    for root in roots:  # each becomes R, where it was R Rᵀ
        factor, pivots, rank, _ = dpstrf(root.T, lower=True)
        root[pivots - 1], root[:, rank:], most = factor * lower, 0, max(most, rank)
    roots = roots[:, :, :most]
    values, vectors = np.linalg.eigh(roots.mT @ roots)
    excess = units * (roots @ (vectors * np.sqrt(1 - 1 / np.maximum(values[:, None], 1))))
    raised = excess @ excess.mT
    np.einsum("kjj->kj", raised)[:] += floors[low]
    covariances[low] = raised


@kernel(reorder_sums=True)
def _add_squares(values: Floats, missing: Mask, means: Floats, scales: Floats, out: Floats) -> None:
    """Add Σ scale · (x − mean)². Multiplied out for BLAS, it would cancel beside a wild value."""
    for start in range(0, values.shape[1], _STRIP):
        for c in range(len(means)):
            line = out[c, start : start + _STRIP]
            for j in range(len(values)):
                x, lacks = values[j, start:], missing[j, start:]
                mean, scale = means[c, j], scales[c, j]
                for i in range(len(line)):
                    step = 0.0 if missing.size and lacks[i] else x[i] - mean
                    line[i] += scale * step * step


@kernel(reorder_sums=True)
def _add_moments(
    values: Floats, missing: Mask, means: Floats, shares: Floats, first: Floats, second: Floats
) -> None:
    for start in range(0, values.shape[1], _STRIP):
        for c in range(len(means)):
            line = shares[c, start : start + _STRIP]
            for j in range(len(values)):
                x, lacks = values[j, start:], missing[j, start:]
                mean, total, squares = means[c, j], 0.0, 0.0
                for i in range(len(line)):
                    step = 0.0 if missing.size and lacks[i] else x[i] - mean
                    total += line[i] * step
                    squares += line[i] * step * step
                first[c, j] += total
                second[c, j] += squares
