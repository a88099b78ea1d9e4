"""The rows that boosting sees, and which of them each of its side-by-side fits holds out."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from clearlearn.additive.grids import Column
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import tuning_splits

_ENOUGH_HELD_OUT = 12_000  # rows
_ENOUGH_CELLS = 1e7  # held-out rows × columns × outputs
_MOST_FOLDS = 10
_FEWEST_ROWS = 15
_BY_CHANCE = 0.1  # copies that a row would have if columns were independent
_FEW_DISTINCT, _MANY_COPIES = 100, 5


@dataclass(frozen=True, eq=False)
class Sample:
    """``train`` and ``test`` are fits × rows: the copies of a row on that side of a fit."""

    columns: list[Column]
    y: np.ndarray
    copies: Floats
    importance: Floats  # of one copy. The mean over all copies is 1.
    train: Floats
    test: Floats
    voters: slice  # the fits whose mean is the model
    judged: bool  # False where there are too few rows to hold any out, so that both sides have all

    @cached_property
    def weights(self) -> Floats:
        return self.copies * self.importance

    @cached_property
    def n_rows(self) -> float:
        return float(self.copies.sum())


def sample_of(training: Training, columns: list[Column], cv: Any, seed: int) -> Sample:
    """Small tables use every fold and average them. Large ones use few, and a fit of all rows."""
    y, ones = training.y, np.ones(len(training))
    weights = ones if training.weights is None else training.weights
    copies = ones if training.repeats is None else training.repeats
    cv = _MOST_FOLDS if isinstance(cv, str) and cv == "loo" else cv
    dealt = isinstance(cv, Integral) and int(cv) >= 2 and training.groups is None
    splits = [] if dealt else list(tuning_splits(cv, training, seed))
    judged = True
    if splits:
        splits.sort(key=lambda split: -copies[split[0]].sum())
        sides: Any = ([np.bincount(rows, minlength=len(y)) * copies for rows in s] for s in splits)
    else:
        kept, kind, natural = _distinct_rows(columns, y, copies, seed)
        weights, copies = (np.bincount(kind, w).astype(np.float64) for w in (weights, copies))
        copies = copies if natural else np.ones(len(kept))
        columns, y = [replace(c, bins=c.bins.take(kept)) for c in columns], y[kept]
        tests = _deal(copies, min(int(cv), _MOST_FOLDS) if dealt else 5)
        judged = bool(copies.sum() >= _FEWEST_ROWS)
        sides = [[copies - test, test] for test in tests] if judged else [[copies, copies]]
    width = len(columns) * max(1, training.n_classes - 1)
    train, test = _first_few(sides, min(_ENOUGH_HELD_OUT, _ENOUGH_CELLS / max(1, width)))
    uses, voters = sum(train) / copies, slice(None)
    if np.ptp(uses) > 0 or not uses.any():
        train, test, voters = [*train, copies], [*test, 0 * copies], slice(-1, None)
    importance = weights / weights.sum() * copies.sum() / copies
    return Sample(columns, y, copies, importance, np.array(train), np.array(test), voters, judged)


def _first_few(sides: Any, enough: float) -> tuple[list[Floats], list[Floats]]:
    """Folds that hold out enough rows. A last fold costs no more than a fit of all rows would."""
    folds, taken, held_out = islice(sides, _MOST_FOLDS), [], 0.0
    for train, test in folds:
        taken.append((train, test))
        held_out += test.sum()
        if held_out >= enough:
            break
    rest = list(islice(folds, 2))
    taken += rest if len(rest) == 1 else []
    return [train for train, _ in taken], [test for _, test in taken]


def _distinct_rows(
    columns: list[Column], y: np.ndarray, copies: Floats, seed: int
) -> tuple[Indices, Indices, bool]:
    """One row of each kind, each row's kind, and whether repeats are separate observations.

    Kinds are in order of their target, and then shuffled by a hash, so that neither the order of
    rows nor writing a weight as repeats can change the folds. A copy of a training row would
    flatter any fit, so copies count as one weightier row unless chance explains them.
    """
    random, keys = np.random.default_rng(seed), np.zeros(len(y), np.uint64)
    chance = 1.0
    for column in columns:
        keys += random.integers(2**64, size=column.axis.n_bins, dtype=np.uint64).take(column.bins)
        chance *= np.square(column.weights / column.weights.sum()).sum()
    patterns, pattern = np.unique(keys, return_inverse=True)
    value = np.unique(y, return_inverse=True)[1]
    kinds, kind = np.unique(value * len(patterns) + pattern, return_inverse=True)
    kept = np.empty(len(kinds), np.int64)
    kept[kind] = np.arange(len(y))
    chance *= np.square(np.bincount(value, copies) / copies.sum()).sum()
    natural = (
        len(kinds) * chance > _BY_CHANCE
        or len(patterns) < (1 - _BY_CHANCE) * len(kinds) < _ENOUGH_HELD_OUT
        or len(kinds) < min(_FEW_DISTINCT, copies.sum() / _MANY_COPIES)
    )
    return kept, kind, bool(natural)


def _deal(copies: Floats, n_folds: int) -> list[Floats]:
    """Deal the copies out like cards: how many of each row's go to each fold."""
    ends = np.append(0, np.cumsum(copies))
    return [np.diff(np.floor((ends + k) / n_folds)) for k in range(n_folds)]
