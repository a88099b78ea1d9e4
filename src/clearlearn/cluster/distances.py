"""The compiled steps of k-means. A distance is taken over the coordinates that a row has.

Three things make a step fast, and none changes its result:

- A row is skipped while its ``slack``, a lower bound on how much farther the second nearest
  centre is than the nearest, outlasts the centres' moves (Hamerly 2010).
- The other rows are screened in float32, a tile at a time. Where the rounding bound leaves a
  doubt, the row is measured again in float64.
- Sums are corrected only for rows that change cluster.

The kernels share one file because they call each other, and the cache sees no edits elsewhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import inlined, kernel, subkernel

Singles = NDArray[np.float32]

GROUP, LANES = 4, 16  # centres are screened in fours, and rows in multiples of 16


class Recipe(NamedTuple):
    """Per coordinate, how a point is made from an encoded row: see ``expand``."""

    sources: Codes
    levels: Codes
    lows: Floats
    highs: Floats
    origin: Floats
    factors: Floats


class Centres(NamedTuple):
    """The centres, and as the screen reads them. It takes x and c about ``origin``, in ``unit``s.

    A score is |c|² − 2 x·c: the squared distance, less |x|². With ``gaps``, a row is followed by
    a 1 for each coordinate that it has, and ``slopes`` by the parts of |c|². Without, a row that
    has a gap scores NaN.
    """

    exact: Floats
    origin: Floats
    unit: float
    gaps: bool
    slopes: Singles  # −2 c
    norms: Singles  # |c|²
    wear: Floats  # wear[c + 1] is the most slack that the last move cost a row of cluster c


class Tile(NamedTuple):
    """Room to screen some rows. Vector lanes run along the last axis of ``cells``."""

    rows: Indices
    expanded: Floats  # rows × coordinates, if there is a recipe
    squares: Floats  # 1 × centres, for a row that is measured again
    wide: bool
    cells: Singles  # rows × coordinates if wide, else coordinates × rows
    scores: Singles  # group × rows
    norms: Singles  # |x|²
    least: Singles
    second: Singles
    nearest: Codes


@kernel()
def reassign(
    matrix: Floats,
    recipe: Recipe,
    weights: Floats,
    centres: Centres,
    labels: Codes,
    slack: Floats,
    totals: Floats,
    tile: Tile,
) -> int:
    """Give each row of a block its nearest centre, and count the rows that moved.

    ``totals`` is kept as ``_add`` describes, unless it is empty.
    """
    start: Any = np.int64(0)  # a plain 0 would compile its callee a second time
    moved, made = 0, len(recipe.sources) > 0
    points = tile.expanded if made else matrix
    while start < len(matrix):
        start, count = _out_of_slack(start, labels, slack, centres.wear, tile.rows)
        for r in range(count if made else 0):
            _expand_row(matrix[tile.rows[r]], recipe, tile.expanded[r])
        _load(points, made, centres, tile, count)
        _screen(centres, tile, count)
        for r in range(count):
            i, label, lead = tile.rows[r], int(tile.nearest[r]), tile.least[r] / centres.unit
            place, old = r if made else i, int(labels[i])
            if not 0 < lead < np.inf:
                all_distances(points[place : place + 1], centres.exact, tile.squares)
                label, lead = _nearest_of(tile.squares[0])
            labels[i], slack[i] = label, lead
            moved += label != old
            if label != old and len(totals):
                _add(points[place], weights[i], centres.origin, totals[label])
                if old >= 0:
                    _add(points[place], -weights[i], centres.origin, totals[old])
    return moved


@kernel()
def move(totals: Floats, centres: Centres) -> tuple[float, int]:
    """Move each centre to its rows' mean. Returns the summed squared moves, and the empties."""
    exact, origin, wear = centres.exact, centres.origin, centres.wear
    k, width = exact.shape
    moves, largest, next_largest, empty = 0.0, 0.0, 0.0, 0
    for c in range(len(totals)):
        square, whole, held = 0.0, totals[c, 2 * width], totals[c, 2 * width + 1] > 0
        for j in range(width if held else 0):
            weight = whole - totals[c, width + j]
            if weight > 1e-12 * whole:
                mean = origin[j] + totals[c, j] / weight
                square += (mean - exact[c, j]) ** 2
                exact[c, j] = mean
        wear[c + 1] = step = np.sqrt(square)
        next_largest, largest = max(next_largest, min(largest, step)), max(largest, step)
        moves, empty = moves + square, empty + (not held)
    for c in range(1, k + 1):
        wear[c] += next_largest if wear[c] == largest else largest
    _pack(centres)
    return moves, empty


