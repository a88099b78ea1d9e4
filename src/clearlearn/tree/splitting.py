"""The compiled step of tree growing: find a node's best split, then partition its rows.

Each column holds one 64-bit word per row (rank | row | class), sorted by rank, with missing values
last. A node is the same range of positions in every column, so a search reads memory in order, and
a stable partition keeps both children sorted. In a *hollow* column, such as a sparse one, most rows
have rank 0. Only their number is kept right, so the work is in proportion to the other rows.

A side with weight w and class weights c has the *purity*

    gini            Σ c² / w
    entropy         Σ c log c − w log w
    error           max c
    squared error   (Σ weight · y)² / w

and a split's gain, the fall in summed impurity, is its sides' purity less the node's. Gains are
snapped to a fine grid, so that ties are exact and the first column and lowest threshold win them.

Numba's cache sees edits only in a kernel's own file, so everything that these kernels call is here.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, Mask
from clearlearn.core.kernel import inlined, kernel, pasted, subkernel

ROW_SHIFT, RANK_SHIFT = 12, 38
LABEL_MASK, ROW_MASK = 2**ROW_SHIFT - 1, 2 ** (RANK_SHIFT - ROW_SHIFT) - 1
MISSING_RANK = -1

GINI, ENTROPY, ERROR, SQUARED_ERROR = range(4)  # how a side's purity is measured
BY_GAIN, BY_GAIN_RATIO, AT_RANDOM = range(3)  # how the column is chosen

EXACT_GROUPS = 13  # every subset is tried for up to 12 levels and "missing"
MOST_BRANCHES = 2**16 - 1
_GRAIN = math.pi * 1e-11  # the grid, as a share of the impurity; irrational, so no tie is on a line
_LEAST_SHARE = 1e-10  # a lighter side is lost in the rounding of the running sums
_NONE = -np.inf
_ROW_BY_ROW = 48  # a shorter scan gains nothing from blocks
_FEW_ROWS = 8
_int: Any = np.int64  # a callee is compiled again for each bare constant that it is given

NODE = np.dtype(
    [("gain", np.float64)]
    + [(name, np.int32) for name in ("start", "end", "source")]  # its words, in column ``source``
    + [(name, np.int32) for name in ("depth", "seed", "next", "first_child", "n_children")]
    + [(name, np.int32) for name in ("feature", "cut", "missing_branch", "row_below", "row_above")],
    align=True,
)
# The node that is being searched. It has ``width`` classes, of which ``last_class`` is the last.
OPEN_NODE = np.dtype(
    [(name, np.float64) for name in ("weight", "size", "mean", "purity", "impurity", "grain")]
    + [(name, np.int64) for name in ("start", "end", "width", "last_class")]
)
# A column's best split. ``merit`` is the gain less any charge; ``spread`` divides a gain ratio.
CANDIDATE = np.dtype(
    [(name, np.float64) for name in ("gain", "merit", "spread")]
    + [(name, np.int32) for name in ("cut", "missing_branch")]
)


class Rows(NamedTuple):
    words: Indices  # columns × rows
    values: Floats  # the regression target; empty for classes
    weights: Floats  # empty for equal weights
    repeats: Floats  # empty where each row counts once
    xlogx: Floats  # x log₂ x for whole x; empty where weights are fractions


class Settings(NamedTuple):
    criterion: int
    choice: int
    multiway: bool
    any_category: bool
    few_levels: float  # a category with more has to beat chance, as well as the other columns
    max_depth: int
    min_split: float
    min_leaf: float
    min_leaf_weight: float
    min_gain: float


class Found(NamedTuple):
    """What the search of a node finds. Threads that share its columns share this."""

    candidates: Any  # per column
    n_levels: Codes  # per column: 0 for numbers
    hollow: Mask  # per column
    first_group: Indices  # per column: where its groups start in ``group_branch``
    group_branch: Indices  # a group is a level that is present in the node


class Routes(NamedTuple):
    """Where its node's split sends each row."""

    side: np.ndarray  # uint8, for two branches: so small that it stays in the cache
    branch: np.ndarray  # uint16, for more


class Groups(NamedTuple):
    """The target, summed within each group of one category."""

    table: Floats  # flat: group × class
    amounts: Floats  # rows WEIGHT, SIZE and KEY; one column per group
    order: Indices
    subsets: Floats  # rows WEIGHT, SIZE, SUM and SCORE; one column per subset of groups


class Scratch(NamedTuple):
    """One thread's working memory. Classes are renumbered to those present in the node."""

    opened: Any  # one OPEN_NODE
    place: Indices  # class → its number in this node
    sums: Floats  # rows TOTAL, LEFT, RIGHT and two for scans; one column per class
    groups: Groups
    spare: Indices


TOTAL, LEFT, RIGHT, LEFT_TERM, RIGHT_TERM = range(5)
WEIGHT, SIZE, KEY, SUM, SCORE = 0, 1, 2, 2, 3


# ---- Criteria


@subkernel
def _xlogx(x: float, table: Floats) -> float:
    if len(table):
        return table[np.uint32(x)]
    return x * math.log2(x) if x > 0 else 0.0


@subkernel
def _purity(criterion: int, sums: Floats, width: int, weight: float, xlogx: Floats) -> float:
    """Of the first ``width`` sums."""
    result = 0.0
    for k in range(width):
        if criterion == ENTROPY:
            result += _xlogx(sums[k], xlogx)
        elif criterion != ERROR:
            result += sums[k] * sums[k]
        elif sums[k] > result:
            result = sums[k]
    if criterion == ENTROPY:
        return result - _xlogx(weight, xlogx)
    return result if criterion == ERROR else result / weight


