"""Pictures as plain data. The page draws them as HTML and SVG, and ``drawing`` with Matplotlib."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.plot.style import BLUE

Style = Literal[
    "line", "marked", "dashed", "thin", "guide", "dots", "marks", "ring", "band", "area", "whiskers"
]


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    note: str  # how to read it


@dataclass(frozen=True)
class Axis:
    title: str
    scale: Literal["linear", "log", "share", "count"] = "linear"  # a share is shown in per cent
    limits: tuple[float, float] | None = None
    ticks: tuple[tuple[float, str], ...] = ()  # in place of round numbers


@dataclass(frozen=True, eq=False)
class Series:
    """A band, a darker area and whiskers run from ``y`` to ``upper``."""

    x: Any
    y: Any
    style: Style = "line"
    label: str = ""
    colour: str = BLUE
    upper: Any = None


@dataclass(frozen=True, eq=False)
class Chart(Picture):
    """Lines and points over two axes of numbers."""

    x: Axis
    y: Axis
    series: tuple[Series, ...]
    tags: tuple[tuple[float, float, str], ...] = ()  # short texts at (x, y)

    @property
    def values(self) -> tuple[Floats, Floats]:
        """All that the x axis, and the y axis, must reach."""
        ys = [y for own in self.series for y in (own.y, own.upper) if y is not None]
        return np.concatenate([own.x for own in self.series]), np.concatenate(ys)


@dataclass(frozen=True)
class Bar:
    """``text`` is the figure that is written beside it."""

    label: str
    value: float
    text: str
    colour: str = BLUE
    interval: tuple[float, float] | None = None
    label_note: str = ""
    text_note: str = ""


@dataclass(frozen=True, eq=False)
class Bars(Picture):
    """Named values, one to a line: bars from zero or, with ``dots``, points on a scale."""

    axis: str
    bars: tuple[Bar, ...]
    dots: bool = False


@dataclass(frozen=True, eq=False)
class Grid(Picture):
    """A table of shades from -1 to 1, each with a text that may be empty."""

    row_title: str
    column_title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    shades: Floats
    texts: list[list[str]]


@dataclass(frozen=True, eq=False)
class Node:
    """``parts`` are the coloured stretches of its bar, as (colour, share of the width)."""

    test: str  # of the branch that leads here
    or_missing: bool
    answer: str
    detail: str
    parts: tuple[tuple[str, float], ...]
    children: tuple["Node", ...]
    leaves: int  # in the whole tree, from here down
    open: bool

    @property
    def width(self) -> int:
        """How many ends are drawn."""
        return sum(child.width for child in self.children) or 1


@dataclass(frozen=True, eq=False)
class Diagram(Picture):
    """A tree. ``key`` gives the colour of each class."""

    root: Node
    key: dict[str, str]


def steps(edges: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """The corners of a line that is level between each pair of edges."""
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)


def some_of(count: int, most: int) -> Indices:
    """The places of the rows to draw: all of them, or the same sample on every run."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def short(text: str, most: int = 120) -> str:
    """Cut from the middle, since long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
