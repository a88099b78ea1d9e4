"""Cyclic boosting of lookup tables, run side by side on each fold and stopped by held-out loss."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from clearlearn.additive import steps
from clearlearn.additive.grids import Grid, cells_of, shape_of
from clearlearn.additive.samples import Sample
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.optimize.losses import (
    Loss,
    half_squared_error,
    negative_log_likelihood,
    probabilities,
)

MOST_ROUNDS = 300
PATIENCE = 4
TOLERANCE = 2e-4  # of the held-out loss, per round

_UNJUDGED_ROUNDS = 20
_FIRST_RATE, _GROWTH, _TOP_RATE = 0.05, 1.2, 0.5
_LATER_RATE = 0.15  # to start at, once the curves are fitted
_MOMENTUM, _PLAIN_ROUNDS = 0.9, 8
_FLOOR = 0.02  # of the loss with no terms: stands in for the loss of a near-perfect fit
_ROWS_PER_REPEAT, _MOST_REPEATS = 2000, 6
_PAIR_REACH = 4  # standard deviations, past which a product of two trends would go wild
_FEWEST_VISITS, _SHARE_VISITED = 48, 1 / 8  # terms in a round
_WORTH_THREADS = 40_000  # rows × terms × outputs


@dataclass(frozen=True, eq=False)
class Problem:
    """What is fitted. A regression target is standardised."""

    sample: Sample
    n_classes: int
    directions: dict[int, int]  # of the monotone features

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def ridge(self) -> float:
        """Curvature added to every denominator: one row's, or two rows' at even odds."""
        return 0.5 if self.n_classes else 1.0

    @cached_property
    def starts(self) -> Floats:
        """Fits × outputs: the best constant scores."""
        y, weights = self.sample.y, self.sample.train * self.sample.importance
        if not self.n_classes:
            return (weights @ y / weights.sum(axis=1).clip(1e-300))[:, None]
        logs = np.log([np.bincount(y, own, self.n_classes) + 0.1 for own in weights])
        return np.diff(logs) if self.n_classes == 2 else logs - logs.mean(axis=1, keepdims=True)

    @cached_property
    def blank_loss(self) -> float:
        """The held-out loss with no terms."""
        blank = np.zeros(len(self.sample.y))
        losses = (self.held_out(k, start[:, None] + blank) for k, start in enumerate(self.starts))
        return sum(losses)

    @property
    def floor(self) -> float:
        return _FLOOR * self.blank_loss

    @cached_property
    def held_out_rows(self) -> list[tuple[Indices, np.ndarray, Floats]]:
        """For each fit: the rows, their targets and their weights."""
        sample, held = self.sample, map(np.flatnonzero, self.sample.test)
        weights = sample.test * sample.importance
        return [(rows, sample.y[rows], own[rows]) for rows, own in zip(held, weights, strict=True)]

    @cached_property
    def truth(self) -> np.ndarray:
        """Outputs × rows: the value, or whether the row is of each output's class."""
        y = self.sample.y
        return y == np.arange(self.n_classes)[-self.n_outputs :, None] if self.n_classes else y

    @property
    def loss(self) -> Loss:
        return negative_log_likelihood if self.n_classes else half_squared_error

    def held_out(self, fit: int, scores: Floats) -> float:
        rows, y, weights = self.held_out_rows[fit]
        return float(self.loss(scores.take(rows, axis=1), y)[0] @ weights)

    def slopes(self, scores: Floats) -> Floats:
        """The loss's derivative by each score."""
        return (probabilities(scores)[-len(scores) :] if self.n_classes else scores) - self.truth


def curvature_of(slopes: Floats, n_classes: int) -> Floats:
    """Of one output. Classes move at once, each blind to the rest, so theirs is overstated."""
    if not n_classes:
        return np.ones(len(slopes))
    chance = np.abs(slopes)
    return np.maximum(chance * (1 - chance), 1e-6) * (1 if n_classes == 2 else 1.5)


@dataclass(frozen=True, eq=False)
class Tables:
    """Some terms, with every fit's values for them."""

    problem: Problem
    grids: tuple[Grid, ...]
    values: Floats  # fits × outputs × the cells of all terms
    scores: Floats  # fits × outputs × rows
    loss: float  # on the held-out rows

    @classmethod
    def blank(cls, problem: Problem) -> "Tables":
        starts = problem.starts[:, :, None]
        scores = starts.repeat(len(problem.sample.y), axis=2)
        return cls(problem, (), starts[:, :, :0], scores, problem.blank_loss)

    @cached_property
    def spans(self) -> list[slice]:
        ends = [0, *accumulate(math.prod(shape_of(grid)) for grid in self.grids)]
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def model(self) -> Floats:
        """Outputs × cells."""
        return self.values[self.problem.sample.voters].mean(axis=0)

    def with_terms(self, grids: list[Grid]) -> "Tables":
        size = sum(math.prod(shape_of(grid)) for grid in grids)
        values = np.pad(self.values, ((0, 0), (0, 0), (0, size)))
        return replace(self, grids=(*self.grids, *grids), values=values)


