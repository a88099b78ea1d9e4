"""The first step of ICA: turn the channels into uncorrelated signals of variance 1."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.core.errors import require
from clearlearn.core.matrices import shifted

CELLS_A_BLOCK = 2**17  # in smaller blocks, threads spend their gain on waiting for each other
_RANK = 1e-13  # an eigenvalue of the correlations, below this share of the largest, is rounding
_FEW, _CLEAR = 4, 1e-6  # channels for each signal wanted; a share of the largest eigenvalue


@dataclass(frozen=True, eq=False)
class Whitening:
    """``white = forward @ (x − mean)``, and ``x − mean = back @ white``."""

    mean: Floats
    forward: Floats  # signals × channels
    back: Floats  # channels × signals

    def strongest(self, count: int) -> "Whitening":
        """Only the leading principal components, in the channels' own units."""
        if count >= len(self.forward):
            return self
        kept = np.linalg.svd(self.back, full_matrices=False)[2][:count]
        return Whitening(self.mean, kept @ self.forward, self.back @ kept.T)


def blocks_of(X: np.ndarray) -> list[slice]:
    """Many channels get longer blocks, so that a block outweighs its channels² summary."""
    size = 64 * max(CELLS_A_BLOCK // 64 // X.shape[1], 16)
    return [slice(start, start + size) for start in range(0, len(X), size)]


def whiten(X: Floats, most: int | None = None) -> Whitening:
    """One signal for each independent direction, or for the ``most`` strongest.

    Rank is judged without regard to units. Raises FloatingPointError if a square is not finite.
    """
    principal = _by_rows if len(X) < X.shape[1] else _by_columns
    if most and most * _FEW <= min(X.shape):
        # Where those few stand clear of rounding, the rank and the other directions do not matter.
        found = principal(X, most)
        if found.variances.min() > _CLEAR * found.variances.max():
            return found.whitening()
    return principal(X, None).whitening().strongest(most or X.shape[1])


class _Axes(NamedTuple):
    """The principal axes of the channels, each first divided by its scale. A constant's is 0."""

    mean: Floats
    scales: Floats
    directions: Floats
    variances: Floats

    def whitening(self) -> Whitening:
        mean, scales, directions, variances = self
        kept = variances > _RANK * variances.max()
        require(kept.any(), "Every channel is constant, so there is nothing to separate.")
        directions, spreads = directions[:, kept] * (scales > 0)[:, None], np.sqrt(variances[kept])
        # A sign that follows from the channels, not from their order, makes the search do so too.
        directions *= np.sign(
            directions[np.abs(directions).argmax(axis=0), np.arange(len(spreads))]
        )
        forward = (directions / spreads).T / _divisors(scales)
        return Whitening(mean, forward, scales[:, None] * directions * spreads)


def _by_columns(X: Floats, most: int | None) -> _Axes:
    """All the axes of the correlations, or the ``most`` leading ones in the channels' units."""
    # Shifting by a typical row saves a pass for the mean, and makes a constant exactly 0.
    few = X[:: max(1, len(X) // 15)]
    shift = np.sort(few, axis=0)[len(few) // 2]

    def summary(rows: slice) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            block = shifted(X[rows], shift)
            return np.ones(len(block)) @ block, block.T @ block

    total, products = summed(summary, blocks_of(X))
    offset = _finite(total / len(X))
    covariance = _finite(products) / len(X) - np.outer(offset, offset)
    scales = np.sqrt(np.diag(covariance).clip(0))
    if most:
        scales = np.sign(scales)
    else:
        covariance = covariance / _divisors(scales) / _divisors(scales)[:, None]
    variances, directions = _eigen(covariance, most)
    return _Axes(shift + offset, scales, directions, variances)


def _by_rows(X: Floats, most: int | None) -> _Axes:
    """With more channels than rows, the covariance would be larger than the data."""
    with np.errstate(over="ignore", invalid="ignore"):
        centred = X - X[0]
        offset = centred.mean(axis=0)
        centred -= offset
        scales = _finite(np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X)))
    scales = np.sign(scales) if most else scales
    centred /= _divisors(scales)
    variances, loadings = _eigen(_finite(centred @ centred.T / len(X)), most)
    directions = centred.T @ (loadings / _divisors(np.sqrt(len(X) * variances.clip(0))))
    return _Axes(X[0] + offset, scales, directions, variances)


def _eigen(matrix: Floats, most: int | None) -> tuple[Floats, Floats]:
    if not most:
        return np.linalg.eigh(matrix)
    from scipy.linalg import eigh

    return eigh(matrix, subset_by_index=(len(matrix) - most, len(matrix) - 1))


def _divisors(scales: Floats) -> Floats:
    return np.where(scales > 0, scales, 1.0)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise FloatingPointError
    return values
