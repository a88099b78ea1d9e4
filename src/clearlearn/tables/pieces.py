"""A table cut into pieces that can each be read alone, on any machine that sees its files."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from clearlearn.core.parts import Parts
from clearlearn.core.records import Finding
from clearlearn.tables import frames, sources
from clearlearn.tables.cells import Cells, Texts


class Piece(Protocol):
    @property
    def shift(self) -> int:
        """From a row's number in its file to its position in the table."""

    def read(self, texts: Texts) -> Cells:
        """Its rows, numbered as in their file."""


@dataclass(frozen=True)
class Pieces:
    """``n_rows`` counts a text file's lines, so it may be a little high."""

    source: str
    parts: Parts
    n_rows: int
    n_columns: int
    findings: tuple[Finding, ...] = ()


def kind_of(file: Path) -> Literal["parquet", "text", "gzip"] | None:
    """How a file or a folder can be cut into pieces, or None if it is only ever read whole."""
    if file.is_dir():
        return "parquet"
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        packed = opened.read(2) == sources.GZIP
    with sources.unpacking(str(file)), (gzip.open if packed else open)(file, "rb") as opened:
        head = opened.read(256)
    kind = sources.container(head)
    if kind == "text" and not frames.is_json(head, file.name):
        return "gzip" if packed else "text"
    return "parquet" if kind == "parquet" and not packed else None
