"""Pictures. Each function draws on the given Matplotlib axes, or on new ones, and returns them.

Read ``charts`` first: a picture is plain data, which ``drawing`` draws here and ``report`` on a
page. Names load on first use, so that the page does not wait for Matplotlib.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "costs": ("cost_contours", "cost_curve", "cost_surface"),
    "gallery": (
        "anomaly_map", "anomaly_reasons", "anomaly_scores", "calibration", "class_profiles",
        "cluster_map", "cluster_sizes", "cluster_traits", "coefficients", "complexity_curve",
        "confusion_matrix", "distribution", "effect", "importances", "information_gains",
        "leaderboard", "learning_curve", "residual_histogram", "residuals", "roc_curve",
        "silhouettes", "tree",
    ),
    "densities": ("distribution_fit", "likelihood_curve"),
    "fits": ("decision_boundary", "fitted_line"),
    "mazes": ("maze_values",),
}  # fmt: skip
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
