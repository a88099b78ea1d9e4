"""The log loss of ``optimize.losses``, compiled for the passes that a fit repeats.

NumPy takes a float64 exponential or logarithm one number at a time on most processors, which costs
as much as the matrix products. Series do four or more at once, to the same digits.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel

_POWER_SERIES = np.cumprod([1, *(np.log(2) / np.arange(1, 13))])[::-1].copy()  # of 2 ** x
_ATANH_SERIES = 1 / np.arange(31, 0, -2)
_LEAST_EXPONENT = -300.0  # below, products of the result would be subnormal, and slow


@kernel(reorder_sums=True)
def two_class_pass(
    cells: Floats, row_step: int, column_step: int, shift: Floats, scale: Floats, theta: Floats,
    y: Indices, weights: Floats, scores: Floats, gradient: Floats, scratch: Floats,
) -> float:  # fmt: skip
    """The summed loss of ``scores`` + Zθ, for the dense terms of a ``Block``.

    ``scores`` become the rows' weighted slopes, and ``gradient`` is filled unless it is empty.
    A tile of rows is read from memory for its scores, and is still in the cache for its gradient.
    """
    first, by_row = len(theta) - len(scale), column_step == 1
    slopes, sums = scratch[0], scratch[1][: len(gradient)]
    base, loss, total = theta[0] if first else 0.0, 0.0, 0.0
    for j in range(len(scale)):
        slopes[j] = theta[first + j] / scale[j]
        base -= slopes[j] * shift[j]
    step = row_step if by_row else column_step
    size = 4 * (2 + 512 // (len(scale) + 1) if by_row else 64 + 8192 // (len(scale) + 1))
    for start in range(0, len(scores), size):
        tile, own = cells[start * row_step :], scores[start : start + size]
        _add_product(tile, step, by_row, slopes, own)
        loss += _two_class_loss(base, own, y[start:], weights[start:])
        _add_product(tile, step, not by_row, own, sums)
    for i in range(len(scores)):
        total += scores[i]
    for j in range(len(gradient)):
        at = j - first
        gradient[j] = total if at < 0 else (sums[at] - total * shift[at]) / scale[at]
    return loss


@kernel(reorder_sums=True)
def _two_class_loss(base: float, scores: Floats, y: Indices, weights: Floats) -> float:
    loss = 0.0
    for i in range(len(scores)):
        sign = -1.0 if y[i] else 1.0
        against = sign * (base + scores[i])
        small = _exp(-abs(against))
        loss += weights[i] * (_log1p(small) + (0.0 if against < 0 else against))
        scores[i] = weights[i] * sign * (small if against < 0 else 1.0) / (1 + small)
    return loss


@kernel(reorder_sums=True)
def many_class_loss(scores: Floats, y: Indices, weights: Floats, scratch: Floats) -> float:
    """The summed loss of scores, classes × rows. They become the rows' weighted slopes."""
    top, others, loss = scratch[0], scratch[1], 0.0
    for i in range(len(y)):
        top[i], others[i] = scores[y[i], i], 0.0
    for k in range(len(scores)):
        for i in range(len(y)):
            top[i] = max(top[i], scores[k, i])
    for i in range(len(y)):
        loss += weights[i] * (top[i] - scores[y[i], i])
    for k in range(len(scores)):
        row = scores[k]
        for i in range(len(y)):
            row[i] = _exp(row[i] - top[i])
            others[i] += 0.0 if y[i] == k else row[i]
    own = top
    for i in range(len(y)):
        own[i], scores[y[i], i] = scores[y[i], i], -others[i]
    for i in range(len(y)):
        total = own[i] + others[i]
        loss += weights[i] * _log(total, others[i] if own[i] == 1 else total - 1)
        others[i] = weights[i] / total
    for k in range(len(scores)):
        for i in range(len(y)):
            scores[k, i] *= others[i]
    return loss


@kernel(reorder_sums=True)
def _add_product(cells: Floats, step: int, along: bool, vector: Floats, out: Floats) -> None:
    """out += A vector, where A's rows (if ``along``) or columns are lines of cells ``step`` apart.

    Four lines go at once. Past the end, the last line stands in.
    """
    last = len(out if along else vector) - 1
    for i in range(0, last + 1, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = cells[i * step :], cells[j * step :], cells[k * step :], cells[m * step :]
        if along:
            of_a, of_b, of_c, of_d = out[i], out[j], out[k], out[m]
            for n in range(len(vector)):
                of_a, of_b = of_a + a[n] * vector[n], of_b + b[n] * vector[n]
                of_c, of_d = of_c + c[n] * vector[n], of_d + d[n] * vector[n]
            out[i], out[j], out[k], out[m] = of_a, of_b, of_c, of_d
        else:
            of_a, of_b = vector[i], vector[j] * (j > i)
            of_c, of_d = vector[k] * (k > j), vector[m] * (m > k)
            for n in range(len(out)):
                out[n] += of_a * a[n] + of_b * b[n] + of_c * c[n] + of_d * d[n]


@kernel(reorder_sums=True)
def _exp(x: float) -> float:
    """For x ≤ 0, as a power of 2. The whole part of that goes straight into the exponent's bits."""
    x = (x if x > _LEAST_EXPONENT else _LEAST_EXPONENT) * np.log2(np.e)
    whole, power = np.rint(x), 0.0
    for k in range(len(_POWER_SERIES)):
        power = power * (x - whole) + _POWER_SERIES[k]
    return power * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@kernel(reorder_sums=True)
def _log1p(x: float) -> float:
    """For x from 0 to 1: 2 atanh(x / (2 + x))."""
    z, total = x / (2 + x), 0.0
    for k in range(len(_ATANH_SERIES)):
        total = total * (z * z) + _ATANH_SERIES[k]
    return 2 * z * total


@kernel(reorder_sums=True)
def _log(x: float, above_one: float) -> float:
    """For x ≥ 1. ``above_one`` is x − 1, with the digits that x has lost."""
    whole = (np.float64(x).view(np.int64) >> 52) - 1023
    rest = x * np.int64((1023 - whole) << 52).view(np.float64) - 1
    return np.int32(whole) * np.log(2.0) + _log1p(rest if whole else above_one)
