"""Learning what is usual from rows that may hold anomalies.

A density fitted to every row would learn the anomalies too. So the loneliest tenth of the rows is
set aside, a mixture is fitted to the rest, and rows return as far as it finds them plausible.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from clearlearn.anomaly.landmarks import learn_landmarks
from clearlearn.anomaly.margins import learn_margins, sharing_a_unit, steps_of
from clearlearn.anomaly.model import AnomalyModel
from clearlearn.anomaly.rules import learn_rules
from clearlearn.anomaly.usual import Usual, combined, without_mixture
from clearlearn.cluster.em import Problem, rough_mixture
from clearlearn.cluster.lloyd import Cloud
from clearlearn.cluster.scaling import fences
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.schema import Schema
from clearlearn.core.target import Target

FALSE_ALARMS = 0.02  # expected in a whole table of usual rows
_MOST_ROWS, _MOST_CELLS, _CHOOSING_ROWS = 5_000, 1_000_000, 1_500
_SET_ASIDE, _SIZES, _WIDEST_FULL = 0.1, (1, 2, 3, 4, 6, 8, 12), 200
_LEAST_VARIANCE, _QUIET_COLUMN = 0.01, 0.2  # of a column's own variance, and of a shared one
_RETURNS, _PLAUSIBLE = 2, 0.75


@one_blas_thread()
def fit_detector(schema: Schema, cloud: Cloud, random: np.random.Generator) -> AnomalyModel:
    counts, rows = level_counts(schema), _representative(cloud)
    points = rows.copy()
    margins = learn_margins(rows[:, counts == 0])
    numbers = margins.warped(rows[:, counts == 0])
    points[:, counts == 0] = np.clip(numbers, *fences(numbers))
    n, width = numbers.shape
    ridge = _LEAST_VARIANCE + steps_of(numbers) ** 2 / 6 + min(1, width / n) / 4
    ridge[sharing_a_unit(margins.quantiles)] += _QUIET_COLUMN

    def problem(kept: np.ndarray) -> Problem:
        full = 2 * width < n and width <= _WIDEST_FULL
        return Problem(schema, Cloud.of(points[kept]), full, ridge, scaled=True)

    landmarks = learn_landmarks(schema, rows, random)
    parts = [rows[block] for block in row_blocks(n, 2048)]
    alone = np.concatenate(
        parallel_map(partial(without_mixture, margins, landmarks), parts), axis=1
    )
    loneliness = alone[1]
    core = problem(loneliness <= np.quantile(loneliness, 1 - _SET_ASIDE)).thinned(_CHOOSING_ROWS)
    fit = rough_mixture(core, _SIZES, random)
    threshold = float(np.log(cloud.weights.sum() / FALSE_ALARMS))
    for returns in range(_RETURNS + 1):
        usual = Usual(margins, landmarks, fit.mixture)
        measures = usual.measures(rows, alone)
        scales = _tail_scales(measures)
        if returns < _RETURNS:
            scores = combined(measures, *scales)
            fit = problem(scores <= max(_PLAUSIBLE * threshold, np.median(scores))).em(fit, 2, 0)
    rules = learn_rules(cloud.points, cloud.weights, counts)
    return AnomalyModel(schema, Target(), usual, *scales, rules, threshold, threshold)


def flagging(model: AnomalyModel, cloud: Cloud, share: float) -> AnomalyModel:
    """The model with a threshold that flags a given share of the rows, or fewer if scores tie."""
    scores = model.outputs(cloud.points)
    cut = np.quantile(scores, 1 - share, weights=cloud.weights, method="inverted_cdf")
    # Rounding differs from batch to batch, and must not lift the row at the cut above it.
    return replace(model, threshold=float(cut) * (1 + 1e-9))


def _representative(cloud: Cloud) -> Floats:
    """Rows drawn evenly by weight, in an order that depends only on their values."""
    total, width = cloud.weights.sum(), len(cloud.means)
    size = max(1, min(round(total), _MOST_ROWS, max(500, _MOST_CELLS // width)))
    keys = np.zeros(len(cloud), np.uint64)
    for column in cloud.points.T:
        keys ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
    order = np.argsort(keys)
    at = np.searchsorted(
        np.cumsum(cloud.weights[order])[:-1], (np.arange(size) + 0.5) * total / size
    )
    return cloud.points[order[at]]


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
