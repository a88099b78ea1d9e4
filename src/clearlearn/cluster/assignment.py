"""The two steps of k-means, with the state that lets each start from the last."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearlearn.cluster import distances
from clearlearn.cluster.cloud import Cloud, Points, blocks_of, frozen
from clearlearn.cluster.distances import GROUP, LANES, REACH, Centres, Loaded, Recipe, Tile
from clearlearn.cluster.sparse import SparseCloud
from clearlearn.core.arrays import Codes, Floats, read_only
from clearlearn.core.blocks import parallel_map, thread_count

_MOST_BLOCKS, _KEPT_CELLS = 16, 2**24
_WORK_AT_ONCE = 2**30  # compiled code does not see Ctrl-C
_NARROW_ROWS, _WIDE_ROWS = 528, 32  # in a tile
_NO_RECIPE = Recipe(*np.empty((2, 0), np.int32), *np.empty((4, 0)))
_NO_TOTALS, _NO_ROWS = np.empty((0, 0)), np.empty(0, np.int64)


class Assignment:
    """Centres, with each row's nearest one and each cluster's ``totals`` kept up to date."""

    def __init__(self, cloud: Cloud, centres: Floats) -> None:
        (k, width), n = centres.shape, len(cloud)
        self.cloud = cloud
        # Sums about a mean that wild values have dragged away would lose the other rows' digits.
        origin = np.where(4 * cloud.means**2 < cloud.variances, 0.0, cloud.means)
        self._centres = screened(centres, origin, cloud.variance, cloud.has_gaps)
        self.centres = self._centres.exact
        self.labels, self.slack = np.full(n, -1, np.int32), np.zeros(n)
        # Few and large, since most rows are skipped in most steps, and each keeps its own totals.
        blocks = blocks_of(n, width, max(n // _MOST_BLOCKS + 1, 16 * k))
        self._block_totals = np.zeros((len(blocks), k, 2 * width + 2))
        self.totals = self._block_totals[0] if len(blocks) == 1 else self._block_totals[0].copy()
        self._arguments = parallel_map(
            lambda b: self._arguments_for(blocks[b], b), range(len(blocks))
        )

    def restart(self, centres: Floats) -> "Assignment":
        """Begin again from other centres, in the same memory."""
        self.centres[:] = centres
        self.labels[:], self.slack[:], self.totals[:], self._block_totals[:] = -1, 0, 0, 0
        self.move_centres()
        return self

    def begin(self, most: int, least_move: float) -> tuple[int, bool]:
        """Assign the rows. A small table goes on, since its steps take less time than their calls.

        Returns how many steps it took, and whether they met the stopping rule.
        """
        if type(self) is not Assignment or len(self._arguments) > 1:
            self.reassign()
            return 0, False
        most = min(most, _WORK_AT_ONCE // (len(self.labels) * self.centres.size))
        return distances.run_ahead(self._arguments[0], most, least_move)

    def reassign(self) -> int:
        """Give each row to its nearest centre. Returns how many rows moved."""
        if len(self._arguments) == 1:  # its totals are the whole's
            return distances.reassign(*self._arguments[0])
        moved = parallel_map(lambda block: distances.reassign(*block), self._arguments)
        np.add.reduce(self._block_totals, out=self.totals)
        return sum(moved)

    def move_centres(self) -> tuple[float, int]:
        """Move each centre to its rows' mean. Returns the squared moves, and how many are empty."""
        return distances.move(self.totals, self._centres)

    def refill(self) -> bool:
        """Restart from centres in which each empty one sits on a badly served row, if any is."""
        costs = self.cloud.own_distances(self.centres, self.labels)
        empty = np.flatnonzero(self.totals[:, -1] == 0)
        rounding = 1e-26 * (self.cloud.variances.sum() + (self.cloud.means**2).sum() * 1e-4)
        rows = np.flatnonzero(costs > rounding)
        rows = rows[np.argsort(-costs[rows], kind="stable")[: len(empty)]]
        if len(rows):
            self.centres[empty[: len(rows)]] = self.cloud.filled(rows)
            self.restart(self.centres)
        return bool(len(rows))

    def inertia(self) -> float:
        costs = self.cloud.own_distances(self.centres, self.labels)
        return float(np.multiply(costs, self.cloud.weights, out=costs).sum())

    def _arguments_for(self, rows: slice, block: int) -> tuple[Any, ...]:
        """For ``distances.reassign``. Made once, since a small table's step takes microseconds."""
        cloud, centres, points = self.cloud, self._centres, frozen(self.cloud.matrix[rows])
        keep = not cloud.recipe and len(cloud) * (centres.slopes.shape[1] + 4) <= _KEPT_CELLS
        kept = loaded(points, centres) if keep else _room_for(0, centres)
        data = points, kept, cloud.recipe or _NO_RECIPE, cloud.weights[rows]
        state = self.labels[rows], self.slack[rows], self._block_totals[block]
        return *data, centres, *state, _tile_for(cloud, rows, centres)


