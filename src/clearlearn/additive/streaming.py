"""Refitting an additive model's tables to a stream, from histograms of each bin's slopes.

The sample's model supplies the terms, their bins and a prior for their values. Newton steps then
minimise the loss of all rows plus a ridge on each table's change. A pass gives the exact gradient
and each cell's curvature; how cells overlap is taken from the sample.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from clearlearn.additive.boosting import curvature_of
from clearlearn.additive.model import AdditiveModel
from clearlearn.additive.pairs import without_margins
from clearlearn.additive.terms import Axis
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.binning import search
from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.optimize.losses import half_squared_error, negative_log_likelihood

_STEPS = 2
_DOUBT = 0.2  # the share of the sample's overlaps that is not trusted

Grids = list[tuple[Axis, ...]]


class _Histograms(NamedTuple):
    """Over all the cells of all terms. The last cell is the intercept's, and holds every row."""

    loss: float
    noise: Floats  # per output: the sum of squared slopes
    weights: Floats
    slopes: Floats  # outputs × cells
    curvatures: Floats


def refitted(model: AdditiveModel, stream: Stream, frozen: set[int]) -> AdditiveModel:
    """The curves of the ``frozen`` features keep their shape."""
    grids = [term.axes for term in model.terms]
    tables = [term.values.reshape(len(model.intercept), -1) for term in model.terms]
    prior = np.hstack([*tables, model.intercept[:, None]])
    ends = np.cumsum([0, *(table.shape[1] for table in tables), 1])
    values, seen = prior, _Histograms(*stream.summed(partial(_histograms, grids, ends, prior)))
    free = np.repeat([*(axes[0].feature not in frozen for axes in grids), True], np.diff(ends))
    ridge, step = (
        _ridges(seen, model, ends),
        partial(_newton_step, stream.sample, grids, ends, prior),
    )
    best = seen.loss
    for _ in range(_STEPS):
        gradient = (seen.slopes + ridge * (values - prior)) * free
        trial = values - step(gradient, seen.curvatures * free, ridge)
        found = _Histograms(*stream.summed(partial(_histograms, grids, ends, trial)))
        cost = found.loss + np.sum(ridge * (trial - prior) ** 2) / 2
        if not cost < best:
            break
        values, seen, best = trial, found, cost
    return _with_values(model, values, seen.weights / seen.weights[-1], ends)


def _cells(grids: Grids, ends: Indices, rows: Training) -> Indices:
    """Terms × rows."""
    cells = np.zeros((len(grids) + 1, len(rows)), np.int64)
    for own, axes in zip(cells, grids, strict=False):
        for axis in axes:
            own *= axis.n_bins
            own += axis.bins_of(rows.data.matrix, search)
    return cells + ends[:-1, None]


def _derivatives(values: Floats, cells: Indices, rows: Training) -> tuple[Floats, ...]:
    """Each row's weight, and its weighted loss, slopes and curvatures."""
    loss = negative_log_likelihood if rows.n_classes else half_squared_error
    losses, slopes = loss(sum(values.take(own, axis=1) for own in cells), rows.y)  # type: ignore[arg-type]
    weights = rows.weights_or_ones
    curvatures = np.array([curvature_of(own, rows.n_classes) for own in slopes])
    return weights, losses * weights, slopes * weights, curvatures * weights


def _histograms(grids: Grids, ends: Indices, values: Floats, rows: Training) -> _Histograms:
    cells = _cells(grids, ends, rows)
    weights, losses, slopes, curvatures = _derivatives(values, cells, rows)

    def by_cell(per_row: Floats) -> Floats:
        spans = zip(cells, ends, ends[1:], strict=False)
        return np.hstack([np.bincount(own - a, per_row, b - a) for own, a, b in spans])

    sums = (np.array(list(map(by_cell, part))) for part in (slopes, curvatures))
    noise = (slopes**2 / (1 if rows.repeats is None else rows.repeats)).sum(axis=1)
    return _Histograms(float(losses.sum()), noise, by_cell(weights), *sums)


def _ridges(seen: _Histograms, model: AdditiveModel, ends: Indices) -> Floats:
    """For each term, noise over the variance of its errors: empirical Bayes, by moments.

    A pair's cells also show the errors of its columns' curves, which are not its own.
    """
    noise, slopes = (seen.noise / seen.curvatures[:, -1])[:, None], seen.slopes.copy()
    for term, start, end in zip(model.terms, ends, ends[1:], strict=False):
        if len(term.axes) == 2:
            sums = (
                part[:, start:end].reshape(term.values.shape) for part in (slopes, seen.curvatures)
            )
            slopes[:, start:end] = without_margins(*sums).reshape(len(slopes), -1)
    excess = np.where(seen.weights > 0, slopes**2 / seen.curvatures.clip(1e-300) - noise, 0)
    variances = np.add.reduceat(excess, ends[:-1], axis=1) / seen.curvatures[:, -1:]
    ridges = np.minimum(noise / variances.clip(1e-150), 1e6 * seen.curvatures[:, -1:])
    return np.repeat(ridges.clip(1e-6), np.diff(ends), axis=1)


def _newton_step(
    sample: Training, grids: Grids, ends: Indices, values: Floats,
    gradient: Floats, curvatures: Floats, ridge: Floats,
) -> Floats:  # fmt: skip
    """By the sample's Hessian, with its diagonal scaled to that of all rows."""
    cells = _cells(grids, ends, sample)
    starts = np.arange(0, cells.size + 1, len(cells))
    members = csr_array((np.ones(cells.size), cells.T.ravel(), starts), (len(sample), ends[-1]))
    per_row = _derivatives(values, cells, sample)[3]
    return np.array(list(map(partial(_solve, members), per_row, gradient, curvatures, ridge)))


def _solve(members: Any, h: Floats, gradient: Floats, whole: Floats, ridge: Floats) -> Floats:
    sampled = members.T @ h
    trusted = np.where(sampled > 0, (1 - _DOUBT) * whole, 0)
    scale, rest = np.sqrt(trusted / sampled.clip(1e-300)), whole - trusted + ridge
    shape = (len(whole), len(whole))
    hessian = LinearOperator(
        shape, lambda v: scale * (members.T @ (h * (members @ (scale * v)))) + rest * v
    )
    rough = LinearOperator(shape, lambda v: v / (whole + ridge))
    return cg(hessian, gradient, rtol=1e-2, maxiter=30, M=rough)[0]


def _with_values(
    model: AdditiveModel, values: Floats, shares: Floats, ends: Indices
) -> AdditiveModel:
    """Each term is centred again. A missing value that no row had stays at 0."""
    values = values - values.mean(axis=0) if len(values) > 1 else values
    intercept, terms = values[:, -1].copy(), []
    for term, start, end in zip(model.terms, ends, ends[1:], strict=False):
        table, share = values[:, start:end], shares[start:end]
        intercept += table @ share
        table = np.where((table == 0) & (share == 0), 0, table - (table @ share)[:, None])
        table, share = table.reshape(term.values.shape), share.reshape(term.shares.shape)
        terms.append(replace(term, values=table, shares=share))
    terms.sort(key=lambda term: -round(term.importance, 12))
    return replace(model, intercept=intercept, terms=tuple(terms))
