"""Telling collinear terms from nearly collinear ones.

A Gram matrix squares the condition number, so it cannot. A QR factor of the rows themselves can.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.linear.design.dense import Design

GRAM_LIMIT = 1e11  # the largest condition number at which a Gram matrix is trusted
_LANES = 8


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Z = U diag(singular) directions, without the directions that are only rounding."""

    singular: Floats
    directions: Floats  # rank × parameters, orthonormal
    target: Floats  # Uᵀy


def decompose(design: Design, penalty: Floats) -> Decomposition:
    """Factor [Z y], weighted, with the square root of the penalty as extra rows."""
    factor = design.over_parts(_factored)[0]
    if penalty.any():
        factor += _Triangle(np.column_stack([np.diag(np.sqrt(penalty)), np.zeros(len(penalty))]))
    factor = factor.matrix
    left, singular, directions = np.linalg.svd(factor[:, :-1], full_matrices=False)
    real = singular > singular[0] * _rounding(design, directions)
    return Decomposition(singular[real], directions[real], left[:, real].T @ factor[:, -1])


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
    """The R of a QR factorisation."""
    packed = lapack.dgeqrt(min(16, *matrix.shape), matrix, overwrite_a=True)[0]
    return np.triu(packed[: matrix.shape[1]])


def _rounding(design: Design, directions: Floats) -> Floats:
    """How much of each direction the inputs' own rounding explains. An offset magnifies it."""
    magnitude = np.ones(design.n_params)
    magnitude[design.intercept : design.n_dense] += design.offsets
    noise = np.finfo(float).eps * (8 * np.abs(directions) @ magnitude + 4 * design.n_params)
    return np.minimum(noise, 1e-7)
