"""Pictures. Each function draws on the given Matplotlib axes, or on new ones, and returns them."""

from clearlearn.plot.costs import cost_contours, cost_curve, cost_surface
from clearlearn.plot.fits import decision_boundary, fitted_line

__all__ = ["cost_contours", "cost_curve", "cost_surface", "decision_boundary", "fitted_line"]
