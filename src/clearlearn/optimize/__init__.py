"""Losses, and the solvers that minimise them.

Read ``costs`` and ``descent`` first, then ``newton``. None of it knows a learner.
"""

from clearlearn.optimize.costs import log_loss, squared_error
from clearlearn.optimize.descent import DivergenceError, gradient_descent

__all__ = ["DivergenceError", "gradient_descent", "log_loss", "squared_error"]
