"""Which character separates the cells of a text file, and whether its quotes mean anything."""

import _csv
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from clearlearn.core.errors import InputError
from clearlearn.core.limits import MAX_CELL_BYTES
from clearlearn.tables.scans import QUOTE, has_padding, quotes_span_lines, quotes_wrap_cells
from clearlearn.tables.shapes import shape

# Ties go to the earlier: commas inside cells are common, tabs and semicolons are not.
SEPARATORS = "\t;,|"
SEP_LINE = re.compile(rb'"?sep=([^\n"\x80-\xff])"?[,;\t]*\r?\n', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """`regular` is true where every quote opens or closes a cell, as the fast parser needs."""

    separator: str
    quoting: bool = True
    regular: bool = True


def find_dialect(data: bytes, given: str | None) -> Dialect:
    """Work out the dialect of UTF-8 text."""
    declared = SEP_LINE.match(data)
    separator = given or (declared[1].decode() if declared else _likeliest_separator(data))
    padded = separator == " " and has_padding(data)
    if QUOTE not in data:
        return Dialect(separator, regular=not padded)
    regular = quotes_wrap_cells(data, separator)
    if separator == "\t" and _quotes_are_text(data, regular):
        return Dialect(separator, quoting=False)
    return Dialect(separator, regular=regular and not padded)


def _quotes_are_text(data: bytes, regular: bool) -> bool:
    """Tab-separated files are often written with no quoting: each line is then a whole row."""
    if regular and not quotes_span_lines(data):
        return False
    if b'\t "' in data and not data.count(b"\t") - data.count(b"\t "):
        return False  # a space follows every tab, and the quotes come after it
    return len({line.count(b"\t") for line in io.BytesIO(data) if line.strip()}) == 1


def _likeliest_separator(data: bytes) -> str:
    head = io.BytesIO(data).readlines(2**16)[:100]
    head += islice(io.BytesIO(data), len(head), 5)
    lines = [line.decode()[:100_000] for line in head if line.strip()]
    if _is_one_column_of_numbers(lines):
        return ";"
    scores = {separator: _agreement(lines, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= 0.5 or (lines and best in lines[0]):
        return best
    if _is_spaced_numbers(lines):
        return " "
    return ","


def _agreement(lines: list[str], separator: str) -> float:
    """The share of rows that split into the commonest number of cells, if that is over one."""
    text = "".join(lines)
    if separator not in text:
        return 0.0
    bare = re.sub(r'(?:^|(?<=[\t;,| \n]))"(?:[^"]|"")*+"', "q", text)
    counts = [line.count(separator) for line in bare.split("\n") if line]
    return max(Counter(filter(None, counts)).values(), default=0) / len(counts)


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """One name above numbers with decimal commas."""
    if len(lines) < 2 or any(separator in lines[0] for separator in SEPARATORS):
        return False
    cells = [line.strip() for line in lines[1:]]
    return any("," in cell for cell in cells) and all(shape(cell) != "text" for cell in cells)


def _is_spaced_numbers(lines: list[str]) -> bool:
    rows = [line.split() for line in lines]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    return sum(shape(cell) == "number" for cell in rows[-1]) * 2 >= len(rows[0]) and (
        shape(lines[-1].strip()) != "date"
    )


def records(data: bytes, dialect: Dialect, source: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, with the number of lines read so far. Slow, but it forgives and locates."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    pending: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.BytesIO(data):
            text = line.decode()
            pending.append(text.strip() + "\n" if dialect.separator == " " else text)
            yield pending[-1]
        pending.append("")  # joins a row only if a quote is still open

    reader, row = _reader(lines(), dialect), 1
    try:
        for cells in reader:
            if len(pending) > 1:  # an unclosed quote swallows the lines after it
                list(_reader(iter(pending), dialect, strict=True))
            pending.clear()
            yield cells, reader.line_num
            row += 1
    except csv.Error as error:
        if "limit" in str(error) and len(pending) == 1:
            problem = f"a cell is longer than the limit of {MAX_CELL_BYTES:,} bytes. Shorten it."
        else:
            problem = 'a quote (") is opened and not closed. Close it or remove it.'
        raise InputError(f"{source}, row {row}: {problem}") from None


def _reader(lines: Iterator[str], dialect: Dialect, strict: bool = False) -> _csv.Reader:
    return csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
        skipinitialspace=not dialect.regular,
        strict=strict,
    )
