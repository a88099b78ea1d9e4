"""Choosing the smoothing, and tempering the evidence, by held-out log loss.

Columns that say the same thing are each counted in full, so plain naive Bayes is too sure of
itself. Calibration multiplies all the evidence by one factor of at most 1.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearlearn.bayes.model import BayesModel
from clearlearn.bayes.tally import tally_rows
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import Split
from clearlearn.optimize.losses import negative_log_likelihood

ALPHAS = (1.0, 0.3, 0.1, 0.03, 3.0)  # ties go to the first
_ENOUGH_ROWS = 20_000  # held out


def tuned(
    model: BayesModel,
    training: Training,
    splits: Sequence[Split],
    alphas: Sequence[float],
    calibrate: bool,
) -> BayesModel:
    """Each fold is tallied once, for every alpha."""
    folds, tests = [], list[Training]()
    for train, test in splits:
        if sum(map(len, tests)) < _ENOUGH_ROWS and len(train) and len(test):
            folds.append(replace(model, tally=tally_rows(training[train], model.counted)))
            tests.append(training[test[:: 1 + len(test) // _ENOUGH_ROWS]])
    if not folds or training.n_classes < 2:
        return model
    y = np.concatenate([test.y for test in tests])
    weights = np.concatenate([t.weights_or_ones for t in tests])

    def trial(alpha: float) -> tuple[float, float, float]:
        pairs = zip(folds, tests, strict=True)
        logs = np.hstack([replace(f, alpha=alpha).log_likelihoods(t.data.rows) for f, t in pairs])
        held_out = _HeldOut(model.log_priors, logs - logs.max(axis=0), y, weights)
        sharpness = held_out.best_sharpness() if calibrate else 1.0
        return held_out.loss_and_slope(sharpness)[0], alpha, sharpness

    smoothed = model.tally.counts.size or len(model.coins.features)
    _, alpha, sharpness = min(map(trial, alphas if smoothed else alphas[:1]), key=lambda t: t[0])
    return replace(model, alpha=alpha, sharpness=sharpness)


class _HeldOut:
    def __init__(self, log_priors: Floats, logs: Floats, y: Indices, weights: Floats) -> None:
        # One wild value must not decide how sure the model is of every other row.
        self.log_priors, self.logs = log_priors[:, None], logs.clip(-200)
        self.y, self.weights = y, weights

    def loss_and_slope(self, sharpness: float) -> tuple[float, float]:
        losses, slopes = negative_log_likelihood(self.log_priors + sharpness * self.logs, self.y)
        return float(losses @ self.weights), float((slopes * self.logs).sum(axis=0) @ self.weights)

    def best_sharpness(self) -> float:
        """The loss is convex in it, so the slope has one root."""
        from scipy.optimize import brentq

        def slope(exponent: float) -> float:
            return self.loss_and_slope(10.0**exponent)[1]

        if slope(0) <= 0:
            return 1.0
        return 1e-4 if slope(-4) >= 0 else float(10.0 ** brentq(slope, -4, 0, xtol=1e-3))
