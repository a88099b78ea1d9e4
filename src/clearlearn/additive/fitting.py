"""Fitting an additive model: the curves, then pairs while they help, then dropping idle terms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearlearn.additive.boosting import Problem, Tables, boost
from clearlearn.additive.grids import Column, cells_of, shape_of
from clearlearn.additive.model import AdditiveModel
from clearlearn.additive.pairs import PairSearch
from clearlearn.additive.samples import sample_of
from clearlearn.additive.terms import MISSING, Term
from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.training import Training

_FIRST_PAIRS = 4
_WORTH_PAIRS, _WORTH_TERMS = 1e-3, 5e-5  # of the held-out loss
_PRICE = 4  # of a term, in units of luck
_SLIGHT = 0.01  # of the variance of all terms
_WIDE, _BINS_IF_WIDE = 1000, 32  # columns × outputs
_WORTH_THREADS = 5000  # rows


@dataclass(frozen=True)
class Settings:
    most_pairs: int
    most_bins: int
    directions: dict[int, int]
    cv: Any
    seed: int


def fit(training: Training, settings: Settings) -> AdditiveModel:
    refuse_infinite(training.data)
    with one_blas_thread():
        columns = _columns(training, settings.most_bins)
        sample = sample_of(training, columns, settings.cv, settings.seed)
        shift, scale = (0.0, 1.0) if training.n_classes else _centre(sample.y, sample.weights)
        if not training.n_classes:
            sample = replace(sample, y=(sample.y - shift) / scale)
        problem = Problem(sample, training.n_classes, settings.directions)
        tables = Tables.blank(problem)
        if columns:
            tables = boost(tables.with_terms([(column,) for column in sample.columns]))
            tables = _with_pairs(tables, settings.most_pairs if sample.judged else 0)
        intercept, terms = _finished(tables)
    terms = [replace(term, values=term.values * scale).in_column_order() for term in terms]
    schema, target = training.data.schema, training.target
    return AdditiveModel(schema, target, intercept * scale + shift, tuple(terms))


def _columns(training: Training, most_bins: int) -> list[Column]:
    features = range(len(training.data.schema.features))
    if len(features) * max(1, training.n_classes - 1) > _WIDE:
        most_bins = min(most_bins, _BINS_IF_WIDE)
    with using_threads(1 if len(training) < _WORTH_THREADS else None):
        columns = parallel_map(lambda j: Column.of(training, j, most_bins), features)
    # Terms take turns, so their order matters. It is set by what they hold, not where they stand.
    weights, names = training.weights_or_ones, training.data.schema.features
    shares = weights / weights.sum()
    shift, scale = _centre(training.y, weights)
    pulls = (training.y - shift) / scale * shares

    def rank(column: Column) -> tuple[float, str]:
        trend = column.places[1].take(column.bins) @ pulls
        return -round(abs(float(trend)), 9), names[column.axis.feature].name

    return sorted((column for column in columns if column.varies), key=rank)


def _centre(y: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, safe from overflow."""
    shares = weights / weights.sum()
    mean = y[0] + (y - y[0]) @ shares
    reach = np.abs(y - mean).max() or 1.0
    return float(mean), float(reach * np.sqrt(((y - mean) / reach) ** 2 @ shares) or 1.0)


def _with_pairs(tables: Tables, most: int) -> Tables:
    """Add pairs in doubling batches, until a batch does not pay for itself on held-out rows."""
    if not most:
        return tables
    search, batch = PairSearch(tables), _FIRST_PAIRS
    while most and (pairs := search.take(tables, min(batch, most))):
        larger = boost(tables.with_terms(pairs))
        # The search saw the held-out rows too, so each pair owes what chance alone would gain.
        price = _WORTH_PAIRS * (tables.loss + tables.problem.floor) + len(pairs) * _luck(tables)
        if larger.loss > tables.loss - price:
            break
        tables, most, batch = larger, most - len(pairs), 2 * batch
    return tables


def _luck(tables: Tables) -> float:
    """About what fitting one more number to noise takes off the held-out rows' loss."""
    problem, sample = tables.problem, tables.problem.sample
    held_out = sample.test.sum()
    variance = 1.0 if problem.n_classes else 2 * tables.loss / held_out
    return float(variance / 2 * min(1, held_out / sample.n_rows))


def _finished(tables: Tables) -> tuple[Floats, list[Term]]:
    """The intercept and the centred terms that are worth keeping, most important first."""
    problem, sample = tables.problem, tables.problem.sample
    intercept, terms = problem.starts[sample.voters].mean(axis=0), []
    for grid, span in zip(tables.grids, tables.spans, strict=True):
        values, shape, cells = tables.model[:, span], shape_of(grid), cells_of(grid)
        values = values - values.mean(axis=0) if len(values) > 1 else values
        shares = np.bincount(cells, sample.weights, values.shape[1]) / sample.n_rows
        intercept += values @ shares
        values = (values - (values @ shares)[:, None]).reshape(-1, *shape)
        for a, column in enumerate(grid):
            if not column.weights[MISSING]:
                values.swapaxes(0, a + 1)[MISSING] = 0
        terms.append(Term(tuple(column.axis for column in grid), values, shares.reshape(shape)))
    order = sorted(range(len(terms)), key=lambda t: round(terms[t].importance, 12))
    idle = _count_idle(tables, order, terms) if terms else 0
    return intercept, [terms[t] for t in reversed(order[idle:])]


def _count_idle(tables: Tables, order: list[int], terms: list[Term]) -> int:
    """How many of the weakest terms to drop: each must earn its price in held-out loss.

    On a small table that loss is too noisy to be the only judge, so together they must be slight.
    """
    problem = tables.problem
    if problem.blank_loss - tables.loss <= _luck(tables) * problem.sample.judged:
        return len(order)
    variances = np.cumsum([terms[t].importance ** 2 for t in order])
    order = order[: np.count_nonzero(variances <= _SLIGHT * variances[-1])]

    def losses_without(k: int) -> list[Any]:
        rows, y, weights = problem.held_out_rows[k]
        scores = tables.scores[k].take(rows, axis=1)
        losses = [problem.loss(scores, y)[0] @ weights]
        for t in order:
            values = tables.values[k, :, tables.spans[t]]
            centred = values - (values @ terms[t].shares.ravel())[:, None]
            scores -= centred.take(cells_of(tables.grids[t]).take(rows), axis=1)
            losses.append(problem.loss(scores, y)[0] @ weights)
        return losses

    with using_threads(1 if len(problem.sample.y) < _WORTH_THREADS else None):
        tested = np.flatnonzero(problem.sample.test.any(axis=1)).tolist()
        losses = np.sum(parallel_map(losses_without, tested), axis=0)
    price = _PRICE * _luck(tables) + _WORTH_TERMS * (tables.loss + problem.floor)
    return int(np.argmin(losses - price * np.arange(len(losses))))
