"""Learning what is usual from rows that may hold anomalies.

A density fitted to every row would learn the anomalies too. So the loneliest tenth of the rows is
set aside, a mixture is fitted to the rest, and the rows that it does not flag return.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clearlearn.anomaly.landmarks import learn_landmarks
from clearlearn.anomaly.margins import Margins, learn_margins, sharing_a_unit, steps_of
from clearlearn.anomaly.model import AnomalyModel
from clearlearn.anomaly.rules import learn_rules
from clearlearn.anomaly.usual import Surveyed, Usual, combined, cuts
from clearlearn.cluster.cloud import Cloud, measured
from clearlearn.cluster.em import Problem, rough_mixture
from clearlearn.cluster.scaling import fences
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats, Mask
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.target import Target

FALSE_ALARMS = 0.02  # expected in a whole table of usual rows
_MOST_ROWS, _MOST_CELLS = 5_000, 1_000_000
_CHOOSING_ROWS, _CHOOSING_CELLS = 1_500, 150_000
_SET_ASIDE, _SIZES, _WIDEST_FULL = 0.1, (1, 2, 3, 4, 6, 8, 12), 200
_LEAST_VARIANCE, _QUIET_COLUMN = 0.01, 0.2  # of a column's own variance, and of a shared one
_RETURNS = 2


def fit_detector(
    data: Encoded, weights: Floats | None, random: np.random.Generator, share: float | None = None
) -> AnomalyModel:
    """``weights`` count rows. With a ``share``, that many of the rows are flagged."""
    cloud = measured(data, weights)
    model = _detector(data.schema, cloud, random)
    return model if share is None else _flagging(model, cloud, share)


@one_blas_thread()
def _detector(schema: Schema, cloud: Cloud, random: np.random.Generator) -> AnomalyModel:
    counts, rows = level_counts(schema), _representative(cloud)
    margins, landmarks = learn_margins(rows[:, counts == 0]), learn_landmarks(schema, rows, random)
    parts = parallel_map(lambda block: Surveyed.of(margins, landmarks, rows[block]), cuts(rows))
    problem = _density_problem(schema, margins, np.concatenate([part.points for part in parts]))
    loneliness = np.concatenate([part.loneliness for part in parts])
    core = problem(loneliness <= np.quantile(loneliness, 1 - _SET_ASIDE))
    fit = rough_mixture(
        core.thinned(min(_CHOOSING_ROWS, max(300, _CHOOSING_CELLS // len(counts)))), _SIZES, random
    )
    threshold = float(np.log(cloud.weights.sum() / FALSE_ALARMS))
    for returns in range(_RETURNS + 1):
        usual = Usual(margins, landmarks, fit.mixture)
        measures = np.hstack(parallel_map(usual.completed, parts))
        scales = _tail_scales(measures)
        if returns < _RETURNS:
            scores = combined(measures, *scales)
            fit = problem(scores <= max(threshold, np.median(scores))).em(fit, 2, 0)
    rules = learn_rules(cloud.matrix, cloud.weights, counts)
    return AnomalyModel(schema, Target(), usual, *scales, rules, threshold, threshold)


def _density_problem(schema: Schema, margins: Margins, points: Floats) -> Callable[[Mask], Problem]:
    """The mixture to fit to some of the warped rows, in which wild values are held at a fence."""
    is_number = level_counts(schema) == 0
    numbers = points[:, is_number]
    points[:, is_number] = np.clip(numbers, *fences(numbers))
    n, width = len(points), np.count_nonzero(np.ptp(margins.quantiles, axis=1))  # those that vary
    ridge = _LEAST_VARIANCE + steps_of(numbers) ** 2 / 6 + min(1, width / n) / 4
    ridge[sharing_a_unit(margins.quantiles)] += _QUIET_COLUMN
    full = bool(2 * width < n) and numbers.shape[1] <= _WIDEST_FULL
    return lambda kept: Problem(schema, Cloud.of(points[kept]), full, ridge, scaled=True)


def _flagging(model: AnomalyModel, cloud: Cloud, share: float) -> AnomalyModel:
    """The model with a threshold that flags a given share of the rows, or fewer if scores tie."""
    scores = model.outputs(cloud.matrix)
    cut = np.quantile(scores, 1 - share, weights=cloud.weights, method="inverted_cdf")
    # Rounding differs from batch to batch, and must not lift the row at the cut above it.
    return replace(model, threshold=float(cut) * (1 + 1e-9))


def _representative(cloud: Cloud) -> Floats:
    """Rows drawn evenly by weight, in an order that depends only on their values."""
    total, width = cloud.weights.sum(), len(cloud.means)
    size = max(1, min(round(total), _MOST_ROWS, max(500, _MOST_CELLS // width)))
    keys = np.zeros(len(cloud), np.uint64)
    for column in cloud.matrix.T:
        keys ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
    order = np.argsort(keys)
    at = np.searchsorted(
        np.cumsum(cloud.weights[order])[:-1], (np.arange(size) + 0.5) * total / size
    )
    return cloud.matrix[order[at]]


def _tail_scales(measures: Floats) -> tuple[Floats, Floats]:
    """An exponential tail for each measure, through its median and its 85th percentile.

    Anomalies lie beyond both, so they barely move it. No slope is much under what normal data give,
    and few rows widen it.
    """
    middle, high = np.quantile(measures, [0.5, 0.85], axis=1)
    least = [1, 1, 0.05]
    slopes = np.maximum((high - middle) / np.log(0.5 / 0.15), least) * (
        1 + 2 / measures.shape[1] ** 0.5
    )
    return middle - slopes * np.log(2), slopes
