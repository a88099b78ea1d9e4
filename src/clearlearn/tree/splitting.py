"""The compiled step of tree growing: find a node's best split, then partition its rows.

Each column holds one 64-bit word per row (rank | row | class), sorted by rank, with missing values
last. A node is the same range of positions in every column, so a search reads memory in order, and
a stable partition keeps both children sorted.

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
from clearlearn.core.kernel import kernel, subkernel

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

NODE = np.dtype(
    [(name, np.float64) for name in ("weight", "size", "mean", "impurity", "gain")]
    + [(name, np.int32) for name in ("start", "end", "depth", "key", "source", "width")]
    + [(name, np.int32) for name in ("feature", "cut", "missing_branch", "first_child")]
    + [(name, np.int32) for name in ("n_children", "row_below", "row_above")],
    align=True,
)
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
    n_levels: Codes  # 0 for a column of numbers
    many_levels: Mask
    branch: np.ndarray  # uint16 per row: where the current split sends it


class Settings(NamedTuple):
    criterion: int
    choice: int
    multiway: bool
    max_depth: int
    min_split: float
    min_leaf: float
    min_leaf_weight: float
    min_gain: float


class Scratch(NamedTuple):
    """One thread's working memory. Classes are renumbered to those present in the node."""

    place: Indices  # class → its number in this node
    sums: Floats  # rows TOTAL, LEFT, RIGHT and two for scans; one column per class
    table: Floats  # flat: group × class, where a group is a level present in the node
    groups: Floats  # rows WEIGHT, SIZE and KEY; one column per group
    plan: Indices  # rows ORDER and BRANCH; one column per group
    subsets: Floats  # rows WEIGHT, SIZE, SUM and SCORE; one column per subset of groups
    spare: Indices


TOTAL, LEFT, RIGHT, LEFT_TERM, RIGHT_TERM = range(5)
WEIGHT, SIZE, KEY, SUM, SCORE = 0, 1, 2, 2, 3
ORDER, BRANCH = range(2)


# ---- Criteria


@subkernel
def _xlogx(x: float, table: Floats) -> float:
    if len(table):
        return table[np.uint32(x)]
    return x * math.log2(x) if x > 0 else 0.0


@subkernel
def _purity(criterion: int, sums: Floats, weight: float, xlogx: Floats) -> float:
    result = 0.0
    if criterion == ENTROPY:
        for k in range(len(sums)):
            result += _xlogx(sums[k], xlogx)
        return result - _xlogx(weight, xlogx)
    for k in range(len(sums)):
        if criterion != ERROR:
            result += sums[k] * sums[k]
        elif sums[k] > result:
            result = sums[k]
    return result if criterion == ERROR else result / weight


@subkernel
def _gain(criterion: int, node: Any, sums: Floats, left_weight: float, xlogx: Floats) -> float:
    """The gain of sending ``sums[LEFT]`` one way and the rest of the node the other."""
    for k in range(node.width):
        sums[RIGHT, k] = sums[TOTAL, k] - sums[LEFT, k]
    return (
        _purity(criterion, sums[LEFT][: node.width], left_weight, xlogx)
        + _purity(criterion, sums[RIGHT][: node.width], node.weight - left_weight, xlogx)
        - _purity(criterion, sums[TOTAL][: node.width], node.weight, xlogx)
    )


@subkernel
def _snap(gain: float, node: Any) -> float:
    grain = node.impurity * _GRAIN
    return np.rint(gain / grain) * grain


@subkernel
def _row(word: int) -> int:
    return (word >> ROW_SHIFT) & ROW_MASK


@subkernel
def _amount(amounts: Floats, word: int) -> float:
    return amounts[_row(word)] if len(amounts) else 1.0


