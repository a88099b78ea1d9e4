"""The compiled part of the search: the best tree of depth two.

A node is a matrix of words (rank | row), with each column sorted. ``best_of_depth_two`` is the
bisection of ``search``, where each side of a cut is a stump: a tree with at most one split. One
pass over a column finds its best stump on both sides at once. The bounds are kept for each column,
so most columns need no pass at most cuts.

Numba's cache sees edits only in a kernel's own file, so everything that these kernels call is here.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.kernel import kernel, subkernel

RANK_SHIFT, ROW_MASK = 32, 2**32 - 1
NONE = -1  # no column, no ordering or no table of places

# The entries of ``Scratch.state``: the best tree so far, then where to resume.
COST, ORDERING, PLACE, LEFT_COLUMN, RIGHT_COLUMN, _BEGUN, _PENDING, _MOVED = range(8)
_ENDS, PLACES, WORTH = range(3)  # the rows of ``Scratch.cuts``
_MOST_HALVINGS = 34
_CELLS_PER_CALL = 2**24  # some 20 ms


class Table(NamedTuple):
    rows: Indices  # rows × (weight, worth, class)
    n_ranks: Indices  # per column: its levels and "missing", or 0 for numbers
    orderings: Indices  # orderings × (column, start in ``places``); NONE: in order of rank
    places: Indices  # the place of each level in its ordering
    n_classes: int
    price: int  # of a split


class Scratch(NamedTuple):
    """One thread's working memory. A slot is 2 × class + side."""

    state: Indices
    line: Indices  # the node's rows in the current ordering
    cuts: Indices  # for each cut: how many rows, the last place, and the worth on its left
    marks: Indices  # flat: rows × (weight, slot)
    leads: Indices  # flat: rows × sides. With two classes: the weight, negative for class 0
    sums: Indices  # per slot: its weight, and three running sums
    counts: Indices  # flat: level × slot
    points: Indices  # for each cut in use: its number, then each side's least cost
    bounds: Indices  # cuts in use × sides × columns: at most the cost of the column's best stump
    stack: Indices  # intervals × (first cut, last cut, point before, point after, free point)

    @classmethod
    def for_table(cls, table: Table) -> "Scratch":
        n_rows, slots, most_ranks = len(table.rows), 2 * table.n_classes, int(table.n_ranks.max())
        shapes = [
            16, n_rows, (3, max(n_rows, most_ranks) + 2), 2 * n_rows, 2 * n_rows,
            (4, slots + 8), (most_ranks + 1) * slots + 8, (_MOST_HALVINGS, 5),
            (_MOST_HALVINGS, 2, len(table.n_ranks)), (_MOST_HALVINGS, 5),
        ]  # fmt: skip
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))


@kernel()
def best_of_depth_two(
    table: Table, scratch: Scratch, words: Indices, first: int, count: int, floor: int, limit: int
) -> bool:
    """Leave in ``state`` the best tree that costs less than ``limit``, or else that limit.

    The root's cut is from ``count`` orderings, starting at ``first``. No tree costs less than
    ``floor``. Returns False if there is more to do: call again with a negative limit to go on.
    """
    state, points, stack, cuts = scratch.state, scratch.points, scratch.stack, scratch.cuts
    price, cells = table.price, 0
    if limit >= 0:
        _start(table, scratch, words, limit)
    while state[COST] > floor and state[COST] > 2 * price:
        if cells > _CELLS_PER_CALL:
            return False
        if not state[_PENDING]:
            if state[_BEGUN] == count:
                break
            _begin(table, scratch, words, (first + state[_BEGUN]) % len(table.orderings))
            cells += words.shape[1]
            continue
        state[_PENDING] -= 1
        top = state[_PENDING]
        low, high, a, b, t = (
            stack[top, 0],
            stack[top, 1],
            stack[top, 2],
            stack[top, 3],
            stack[top, 4],
        )
        room = state[COST] - price
        if points[a, 1] + points[b, 2] >= room:
            continue
        reach = cuts[WORTH, points[a, 0]] + points[a, 1] + points[a, 2] - room
        while low <= high and cuts[WORTH, low] <= reach:
            low += 1
        reach = cuts[WORTH, points[b, 0]] - (points[b, 1] + points[b, 2] - room)
        while low <= high and cuts[WORTH, high] >= reach:
            high -= 1
        if low > high:
            continue

        points[t, 0] = middle = (low + high) // 2
        cells += _try_cut(table, scratch, words, a, b, t)
        if points[t, 1] + points[t, 2] < room:
            state[COST] = points[t, 1] + points[t, 2] + price
            state[ORDERING] = (first + state[_BEGUN] - 1) % len(table.orderings)
            state[PLACE] = cuts[PLACES, middle]
            state[LEFT_COLUMN], state[RIGHT_COLUMN] = points[t, 3], points[t, 4]
        _push(scratch, middle + 1, high, t, b, t + 1)
        _push(scratch, low, middle - 1, a, t, t + 1)
    return True


