"""Sharing a row's score among its cells, and working out what was expected in each.

A cell's surprise is −log of the chance of a value as unlikely, given the rest of its row. Its
surprise in its own column is added, and the score is shared by the squares of those sums.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from clearlearn.anomaly.reasons import Oddity, Verdict
from clearlearn.anomaly.usual import OWN_WEIGHT, Usual
from clearlearn.cluster.mixture import Block, normalise
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.schema import Feature

if TYPE_CHECKING:
    from clearlearn.anomaly.model import AnomalyModel

_ORDINARY, _IN_RANGE = -np.log([0.02, 0.001])  # surprises, for a level and for a number
_PARTS_LISTED, _BARRED, _WILD = 20, 1e-6, 6.0


def verdicts(model: AnomalyModel, matrix: Floats) -> Iterator[Verdict]:
    """For one block of rows. A cell has: surprise, surprise alone, expected, low and high."""
    usual, mixture = model.usual, model.usual.mixture
    numbers, points, cells = mixture.numbers, matrix.copy(), np.full((5, *matrix.shape), np.nan)
    points[:, numbers] = usual.margins.warped(matrix[:, numbers])
    cells[1][:, numbers] = usual.margins.surprise(matrix[:, numbers])
    # A wild cell would make the cells that follow it look odd too, so they are judged without it.
    wild = (np.abs(points) > _WILD) & (mixture.counts == 0)
    block = mixture.block(np.where(wild, np.nan, points))
    logs = mixture.log_joint(block)[0]
    figures = np.array(_numbers(usual, points, block, logs))
    if wild.any():
        whole = mixture.block(points)
        own = _numbers(usual, points, whole, mixture.log_joint(whole)[0])
        figures = np.where(wild[:, numbers], own, figures)
    cells[0][:, numbers], cells[2:, :, numbers] = figures[0], figures[1:]
    for i, j in enumerate(mixture.categories):
        cells[:3, :, j] = _category(model, matrix, block.codes[i], i, logs)
    blame = np.where(np.isnan(matrix), 0, np.clip(cells[0], 0, 1e100) + OWN_WEIGHT * cells[1])
    blame, scores = blame**2 + 1e-12, model.outputs(matrix)
    cells[0] = blame * (scores / blame.sum(axis=1))[:, None]
    ordinary = np.full(matrix.shape[1], _ORDINARY)
    ordinary[numbers] = np.minimum(_IN_RANGE, usual.margins.surprises.max(axis=1) - 1e-9)
    cells[1], features = cells[1] < ordinary, model.schema.features
    for score, row, figures in zip(scores.tolist(), matrix, cells.transpose(1, 2, 0), strict=True):
        order = np.argsort(-figures[:, 0], kind="stable")
        parts = (_oddity(features[j], row[j], *figures[j].tolist()) for j in order[:_PARTS_LISTED])
        rest = float(figures[order[_PARTS_LISTED:], 0].sum())
        yield Verdict(score, score > model.threshold, tuple(parts), rest)


def _numbers(usual: Usual, points: Floats, block: Block, logs: Floats) -> list[Floats]:
    """Surprise, expected value and its range of two deviations, each as rows × numbers."""
    from scipy.special import log_ndtr, log_softmax, logsumexp  # slow to import

    errors, variances = usual.mixture.gaussians.residuals(block.numbers)
    squares = errors**2 / variances
    beliefs = log_softmax(logs[:, None] + (squares + np.log(variances)) / 2, axis=0)
    surprise = -logsumexp(beliefs + log_ndtr(-np.sqrt(squares)), axis=0).T - np.log(2)
    error, variance = (
        np.take_along_axis(np.broadcast_to(part, beliefs.shape), beliefs.argmax(0)[None], 0)[0].T
        for part in (errors, variances)
    )
    middle, margins = points[:, usual.mixture.numbers] - error, usual.margins
    ends = (margins.unwarped(middle + reach * np.sqrt(variance)) for reach in (0, -2, 2))
    return [surprise, *margins.tidied(*ends)]


def _category(
    model: AnomalyModel, matrix: Floats, codes: Indices, i: int, logs: Floats
) -> list[np.ndarray]:
    """Surprise, surprise alone, and the likeliest level, for the mixture's category i."""
    mixture = model.usual.mixture
    j, span = mixture.categories[i], mixture.spans[i]
    chances = normalise(logs - mixture.log_shares[codes].T)[0].T @ mixture.shares[:, span]
    overall = np.tile(mixture.weights @ mixture.shares[:, span], (len(codes), 1))
    for rule in model.rules:
        if j in rule.features and (broken := rule.broken(matrix)).any():
            chances[rule.barred(matrix, rule.features.index(j)) & broken[:, None]] *= _BARRED
    own = np.arange(len(codes)), np.minimum(codes, span.stop - 1) - span.start
    surprises = (
        -np.log((p * (p <= p[own][:, None])).sum(axis=1) / p.sum(axis=1))
        * np.minimum(1, 3 * p.max(axis=1) / p.sum(axis=1))  # where no level is likely, none is odd
        for p in (chances, overall)
    )
    return [*surprises, chances.argmax(axis=1)]


def _oddity(
    feature: Feature, value: float, amount: float, ordinary: float, expected: float, *ends: float
) -> Oddity:
    low, high = (None, None) if np.isnan(ends[0]) else ends
    values = feature.decode(value), amount, feature.decode(expected)
    return Oddity(feature.name, *values, low, high, bool(ordinary))
