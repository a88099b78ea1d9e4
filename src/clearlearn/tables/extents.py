"""How far a workbook's cells reach. One far cell makes the whole rectangle up to it take memory.

What a sheet declares about itself may be absent, or count cells that only have a colour.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from clearlearn.tables.sizes import check_held, check_ratio, check_spread

_REMEDY = "Delete the cells that lie far from the table."
_XLSX_CELL = re.compile(rb" r=[\"']([A-Za-z]+)([0-9]+)[^<>/]*>")
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([ />][^<>]*)")
_ODS_REPEATS = re.compile(rb'-repeated="([0-9]+)"')


def check_archive(data: bytes, source: str) -> None:
    """Refuse an xlsx or ODS file that would take far more memory than its cells need."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        check_held(source, size)
        check_ratio(source, len(data), size)
        for name in archive.namelist():
            if name == "content.xml" or re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
                with archive.open(name) as part:
                    extents = _ods_extents if name == "content.xml" else _xlsx_extents
                    for height, width, written in extents(_blocks(part)):
                        check_spread(source, height, width, written, _REMEDY)


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """The XML in blocks that cut no tag in two."""
    rest = b""
    while block := part.read(2**20):
        whole, opening, last = (rest + block).rpartition(b"<")
        yield whole
        rest = (opening + last)[:10_000]


def _xlsx_extents(blocks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """The rows, the columns and the filled cells of one sheet."""
    height = width = written = 0
    for block in blocks:
        if cells := _XLSX_CELL.findall(block):
            columns, rows = (set(parts) for parts in zip(*cells, strict=True))
            height = max(height, *map(int, rows))
            width = max(width, *map(_column_number, columns))
            written += len(cells)
    yield height, width, written


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"A"), _column_number(b"xfd")
    (1, 16384)
    """
    return sum(letter % 32 * 26**power for power, letter in enumerate(letters[::-1][:9]))


def _ods_extents(blocks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """The same for each sheet of a file, in which one tag stands for a run of rows or cells."""
    height = width = written = row = column = 0
    for block in blocks:
        for tag, attributes in _ODS_TAG.findall(block):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                yield height, width, written
                height = width = written = row = 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"office:" in attributes:
                    height, width, written = row, max(width, column), written + 1
    yield height, width, written
