"""A table cut into pieces that can each be read alone, on any machine that sees its files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from clearlearn.core.parts import Parts
from clearlearn.core.records import Finding
from clearlearn.tables import frames, sources
from clearlearn.tables.cells import Cells

Texts = Collection[str] | Literal[True]  # the columns that must not be parsed as numbers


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


def kind_of(file: Path) -> Literal["parquet", "workbook", "json", "gzip", "text"]:
    with file.open("rb") as opened:
        head = opened.read(256)
    if head.startswith(b"\x1f\x8b"):
        return "json" if frames.is_json(b"", file.name) else "gzip"
    kind = sources.container(head)
    return "json" if kind == "text" and frames.is_json(head, file.name) else kind
