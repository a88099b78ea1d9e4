"""The compiled steps of k-means. A distance is taken over the coordinates that a row has.

Four things make a step fast, and none changes its result:

- A row is skipped while its ``slack``, a lower bound on how much farther the second nearest
  centre is than the nearest, outlasts the centres' moves (Hamerly 2010).
- The other rows are screened in float32, a tile at a time. Where the rounding bound leaves a
  doubt, the row is measured again in float64.
- Where most of a stretch of rows needs the screen, it reads a float32 copy that was made once.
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
REACH = 4  # the longest stretch that is screened in place, in tiles
_NEAREST, _LEAD = GROUP, GROUP + 1  # lines of ``Tile.found``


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


class Loaded(NamedTuple):
    """Rows as the screen reads them. Vector lanes run along the last axis of ``cells``."""

    wide: bool
    cells: Singles  # rows × coordinates if wide, else coordinates × rows
    norms: Singles  # |x|²


class Tile(NamedTuple):
    """Room to screen some rows."""

    rows: Indices
    expanded: Floats  # rows × coordinates if there is a recipe, or else one row
    loaded: Loaded
    found: Singles  # of each row: a group's scores, its nearest centre, its lead, and room


@kernel()
def reassign(
    matrix: Floats,
    kept: Loaded,
    recipe: Recipe,
    weights: Floats,
    centres: Centres,
    labels: Codes,
    slack: Floats,
    totals: Floats,
    tile: Tile,
) -> int:
    """Give each row of a block its nearest centre, and count the rows that moved.

    ``kept`` holds all the block's rows, or none. ``totals`` is as ``_add`` describes.
    """
    start: Any = np.int64(0)  # a plain 0 would compile its callee a second time
    moved, made, length = 0, len(recipe.sources) > 0, 1 / centres.unit
    points = tile.expanded if made else matrix
    nearest, leads = tile.found[_NEAREST], tile.found[_LEAD]
    k, width = centres.slopes.shape
    loading = 10 * width / (k * (width + 6) + 60)  # a row, over the time to screen it, as measured
    reach = min(1 + loading, REACH) if len(kept.norms) else 0
    while start < len(matrix):
        first = start
        start, count = _out_of_slack(start, labels, slack, centres.wear, tile.rows)
        in_place = start - first <= reach * count
        if in_place:
            _screen(centres, kept, first, start - first, tile.found)
        else:
            for r in range(count if made else 0):
                _expand_row(matrix[tile.rows[r]], recipe, tile.expanded[r])
            load_rows(points, 0 if made else -1, tile.rows, count, centres, tile.loaded)
            _screen(centres, tile.loaded, np.int64(0), count, tile.found)
        for r in range(np.uint64(count)):
            i = np.uint64(tile.rows[r])
            lane = i - np.uint64(first) if in_place else r
            label, lead = int(nearest[lane]), leads[lane] * length
            place, old = r if made else i, int(labels[i])
            if not 0 < lead < np.inf:
                label, lead = _nearest_to(points[place], centres.exact)
            labels[i], slack[i] = label, lead
            if label != old:
                moved += 1
                _add(points[place], weights[i], centres.origin, totals[label])
                if old >= 0:
                    _add(points[place], -weights[i], centres.origin, totals[old])
    return moved


@kernel()
def run_ahead(block: Any, most: int, least_move: float) -> tuple[int, bool]:
    """``lloyd``'s loop on one block, while no cluster is empty. Returns what ``begin`` does."""
    centres, totals = block[4], block[7]
    reassign(*block)
    for step in range(most):
        for total in totals:
            if not total[-1] > 0:
                return step, False
        moves = move(totals, centres)[0]
        if not reassign(*block) or moves <= least_move:
            return step + 1, True
    return most, False


