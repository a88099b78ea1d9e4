"""The textbook's two cost functions, on plain arrays.

X may start with a column of ones, or θ may have one more entry than X has columns: either way θ[0]
is the intercept. ``penalty`` adds penalty × Σ θ[1:]² / 2m.
"""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.optimize.losses import Loss, half_squared_error, negative_log_likelihood


def squared_error(theta: Any, X: Any, y: Any, penalty: float = 0.0) -> tuple[float, Floats]:
    """The mean cost Σ (Xθ − y)² / 2m, and its gradient.

    >>> squared_error([0, 0], [[1], [2]], [2, 4])
    (5.0, array([-3., -5.]))
    """
    return _mean_cost(half_squared_error, theta, X, y, penalty)


def log_loss(theta: Any, X: Any, y: Any, penalty: float = 0.0) -> tuple[float, Floats]:
    """The mean log loss of labels 0 and 1, and its gradient."""
    require(np.isin(y, (0, 1)).all(), "log_loss needs y to hold only 0 and 1.")
    return _mean_cost(negative_log_likelihood, theta, X, y, penalty)


def _mean_cost(loss: Loss, theta: Any, X: Any, y: Any, penalty: float) -> tuple[float, Floats]:
    theta, X, y = (np.asarray(values, np.float64) for values in (theta, X, y))
    theta, X, y = theta.ravel(), X.reshape(len(X), -1), y.ravel()
    if len(theta) == X.shape[1] + 1:
        X = np.column_stack([np.ones(len(X)), X])
    require(
        X.shape == (len(y), len(theta)),
        f"X has shape {X.shape}, but y has {len(y)} values and theta {len(theta)}.",
    )
    losses, slopes = loss((X @ theta)[None], y)
    pull = penalty * np.append(0, theta[1:])
    return float(losses.sum() + pull @ theta / 2) / len(y), (slopes[0] @ X + pull) / len(y)