@subkernel
def _snap(gain: float, node: Any) -> float:
    return np.rint(gain / node.grain) * node.grain


@subkernel
def _gain(criterion: int, node: Any, sums: Floats, left_weight: float, xlogx: Floats) -> float:
    """The gain of sending ``sums[LEFT]`` one way and the rest of the node the other."""
    for k in range(node.width):
        sums[RIGHT, k] = sums[TOTAL, k] - sums[LEFT, k]
    left = _purity(criterion, sums[LEFT], node.width, left_weight, xlogx)
    right = _purity(criterion, sums[RIGHT], node.width, node.weight - left_weight, xlogx)
    return _snap(left + right - node.purity, node)


@subkernel
def _sets_the_bar(settings: Settings, node: Any, gain: float) -> bool:
    """Whether a split with this gain would be chosen before any of less merit."""
    return settings.choice == BY_GAIN and gain + node.grain >= settings.min_gain


@subkernel
def _row(word: int) -> int:
    return (word >> ROW_SHIFT) & ROW_MASK


@subkernel
def _differ(word: int, other: int) -> bool:
    """Whether two words have different values, so that a threshold can come between them."""
    return (word ^ other) >> RANK_SHIFT != 0


@subkernel
def _count_up_to(words: Indices, word: int) -> int:
    """How many words have this one's rank or a lower. Unsigned, the missing rank is the highest."""
    at, left, last = _int(0), len(words), np.uint64(word | (1 << RANK_SHIFT) - 1)
    while left > 1:
        at += left // 2 * (np.uint64(words[np.uint64(at + left // 2)]) <= last)
        left -= left // 2
    return at + (np.uint64(words[at]) <= last)


@subkernel
def _amount(amounts: Floats, word: int) -> float:
    return amounts[_row(word)] if len(amounts) else 1.0


@subkernel
def _sum_of(amounts: Floats, words: Indices) -> float:
    total = 0.0
    for i in range(len(words) if len(amounts) else 0):
        total += amounts[_row(words[i])]
    return total if len(amounts) else float(len(words))


@subkernel
def _target(values: Floats, node: Any, word: int) -> float:
    """A row's value or, of two classes, 0 or 1."""
    return values[_row(word)] if len(values) else 1.0 * (word & LABEL_MASK == node.last_class)


@inlined
def _moments(
    words: Indices, values: Floats, weights: Floats, node: Any, centre: float
) -> tuple[float, float, float]:
    """The rows' weight, and the weighted sums of (target − centre) and of its size."""
    if len(values) == len(weights) == 0:  # a count, which is vectorised
        ones, label = 0, node.last_class
        for i in range(len(words)):
            ones += words[i] & LABEL_MASK == label
        above, below = ones * (1 - centre), (len(words) - ones) * centre
        return float(len(words)), above - below, above + below
    return _summed_moments(words, values, weights, node, centre)


@subkernel
def _summed_moments(
    words: Indices, values: Floats, weights: Floats, node: Any, centre: float
) -> tuple[float, float, float]:
    """``_moments`` of rows that have values or weights."""
    paired = 0 if len(weights) else len(words) // 2
    weight, moment, swing = 2.0 * paired, 0.0, 0.0
    for i in range(paired):  # two rows to each addition, which has to wait for the one before
        step, other = values[_row(words[2 * i])] - centre, values[_row(words[2 * i + 1])] - centre
        moment, swing = moment + (step + other), swing + (abs(step) + abs(other))
    for word in words[2 * paired :]:
        amount = _amount(weights, word)
        step = amount * (_target(values, node, word) - centre)
        weight, moment, swing = weight + amount, moment + step, swing + abs(step)
    return weight, moment, swing


@subkernel
def _sum_target(
    words: Indices, values: Floats, weights: Floats, node: Any, place: Indices, sums: Floats
) -> float:
    """Put each class's weight in ``sums``, or the sum about the node's mean. Returns the weight."""
    if len(values):
        weight, sums[0], _ = _summed_moments(words, values, weights, node, node.mean)
    elif node.width == 2 and not len(weights):
        weight, sums[1], _ = _moments(words, values, weights, node, 0.0)
        sums[0] = weight - sums[1]
    else:
        weight = _sum_of(weights, words)
        for k in range(node.width):
            sums[k] = 0.0
        for i in range(len(words)):
            sums[np.uint32(place[words[i] & LABEL_MASK])] += _amount(weights, words[i])
    return weight


@subkernel
def _open(
    rows: Rows, criterion: int, words: Indices, node: Any, place: Indices, total: Floats
) -> bool:
    """Total a node's rows, and say whether their targets differ."""
    values, weights, varies = rows.values, rows.weights, False
    node.weight, node.size = _sum_of(weights, words), _sum_of(rows.repeats, words)
    for k in range(len(total)):
        total[k] = 0.0
    if len(values):
        node.mean = _summed_moments(words, values, weights, node, 0.0)[1] / node.weight
        squares, first = 0.0, values[_row(words[0])]
        for i in range(len(words)):
            value = values[_row(words[i])]
            squares += _amount(weights, words[i]) * (value - node.mean) * (value - node.mean)
            varies |= value != first
        node.width, node.purity, node.impurity = 1, 0.0, squares
    else:
        for i in range(len(words)):
            total[words[i] & LABEL_MASK] += _amount(weights, words[i])
        node.width = 0
        for k in range(len(total)):
            if total[k] > 0:
                place[k], total[node.width], node.last_class = node.width, total[k], k
                node.width += 1
        node.mean, varies = total[1] / node.weight, node.width > 1
        node.purity = _purity(criterion, total, node.width, node.weight, rows.xlogx)
        node.impurity = (0.0 if criterion == ENTROPY else node.weight) - node.purity
    node.grain = node.impurity * _GRAIN
    return varies and node.grain > 0


