"""The linear systems in Newton steps, whose columns may be in very different units."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats

LARGEST_FACTOR = 1500  # unknowns
_MOST_ITERATIONS = 200


def factored(hessian: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by H⁻¹, with the least damping that makes H positive definite."""
    size = np.sqrt(hessian.diagonal())
    size[size == 0] = 1
    hessian /= size
    hessian /= size[:, None]
    for damping in (1e-15, 1e-13, 1e-10, 1e-6, 1.0):
        hessian.flat[:: len(size) + 1] += damping
        factor, failed = lapack.dpotrf(hessian)
        if not failed:
            break
    return lambda vector: lapack.dpotrs(factor, vector / size)[0] / size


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