@subkernel
def _open(rows: Rows, settings: Settings, node: Any, scratch: Scratch) -> bool:
    """Total the node's rows, and say whether it may be split."""
    words, total = rows.words[node.source][node.start : node.end], scratch.sums[TOTAL]
    weight, size, width, moment, varies = 0.0, 0.0, 0, 0.0, False
    for k in range(len(total)):
        total[k] = 0.0
    for word in words:
        amount = _amount(rows.weights, word)
        weight += amount
        size += _amount(rows.repeats, word)
        if len(rows.values):
            moment += amount * rows.values[_row(word)]
            varies |= rows.values[_row(word)] != rows.values[_row(words[0])]
        else:
            total[word & LABEL_MASK] += amount
    if len(rows.values):
        mean, impurity, width = moment / weight, 0.0, 1
        for word in words:
            deviation = rows.values[_row(word)] - mean
            impurity += _amount(rows.weights, word) * deviation * deviation
    else:
        for k in range(len(total)):
            if total[k] > 0:
                scratch.place[k], total[width] = width, total[k]
                width += 1
        mean, varies = total[1] / weight, width > 1
        impurity = 0.0 if settings.criterion == ENTROPY else weight
        impurity -= _purity(settings.criterion, total[:width], weight, rows.xlogx)
    node.weight, node.size, node.mean, node.impurity, node.width = (
        weight,
        size,
        mean,
        impurity,
        width,
    )
    return varies and impurity * _GRAIN > 0 and size >= settings.min_split


# ---- Thresholds on a column of numbers
#
# A scan moves rows to the left one at a time: first ``missing``, then ``words`` up to ``last``.
# It returns the best gain above ``best`` among cuts from ``first`` on, the cut and its left weight.


@subkernel
def _scan_means(
    words: Indices, missing: Indices, first: int, last: int, best: float, node: Any,
    values: Floats, weights: Floats, place: Indices,
) -> tuple[float, int, float]:  # fmt: skip
    """Squared error, and Gini for two classes, which is twice the squared error of a 0-1 label."""
    total, mean, margin = node.weight, node.mean, node.impurity * _GRAIN / 4
    scale = total if len(values) else 2 * total
    weight, moment, cut, cut_weight, bar = 0.0, 0.0, 0, 0.0, (best + margin) / scale
    for word in missing:
        y = values[_row(word)] if len(values) else float(place[word & LABEL_MASK])
        weight += _amount(weights, word)
        moment += _amount(weights, word) * (y - mean)
    for i in range(last):
        word = words[i]
        y = values[_row(word)] if len(values) else float(place[word & LABEL_MASK])
        weight += _amount(weights, word)
        moment += _amount(weights, word) * (y - mean)
        balance = weight * (total - weight)
        if moment * moment > bar * balance and (word ^ words[i + 1]) >> RANK_SHIFT:
            gain = _snap(scale * moment * moment / balance, node)
            if gain > best and i + 1 >= first and total - weight > total * _LEAST_SHARE:
                best, cut, cut_weight, bar = gain, i + 1, weight, (gain + margin) / scale
    return best, cut, cut_weight


@subkernel
def _scan_classes(
    words: Indices, missing: Indices, first: int, last: int, best: float, node: Any,
    criterion: int, weights: Floats, xlogx: Floats, place: Indices, sums: Floats,
) -> tuple[float, int, float]:  # fmt: skip
    """Any number of classes. Moving a row changes one class's term in each side's purity."""
    total, margin = node.weight, node.impurity * _GRAIN / 4
    totals, lefts, left_terms, right_terms = (
        sums[TOTAL],
        sums[LEFT],
        sums[LEFT_TERM],
        sums[RIGHT_TERM],
    )
    weight, left, right, cut, cut_weight = 0.0, 0.0, 0.0, 0, 0.0
    for k in range(node.width):
        lefts[k] = 0.0
    for word in missing:
        weight += _amount(weights, word)
        lefts[place[word & LABEL_MASK]] += _amount(weights, word)
    for k in range(node.width):
        rest = totals[k] - lefts[k]
        left_terms[k] = _xlogx(lefts[k], xlogx) if criterion == ENTROPY else lefts[k] * lefts[k]
        right_terms[k] = _xlogx(rest, xlogx) if criterion == ENTROPY else rest * rest
        left, right = left + left_terms[k], right + right_terms[k]
    before = _purity(criterion, totals[: node.width], total, xlogx)
    bar = before + best + margin
    for i in range(last):
        word = words[i]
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
        if (after > bar * per or criterion == ERROR) and (word ^ words[i + 1]) >> RANK_SHIFT:
            gain = after / per - before
            gain = _snap(
                _gain(ERROR, node, sums, weight, xlogx) if criterion == ERROR else gain, node
            )
            if gain > best and i + 1 >= first and other > total * _LEAST_SHARE:
                best, cut, cut_weight, bar = gain, i + 1, weight, before + gain + margin
    return best, cut, cut_weight


