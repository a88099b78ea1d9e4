"""Telling collinear terms from nearly collinear ones.

A Gram matrix squares the condition number, so it cannot. A QR factor of the rows themselves can.
The usual case is cheaper: the Gram matrix suspects some directions, and the rows confirm them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.linear.design.dense import Design

GRAM_LIMIT = 1e11  # the largest condition number at which a Gram matrix is trusted
_CLEARLY_REAL = 1e-5  # of the largest eigenvalue
_EPSILON = np.finfo(float).eps
_LANES = 8


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Z = U diag(singular) directions, without the directions that are only rounding."""

    singular: Floats
    directions: Floats  # rank × parameters, orthonormal
    target: Floats  # Uᵀy


def confirmed(design: Design, gram: Floats, moment: Floats) -> Decomposition | None:
    """From ZᵀWZ and ZᵀWy, if every direction is either clearly real or changes no score."""
    squares, axes = np.linalg.eigh(gram)
    real, idle = squares > _CLEARLY_REAL * squares[-1], squares < squares[-1] / GRAM_LIMIT
    if not (real | idle).all():
        return None
    suspects = axes.T[idle]
    (lengths,) = design.summed(lambda block: (block.scores(suspects) ** 2 @ block.weights,))
    if (lengths > squares[-1] * _rounding(design, suspects) ** 2).any():
        return None
    singular, directions = np.sqrt(squares[real]), axes.T[real]
    return Decomposition(singular, directions, directions @ moment / singular)


def decompose(design: Design, penalty: Floats) -> Decomposition:
    """Factor [Z y], weighted, with the square root of the penalty as extra rows."""
    factor = design.over_parts(_factored)[0]
    if penalty.any():
        factor += _Triangle(np.column_stack([np.diag(np.sqrt(penalty)), np.zeros(len(penalty))]))
    factor = factor.matrix
    left, singular, directions = _svd(factor[:, :-1])
    real = singular > singular[0] * _rounding(design, directions)
    return Decomposition(singular[real], directions[real], left[:, real].T @ factor[:, -1])


def _svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """With fewer rows than terms, the rows' own products are tried first, as in ``confirmed``."""
    n_rows, width = matrix.shape
    if n_rows < width:
        left = np.linalg.eigh(matrix @ matrix.T)[1][:, ::-1].copy()
        directions = left.T @ matrix
        singular = np.linalg.norm(directions, axis=1)
        real = singular**2 > _CLEARLY_REAL * singular[0] ** 2
        if real.any() and (singular[~real] <= 4 * width * _EPSILON * singular[0]).all():
            return left[:, real], singular[real], directions[real] / singular[real, None]
    return np.linalg.svd(matrix, full_matrices=False)


@dataclass(frozen=True, eq=False)
class _Triangle:
    """The R of some rows. That of two sets of rows is the R of both triangles."""

    matrix: Floats

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle(_triangle(np.vstack([self.matrix, other.matrix])))


def _factored(design: Design) -> tuple[_Triangle]:
    width, n_rows = design.n_params + 1, design.n_rows
    size = max(2 * width, 2**16 // width)

    def triangle(lane: slice) -> tuple[_Triangle]:
        factor = np.empty((0, width))
        for rows in row_blocks(lane.stop - lane.start, size):
            block = design.block(slice(lane.start + rows.start, lane.start + rows.stop))
            columns = np.vstack([block.matrix().T, block.y])
            columns *= np.sqrt(block.weights)
            factor = _triangle(np.hstack([factor.T, columns]).T)
        return (_Triangle(factor),)

    return summed(triangle, row_blocks(n_rows, max(4 * size, n_rows // _LANES + 1)))


def _triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation. A wide matrix is no larger than that, and serves as it is."""
    if len(matrix) <= matrix.shape[1]:
        return matrix
    packed = lapack.dgeqrt(min(16, *matrix.shape), matrix, overwrite_a=True)[0]
    return np.triu(packed[: matrix.shape[1]])


def _rounding(design: Design, directions: Floats) -> Floats:
    """How much of each direction the inputs' own rounding explains. An offset magnifies it."""
    magnitude = np.ones(design.n_params)
    magnitude[design.intercept : design.n_dense] += design.offsets
    noise = _EPSILON * (8 * np.abs(directions) @ magnitude + 4 * design.n_params)
    return np.minimum(noise, 1e-7)
