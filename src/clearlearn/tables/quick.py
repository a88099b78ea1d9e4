"""The rows of a CSV file by Polars' parser, with the checks that say whether to trust it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

from clearlearn.tables.dialect import Dialect
from clearlearn.tables.header import Layout
from clearlearn.tables.margins import closing_notes
from clearlearn.tables.scans import QUOTE, count_byte, count_pair, may_have_leading_zeros
from clearlearn.tables.shapes import EITHER_MARK, shape

Dtypes = Sequence[type[pl.DataType]]


def shown_mark(rows: list[list[str]], separator: str, texts: Collection[int]) -> str | None:
    """The decimal mark, if the first rows leave no doubt of it. The `texts` do not settle it."""
    cells = {cell.strip() for row in rows for cell in row}
    marked = {
        mark: [cell for cell in cells if mark in cell and shape(cell) == "number"] for mark in ".,"
    }
    mark = "," if marked[","] else "."
    # A mark that comes twice in a number parts its thousands.
    if (marked[","] and marked["."]) or any(cell.count(mark) > 1 for cell in marked[mark]):
        return None
    if separator == ",":
        return None if marked[","] else "."
    telling = {cell for cell in marked[mark] if not re.match(EITHER_MARK, cell)}
    every = enumerate(zip_longest(*rows, fillvalue=""))
    columns = ({cell.strip() for cell in column} for at, column in every if at not in texts)
    shapes = (set(map(shape, column)) for column in columns if column & telling)
    return mark if any(found <= {"number", "blank"} for found in shapes) else None


@dataclass(frozen=True)
class Body:
    """The rows of data in UTF-8 text. They start after `skip` lines, with the `first` rows."""

    data: bytes
    dialect: Dialect
    layout: Layout
    skip: int
    first: list[list[str]]

    def read(self, mark: str | None, texts: Collection[int]) -> pl.DataFrame | None:
        """The rows, or None if Polars cannot be trusted with them.

        Given a decimal `mark`, plain columns other than `texts` come back as numbers.
        """
        if not (self.dialect.regular and self.first and len(self.first[0]) >= self.layout.least):
            return None
        as_text = [pl.String] * len(self.first[0])
        dtypes = self._plain_dtypes(mark, texts) if mark else as_text
        frame = self._parsed(dtypes, mark == ",") if dtypes != as_text else None
        frame = self._parsed(as_text, False) if frame is None else frame
        return frame if frame is not None and self._rows_are_even(frame) else None

    def _plain_dtypes(self, mark: str, texts: Collection[int]) -> Dtypes:
        """A number type for each column whose first cells are bare digits."""
        columns = list(zip_longest(*self.first, fillvalue=""))[: len(self.first[0])]
        dtypes = [
            pl.String if at in texts else _plain_dtype(";".join(cells).replace(mark, "."))
            for at, cells in enumerate(columns)
        ]
        if pl.Int64 in dtypes and may_have_leading_zeros(self.data, self.dialect.separator):
            return [pl.String if dtype is pl.Int64 else dtype for dtype in dtypes]
        return dtypes

    def _parsed(self, dtypes: Dtypes, decimal_comma: bool) -> pl.DataFrame | None:
        try:
            frame = pl.read_csv(
                self.data,
                has_header=False,
                separator=self.dialect.separator,
                quote_char='"' if self.dialect.quoting else None,
                skip_lines=self.skip,
                schema={str(at): dtype for at, dtype in enumerate(dtypes)},
                decimal_comma=decimal_comma,
            )
        except pl.exceptions.PolarsError:
            return None
        # Among decimal commas Polars still takes a point, and so misreads a thousand in 1.234.
        if decimal_comma and count_byte(self._lines(), b".") != _count_in_text(frame, "."):
            return None
        return frame

    def _rows_are_even(self, frame: pl.DataFrame) -> bool:
        """Polars pads a short row with nulls, so a null in the last column calls for a count."""
        if any((column.cast(pl.String) != "").any() for column in frame[:, self.layout.most :]):
            return False
        if not frame.to_series(-1).has_nulls():
            return True
        notes, separator = len(closing_notes(frame)), self.dialect.separator
        lines, frame = self._lines(but_last=notes), frame.head(frame.height - notes)
        found = count_byte(lines, separator.encode())
        if self.dialect.quoting and QUOTE in self.data:
            found -= _count_in_text(frame, separator)
        absent = (frame.width - 1) * frame.height - found
        return not absent or absent == (frame.width - 1) * (
            count_pair(lines, b"\n\n") + count_pair(lines, b"\n\r")
        )

    def _lines(self, but_last: int = 0) -> memoryview:
        start, stop = 0, len(self.data)
        for _ in range(self.skip):
            start = self.data.index(b"\n", start) + 1
        for _ in range(but_last):
            stop = self.data.rfind(b"\n", 0, stop - 1) + 1
        return memoryview(self.data)[start:stop]


def _plain_dtype(cells: str) -> type[pl.DataType]:
    """From a column's first cells, joined by semicolons. Whole numbers written as 7.0 are text."""
    if not re.fullmatch(r"[-0-9.;e]*", cells) or re.search("[0-9.]-|^;*$", cells):
        return pl.String
    if "." in cells:
        return pl.Float64 if re.search(r"\.0*[1-9]", cells) else pl.String
    return pl.String if "e" in cells else pl.Int64


def _count_in_text(frame: pl.DataFrame, character: str) -> int:
    counts = frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
    return sum(column.item() for column in counts)