@subkernel
def _ceiling(rows: Rows, criterion: int, words: Indices, node: Any, sums: Floats) -> float:
    """A gain that no two-way split can pass. In a small node, some column soon reaches it.

    The ideal split sets the heaviest class apart (Breiman, 1996), or cuts on the target itself.
    """
    if not len(rows.values) and (criterion != ENTROPY or node.width <= 3):
        heaviest = 0
        for k in range(node.width):
            sums[LEFT, k] = 0.0
            heaviest = k if sums[TOTAL, k] > sums[TOTAL, heaviest] else heaviest
        sums[LEFT, heaviest] = sums[TOTAL, heaviest]
        return _gain(criterion, node, sums, sums[TOTAL, heaviest], rows.xlogx)
    if not len(rows.values) or len(words) > _FEW_ROWS:
        return np.inf
    most = 0.0
    for cut in range(len(words)):
        weight = moment = 0.0
        for i in range(len(words)):
            value = rows.values[_row(words[i])]
            amount = _amount(rows.weights, words[i]) * (value < rows.values[_row(words[cut])])
            weight, moment = weight + amount, moment + amount * (value - node.mean)
        gain = node.weight * moment * moment / (weight * (node.weight - weight))
        most = gain if gain > most else most
    return _snap(most, node)


# ---- Thresholds on a column of numbers
#
# A scan starts with some ``weight`` on the left, summed in ``sums[LEFT]``, and moves rows there one
# at a time from ``start`` up to ``last``. It returns the best gain above ``best`` among cuts from
# ``first`` on, and its cut; if there is none, ``best`` and ``cut`` as they were.


@inlined
def _scan_means(
    words: Indices, start: int, first: int, last: int, weight: float, best: float, cut: int,
    node: Any, sums: Floats, weights: Floats, values: Floats,
) -> tuple[float, int]:  # fmt: skip
    """Squared error, and Gini for two classes, which is twice the squared error of a 0-1 label.

    A block of rows is summed first. Most are then passed over, as no cut in them could win.
    """
    total, mean, margin = node.weight, node.mean, node.grain / 4
    scale = total if len(values) else 2 * total
    moment = sums[LEFT, 0] if len(values) else sums[LEFT, 1] - mean * weight
    bar, block = (best + margin) / scale if best > _NONE else -1.0, last
    if last - start >= _ROW_BY_ROW:
        block = 16 + int(math.sqrt(last)) // 32 * 16
    more_weight = more_moment = 0.0
    while start < last:
        stop = start + block if start + block < last else last
        hopeful = _differ(words[start], words[stop])
        if block < last:
            more_weight, more_moment, swing = _moments(
                words[start:stop], values, weights, node, mean
            )
            reach = abs(moment + more_moment / 2) + swing / 2
            edge = weight if 2 * weight + more_weight < total else weight + more_weight
            hopeful &= reach * reach >= bar * edge * (total - edge)
        left, excess = weight, moment
        for i in range(np.uint64(start), np.uint64(stop if hopeful else start)):
            amount = _amount(weights, words[i])
            left += amount
            excess += amount * (_target(values, node, words[i]) - mean)
            balance, after = left * (total - left), np.int64(i) + 1
            if excess * excess > bar * balance and _differ(words[i], words[after]):
                gain = _snap(scale * excess * excess / balance, node)
                if gain > best and after >= first and total - left > total * _LEAST_SHARE:
                    best, cut, bar = gain, int(after), (gain + margin) / scale
        start, weight, moment = stop, weight + more_weight, moment + more_moment
    return best, cut


@subkernel
def _scan_classes(
    words: Indices, start: int, first: int, last: int, weight: float, best: float, cut: int,
    node: Any, sums: Floats, weights: Floats, criterion: int, xlogx: Floats, place: Indices,
) -> tuple[float, int]:  # fmt: skip
    """Any number of classes. Moving a row changes one class's term in each side's purity."""
    total, before, margin = node.weight, node.purity, node.grain / 4
    totals, lefts = sums[TOTAL], sums[LEFT]
    left_terms, right_terms = sums[LEFT_TERM], sums[RIGHT_TERM]
    left, right, bar = 0.0, 0.0, before + best + margin
    for k in range(node.width):
        rest = totals[k] - lefts[k]
        left_terms[k] = _xlogx(lefts[k], xlogx) if criterion == ENTROPY else lefts[k] * lefts[k]
        right_terms[k] = _xlogx(rest, xlogx) if criterion == ENTROPY else rest * rest
        left, right = left + left_terms[k], right + right_terms[k]
    for i in range(start, last):
        word = words[np.uint64(i)]
        c, amount = np.uint32(place[word & LABEL_MASK]), _amount(weights, word)
        weight += amount
        moved = lefts[c] + amount
        lefts[c], rest, other = moved, totals[c] - moved, total - weight
        if criterion == ENTROPY:
            left_term, right_term = _xlogx(moved, xlogx), _xlogx(rest, xlogx)
            left += (left_term - left_terms[c]) + (right_term - right_terms[c])
            left_terms[c], right_terms[c] = left_term, right_term
            after, per = left + right - _xlogx(weight, xlogx) - _xlogx(other, xlogx), 1.0
        else:
            left += amount * (moved + moved - amount)
            right -= amount * (rest + rest + amount)
            after, per = left * other + right * weight, weight * other
        if (after > bar * per or criterion == ERROR) and _differ(word, words[i + 1]):
            gain = _snap(after / per - before, node)
            if criterion == ERROR:
                gain = _gain(criterion, node, sums, weight, xlogx)
            if gain > best and i + 1 >= first and other > total * _LEAST_SHARE:
                best, cut, bar = gain, i + 1, before + gain + margin
    return best, cut


