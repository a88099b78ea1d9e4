"""The few columns that add up to another."""

import numpy as np

from clearlearn.core.arrays import Floats

MOST_PARTS = 8
_ROUNDING = 2e-3  # of the target's spread
_TRIES = 4


def parts_of_sum(matrix: Floats, y: Floats) -> list[int]:
    """The few columns whose sum or difference is the target, to within rounding.

    A gap may stand for 0, or its row may be unknown, so both readings are tried.
    """
    gaps = np.isnan(matrix)
    readings = [(np.where(gaps, 0, matrix), y)]
    complete = ~gaps[:, gaps.mean(axis=0) < 0.3].any(axis=1)
    if not complete.all():
        readings.append((readings[0][0][complete], y[complete]))
    for columns, target in readings:
        enough = columns.shape[1] > 1 and len(target) >= 12 and np.ptp(target)
        if enough and (parts := _unit_terms(columns - columns.mean(0), target - target.mean())):
            return parts
    return []


def _unit_terms(columns: Floats, target: Floats) -> list[int]:
    """A part may hide behind a multiple of itself, so those are set aside for another try."""
    slack = _ROUNDING * np.std(target)
    for _ in range(_TRIES):
        chosen = np.array(_forward_selection(columns.copy(), target.copy()), dtype=np.int64)
        some = columns[:, chosen]
        weights = np.linalg.lstsq(some, target)[0]
        signs = weights.round().clip(-1, 1)
        if np.std(target - some @ signs) <= slack:
            parts = sorted(chosen[signs != 0].tolist())
            return parts if 1 < len(parts) <= MOST_PARTS else []
        if np.std(target - some @ weights) > slack:
            break
        columns[:, chosen[np.abs(weights - signs) * some.std(axis=0) > slack]] = 0
    return []


def _forward_selection(columns: Floats, residual: Floats) -> list[int]:
    """Take the column that explains most of what is left, until nothing is. Inputs are used up."""
    chosen: list[int] = []
    start, total = np.einsum("ij,ij->j", columns, columns), residual @ residual
    while (
        len(chosen) < min(3 * MOST_PARTS, len(residual) // 3)
        and residual @ residual > 1e-14 * total
    ):
        sizes = np.einsum("ij,ij->j", columns, columns)
        usable = sizes > 1e-15 * start
        if not usable.any():
            break
        j = int(
            np.argmax(np.where(usable, (residual @ columns) ** 2 / np.where(usable, sizes, 1), -1))
        )
        direction = columns[:, j] / np.sqrt(sizes[j])
        residual -= direction * (direction @ residual)
        columns -= np.outer(direction, direction @ columns)
        chosen.append(j)
    return chosen
