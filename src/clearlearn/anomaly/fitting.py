"""Learning what is usual from rows that may hold anomalies.

A density fitted to every row would learn the anomalies too. So the loneliest tenth of the rows is
set aside, a mixture is fitted to the rest, and the rows that it does not flag return.
"""

from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from clearlearn.anomaly.entries import coarseness
from clearlearn.anomaly.landmarks import learn_landmarks
from clearlearn.anomaly.margins import Margins, own_margins, with_shared_unit
from clearlearn.anomaly.model import AnomalyModel
from clearlearn.anomaly.rules import learn_rules
from clearlearn.anomaly.sample import Shuffled
from clearlearn.anomaly.sparse import learn_sparse, mostly_zeros
from clearlearn.anomaly.tally import Tally
from clearlearn.anomaly.usual import Surveyed, Usual, combined, cuts
from clearlearn.cluster.cloud import Cloud, measured, spread_out
from clearlearn.cluster.em import Fit, Problem, rough_mixture
from clearlearn.cluster.scaling import fenced
from clearlearn.cluster.space import level_counts
from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target

FALSE_ALARMS = 0.02  # expected in a whole table of usual rows
_MOST_CELLS, _MOST_ENTRIES = 1_000_000, 200_000  # to learn from, in dense rows and in sparse ones
_CHOOSING_ROWS, _CHOOSING_CELLS = 1_500, 150_000  # to choose the number of components by
_SET_ASIDE, _REFITS = 0.1, 2
_WIDEST_FULL = 200  # past so many numbers, correlations are not modelled
_SIZES, _WIDE_SIZES = (1, 2, 3, 4, 6, 8, 12), (1, 2, 4, 8, 12)
_LEAST_VARIANCE, _QUIET_COLUMN = 0.01, 0.2  # of a column's own variance, and of a shared one

Scales = tuple[Floats, Floats]  # each measure's offset, and its slope


@one_blas_thread()
def fit_detector(
    data: Encoded, weights: Floats | None, random: np.random.Generator, share: float | None = None
) -> AnomalyModel:
    """``weights`` count rows. With a ``share``, that many of the rows are flagged."""
    _refuse_unusable(data)
    counts, weights = level_counts(data.schema), np.ones(len(data)) if weights is None else weights
    threshold = float(np.log(weights.sum() / FALSE_ALARMS))
    shuffled = Shuffled(data.matrix, weights)
    rows = Encoded(data.schema, shuffled.sample(_MOST_CELLS / len(counts)))
    if len(counts) > _WIDEST_FULL and not counts.any() and mostly_zeros(rows.matrix):
        usual, scales = _sparse_usual(shuffled, rows.matrix)
    else:
        usual, scales = _dense_usual(rows.dense() if rows.is_sparse else rows, threshold, random)
    rules = learn_rules(data.matrix, weights, counts)
    model = AnomalyModel(data.schema, Target(), usual, *scales, rules, threshold, threshold)
    return model if share is None else _flagging(model, data.matrix, weights, share)


def _refuse_unusable(data: Encoded) -> None:
    """Infinity, and numbers too large to square, whether or not the sample would hold them."""
    if data.is_sparse:
        gate.refuse_infinite(data)
        ends = np.zeros((2, data.matrix.shape[1]))  # two dense rows that span each column
        np.maximum.at(ends[1], data.matrix.indices, np.abs(data.matrix.data))
        data = replace(data, matrix=ends)
    measured(data, None)


def _dense_usual(
    rows: Encoded, threshold: float, random: np.random.Generator
) -> tuple[Usual, Scales]:
    cloud, matrix = measured(rows, None), rows.matrix
    jobs: list[Any] = [
        partial(_margins_fences_and_ridge, cloud, level_counts(rows.schema) == 0),
        partial(learn_landmarks, rows.schema, cloud, random),
    ]
    (margins, fences, ridge), landmarks = parallel_map(call, jobs)
    parts = parallel_map(lambda block: Surveyed.of(margins, landmarks, matrix[block]), cuts(matrix))
    points = np.concatenate([part.points for part in parts])
    points.clip(*fences, out=points)
    full = 2 * _varying(margins) < len(points) and len(ridge) <= _WIDEST_FULL
    core = Cloud.of(points[_core(np.concatenate([part.loneliness for part in parts]), cloud.width)])
    problem = Problem(rows.schema, core, full, ridge, scaled=True)
    fit = rough_mixture(problem, _sizes(len(core), _varying(margins), full), random)
    usual = Usual(margins, landmarks, fit.mixture)
    return _refitted(usual, parts, points, problem, fit, threshold)


