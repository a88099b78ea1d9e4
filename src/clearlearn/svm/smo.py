"""Sequential minimal optimisation (Platt, 1998), choosing each pair as Fan, Chen and Lin (2005) do.

The notation is that of ``dual``.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.kernel import kernel, subkernel

LARGEST_BLOCK = 2048  # a power of two: see ``_ranked``


@kernel(reorder_sums=True)
def smo(
    K: np.ndarray, beta: Floats, residual: Floats, low: Floats, high: Floats, epsilon: float,
    tol: float, most_steps: int, scratch: Floats,
) -> int:  # fmt: skip
    """Improve β and its residuals in place, and return the number of steps."""
    n, up, down, diagonal = len(beta), scratch[0], scratch[1], scratch[2]
    for k in range(n):
        up[k], down[k] = _offsets(beta[k], low[k], high[k], epsilon)
        diagonal[k] = K[k, k]
    for steps in range(most_steps):
        # i gains most by rising. j is the partner with which the objective would fall furthest.
        best = _LOWEST
        for k in range(n):
            best = max(best, _ranked(residual[k] + up[k], k))
        i = best & (LARGEST_BLOCK - 1)
        gain, own, row_i = residual[i] + up[i], diagonal[i], K[i]
        best, violators = _LOWEST, 0
        for k in range(n):
            excess = gain - residual[k] - down[k]
            excess = excess if excess > 0.01 * tol else 0.0  # rounding must not pair i with itself
            violators += excess > tol
            best = max(best, _ranked(excess**2 / _bend(own + diagonal[k] - 2.0 * row_i[k]), k))
        if not violators:
            return steps
        j = best & (LARGEST_BLOCK - 1)
        row_j = K[j]

        # Move to the minimum along that line, stopping at a bound or at the kink of |β|.
        top = 0.0 if beta[i] < 0 else high[i]
        bottom = 0.0 if beta[j] > 0 else low[j]
        move = (gain - residual[j] - down[j]) / _bend(own + diagonal[j] - 2.0 * row_i[j])
        room_i, room_j = top - beta[i], beta[j] - bottom
        move = min(move, min(room_i, room_j))
        beta[i] = top if move >= room_i * _NEARLY else beta[i] + move
        beta[j] = bottom if move >= room_j * _NEARLY else beta[j] - move
        up[i], down[i] = _offsets(beta[i], low[i], high[i], epsilon)
        up[j], down[j] = _offsets(beta[j], low[j], high[j], epsilon)
        for k in range(n):
            residual[k] -= move * (np.float64(row_i[k]) - np.float64(row_j[k]))
    return most_steps


_LOWEST, _NEARLY = -(2**63) + 1, 1 - 1e-14


@subkernel
def _offsets(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """What turns a residual into the gain of raising β, and into the cost of lowering it."""
    up = -np.inf if beta >= high else epsilon if beta < 0 else -epsilon
    down = np.inf if beta <= low else -epsilon if beta > 0 else epsilon
    return up, down


@subkernel
def _bend(curvature: float) -> float:
    """Twin rows, or a kernel that is not positive definite, move as far as their bounds allow."""
    return curvature if curvature > 1e-30 else 1e-30


@subkernel
def _ranked(value: float, index: int) -> int:
    """An integer that sorts as the value does and ends in the index, so that argmax vectorises."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & -LARGEST_BLOCK | index  # type: ignore[return-value]