@kernel()
def label_rows(points: Any, start: int, centres: Centres, tile: Tile, labels: Codes) -> bool:
    """The nearest centres of the rows from ``start``, in either precision and either order.

    Returns whether it met infinity, which always leaves a doubt.
    """
    point, infinite = tile.expanded[0], False
    for done in range(0, len(labels), len(tile.rows)):
        part = labels[done : done + len(tile.rows)]
        load_rows(points, start + done, tile.rows, len(part), centres, tile.loaded)
        _screen(centres, tile.loaded, np.int64(0), len(part), tile.found)
        for r in range(len(part)):
            part[r] = tile.found[_NEAREST, r]
            if not 0 < tile.found[_LEAD, r] < np.inf:
                for j in range(len(point)):
                    point[j] = points[start + done + r, j]
                    infinite |= np.isinf(point[j])
                part[r] = _nearest_to(point, centres.exact)[0]
    return infinite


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


@kernel()
def rough_distances(
    points: Floats, loaded: Loaded, rows: Indices, trials: Centres, out: Singles
) -> None:
    """Squared distances in ``unit``s from some rows to every row, to about three digits."""
    for t, row in enumerate(rows):
        for j, value in enumerate(points[row]):
            trials.exact[t, j] = value if value == value else trials.origin[j]
    _pack(trials)
    norms, doubt = loaded.norms, np.float32(1000 * _error(trials))
    for t in range(len(rows)):
        if t % GROUP == 0:
            _score(trials, t, loaded, np.int64(0), len(points), out[t:])
        for start in range(0, len(points), 4 * LANES):
            part = out[t, start : min(start + 4 * LANES, len(points))]
            own, doubts = norms[start:], 0
            for r in range(len(part)):
                part[r] = square = part[r] + own[r]
                doubts += not ((doubt * own[r] < square) & (square < np.inf))
            for r in range(len(part) if doubts else 0):
                if not doubt * own[r] < part[r] < np.inf:
                    part[r] = _squared(points[start + r], trials.exact[t]) * trials.unit**2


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
def _nearest_to(point: Floats, centres: Floats) -> tuple[int, float]:
    """The nearest centre, the first of any that tie, and how much farther the next is."""
    label, best, second = 0, np.inf, np.inf
    for c in range(len(centres)):
        square = _squared(point, centres[c])
        second = min(second, max(best, square))
        label, best = (c, square) if square < best else (label, best)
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
def load_rows(
    points: Any, start: int, rows: Indices, count: int, centres: Centres, out: Loaded
) -> None:
    """Load the points from ``start`` or, if that is −1, those in ``rows``."""
    origin, unit, width = centres.origin, centres.unit, len(centres.origin)
    single = points.itemsize == 4  # such cells are turned first, and scaled in vectors
    by_columns = start >= 0 and not out.wide and points.strides[1] != points.itemsize
    for r in range(0 if by_columns else count):
        point, norm = points[np.uint64(start + r if start >= 0 else rows[r])], np.float32(0)
        if out.wide:
            for j in range(width):
                out.cells[r, j] = value = np.float32((point[j] - origin[j]) * unit)
                norm += value * value
        else:
            for j in range(width):
                out.cells[j, r] = point[j] if single else (point[j] - origin[j]) * unit
        out.norms[r] = norm
    for j in range(0 if out.wide else width):
        line, known, column = out.cells[j], out.cells[j + width * centres.gaps], points[start:, j]
        for r in range(count if by_columns else 0):
            line[r] = (column[r] - origin[j]) * unit
        for r in range(count if single and not by_columns else 0):
            line[r] = (line[r] - origin[j]) * unit
        for r in range(count if centres.gaps else 0):
            value = line[r]
            line[r], known[r] = value if value == value else np.float32(0), value == value
        for r in range(count):
            out.norms[r] = line[r] * line[r] + (out.norms[r] if j else np.float32(0))


