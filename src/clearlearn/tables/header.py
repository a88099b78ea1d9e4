"""The top of a table: titles, the header if there is one, and a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from clearlearn.core.errors import InputError
from clearlearn.core.records import Finding
from clearlearn.tables.cells import row_list
from clearlearn.tables.likeness import Row, is_header, votes
from clearlearn.tables.names import folded, is_positional
from clearlearn.tables.shapes import CURRENCY, UNITS, shape

MOST_TITLE_ROWS = 30
UNIT_CELL = re.compile(
    rf"[(\[].*[)\]]|(in )?({UNITS}|{CURRENCY}|%|[sh]|sec|(year|month|day|hour|unit|count)s?|yrs?"
    r"|pcs|usd|eur|gbp|\w{1,4}/\w{1,4})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """`start` indexes the first row of data. Each has from `least` to `most` cells."""

    names: list[str] | None
    start: int
    least: int
    most: int
    findings: tuple[Finding, ...]


def top_row_count(width: int) -> int:
    """How many rows to look at: fewer in a wide table, where each says more."""
    return min(100, max(8, 20_000 // max(width, 1)))


def find_layout(
    top: Sequence[Sequence[str | None]], source: str, header: bool | None, known: list[str]
) -> Layout:
    """Decide where the data starts. `known` holds the column names that a model expects."""
    trimmed = ([(cell or "").strip() for cell in row] for row in top)
    filled = {at: row for at, row in enumerate(trimmed) if any(row)}
    if not filled:
        raise InputError(f"{source} is empty. Check that it was saved or exported in full.")
    places, rows = list(filled), list(filled.values())
    told = header is not None
    first, header = _first_row(rows, header, known)
    notes = [("title", places[:first], "text above the table")] if first else []
    if not header:
        unnamed = Finding("no_header", (), _NO_HEADER)
        findings = _left_out(notes) + (() if known or told else (unnamed,))
        most = len(rows[first])
        return Layout(None, places[first], most, most, findings)
    names, last = rows[first], first
    second = _second_row(rows[first:], source, places[min(first + 1, len(rows) - 1)] + 1)
    if second:
        last += 1
        if second == "names":
            names = rows[last]
            notes.append(("title", [places[first]], "group names above the column names"))
        else:
            notes.append(("units_row", [places[last]], "units, not data"))
    least = max(at for at, name in enumerate(names) if name) + 1
    return Layout(names, places[last] + 1, least, len(names), _left_out(notes))


_NO_HEADER = (
    "The first row is read as data, and the columns are named column_1, column_2 and so on. "
    "If it holds names, give --header."
)


def _left_out(notes: list[tuple[str, list[int], str]]) -> tuple[Finding, ...]:
    return tuple(
        Finding(kind, (), f"Left out {row_list([at + 1 for at in places])}: {what}.")
        for kind, places, what in notes
    )


def _first_row(rows: list[Row], header: bool | None, known: list[str]) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    if known and header is not False:
        wanted = {folded(name) for name in known}
        hits = [len(wanted & set(map(folded, row))) for row in rows[:MOST_TITLE_ROWS]]
        if max(hits):
            return hits.index(max(hits)), True
    first = _title_count(rows, header)
    row, below = rows[first], rows[first + 1 :]
    if header is None and known and all(map(is_positional, known)):
        return first, votes(row, below).names > 0 and is_header(row, below)
    return first, is_header(row, below) if header is None else header


def _title_count(rows: list[Row], header: bool | None) -> int:
    """Titles are lone texts, or sparse rows above a fuller one that is clearly a header."""
    width = sorted(map(len, rows))[len(rows) * 3 // 4]
    sizes = [sum(map(bool, row)) for row in rows]
    above, first = 0, 0
    for at, row in enumerate(rows[: min(MOST_TITLE_ROWS, len(rows) - 1)]):
        remark = sizes[at] <= 2 < width and row[0].endswith(":")
        fuller = at and not remark and sizes[at] > above
        if fuller and header is not False and _clearly_names(rows, at, above):
            return at
        if at == first and _is_title(row, rows[at + 1 :], width):
            first += 1
        above = max(above, 1 if remark or at < first else sizes[at])
        if above > 1 and above >= max(sizes) - (not row[0]):
            break
    return first


def _is_title(row: Row, below: list[Row], width: int) -> bool:
    if row[0].startswith(("# ", "```")) and len(row) != width:
        return True
    if len(row) == width > 1 and len(row) < 3:
        return len(below) > 1 and row[0].endswith(":") and is_header(below[0], below[1:])
    if any(row[1:]) or shape(row[0]) != "text" or width == 1:
        return False
    if len(row) >= width:
        return votes(row, below).names > 0
    # One word above pairs of cells is more likely the header of a column with stray separators.
    return width > 2 or " " in row[0] or is_header(below[0], below[1:])


def _clearly_names(rows: list[Row], at: int, above: int) -> bool:
    row, below = rows[at], rows[at + 1 :]
    if (above == len(row) - 1 and _is_units(row)) or not is_header(row, below):
        return False
    if votes(row, below).names:
        return True
    # With no numbers to go by, only a lone first cell in each row above is taken for a title.
    return above == 1 and all(row) and all(title[0] for title in rows[:at])


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-")]
    return sum(bool(UNIT_CELL.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def _second_row(rows: list[Row], source: str, number: int) -> str | None:
    """What the row under the header holds, if it is not data: "units" or "names"."""
    if len(rows) < 3:
        return None
    if not "".join(rows[1]).strip("-=") and len(rows[1]) > 1:
        return "units"  # dashes for columns that have none, or a rule under the names
    vote = votes(rows[1], rows[2:])
    if vote.data or not vote.names:
        return None
    upper, lower = ([cell for cell in row if cell] for row in rows[:2])
    if len(set(upper)) < len(upper) <= len(lower) and len(set(lower)) > len(set(upper)):
        return "names"
    if _is_units(rows[1]):
        return "units"
    if vote.names > 1:
        raise InputError(
            f"{source}, row {number}: text above columns of numbers, like a second header row "
            "or a row of units. Keep one row of column names."
        )
    return None