def _refitted(
    usual: Usual,
    parts: list[Surveyed],
    points: Floats,
    problem: Problem,
    fit: Fit,
    threshold: float,
) -> tuple[Usual, Scales]:
    """Fit the mixture again to all the ``points`` that it does not flag."""
    one_step_is_exact = len(fit.mixture.weights) == 1 and not np.isnan(points).any()
    measures, kept = np.hstack(parallel_map(usual.completed, parts)), np.empty(0)
    for _ in range(_REFITS):
        scores = combined(measures, *_tail_scales(measures))
        before, kept = kept, (scores <= max(threshold, np.median(scores))).astype(np.float64)
        if np.array_equal(before, kept):
            break
        returned = replace(problem.cloud, matrix=points, weights=kept)
        fit = problem.em(fit, 1 if one_step_is_exact else 2, 0, returned)
        usual = replace(usual, mixture=fit.mixture)
        measures = np.hstack(parallel_map(usual.completed, parts))
    return usual, _tail_scales(measures)


def _sizes(n_rows: int, width: int, full: bool) -> list[int]:
    """The numbers of components to try. A full covariance needs two rows for each number."""
    sizes = _SIZES if width <= _WIDEST_FULL else _WIDE_SIZES
    return [k for k in sizes if k == 1 or not full or 2 * k * width < n_rows]


def _core(loneliness: Floats, width: int) -> Indices:
    """Enough of the rows that are not lonely to choose a mixture by."""
    rows = np.flatnonzero(loneliness <= np.quantile(loneliness, 1 - _SET_ASIDE))
    return rows[spread_out(len(rows), min(_CHOOSING_ROWS, max(300, _CHOOSING_CELLS // width)))]


def _margins_fences_and_ridge(rows: Cloud, is_number: Mask) -> tuple[Margins, Floats, Floats]:
    """The fences bound each warped column, and the ridge is added to each variance."""
    tally = Tally.of_columns(rows.matrix.T if is_number.all() else rows.matrix.T[is_number])
    margins, alike = with_shared_unit(own_margins(tally), tally)
    n, points = len(rows), margins.warped_tally(tally)
    few_rows = min(1, _varying(margins) / n) / 4
    coarse = coarseness(tally, points, margins.scales, margins.bends.max(axis=0) > 0, n)
    ridge = _LEAST_VARIANCE + few_rows + coarse
    ridge[alike] += _QUIET_COLUMN
    fences = np.full((2, rows.width), [[-np.inf], [np.inf]])
    fences[:, is_number] = fenced(points.sizes, points.at)
    return margins, fences, ridge


def _varying(margins: Margins) -> int:
    return int(np.count_nonzero(np.ptp(margins.quantiles, axis=1)))


def _sparse_usual(shuffled: Shuffled, first_sample: Any) -> tuple[Usual, Scales]:
    """Such rows are cheap, and each says little, so more are drawn than the ``first_sample``."""
    from scipy.sparse import csr_array

    per_row = max(1, (first_sample != 0).sum() / first_sample.shape[0])
    rows = csr_array(shuffled.sample(_MOST_ENTRIES / per_row))
    usual = learn_sparse(rows)
    return usual, _tail_scales(usual.measures(rows))


def _flagging(model: AnomalyModel, matrix: Any, weights: Floats, share: float) -> AnomalyModel:
    """The model with a threshold that flags a given share of the rows, or fewer if scores tie."""
    cut = np.quantile(model.outputs(matrix), 1 - share, weights=weights, method="inverted_cdf")
    # Rounding differs from batch to batch, and must not lift the row at the cut above it.
    return replace(model, threshold=float(cut) * (1 + 1e-9))


def _tail_scales(measures: Floats) -> Scales:
    """An exponential tail for each measure, through its median and its 85th percentile.

    Anomalies lie beyond both, so they barely move it. No slope is much under what normal data give,
    and few rows widen it.
    """
    middle, high = np.quantile(measures, [0.5, 0.85], axis=1)
    slopes = np.maximum((high - middle) / np.log(0.5 / 0.15), [1, 1, 0.05])
    slopes *= 1 + 2 / measures.shape[1] ** 0.5
    return middle - slopes * np.log(2), slopes
