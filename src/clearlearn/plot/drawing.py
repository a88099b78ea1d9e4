"""Drawing a picture's record with Matplotlib."""

import textwrap
from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from clearlearn.core.text import width_of
from clearlearn.plot.charts import Bars, Chart, Diagram, Grid, Node, Picture, Series, short
from clearlearn.plot.scales import limits_of, ticks_of
from clearlearn.plot.style import BLUE, GREY, GREYS, INK, RED, axes, label, literal

_LINES: dict[str, dict[str, Any]] = {
    "line": {"lw": 2},
    "marked": {"lw": 2, "marker": "o", "ms": 5},
    "dashed": {"lw": 2, "ls": "--"},
    "thin": {"lw": 1, "alpha": 0.45},
    "guide": {"lw": 1, "ls": ":"},
    "dots": {"ls": "", "marker": "o", "ms": 3.5, "alpha": 0.6, "mew": 0},
    "marks": {"ls": "", "marker": "o", "ms": 5},
    "ring": {"ls": "", "marker": "o", "ms": 8},
}
_FILLS = {"band": 0.14, "area": 0.35}
_SHADES = LinearSegmentedColormap.from_list("shades", [RED, "white", BLUE])
_LEAF_INCHES, _BOX = 1.55, 0.84  # the box's width is a share of the leaf's


def draw(picture: Picture, ax: Any) -> Any:
    """Draw on the given axes, or on new ones of a size that suits the picture."""
    ax = _draw(picture, ax)
    ax.set_title(_wrapped(picture.title, 60), loc="left", fontsize=11, fontweight="bold")
    return ax


@singledispatch
def _draw(picture: Picture, ax: Any) -> Any:
    raise NotImplementedError


@_draw.register
def _chart(chart: Chart, ax: Any) -> Any:
    ax = axes(ax)
    key = {own.label: artist for own in chart.series for artist in [_series(own, ax)] if own.label}
    for x, y, text in chart.tags:
        box = {"boxstyle": "round", "fc": "white", "ec": GREY}
        ax.text(x, y, literal(text), ha="center", va="center", fontweight="bold", bbox=box)
    for name, axis, values in zip("xy", (chart.x, chart.y), chart.values, strict=True):
        limits = limits_of(axis, values)
        ticks, drawn = ticks_of(axis, *limits), getattr(ax, f"{name}axis")
        ax.set(**{f"{name}scale": "log" if axis.scale == "log" else "linear", f"{name}lim": limits})
        drawn.set_ticks(list(ticks), list(ticks.values()))
        drawn.set_minor_locator(NullLocator())
    if key:
        ax.legend(key.values(), [literal(short(name, 40)) for name in key], edgecolor=GREYS[2])
    return label(ax, short(chart.x.title, 70), short(chart.y.title, 50))


def _series(own: Series, ax: Any) -> Any:
    if own.style in _FILLS:
        return ax.fill_between(own.x, own.y, own.upper, fc=own.colour, alpha=_FILLS[own.style])
    if own.style == "whiskers":
        return ax.vlines(own.x, own.y, own.upper, own.colour, lw=1, alpha=0.45)
    return ax.plot(own.x, own.y, color=own.colour, **_LINES[own.style])[0]


@_draw.register
def _bars(picture: Bars, ax: Any) -> Any:
    bars, at = picture.bars, np.arange(len(picture.bars))
    ax = axes(ax, size=(7 + any(bar.text_note for bar in bars), 1.4 + 0.32 * len(bars)))
    values, colours = [bar.value for bar in bars], [bar.colour for bar in bars]
    if picture.dots:
        ax.scatter(values, at, 50, colours, zorder=3)
    else:
        ax.barh(at, values, 0.6, color=colours)
        ax.axvline(0, color=GREY, lw=1)
    for k, bar in enumerate(bars):
        if bar.interval:
            ax.plot(bar.interval, [k, k], color=bar.colour if picture.dots else INK, lw=1.5)
        text = f"{bar.text}  ({bar.text_note})" if bar.text_note else bar.text
        ax.text(1.02, k, text, transform=ax.get_yaxis_transform(), va="center")
    ax.set_yticks(at, [literal(short(bar.label, 36)) for bar in bars])
    ax.set_ylim(len(bars) - 0.4, -0.6)
    return label(ax, picture.axis, "")


