"""The compiled steps of k-means. A distance is taken over the coordinates that a row has.

Three things make a step fast, and none changes its result:

- A row is skipped while its ``slack``, a lower bound on how much farther the second nearest
  centre is than the nearest, outlasts the centres' moves (Hamerly 2010).
- The other rows are screened in float32, 16 at a time. Where the rounding bound leaves a doubt,
  or the row has gaps, it is measured again in float64.
- Sums are corrected only for rows that change cluster.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import kernel

LANES, AT_ONCE = 16, 4  # rows and centres per pass: eight AVX registers of running sums
QUEUE, _STRETCH = 1024, 256
_ROUNDING = 2.0**-24


@intrinsic
def _screen(
    _: Any, points: Any, rows: Any, origin: Any, unit: Any, packed: Any, tile: Any
) -> tuple[Any, Any]:
    """For 16 rows, find the two least values of |c|² − 2 x·c over the centres.

    It is written as vector instructions because Numba keeps no running sums in vector registers
    across an outer loop. The last four lines of ``tile`` get: least, second, centre, |x|².
    """

    def generate(context: Any, b: Any, signature: Any, values: Any) -> None:
        x, at, shift, centres, work = (
            context.make_array(signature.args[i])(context, b, values[i]) for i in (0, 1, 2, 4, 5)
        )
        singles, doubles = (ir.VectorType(t, LANES) for t in (ir.FloatType(), ir.DoubleType()))
        whole, width = ir.IntType(64), b.extract_value(x.shape, 1)

        def cell(array: Any, index: Any) -> Any:
            return b.load(b.gep(array, [index]))

        def gathered(kind: Any, scalars: list[Any]) -> Any:
            vector = kind(ir.Undefined)
            for lane, scalar in enumerate(scalars):
                vector = b.insert_element(vector, scalar, whole(lane))
            return vector

        def line(index: Any) -> Any:
            return b.gep(b.bitcast(work.data, singles.as_pointer()), [index])

        def variable(value: float) -> Any:
            return cgutils.alloca_once_value(b, singles([value] * LANES))

        def add_product(total: Any, left: Any, right: Any) -> None:
            product = b.fmul(left, right, flags=["contract"])
            b.store(b.fadd(b.load(total), product, flags=["contract"]), total)

        best, second, which, norm, number = map(variable, (np.inf, np.inf, 0, 0, 0))
        starts = [b.gep(x.data, [b.mul(cell(at.data, whole(i)), width)]) for i in range(LANES)]
        with cgutils.for_range(b, width) as j:
            column = gathered(doubles, [cell(start, j.index) for start in starts])
            column = b.fsub(column, gathered(doubles, [cell(shift.data, j.index)] * LANES))
            column = b.fptrunc(b.fmul(column, gathered(doubles, [values[3]] * LANES)), singles)
            b.store(column, line(j.index), align=4)
            add_product(norm, column, column)
        with cgutils.for_range(b, b.extract_value(centres.shape, 0)) as group:

            def entry(j: Any, c: int) -> Any:
                row = b.add(b.mul(group.index, b.add(width, whole(1))), j)
                value = cell(centres.data, b.add(b.mul(row, whole(AT_ONCE)), whole(c)))
                return gathered(singles, [value] * LANES)

            totals = [cgutils.alloca_once_value(b, entry(width, c)) for c in range(AT_ONCE)]
            with cgutils.for_range(b, width) as j:
                column = b.load(line(j.index), align=4)
                for c, total in enumerate(totals):
                    add_product(total, column, entry(j.index, c))
            for total in totals:
                new, least, runner_up = b.load(total), b.load(best), b.load(second)
                wins = b.fcmp_ordered("<", new, least)
                loser = b.select(b.fcmp_ordered(">", least, new), least, new)
                b.store(b.select(b.fcmp_ordered("<", loser, runner_up), loser, runner_up), second)
                b.store(b.select(wins, new, least), best)
                b.store(b.select(wins, b.load(number), b.load(which)), which)
                b.store(b.fadd(b.load(number), singles([1.0] * LANES)), number)
        for offset, result in enumerate((best, second, which, norm)):
            b.store(b.load(result), line(b.add(width, whole(offset))), align=4)

    return types.void(points, rows, origin, unit, packed, tile), generate


@kernel(reorder_sums=True)
def _squared(points: Floats, i: int, centres: Floats, c: Any) -> float:
    total = 0.0
    for j in range(points.shape[1]):
        square = (points[i, j] - centres[c, j]) ** 2
        total += square if square > 0 else 0.0  # a gap adds nothing
    return total


@kernel()
def reassign(
    points: Floats,
    weights: Floats,
    origin: Floats,
    unit: float,
    centres: Floats,
    packed: np.ndarray,
    wear: Floats,
    labels: Codes,
    slack: Floats,
    change: Floats,
    queue: Indices,
    tile: np.ndarray,
) -> int:
    """Give each row of a block its nearest centre, and count the rows that moved.

    ``change[c]`` gets what cluster c gains: weighted sums about ``origin``, the weight that lacks
    each coordinate, the whole weight, and the number of rows. If it is empty, nothing is summed.
    """
    n, width = points.shape
    error, moved = (width + 8) * _ROUNDING, 0
    for start in range(0, n, QUEUE):
        count = 0
        for i in range(start, min(n, start + QUEUE)):
            left = slack[np.uint64(i)] - wear[np.uint32(labels[np.uint64(i)] + 1)]
            slack[np.uint64(i)], queue[np.uint64(count)] = left, i
            count += not left > 0
        for extra in range(count, count + LANES if count else 0):
            queue[extra] = queue[count - 1]
        for first in range(0, count, LANES):
            _screen(points, queue[first:], origin, unit, packed, tile)
            for lane in range(LANES):
                # The error of a squared distance D is at most error · (8 |x|² + 2 D).
                norm = tile[width + 3, lane]
                doubt = np.float32(8 * error) * norm + np.float32(1e-30)
                near = (tile[width, lane] + norm + doubt) * np.float32(1 + 3 * error)
                far = (tile[width + 1, lane] + norm - doubt) * np.float32(1 - 3 * error)
                tile[width, lane] = np.sqrt(far) - np.sqrt(near)
            for lane in range(min(LANES, count - first)):
                i, gap = queue[first + lane], tile[width, lane] / unit
                if 0 < gap < np.inf:
                    label = int(tile[width + 2, lane])
                else:
                    label, gap = _exactly(points, i, centres)
                slack[i] = gap
                if label != labels[i]:
                    if len(change):
                        if labels[i] >= 0:
                            _count(points, i, -weights[i], origin, change, np.int64(labels[i]))
                        _count(points, i, weights[i], origin, change, label)
                    labels[i] = label
                    moved += 1
    return moved


@kernel()
def _exactly(points: Floats, i: int, centres: Floats) -> tuple[int, float]:
    """The nearest centre, the first of any that tie, and how much farther the next is."""
    label, best, second = 0, np.inf, np.inf
    for c in range(len(centres)):
        distance = _squared(points, i, centres, c)
        second = min(second, max(best, distance))
        if distance < best:
            label, best = c, distance
    return label, np.sqrt(second) * (1 - 1e-12) - np.sqrt(best)


@kernel(reorder_sums=True)
def _count(points: Floats, i: int, weight: float, origin: Floats, change: Floats, c: Any) -> None:
    width, gaps = points.shape[1], 0
    for j in range(width):
        value = points[i, j] - origin[j]
        change[c, j] += weight * value if value == value else 0.0
        gaps += value != value
    for j in range(width if gaps else 0):
        change[c, width + j] += weight * np.isnan(points[i, j])
    change[c, 2 * width] += weight
    change[c, 2 * width + 1] += np.sign(weight)


@kernel()
def move(
    totals: Floats, origin: Floats, unit: float, centres: Floats, packed: np.ndarray, wear: Floats
) -> tuple[float, int]:
    """Move each centre to the mean of its rows. Returns the summed squared moves, and the empties.

    ``packed`` gets the centres as the screen reads them, and ``wear[c + 1]`` the most slack that a
    row of cluster c can have lost.
    """
    k, width = centres.shape
    moves, largest, next_largest, empty = 0.0, 0.0, 0.0, 0
    for c in range(k):
        square, norm, whole = 0.0, 0.0, totals[c, 2 * width]
        held = totals[c, 2 * width + 1] > 0
        for j in range(width):
            weight = whole - totals[c, width + j]
            if held and weight > 1e-12 * whole:
                mean = origin[j] + totals[c, j] / weight
                square += (mean - centres[c, j]) ** 2
                centres[c, j] = mean
            value = (centres[c, j] - origin[j]) * unit
            packed[c // AT_ONCE, j, c % AT_ONCE] = -2 * value
            norm += value * value
        packed[c // AT_ONCE, width, c % AT_ONCE] = norm
        wear[c + 1] = step = np.sqrt(square)
        next_largest, largest = max(next_largest, min(largest, step)), max(largest, step)
        moves, empty = moves + square, empty + (not held)
    for c in range(1, k + 1):
        wear[c] += next_largest if wear[c] == largest else largest
    return moves, empty


@kernel()
def own_distances(points: Floats, centres: Floats, labels: Codes, out: Floats) -> None:
    """Each row's squared distance to its own centre."""
    for i in range(len(points)):
        out[i] = _squared(points, i, centres, np.int64(labels[i]))