@subkernel
def _start(table: Table, scratch: Scratch, words: Indices, limit: int) -> None:
    """Try a leaf and every stump. They also bound the two ends of any ordering: points 0 and 1."""
    state, points, bounds = scratch.state, scratch.points, scratch.bounds
    worth = _all_right(table, scratch, words[0])
    leaf = best = worth - _heaviest(table, scratch)[1]
    state[ORDERING] = state[LEFT_COLUMN] = NONE
    for column in range(len(words)):
        cost = leaf
        if leaf > table.price:
            cost = min(leaf, worth + table.price - _stumps(table, scratch, words, column)[1])
        bounds[0, 0, column] = bounds[1, 1, column] = 0
        bounds[0, 1, column] = bounds[1, 0, column] = cost
        if cost < best:
            best, state[LEFT_COLUMN] = cost, column
    points[0, 0] = points[0, 1] = points[1, 2] = state[_BEGUN] = state[_PENDING] = 0
    points[0, 2] = points[1, 1] = best
    points[0, 3] = points[0, 4] = points[1, 3] = points[1, 4] = state[LEFT_COLUMN]
    state[COST] = min(best, limit)


@subkernel
def _begin(table: Table, scratch: Scratch, words: Indices, ordering: int) -> None:
    _move(table, scratch, scratch.points[0, 0])
    scratch.points[1, 0] = last = list_cuts(table, scratch, words, ordering)
    scratch.state[_BEGUN] += 1
    entry, scratch.state[_PENDING] = scratch.stack[0], 1
    entry[0], entry[1], entry[2], entry[3], entry[4] = 1, last - 1, 0, 1, 2


@subkernel
def _push(scratch: Scratch, low: int, high: int, a: int, b: int, t: int) -> None:
    if low <= high:
        entry = scratch.stack[scratch.state[_PENDING]]
        entry[0], entry[1], entry[2], entry[3], entry[4] = low, high, a, b, t
        scratch.state[_PENDING] += 1


@subkernel
def _try_cut(table: Table, scratch: Scratch, words: Indices, a: int, b: int, t: int) -> int:
    """Bound both sides of point t, between a and b. Returns how many words were read.

    A side's bound is its true cost unless that is too high to matter anywhere between a and b.
    """
    points, bounds, worth = scratch.points, scratch.bounds, scratch.cuts[WORTH]
    _move(table, scratch, scratch.cuts[_ENDS, points[t, 0]])
    worth_left = worth[points[t, 0]]
    worth_right = worth[points[1, 0]] - worth_left
    since_a, until_b = worth_left - worth[points[a, 0]], worth[points[b, 0]] - worth_left
    most_left, most_right = _heaviest(table, scratch)
    leaf_left, leaf_right = worth_left - most_left, worth_right - most_right
    room = scratch.state[COST] - table.price
    left, right = min(leaf_left, room - points[b, 2]), min(leaf_right, room - points[a, 1])
    points[t, 3] = points[t, 4] = NONE
    for column in range(len(words)):
        bounds[t, 0, column] = max(bounds[a, 0, column], bounds[b, 0, column] - until_b)
        bounds[t, 1, column] = max(bounds[b, 1, column], bounds[a, 1, column] - since_a)

    cells = words.shape[1]
    for turn in range(-2, len(words)):  # the neighbours' best columns go first
        column = turn if turn >= 0 else points[b, 3] if turn == -2 else points[a, 4]
        if column == NONE or (
            max(bounds[t, 0, column], table.price) >= left
            and max(bounds[t, 1, column], table.price) >= right
        ):
            continue
        correct_left, correct_right = _stumps(table, scratch, words, column)
        bounds[t, 0, column] = min(leaf_left, worth_left + table.price - correct_left)
        bounds[t, 1, column] = min(leaf_right, worth_right + table.price - correct_right)
        if bounds[t, 0, column] < left:
            left, points[t, 3] = bounds[t, 0, column], column
        if bounds[t, 1, column] < right:
            right, points[t, 4] = bounds[t, 1, column], column
        cells += words.shape[1]
    points[t, 1], points[t, 2] = left, right
    return cells


