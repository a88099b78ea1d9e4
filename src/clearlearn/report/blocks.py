"""What a page is made of, besides pictures. A plain string is a paragraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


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