@subkernel
def _fewest_rows(
    words: Indices, at: int, step: int, size: float, weight: float, weights: Floats, repeats: Floats
) -> int:
    """How many rows from one end make up a size and a weight. At least one."""
    count = 0
    while count < len(words) and (count == 0 or size > 0 or weight > 0):
        size -= _amount(repeats, words[at + step * count])
        weight -= _amount(weights, words[at + step * count])
        count += 1
    return count


@subkernel
def _best_threshold(
    rows: Rows,
    settings: Settings,
    node: Any,
    scratch: Scratch,
    words: Indices,
    best: float,
    found: Any,
) -> None:
    """Try every threshold with missing values on the right, then with them on the left."""
    weights, repeats = rows.weights, rows.repeats
    present, missing_size, missing_weight = len(words), 0.0, 0.0
    while words[present - 1] >> RANK_SHIFT == MISSING_RANK:
        present -= 1
        missing_size += _amount(repeats, words[present])
        missing_weight += _amount(weights, words[present])
    size, weight, left_weight = settings.min_leaf, settings.min_leaf_weight, 0.0
    for on_left in range(2 if present < len(words) else 1):
        end = present if on_left else len(words)
        scanned, missing = words[:end], words[end:]
        short_size, short_weight = size - on_left * missing_size, weight - on_left * missing_weight
        first = _fewest_rows(scanned, 0, 1, short_size, short_weight, weights, repeats)
        last = end - _fewest_rows(scanned, end - 1, -1, size, weight, weights, repeats)
        last = last if last < present else present
        if settings.criterion == SQUARED_ERROR or (settings.criterion == GINI and node.width == 2):
            best, cut, cut_weight = _scan_means(
                scanned, missing, first, last, best, node, rows.values, weights, scratch.place
            )
        else:
            best, cut, cut_weight = _scan_classes(
                scanned, missing, first, last, best, node,
                settings.criterion, weights, rows.xlogx, scratch.place, scratch.sums,
            )  # fmt: skip
        if cut:
            found.gain, found.merit, found.cut, left_weight = best, best, cut, cut_weight
            heavier = 0 if 2 * cut_weight >= node.weight else 1
            found.missing_branch = 1 - on_left if present < len(words) else heavier
    if settings.choice == BY_GAIN_RATIO and found.gain > _NONE:
        found.spread = _xlogx(node.weight, rows.xlogx) - _xlogx(left_weight, rows.xlogx)
        found.spread -= _xlogx(node.weight - left_weight, rows.xlogx)
        thresholds = 0
        for i in range(len(words) - 1):
            thresholds += (words[i] ^ words[i + 1]) >> RANK_SHIFT != 0
        # C4.5 charges the bits that it takes to name the threshold.
        found.merit = _snap(best - math.log2(thresholds) * node.weight / node.size, node)


# ---- Subsets of a category's levels
#
# Each search writes the branch of every group to ``plan[BRANCH]``, and returns the gain.


@subkernel
def _run_length(words: Indices) -> int:
    """How many words share the first one's rank."""
    length = 1
    for step in (64, 1):
        while (
            length + step <= len(words) and (words[length + step - 1] ^ words[0]) >> RANK_SHIFT == 0
        ):
            length += step
    return length


