"""The few columns that add up to another, or multiply to it."""

import numpy as np

from clearlearn.core.arrays import Floats

MOST_PARTS = 8
_ROUNDING_OF_SUMS, _ROUNDING_OF_PRODUCTS = 2e-3, 1e-2  # of the target's spread
_FEWEST_ROWS = 12
_TRIES = 4


def parts_of_sum(matrix: Floats, y: Floats) -> list[int]:
    """The few columns whose sum or difference is the target, to within rounding.

    A gap may stand for 0, or its row may be unknown, so both readings are tried.
    """
    readings = [(np.nan_to_num(matrix), y)]
    if np.isnan(matrix).any():
        readings.append(_complete(matrix, y))
    found = (_whole_terms(*reading, 1, _ROUNDING_OF_SUMS) for reading in readings)
    return next(filter(None, found), [])


def factors_of_product(matrix: Floats, y: Floats) -> list[int]:
    """The few positive columns whose product or ratio is the target, in any unit.

    A product is a sum of logarithms. A factor may be squared, as height is in a body mass index.
    """
    if (y < 0).any():
        return []
    positive = matrix[y > 0]
    logs = np.log(np.where(positive > 0, positive, np.nan))
    return _whole_terms(*_complete(logs, np.log(y[y > 0])), 2, _ROUNDING_OF_PRODUCTS)


def _complete(matrix: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The rows with no gaps. In a column that has many, they count as 0."""
    gaps = np.isnan(matrix)
    rows = ~gaps[:, gaps.mean(axis=0) < 0.3].any(axis=1)
    return np.nan_to_num(matrix[rows]), y[rows]


def _whole_terms(columns: Floats, target: Floats, largest: int, rounding: float) -> list[int]:
    """The columns that give the target with whole weights, up to the ``largest``.

    A part may hide behind a multiple of itself, so those are set aside for another try.
    """
    if columns.shape[1] < 2 or len(target) < _FEWEST_ROWS or not np.ptp(target):
        return []
    columns, target = columns - columns.mean(axis=0), target - target.mean()
    slack = rounding * np.std(target)
    for _ in range(_TRIES):
        chosen = np.array(_forward_selection(columns, target), dtype=np.int64)
        some = columns[:, chosen]
        weights = np.linalg.lstsq(some, target)[0]
        whole = weights.round().clip(-largest, largest)
        if np.std(target - some @ whole) <= slack:
            parts = sorted(chosen[whole != 0].tolist())
            return parts if 1 < len(parts) <= MOST_PARTS else []
        if np.std(target - some @ weights) > slack:
            break
        columns[:, chosen[np.abs(weights - whole) * some.std(axis=0) > slack]] = 0
    return []


def _forward_selection(columns: Floats, target: Floats) -> list[int]:
    """Take the column that explains most of what is left, until nothing is.

    Only the chosen directions are made orthogonal, so a step reads the table once.
    """
    most = min(3 * MOST_PARTS, len(target) // 3)
    chosen: list[int] = []
    basis, residual = np.empty((most, len(target))), target.copy()
    start, overlaps = np.einsum("ij,ij->j", columns, columns), target @ columns
    sizes = start.copy()  # of what each column has beyond the chosen ones
    while len(chosen) < most and residual @ residual > 1e-14 * (target @ target):
        usable = sizes > 1e-13 * start
        if not usable.any():
            break
        j = int(np.argmax(np.where(usable, overlaps**2 / np.where(usable, sizes, 1), -1)))
        direction, earlier = columns[:, j], basis[: len(chosen)]
        for _ in range(2):  # a second pass removes the rounding error of the first
            direction = direction - (earlier @ direction) @ earlier
        basis[len(chosen)] = direction = direction / np.linalg.norm(direction)
        along, step = direction @ columns, direction @ residual
        sizes, overlaps = sizes - along**2, overlaps - step * along
        residual -= step * direction
        sizes[j] = 0
        chosen.append(j)
    return chosen
