"""One round of boosting: each term in turn takes a short step, found from sums over its bins.

Near the current scores the loss is ½ Σ h (z − change)², where h is a row's curvature and z its
working residual. A term needs only G = Σ h z and H = Σ h per bin. Fitting a shape u then gains
(Σ u G)² / (Σ u² H + ridge), which under pure noise is about ``noise`` times a χ²₁ variable. Every
threshold below is on that scale.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel, subkernel

CURVE, LEVELS, PAIR = range(3)
KIND, START, ROWS, COLUMNS, PLACES, REPEATS = range(6)
_MOST_BOXES = 8

_SUMS, _WEIGHTS, _STEP, _MOVE, _SIZES, _GAINS = 0, 1, 2, 3, 4, 7  # rows of the work space
_N_WORK = 10

_STAIR, _FALLING, _RISING = range(3)
_PRIOR_STAIR, _PRIOR_BEND, _PRIOR_LINE = 0.4, 0.15, 0.15  # two kinds of bend, and two of line
_DOUBT, _DOUBT_OF_A_BOX = 6.0, 3.0  # a move that gains this much is halved
_CLEAR, _SPIKE, _BUMP = 7.0, 10.0, 16.0
_SMALL_TABLE = 512
_TIE = 1 + 1e-9
_TINY = 1e-300


class Pace(NamedTuple):
    rate: float
    noise: float
    ridge: float


class Terms(NamedTuple):
    cells: np.ndarray  # terms × rows, uint16: the row's place in the term's flattened table
    layout: Indices  # terms × (KIND, START, ROWS, COLUMNS, PLACES, REPEATS)
    places: Floats  # three coordinates for each bin of each axis


def room_for(terms: Terms) -> tuple[Floats, Indices]:
    """One thread's ``work`` and ``boxes``."""
    size = ((terms.layout[:, ROWS] + 1) * (terms.layout[:, COLUMNS] + 1)).max()
    return np.zeros((_N_WORK, 4 * size + 8)), np.zeros((_MOST_BOXES, 4), np.int64)


@kernel()
def boost_round(
    terms: Terms, turns: Indices, z: Floats, h: Floats, tables: Floats, gains: Floats,
    pace: Pace, work: Floats, boxes: Indices,
) -> None:  # fmt: skip
    """Add a step to each table in ``turns``, take it off ``z``, and note its gain over the noise.

    One pass over the rows serves each term.
    """
    G, H, step = work[_SUMS], work[_WEIGHTS], work[_STEP]
    old, places = terms.cells[0], terms.places
    for b in range(terms.layout[0, ROWS] * terms.layout[0, COLUMNS]):
        step[b] = 0.0
    for t in turns:
        term, new = terms.layout[t], terms.cells[t]
        size = term[ROWS] * term[COLUMNS]
        _sum_bins(old, new, z, h, size, work)
        total = weight = 0.0
        for b in range(size):
            total += G[b]
            weight += H[b]
        mean = total / (weight + pace.ridge)
        for b in range(size):
            step[b] = mean
            G[b] -= mean * H[b]
        for repeat in range(term[REPEATS]):
            if term[KIND] == PAIR:
                _product(term[ROWS], term[COLUMNS], places[2, term[PLACES] :], pace, work)
                gain = _boxes(term[ROWS], term[COLUMNS], pace, work, boxes)
            elif term[KIND] == LEVELS:
                gain = _levels(size, pace, work)
            else:
                gain = _curve(size, places, term[PLACES], pace, work)
                _bumps(size, gain, pace, work)
            _spikes(size, gain, pace, work)
            gains[t] = gains[t] if repeat else gain / pace.noise
            if gain < _CLEAR * pace.noise:
                break
        table = tables[term[START] :]
        for b in range(size):
            table[b] += step[b]
        old = new
    for i in range(len(z)):
        z[i] -= step[old[i]]


