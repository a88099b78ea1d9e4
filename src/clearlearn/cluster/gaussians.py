"""The numeric part of a mixture, for all components at once: log densities and weighted moments.

Blocks are coordinates × rows. A row with gaps has the density of the cells that it has, and adds
its gaps' conditional means and covariance to the moments, which keeps EM exact.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf, dtrtri

from clearlearn.cluster.gaps import Gaps, Normals, add_inverses, fill, own_precisions
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, row_blocks, using_threads
from clearlearn.core.errors import require
from clearlearn.probability.normal import LOG_TWO_PI

_BAND = 100  # coordinates


@dataclass(frozen=True, eq=False)
class Numbers:
    """Values about an origin, with 0 in the gaps."""

    values: Floats
    missing: Mask | None

    @classmethod
    def of(cls, columns: Floats, origin: Floats) -> "Numbers":
        values = np.subtract(columns, origin[:, None], order="C")
        if not (missing := np.isnan(values)).any():
            return cls(values, None)
        return cls(np.where(missing, 0, values), missing)

    def only(self, rows: Indices) -> "Numbers":
        missing = None if self.missing is None else self.missing.take(rows, axis=1)
        gappy = missing is not None and missing.any()
        return Numbers(self.values.take(rows, axis=1), missing if gappy else None)

    @cached_property
    def gaps(self) -> Gaps | None:
        return None if self.missing is None else Gaps.of(self.missing)

    @cached_property
    def powers(self) -> Floats:
        """The values, their squares, and then 1 for each known cell, or a single line of ones."""
        width, n = self.values.shape
        powers = np.empty((2 * width + (1 if self.missing is None else width), n))
        powers[:width], powers[2 * width :] = self.values, self.missing is None or ~self.missing
        np.square(self.values, out=powers[width : 2 * width])
        return powers


class Diagonal:
    """Components whose coordinates are independent. Means are about the blocks' origin."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        self.means, self.variances = means, variances
        self.constants = -0.5 * (means**2 / variances + np.log(variances) + LOG_TWO_PI)
        self.slopes = np.hstack([means / variances, -0.5 / variances])

    @cached_property
    def entropies(self) -> Floats:
        """Of each coordinate, given the others."""
        return (np.log(self.variances) + LOG_TWO_PI + 1) / 2

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        whole = block.missing is None
        constants = self.constants.sum(axis=1, keepdims=True) if whole else self.constants
        return np.hstack([self.slopes, constants]) @ block.powers, None

    def moments(self, block: Numbers, _: None, shares: Floats) -> tuple[Floats, ...]:
        width, sums = self.means.shape[1], shares @ block.powers.T
        first, second = sums[:, :width], sums[:, width : 2 * width]
        if block.missing is not None:
            lacking = shares.sum(axis=1, keepdims=True) - sums[:, 2 * width :]
            first += lacking * self.means
            second += lacking * (self.variances + self.means**2)
        return first, second

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and variances, with no variance under its floor."""
        means, squares = (moment / sizes[:, None] for moment in moments)
        return means, np.maximum(squares - means**2, floors)

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        return block.values - self.means[:, :, None], self.variances[:, :, None]


class Full:
    """Components with a covariance L Lᵀ, so that L⁻¹ (x − mean) is standard normal."""

    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.covariances = means, covariances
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

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        (offsets, logs), width = self._offsets(block), len(block.values)
        logs += LOG_TWO_PI * (width if block.missing is None else width - block.missing.sum(axis=0))
        for band in row_blocks(width, _BAND):  # L⁻¹ is triangular, so half of it is left out
            white = self.whiteners[:, band, : band.stop] @ offsets[:, : band.stop]
            logs += np.einsum("kjm,kjm->km", white, white)
        return np.multiply(logs, -0.5, out=logs), offsets

    def moments(self, block: Numbers, offsets: Floats, shares: Floats) -> tuple[Floats, ...]:
        """They are about the old means, so do not cancel."""
        roots = np.sqrt(shares)
        offsets *= roots[:, None]
        second = offsets @ offsets.mT
        if block.gaps:
            spread, sums = self.covariances, np.zeros((2, *second.shape))
            add_inverses(block.gaps, self._normals(), shares, sums, many := np.zeros(len(shares)))
            second += (sums[0] + sums[0].mT) / 2
            if many.any():
                explained = spread @ sums[1] @ spread
                second += many[:, None, None] * spread - (explained + explained.mT) / 2
        return (offsets @ roots[:, :, None])[:, :, 0], second

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and covariances that exceed diag(floors) in every direction."""
        steps, covariances = moments[0] / sizes[:, None], moments[1] / sizes[:, None, None]
        covariances -= steps[:, :, None] * steps[:, None]
        with using_threads(None if steps.shape[1] > _BAND else 1):
            parallel_map(lambda c: _raise_to_floor(covariances[c], floors[c]), range(len(sizes)))
        return self.means + steps, covariances

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        offsets, precisions = (
            self._offsets(block)[0],
            np.einsum("kjj->kj", self.precisions)[:, :, None],
        )
        if block.gaps:
            precisions = np.repeat(precisions, offsets.shape[2], axis=2)
            own_precisions(block.gaps, self._normals(), precisions)
        return self.precisions @ offsets / precisions, 1 / precisions

    def _offsets(self, block: Numbers) -> tuple[Floats, Floats]:
        """x − mean with each gap at its conditional mean, and the known cells' log det Σ."""
        offsets = block.values - self.means[:, :, None]
        volumes = np.repeat(self.volumes[:, None], offsets.shape[2], axis=1)
        if block.gaps:
            fill(block.gaps, self._normals(), offsets, volumes)
        return offsets, volumes

    def _normals(self) -> Normals:
        return Normals.of(np.array(self.covariances), self.precisions, self.volumes)


def _raise_to_floor(covariance: Floats, floor: Floats) -> None:
    """In units of the floor, raise each eigenvalue under 1 to 1. A low rank makes it cheap."""
    margin, diagonal = covariance.copy(), slice(None, None, len(floor) + 1)
    margin.flat[diagonal] -= floor
    if dpotrf(margin.T, clean=False, overwrite_a=True)[1]:
        units = np.sqrt(floor)[:, None]
        relative = np.divide(covariance, units * units.T, out=margin)
        factor, pivots, rank, _ = dpstrf(relative.T, lower=True, overwrite_a=True)
        root = np.tril(factor[:, :rank])[pivots.argsort()]  # relative = root rootᵀ
        values, vectors = np.linalg.eigh(root.T @ root)
        excess = units * (root @ (vectors * np.sqrt(1 - 1 / np.maximum(values, 1))))
        np.matmul(excess, excess.T, out=covariance)
        covariance.flat[diagonal] += floor
