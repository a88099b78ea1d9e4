"""CSV and its relatives, as cells of text.

The top of the file is parsed in Python, to find the header. Polars reads the rest. Where it
cannot be trusted (odd quotes, rows of uneven length), Python reads the rest too and names the row.
"""

import re
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError, counted
from clearlearn.tables.cells import Cells, check_width
from clearlearn.tables.dialect import SEP_LINE, Dialect, find_dialect, records
from clearlearn.tables.header import Layout, find_layout, top_row_count
from clearlearn.tables.margins import notes_start, trim_margins
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.scans import QUOTE, count_byte, count_pair, may_have_leading_zeros
from clearlearn.tables.shapes import shape

# Parsing numbers straight away pays in a large file, unless it has very many columns.
LARGE_BYTES, WIDE = 2**20, 2_000


def read_delimited(
    data: bytes, source: str, options: ReadOptions, known: list[str], all_text: bool
) -> Cells:
    """Read UTF-8 text with LF or CRLF line ends.

    Unless `all_text`, the plainest columns of a large file come back as numbers already.
    """
    dialect = find_dialect(data, options.separator)
    top, lines = top_rows(data, dialect, source)
    layout = find_layout(top, source, options.header, known)
    texts = range(layout.most if all_text or len(data) <= LARGE_BYTES else 0)
    frame = _body(data, dialect, layout, top, lines, options, texts)
    frame = _read_carefully(data, dialect, layout, source) if frame is None else frame
    rows = np.arange(frame.height) + layout.start + 1
    cells = Cells(source, frame, rows, layout.findings, dialect.separator)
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
    frame = _body(data, dialect, layout, *top_rows(data, dialect, source), options, texts)
    return _read_carefully(data, dialect, layout, source) if frame is None else frame


def _body(
    data: bytes,
    dialect: Dialect,
    layout: Layout,
    top: list[list[str]],
    lines: list[int],
    options: ReadOptions,
    texts: Collection[int],
) -> pl.DataFrame | None:
    """The rows of data, if Polars can be trusted with them."""
    if not (dialect.regular and layout.start < len(top)):
        return None
    frame, skip, width = None, lines[layout.start], len(top[layout.start])
    usual = dialect.separator == "," and not (options.decimal or options.date_format)
    if usual and len(texts) < layout.least and width < WIDE:
        plain = enumerate(_plain_dtypes(top[layout.start :], data))
        dtypes = [pl.String if at in texts else dtype for at, dtype in plain]
        frame = _read_quickly(data, dialect, layout, skip, dtypes)
    if frame is None:
        frame = _read_quickly(data, dialect, layout, skip, [pl.String] * width)
    return frame


def top_rows(data: bytes, dialect: Dialect, source: str) -> tuple[list[list[str]], list[int]]:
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


def _plain_dtypes(rows: list[list[str]], data: bytes) -> list[type[pl.DataType]]:
    """A number type for each column whose first cells are bare digits. Polars checks the rest."""
    cells = [",".join(column) for column in zip_longest(*rows, fillvalue="")][: len(rows[0])]
    if any("," in cell and shape(cell.strip()) == "number" for row in rows for cell in row):
        return [pl.String] * len(cells)  # the decimal mark is in question
    dtypes: list[type[pl.DataType]] = []
    for text in cells:
        if not re.fullmatch(r"[-0-9.,e]*", text) or re.search("[0-9.]-|^,*$", text):
            dtypes.append(pl.String)
        elif "." in text:
            dtypes.append(pl.Float64 if re.search(r"\.0*[1-9]", text) else pl.String)
        else:
            dtypes.append(pl.String if "e" in text else pl.Int64)
    if pl.Int64 in dtypes and may_have_leading_zeros(data):
        return [pl.String if dtype is pl.Int64 else dtype for dtype in dtypes]
    return dtypes


def _read_quickly(
    data: bytes, dialect: Dialect, layout: Layout, skip: int, dtypes: Sequence[type[pl.DataType]]
) -> pl.DataFrame | None:
    if len(dtypes) < layout.least:
        return None
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if dialect.quoting else None,
            skip_lines=skip,
            schema={str(at): dtype for at, dtype in enumerate(dtypes)},
        )
    except pl.exceptions.PolarsError:
        return None
    if any((column.cast(pl.String) != "").any() for column in frame[:, layout.most :]):
        return None
    # Polars pads a short row with nulls, so a null in the last column calls for a count.
    if frame.to_series(-1).has_nulls() and not _rows_are_whole(data, dialect, skip, frame):
        return None
    return frame


def _rows_are_whole(data: bytes, dialect: Dialect, skip: int, frame: pl.DataFrame) -> bool:
    start = 0
    for _ in range(skip):
        start = data.index(b"\n", start) + 1
    found = count_byte(data, dialect.separator.encode(), start)
    if dialect.quoting and QUOTE in data:
        inside = pl.col(pl.String).str.count_matches(dialect.separator, literal=True).sum()
        found -= sum(column.item() for column in frame.select(inside))
    absent = (frame.width - 1) * frame.height - found
    if absent == 0:
        return True
    empty_lines = count_pair(data, b"\n\n", start) + count_pair(data, b"\n\r", start)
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