@subkernel
def _sum_bins(old: np.ndarray, new: np.ndarray, z: Floats, h: Floats, n: int, work: Floats) -> None:
    """Take the last step off ``z``, and sum the next term's bins.

    G and H of a bin lie side by side, in one cache line. In a small table, even and odd rows are
    summed apart, so that a common bin does not wait on its last sum.
    """
    step, sums, odd = work[_STEP], work[_SIZES], np.uint64(2 * n * (n <= _SMALL_TABLE))
    for b in range(4 * n if odd else 2 * n):
        sums[b] = 0.0
    one, half = np.uint64(1), np.uint64(0)
    for i in range(len(z)):
        residual, weight, at = z[i] - step[old[i]], h[i], np.uint64(new[i]) * (one + one) + half
        z[i], half = residual, half ^ odd
        sums[at] += weight * residual
        sums[at + one] += weight
    for b in range(n):
        work[_SUMS, b], work[_WEIGHTS, b] = sums[2 * b], sums[2 * b + 1]
    for b in range(n if odd else 0):
        work[_SUMS, b] += sums[2 * (n + b)]
        work[_WEIGHTS, b] += sums[2 * (n + b) + 1]


@subkernel
def _take(cell: int, move: float, work: Floats) -> None:
    b = np.uint64(cell)
    work[_STEP, b] += move
    work[_SUMS, b] -= move * work[_WEIGHTS, b]


@subkernel
def _spikes(n: int, rival: float, pace: Pace, work: Floats) -> None:
    """A single bin that stands far out, such as one exact amount, moves by itself.

    It must rival the gain of the wider shapes, or it would pick noise off a trend not yet fitted.
    """
    G, H, bar = work[_SUMS], work[_WEIGHTS], max(_SPIKE * pace.noise, rival / 2)
    for b in range(n):
        if G[b] ** 2 > bar * (H[b] + pace.ridge):
            _take(b, pace.rate * (G[b] / (H[b] + pace.ridge) - bar / G[b]), work)


@subkernel
def _bumps(n: int, rival: float, pace: Pace, work: Floats) -> None:
    """Overlapping triangles of several widths round off the peaks that stairs leave flat."""
    G, H, bar = work[_SUMS], work[_WEIGHTS], max(_BUMP * pace.noise, rival)
    reach = n // 4
    while reach > 1:
        for peak in range(1, n, reach):
            start, end = max(1, peak - reach + 1), min(n, peak + reach)
            fit, spread = 0.0, pace.ridge * reach**2
            for b in range(start, end):
                fit += (reach - abs(b - peak)) * G[b]
                spread += (reach - abs(b - peak)) ** 2 * H[b]
            if fit**2 > bar * spread:
                for b in range(start, end):
                    _take(b, pace.rate * fit / spread * (reach - abs(b - peak)), work)
        reach //= 2


@subkernel
def _levels(n: int, pace: Pace, work: Floats) -> float:
    """Each level's mean, shrunk by a moment estimate of how much the levels really differ."""
    G, H = work[_SUMS], work[_WEIGHTS]
    gain, weight, free = 0.0, _TINY, -1.0
    for b in range(n):
        gain += G[b] ** 2 / (H[b] + pace.ridge)
        weight += H[b]
        free += H[b] / (H[b] + pace.ridge)
    free = max(free, 1.0)
    excess = max(gain / pace.noise - free, 0.0)
    signal = excess + np.sqrt(free) * gain / (gain + _DOUBT * free * pace.noise)
    shrink = pace.ridge + weight / (signal + 1e-100)
    for b in range(n):
        _take(b, pace.rate * G[b] / (H[b] + shrink), work)
    return excess * pace.noise


@subkernel
def _curve(n: int, places: Floats, first: int, pace: Pace, work: Floats) -> float:
    """The posterior mean of one shape: a stair or a bend at any cut, or a straight line.

    Where the evidence is vague many shapes share the step, which is then smooth. Where it is
    clear, one takes it all.
    """
    G, H, move = work[_SUMS], work[_WEIGHTS], work[_MOVE]
    total, weight = 0.0, _TINY
    for b in range(1, n):
        total += G[b]
        weight += H[b]
    best = _fit_shapes(n, places, first, total / weight, weight, pace.ridge, work)
    _blend_shapes(n, places, first, best, pace.noise, work)
    low, high, centre = 1, n - 1, 0.0
    while low < high and not (H[low] and H[high]):
        low, high = low + (H[low] == 0), high - (H[low] != 0)
    for b in range(1, n):
        # Level beyond this fit's rows, or one held-out outlier would decide when boosting stops.
        move[b] = move[low if b < low else high if b > high else b]
        centre += move[b] * H[b] / weight
    # Missing values move apart from all the known ones.
    known = weight / (weight + H[0])
    apart = G[0] * known - total * (1 - known)
    jump = apart / (H[0] * known + pace.ridge)
    gain = jump * apart
    jump *= gain / (gain + _DOUBT * pace.noise)
    move[0] = centre + jump
    for b in range(n):
        _take(b, pace.rate * (move[b] - centre - jump * (1 - known)), work)
    return max(best, gain)


