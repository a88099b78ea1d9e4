"""Linear, additive and naive Bayes models in one form: a base, plus a part for each feature."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clearlearn.additive.terms import Axis
from clearlearn.core.arrays import Floats
from clearlearn.core.schema import Schema


class Line(NamedTuple):
    """slope × (x − centre), or 0 where x is missing."""

    feature: int
    centre: float
    slopes: Floats  # per output


class Bell(NamedTuple):
    """peak − ((x − centre) / width)², or 0 where x is missing. Each array is per output."""

    feature: int
    centres: Floats
    widths: Floats
    peaks: Floats


class Lookup(NamedTuple):
    axes: tuple[Axis, ...]
    values: Floats  # outputs × each axis's bins


@dataclass(frozen=True)
class Scorecard:
    """One output for two classes is the log odds of the second. Otherwise the softmax applies."""

    base: Floats
    lookups: list[Lookup]
    lines: list[Line]
    bells: list[Bell]

    @property
    def features(self) -> list[int]:
        looked_up = [axis.feature for lookup in self.lookups for axis in lookup.axes]
        return [*looked_up, *(part.feature for part in self.lines + self.bells)]


def scorecard(model: Any) -> Scorecard:
    kinds = {"LinearModel": _of_linear, "AdditiveModel": _of_additive, "BayesModel": _of_bayes}
    return kinds[type(model).__name__](model)


def _of_linear(model: Any) -> Scorecard:
    terms, lookups = model.terms, []
    for j, effects in model.effects.items():
        axis = _axis(model.schema, j)
        if effects.any():
            lookups.append(Lookup((axis,), effects[:, : axis.n_bins]))
    lines = [
        Line(int(terms.feature[t]), terms.mean[t], model.coefficients[:, t])
        for t in terms.numbers
        if model.coefficients[:, t].any()
    ]
    return Scorecard(model.centre, lookups, lines, [])


def _of_additive(model: Any) -> Scorecard:
    return Scorecard(model.intercept, [Lookup(t.axes, t.values) for t in model.terms], [], [])


def _of_bayes(model: Any) -> Scorecard:
    sharpness, coins, normal = model.sharpness, model.coins, model.bells.normal
    if not sharpness:
        return Scorecard(model.log_priors, [], [], [])
    if model.counted:
        lines = [Line(j, 0, sharpness * logs) for j, logs in enumerate(model.log_shares[0].T)]
        return Scorecard(model.log_priors, [], lines, [])
    known = [(_axis(model.schema, j), logs) for j, logs in model.log_shares.items()]
    sides = np.stack([coins.bernoulli.logpmf(side) for side in (0, 1)], axis=-1)
    for i, j in enumerate(coins.features.tolist()):
        known.append((_axis(model.schema, j, coins.low[i] / 2 + coins.high[i] / 2), sides[:, i]))
    lookups = [Lookup((axis,), sharpness * np.pad(logs, ((0, 0), (1, 0)))) for axis, logs in known]
    shapes = normal.mu, normal.sigma * np.sqrt(2 / sharpness), sharpness * normal.logpdf(normal.mu)
    features = model.bells.features.tolist()
    bells = [Bell(j, *(shape[:, i] for shape in shapes)) for i, j in enumerate(features)]
    return Scorecard(model.log_priors, lookups, [], bells)


def _axis(schema: Schema, j: int, *cuts: float) -> Axis:
    """Missing, then a bin for each level or range."""
    return Axis(j, np.array(cuts, float), np.arange(1, schema.n_levels[j] + 1, dtype=np.int32))