class SparseAssignment(Assignment):
    """Every row is measured in every step, and ``slack`` only marks ties."""

    cloud: SparseCloud

    def __init__(self, cloud: SparseCloud, centres: Floats) -> None:
        self.cloud, self._centres = cloud, screened(centres, np.zeros(cloud.width), 1, False)
        self.centres = self._centres.exact
        self.labels, self.slack = np.full(len(cloud), -1, np.int32), np.zeros(len(cloud))
        self.totals = self._block_totals = np.zeros((len(centres), 2 * cloud.width + 2))

    def reassign(self) -> int:
        before, (self.labels, self.slack) = self.labels, self.cloud.nearest(self.centres)
        return self.cloud.transfer(before, self.labels, self.totals)


def assignment_of(cloud: Cloud, centres: Floats) -> Assignment:
    if isinstance(cloud, SparseCloud):
        return SparseAssignment(cloud, centres)
    return Assignment(cloud, centres)


def nearest(
    points: Points | Floats, centres: Floats, on_infinity: Callable[[], None] = lambda: None
) -> Codes:
    """Each point's nearest centre, the first of any that tie."""
    if isinstance(points, SparseCloud):
        labels, leads = points.nearest(centres)
        if not leads.max() < np.inf:
            on_infinity()
        return labels
    points = points if isinstance(points, Points) else Points(points, None)
    middle = centres.sum(axis=0) / len(centres)
    variance = ((centres - middle) ** 2).sum() / centres.size
    packed = screened(centres, middle, variance, points.has_gaps)
    labels = np.empty(len(points), np.int32)
    as_it_is = not points.recipe and points.matrix.flags.forc

    def assign(rows: slice) -> bool:
        part, start = (read_only(points.matrix), rows.start) if as_it_is else (points[rows], 0)
        tile = _tile_for(points, rows, packed)
        return distances.label_rows(part, start, packed, tile, labels[rows])

    share = min(-(-len(points) // thread_count()), _WORK_AT_ONCE // centres.size)
    blocks = blocks_of(len(points), points.width, max(1, share)) if as_it_is else points.blocks
    if any(parallel_map(assign, blocks)):
        on_infinity()
    return labels


def screened(centres: Floats, origin: Floats, variance: float, gaps: bool) -> Centres:
    """A copy of the centres, ready for the screen. No argument but the first changes a result."""
    k, width = centres.shape
    lines, unit = _padded(k, GROUP), float(variance or 1) ** -0.5
    norms = np.full(lines, np.inf, np.float32)  # the places past k are never the nearest
    columns = _padded(width, LANES) if _is_wide(centres, gaps) else _padded(width * (1 + gaps), 4)
    exact, slopes = np.array(centres, order="C"), singles(lines, columns)
    packed = Centres(exact, origin, unit, gaps, slopes, norms, np.zeros(k + 1))
    distances.move(_NO_TOTALS, packed)
    return packed


def loaded(points: Floats, centres: Centres) -> Loaded:
    out = _room_for(len(points), centres)
    distances.load_rows(points, 0, _NO_ROWS, len(points), centres, out)
    return out


def _room_for(n_rows: int, centres: Centres, by_columns: bool = False) -> Loaded:
    n, columns = _padded(n_rows, LANES), centres.slopes.shape[1]
    n += LANES * (n > 0 and n % 256 == 0)  # a power of two would crowd a few cache sets
    wide = _is_wide(centres.exact, centres.gaps) and not by_columns
    room = singles(columns + 1, n)
    return Loaded(wide, room[1:].reshape(n, columns) if wide else room[1:], room[0])


def _tile_for(points: Points, rows: slice, centres: Centres) -> Tile:
    by_columns = not (points.recipe or points.matrix.flags.c_contiguous)
    wide = _is_wide(centres.exact, centres.gaps) and not by_columns
    n = _padded(min(rows.stop - rows.start, _WIDE_ROWS if wide else _NARROW_ROWS), LANES)
    expanded = np.empty((n if points.recipe else 1, points.width))
    found = singles(GROUP + 3, REACH * n)
    return Tile(np.empty(n, np.int64), expanded, _room_for(n, centres, by_columns), found)


def _is_wide(centres: Floats, gaps: bool) -> bool:
    """Turning a tile on its side costs by the cell, and only many centres repay it."""
    return centres.shape[1] >= min(24 + len(centres), 128) and not gaps


def _padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def singles(height: int, width: int) -> distances.Singles:
    """Zeros that start on a cache line, which makes the screen a fifth faster."""
    room = np.zeros(height * width + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + height * width].reshape(height, width)
