"""The numeric part of a mixture, for all components at once: log densities and weighted moments.

Blocks are coordinates × rows. A row with gaps has the density of the cells that it has, and adds
its gaps' conditional means and covariance to the moments, which keeps EM exact.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.probability.normal import LOG_TWO_PI


@dataclass(frozen=True, eq=False)
class Gaps:
    """Rows that lack equally many cells: row ``rows[i]`` lacks ``patterns[which[i]]``."""

    rows: Indices
    patterns: Indices
    which: Indices

    @cached_property
    def cells(self) -> tuple[slice, Indices, Indices]:
        """Indexes components × coordinates × rows as components × these rows × their gaps."""
        return slice(None), self.patterns[self.which], self.rows[:, None]


@dataclass(frozen=True, eq=False)
class Numbers:
    """Values about an origin, with 0 in the gaps, and then a line of ones."""

    values: Floats
    missing: Mask | None

    @classmethod
    def of(cls, columns: Floats, origin: Floats) -> "Numbers":
        values = np.ones((len(columns) + 1, columns.shape[1]))
        missing = np.isnan(np.subtract(columns, origin[:, None], out=values[:-1]))
        if not missing.any():
            return cls(values, None)
        values[:-1][missing] = 0
        return cls(values, missing)

    def only(self, rows: Indices) -> "Numbers":
        return Numbers(
            self.values[:, rows], None if self.missing is None else self.missing[:, rows]
        )

    @cached_property
    def gaps(self) -> list[Gaps]:
        if self.missing is None:
            return []
        counts, groups = self.missing.sum(axis=0), []
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            lacking = np.nonzero(self.missing[:, rows].T)[1].reshape(len(rows), count)
            patterns, which = np.unique(lacking, axis=0, return_inverse=True)
            groups.append(Gaps(rows, patterns, which.ravel()))
        return groups


class Diagonal:
    """Components whose coordinates are independent. Means are about the blocks' origin."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        self.means, self.variances = means, variances
        self.constants = -0.5 * (means**2 / variances + np.log(variances) + LOG_TWO_PI)
        self.linear = np.c_[means / variances, self.constants.sum(axis=1)]
        self.quadratic = -0.5 / variances

    @cached_property
    def entropies(self) -> Floats:
        """Of each coordinate, given the others."""
        return (np.log(self.variances) + LOG_TWO_PI + 1) / 2

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        squares = block.values[:-1] ** 2
        logs = self.linear @ block.values
        logs += self.quadratic @ squares
        if block.missing is not None:
            logs -= self.constants @ block.missing
        return logs, squares

    def moments(self, block: Numbers, squares: Floats, shares: Floats) -> tuple[Floats, ...]:
        first, second = shares @ block.values[:-1].T, shares @ squares.T
        if block.missing is not None:
            lacking = shares @ block.missing.T
            first += lacking * self.means
            second += lacking * (self.variances + self.means**2)
        return first, second

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and variances, with no variance under its floor."""
        means, squares = (moment / sizes[:, None] for moment in moments)
        return means, np.maximum(squares - means**2, floors)

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        return block.values[:-1] - self.means[:, :, None], self.variances[:, :, None]


class Full:
    """Components with a covariance L Lᵀ. Sums are of z = L⁻¹ (x − mean), so do not cancel."""

    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.factors = means, np.linalg.cholesky(covariances)
        scales = np.sqrt(np.einsum("kjj->kj", covariances))
        self.whiteners = np.linalg.inv(self.factors / scales[:, :, None]) / scales[:, None]
        shifts = self.whiteners @ -means[:, :, None]
        self.stacked = np.concatenate([self.whiteners, shifts], 2).reshape(-1, means.shape[1] + 1)
        logs = np.log(np.einsum("kjj->kj", self.factors)) + LOG_TWO_PI / 2
        self.constants = logs.sum(axis=1, keepdims=True)

    @cached_property
    def precisions(self) -> Floats:
        return self.whiteners.mT @ self.whiteners

    @cached_property
    def entropies(self) -> Floats:
        """Of each coordinate, given the others."""
        return (LOG_TWO_PI + 1 - np.log(np.einsum("kjj->kj", self.precisions))) / 2

    def log_densities(self, block: Numbers) -> tuple[Floats, Any]:
        """Components × rows, and the work that ``moments`` reuses."""
        white, doubts = self._whitened(block)
        logs = np.einsum("kjm,kjm->km", white, white)
        for gaps, doubt in zip(block.gaps, doubts, strict=True):
            volumes = np.linalg.slogdet(doubt)[1] + doubt.shape[-1] * LOG_TWO_PI
            logs[:, gaps.rows] -= volumes[:, gaps.which]
        logs *= -0.5
        logs -= self.constants
        return logs, (white, doubts)

    def moments(self, block: Numbers, work: Any, shares: Floats) -> tuple[Floats, ...]:
        (white, doubts), roots = work, np.sqrt(shares)
        white *= roots[:, None]
        k, width = self.means.shape
        unseen = np.zeros((k, width * width if doubts else 1))
        for gaps, doubt in zip(block.gaps, doubts, strict=True):
            places = (gaps.patterns[:, :, None] * width + gaps.patterns[:, None]).ravel()
            for c in range(k):
                amounts = np.bincount(gaps.which, shares[c, gaps.rows])[:, None, None] * doubt[c]
                unseen[c] += np.bincount(places, amounts.ravel(), width * width)
        return white @ roots[:, :, None], white @ white.mT, unseen

    def refitted(self, sizes: Floats, moments: Any, floors: Floats) -> tuple[Floats, Floats]:
        """The likeliest means and covariances that exceed diag(floors) in every direction."""
        first, second, unseen = moments
        first, second = first / sizes[:, None, None], second / sizes[:, None, None]
        covariances = self.factors @ (second - first * first.mT) @ self.factors.mT
        if unseen.any():
            covariances += (unseen / sizes[:, None]).reshape(covariances.shape)
        return self.means + (self.factors @ first)[:, :, 0], _floored(covariances, floors)

    def residuals(self, block: Numbers) -> tuple[Floats, Floats]:
        """Each cell less its mean given the row's other cells, and its variance given them."""
        white, doubts = self._whitened(block)
        precision = np.einsum("kjj->kj", self.precisions)[:, :, None]
        if doubts:
            least, precision = 1e-12 * precision, np.repeat(precision, white.shape[2], axis=2)
            for gaps, doubt in zip(block.gaps, doubts, strict=True):
                links = self.precisions[:, gaps.patterns]
                lost = np.einsum("kpgj,kpgj->kjp", links, doubt @ links)
                precision[:, :, gaps.rows] -= lost[:, :, gaps.which]
            precision = np.maximum(precision, least)
        return self.whiteners.mT @ white / precision, 1 / precision

    def _whitened(self, block: Numbers) -> tuple[Floats, list[np.ndarray]]:
        """z with each gap at its conditional mean, and each pattern's conditional covariance."""
        white = (self.stacked @ block.values).reshape(*self.means.shape, block.values.shape[1])
        if not block.gaps:
            return white, []
        slopes, fills, doubts = self.whiteners.mT @ white, np.zeros_like(white), []
        for gaps in block.gaps:
            among = self.precisions[:, gaps.patterns[:, :, None], gaps.patterns[:, None]]
            doubts.append(1 / among if among.shape[-1] == 1 else np.linalg.inv(among))
            steps = np.einsum("kmgh,kmh->kmg", doubts[-1][:, gaps.which], slopes[gaps.cells])
            fills[gaps.cells] = steps
        white -= self.whiteners @ fills
        return white, doubts


def _floored(covariances: Floats, floors: Floats) -> Floats:
    roots = np.sqrt(floors)
    units = roots[:, :, None] * roots[:, None]
    relative = (covariances + covariances.mT) / (2 * units)
    try:
        np.linalg.cholesky(relative - np.eye(floors.shape[1]))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(relative)
        relative = vectors * np.maximum(values, 1)[:, None] @ vectors.mT
    return relative * units
