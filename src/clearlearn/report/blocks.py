"""What a page is made of, besides pictures. A string is a paragraph; a false value is skipped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from clearlearn.core.errors import counted
from clearlearn.plot.charts import Bars, Grid

OPEN_ROWS = 30
_SHORT_LABEL = 16
_MOST_ROWS, _MOST_PANELS = 2000, 60  # these keep a page under 2 MB


@dataclass(frozen=True)
class Table:
    """The first ``left`` columns are text; the rest are figures."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1
    note: str = ""


@dataclass(frozen=True)
class Tile:
    """One figure, written large."""

    title: str
    figure: str
    note: str


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Notes:
    """A list. With a title, it stands out as a warning."""

    notes: Sequence[str]
    title: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Row:
    """Blocks side by side, as far as the screen allows."""

    blocks: Sequence[Any]

    @property
    def roomy(self) -> bool:
        """Whether some block is too wide for a third of the page."""
        grids = [own for own in self.blocks if isinstance(own, Grid)]
        bars = [bar for own in self.blocks if isinstance(own, Bars) for bar in own.bars]
        long = sum(len(bar.label) > _SHORT_LABEL for bar in bars)
        return long >= len(self.blocks) or any(len(grid.columns) > 3 for grid in grids)


@dataclass(frozen=True)
class Fold:
    """Blocks that show when the reader asks."""

    summary: str
    blocks: Sequence[Any]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Any]


@dataclass(frozen=True)
class Page:
    """``opening`` gives the answer, before any section."""

    title: str
    subtitle: str
    opening: Sequence[Any]
    sections: Sequence[Section] = ()


def panels(items: Sequence[Any], draw: Callable[[Any], Any], noun: str, most: int = 6) -> list[Any]:
    """The ``most`` first pictures side by side, more of them folded, and a count of the rest."""
    pictures, hidden = list(map(draw, items[:_MOST_PANELS])), len(items[_MOST_PANELS:])
    first, more = pictures[:most], pictures[most:]
    return [
        *([Row(first)] if len(first) > 1 else first),
        more and Fold(counted(len(more), f"more {noun}"), [Row(more)]),
        hidden and f"Not drawn: {counted(hidden, f'more {noun}')}.",
    ]


def folded_table(heads: Sequence[str], rows: Sequence[Any], left: int, noun: str) -> list[Any]:
    """A long table shows its first rows, and the rest when the reader asks."""
    if len(rows) <= OPEN_ROWS:
        return [Table(heads, rows, left)]
    more, hidden = rows[OPEN_ROWS // 2 : _MOST_ROWS], len(rows[_MOST_ROWS:])
    note = f"Not listed: {counted(hidden, f'more {noun}')}. --json lists each." * bool(hidden)
    return [
        Table(heads, rows[: OPEN_ROWS // 2], left),
        Fold(counted(len(more), f"more {noun}"), [Table(heads, more, left, note)]),
    ]