@_draw.register
def _grid(grid: Grid, ax: Any) -> Any:
    longest = max((len(text) for row in grid.texts for text in row), default=1)
    dense = max(grid.shades.shape) > 12
    cell = (0.12 + 0.06 * longest, 0.25) if dense else (max(1, 0.1 * longest), 0.55)
    ax = axes(ax, size=(3 + cell[0] * len(grid.columns), 2 + cell[1] * len(grid.rows)))
    ax.imshow(grid.shades * 0.65, _SHADES, vmin=-1, vmax=1, aspect="auto")
    for i, row in enumerate(grid.texts):
        for j, text in enumerate(row):
            if text:
                ax.text(j, i, text, ha="center", va="center", fontsize=7 if dense else 10)
    ax.set_yticks(range(len(grid.rows)), [literal(short(name, 30)) for name in grid.rows])
    upright = dense and max(map(len, grid.columns)) > 12 * cell[0]
    names = [literal(short(name, 30)) if upright else _wrapped(name, 11) for name in grid.columns]
    ax.set_xticks(range(len(names)), names, rotation=90 * upright)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return label(ax, short(grid.column_title, 50), short(grid.row_title, 40))


@_draw.register
def _diagram(diagram: Diagram, ax: Any) -> Any:
    width, depth = diagram.root.width, _depth(diagram.root)
    ax = axes(ax, size=(max(5, _LEAF_INCHES * width), 0.9 + 1.35 * depth))
    _node(diagram.root, 0, 0, ax)
    ax.set(xlim=(0, width), ylim=(depth - 0.15, -0.05))
    ax.set_axis_off()
    if diagram.key:
        marks = [Line2D([], [], color=c, ls="", marker="s") for c in diagram.key.values()]
        names = [literal(short(name, 24)) for name in diagram.key]
        ax.legend(marks, names, loc="upper left", bbox_to_anchor=(0, 0), ncols=4, frameon=False)
    return ax


def _node(node: Node, left: float, top: float, ax: Any) -> None:
    middle, bottom = left + node.width / 2, top + 0.78
    edge = INK if node.leaves == 1 else GREYS[2]
    ax.bar(middle, 0.78, _BOX + 0.1, top, color="white", ec=edge, lw=0.8, zorder=2)
    test = _wrapped(short(node.test + " or missing" * node.or_missing, 56), 22)
    more = f"\n+ {node.leaves} leaves" * (node.leaves > 1 and not node.children)
    style = {"ha": "center", "va": "center", "fontsize": 7.5}
    ax.text(middle, top + 0.18, test, **style)
    ax.text(middle, top + 0.41, literal(short(node.answer, 18)), fontweight="bold", **style)
    ax.text(middle, top + 0.57, node.detail + more, color=GREY, **style)
    start = middle - _BOX / 2
    for colour, share in node.parts:
        ax.bar(start, 0.05, _BOX * share, top + 0.69, align="edge", fc=colour or "none", zorder=3)
        start += _BOX * share
    for child in node.children:
        ends = [middle, middle, *[left + child.width / 2] * 2]
        ax.plot(ends, [bottom, top + 0.89, top + 0.89, top + 1], color=GREY, lw=0.8)
        _node(child, left, top + 1, ax)
        left += child.width


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.children), default=0)


def _wrapped(text: str, width: int) -> str:
    width = width * (len(text) + 1) // (max(len(text), width_of(text)) + 1)
    return "\n".join(map(literal, textwrap.wrap(short(text, 3 * width), width)))