@inlined
def _fewest_rows(
    words: Indices, at: int, step: int, size: float, weight: float, weights: Floats, repeats: Floats
) -> int:
    """How many rows, from ``at`` by ``step``, make up a size and a weight. At least one."""
    if not len(weights):
        most = size if size > weight else weight
        return int(np.ceil(most)) if most > 1 else 1
    count = 0
    while 0 <= at < len(words) and (count == 0 or size > 0 or weight > 0):
        size, weight = size - _amount(repeats, words[at]), weight - weights[_row(words[at])]
        count, at = count + 1, at + step
    return count


@subkernel
def _best_thresholds(
    rows: Rows, settings: Settings, node: Any, place: Indices, sums: Floats, found: Found,
    lane: int, lanes: int, ceiling: float,
) -> float:  # fmt: skip
    """Try each number's thresholds with missing values on the right, then on the left.

    Returns the merit that other columns have to reach.
    """
    weights, repeats, criterion, bar = rows.weights, rows.repeats, settings.criterion, _NONE
    values, least = rows.values, node.weight * _LEAST_SHARE
    size, weight, forward = settings.min_leaf, settings.min_leaf_weight, _int(1)
    for j in range(lane, len(rows.words), lanes):
        words, best = rows.words[j][node.start : node.end], found.candidates[j]
        best.gain = best.merit = _NONE
        if found.n_levels[j] or bar >= ceiling or not _differ(words[0], words[len(words) - 1]):
            continue
        present, start, gain = len(words), 0, bar
        if words[present - 1] < 0:
            present = _count_up_to(words, _int(MISSING_RANK - 1 << RANK_SHIFT))
        if not _differ(words[0], 0 if found.hollow[j] else words[present // 2]):
            start = _count_up_to(words, words[0])  # a long tie, which goes left all at once
        for on_left in range(2 if present < len(words) else 1):
            end, short_size, short_weight = len(words), size, weight
            if on_left:
                end, missing = present, words[present:]
                short_size -= _sum_of(repeats, missing)
                short_weight -= _sum_of(weights, missing)
            first = _fewest_rows(
                words, forward - 1, forward, short_size, short_weight, weights, repeats
            )
            last = end - _fewest_rows(words, end - 1, -forward, size, weight, weights, repeats)
            last, left, cut = last if last < present else present, 0.0, 0
            if start or on_left:
                others = words[start:end]
                left = node.weight - _sum_target(others, values, weights, node, place, sums[LEFT])
            for k in range(node.width):
                sums[LEFT, k] = sums[TOTAL, k] - sums[LEFT, k] if start or on_left else 0.0
            if first <= start <= last and least < left < node.weight - least:
                own = _gain(criterion, node, sums, left, rows.xlogx)
                gain, cut = (own, start) if own > gain else (gain, cut)
            scan = (words, start, first, last, left, gain, cut, node, sums, weights)
            if criterion == SQUARED_ERROR or (criterion == GINI and node.width == 2):
                gain, cut = _scan_means(*scan, values)
            else:
                gain, cut = _scan_classes(*scan, criterion, rows.xlogx, place)
            if cut:
                best.gain, best.merit, best.cut = gain, gain, cut
                best.missing_branch = 1 - on_left if present < len(words) else -1
        if _sets_the_bar(settings, node, gain):
            bar = gain
        elif settings.choice == BY_GAIN_RATIO and best.gain > _NONE:
            _charge_for_threshold(rows, node, words, present, best)
    return bar


@subkernel
def _charge_for_threshold(rows: Rows, node: Any, words: Indices, present: int, best: Any) -> None:
    """C4.5 takes off the gain the bits that name the threshold."""
    right = _sum_of(rows.weights, words[best.cut : len(words) if best.missing_branch else present])
    best.spread = _xlogx(node.weight, rows.xlogx) - _xlogx(right, rows.xlogx)
    best.spread -= _xlogx(node.weight - right, rows.xlogx)
    thresholds = 0
    for i in range(len(words) - 1):
        thresholds += _differ(words[i], words[i + 1])
    best.merit = _snap(best.gain - math.log2(thresholds) * node.weight / node.size, node)


# ---- Subsets of a category's levels
#
# Each search writes the branch of every group to ``branch``, and returns the gain.


@inlined
def _tabulate(
    rows: Rows, node: Any, words: Indices, place: Indices, groups: Groups, n_levels: int
) -> tuple[int, float]:
    """Sum the target within each level that is present.

    Returns how many there are, and their purity by Gini or squared error with a branch each.
    """
    table, ends, width, purity = groups.table, groups.order, node.width, 0.0
    count = start = group = 0
    if width > 2:  # such sums are not vectorised, so one pass over all the levels is quicker
        for at in range(width * (n_levels + 1 if n_levels < len(words) else len(words))):
            table[at] = 0.0
        previous = words[0]
        for i in range(len(words)):
            word = words[i]
            group, previous = group + _differ(word, previous), word
            cell = np.uint64(group * width + place[word & LABEL_MASK])
            table[cell] += _amount(rows.weights, word)
            ends[np.uint64(group)] = i + 1
    while start < len(words):
        end = ends[count] if width > 2 else start + _count_up_to(words[start:], words[start])
        run, sums, weight, squares = words[start:end], table[count * width :], 0.0, 0.0
        if width <= 2:
            weight = _sum_target(run, rows.values, rows.weights, node, place, sums)
        for k in range(width):
            weight, squares = weight + (sums[k] if width > 2 else 0.0), squares + sums[k] * sums[k]
        groups.amounts[WEIGHT, count] = weight
        groups.amounts[SIZE, count] = _sum_of(rows.repeats, run)
        count, start, purity = count + 1, end, purity + squares / weight
    return count, purity


@subkernel
def _allowed(settings: Settings, node: Any, weight: float, size: float) -> bool:
    """Whether both sides of a two-way split are large enough."""
    lighter = weight if 2 * weight < node.weight else node.weight - weight
    big = settings.min_leaf <= size <= node.size - settings.min_leaf
    return big and lighter >= settings.min_leaf_weight and lighter > node.weight * _LEAST_SHARE


@subkernel
def _move(node: Any, sums: Floats, table: Floats, group: int, sign: float) -> None:
    """Add a group to the left side, or take it away."""
    for k in range(node.width):
        sums[LEFT, k] += sign * table[np.uint64(group * node.width + k)]


@subkernel
def _fill_left(node: Any, sums: Floats, groups: Groups, branch: Indices) -> tuple[float, float]:
    """Put the groups of branch 0 on the left. Returns their weight and size."""
    weight = size = 0.0
    for k in range(node.width):
        sums[LEFT, k] = 0.0
    for group in range(len(branch)):
        if branch[group] == 0:
            _move(node, sums, groups.table, group, 1.0)
            weight += groups.amounts[WEIGHT, group]
            size += groups.amounts[SIZE, group]
    return weight, size


@subkernel
def _sort(order: Indices, count: int, keys: Floats) -> None:
    """Shell's sort of ``0 .. count - 1`` by key. Kernels cannot allocate, as NumPy's would."""
    gap = count
    for i in range(count):
        order[i] = i
    while gap > 1:
        gap = 1 if gap < 12 else (gap * 5 - 1) // 11
        for i in range(gap, count):
            item, at = order[i], i
            while at >= gap and keys[order[at - gap]] > keys[item]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = item


@subkernel
def _best_in_order(
    settings: Settings, node: Any, sums: Floats, xlogx: Floats, groups: Groups, branch: Indices
) -> tuple[float, bool]:
    """Sort the groups by their mean, or by each class's share in turn, and try each cut.

    For two classes and for regression the best subset is such a cut (Breiman and others, 1984),
    unless the limits on leaf size rule it out. The second result says whether it is the best.
    """
    amounts, order, best, ruled_out = groups.amounts, groups.order, _NONE, _NONE
    for k in range(1 if node.width == 2 else 0, node.width, 1 + node.width // 33):
        for group in range(len(branch)):
            amounts[KEY, group] = groups.table[group * node.width + k] / amounts[WEIGHT, group]
        _sort(order, len(branch), amounts[KEY])
        for other in range(node.width):
            sums[LEFT, other] = 0.0
        weight, size, cut = 0.0, 0.0, 0
        for i in range(len(branch) - 1):
            _move(node, sums, groups.table, order[i], 1.0)
            weight, size = weight + amounts[WEIGHT, order[i]], size + amounts[SIZE, order[i]]
            gain = _gain(settings.criterion, node, sums, weight, xlogx)
            if gain > best and _allowed(settings, node, weight, size):
                best, cut = gain, i + 1
            elif gain > ruled_out:
                ruled_out = gain
        for i in range(len(branch) if cut else 0):
            branch[order[i]] = i >= cut
    return best, node.width <= 2 and ruled_out <= best


@subkernel
def _subset_sums(sums: Floats, items: Floats, count: int) -> None:
    """``sums[subset]`` for every subset of the first items, by doubling the list once per item."""
    sums[0] = 0.0
    for i in range(count):
        within, item = sums[1 << i :], items[i]
        for subset in range(1 << i):
            within[subset] = sums[subset] + item


@subkernel
def _score_by_squares(node: Any, totals: Floats, groups: Groups, count: int) -> None:
    """Each subset's Gini or squared-error gain, in time that hardly grows with the classes.

    It is the squared length of the subset's excess over the node's shares, and a group that joins
    adds its own square and twice its product with each member.
    """
    table, weights, products = groups.table, groups.amounts[WEIGHT], groups.amounts[KEY]
    scores, sums, total = groups.subsets[SCORE], groups.subsets[SUM], node.weight
    scores[0] = 0.0
    for i in range(count):
        for other in range(i + 1):
            products[other] = 0.0
        for k in range(node.width):
            share = totals[k] / total
            excess = 2 * (table[i * node.width + k] - weights[i] * share)
            for other in range(i + 1):
                at = np.uint64(other * node.width + k)
                products[other] += excess * (table[at] - weights[other] * share)
        _subset_sums(sums, products, i)
        within, own = scores[1 << i :], products[i] / 2
        for s in range(1 << i):
            within[s] = scores[s] + sums[s] + own
    for s in range(1 << count):
        scores[s] *= total / (groups.subsets[WEIGHT, s] * (total - groups.subsets[WEIGHT, s]))


@subkernel
def _score_by_entropy(node: Any, totals: Floats, xlogx: Floats, groups: Groups, count: int) -> None:
    scores, sums, items = groups.subsets[SCORE], groups.subsets[SUM], groups.amounts[KEY]
    for s in range(1 << count):
        weight = groups.subsets[WEIGHT, s]
        scores[s] = -node.purity - _xlogx(weight, xlogx) - _xlogx(node.weight - weight, xlogx)
    for k in range(node.width):
        for group in range(count):
            items[group] = groups.table[group * node.width + k]
        _subset_sums(sums, items, count)
        for s in range(1 << count):
            scores[s] += _xlogx(sums[s], xlogx) + _xlogx(totals[k] - sums[s], xlogx)


@subkernel
def _best_subset(
    settings: Settings, node: Any, sums: Floats, xlogx: Floats, groups: Groups, branch: Indices,
    bar: float,
) -> float:  # fmt: skip
    """Score every subset roughly, and those that may reach ``bar`` exactly.

    The last group stays on the right, since a mirrored split is the same.
    """
    free, criterion, subsets = len(branch) - 1, settings.criterion, groups.subsets
    _subset_sums(subsets[WEIGHT], groups.amounts[WEIGHT], free)
    _subset_sums(subsets[SIZE], groups.amounts[SIZE], free)
    if criterion == ENTROPY:
        _score_by_entropy(node, sums[TOTAL], xlogx, groups, free)
    elif criterion != ERROR:
        _score_by_squares(node, sums[TOTAL], groups, free)
    best, chosen, bar = _NONE, 0, bar - node.grain
    for s in range(1, 1 << free):
        hopeful = criterion == ERROR or subsets[SCORE, s] > bar
        if hopeful and _allowed(settings, node, subsets[WEIGHT, s], subsets[SIZE, s]):
            for group in range(len(branch)):
                branch[group] = 1 - (s >> group & 1)
            gain = _gain(criterion, node, sums, _fill_left(node, sums, groups, branch)[0], xlogx)
            if gain > best:
                best, chosen, bar = gain, s, gain + node.grain / 4
    for group in range(len(branch)):
        branch[group] = 1 - (chosen >> group & 1)
    return best


@subkernel
def _improve_subset(
    settings: Settings, node: Any, sums: Floats, xlogx: Floats, groups: Groups, branch: Indices,
    best: float,
) -> float:  # fmt: skip
    """Move one group at a time to the other side, for as long as that raises the gain."""
    (weight, size), before = _fill_left(node, sums, groups, branch), _NONE
    while best > before:
        before = best
        for group in range(len(branch)):
            sign = 2.0 * branch[group] - 1
            new_weight = weight + sign * groups.amounts[WEIGHT, group]
            new_size = size + sign * groups.amounts[SIZE, group]
            if _allowed(settings, node, new_weight, new_size):
                _move(node, sums, groups.table, group, sign)
                gain = _gain(settings.criterion, node, sums, new_weight, xlogx)
                if gain > best:
                    best, weight, size = gain, new_weight, new_size
                    branch[group] = 1 - branch[group]
                else:
                    _move(node, sums, groups.table, group, -sign)
    return best


@subkernel
def _branch_per_level(
    settings: Settings, node: Any, sums: Floats, xlogx: Floats, groups: Groups, branch: Indices
) -> float:
    """A multiway split. Groups too small for a leaf share the last branch, or join the lightest."""
    weights, sizes, criterion = groups.amounts[WEIGHT], groups.amounts[SIZE], settings.criterion
    least_size, least_weight, lightest = settings.min_leaf, settings.min_leaf_weight, -1
    for group in range(len(branch)):
        branch[group] = sizes[group] >= least_size and weights[group] >= least_weight
        if branch[group] and (lightest < 0 or weights[group] < weights[lightest]):
            lightest = group
    weight, size = _fill_left(node, sums, groups, branch)
    if size > 0 and lightest >= 0 and (size < least_size or weight < least_weight):
        branch[lightest] = 0
        weight, size = _fill_left(node, sums, groups, branch)
    gain = _purity(criterion, sums[LEFT], node.width, weight, xlogx) if size > 0 else 0.0
    branches = 0
    for group in range(len(branch)):
        if branch[group]:
            own = groups.table[group * node.width :]
            gain += _purity(criterion, own, node.width, weights[group], xlogx)
            branches += 1
            branch[group] = branches
    for group in range(len(branch)):
        branch[group] = branch[group] - 1 if branch[group] else branches
    return _snap(gain - node.purity, node) if branches + (size > 0) > 1 else _NONE


@subkernel
def _beyond_chance(node: Any, totals: Floats, xlogx: Floats, count: int, apart: float) -> float:
    """The share of a category's gain that its number of levels does not explain.

    Dealing n rows at random into g groups removes (g − 1) / (n − 1) of the Gini impurity or squared
    error on average. Two standard deviations are added to that.
    """
    purity = _purity(_int(GINI), totals, node.width, node.weight, xlogx)
    impurity = node.weight - purity if node.width > 1 else node.impurity
    chance = impurity * (count - 1 + 2 * math.sqrt(2 * (count - 1))) / (node.size - 1)
    between = apart - purity
    return 1 - chance / between if between > chance else 0.0


@subkernel
def _weigh_branches(
    node: Any, xlogx: Floats, amounts: Floats, branch: Indices, has_missing: bool, best: Any
) -> None:
    """Complete a category's candidate. Its ``cut`` is the number of branches."""
    weights, branches = amounts[KEY], 0
    for group in range(len(branch)):
        weights[group] = 0.0
    for group in range(len(branch)):
        weights[branch[group]] += amounts[WEIGHT, group]
        branches = branch[group] + 1 if branch[group] >= branches else branches
    best.spread, heaviest = _xlogx(node.weight, xlogx), 0
    for b in range(branches):
        best.spread -= _xlogx(weights[b], xlogx)
        heaviest = b if weights[b] > weights[heaviest] else heaviest
    best.cut, best.missing_branch = branches, branch[len(branch) - 1] if has_missing else heaviest


@pasted
def _best_groupings(
    rows: Rows, settings: Settings, node: Any, place: Indices, sums: Floats, groups: Groups,
    found: Found, lane: int, lanes: int, bar: float, ceiling: float,
) -> None:  # fmt: skip
    """Split the levels of each category that may reach the merit ``bar``."""
    xlogx, criterion = rows.xlogx, settings.criterion
    for j in range(lane, len(rows.words), lanes):
        best = found.candidates[j]
        if best.merit >= ceiling:
            return
        words = rows.words[j][node.start : node.end]
        if not found.n_levels[j] or not _differ(words[0], words[len(words) - 1]):
            continue
        (count, apart), credit = _tabulate(rows, node, words, place, groups, found.n_levels[j]), 1.0
        if found.n_levels[j] > settings.few_levels:
            credit = _beyond_chance(node, sums[TOTAL], xlogx, count, apart)
        if ENTROPY <= criterion <= ERROR:
            apart = 0.0
            for group in range(count):
                own, weight = groups.table[group * node.width :], groups.amounts[WEIGHT, group]
                apart += _purity(criterion, own, node.width, weight, xlogx)
        if _snap(credit * (apart - node.purity), node) < bar:  # no coarser split gains more
            continue
        branch = found.group_branch[found.first_group[j] :][:count]
        search, gain, settled = (settings, node, sums, xlogx, groups, branch), _NONE, False
        if settings.multiway and count <= MOST_BRANCHES:
            gain, settled = _branch_per_level(*search), True
        elif node.width <= 2 or count > EXACT_GROUPS:
            gain, settled = _best_in_order(*search)
        if not settled and count <= EXACT_GROUPS:
            gain = _best_subset(*search, bar)
        elif not settled and gain > _NONE:
            gain = _improve_subset(*search, gain)
        if gain > _NONE and _snap(gain * credit, node) >= bar:
            best.gain, best.merit = gain, _snap(gain * credit, node)
            _weigh_branches(node, xlogx, groups.amounts, branch, words[len(words) - 1] < 0, best)
            bar = best.merit if _sets_the_bar(settings, node, gain) else bar
        if best.merit >= ceiling:
            return


# ---- One node


@subkernel
def _scramble(seed: int, salt: int) -> int:
    """A repeatable random number, so that a random choice does not depend on the threads."""
    for _ in range(3):
        seed = ((seed ^ (seed >> 15)) * 1103515245 + salt * 40503 + 12345) & 0x7FFFFFFF
    return seed


@subkernel
def _choose(settings: Settings, node: Any, candidates: Any, slack: float) -> None:
    """Pick the node's column: by gain, by gain ratio among above-average gains, or at random."""
    mean_merit, useful, best = 0.0, 0, _NONE
    for j in range(len(candidates) if settings.choice == BY_GAIN_RATIO else 0):
        if candidates[j].merit > 0:
            mean_merit, useful = mean_merit + candidates[j].merit, useful + 1
    for j in range(len(candidates)):
        own = candidates[j]
        score = own.merit
        if score == _NONE or own.gain + slack < settings.min_gain:
            continue
        if settings.choice == AT_RANDOM:
            score = float(_scramble(node.seed, j))
        elif useful:
            above_average = score + slack >= mean_merit / useful
            score = np.rint(score / own.spread / _GRAIN / 100) if above_average else _NONE
        if score > best:
            best, node.feature, node.gain = score, j, own.gain
            node.cut, node.missing_branch = own.cut, own.missing_branch


@subkernel
def _fill_hollow(words: Indices, whole: Indices, marks: np.ndarray) -> None:
    """Put back a hollow column's rows of rank 0: those of a whole column that it lacks."""
    for i in range(len(words)):
        marks[_row(whole[i])] = 1
    for i in range(_count_up_to(words, _int(0)), len(words)):
        marks[_row(words[i])] = 0
    at = 0
    for i in range(len(words)):
        if marks[_row(whole[i])]:
            words[at], at = whole[i] & (1 << RANK_SHIFT) - 1, at + 1


@subkernel
def _route(
    node: Any, words: Indices, weights: Floats, found: Found, routes: Routes, counts: Indices
) -> None:
    """Note the branch of each row of a node whose split is chosen, and count each branch's rows."""
    category, group = found.n_levels[node.feature] > 0, found.first_group[node.feature]
    node.n_children = node.cut if category else 2
    for b in range(node.n_children):
        counts[b] = 0
    if not category:
        node.row_below, node.row_above = _row(words[node.cut - 1]), _row(words[node.cut])
    if node.missing_branch < 0:  # no row is missing, so one that is will follow the heavier side
        left = _sum_of(weights, words[: node.cut])
        node.missing_branch = left < _sum_of(weights, words[node.cut :])
    for i in range(len(words)):
        b = node.missing_branch if words[i] < 0 else int(i >= node.cut)
        if category:
            group += i > 0 and _differ(words[i], words[i - 1])
            b = found.group_branch[group]
        if node.n_children == 2:
            routes.side[_row(words[i])] = b
        else:
            routes.branch[_row(words[i])] = b
        counts[np.uint32(b)] += 1


@subkernel
def _add_children(nodes: Any, node: Any, first_child: int, counts: Indices) -> None:
    node.first_child, at = first_child, node.start
    for b in range(node.n_children):
        child = nodes[first_child + b]
        child.start, child.end, child.source = at, at + counts[b], node.feature
        child.depth, child.seed = node.depth + 1, _scramble(node.seed, -1 - b)
        child.next = first_child + b + 1 if b + 1 < node.n_children else node.next
        child.feature, child.n_children = -1, 0
        at += counts[b]


@inlined
def _partition_in_two(
    words: Indices, skipped: int, n_left: int, side: np.ndarray, spare: Indices
) -> None:
    """A stable partition. The first ``skipped`` words are the unkept rows of a hollow column."""
    own, left, right = words[skipped:], np.uint64(0), np.uint64(0)
    for i in range(len(own)):  # both stores always happen, so there is no branch to mispredict
        word = own[i]
        step = np.uint64(side[_row(word)])
        own[left] = spare[right] = word
        left, right = left + (step ^ np.uint64(1)), right + step
    kept = np.int64(left)
    rest = own[kept:]
    for i in range(len(rest)):
        rest[i] = spare[i]
    for i in range(kept if skipped + kept > n_left else 0):  # rows of rank 0 come first
        words[np.uint64(n_left - kept + i)], own[i] = own[i], 0


@subkernel
def _partition(
    words: Indices, nodes: Any, node: Any, searched: bool, hollow: Mask, routes: Routes,
    spare: Indices, cursor: Indices, lane: int, lanes: int,
) -> None:  # fmt: skip
    """Move each child's rows together, in order. Columns that no search will read are left."""
    for j in range(lane, len(words), lanes):
        own = words[j][node.start : node.end]
        if j != node.feature and not (searched and _differ(own[0], own[len(own) - 1])):
            continue
        if node.n_children == 2:
            skipped = _count_up_to(own, _int(0)) if hollow[j] and j != node.feature else 0
            n_left = nodes[node.first_child].end - node.start
            _partition_in_two(own, skipped, n_left, routes.side, spare)
            continue
        for b in range(node.n_children):
            cursor[b] = nodes[node.first_child + b].start - node.start
        for i in range(len(own)):
            b = routes.branch[_row(own[i])]
            spare[np.uint64(cursor[b])] = own[i]
            cursor[b] += 1
        for i in range(len(own)):
            own[i] = spare[i]


@subkernel
def _worth_opening(settings: Settings, node: Any, repeats: Floats) -> bool:
    enough = node.end - node.start >= (2 if len(repeats) else settings.min_split)
    return enough and node.depth < settings.max_depth


SEARCH, CHOOSE, BRANCH_OUT, PARTITION, DESCEND = 1, 2, 4, 8, 16
WHOLE_SUBTREE = SEARCH | CHOOSE | BRANCH_OUT | PARTITION | DESCEND


@kernel()
def advance(
    steps: int, rows: Rows, settings: Settings, routes: Routes, nodes: Any, index: int,
    n_nodes: int, found: Found, scratch: Scratch, lane: int, lanes: int,
) -> int:  # fmt: skip
    """Take a node through some steps and, with DESCEND, all below it. Returns ``n_nodes``.

    SEARCH and PARTITION cover columns ``lane``, ``lane + lanes``, ..., so threads can share them.
    The search of a node that may not be split leaves ``found`` as it was.
    """
    opened, place, sums, groups = scratch.opened[0], scratch.place, scratch.sums, scratch.groups
    nodes[index].next = -1
    while index >= 0:
        node, todo = nodes[index], steps
        if steps & SEARCH:
            words = rows.words[node.source][node.start : node.end]
            opened.start, opened.end = node.start, node.end
            if (
                _worth_opening(settings, node, rows.repeats)
                and _open(rows, settings.criterion, words, opened, place, sums[TOTAL])
                and opened.size >= settings.min_split
            ):
                ceiling = np.inf
                if settings.choice == BY_GAIN and not settings.multiway:
                    ceiling = _ceiling(rows, settings.criterion, words, opened, sums)
                bar = _best_thresholds(
                    rows, settings, opened, place, sums, found, lane, lanes, ceiling
                )
                if settings.any_category:
                    _best_groupings(
                        rows, settings, opened, place, sums, groups,
                        found, lane, lanes, bar, ceiling,
                    )  # fmt: skip
            else:
                todo = 0
        if todo & CHOOSE:
            _choose(settings, node, found.candidates, opened.grain)
        if todo & BRANCH_OUT and node.feature >= 0:
            words = rows.words[node.feature][node.start : node.end]
            if found.hollow[node.feature] and node.feature != node.source:
                _fill_hollow(words, rows.words[node.source][node.start : node.end], routes.side)
            _route(node, words, rows.weights, found, routes, groups.order)
            _add_children(nodes, node, n_nodes, groups.order)
            n_nodes += node.n_children
        if todo & PARTITION and node.n_children:
            searched, room = False, (routes, scratch.spare, groups.order)
            for b in range(node.n_children):
                searched |= _worth_opening(settings, nodes[node.first_child + b], rows.repeats)
            _partition(rows.words, nodes, node, searched, found.hollow, *room, lane, lanes)
        index = node.first_child if steps & DESCEND and node.n_children else node.next
    return n_nodes