@kernel()
def list_cuts(table: Table, scratch: Scratch, words: Indices, ordering: int) -> int:
    """Fill ``line`` and ``cuts``. Cut 0 has no row on its left; the one returned has them all."""
    column, start = table.orderings[ordering, 0], table.orderings[ordering, 1]
    own, line, cuts = words[column], scratch.line, scratch.cuts
    if start != NONE:  # sort by place, by counting
        at, total = scratch.counts, 0
        for place in range(table.n_ranks[column] + 1):
            at[place] = 0
        for word in own:
            at[table.places[start + (word >> RANK_SHIFT)]] += 1
        for place in range(table.n_ranks[column] + 1):
            at[place], total = total, total + at[place]
        for word in own:
            place = table.places[start + (word >> RANK_SHIFT)]
            line[at[place]] = place << RANK_SHIFT | word & ROW_MASK
            at[place] += 1
        own = line
    last, previous, worth = np.uint64(0), -1, 0
    for i in range(words.shape[1]):
        place, row = own[i] >> RANK_SHIFT, own[i] & ROW_MASK
        last, previous = last + np.uint64(place != previous), place
        line[i], worth = row, worth + table.rows[row, 1]
        cuts[_ENDS, last], cuts[PLACES, last], cuts[WORTH, last] = i + 1, place, worth
    return np.int64(last)  # type: ignore[return-value]


@subkernel
def _all_right(table: Table, scratch: Scratch, own: Indices) -> int:
    """Put every row on the right. Returns their worth."""
    marks, leads, worth = scratch.marks, scratch.leads, 0
    for slot in range(2 * table.n_classes):
        scratch.sums[0, slot] = 0
    for word in own:
        row = word & ROW_MASK
        weight, label = table.rows[row, 0], table.rows[row, 2]
        marks[2 * row], marks[2 * row + 1] = weight, 2 * label + 1
        leads[2 * row], leads[2 * row + 1] = 0, weight * (2 * (label & 1) - 1)
        scratch.sums[0, 2 * label + 1] += weight
        worth += table.rows[row, 1]
    scratch.state[_MOVED] = 0
    return worth


@subkernel
def _move(table: Table, scratch: Scratch, end: int) -> None:
    """Change the side of some rows, so that the first ``end`` in line are on the left."""
    marks, leads, totals = scratch.marks, scratch.leads, scratch.sums[0]
    for row in scratch.line[min(scratch.state[_MOVED], end) : max(scratch.state[_MOVED], end)]:
        at = 2 * (row & ROW_MASK)
        weight, slot = marks[at], marks[at + 1]
        totals[np.uint64(slot)] -= weight
        totals[np.uint64(slot ^ 1)] += weight
        marks[at + 1], leads[at], leads[at + 1] = slot ^ 1, leads[at + 1], leads[at]
    scratch.state[_MOVED] = end


@subkernel
def _heaviest(table: Table, scratch: Scratch) -> tuple[int, int]:
    """For each side, the weight of its heaviest class."""
    left = right = 0
    for slot in range(0, 2 * table.n_classes, 2):
        left, right = max(left, scratch.sums[0, slot]), max(right, scratch.sums[0, slot + 1])
    return left, right


@subkernel
def _stumps(table: Table, scratch: Scratch, words: Indices, column: int) -> tuple[int, int]:
    """For each side, the most weight that a split of this column classifies correctly."""
    if table.n_ranks[column] > 2:
        return _subset_stumps(scratch, words[column], 2 * table.n_classes)
    start, end = _long_tie(words[column])
    if table.n_classes == 2:
        return _two_class_stumps(scratch, words[column], start, end)
    return _threshold_stumps(scratch, words[column], start, end, 2 * table.n_classes)


