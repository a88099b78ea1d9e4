"""A normal distribution given the cells that a row has: o for those, and g for its gaps.

With covariance Σ and precision Λ = Σ⁻¹, each quantity has two forms. One inverts Λ[g, g] and the
other Σ[o, o], and the smaller is used. Rows with the same gaps share that inverse.

                        a thick row, half known     a thin row
    mean of the gaps    −Λ[g, g]⁻¹ Λ[g, o] x[o]     Σ[g, o] u, where u = Σ[o, o]⁻¹ x[o]
    their covariance     Λ[g, g]⁻¹                  Σ[g, g] − Σ[g, o] Σ[o, o]⁻¹ Σ[o, g]

A thick row is filled in, and then treated as a whole one. A thin row costs only by its known
cells, since the products with Σ are taken of the sums.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.kernel import inlined, kernel, subkernel

Places = NDArray[np.uint64]  # Numba tests a signed index for being negative

_LANES, _ROOM_CELLS = 64, 2**17
_SPARE = 8  # lanes, since a power of two would crowd a few cache sets


class Patterns(NamedTuple):
    """Rows by the cells that are marked in them, the fewest first."""

    rows: Places
    starts: Indices  # where each pattern's rows start
    cells: Places
    firsts: Indices  # where each pattern's cells start
    most: int  # cells in a pattern

    @classmethod
    def of(cls, marked: Mask, rows: Indices) -> "Patterns | None":
        """Of some rows in coordinates × rows."""
        if not len(rows):
            return None
        marked, width = marked.T[rows], len(marked)
        counts = np.einsum("ij->i", marked, dtype=np.int64)
        keys = np.packbits(marked, axis=1).T
        order = np.lexsort((*keys, counts.astype(np.min_scalar_type(width))))
        keys = keys.take(order, axis=1)
        starts = np.concatenate(
            [[True], (keys[:, 1:] != keys[:, :-1]).any(axis=0), [True]]
        ).nonzero()[0]
        leaders = order[starts[:-1]]
        cells = np.flatnonzero(marked.take(leaders, axis=0)).view(np.uint64)
        cells %= np.uint64(width)
        firsts = np.concatenate([[0], counts[leaders].cumsum()])
        return cls(rows[order].view(np.uint64), starts, cells, firsts, int(counts.max()))


class Inverses(NamedTuple):
    """Room to invert each component's matrix over several patterns at once, one in each lane."""

    matrices: Floats
    lower: Floats  # cells × cells × lanes: the lower triangle of each inverse
    pivots: Floats  # cells × lanes
    column: Floats
    vectors: Floats  # 2 × cells
    held: Indices  # the first pattern that is here, and the next that is not

    @classmethod
    def of(cls, matrices: Floats, patterns: Patterns) -> "Inverses":
        n, k = patterns.most, len(matrices)
        lanes = k * max(1, min(_LANES, max(16, _ROOM_CELLS // (n * n + 1))) // k)
        room = np.empty((n + 2, n, lanes + _SPARE))
        return cls(
            matrices, room[:n], room[n], room[n + 1], np.empty((2, n)), np.zeros(2, np.int64)
        )


@kernel()
def fill(gaps: Patterns, room: Inverses, offsets: Floats, volumes: Floats) -> None:
    """Put its mean in each gap of ``offsets``, and add log det Λ[g, g] to ``volumes``."""
    for p in range(len(gaps.starts) - 1):
        cells, rows, lane = _pattern(gaps, p, room)
        for c in range(len(offsets)):
            volume = _log_determinant(room, len(cells), lane + c)
            for i in rows:
                for j in cells:
                    offsets[c, j, i] = 0
                for a, j in enumerate(cells):
                    pull = 0.0
                    for other in range(offsets.shape[1]):
                        pull -= room.matrices[c, j, other] * offsets[c, other, i]
                    room.vectors[0, a] = pull
                _solve(room, len(cells), lane + c)
                for a, j in enumerate(cells):
                    offsets[c, j, i] = room.vectors[1, a]
                volumes[c, i] += volume


@kernel()
def measure(known: Patterns, room: Inverses, values: Floats, means: Floats, out: Floats) -> None:
    """log det Σ[o, o] + x[o] · u, as components × rows."""
    for p in range(len(known.starts) - 1):
        cells, rows, lane = _pattern(known, p, room)
        for c in range(len(means)):
            volume = _log_determinant(room, len(cells), lane + c)
            for i in rows:
                for a, j in enumerate(cells):
                    room.vectors[0, a] = values[j, i] - means[c, j]
                out[c, i] = volume + _solve(room, len(cells), lane + c)


@kernel()
def add_up(
    patterns: Patterns, room: Inverses, values: Floats, means: Floats, shares: Floats, sums: Floats
) -> None:
    """By share, add each inverse to the lower triangle of ``sums``.

    Given the ``values`` of thin rows, also take u uᵀ from it, and add u to its last line.
    """
    u = room.vectors[1]
    for p in range(len(patterns.starts) - 1):
        cells, rows, lane = _pattern(patterns, p, room)
        for c in range(len(means)):
            whole = 0.0
            for i in rows:
                whole += shares[c, i]
                if len(values):
                    for a, j in enumerate(cells):
                        room.vectors[0, a] = values[j, i] - means[c, j]
                    _solve(room, len(cells), lane + c)
                    for a, j in enumerate(cells):
                        part = shares[c, i] * u[a]
                        sums[c, -1, j] += part
                        for b in range(a + 1):
                            sums[c, j, cells[b]] -= part * u[b]
            for a, j in enumerate(cells):
                for b in range(a + 1):
                    sums[c, j, cells[b]] += whole * room.lower[a, b, lane + c]


@kernel()
def thick_precisions(gaps: Patterns, room: Inverses, out: Floats) -> None:
    """The diagonal of Σ[o, o]⁻¹: each known cell's precision, given the others."""
    for p in range(len(gaps.starts) - 1):
        cells, rows, lane = _pattern(gaps, p, room)
        for c, precisions in enumerate(room.matrices):
            for j, links in enumerate(precisions):
                for a, gap in enumerate(cells):
                    room.vectors[0, a] = links[gap]
                precision = max(links[j] - _solve(room, len(cells), lane + c), 1e-12 * links[j])
                for i in rows:
                    out[c, j, i] = precision


@kernel()
def thin_precisions(known: Patterns, room: Inverses, offsets: Floats, out: Floats) -> None:
    """The diagonal of Σ[o, o]⁻¹, and u in the place of the known ``offsets``."""
    for p in range(len(known.starts) - 1):
        cells, rows, lane = _pattern(known, p, room)
        for c in range(len(out)):
            for i in rows:
                for a, j in enumerate(cells):
                    room.vectors[0, a] = offsets[c, j, i]
                _solve(room, len(cells), lane + c)
                for a, j in enumerate(cells):
                    offsets[c, j, i], out[c, j, i] = room.vectors[1, a], room.lower[a, a, lane + c]


@inlined
def _pattern(patterns: Patterns, p: int, room: Inverses) -> tuple[Places, Places, Any]:
    """Its cells, its rows, and the lane of its first component. Take the patterns in order."""
    if p == room.held[1]:
        _invert(patterns, p, room)
    cells = patterns.cells[patterns.firsts[p] : patterns.firsts[p + 1]]
    rows = patterns.rows[patterns.starts[p] : patterns.starts[p + 1]]
    return cells, rows, np.uint32((p - room.held[0]) * len(room.matrices))


@subkernel
def _invert(patterns: Patterns, p: int, room: Inverses) -> None:
    """Fill the room with this pattern and more of its size, and sweep them (Goodnight 1979)."""
    matrices, lower, pivots, column, _, held = room
    firsts, k, lanes, held[0] = patterns.firsts, len(matrices), 0, p
    n = firsts[p + 1] - firsts[p]
    while (
        p + 1 < len(firsts) and firsts[p + 1] - firsts[p] == n and lanes + _SPARE < lower.shape[2]
    ):
        cells = patterns.cells[firsts[p] :]
        for c in range(k):
            for a in range(n):
                for b in range(a + 1):  # negated, since sweeping gives minus the inverse
                    lower[a, b, np.uint64(lanes + c)] = -matrices[c, cells[a], cells[b]]
        p, lanes = p + 1, lanes + k
    held[1] = p
    for s in range(n):
        scale = lower[s, s]
        for lane in range(lanes):
            pivots[s, lane], scale[lane] = -scale[lane], -1 / scale[lane]
        for a in range(n):
            if a != s:
                link, old = lower[max(a, s), min(a, s)], column[a]
                for lane in range(lanes):
                    old[lane], link[lane] = link[lane], -link[lane] * scale[lane]
                for b in range(a + 1):
                    line, old = lower[a, b], column[b]
                    for lane in range(lanes if b != s else 0):
                        line[lane] -= link[lane] * old[lane]


@inlined
def _solve(room: Inverses, n: int, lane: int) -> float:
    """The second vector becomes the inverse times the first. Returns their product."""
    x, out, product = room.vectors[0], room.vectors[1], 0.0
    for a in range(n):
        total = 0.0
        for b in range(a):
            total += room.lower[a, b, lane] * x[b]
            out[b] += room.lower[a, b, lane] * x[a]
        out[a] = total + room.lower[a, a, lane] * x[a]
        product += (total + out[a]) * x[a]
    return product


@inlined
def _log_determinant(room: Inverses, n: int, lane: int) -> float:
    total, product = 0.0, 1.0
    for a in range(n):
        product *= room.pivots[a, lane]
        if not 1e-10 < product < 1e10:  # logarithms are slow, so are taken only against overflow
            total, product = total + np.log(product), 1.0
    return total + np.log(product)