@subkernel
def _tabulate(rows: Rows, node: Any, scratch: Scratch, words: Indices) -> int:
    """Sum the target within each level that is present, and return how many there are."""
    count, plain = 0, len(rows.weights) == 0 and len(rows.values) == 0
    while len(words):
        sums, end = scratch.table[count * node.width : (count + 1) * node.width], _run_length(words)
        run, words = words[:end], words[end:]
        for k in range(len(sums)):
            sums[k] = 0.0
        weight = size = 0.0
        if plain and node.width == 2:  # a count of equal labels, which is vectorised
            label, alike = run[0] & LABEL_MASK, 0
            for i in range(len(run)):
                alike += run[i] & LABEL_MASK == label
            sums[scratch.place[label]], sums[1 - scratch.place[label]] = alike, len(run) - alike
            weight = size = float(len(run))
        else:
            moment = 0.0
            for word in run:
                amount = _amount(rows.weights, word)
                weight, size = weight + amount, size + _amount(rows.repeats, word)
                if len(rows.values):
                    moment += amount * (rows.values[_row(word)] - node.mean)
                else:
                    sums[np.uint32(scratch.place[word & LABEL_MASK])] += amount
            sums[0] += moment
        scratch.groups[WEIGHT, count], scratch.groups[SIZE, count] = weight, size
        count += 1
    return count


@subkernel
def _allowed(settings: Settings, node: Any, weight: float, size: float) -> bool:
    """Whether both sides of a two-way split are large enough."""
    lighter = weight if 2 * weight < node.weight else node.weight - weight
    big = settings.min_leaf <= size <= node.size - settings.min_leaf
    return big and lighter >= settings.min_leaf_weight and lighter > node.weight * _LEAST_SHARE


@subkernel
def _move(node: Any, scratch: Scratch, group: int, sign: float) -> None:
    """Add a group to the left side, or take it away."""
    for k in range(node.width):
        scratch.sums[LEFT, k] += sign * scratch.table[group * node.width + k]


@subkernel
def _sort(order: Indices, keys: Floats) -> None:
    """Shell's sort of ``0 .. len(order) - 1`` by key. Kernels cannot allocate, as NumPy's would."""
    gap = len(order)
    for i in range(len(order)):
        order[i] = i
    while gap > 1:
        gap = 1 if gap < 12 else (gap * 5 - 1) // 11
        for i in range(gap, len(order)):
            item, at = order[i], i
            while at >= gap and keys[order[at - gap]] > keys[item]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = item


@subkernel
def _best_in_order(
    settings: Settings, node: Any, scratch: Scratch, xlogx: Floats, count: int, k: int, best: float
) -> tuple[float, bool]:
    """Sort the groups by their share of class k (or their mean), and try each cut in that order.

    For two classes and for regression the best subset is such a cut (Breiman and others, 1984),
    unless the limits on leaf size rule it out: the second result says whether they did.
    """
    groups, order = scratch.groups, scratch.plan[ORDER][:count]
    for group in range(count):
        groups[KEY, group] = scratch.table[group * node.width + k] / groups[WEIGHT, group]
    _sort(order, groups[KEY])
    for other in range(node.width):
        scratch.sums[LEFT, other] = 0.0
    weight, size, cut, ruled_out = 0.0, 0.0, 0, _NONE
    for i in range(count - 1):
        _move(node, scratch, order[i], 1.0)
        weight, size = weight + groups[WEIGHT, order[i]], size + groups[SIZE, order[i]]
        gain = _snap(_gain(settings.criterion, node, scratch.sums, weight, xlogx), node)
        if gain > best and _allowed(settings, node, weight, size):
            best, cut = gain, i + 1
        elif gain > ruled_out:
            ruled_out = gain
    for i in range(count if cut else 0):
        scratch.plan[BRANCH, order[i]] = i >= cut
    return best, ruled_out > best


