"""Pictures of reinforcement learning: a maze's values and policy, and a learning curve."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter, MaxNLocator

from clearlearn.core.errors import require
from clearlearn.plot.style import BLUE, COLOURS, RED, axes, label

_MOST_NUMBERED, _MOST_ARROWED = 16, 60  # cells along the longer side
_WALL = "#333333"


def maze_values(solution: Any, ax: Any = None) -> Any:
    """The value of each cell, with the policy's moves and its route, from ``Maze.solve()``."""
    require(hasattr(solution, "route"), "Give the result of Maze.solve().")
    ax, cells = axes(ax), solution.maze.cells
    side = max(cells.shape[0], 0.8 * cells.shape[1], 5)
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.03, 0.62, 256)))
    # A few cells among traps would otherwise take up the whole scale.
    least = np.nanquantile(solution.values, 0.02 if side > _MOST_NUMBERED else 0)
    image = ax.imshow(solution.values, cmap=shades, vmin=least, interpolation="nearest")
    kinds = np.select([cells == mark for mark in "#GX"], [0, 1, 2], np.nan)
    fixed = ListedColormap([_WALL, COLOURS[2], RED])
    ax.imshow(kinds, cmap=fixed, vmin=0, vmax=2, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="value (minus the expected cost)", shrink=0.8)
    if solution.route:
        rows, columns = np.transpose(solution.route)
        ax.plot(
            columns,
            rows,
            color=COLOURS[1],
            linewidth=max(min(2.2, 120 / side), 30 / side, 0.8),
            alpha=0.85,
            zorder=1,
        )
    if side <= _MOST_ARROWED:
        _draw_choices(ax, solution, side)
    _draw_marks(ax, cells, side)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[:].set_visible(False)
    return label(ax, "column", "row")


def learning_curve(learner: Any, ax: Any = None) -> Any:
    """The mean return of training episodes, exploring included, of a QLearning or a Sarsa."""
    ax, curve = axes(ax), learner.curve_
    colour = COLOURS[len(ax.lines) % len(COLOURS)] if ax.lines else BLUE
    ax.plot(curve.steps, curve.returns, color=colour, label=type(learner).__name__)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(frameon=False)
    return label(ax, "step", "mean return of an episode")


def _draw_choices(ax: Any, solution: Any, side: float) -> None:
    rows, columns = np.nonzero(solution.policy >= 0)
    across, up = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]])[:, solution.policy[rows, columns]]
    numbered = side <= _MOST_NUMBERED
    length = 0.36 if numbered else 0.7
    ax.quiver(
        columns, rows, across * length, up * length,
        pivot="middle", units="xy", scale=1, width=length / 8, color=_WALL, zorder=2,
    )  # fmt: skip
    if numbered:
        for row, column in zip(rows, columns, strict=True):
            value = solution.values[row, column]
            text = f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
            ax.text(
                column + 0.47, row + 0.47, text, ha="right", va="bottom", fontsize=min(9, 58 / side)
            )


def _draw_marks(ax: Any, cells: np.ndarray, side: float) -> None:
    outline = [withStroke(linewidth=2, foreground=_WALL)]
    marks = "SGX" if side <= _MOST_NUMBERED else "SG"
    for row, column in np.argwhere(np.isin(cells, list(marks)))[:300]:
        shift = 0.3 * (cells[row, column] == "S" and side <= _MOST_NUMBERED)
        ax.text(
            column - shift, row - shift, cells[row, column], ha="center", va="center",
            color="white", weight="bold", fontsize=max(7, 80 / side), path_effects=outline,
        )  # fmt: skip