@subkernel
def _fit_shapes(
    n: int, places: Floats, first: int, mean: float, weight: float, ridge: float, work: Floats
) -> float:
    """Each shape's best size and its gain, by running sums. Place 0 holds the two lines."""
    G, H, x = work[_SUMS], work[_WEIGHTS], places[2, first:]
    best, per_weight = 0.0, 1 / weight
    for kind in range(_FALLING, _RISING + 1):
        g = gx = wx = wxx = 0.0
        w = _TINY
        for c in range(1, n - 1):
            b = c if kind == _FALLING else n - c
            gap = x[b + 1] - x[b] if kind == _FALLING else x[b] - x[b - 1]
            g += G[b] - mean * H[b]
            w += H[b]
            gx += gap * g
            wxx += gap * (2 * wx + gap * w)
            wx += gap * w
            size = gx * w / ((wxx - wx * wx * per_weight) * w + ridge * wxx + _TINY)
            work[_SIZES + kind, c], work[_GAINS + kind, c] = size, size * gx
            best = max(best, size * gx)
            if kind == _FALLING:
                size = g / (w - w * w * per_weight + ridge)
                work[_SIZES + _STAIR, c], work[_GAINS + _STAIR, c] = size, size * g
                best = max(best, size * g)
    for line in range(2):
        gx = wx = wxx = 0.0
        x = places[line, first:]
        for b in range(1, n):
            gx += x[b] * (G[b] - mean * H[b])
            wx += x[b] * H[b]
            wxx += x[b] * x[b] * H[b]
        size = gx / (wxx - wx * wx * per_weight + ridge)
        work[_SIZES + line, 0], work[_GAINS + line, 0] = size, size * gx
        best = max(best, size * gx)
    work[_SIZES + 2, 0] = work[_GAINS + 2, 0] = 0.0
    return best


@subkernel
def _blend_shapes(
    n: int, places: Floats, first: int, best: float, noise: float, work: Floats
) -> None:
    """Weigh each shape by its prior × exp(gain / 2 noise), and add them up into the move."""
    move, x, odds, heat = work[_MOVE], places[2, first:], _TINY, 1 / (32 * noise)
    for kind in range(3):
        prior = (_PRIOR_STAIR if kind == _STAIR else _PRIOR_BEND) / max(n - 2, 1)
        for c in range(n - 1):
            # (1 + t/16)¹⁶ stands in for exp(t), at a fraction of its cost.
            chance = max(1 + (work[_GAINS + kind, c] - best) * heat, 0.0)
            for _ in range(4):
                chance *= chance
            chance *= prior if c else _PRIOR_LINE * (kind < 2)
            work[_SIZES + kind, c] *= chance
            odds += chance
    level = slope = move[n - 1] = 0.0
    for b in range(n - 2, 0, -1):
        slope += work[_SIZES + _FALLING, b]
        level += work[_SIZES + _STAIR, b] + slope * (x[b + 1] - x[b])
        move[b] = level
    level = slope = 0.0
    for b in range(2, n):
        slope += work[_SIZES + _RISING, n - b]
        level += slope * (x[b] - x[b - 1])
        move[b] += level
    trust = best / (best + _DOUBT * noise) / odds
    for b in range(1, n):
        lines = work[_SIZES, 0] * places[0, first + b] + work[_SIZES + 1, 0] * places[1, first + b]
        move[b] = trust * (move[b] + lines)