@subkernel
def _subset_sums(sums: Floats, items: Floats, first: int, step: int, count: int) -> None:
    """``sums[subset]`` for every subset of the items, by doubling the list once per item."""
    sums[0] = 0.0
    for i in range(count):
        without, within, item = sums[: 1 << i], sums[1 << i :], items[first + i * step]
        for subset in range(len(without)):
            within[subset] = without[subset] + item


@subkernel
def _best_subset(
    settings: Settings, node: Any, scratch: Scratch, xlogx: Floats, count: int
) -> float:
    """Try every subset. The last group stays on the right, since a mirrored split is the same."""
    n_subsets, criterion, total = 1 << (count - 1), settings.criterion, node.weight
    weights, sizes = scratch.subsets[WEIGHT][:n_subsets], scratch.subsets[SIZE]
    sums, scores = scratch.subsets[SUM], scratch.subsets[SCORE]
    _subset_sums(weights, scratch.groups[WEIGHT], 0, 1, count - 1)
    _subset_sums(sizes, scratch.groups[SIZE], 0, 1, count - 1)
    for s in range(n_subsets):
        scores[s] = 0.0
    for k in range(node.width if criterion != ERROR else 0):
        _subset_sums(sums, scratch.table, k, node.width, count - 1)
        in_class = scratch.sums[TOTAL, k]
        if criterion == ENTROPY:
            for s in range(n_subsets):
                scores[s] += _xlogx(sums[s], xlogx) + _xlogx(in_class - sums[s], xlogx)
        else:
            for s in range(n_subsets):
                excess = sums[s] - weights[s] * (in_class / total)
                scores[s] += excess * excess
    before = _purity(criterion, scratch.sums[TOTAL][: node.width], total, xlogx)
    best, chosen = _NONE, 0
    for s in range(1, n_subsets):
        if criterion == ENTROPY:
            gain = (
                scores[s] - _xlogx(weights[s], xlogx) - _xlogx(total - weights[s], xlogx) - before
            )
        elif criterion == ERROR:
            for k in range(node.width):
                scratch.sums[LEFT, k] = 0.0
            for group in range(count - 1):
                _move(node, scratch, group, float(s >> group & 1))
            gain = _gain(criterion, node, scratch.sums, weights[s], xlogx)
        else:
            gain = scores[s] * total / (weights[s] * (total - weights[s]))
        if (
            gain > best
            and _snap(gain, node) > best
            and _allowed(settings, node, weights[s], sizes[s])
        ):
            best, chosen = _snap(gain, node), s
    for group in range(count):
        scratch.plan[BRANCH, group] = 1 - (chosen >> group & 1)
    return best


@subkernel
def _improve_subset(
    settings: Settings, node: Any, scratch: Scratch, xlogx: Floats, count: int, best: float
) -> float:
    """Move one group at a time to the other side, for as long as that raises the gain."""
    groups, branch = scratch.groups, scratch.plan[BRANCH]
    weight, size, before = 0.0, 0.0, _NONE
    for k in range(node.width):
        scratch.sums[LEFT, k] = 0.0
    for group in range(count):
        if branch[group] == 0:
            _move(node, scratch, group, 1.0)
            weight, size = weight + groups[WEIGHT, group], size + groups[SIZE, group]
    while best > before:
        before = best
        for group in range(count):
            sign = 2.0 * branch[group] - 1
            new_weight, new_size = (
                weight + sign * groups[WEIGHT, group],
                size + sign * groups[SIZE, group],
            )
            if _allowed(settings, node, new_weight, new_size):
                _move(node, scratch, group, sign)
                gain = _snap(_gain(settings.criterion, node, scratch.sums, new_weight, xlogx), node)
                if gain > best:
                    best, weight, size, branch[group] = (
                        gain,
                        new_weight,
                        new_size,
                        1 - branch[group],
                    )
                else:
                    _move(node, scratch, group, -sign)
    return best


