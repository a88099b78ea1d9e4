"""The cost that a solver minimises, and the way that it went down."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.training import training_set
from clearlearn.optimize.history import History
from clearlearn.optimize.losses import half_squared_error, negative_log_likelihood
from clearlearn.plot.charts import some_of
from clearlearn.plot.style import BLUE, RED, axes, label, literal

_GRID = 80
_MOST_ROWS = 5000
_MOST_DOTS = 40


def cost_curve(fitted: Any, ax: Any = None) -> Any:
    """The cost at each step, of a linear model or of a ``gradient_descent`` result."""
    history, ax = _history(fitted), axes(ax)
    ax.plot(
        history.steps, history.cost, color=BLUE, marker="o" if len(history) <= _MOST_DOTS else ""
    )
    if history.cost.min() > 0 and history.cost.max() > 100 * history.cost.min():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return label(ax, "step", "cost")


def cost_contours(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    *,
    function: Any = None,
    pair: tuple[int, int] = (0, 1),
    ax: Any = None,
) -> Any:
    """Contours of the cost over two parameters, with the solver's path.

    Pass a linear model with its rows, or a ``gradient_descent`` result with its ``function``.
    ``pair`` picks the parameters (0 is the intercept); the others stay at their final values.
    """
    land, ax = _landscape(fitted, X, y, function, pair), axes(ax)
    least = land.cost.min()
    levels = least + (land.cost.max() - least) * np.geomspace(3e-4, 0.9, 12)
    contours = ax.contour(
        land.first, land.second, land.cost, levels, cmap="viridis", linewidths=0.9
    )
    ax.clabel(contours, levels[-2:2:-2], fmt="%.3g", fontsize=7)
    _draw_path(ax, *land.path[:2])
    return label(ax, *land.names)


def cost_surface(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    *,
    function: Any = None,
    pair: tuple[int, int] = (0, 1),
    ax: Any = None,
) -> Any:
    """The same as ``cost_contours``, in three dimensions. A given ``ax`` must be 3-D."""
    land, ax = _landscape(fitted, X, y, function, pair), axes(ax, "3d")
    ax.computed_zorder = False
    ax.plot_surface(land.first, land.second, land.cost, cmap="viridis", alpha=0.6, linewidth=0)
    _draw_path(ax, *land.path)
    ax.set_zlabel("cost")
    ax.locator_params(nbins=5)
    ax.set_box_aspect(None, zoom=0.9)
    ax.set(xlabel=literal(land.names[0]), ylabel=literal(land.names[1]))
    return ax


@dataclass(frozen=True)
class _Landscape:
    first: Floats
    second: Floats
    cost: Floats
    path: Floats  # the two parameters and the cost, by steps
    names: tuple[str, str]


def _history(fitted: Any) -> History:
    history = getattr(fitted, "history_", None) or getattr(fitted, "history", fitted)
    require(
        isinstance(history, History), "Pass a fitted linear model, or a gradient_descent result."
    )
    return history


def _landscape(fitted: Any, X: Any, y: Any, function: Any, pair: tuple[int, int]) -> _Landscape:
    steps = _history(fitted).parameters
    require(
        steps.ndim == 2, "The cost can be drawn for regression or two classes, but not for more."
    )
    inside = pair[0] != pair[1] and all(0 <= j < steps.shape[1] for j in pair)
    require(inside, f"pair must name two of the parameters 0 to {steps.shape[1] - 1}.")
    if function is None:
        require(
            X is not None and y is not None and hasattr(fitted, "terms_"),
            "Pass a linear model with X and y, or give function=.",
        )
        function, names = _cost_of(fitted, X, y), ["intercept", *fitted.terms_]
    else:
        names = [f"theta{j}" for j in range(steps.shape[1])]

    def cost(first: float, second: float) -> float:
        theta = steps[-1].copy()
        theta[list(pair)] = first, second
        value = function(theta)
        return float(value[0] if isinstance(value, tuple) else value)

    path = steps[:, list(pair)].T
    reach = 1.3 * np.abs(path - path[:, -1:]).max(axis=1)
    reach = np.where(reach > 0, reach, np.where(path[:, -1], np.abs(path[:, -1]), 1))
    first, second = np.meshgrid(*np.linspace(path[:, -1] - reach, path[:, -1] + reach, _GRID + 1).T)
    costs = np.vectorize(cost)
    return _Landscape(
        first,
        second,
        costs(first, second),
        np.vstack([path, costs(*path)]),
        (names[pair[0]], names[pair[1]]),
    )


def _cost_of(fitted: Any, X: Any, y: Any) -> Any:
    """The model's mean cost at any intercept and coefficients. A large table is sampled."""
    model = fitted.model_
    classify, terms = bool(model.target.labels), model.terms
    data, class_weight = gate.apply(model.schema, X), getattr(fitted, "class_weight", None)
    rows = training_set(data, y, classify, class_weight=class_weight, known=model.target)
    total, rows = rows.total_weight, rows[some_of(len(rows), _MOST_ROWS)]
    loss = negative_log_likelihood if classify else half_squared_error
    price = fitted._penalty_function(rows)

    def cost(theta: Floats) -> float:
        centre = theta[:1] + theta[1:][terms.numbers] @ terms.mean[terms.numbers]
        scores = model.with_parameters(centre, theta[None, 1:]).scores(rows.data.matrix)
        mean_loss = np.average(loss(scores, rows.y)[0], weights=rows.weights)
        return float(mean_loss + price(theta[None, 1:]) / total)

    return cost


def _draw_path(ax: Any, *path: Floats) -> None:
    """Early steps are the long ones, so dots are spaced geometrically."""
    dots = np.unique(np.geomspace(1, len(path[0]), _MOST_DOTS).round().astype(int) - 1).tolist()
    ax.plot(*path, color=RED, marker="o", markersize=3, markevery=dots, label="path", zorder=3)
    ax.plot(*(values[:1] for values in path), "ko", fillstyle="none", label="start", zorder=4)
    ax.plot(*(values[-1:] for values in path), "k*", markersize=10, label="end", zorder=4)
    ax.legend(loc="upper right", framealpha=0.9)
