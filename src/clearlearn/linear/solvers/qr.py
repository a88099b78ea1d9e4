"""Telling collinear terms from nearly collinear ones.

A Gram matrix squares the condition number, so it cannot. A QR factor of the rows themselves can.
The usual case is cheaper: the Gram matrix suspects some terms, and the rows confirm them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.cholesky import Factor

REFINE_ABOVE = 1e5  # the condition number above which a Gram matrix's solution needs correcting
GRAM_LIMIT = 1e11  # and that above which it is not trusted
_CLEARLY_REAL = 1e-5  # of the largest eigenvalue
_UNEVEN = 1e3  # the largest term's size over the smallest's
_MOST_GROWTH = 1e4  # of a term's part in the scores, for the sake of a shorter solution
_EPSILON = np.finfo(float).eps
_LANES = 8


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The least squares problem, without the directions that are only rounding."""

    directions: Floats  # rank × parameters, orthonormal
    root: Floats  # rootᵀ root is the inverse of ZᵀWZ within them
    target: Floats  # θ = target root
    refine: bool  # whether a pass over the residuals would give θ more digits


def confirmed(design: Design, gram: Floats, moment: Floats, limit: float) -> Decomposition | None:
    """From ZᵀWZ and ZᵀWy, if each term is clearly needed, or is exactly a sum of needed ones.

    ``limit`` is the largest condition number to accept among the needed terms.
    """
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    _, order, rank, _ = lapack.dpstrf(gram / sizes / sizes[:, None], 1 / GRAM_LIMIT, lower=True)
    needed, suspects = np.split(order - 1, [rank])
    factor = Factor(Gram.whole(gram[needed][:, needed]), np.zeros(rank))
    if not 0 < rank < len(gram) or (condition := factor.condition) > limit:
        return None

    def effects(block: Block) -> tuple[Floats, Floats]:
        scores = block.scores(idle)
        slopes = scores * block.weights
        return np.vecdot(slopes, scores), block.gradient(slopes)

    idle = np.zeros((len(suspects), len(gram)))  # each suspect, less its fit by the needed terms
    idle[np.arange(len(suspects)), suspects], pull = 1, gram[suspects]
    for _ in range(3):  # the rows correct what the Gram matrix has rounded
        idle[:, needed] -= factor.solve(pull[:, needed])
        idle /= np.linalg.norm(idle * sizes, axis=1, keepdims=True)
        squares, pull = design.summed(effects)
        if (squares <= _rounding(design, idle * sizes) ** 2).all():
            break
    else:
        return None
    idle, directions = np.split(qr(idle.T, check_finite=False)[0].T, [len(idle)])
    root = np.zeros(directions.shape)
    root[:, needed] = factor.root()
    largest_part = np.abs(root * sizes).max()
    root -= root @ idle.T @ idle
    if np.abs(root * sizes).max() > _MOST_GROWTH * largest_part:
        return None
    return Decomposition(directions, root, root @ moment, condition > REFINE_ABOVE)


def decompose(design: Design, penalty: Floats, refine: bool = False) -> Decomposition:
    """Factor [Z y], weighted, with the square root of the penalty as extra rows."""
    factor = design.over_parts(_factored)[0]
    if penalty.any():
        factor += _Triangle(np.column_stack([np.diag(np.sqrt(penalty)), np.zeros(len(penalty))]))
    factor, sizes = factor.matrix, _uneven_sizes(design, penalty)
    left, singular, directions = _svd(factor[:, :-1] / (1 if sizes is None else sizes))
    real = singular > singular[0] * _rounding(design, directions)
    directions = inverse = directions[real]
    if sizes is not None:
        directions, inverse = _span_and_inverse(directions * sizes, sizes)
    root = inverse / singular[real, None]
    return Decomposition(directions, root, left[:, real].T @ factor[:, -1], refine)


def _uneven_sizes(design: Design, penalty: Floats) -> Floats | None:
    """Sparse terms keep their own units, in which a small one would pass for rounding."""
    sizes = np.sqrt(design.mean_squares + penalty / design.training.total_weight)
    sizes[sizes == 0] = 1
    return sizes if sizes.max() > _UNEVEN * sizes.min() else None


def _span_and_inverse(rows: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis of independent rows, and the transpose of their pseudo-inverse.

    A pivoted QR that meets the largest terms first keeps the digits of the small ones.
    """
    order = np.argsort(-sizes)
    basis, triangle, pivots = qr(rows.T[order], mode="economic", pivoting=True)
    basis = basis[np.argsort(order)].T
    inverse = solve_triangular(triangle, basis)[np.argsort(pivots)]
    if (
        np.abs(inverse * sizes).max() > _MOST_GROWTH
    ):  # large terms' rounding stands in for small ones
        inverse = rows / sizes**2  # which gives the shortest solution in units of ``sizes``
    return basis, inverse


def _svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """With fewer rows than terms, the rows' own products are tried first."""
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
            columns = np.vstack([block.columns(), block.y])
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