@kernel(reorder_sums=True)
def plus_plus(
    points: Floats,
    weights: Floats,
    draws: Floats,
    trials: Centres,
    tile: Tile,
    room: Floats,
    scores: Singles,
    centres: Floats,
) -> None:
    """See ``starts.plus_plus``. ``draws`` is uniform, centres × trials. The tile has every row.

    The screen picks the best trial, whose distances are measured again where they are in doubt.
    """
    nearest, cumulative, n, scale, total = room[0], room[1], len(points), trials.unit**-2, 0.0
    _load(points, bool(n), trials, tile, n)  # a plain True would compile it a second time
    for i in range(n):
        total += weights[i]
        nearest[i], cumulative[i] = np.inf, total
    for c in range(len(centres)):
        for t in range(len(trials.exact)):
            row = points[_first_above(cumulative, draws[c, t if c else 0] * total)]
            for j in range(len(row)):
                trials.exact[t, j] = row[j] if row[j] == row[j] else trials.origin[j]
        _pack(trials)
        least, best = np.inf, 0
        for t in range(len(trials.exact)):
            if t % GROUP == 0:
                _score(trials, t, tile, scores[t:], n)
            cost = 0.0
            for i in range(n):
                square = (scores[t, i] + tile.norms[i]) * scale
                cost += weights[i] * (square if square < nearest[i] else nearest[i])
            least, best = (cost, t) if cost < least else (least, best)
        total, doubt = 0.0, 1000 * _error(trials)
        for i in range(n):
            square = (scores[best, i] + tile.norms[i]) * scale
            if not doubt * tile.norms[i] * scale < square < np.inf:
                square = _squared(points[i], trials.exact[best])
            nearest[i] = min(nearest[i], square)
            cumulative[i] = total = total + weights[i] * nearest[i]
        for j in range(points.shape[1]):
            centres[c, j] = trials.exact[best, j]


@kernel(reorder_sums=True)
def all_distances(points: Floats, centres: Floats, out: Floats) -> None:
    """Each row's squared distance to each centre."""
    for i in range(len(points)):
        for c in range(len(centres)):
            out[i, c] = _squared(points[i], centres[c])


@kernel(reorder_sums=True)
def own_distances(points: Floats, centres: Floats, labels: Codes, out: Floats) -> None:
    """Each row's squared distance to its own centre."""
    for i in range(len(points)):
        out[i] = _squared(points[i], centres[labels[i]])


@kernel()
def add_up(points: Floats, weights: Floats, labels: Codes, origin: Floats, totals: Floats) -> None:
    """Add each row to its cluster's total."""
    for i in range(len(points)):
        _add(points[i], weights[i], origin, totals[labels[i]])


@kernel()
def expand(matrix: Floats, recipe: Recipe, out: Floats) -> None:
    """A coordinate is its source cell, or 0 or 1 if it has a level; then clipped and scaled."""
    for i in range(len(matrix)):
        _expand_row(matrix[i], recipe, out[i])


@inlined
def _expand_row(row: Floats, recipe: Recipe, out: Floats) -> None:
    sources, levels, lows, highs, origin, factors = recipe
    for j in range(len(out)):
        out[j] = row[np.uint32(sources[j])]
    for j in range(len(out)):  # apart from the look-up, so that it is vectorised
        value, level, low, high = out[j], levels[j], lows[j], highs[j]
        value = (1.0 if value == level else 0.0) if (level >= 0) & (value == value) else value
        value = low if value < low else value
        out[j] = ((high if value > high else value) - origin[j]) * factors[j]


@kernel(reorder_sums=True)
def _squared(point: Floats, centre: Floats) -> float:
    total = 0.0
    for j in range(len(point)):
        square = (point[j] - centre[j]) ** 2
        total += square if square > 0 else 0.0  # a gap adds nothing
    return total


@subkernel
def _nearest_of(squares: Floats) -> tuple[int, float]:
    """The nearest centre, the first of any that tie, and how much farther the next is."""
    label, best, second = 0, np.inf, np.inf
    for c in range(len(squares)):
        second = min(second, max(best, squares[c]))
        label, best = (c, squares[c]) if squares[c] < best else (label, best)
    return label, np.sqrt(second) * (1 - 1e-12) - np.sqrt(best)


@inlined
def _add(point: Floats, weight: float, origin: Floats, total: Floats) -> None:
    """A total holds: sums about ``origin``, the weight lacking each, all weight, and the rows."""
    width, gaps, lacking = len(point), 0, total[len(point) :]
    for j in range(width):
        value = point[j] - origin[j]
        total[j] += weight * value if value == value else 0.0
        gaps += value != value
    for j in range(width if gaps else 0):
        lacking[j] += weight if point[j] != point[j] else 0.0
    lacking[width] += weight
    lacking[width + 1] += 1 if weight > 0 else -1


@subkernel
def _first_above(ascending: Floats, value: float) -> int:
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] <= value else (low, middle)
    return low


@subkernel
def _out_of_slack(
    start: int, labels: Codes, slack: Floats, wear: Floats, found: Indices
) -> tuple[int, int]:
    """Wear down rows' slack until ``found`` is full. Returns where it got to, and the count.

    The rows are first marked as bits, so that no load waits to learn where a store went.
    """
    count = 0
    while start < len(slack) and count + LANES <= len(found):
        part, owners, marks = slack[start : start + LANES], labels[start:], 0
        for r in range(len(part)):
            part[r] = left = part[r] - wear[np.uint32(owners[r] + 1)]
            marks |= (not left > 0) << r
        for r in range(LANES if marks else 0):
            found[np.uint64(count)] = start + r
            count += marks >> r & 1
        start += LANES
    return start, count