def boost(tables: Tables) -> Tables:
    """Go on from these tables until the held-out loss stops falling, and keep the best round."""
    problem, terms = tables.problem, _packed(tables)
    with using_threads(1 if terms.cells.size * problem.n_outputs < _WORTH_THREADS else None):
        fits = [_Fit(tables, terms, k) for k in range(len(tables.values))]
        values, scores, lows = tables.values.copy(), tables.scores.copy(), [tables.loss]
        # Many columns overlap, so that the first of them would take all of a longer step.
        rate = float(np.clip(1 / len(tables.grids), _FIRST_RATE / 5, _FIRST_RATE))
        rate = max(rate, _LATER_RATE) if tables.values.any() else rate
        for done in range(MOST_ROUNDS if problem.sample.judged else _UNJUDGED_ROUNDS):
            momentum = _MOMENTUM * max(0, 1 - _PLAIN_ROUNDS / (done + 1))
            loss = sum(parallel_map(partial(_Fit.advance, rate=rate, momentum=momentum), fits))
            if loss < lows[-1]:
                for k, fit in enumerate(fits):
                    values[k], scores[k] = fit.values, fit.scores
            lows.append(min(loss, lows[-1]))
            rate = min(rate * _GROWTH, _TOP_RATE)
            enough = PATIENCE * TOLERANCE * (lows[-1] + problem.floor)
            if len(lows) > PATIENCE and lows[-PATIENCE - 1] - lows[-1] <= enough:
                break
    return Tables(problem, tables.grids, values, scores, lows[-1])


class _Fit:
    """The tables of one fold, and the scores that they give to every row."""

    def __init__(self, tables: Tables, terms: steps.Terms, k: int) -> None:
        self.tables, self.terms, self.problem, self.k = tables, terms, tables.problem, k
        self.train = self.problem.sample.importance * self.problem.sample.train[k]
        self.values, self.scores = tables.values[k].copy(), tables.scores[k].copy()
        self.before = self.values.copy(), self.scores.copy()
        self.room = steps.room_for(terms)
        self.gains = np.full((len(self.values), len(tables.grids)), np.inf)
        self.claims = np.zeros_like(self.gains)

    def advance(self, rate: float, momentum: float) -> float:
        """One round, carried on by Nesterov's momentum. Returns the held-out loss."""
        problem, importance = self.problem, self.problem.sample.importance
        for output, slopes in enumerate(problem.slopes(self.scores)):
            h = curvature_of(slopes, problem.n_classes)
            z = slopes / -h
            h *= self.train
            noise = noise_of(slopes * self.train, slopes * importance, h)
            self.scores[output] += z
            steps.boost_round(
                self.terms, self._turns(output), z, h, self.values[output], self.gains[output],
                steps.Pace(rate, noise, problem.ridge), *self.room,
            )  # fmt: skip
            self.scores[output] -= z
        for now, before in zip((self.values, self.scores), self.before, strict=True):
            push = now - before
            before[:] = now
            push *= momentum
            now += push
        if problem.directions:
            self._keep_monotone()
        return problem.held_out(self.k, self.scores)

    def _turns(self, output: int) -> Indices:
        """The terms that take a step. Of many, each goes about as often as its last step gained."""
        claims = self.claims[output]
        visits = max(_FEWEST_VISITS, int(len(claims) * _SHARE_VISITED))
        if len(claims) <= visits:
            return np.arange(len(claims))
        claims += self.gains[output].round(6) + 1
        turns = np.sort(np.argsort(-claims, stable=True)[: max(visits, np.isinf(claims).sum())])
        claims[turns] = 0
        return turns

    def _keep_monotone(self) -> None:
        from scipy.optimize import isotonic_regression

        for (column, *_), span in zip(self.tables.grids, self.tables.spans, strict=True):
            if direction := self.problem.directions.get(column.axis.feature):
                curve = self.values[0, span][1:]
                weights = column.weights[1:] / column.weights.sum() + 1e-15
                nearest = isotonic_regression(curve, weights=weights, increasing=direction > 0).x
                self.scores[0] += np.append(0, nearest - curve).take(column.bins)
                curve[:] = nearest


def noise_of(slopes_of_all_copies: Floats, slopes_of_one: Floats, curvatures: Floats) -> float:
    """The variance of a sum of slopes, per unit of its curvature."""
    return float(slopes_of_all_copies @ slopes_of_one / (curvatures.sum() + 1e-300)) + 1e-12


def _packed(tables: Tables) -> steps.Terms:
    """The kernel's view of the terms. Where rows far outnumber cells, a pass buys several steps."""
    layout, places, first = [], [], 0
    for grid, span in zip(tables.grids, tables.spans, strict=True):
        rows, columns, *_ = (*shape_of(grid), 1)
        kind = steps.PAIR if len(grid) == 2 else int(grid[0].axis.is_category)
        affordable = tables.problem.sample.n_rows / _ROWS_PER_REPEAT / max(1, rows * columns / 256)
        repeats = int(min(max(affordable, 1), _MOST_REPEATS))
        layout.append((kind, span.start, rows, columns, first, repeats))
        for own in (column.places for column in grid):
            places.append(own.clip(-_PAIR_REACH, _PAIR_REACH) if kind == steps.PAIR else own)
        first += sum(shape_of(grid))
    cells = np.array([cells_of(grid) for grid in tables.grids])
    return steps.Terms(cells, np.array(layout, np.int64), np.hstack(places))
