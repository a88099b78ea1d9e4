"""95% intervals and paired comparisons, from each row's influence on a score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from clearlearn.core.arrays import Floats, Indices
from clearlearn.evaluate.metrics import Metric
from clearlearn.evaluate.outcomes import Outcomes

# Folds share training rows, and the final model is none of theirs, so out-of-fold errors understate
# the uncertainty. The factor is checked by the simulation in benchmarks/coverage.py.
CROSS_VALIDATION_WIDENING = 1.3
_USUAL_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score, and the influence on it of each independent unit: a row, or a group of rows."""

    metric: Metric
    outcomes: Outcomes
    score: float
    influence: Floats
    trials: int  # what a perfect or a zero share rests on
    widening: float = 1.0
    instability: float = 0.0  # the standard deviation of the score over refits

    @property
    def loss(self) -> float:
        """How far the score is from perfect."""
        return self.score if self.metric.scale == "error" else 1 - self.score

    @property
    def standard_error(self) -> float:
        return float(np.hypot(self.widening * spread_of(self.influence), self.instability))

    @property
    def critical_value(self) -> float:
        return float(stdtrit(max(1, len(self.influence) - 1), 0.975))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's interval for a share, and a log scale for errors, so that it stays in range."""
        z, error, score = self.critical_value, self.standard_error, self.score
        if self.metric.scale == "share":
            n = score * (1 - score) / error**2 if error > 1e-12 and 0 < score < 1 else self.trials
            low, high = wilson(score, n, z)
            return float(np.clip(low, 0, score)), float(np.clip(high, score, 1))
        loss = self.loss
        reach = z * error if len(self.influence) > 1 else np.inf  # one row shows no spread
        factor = float(np.exp(min(reach / loss, 10))) if loss > 0 else 1.0
        if self.metric.scale == "error":
            return loss / factor, loss * factor
        return min(score, 1 - loss * factor), max(score, 1 - loss / factor)


def estimate(
    metric: Metric, outcomes: Outcomes, units: Indices | None = None, widening: float = 1.0
) -> Estimate:
    """Score outcomes. Rows with the same ``units`` value are not independent, and count as one."""
    pools = units is not None and _leaves_one_out(outcomes.fold, units)
    score, influence = metric.measure(
        replace(outcomes, fold=0 * outcomes.fold) if pools else outcomes
    )
    if units is not None:
        influence = np.bincount(units, influence)[np.bincount(units) > 0]
    trials = len(influence)
    if metric.scale == "share" and metric.name != "accuracy":
        counts = np.bincount(outcomes.truth)
        counts = counts[counts > 0]
        trials = min(trials, round(len(counts) ** 2 / (1 / counts).sum()))
    return Estimate(metric, outcomes, score, influence, trials, widening)


def _leaves_one_out(fold: Indices, units: Indices) -> bool:
    """Whether each of many folds is one unit. AUC would then compare only rows of one patient."""
    same_fold = fold[1:] == fold[:-1]
    many = np.count_nonzero(~same_fold) >= _USUAL_FOLDS
    return bool(many) and not np.diff(units)[same_fold].any()


def wilson(share: Any, count: Any, z: float = 1.96) -> tuple[Any, Any]:
    """Wilson's interval for a share of ``count`` trials, or for arrays of them."""
    centre = share + z * z / (2 * count)
    half = z * np.sqrt(abs(share * (1 - share)) / count + (z / count) ** 2 / 4)
    return (centre - half) / (1 + z * z / count), (centre + half) / (1 + z * z / count)


def spread_of(influence: Floats) -> float:
    """The standard error of a score with these influences."""
    count = len(influence)
    return float(np.sqrt(np.einsum("i,i", influence, influence) * count / max(1, count - 1)))