@subkernel
def _gain_of_all(criterion: int, node: Any, scratch: Scratch, xlogx: Floats, count: int) -> float:
    """The gain of giving every group its own branch, which no coarser split can pass."""
    gain = -_purity(criterion, scratch.sums[TOTAL][: node.width], node.weight, xlogx)
    for group in range(count):
        sums = scratch.table[group * node.width : (group + 1) * node.width]
        gain += _purity(criterion, sums, scratch.groups[WEIGHT, group], xlogx)
    return gain


@subkernel
def _branch_per_level(
    settings: Settings, node: Any, scratch: Scratch, xlogx: Floats, count: int
) -> float:
    """A multiway split. Groups too small for a leaf share one branch, or join the lightest."""
    groups, branch = scratch.groups, scratch.plan[BRANCH]
    branches, lightest, weight, size = 0, -1, 0.0, 0.0
    gain = -_purity(settings.criterion, scratch.sums[TOTAL][: node.width], node.weight, xlogx)
    for k in range(node.width):
        scratch.sums[LEFT, k] = 0.0
    for group in range(count):
        if (
            groups[SIZE, group] < settings.min_leaf
            or groups[WEIGHT, group] < settings.min_leaf_weight
        ):
            _move(node, scratch, group, 1.0)
            weight, size, branch[group] = (
                weight + groups[WEIGHT, group],
                size + groups[SIZE, group],
                -1,
            )
        else:
            branch[group] = 0
            if lightest < 0 or groups[WEIGHT, group] < groups[WEIGHT, lightest]:
                lightest = group
    if (
        size > 0
        and lightest >= 0
        and (size < settings.min_leaf or weight < settings.min_leaf_weight)
    ):
        _move(node, scratch, lightest, 1.0)
        weight, branch[lightest] = weight + groups[WEIGHT, lightest], -1
    for group in range(count):
        if branch[group] == 0:
            sums = scratch.table[group * node.width : (group + 1) * node.width]
            gain += _purity(settings.criterion, sums, groups[WEIGHT, group], xlogx)
            branch[group] = branches
            branches += 1
    for group in range(count):
        branch[group] = branches if branch[group] < 0 else branch[group]
    if size > 0:
        gain += _purity(settings.criterion, scratch.sums[LEFT][: node.width], weight, xlogx)
    return _snap(gain, node) if branches + (size > 0) > 1 else _NONE


@subkernel
def _beyond_chance(node: Any, scratch: Scratch, xlogx: Floats, count: int) -> float:
    """The share of a category's gain that its number of levels does not explain.

    Dealing n rows at random into g groups removes (g − 1) / (n − 1) of the Gini impurity or squared
    error on average. Two standard deviations are added to that.
    """
    impurity = node.impurity
    if node.width > 1:
        impurity = node.weight - _purity(
            GINI, scratch.sums[TOTAL][: node.width], node.weight, xlogx
        )
    chance = impurity * (count - 1 + 2 * math.sqrt(2 * (count - 1))) / (node.size - 1)
    between = _gain_of_all(GINI, node, scratch, xlogx, count)
    return 1 - chance / between if between > chance else 0.0