@subkernel
def _screen(centres: Centres, loaded: Loaded, skip: Any, count: int, found: Singles) -> None:
    """Find some rows' nearest centres, and a lower bound on the lead of each."""
    lanes, norms = -(-count // LANES) * LANES, loaded.norms[skip:]
    labels, least, second = found[_NEAREST], found[_LEAD], found[-1]
    for r in range(lanes):
        least[r] = second[r] = np.inf
    for first in range(0, len(centres.norms), GROUP):
        _score(centres, first, loaded, skip, count, found)
        for r in range(lanes):
            best, runner_up, nearest = least[r], second[r], labels[r]
            for c in range(GROUP):
                score = found[c, r]
                nearest = np.float32(first + c) if score < best else nearest
                loser = best if best > score else score
                runner_up = loser if loser < runner_up else runner_up
                best = score if score < best else best
            least[r], second[r], labels[r] = best, runner_up, nearest
    _leads(centres, norms, least[:lanes], second)


@subkernel
def _leads(centres: Centres, norms: Singles, least: Singles, second: Singles) -> None:
    """From the two best scores, leave in ``least`` a lower bound on the lead in distance.

    Two scores' difference is also wrong by at most 2 error (2 |x| |c| + |c|²), for the longest c.
    That is far less than their distances' bound where centres are near the middle, as in wide rows.
    """
    error, longest = np.float32(_error(centres)), np.float32(np.inf if centres.gaps else 0)
    for c in range(len(centres.exact)):
        longest = max(longest, np.sqrt(centres.norms[c]))
    one, two, three, tiny = np.float32(1), np.float32(2), np.float32(3), np.float32(1e-30)
    for r in range(len(least)):
        doubt = np.float32(8) * error * norms[r] + tiny
        near = (least[r] + norms[r] + doubt) * (one + three * error)
        far = (second[r] + norms[r] - doubt) * (one - three * error)
        wrong = two * error * (two * np.sqrt(norms[r]) + longest) * longest + tiny
        gap = second[r] - least[r] - wrong
        gap = gap if gap > far - near else far - near
        least[r] = gap * (one - error) / (np.sqrt(near + gap) + np.sqrt(near))


@subkernel
def _error(centres: Centres) -> float:
    """A screened squared distance D is wrong by at most this times 8 |x|² + 2 D."""
    return (centres.slopes.shape[1] + 8) * 2.0**-24


@kernel(reorder_sums=True)
def _score(
    centres: Centres, first: int, loaded: Loaded, skip: Any, count: int, scores: Singles
) -> None:
    """Score a group of centres, by two rows or four coordinates at a time to fill the registers."""
    cells, slopes, rest = loaded.cells, centres.slopes[first:], centres.norms[first:]
    norms = rest[0], rest[1], rest[2], rest[3]
    if loaded.wide:
        cells = cells[skip:]
        for r in range(0, count, 2):
            one = two = norms
            for j in range(cells.shape[1]):
                column = _column(slopes, j)
                one, two = _plus(one, cells[r, j], column), _plus(two, cells[r + 1, j], column)
            for g in range(GROUP):
                scores[g, r], scores[g, r + 1] = one[g], two[g]
        return
    lanes = -(-count // LANES) * LANES
    for j in range(0, len(cells), 4):
        a, b, c, d = cells[j, skip:], cells[j + 1, skip:], cells[j + 2, skip:], cells[j + 3, skip:]
        w, x = _column(slopes, j), _column(slopes, j + 1)
        y, z = _column(slopes, j + 2), _column(slopes, j + 3)
        for r in range(lanes):
            sums = _column(scores, r) if j else norms
            sums = _plus(_plus(_plus(_plus(sums, a[r], w), b[r], x), c[r], y), d[r], z)
            scores[0, r], scores[1, r], scores[2, r], scores[3, r] = sums


@inlined
def _column(lines: Singles, j: int) -> Any:
    return lines[0, j], lines[1, j], lines[2, j], lines[3, j]


@kernel(reorder_sums=True)
def _plus(sums: Any, x: float, a: Any) -> Any:
    return sums[0] + x * a[0], sums[1] + x * a[1], sums[2] + x * a[2], sums[3] + x * a[3]
