"""Choosing the winner, and allowing in its score for having chosen it."""

from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.evaluate.intervals import Estimate, spread_of
from clearlearn.study.fitting.candidates import BASELINE

_DRAWS = 2000
_MATTERS = 0.005  # of a score, or as a share of an error


def choose(estimates: dict[str, Estimate]) -> tuple[str, float, tuple[float, float]]:
    """The simplest model not measurably worse than the best, with its score and interval.

    ``estimates`` run from the simplest model to the most complex, all on the same folds.

    A model that is picked for its score is flattered by it. To measure by how much, the scores are
    redrawn from their joint normal distribution and the choice is made again for each draw: the
    optimism is how far the winner's draws lie above its score, on average, in those that it wins.
    """
    names, scored = list(estimates), list(estimates.values())
    sign = scored[0].metric.sign
    scores = sign * np.array([estimate.score for estimate in scored])
    margins = np.array([[_margin(a, b, name) for name, b in estimates.items()] for a in scored])
    winner = int(_simplest_as_good(scores[None], margins)[0])
    if names[winner] == BASELINE:
        return BASELINE, scored[winner].score, scored[winner].interval
    luck = _luck(np.array([estimate.influence for estimate in scored]))
    won = _simplest_as_good(scores + luck, margins) == winner
    optimism = max(0.0, luck[won, winner].mean()) if won.any() and not won.all() else 0.0
    fair = replace(scored[winner], score=float(sign * (scores[winner] - optimism)))
    ends = (*fair.interval, *scored[winner].interval)
    return names[winner], fair.score, (min(ends), max(ends))


def _luck(influence: Floats) -> Floats:
    """Draws × models: how each score might have differed on other rows."""
    variances, axes = np.linalg.eigh(np.einsum("ai,bi->ab", influence, influence))
    normal = np.random.default_rng(0).normal(size=(_DRAWS, len(influence)))
    luck = normal * np.sqrt(variances.clip(0)) @ axes.T
    return np.vstack([luck, -luck])


def _margin(best: Estimate, other: Estimate, name: str) -> float:
    """The lead that counts as measurable.

    Beating the baseline takes more, since most can try. Between other models, a lead that is large
    enough to matter needs only one standard error, or a small table would give up too much.
    """
    if name == BASELINE:
        return max(_lead(best, other, best.critical_value * best.widening), other.instability)
    matters = _MATTERS * (abs(best.score) if best.metric.scale == "error" else 1)
    return float(np.clip(matters, _lead(best, other, 1), _lead(best, other, best.critical_value)))


def _lead(best: Estimate, other: Estimate, errors: float) -> float:
    """A lead of this many standard errors.

    Losses are compared as a ratio. By their difference, a near-perfect model would be in doubt
    merely because it is unsure how bad the other is.
    """
    if best.metric.scale == "share":
        return errors * spread_of(best.influence - other.influence)
    relative = [e.influence / (e.loss or np.inf) for e in (best, other)]
    return float(-other.loss * np.expm1(-errors * spread_of(relative[0] - relative[1])))


def _simplest_as_good(scores: Floats, margins: Floats) -> np.ndarray:
    """For each row of scores, the first model that no other leads by a measurable margin."""
    leads = scores[:, :, None] - scores[:, None, :]
    rounding = 1e-12 * np.abs(scores).max()
    return (leads <= margins + rounding).all(axis=1).argmax(axis=1)