@kernel(reorder_sums=True)
def _pack(centres: Centres) -> None:
    """Work out the screen's ``slopes`` and ``norms`` from the exact centres."""
    k, width = centres.exact.shape
    for c in range(k):
        norm, parts = 0.0, centres.slopes[c, width:]
        for j in range(width):
            value = (centres.exact[c, j] - centres.origin[j]) * centres.unit
            centres.slopes[c, j] = -2 * value
            norm += value * value
        for j in range(width if centres.gaps else 0):
            parts[j] = (centres.slopes[c, j] / 2) ** 2
        centres.norms[c] = 0 if centres.gaps else norm


@kernel(reorder_sums=True)
def _load(points: Floats, in_order: bool, centres: Centres, tile: Tile, count: int) -> None:
    """Fill the tile with the first points if ``in_order``, or else with those in its ``rows``."""
    origin, unit, width = centres.origin, centres.unit, len(centres.origin)
    for r in range(count):
        point, norm = points[np.uint64(r if in_order else tile.rows[r])], np.float32(0)
        if tile.wide:
            for j in range(width):
                tile.cells[r, j] = value = np.float32((point[j] - origin[j]) * unit)
                norm += value * value
        else:
            for j in range(width):
                tile.cells[j, r] = (point[j] - origin[j]) * unit
        tile.norms[r] = norm
    for j in range(0 if tile.wide else width):
        line, known = tile.cells[j], tile.cells[j + width * centres.gaps]
        for r in range(count if centres.gaps else 0):
            value = line[r]
            line[r], known[r] = value if value == value else np.float32(0), value == value
        for r in range(count):
            tile.norms[r] += line[r] * line[r]


@subkernel
def _screen(centres: Centres, tile: Tile, count: int) -> None:
    """Find each row's ``nearest`` centre, and leave in ``least`` a lower bound on its lead."""
    lanes, least, second = -(-count // LANES) * LANES, tile.least, tile.second
    for r in range(lanes):
        least[r] = second[r] = np.inf
    for first in range(0, len(centres.norms), GROUP):
        _score(centres, first, tile, tile.scores, count)
        for r in range(lanes):
            best, runner_up, nearest = least[r], second[r], tile.nearest[r]
            for c in range(GROUP):
                score = tile.scores[c, r]
                nearest = np.int32(first + c) if score < best else nearest
                loser = best if best > score else score
                runner_up = loser if loser < runner_up else runner_up
                best = score if score < best else best
            least[r], second[r], tile.nearest[r] = best, runner_up, nearest
    error = _error(centres)
    for r in range(lanes):
        doubt = np.float32(8 * error) * tile.norms[r] + np.float32(1e-30)
        near = (least[r] + tile.norms[r] + doubt) * np.float32(1 + 3 * error)
        far = (second[r] + tile.norms[r] - doubt) * np.float32(1 - 3 * error)
        least[r] = np.sqrt(far) - np.sqrt(near)


@subkernel
def _error(centres: Centres) -> float:
    """A screened squared distance D is wrong by at most this times 8 |x|² + 2 D."""
    return (centres.slopes.shape[1] + 8) * 2.0**-24


@kernel(reorder_sums=True)
def _score(centres: Centres, first: int, tile: Tile, scores: Singles, count: int) -> None:
    """Score a group of centres, by two rows or four coordinates at a time to fill the registers."""
    cells, slopes, rest = tile.cells, centres.slopes[first:], centres.norms[first:]
    norms = rest[0], rest[1], rest[2], rest[3]
    if tile.wide:
        for r in range(0, count, 2):
            one = two = norms
            for j in range(cells.shape[1]):
                column = _column(slopes, j)
                one, two = _plus(one, cells[r, j], column), _plus(two, cells[r + 1, j], column)
            for c in range(GROUP):
                scores[c, r], scores[c, r + 1] = one[c], two[c]
        return
    lanes = -(-count // LANES) * LANES
    for j in range(0, len(cells), 4):
        lines, w, x = cells[j:], _column(slopes, j), _column(slopes, j + 1)
        y, z = _column(slopes, j + 2), _column(slopes, j + 3)
        for r in range(lanes):
            sums = _column(scores, r) if j else norms
            sums = _plus(_plus(sums, lines[0, r], w), lines[1, r], x)
            sums = _plus(_plus(sums, lines[2, r], y), lines[3, r], z)
            scores[0, r], scores[1, r], scores[2, r], scores[3, r] = sums


@inlined
def _column(lines: Singles, j: int) -> Any:
    return lines[0, j], lines[1, j], lines[2, j], lines[3, j]


@kernel(reorder_sums=True)
def _plus(sums: Any, x: float, a: Any) -> Any:
    return sums[0] + x * a[0], sums[1] + x * a[1], sums[2] + x * a[2], sums[3] + x * a[3]
