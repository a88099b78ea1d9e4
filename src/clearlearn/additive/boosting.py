"""Cyclic boosting of lookup tables, run side by side on each fold and stopped by held-out loss."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from clearlearn.additive import steps
from clearlearn.additive.grids import Grid, cells_of, shape_of
from clearlearn.additive.samples import Sample
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.optimize.losses import half_squared_error, negative_log_likelihood

MOST_ROUNDS = 300
PATIENCE = 4
TOLERANCE = 2e-4  # of the held-out loss, per round

_UNJUDGED_ROUNDS = 20
_FIRST_RATE, _GROWTH, _TOP_RATE = 0.05, 1.2, 0.5
_MOMENTUM, _PLAIN_ROUNDS = 0.9, 8
_FLOOR = 0.02  # of the loss with no terms: stands in for the loss of a near-perfect fit
_ROWS_PER_REPEAT, _MOST_REPEATS = 2000, 6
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

    def loss(self, scores: Floats) -> tuple[Floats, Floats]:
        loss = negative_log_likelihood if self.n_classes else half_squared_error
        return loss(scores, self.sample.y)

    def held_out(self, fit: int, scores: Floats) -> float:
        return float(self.loss(scores)[0] * self.sample.importance @ self.sample.test[fit])

    def curvature(self, slopes: Floats) -> Floats:
        return curvature_of(slopes, self.n_classes)


def curvature_of(slopes: Floats, n_classes: int) -> Floats:
    """Of one output. Classes move at once, each blind to the rest, so theirs is overstated."""
    if not n_classes:
        return np.ones(len(slopes))
    chance = np.abs(slopes)
    return np.maximum(chance * (1 - chance), 1e-6) * (1 if n_classes == 2 else 1.5)


@dataclass(frozen=True, eq=False)
class Tables:
    """Some terms, with every fit's values for them: fits × outputs × all their cells."""

    problem: Problem
    grids: tuple[Grid, ...]
    values: Floats
    loss: float  # on the held-out rows

    @cached_property
    def spans(self) -> list[slice]:
        ends = [0, *accumulate(int(np.prod(shape_of(grid))) for grid in self.grids)]
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def cells(self) -> np.ndarray:
        return np.array([cells_of(grid) for grid in self.grids])

    @cached_property
    def model(self) -> Floats:
        """Outputs × cells."""
        return self.values[self.problem.sample.voters].mean(axis=0)

    def scores(self, fits: slice) -> Floats:
        """Outputs × rows, by the mean of these fits."""
        values, start = self.values[fits].mean(axis=0), self.problem.starts[fits].mean(axis=0)
        scores = np.repeat(start[:, None], len(self.problem.sample.y), axis=1)
        for span, cells in zip(self.spans, self.cells, strict=True):
            if values[:, span].any():
                scores += values[:, span].take(cells, axis=1)
        return scores

    def with_terms(self, grids: list[Grid]) -> "Tables":
        size = sum(int(np.prod(shape_of(grid))) for grid in grids)
        values = np.pad(self.values, ((0, 0), (0, 0), (0, size)))
        return Tables(self.problem, (*self.grids, *grids), values, self.loss)


def boost(tables: Tables) -> Tables:
    """Go on from these tables until the held-out loss stops falling, and keep the best round."""
    problem, plan = tables.problem, _plan(tables)
    work = tables.cells.size * problem.n_outputs
    with using_threads(1 if work < _WORTH_THREADS else None):
        fits = parallel_map(lambda k: _Fit(tables, plan, k), range(len(tables.values)))
        best, lows = tables.values, [sum(fit.loss for fit in fits)]
        # Many columns overlap, so that the first of them would take all of a longer step.
        rate = float(np.clip(1 / len(tables.grids), _FIRST_RATE / 5, _FIRST_RATE))
        for done in range(MOST_ROUNDS if problem.sample.judged else _UNJUDGED_ROUNDS):
            momentum = _MOMENTUM * max(0, 1 - _PLAIN_ROUNDS / (done + 1))
            loss = sum(parallel_map(lambda fit: fit.advance(rate, momentum), fits))  # noqa: B023
            if loss < lows[-1]:
                best = np.array([fit.values for fit in fits])
            lows.append(min(loss, lows[-1]))
            rate = min(rate * _GROWTH, _TOP_RATE)
            enough = PATIENCE * TOLERANCE * (lows[-1] + problem.floor)
            if len(lows) > PATIENCE and lows[-PATIENCE - 1] - lows[-1] <= enough:
                break
    return Tables(problem, tables.grids, best, lows[-1])


class _Fit:
    """The tables of one fold, and the scores that they give to every row."""

    def __init__(self, tables: Tables, plan: tuple[Indices, Floats], k: int) -> None:
        self.tables, self.plan, self.problem = tables, plan, tables.problem
        sample, layout = self.problem.sample, plan[0]
        self.train, self.test = sample.importance * (sample.train[k], sample.test[k])
        self.values, self.scores = tables.values[k].copy(), tables.scores(slice(k, k + 1))
        self.before = self.values.copy(), self.scores.copy()
        room = ((layout[:, steps.ROWS] + 1) * (layout[:, steps.COLUMNS] + 1)).max()
        self.room = np.zeros((steps.N_WORK, room)), np.zeros((steps.MOST_BOXES, 4), np.int64)
        self._measure()

    def advance(self, rate: float, momentum: float) -> float:
        """One round, carried on by Nesterov's momentum. Returns the held-out loss."""
        problem, cells = self.problem, self.tables.cells
        for slopes, scores, values in zip(self.slopes, self.scores, self.values, strict=True):
            h = problem.curvature(slopes)
            z = -slopes / h
            h *= self.train
            noise = noise_of(slopes * self.train, slopes * problem.sample.importance, h)
            scores += z
            pace = steps.Pace(rate, noise, problem.ridge)
            steps.boost_round(cells, *self.plan, z, h, values, pace, *self.room)
            scores -= z
        for now, before in zip((self.values, self.scores), self.before, strict=True):
            push = now - before
            before[:] = now
            push *= momentum
            now += push
        if problem.directions:
            self._keep_monotone()
        self._measure()
        return self.loss

    def _measure(self) -> None:
        losses, self.slopes = self.problem.loss(self.scores)
        self.loss = float(losses @ self.test)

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


def _plan(tables: Tables) -> tuple[Indices, Floats]:
    """The kernel's view of the terms. Where rows far outnumber cells, a pass buys several steps."""
    layout, places, first = [], [], 0
    for grid, span in zip(tables.grids, tables.spans, strict=True):
        rows, columns, *_ = (*shape_of(grid), 1)
        kind = steps.PAIR if len(grid) == 2 else int(grid[0].axis.is_category)
        affordable = tables.problem.sample.n_rows / _ROWS_PER_REPEAT / max(1, rows * columns / 256)
        repeats = int(min(max(affordable, 1), _MOST_REPEATS))
        layout.append((kind, span.start, rows, columns, first, repeats))
        places += [column.places for column in grid]
        first += sum(shape_of(grid))
    return np.array(layout, np.int64), np.hstack(places)
