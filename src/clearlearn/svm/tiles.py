"""Compiled passes over one tile of a kernel matrix, while it is in the processor's cache."""

import math
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel
from clearlearn.svm.points import Entries

_LN2 = math.log(2)
# 2^f by Taylor's series. Its odd and even terms are summed apart, so that neither waits.
_SERIES = tuple(tuple(_LN2**j / math.factorial(j) for j in (k + 1, k)) for k in range(12, -1, -2))
_BIAS = 2.0**52 + 1023  # added to a whole number k, leaves 2^k's exponent in the lowest bits
# 2^f on [-1/2, 1/2], interpolated at Chebyshev nodes to float32's precision
_FITTED = np.polynomial.Chebyshev.interpolate(np.exp2, 6, [-0.5, 0.5])
_ROUGH = tuple(map(np.float32, _FITTED.convert(kind=np.polynomial.Polynomial).coef[::-1]))


@kernel(reorder_sums=True)
def gaussian(tile: Floats, down: Floats, across: Floats, rate: float) -> None:
    """tile ← 2^(rate (2 tile − down − across)). Unlike the C library's, this power vectorises."""
    for i in range(len(down)):
        row, own = tile[i], down[i]
        for j in range(len(across)):
            x = rate * (row[j] + row[j] - own - across[j])
            x = x if x > -500.0 else -500.0
            x = x if x < 0.0 else 0.0
            whole = np.rint(x)
            f, (odd, even) = x - whole, _SERIES[0]
            square = f * f
            for a, b in _SERIES[1:]:
                odd, even = odd * square + a, even * square + b
            exponent = np.int64(np.float64(whole + _BIAS).view(np.int64) << 52)
            row[j] = (odd * f + even) * exponent.view(np.float64)


@kernel(reorder_sums=True)
def rough_gaussian(tile: np.ndarray, down: np.ndarray, across: np.ndarray, rate: Any) -> None:
    """The same in float32. The floor keeps later products clear of slow subnormal numbers."""
    floor, zero = np.float32(-60), np.float32(0)
    for i in range(len(down)):
        row, own = tile[i], down[i]
        for j in range(len(across)):
            x = rate * (row[j] + row[j] - own - across[j])
            x = x if x > floor else floor
            whole = np.rint(x)
            f, power = x - whole, zero
            for coefficient in _ROUGH:
                power = power * f + coefficient
            row[j] = power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel()
def power(tile: np.ndarray, gamma: Any, coef0: Any, degree: int, base: np.ndarray) -> None:
    """tile ← (γ tile + coef0)^degree, by multiplying. ``base`` is room for one row."""
    for i in range(len(tile)):
        row = tile[i]
        for j in range(len(base)):
            base[j] = value = gamma * row[j] + coef0
            row[j] = value * value if degree > 1 else value if degree else np.float32(1)
        for _ in range(degree - 2):
            for j in range(len(base)):
                row[j] *= base[j]


@kernel()
def add_products(tile: np.ndarray, down: Entries, across: Entries) -> None:
    """Add the inner products of sparse points. ``down`` runs by row and ``across`` by column."""
    (row_starts, columns, values), (column_starts, rows, others) = down, across
    for i in range(len(tile)):
        row = tile[i]
        for entry in range(row_starts[i], row_starts[i + 1]):
            column, value = columns[entry], values[entry]
            for k in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                row[np.uint32(rows[k])] += value * others[k]


@kernel(reorder_sums=True)
def add_rows(stored: np.ndarray, slots: Indices, amounts: Floats, total: Floats) -> None:
    """total += amounts @ stored[slots]"""
    for k in range(len(slots)):
        row, amount = stored[slots[k]], amounts[k]
        for j in range(len(total)):
            total[j] += amount * row[j]


@kernel()
def gather(stored: np.ndarray, slots: Indices, columns: Indices, block: np.ndarray) -> None:
    """block ← stored[slots][:, columns]"""
    for k in range(len(slots)):
        row, out = stored[slots[k]], block[k]
        for j in range(len(columns)):
            out[j] = row[np.uint64(columns[j])]


@kernel()
def scatter(block: np.ndarray, slots: Indices, columns: Indices, stored: np.ndarray) -> None:
    """stored[slots][:, columns] ← block"""
    for k in range(len(slots)):
        row, out = block[k], stored[slots[k]]
        for j in range(len(columns)):
            out[np.uint64(columns[j])] = row[j]


@kernel()
def mirror(stored: np.ndarray, slot: Indices, old: Indices, new: Indices, slots: Indices) -> None:
    """K[new, old] ← K[old, new]. An old row is stored at its ``slot``, the new at ``slots``."""
    for column in old:
        row = stored[slot[column]]
        for k in range(len(new)):
            stored[np.uint64(slots[k]), np.uint64(column)] = row[np.uint64(new[k])]
