"""A large CSV file, as pieces that start and end with whole rows."""

import gzip
import re
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError, require
from clearlearn.core.limits import MAX_CELL_BYTES
from clearlearn.core.parts import Machine, Place, scratch_space
from clearlearn.core.records import Finding
from clearlearn.tables import delimited, sources
from clearlearn.tables.cells import Cells, Texts
from clearlearn.tables.dialect import Dialect, find_dialect
from clearlearn.tables.header import Layout, find_layout
from clearlearn.tables.margins import ROW_INDEX, is_row_index, trim_piece
from clearlearn.tables.names import distinct_names, places_of, positional
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.pieces import Pieces, kind_of
from clearlearn.tables.scans import NEWLINE, QUOTE, count_byte
from clearlearn.tables.sizes import check_ratio

_HEAD_BYTES, _LONGEST_LINE = 2**22, 2**26


@dataclass(frozen=True)
class _TextFile:
    path: Path
    source: str
    options: ReadOptions
    dialect: Dialect
    layout: Layout
    names: list[str]
    indexed: bool  # its first column numbers the rows, and is left out


@dataclass(frozen=True)
class _Mark:
    """A place in a file, and whether it lies between quotes."""

    offset: int
    quoted: bool

    def next_row(self, file: BinaryIO, source: str) -> tuple[int, int]:
        """Where the first row after it starts, and how many line ends come before that."""
        file.seek(self.offset)
        for window in (2**12, 2 * MAX_CELL_BYTES):
            text = np.frombuffer(file.read(window), np.uint8)
            ends = np.flatnonzero(text == NEWLINE)
            outside = np.cumsum(text == QUOTE)[ends] % 2 == self.quoted
            if outside.any():
                return self.offset + int(ends[outside][0]) + 1, int(outside.argmax()) + 1
            file.seek(self.offset)
        rest = len(file.readline(_LONGEST_LINE))  # a stray quote may have misled the count
        require(
            rest < _LONGEST_LINE,
            f"{source} has a line longer than the limit of {_LONGEST_LINE:,} bytes. Shorten it.",
        )
        return self.offset + rest, 1


@dataclass(frozen=True)
class _TextPiece:
    file: _TextFile
    start: _Mark
    stop: _Mark | None
    lines_above: int
    first: bool

    @property
    def shift(self) -> int:
        return -self.file.layout.start - 1

    def read(self, texts: Texts) -> Cells:
        own = self.file
        data, skipped = self._bytes()
        above = own.layout.start + self.lines_above + skipped
        try:
            frame = self._parsed(sources.as_utf8(data, "utf-8", own.source), texts)
        except InputError as error:
            renumbered = re.sub(r"(?<=, row )\d+", lambda n: str(int(n[0]) + above), str(error))
            raise InputError(renumbered) from None
        cells = Cells(
            own.source, frame, above + 1 + np.arange(len(frame)), (), own.dialect.separator
        )
        cells = trim_piece(cells, own.layout, last=self.stop is None)
        empty = (
            pl.lit(None, pl.String).alias(str(at)) for at in range(frame.width, len(own.names))
        )
        whole = cells.frame.with_columns(empty)  # an unnamed last column may be empty in this piece
        named = whole[:, : len(own.names)].rename(lambda at: own.names[int(at)])
        return replace(cells, frame=named[:, own.indexed :])

    def _bytes(self) -> tuple[bytes, int]:
        """Its whole rows, and how many line ends lie between its mark and the first of them."""
        path, source = self.file.path, self.file.source
        with sources.opening(source, path), path.open("rb") as file:
            start, skipped = self.start.offset, 0
            if not self.first:
                start, skipped = self.start.next_row(file, source)
            length = max(0, self.stop.next_row(file, source)[0] - start) if self.stop else -1
            file.seek(start)
            return file.read(length), skipped

    def _parsed(self, data: bytes, texts: Texts) -> pl.DataFrame:
        own = self.file
        dialect = find_dialect(data, own.dialect.separator) if own.dialect.quoting else own.dialect
        layout, as_text = replace(own.layout, start=0), places_of(texts, own.names)
        return delimited.read_piece(data, dialect, layout, own.source, own.options, as_text)