@kernel()
def all_distances(points: Floats, centres: Floats, out: Floats) -> None:
    """Each row's squared distance to each centre."""
    for i in range(len(points)):
        for c in range(len(centres)):
            out[i, c] = _squared(points, i, centres, c)


@kernel(reorder_sums=True)
def plus_plus(
    columns: Floats, weights: Floats, draws: Floats, chosen: Indices, work: Floats
) -> None:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007), on coordinates × rows, in fours.

    Each centre is the best of a few rows, drawn in proportion to their squared distance from the
    centres so far. ``draws`` is uniform, centres × trials. ``work`` has a line per trial and two
    more, and ``chosen`` a spare place per trial.
    """
    n, trials = columns.shape[1], draws.shape[1]
    nearest, cumulative = work[trials], work[trials + 1]
    for c in range(len(draws)):
        total = 0.0
        for i in range(n):
            total += weights[i] * (nearest[i] if c else 1.0)
            cumulative[i] = total
        count = trials if c else 1
        for trial in range(count):
            row, high = 0, n - 1
            while row < high:
                middle = (row + high) // 2
                below = cumulative[middle] <= draws[c, trial] * total
                row, high = (middle + 1, high) if below else (row, middle)
            chosen[c + trial] = row
        for start in range(0, n, _STRETCH):  # each stretch serves every trial from the cache
            for trial in range(count):
                line = work[trial, start : start + _STRETCH]
                _distances_from(columns, chosen[c + trial], start, line)
        least, best = np.inf, 0
        for trial in range(count):
            line, cost = work[trial], 0.0
            for i in range(n):
                line[i] = min(line[i], nearest[i]) if c else line[i]
                cost += weights[i] * line[i]
            if cost < least:
                least, best = cost, trial
        chosen[c] = chosen[c + best]
        for i in range(n):
            nearest[i] = work[best, i]


@kernel(reorder_sums=True)
def _distances_from(columns: Floats, row: int, start: int, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, len(columns), 4):
        a, b = columns[j, start:], columns[j + 1, start:]
        c, d = columns[j + 2, start:], columns[j + 3, start:]
        p, q, r, s = columns[j, row], columns[j + 1, row], columns[j + 2, row], columns[j + 3, row]
        for i in range(len(out)):
            out[i] += (a[i] - p) ** 2 + (b[i] - q) ** 2 + (c[i] - r) ** 2 + (d[i] - s) ** 2


@kernel()
def census(points: Floats, weights: Floats, origin: Floats, sums: Floats) -> None:
    """Per coordinate, about ``origin``: the weight of known cells, their sum and their squares."""
    for i in range(len(points)):
        for j in range(points.shape[1]):
            value = points[i, j] - origin[j]
            weight, value = (weights[i], value) if value == value else (0.0, 0.0)
            sums[0, j] += weight
            sums[1, j] += weight * value
            sums[2, j] += weight * value * value