@subkernel
def _long_tie(own: Indices) -> tuple[int, int]:
    """Where the middle word's rank starts and ends if many share it, and else the column's end.

    A pass skips those rows, since the totals and the other rows tell what they add up to.
    """
    size, middle = len(own), len(own) // 2
    first, last = own[middle] & ~ROW_MASK, own[middle] | ROW_MASK
    if size < 16 or (own[middle - size // 5] < first and own[middle + size // 5] > last):
        return size, size
    return _count_below(own, first), _count_below(own, last)


@subkernel
def _count_below(own: Indices, word: int) -> int:
    at, left = 0, len(own)
    while left > 1:
        at += left // 2 * (own[at + left // 2] < word)
        left -= left // 2
    return at + (own[at] < word)


@subkernel
def _two_class_stumps(scratch: Scratch, own: Indices, start: int, end: int) -> tuple[int, int]:
    """The best threshold is where one class is furthest ahead of the other."""
    totals = scratch.sums[0]
    head, tail = _leads(scratch.leads, own[:start]), _leads(scratch.leads, own[end:])
    left = max(totals[0] + head[1], totals[2] - head[2])
    right = max(totals[1] + head[4], totals[3] - head[5])
    left = max(left, max(totals[2] - tail[0] + tail[1], totals[0] + tail[0] - tail[2]))
    right = max(right, max(totals[3] - tail[3] + tail[4], totals[1] + tail[3] - tail[5]))
    return left, right


@subkernel
def _leads(leads: Indices, own: Indices) -> tuple[int, int, int, int, int, int]:
    """For each side, class 1's lead over class 0: at the end, at its highest and at its lowest."""
    left = right = high_left = high_right = low_left = low_right = 0
    previous = -1
    for word in own:
        if word > previous:  # a new rank
            high_left, low_left = max(high_left, left), min(low_left, left)
            high_right, low_right = max(high_right, right), min(low_right, right)
            previous = word | ROW_MASK
        left += leads[2 * (word & ROW_MASK)]
        right += leads[2 * (word & ROW_MASK) + 1]
    return (
        left, max(high_left, left), min(low_left, left),
        right, max(high_right, right), min(low_right, right),
    )  # fmt: skip


@subkernel
def _threshold_stumps(
    scratch: Scratch, own: Indices, start: int, end: int, slots: int
) -> tuple[int, int]:
    """One step per row, for any number of classes.

    ``below`` is each class's weight so far. ``above`` is the most that is classified correctly so
    far by a stump that has passed its threshold, and now answers that class.
    """
    marks, below, above, tied = scratch.marks, scratch.sums[1], scratch.sums[2], scratch.sums[3]
    for slot in range(slots):
        below[slot] = above[slot] = 0
    left, right = _step_through(marks, own[:start], below, above, below[0], below[1])
    if start < end:
        for slot in range(slots):
            tied[slot] = scratch.sums[0, slot] - below[slot]
        for word in own[end:]:
            tied[np.uint64(marks[2 * (word & ROW_MASK) + 1])] -= marks[2 * (word & ROW_MASK)]
        for slot in range(slots):
            above[slot] = max(above[slot], right if slot & 1 else left) + tied[slot]
            below[slot] += tied[slot]
        for slot in range(0, slots, 2):
            left, right = max(left, below[slot]), max(right, below[slot + 1])
        left, right = _step_through(marks, own[end:], below, above, left, right)
    for slot in range(0, slots, 2):
        left, right = max(left, above[slot]), max(right, above[slot + 1])
    return left, right


@subkernel
def _step_through(
    marks: Indices, own: Indices, below: Indices, above: Indices, left: int, right: int
) -> tuple[int, int]:
    """``left`` and ``right`` are each side's largest ``below``. They count once a rank is over."""
    settled_left = settled_both = previous = -1
    for word in own:
        if word > previous:  # a new rank
            settled_left, settled_both, previous = left, left ^ right, word | ROW_MASK
        weight, slot = marks[2 * (word & ROW_MASK)], marks[2 * (word & ROW_MASK) + 1]
        at, on_right = np.uint64(slot), -(slot & 1)  # masks, as a branch could not be predicted
        above[at] = max(above[at], settled_left ^ (settled_both & on_right)) + weight
        below[at] = total = below[at] + weight
        left, right = max(left, total & ~on_right), max(right, total & on_right)
    return left, right


@subkernel
def _subset_stumps(scratch: Scratch, own: Indices, slots: int) -> tuple[int, int]:
    """Given the two leaves' classes, each level joins the one of which it has more."""
    marks, counts, totals = scratch.marks, scratch.counts, scratch.sums[0]
    start, previous = -slots, -1
    for word in own:
        if word > previous:  # a new level
            start, previous = start + slots, word | ROW_MASK
            for slot in range(slots):
                counts[start + slot] = 0
        at = 2 * (word & ROW_MASK)
        counts[np.uint64(start + marks[at + 1])] += marks[at]
    left = right = 0
    for one in range(slots):
        for other in range(one + 2, slots, 2):
            if totals[one] + totals[other] > (right if one & 1 else left):
                correct = 0
                for at in range(0, start + 1, slots):
                    correct += max(counts[at + one], counts[at + other])
                left, right = (
                    (left, max(right, correct)) if one & 1 else (max(left, correct), right)
                )
    return left, right
