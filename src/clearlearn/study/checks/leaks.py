"""Columns that give the target away: by their values, by their gaps, or as parts of a formula."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import quoted
from clearlearn.core.schema import Encoded
from clearlearn.core.words import telling_words
from clearlearn.study.checks import names
from clearlearn.study.checks.formulas import MOST_PARTS, factors_of_product, parts_of_sum
from clearlearn.study.checks.restating import (
    errors_removed,
    gaps_give_class,
    log_choose,
    order_shared,
    rank_fit,
)
from clearlearn.study.checks.task import Task

_FEW_ROWS, _MOST_ROWS, _MOST_CELLS = 1_000, 50_000, 2_000_000
_USUAL = 0.1  # the share of rows from which one value of a quantity is like a class

# From the first of each pair a column is a leak. From the second it is one only on more evidence.
_ERRORS_REMOVED, _ORDER_SHARED = (0.975, 0.85), (0.9995, 0.95)
_NOISE_OF_A_COPY = 0.02  # of the target's variance
_FEWEST_TO_SUSPECT = 50  # rows


@dataclass(frozen=True)
class Leak:
    """One that is not ``certain`` may be an honest and very good predictor."""

    columns: tuple[str, ...]
    how: str
    certain: bool = True


def find_leaks(data: Encoded, task: Task) -> list[Leak]:
    """Large tables are judged on a sample."""
    rows = _sample(task, max(2000, min(_MOST_ROWS, _MOST_CELLS // data.matrix.shape[1])))
    search, features = _Search(data[rows], task.y[rows], task), data.schema.features
    alone = [leak for j in range(len(features)) if (leak := search.alone(j))]
    certain = {leak.columns[0]: leak for leak in alone if leak.certain}
    numbers = [j for j, f in enumerate(features) if not (f.levels or f.part or f.column in certain)]
    found = [*certain.values(), *search.together(numbers)]
    taken = {column for leak in found for column in leak.columns}
    strong = {leak.columns: leak for leak in alone if leak.columns[0] not in taken}
    # Where several columns are that good, the problem is an easy one.
    return found + list(strong.values()) if len(strong) == 1 else found


def describe(leaks: list[Leak]) -> str:
    shown = "; ".join(f"{quoted(leak.columns, MOST_PARTS)} {leak.how}" for leak in leaks[:5])
    return shown if len(leaks) <= 5 else f"{shown}; and {len(leaks) - 5} more"


@dataclass(frozen=True, eq=False)
class _Search:
    """A sample of the rows, in the table's order."""

    data: Encoded
    y: np.ndarray
    task: Task

    def alone(self, j: int) -> Leak | None:
        """How one feature gives the target away, if it does."""
        feature, x = self.data.schema.features[j], self.data.matrix[:, j]
        column, ordered = feature.column, not feature.levels
        if gaps_give_class(np.isnan(x), self._classes, self._surprise):
            return Leak((column,), "tells the target by which of its cells are empty")
        if feature.kind == "text":
            words = self._naming_words(j) if self.task.classify else ""
            return Leak((column,), f"restates the target by saying {words}") if words else None
        if self.task.classify:
            share, limits = errors_removed(x, self.y, ordered, self._surprise), _ERRORS_REMOVED
        else:
            order, limits = self._order, _ORDER_SHARED
            share = order_shared(x[order], self.y[order], ordered)
        if share < limits[1] or (not self.task.classify and self._merely_trends(column, x)):
            return None
        if share >= limits[0]:
            return Leak((column,), "restates the target")
        if len(x) < _FEWEST_TO_SUSPECT:
            return None
        if names.names_the_target(column, self.task.target.name):
            return Leak((column,), "nearly restates the target, and is named after it")
        if not self.task.classify and self._is_noisy_copy(column, x):
            return Leak((column,), "is the target with a little noise")
        return Leak((column,), "nearly gives the target by itself", certain=False)

    def together(self, numbers: list[int]) -> list[Leak]:
        """The sets of these features that give the target away. None is in two sets."""
        found, features = [], self.data.schema.features
        for how, search in (
            ("each mark a class", self._class_flags),
            ("add up to the target", partial(self._formula, parts_of_sum)),
            ("multiply or divide to give the target", partial(self._formula, factors_of_product)),
        ):
            while parts := search(numbers):
                found.append(Leak(tuple(features[numbers[i]].column for i in parts), how))
                numbers = [j for i, j in enumerate(numbers) if i not in parts]
        return found

    @cached_property
    def _surprise(self) -> float:
        """Among many columns, a match must be that much less likely to arise by chance."""
        return float(np.log(self.data.matrix.shape[1]) + 5)

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.y)

    @cached_property
    def _classes(self) -> Indices:
        """For an amount that is often 0, say, the classes are whether it is."""
        if self.task.classify:
            return self.y
        values, counts = np.unique(self.y, return_counts=True)
        usual = (self.y == values[counts.argmax()]) & (counts.max() >= _USUAL * len(self.y))
        return usual.astype(np.int64)

    def _merely_trends(self, column: str, x: Floats) -> bool:
        """A series that only ever grows ranks the rows as its year does, and as any other such.

        What restates it must also bend where it bends.
        """
        if names.names_a_time(column) and len(names.words_of(column)) == 1:
            return _is_sorted(x)
        features, matrix = self.data.schema.features, self.data.matrix
        times = (j for j, f in enumerate(features) if f.part or names.names_a_time(f.column))
        if not any(_is_sorted(matrix[:, j]) for j in times) or len(np.unique(x)) < len(x) / 5:
            return False
        trend = rank_fit(np.arange(len(x), dtype=float), self.y)
        return trend >= _ORDER_SHARED[1] and rank_fit(np.diff(x, 2), np.diff(self.y, 2)) < 0.25

    def _is_noisy_copy(self, column: str, x: Floats) -> bool:
        """In a series that moves slowly, an honest earlier value is as close as a copy."""
        noise = np.nanmean((x - self.y) ** 2)
        slow = np.median(np.diff(self.y) ** 2) < _NOISE_OF_A_COPY * self.y.var()
        in_sequence = slow and np.diff(self.y).min() < 0 < np.diff(self.y).max()
        earlier = in_sequence or names.names_an_earlier(column, self.task.target.name)
        return bool(noise <= _NOISE_OF_A_COPY * self.y.var() and not earlier)

    def _naming_words(self, j: int) -> str:
        """The most telling words, one for each class but one, if they alone give the class."""
        counts = self.data.words[:, self.data.schema.texts[j]]
        words = telling_words(counts, self.y, min(MOST_PARTS, len(np.unique(self.y)) - 1))
        pattern = counts[:, words].sign() @ 2.0 ** np.arange(len(words))
        surprise = self._surprise + np.log(counts.shape[1])
        if errors_removed(pattern, self.y, False, surprise) < _ERRORS_REMOVED[0]:
            return ""
        return quoted(self.data.schema.features[j].levels[word] for word in words)

    def _formula(
        self, search: Callable[[Floats, Floats], list[int]], numbers: list[int]
    ) -> list[int]:
        """A total of a few points is taken for classes. That is rare, so few rows are searched."""
        labels, matrix, y = self.task.target.labels, self.data.matrix, self.y
        if not labels:
            return search(matrix[:, numbers], y)
        if len(labels) == 2 or isinstance(labels[0], str):
            return []
        few = slice(None, None, 1 + len(y) // _FEW_ROWS)
        return search(matrix[few, numbers], np.array(labels, np.float64)[y[few]])

    def _class_flags(self, numbers: list[int]) -> list[int]:
        """The target as indicator columns. One flag is not that: all birds have feathers."""
        if len(self.task.target.labels) < 3:
            return []
        matrix, y, totals, marked = self.data.matrix[:, numbers], self.y, np.bincount(self.y), {}
        if log_choose(len(y), totals.max()) < self._surprise:
            return []
        for j, flag in enumerate((matrix > matrix.min(axis=0)).T):
            if np.array_equal(flag, y == y[flag.argmax()]):
                marked[j] = y[flag.argmax()]
        return list(marked) if len(set(marked.values())) >= len(totals) - 1 else []


def _sample(task: Task, size: int) -> Indices:
    """A rare class keeps enough of its rows."""
    share = np.full(len(task.y), size / len(task.y))
    if task.classify:
        share = np.maximum(
            share, (size / 10 / len(task.target.labels) / np.bincount(task.y))[task.y]
        )
    return np.flatnonzero(np.random.default_rng(0).random(len(share)) < share)


def _is_sorted(x: Floats) -> bool:
    steps = np.diff(x)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
