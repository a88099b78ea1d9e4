"""Excel and OpenDocument workbooks, as cells of text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError, quoted, suggestion
from clearlearn.tables.cells import Cells, stacked
from clearlearn.tables.extents import check_archive
from clearlearn.tables.header import find_layout, top_row_count
from clearlearn.tables.margins import trim_margins
from clearlearn.tables.names import folded, match_names
from clearlearn.tables.numbers import numbers_as_text
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.shapes import EITHER_MARK
from clearlearn.tables.sources import damaged

if TYPE_CHECKING:
    from fastexcel import ExcelReader

WHAT = "workbook (xlsx, xls or ods, with no password)"


def read_workbook(data: bytes, source: str, options: ReadOptions, known: list[str]) -> Cells:
    """Read the named sheet, or else the first that holds a table."""
    import fastexcel

    with _reading(source):
        if data.startswith(b"PK"):
            check_archive(data, source)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, source, options.sheet, known)
        grid = _grid(book, sheet, options.decimal or ".")
    top = grid.head(top_row_count(grid.width) + 100).rows()
    layout = find_layout(top, source, options.header, known)
    frame = grid.slice(layout.start)
    cells = Cells(source, frame, np.arange(frame.height) + layout.start + 1, layout.findings)
    others = [name for name in book.sheet_names if name != sheet]
    if others and options.sheet is None:
        message = f"Read the sheet {sheet!r}, and not {quoted(others)}. Choose with --sheet."
        cells = cells.noting("sheet", message)
    return trim_margins(cells, layout, known)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    """Damage shows as any of a dozen errors from two libraries, or as a panic in Rust."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException:
        raise damaged(source, WHAT) from None


def _choose_sheet(book: "ExcelReader", source: str, wanted: str | None, known: list[str]) -> str:
    names = book.sheet_names
    if not names:
        raise damaged(source, WHAT)
    if wanted is not None:
        if match := match_names([str(wanted)], names):
            return match[str(wanted)]
        raise InputError(f"{source} has no sheet {wanted!r}. {suggestion(str(wanted), names)}")
    if len(names) == 1:
        return names[0]
    expected = {folded(name) for name in known}
    ranks = [_rank(book, name, expected) for name in names]
    best = max(ranks)
    # Notes and cover sheets are much smaller than the table that they describe.
    return next(
        name
        for name, rank in zip(names, ranks, strict=True)
        if rank[:-1] == best[:-1] and rank[-1] * 3 >= best[-1]
    )


def _rank(book: "ExcelReader", name: str, expected: set[str]) -> tuple[bool, int, bool, int]:
    """Whether a sheet is shown, the expected names in it, whether it is a grid, and its size."""
    sheet = book.load_sheet(name, header_row=None, n_rows=100, dtypes="string")
    texts = [cell for row in sheet.to_polars().rows() for cell in row if cell]
    hits = len(expected & set(map(folded, texts)))
    return sheet.visible == "visible", hits, min(sheet.width, sheet.height) > 1, len(texts)


def _grid(book: "ExcelReader", sheet: str, decimal: str) -> pl.DataFrame:
    """Every cell as text. The library's own text rounds numbers, so they are read apart."""
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    if texts.is_empty():
        return texts
    floats = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    both = pl.DataFrame(
        {"text": stacked(texts.get_columns()), "float": stacked(floats.get_columns())}
    )
    text, number = pl.col("text"), pl.col("float")
    # Text cells such as 01234 and 1.50 also have a float, and must stay as they were typed.
    is_number = number.is_not_null() & text.str.contains(r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$")
    exact = pl.lit(numbers_as_text(both["float"]))
    # A fourth decimal keeps 1.234 from being taken for a thousand and more.
    exact = pl.when(exact.str.contains(EITHER_MARK)).then(exact + "0").otherwise(exact)
    cells = both.select(
        pl.when(is_number & (number.abs() < 1e15))
        .then(exact.str.replace(".", decimal, literal=True))
        .otherwise(text.str.replace("^1899-12-31 ", "").str.strip_suffix(" 00:00:00"))
    ).to_series()
    height = texts.height
    return pl.DataFrame({str(at): cells.slice(at * height, height) for at in range(texts.width)})
