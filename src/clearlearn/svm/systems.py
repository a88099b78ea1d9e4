"""The linear systems in Newton steps, whose columns may be in very different units."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats

LARGEST_FACTOR = 1500  # unknowns
_MOST_ITERATIONS = 200


def factored(hessian: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by H⁻¹, with the least damping that makes H positive definite."""
    diagonal = np.where(hessian.diagonal() > 0, hessian.diagonal(), 1)
    for damping in (1e-15, 1e-13, 1e-10, 1e-6, 1.0):
        damped = hessian.copy()  # Cholesky's rounding does not depend on the columns' units
        damped.flat[:: len(damped) + 1] = diagonal * (1 + damping)
        factor, failed = lapack.dpotrf(damped.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break
    return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]


def conjugate_gradients(
    times: Callable[[Floats], Floats], diagonal: Floats, vector: Floats
) -> Floats:
    """Roughly H⁻¹ v, for an H that is too large to write down."""
    diagonal = np.where(diagonal > 0, diagonal, 1)
    answer, left = np.zeros(len(vector)), vector.copy()
    direction = left / diagonal
    size = first = left @ direction
    for _ in range(_MOST_ITERATIONS):
        image = times(direction)
        if size <= 1e-4 * first or (bend := direction @ image) <= 0:
            break
        answer += size / bend * direction
        left -= size / bend * image
        before, size = size, left @ (left / diagonal)
        direction = left / diagonal + size / before * direction
    return answer