@subkernel
def _best_grouping(
    rows: Rows, settings: Settings, node: Any, scratch: Scratch, j: int, best: float, found: Any
) -> None:
    """Split a category's levels. ``found.cut`` is the number of branches."""
    words, xlogx = rows.words[j][node.start : node.end], rows.xlogx
    count = _tabulate(rows, node, scratch, words)
    credit = _beyond_chance(node, scratch, xlogx, count) if rows.many_levels[j] else 1.0
    if _snap(credit * _gain_of_all(settings.criterion, node, scratch, xlogx, count), node) < best:
        return
    gain, exhaustive = _NONE, node.width > 2
    if settings.multiway and count <= MOST_BRANCHES:
        gain, exhaustive = _branch_per_level(settings, node, scratch, xlogx, count), False
    elif node.width <= 2:
        gain, exhaustive = _best_in_order(
            settings, node, scratch, xlogx, count, node.width - 1, gain
        )
    if exhaustive and count <= EXACT_GROUPS:
        gain = _best_subset(settings, node, scratch, xlogx, count)
    elif exhaustive:
        for k in range(0, node.width if node.width > 2 else 0, 1 + node.width // 33):
            gain, _ = _best_in_order(settings, node, scratch, xlogx, count, k, gain)
        if gain > _NONE:
            gain = _improve_subset(settings, node, scratch, xlogx, count, gain)
    if gain == _NONE:
        return
    branch, branch_weights, branches, heaviest = scratch.plan[BRANCH], scratch.groups[KEY], 0, 0
    for group in range(count):
        branch_weights[group] = 0.0
    for group in range(count):
        branch_weights[branch[group]] += scratch.groups[WEIGHT, group]
        branches = branch[group] + 1 if branch[group] >= branches else branches
    found.spread = _xlogx(node.weight, xlogx) if settings.choice == BY_GAIN_RATIO else 0.0
    for b in range(branches):
        found.spread -= (
            _xlogx(branch_weights[b], xlogx) if settings.choice == BY_GAIN_RATIO else 0.0
        )
        heaviest = b if branch_weights[b] > branch_weights[heaviest] else heaviest
    has_missing = words[len(words) - 1] >> RANK_SHIFT == MISSING_RANK
    found.missing_branch = branch[count - 1] if has_missing else heaviest
    found.gain, found.merit, found.cut = gain, _snap(gain * credit, node), branches


# ---- One node


@subkernel
def _scramble(key: int, salt: int) -> int:
    """A repeatable random number, so that a random choice does not depend on the threads."""
    for _ in range(3):
        key = ((key ^ (key >> 15)) * 1103515245 + salt * 40503 + 12345) & 0x7FFFFFFF
    return key


@subkernel
def _search(
    rows: Rows, settings: Settings, node: Any, scratch: Scratch, found: Any, first: int, step: int
) -> None:
    """Find the best split of columns ``first``, ``first + step``, ..."""
    splittable, best = _open(rows, settings, node, scratch), _NONE
    for j in range(first, len(found), step):
        words = rows.words[j][node.start : node.end]
        found[j].gain = found[j].merit = _NONE
        if not splittable or (words[0] ^ words[len(words) - 1]) >> RANK_SHIFT == 0:
            continue
        if rows.n_levels[j]:
            _best_grouping(rows, settings, node, scratch, j, best, found[j])
        else:
            _best_threshold(rows, settings, node, scratch, words, best, found[j])
        if settings.choice == BY_GAIN and found[j].merit > best:
            best = found[j].merit


@subkernel
def _choose(settings: Settings, node: Any, found: Any) -> None:
    """Pick the node's column: by gain, by gain ratio among above-average gains, or at random."""
    mean_merit, useful, best = 0.0, 0, _NONE
    for j in range(len(found) if settings.choice == BY_GAIN_RATIO else 0):
        if found[j].merit > 0:
            mean_merit, useful = mean_merit + found[j].merit, useful + 1
    for j in range(len(found)):
        score, slack = found[j].merit, node.impurity * _GRAIN
        if score == _NONE or found[j].gain + slack < settings.min_gain:
            continue
        if settings.choice == AT_RANDOM:
            score = float(_scramble(node.key, j))
        elif useful:
            above_average = score + slack >= mean_merit / useful
            score = np.rint(score / found[j].spread / _GRAIN / 100) if above_average else _NONE
        if score > best:
            best, node.feature, node.gain = score, j, found[j].gain
            node.cut, node.missing_branch = found[j].cut, found[j].missing_branch


@subkernel
def _make_children(
    rows: Rows,
    settings: Settings,
    nodes: Any,
    index: int,
    n_nodes: int,
    scratch: Scratch,
    found: Any,
) -> None:
    """Append the children of an open node, and note the branch of each of its rows."""
    node = nodes[index]
    words, category = (
        rows.words[node.feature][node.start : node.end],
        rows.n_levels[node.feature] > 0,
    )
    if category:
        _best_grouping(rows, settings, node, scratch, node.feature + 0, _NONE, found[0])
    else:
        node.row_below, node.row_above = _row(words[node.cut - 1]), _row(words[node.cut])
    node.first_child, node.n_children = n_nodes, node.cut if category else 2
    counts, group = scratch.plan[ORDER], 0
    for b in range(node.n_children):
        counts[b] = 0
    for i in range(len(words)):
        if category:
            group += i > 0 and (words[i] ^ words[i - 1]) >> RANK_SHIFT != 0
            b = scratch.plan[BRANCH, group]
        else:
            b = (
                node.missing_branch
                if words[i] >> RANK_SHIFT == MISSING_RANK
                else int(i >= node.cut)
            )
        rows.branch[_row(words[i])] = b
        counts[b] += 1
    at = node.start
    for b in range(node.n_children):
        child = nodes[n_nodes + b]
        child.start, child.end, child.depth = at, at + counts[b], node.depth + 1
        child.key, child.source = _scramble(node.key, -1 - b), node.feature
        child.feature, child.n_children = -1, 0
        at += counts[b]


@subkernel
def _worth_opening(rows: Rows, settings: Settings, node: Any) -> bool:
    enough = node.end - node.start >= (2 if len(rows.repeats) else settings.min_split)
    return enough and node.depth < settings.max_depth


@subkernel
def _partition(
    rows: Rows, settings: Settings, nodes: Any, index: int, scratch: Scratch, first: int, step: int
) -> None:
    """Move each child's rows together, in order. Columns that no search will read are left."""
    node, branch, spare, cursor = nodes[index], rows.branch, scratch.spare, scratch.plan[ORDER]
    searched = False
    for b in range(node.n_children):
        searched |= _worth_opening(rows, settings, nodes[node.first_child + b])
    for j in range(first, len(rows.words), step):
        words = rows.words[j][node.start : node.end]
        varies = (words[0] ^ words[len(words) - 1]) >> RANK_SHIFT != 0
        if not (searched and varies) and j != node.feature:
            continue
        left = right = np.uint64(0)
        if node.n_children == 2:
            for word in words:  # both stores always happen, so there is no branch to mispredict
                side = np.uint64(branch[_row(word)])
                words[left] = spare[right] = word
                left, right = left + (side ^ np.uint64(1)), right + side
        else:
            for b in range(node.n_children):
                cursor[b] = nodes[node.first_child + b].start - node.start
            for word in words:
                spare[np.uint64(cursor[branch[_row(word)]])] = word
                cursor[branch[_row(word)]] += 1
        rest = words[np.int64(left) :]
        for i in range(len(rest)):
            rest[i] = spare[i]


SEARCH, CHOOSE, BRANCH_OUT, PARTITION, FINISH = range(5)


@kernel()
def advance(
    stage: int, rows: Rows, settings: Settings, nodes: Any, index: int, n_nodes: int,
    scratch: Scratch, found: Any, first: int, step: int,
) -> int:  # fmt: skip
    """Take a node through one stage, or with FINISH grow its whole subtree. Returns ``n_nodes``.

    SEARCH and PARTITION cover columns ``first``, ``first + step``, ..., so threads can share them.
    """
    whole = stage == FINISH
    while index >= 0:
        node = nodes[index]
        if stage == SEARCH or (whole and _worth_opening(rows, settings, node)):
            _search(rows, settings, node, scratch, found, first, step)
        if stage == CHOOSE or (whole and _worth_opening(rows, settings, node)):
            _choose(settings, node, found)
        if stage == BRANCH_OUT:
            _open(rows, settings, node, scratch)
        if stage == BRANCH_OUT or (whole and node.feature >= 0):
            _make_children(rows, settings, nodes, index, n_nodes, scratch, found)
            n_nodes += node.n_children
        if stage == PARTITION or (whole and node.feature >= 0):
            _partition(rows, settings, nodes, index, scratch, first, step)
        index = index + 1 if whole and index + 1 < n_nodes else -1
    return n_nodes