def cut_text(
    source: str, options: ReadOptions, known: list[str], place: Place, size: int
) -> Pieces:
    """One pass counts quotes and lines, which tells each piece where its first row starts."""
    path = _as_plain(Path(source).expanduser().resolve(), source, options, place)
    file, begin, findings = _described(path, source, options, known)
    offsets = list(range(begin, path.stat().st_size, size))
    require(offsets, f"{source} has no rows of data. Check that it was saved or exported in full.")
    counts = place.parts(offsets).gathered(lambda at: _count(path, source, at, size))
    quotes, ends = ([0, *accumulate(column)] for column in zip(*counts, strict=True))
    paired = file.dialect.quoting and file.dialect.regular
    marks = [_Mark(at, paired and bool(n % 2)) for at, n in zip(offsets, quotes, strict=False)]
    pieces = [
        _TextPiece(file, start, stop, ends[k], k == 0)
        for k, (start, stop) in enumerate(zip(marks, [*marks[1:], None], strict=True))
    ]
    return Pieces(source, place.parts(pieces), max(1, ends[-1]), len(file.names), findings)


def _described(
    path: Path, source: str, options: ReadOptions, known: list[str]
) -> tuple[_TextFile, int, tuple[Finding, ...]]:
    """From the top of the file: its form, and the byte at which its data starts."""
    with path.open("rb") as file:
        quoted = bool(count_byte(file.read(_HEAD_BYTES), b'"') % 2)
        end = _Mark(_HEAD_BYTES, quoted).next_row(file, source)[0]
        file.seek(0)
        head = file.read(end)
    text = sources.as_utf8(head, "utf-8", source)
    dialect = find_dialect(text, options.separator)
    top, lines = delimited.top_rows(text, dialect, source)
    layout = find_layout(top, source, options.header, known)
    *above, _ = head.split(b"\n", lines[layout.start])
    begin = sum(map(len, above)) + len(above)
    filled = (at + 1 for row in top[layout.start :] for at, cell in enumerate(row) if cell.strip())
    header = (layout.names or list(map(positional, range(layout.most))))[
        : max([layout.least, *filled])
    ]
    first = pl.Series([row[0] for row in top[layout.start :] if any(row)], dtype=pl.String)
    indexed = not header[0] and not known and is_row_index(first)
    names, renamed = distinct_names(["\0", *header[1:]] if indexed else header)
    findings = (*layout.findings, *renamed, *[ROW_INDEX] * indexed)
    return _TextFile(path, source, options, dialect, layout, names, indexed), begin, findings


def _count(path: Path, source: str, offset: int, size: int) -> tuple[int, int]:
    with sources.opening(source, path), path.open("rb") as file:
        file.seek(offset)
        data = file.read(size)
    return count_byte(data, b'"'), count_byte(data, b"\n")


def _as_plain(file: Path, source: str, options: ReadOptions, place: Place) -> Path:
    """The file itself, or a copy in UTF-8 that is unpacked and has LF line ends."""
    packed = kind_of(file) == "gzip"
    with file.open("rb") as opened:
        head = opened.read(2**16)
    if not packed and options.encoding == "utf-8" and (b"\n" in head or b"\r" not in head):
        return file
    if not isinstance(place, Machine):
        raise InputError(f"Workers read plain UTF-8 text or Parquet. Convert {source} to either.")
    copy = place.folder / "unpacked"
    with (
        scratch_space(),
        sources.unpacking(source),
        sources.decoding(source, options.encoding),
        (gzip.open if packed else open)(file, "rt", encoding=options.encoding) as text,
        copy.open("w", encoding="utf-8", newline="\n") as out,
    ):
        while block := text.read(2**22):
            out.write(block)
            check_ratio(source, file.stat().st_size, out.tell())
    return copy