@subkernel
def _product(rows: int, columns: int, places: Floats, pace: Pace, work: Floats) -> None:
    """The product of a pair's two trends, which boxes would follow only roughly."""
    x, fit, spread = places[rows:], 0.0, pace.ridge
    for a in range(rows):
        G, H, g, w = work[_SUMS, a * columns :], work[_WEIGHTS, a * columns :], 0.0, 0.0
        for b in range(columns):
            g += G[b] * x[b]
            w += H[b] * x[b] ** 2
        fit += g * places[a]
        spread += w * places[a] ** 2
    if fit**2 > _CLEAR * pace.noise * spread:
        for a in range(rows):
            for b in range(columns):
                _take(a * columns + b, pace.rate * fit / spread * places[a] * x[b], work)


@subkernel
def _boxes(rows: int, columns: int, pace: Pace, work: Floats, boxes: Indices) -> float:
    """Cut a pair's table into its best four quadrants, and cut those while the gain is clear."""
    width = columns + 1
    SG, SH = work[_SIZES], work[_GAINS]  # the sums over every top left corner
    for b in range(width):
        SG[b] = SH[b] = 0.0
    for a in range(rows):
        g = w = SG[(a + 1) * width] = SH[(a + 1) * width] = 0.0
        for b in range(columns):
            cell, above = np.uint64(a * columns + b), np.uint64(a * width + b + 1)
            g += work[_SUMS, cell]
            w += work[_WEIGHTS, cell]
            SG[above + np.uint64(width)] = SG[above] + g
            SH[above + np.uint64(width)] = SH[above] + w
    best = _quadrants(rows, columns, pace.ridge, work, boxes)
    count, k = 4, 0
    while k < count:
        top, bottom, left, right = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        g, w = _box(SG, width, top, bottom, left, right), _box(SH, width, top, bottom, left, right)
        own = g * g / (w + pace.ridge)
        most, side, cut = own + _CLEAR * pace.noise, -1, 0
        for s in range(2 if count < _MOST_BOXES else 0):
            for c in range(boxes[k, 2 * s] + 1, boxes[k, 2 * s + 1]):
                a, b = (bottom, c) if s else (c, right)
                gc, wc = _box(SG, width, top, a, left, b), _box(SH, width, top, a, left, b)
                gain = gc**2 / (wc + pace.ridge) + (g - gc) ** 2 / (w - wc + pace.ridge)
                if gain > most * _TIE:
                    most, side, cut = gain, s, c
        if side < 0:
            move = pace.rate * g / (w + pace.ridge) * own / (own + _DOUBT_OF_A_BOX * pace.noise)
            for a in range(top, bottom):
                for b in range(left, right):
                    _take(a * columns + b, move, work)
            k += 1
        else:
            for s in range(4):
                boxes[count, s] = boxes[k, s]
            boxes[k, 2 * side + 1] = boxes[count, 2 * side] = cut
            count += 1
    return best


@subkernel
def _quadrants(rows: int, columns: int, ridge: float, work: Floats, boxes: Indices) -> float:
    SG, SH, gains, width = work[_SIZES], work[_GAINS], work[_MOVE], columns + 1
    all_G, all_H = SG[rows * width :], SH[rows * width :]
    best, down, along = 0.0, 0, 0
    for a in range(1, rows):
        top_G, top_H = SG[a * width :], SH[a * width :]
        ga, wa = top_G[columns], top_H[columns]
        gb, wb = all_G[columns] - ga, all_H[columns] - wa
        for b in range(columns):
            g, w, low_g, low_w = top_G[b], top_H[b], all_G[b] - top_G[b], all_H[b] - top_H[b]
            w1, w2, w3, w4 = w + ridge, wa - w + ridge, low_w + ridge, wb - low_w + ridge
            upper = g**2 * w2 + (ga - g) ** 2 * w1  # over one denominator: division is slow
            lower = low_g**2 * w4 + (gb - low_g) ** 2 * w3
            gains[b] = (upper * w3 * w4 + lower * w1 * w2) / (w1 * w2 * w3 * w4)
        for b in range(1, columns):
            if gains[b] > best * _TIE:
                best, down, along = gains[b], a, b
    for k in range(4):
        boxes[k, 0], boxes[k, 1] = (0, down) if k < 2 else (down, rows)
        boxes[k, 2], boxes[k, 3] = (0, along) if k % 2 else (along, columns)
    return best


@subkernel
def _box(S: Floats, width: int, top: int, bottom: int, left: int, right: int) -> float:
    above = S[top * width + right] - S[top * width + left]
    return S[bottom * width + right] - S[bottom * width + left] - above
