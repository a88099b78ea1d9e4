"""CSV and its relatives, as cells of text.

The top of the file is parsed in Python, to find the header. Polars reads the rest. Where it
cannot be trusted (odd quotes, rows of uneven length), Python reads the rest too and names the row.
"""

from collections.abc import Collection
from itertools import islice

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError, counted
from clearlearn.tables.cells import Cells, Texts
from clearlearn.tables.dialect import SEP_LINE, Dialect, find_dialect, records
from clearlearn.tables.header import Layout, find_layout, top_row_count
from clearlearn.tables.margins import closing_notes, trim_margins
from clearlearn.tables.names import distinct_names, places_of
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.quick import Body, shown_mark
from clearlearn.tables.scans import count_byte
from clearlearn.tables.sizes import check_spread, check_width

# Parsing numbers straight away pays in a large file, unless it has very many columns.
LARGE_BYTES, WIDE = 2**20, 2_000
MOST_TOP_ROWS = 100_000  # blank ones included
BATCH_CELLS = 2**18


def read_delimited(
    data: bytes, source: str, options: ReadOptions, known: list[str], texts: Texts
) -> Cells:
    """Read UTF-8 text with LF or CRLF line ends.

    The plainest columns of a large file come back as numbers already, except for `texts`.
    """
    dialect = find_dialect(data, options.separator)
    top, lines = top_rows(data, dialect, source)
    layout = find_layout(top, source, options.header, known)
    body = Body(data, dialect, layout, lines[layout.start], top[layout.start :])
    # In a comma-separated file the mark is a point; in any other, a model's saved marks decide.
    parses = len(data) > LARGE_BYTES and (dialect.separator == "," or not known)
    as_text = places_of(texts, distinct_names(layout.names or [""] * layout.most)[0])
    mark = _parser_mark(body, options, as_text) if parses else None
    frame = _read_body(body, source, mark, as_text)
    rows = np.arange(frame.height) + layout.start + 1
    decimal = mark if pl.Float64 in frame.dtypes else None
    cells = Cells(source, frame, rows, layout.findings, dialect.separator, decimal)
    return trim_margins(cells, layout, known)


def read_piece(
    data: bytes,
    dialect: Dialect,
    layout: Layout,
    source: str,
    options: ReadOptions,
    texts: Collection[int],
) -> pl.DataFrame:
    """Rows from the middle of a file. The columns at `texts` are never parsed as numbers."""
    body = Body(data, dialect, layout, 0, top_rows(data, dialect, source)[0])
    mark = _parser_mark(body, options, texts) if dialect.separator == "," else None
    return _read_body(body, source, mark, texts)


def top_rows(data: bytes, dialect: Dialect, source: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines before each."""
    top: list[list[str]] = []
    lines, width, filled = [0], 1, 0
    for cells, line in islice(records(data, dialect, source), MOST_TOP_ROWS):
        check_width(source, len(cells))
        top.append(cells)
        lines.append(line)
        width, filled = max(width, len(cells)), filled + any(cells)
        if filled >= top_row_count(width):
            break
    if SEP_LINE.match(data):
        top[0] = []
    return top, lines


def _parser_mark(body: Body, options: ReadOptions, texts: Collection[int]) -> str | None:
    """The decimal mark with which Polars may parse numbers, or None to leave them as text."""
    if options.date_format or body.layout.most >= WIDE:
        return None
    mark = shown_mark(body.first, body.dialect.separator, texts)
    return mark if options.decimal in (None, mark) else None


def _read_body(body: Body, source: str, mark: str | None, texts: Collection[int]) -> pl.DataFrame:
    height = count_byte(body.data, b"\n")
    width = max([body.layout.most, *map(len, body.first[:1])])
    if height * width > len(body.data):  # which whole rows cannot be
        written = count_byte(body.data, body.dialect.separator.encode()) + 1
        check_spread(source, height, width, written, "Remove its empty and short lines.")
    frame = body.read(mark, texts)
    return _read_carefully(body, source) if frame is None else frame


def _read_carefully(body: Body, source: str) -> pl.DataFrame:
    """Only blank rows and closing notes may be short."""
    layout, width = body.layout, body.layout.most
    rows = islice(records(body.data, body.dialect, source), layout.start, None)
    short: tuple[int, int] | None = None  # the first such row, and its length
    flat = pl.Series(dtype=pl.String)
    batch: list[str | None] = []
    for index, (cells, _) in enumerate(rows):
        if len(cells) > width and "".join(cells[width:]).strip():
            raise _ragged(body, source, *(short or (index, len(cells))))
        if len(cells) < layout.least and "".join(cells).strip():
            short = short or (index, len(cells))
        batch += cells if len(cells) == width else [*cells, *[None] * width][:width]
        if len(batch) > BATCH_CELLS:  # Python's strings take several times the memory
            flat, batch = flat.append(pl.Series(batch, dtype=pl.String)), []
    flat = flat.append(pl.Series(batch, dtype=pl.String)).rechunk()
    starts = np.arange(0, len(flat), width)
    columns = [flat.gather(starts + at).alias(str(at)) for at in range(width)]
    while len(columns) > layout.least and not columns[-1].count():
        columns.pop()
    frame = pl.DataFrame(columns)
    if short and short[0] not in closing_notes(frame):
        raise _ragged(body, source, *short)
    return frame


def _ragged(body: Body, source: str, index: int, count: int) -> InputError:
    layout = body.layout
    remedy = (
        f"Put quotes around any cell that holds {body.dialect.separator!r}"
        if count > layout.most
        else "Complete the row or remove it"
    )
    return InputError(
        f"{source}, row {layout.start + index + 1}: {counted(count, 'cell')} where the table has "
        f"{counted(layout.least, 'column')}. {remedy}, or give the right separator with --sep."
    )
