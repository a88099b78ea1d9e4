"""Columns that restate the target: by their values, by their gaps, or as the parts of a sum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import quoted
from clearlearn.core.schema import Encoded
from clearlearn.core.words import telling_words
from clearlearn.study.checks.names import names_a_time, words_of
from clearlearn.study.checks.sums import MOST_PARTS, parts_of_sum
from clearlearn.study.checks.task import Task

_FEW_ROWS, _MOST_ROWS, _MOST_CELLS = 1_000, 50_000, 5_000_000
_RESTATED = 0.975  # the share of the baseline's errors that a column must remove by itself
_SAME_ORDER = 0.9995  # a squared rank correlation
_SPACINGS = 4  # a cut seldom falls in a gap of more than this many usual ones
_USUAL = 0.1  # the share of rows from which one value of a quantity is like a class


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    how: str


def find_leaks(data: Encoded, task: Task) -> list[Leak]:
    """Large tables are judged on a sample."""
    rows = _sample(task, max(2000, min(_MOST_ROWS, _MOST_CELLS // data.matrix.shape[1])))
    sample, y, features = data[rows], task.y[rows], data.schema.features
    matrix = sample.matrix
    # Among many columns, a match must be that much less likely to arise by chance.
    surprise = np.log(len(features)) + 5
    classes = y if task.classify else _usual_or_not(y)
    leaks, innocent = {}, []
    for j, feature in enumerate(features):
        x, ordered = matrix[:, j], not feature.levels
        if _gaps_tell(np.isnan(x), classes, surprise):
            leaks[feature.column] = "tells the target by which of its cells are empty"
        elif feature.kind == "text":
            counts = sample.words[:, data.schema.texts[j]]
            if task.classify and (named := _naming_words(counts, y, surprise)):
                words = quoted(feature.levels[word] for word in named)
                leaks[feature.column] = f"restates the target by whether it says {words}"
        elif (
            _tells_class(x, y, ordered, surprise)
            if task.classify
            else _tells_value(x, y, ordered) and not _is_the_calendar(feature.column, x)
        ):
            leaks[feature.column] = "restates the target"
        elif ordered and not feature.part:
            innocent.append(j)
    found = [Leak((column,), how) for column, how in leaks.items()]
    if task.classify and (flags := _class_flags(matrix[:, innocent], y, surprise)):
        found.append(Leak(tuple(features[innocent[i]].column for i in flags), "each mark a class"))
        innocent = [j for i, j in enumerate(innocent) if i not in flags]
    # Numbered classes are seldom a total, so few rows are spent on finding out.
    few = slice(None, None, 1 + len(y) // _FEW_ROWS if task.classify else 1)
    amounts = _amounts(task, y[few])
    while amounts is not None and (parts := parts_of_sum(matrix[few, innocent], amounts)):
        found.append(
            Leak(tuple(features[innocent[i]].column for i in parts), "add up to the target")
        )
        innocent = [j for i, j in enumerate(innocent) if i not in parts]
    return found


def describe(leaks: list[Leak]) -> str:
    shown = "; ".join(f"{quoted(leak.columns, MOST_PARTS)} {leak.how}" for leak in leaks[:5])
    return shown if len(leaks) <= 5 else f"{shown}; and {len(leaks) - 5} more"


def _sample(task: Task, size: int) -> Indices:
    """A rare class keeps enough of its rows."""
    share = np.full(len(task.y), size / len(task.y))
    if task.classify:
        share = np.maximum(
            share, (size / 10 / len(task.target.labels) / np.bincount(task.y))[task.y]
        )
    return np.flatnonzero(np.random.default_rng(0).random(len(share)) < share)


def _amounts(task: Task, y: np.ndarray) -> np.ndarray | None:
    """The target as numbers, if it is any. A total of a few points is taken for classes."""
    labels = task.target.labels
    if not labels:
        return y
    numbers = len(labels) > 2 and not any(isinstance(label, str) for label in labels)
    return np.array(labels, dtype=np.float64)[y] if numbers else None


def _is_the_calendar(name: str, x: Floats) -> bool:
    """A series that only ever grows follows its year or date, but is not restated by it."""
    plain = names_a_time(name) and len(words_of(name)) == 1
    return plain and bool((np.diff(x) >= 0).all() or (np.diff(x) <= 0).all())


def _class_flags(matrix: Floats, y: Indices, surprise: float) -> list[int]:
    """The target as indicator columns. One flag is not that: all birds have feathers."""
    totals, marked = np.bincount(y), {}
    if len(totals) < 3 or _log_choose(len(y), totals.max()) < surprise:
        return []
    for j, flag in enumerate((matrix > matrix.min(axis=0)).T):
        if np.array_equal(flag, y == y[flag.argmax()]):
            marked[j] = y[flag.argmax()]
    return list(marked) if len(set(marked.values())) >= len(totals) - 1 else []


def _usual_or_not(y: Floats) -> Indices:
    """For an amount that is often 0, say, whether it is."""
    values, counts = np.unique(y, return_counts=True)
    return ((y == values[counts.argmax()]) & (counts.max() >= _USUAL * len(y))).astype(np.int64)


def _gaps_tell(empty: np.ndarray, classes: Indices, surprise: float) -> bool:
    """Whether the filled cells, or the empty ones, lie in one class and cover much of it."""
    if empty.all() or not empty.any():
        return False
    totals = np.bincount(classes)
    for side in (empty, ~empty):
        counts = np.bincount(classes[side], minlength=len(totals))
        k, size = counts.argmax(), counts.sum()
        pure = size - counts[k] <= 0.01 * size * (1 - totals[k] / len(classes))
        unlikely = (
            _log_choose(len(classes), counts[k]) - _log_choose(totals[k], counts[k]) > surprise
        )
        if pure and unlikely and counts[k] >= (0.2 if side is not empty else 0.5) * totals[k]:
            return True
    return False


def _log_choose(n: int, k: int) -> float:
    return float(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _tells_class(x: Floats, y: Indices, ordered: bool, surprise: float) -> bool:
    """Whether a short list of values, or of ranges, gives nearly every row's class.

    Beyond the rows that it gets wrong, the list is charged an error for each entry that it could
    only have got right by memorising: a level with one row, or a range more than one per class.
    Gaps are set aside if there are few, since a copy of the target may be incomplete.
    """
    known = ~np.isnan(x)
    if 0.5 < known.mean() < 1:
        x, y = x[known], y[known]
    totals = np.bincount(y)
    value = np.unique(x, return_inverse=True)[1]
    pairs, counts = np.unique(value * len(totals) + y, return_counts=True)
    order = np.lexsort((counts, pairs // len(totals)))
    last = np.append(np.diff(pairs[order] // len(totals)) > 0, True)
    right, usual = counts[order][last], (pairs % len(totals))[order][last]
    memorised = np.sum(right == 1) if len(right) > len(totals) else 0
    if ordered and len(right) > 2 * len(totals):
        memorised = max(0, np.count_nonzero(np.diff(usual)) + 1 - len(totals))
    arrangements = gammaln(len(y) + 1) - gammaln(totals + 1).sum()
    choices = (len(totals) if ordered else len(right)) * np.log(len(totals))
    errors = len(y) - right.sum() + memorised
    return bool(
        errors <= (1 - _RESTATED) * (len(y) - totals.max())
        and arrangements - choices > surprise - 2
    )


def _naming_words(counts: Any, y: Indices, surprise: float) -> list[int]:
    """The most telling words, one for each class but one, if they alone give nearly every class."""
    words = telling_words(counts, y, min(MOST_PARTS, len(np.unique(y)) - 1))
    pattern = counts[:, words].sign() @ 2.0 ** np.arange(len(words))
    found = len(words) and _tells_class(pattern, y, False, surprise + np.log(counts.shape[1]))
    return words.tolist() if found else []


def _tells_value(x: Floats, y: Floats, ordered: bool) -> bool:
    """Whether a column ranks the rows as the target does, or is the target cut into bands."""
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    if len(x) < max(12, len(known) / 5) or not np.ptp(x) or not np.ptp(y):
        return False
    order = np.argsort(y)
    x, y = x[order], y[order]
    edges, distinct = np.flatnonzero(np.diff(x)), len(np.unique(x))
    if len(edges) + 1 == distinct <= len(x) / 5:
        return _are_cuts(y, edges)
    return ordered and np.corrcoef(_ranks(x), _ranks(y))[0, 1] ** 2 >= _SAME_ORDER


def _are_cuts(y: Floats, edges: Indices) -> bool:
    """Whether bands of sorted values adjoin, or are one value each. Wide gaps are a real effect."""
    bands, gaps = np.split(y, edges + 1), np.diff(y)[edges]
    widths, sizes = np.array([np.ptp(band) for band in bands]), np.array(list(map(len, bands)))
    if len(bands) > 3 and not widths.any():
        return True
    usual = np.maximum(widths / 10, _SPACINGS * widths / sizes)
    narrow = np.maximum(np.maximum(usual[1:], usual[:-1]), 1.01 * np.diff(np.unique(y)).min())
    return bool(np.mean(gaps <= narrow) >= 0.5)


def _ranks(values: Floats) -> Floats:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[position]
