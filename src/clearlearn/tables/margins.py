"""What surrounds the data in a saved sheet: blank rows, closing notes and unnamed columns."""

import re
from dataclasses import replace

import polars as pl

from clearlearn.core.records import Finding
from clearlearn.tables.cells import Cells, row_texts
from clearlearn.tables.header import Layout
from clearlearn.tables.names import distinct_names, positional
from clearlearn.tables.shapes import shape
from clearlearn.tables.totals import total_rows

ROW_INDEX = Finding("index", (), "Left out the unnamed first column: it numbers the rows.")
MOST_NOTE_ROWS = 12
NOTE = re.compile(r"```|# |\* ?\w|©|(sources?|notes?) ?:|\(?[0-9]+ rows?\b", re.IGNORECASE)


def trim_margins(cells: Cells, layout: Layout, known: list[str]) -> Cells:
    """Name the columns, and leave out the rows that are not data."""
    if cells.frame.is_empty():
        return cells
    cells = _without_blank_rows(_without_notes(cells))
    cells = _without_repeated_header(cells, layout.names)
    cells = cells.without(total_rows(cells.frame), "totals_row", "totals of the other rows")
    return _named(cells, layout.names, known)


def trim_piece(cells: Cells, layout: Layout, last: bool) -> Cells:
    """Leave out the rows that are not data, from one piece of a large file."""
    if cells.frame.is_empty():
        return cells
    cells = _without_blank_rows(_without_notes(cells) if last else cells)
    cells = _without_repeated_header(cells, layout.names)
    totals = total_rows(cells.frame, ends_more=last)
    return cells.without(totals, "totals_row", "totals of the other rows")


def closing_notes(frame: pl.DataFrame) -> range:
    """The rows of closing notes: lone texts at the end, after a gap or opening as notes do."""
    start = end = frame.height
    for at in reversed(range(end)[-MOST_NOTE_ROWS - 1 :]):
        first, *rest = row_texts(frame, at)
        if any(rest) or shape(first) in ("number", "date"):
            # Lone texts that run on from the data are data, and so are those after them.
            return range(start if start == at + 1 else end, end)
        if not first or NOTE.match(first):
            start = at
    return range(end, end)


def _without_notes(cells: Cells) -> Cells:
    frame = cells.frame
    if frame.width == 1 or not _is_blank(frame.to_series(1).tail(1)).all():
        return cells
    notes = [at for at in closing_notes(frame) if row_texts(frame, at)[0]]
    return cells.without(notes, "notes", "notes below the table")


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def _is_empty(column: pl.Series) -> bool:
    return _is_blank(column.head(1)).all() and _is_blank(column).all()


def _without_blank_rows(cells: Cells) -> Cells:
    indices, end = _blank_rows(cells.frame), cells.frame.height
    while indices and indices[-1] == end - 1:
        end = indices.pop()
    if end < cells.frame.height:
        cells = replace(cells, frame=cells.frame.head(end), rows=cells.rows[:end])
    if cells.frame.width == 1:  # a gap in a lone column is a missing value
        return cells
    return cells.without(indices, "blank_rows", "blank")


def _blank_rows(frame: pl.DataFrame) -> list[int]:
    """The fullest column leaves few rows for the others to rule out."""
    columns = sorted(frame.get_columns(), key=pl.Series.null_count)
    # Every character that can start a blank cell in a file sorts before "!".
    suspects = columns[0] < "!" if columns[0].dtype == pl.String else columns[0].is_null()
    rows = suspects.fill_null(True).arg_true()
    for column in columns:
        if rows.is_empty():
            break
        cells = column.gather(rows)
        if cells.null_count() < len(cells):
            rows = rows.filter(_is_blank(cells))
    return rows.to_list()


def _without_repeated_header(cells: Cells, names: list[str] | None) -> Cells:
    if names is None or cells.frame.width < 2 or set(cells.frame.dtypes) != {pl.String}:
        return cells
    at = next(at for at, name in enumerate(names) if name)
    suspects = (cells.frame.to_series(at) == names[at]).arg_true()
    if not len(suspects):
        return cells
    repeats = [
        index
        for index, row in zip(suspects, cells.frame[suspects].iter_rows(), strict=True)
        if all((cell or "").strip() == name for cell, name in zip(row, names, strict=False))
    ]
    return cells.without(repeats, "repeated_header", "the header again")


def _named(cells: Cells, header: list[str] | None, known: list[str]) -> Cells:
    columns = cells.frame.get_columns()
    if header is None:
        while not known and len(columns) > 1 and _is_empty(columns[-1]):
            columns.pop()
        header = [positional(at) for at in range(len(columns))]
    header = header[: len(columns)]
    spare = {at for at, name in enumerate(header) if not name and _is_empty(columns[at])}
    if not header[0] and not known and 0 not in spare and is_row_index(columns[0]):
        spare.add(0)
        cells = cells.noting(ROW_INDEX.kind, ROW_INDEX.message)
    expected = set(known)
    spare = {at for at in spare if positional(at) not in expected}
    given = [f"\0{at}" if at in spare else name for at, name in enumerate(header)]
    names, findings = distinct_names(given)
    kept = [columns[at].alias(name) for at, name in enumerate(names) if at not in spare]
    return replace(cells, frame=pl.DataFrame(kept), findings=cells.findings + findings)


def is_row_index(column: pl.Series) -> bool:
    """Distinct whole numbers, as pandas and R write before each row."""
    numbers = column.cast(pl.String).str.strip_chars().cast(pl.UInt64, strict=False)
    return not numbers.has_nulls() and numbers.n_unique() == len(numbers)
