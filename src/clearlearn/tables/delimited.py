"""CSV and its relatives, as cells of text.

The top of the file is parsed in Python, to find the header. Polars reads the rest. Where it
cannot be trusted (odd quotes, rows of uneven length), Python reads the rest too and names the row.
"""

import re
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError, counted
from clearlearn.tables.cells import Cells, check_width, stacked
from clearlearn.tables.dialect import QUOTE, SEP_LINE, Dialect, find_dialect, records
from clearlearn.tables.header import Layout, find_layout, top_row_count
from clearlearn.tables.margins import notes_start, trim_margins
from clearlearn.tables.options import ReadOptions


def read_delimited(data: bytes, source: str, options: ReadOptions, known: list[str]) -> Cells:
    """Read UTF-8 text with LF line ends."""
    dialect = find_dialect(data, options.separator)
    top, lines = _top(data, dialect, source)
    layout = find_layout(top, source, options.header, known)
    frame = None
    if dialect.regular and layout.start < len(top):
        width = len(top[layout.start])
        frame = _read_quickly(data, dialect, layout, lines[layout.start], width)
    if frame is None:
        frame = _read_carefully(data, dialect, layout, source)
    rows = np.arange(frame.height) + layout.start + 1
    cells = Cells(source, frame, rows, layout.findings, dialect.separator)
    return trim_margins(cells, layout, known)


def _top(data: bytes, dialect: Dialect, source: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines before each."""
    top: list[list[str]] = []
    lines, width, filled = [0], 1, 0
    for cells, line in records(data, dialect, source):
        check_width(source, len(cells))
        top.append(cells)
        lines.append(line)
        width, filled = max(width, len(cells)), filled + any(cells)
        if filled >= top_row_count(width):
            break
    if SEP_LINE.match(data):
        top[0] = []
    return top, lines


def _read_quickly(
    data: bytes, dialect: Dialect, layout: Layout, skip: int, width: int
) -> pl.DataFrame | None:
    if width < layout.least or width == 0:
        return None
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if dialect.quoting else None,
            skip_lines=skip,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if frame.width != width:
        return None
    if any((column != "").any() for column in frame[:, layout.most :]):
        return None
    # Polars pads a short row with nulls, so a null in the last column calls for a count.
    if frame.to_series(-1).has_nulls() and not _rows_are_whole(data, dialect, skip, frame):
        return None
    return frame


def _rows_are_whole(data: bytes, dialect: Dialect, skip: int, frame: pl.DataFrame) -> bool:
    start = 0
    for _ in range(skip):
        start = data.index(b"\n", start) + 1
    text, code = np.frombuffer(data, np.uint8), ord(dialect.separator)
    blocks = range(start, len(text), 2**18)
    found = sum(int(np.count_nonzero(text[at : at + 2**18] == code)) for at in blocks)
    if dialect.quoting and QUOTE in data:
        inside = stacked(frame.get_columns()).str.count_matches(dialect.separator, literal=True)
        found -= int(inside.sum())
    absent = (frame.width - 1) * frame.height - found
    if absent == 0:
        return True
    empty_lines = len(re.compile(rb"\n(?=\n)").findall(data, start))
    return absent == (frame.width - 1) * empty_lines


def _read_carefully(data: bytes, dialect: Dialect, layout: Layout, source: str) -> pl.DataFrame:
    rows = [cells for cells, _ in islice(records(data, dialect, source), layout.start, None)]
    notes = notes_start(rows)
    for index, cells in enumerate(rows):
        too_long = any(cell.strip() for cell in cells[layout.most :])
        if too_long or (len(cells) < layout.least and index < notes and "".join(cells).strip()):
            raise _ragged(source, layout.start + index + 1, len(cells), layout, dialect)
    columns = list(islice(zip_longest(*rows), layout.most))
    columns += [(None,) * len(rows)] * (layout.least - len(columns))
    return pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])


def _ragged(source: str, row: int, count: int, layout: Layout, dialect: Dialect) -> InputError:
    remedy = (
        f"Put quotes around any cell that holds {dialect.separator!r}"
        if count > layout.most
        else "Complete the row or remove it"
    )
    return InputError(
        f"{source}, row {row}: {counted(count, 'cell')} where the table has "
        f"{counted(layout.least, 'column')}. {remedy}, or give the right separator with --sep."
    )
