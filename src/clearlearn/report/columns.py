"""How each column was read, as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from clearlearn.core.records import CellFormat
from clearlearn.report.blocks import Fold, Table

if TYPE_CHECKING:
    from clearlearn.study.results import Study

_ALL_OPEN, _OPEN_ROWS, _MOST_ROWS = 30, 15, 2000


def column_tables(study: Study) -> list[Any]:
    """In a wide table, the columns that were left out come first."""
    formats = {own.name: own for own in study.model.model_.schema.formats}
    roles = sorted(study.columns, key=lambda role: role.used and len(study.columns) > _ALL_OPEN)
    rows = [
        (
            role.name,
            role.kind + _spelling(formats.get(role.name)),
            f"left out: {role.reason}" if role.reason else "used",
            f"{role.distinct:,}",
            f"{role.missing:,}" * bool(role.missing),
        )
        for role in roles
    ]
    return folded_table(("Column", "Read as", "Use", "Values", "Missing"), rows, 3, "columns")


def folded_table(heads: tuple[str, ...], rows: list[Any], left: int, noun: str) -> list[Any]:
    """A long table shows its first rows, and the rest when the reader asks."""
    if len(rows) <= _ALL_OPEN:
        return [Table(heads, rows, left)]
    more, hidden = rows[_OPEN_ROWS:_MOST_ROWS], len(rows[_MOST_ROWS:])
    note = f"Not listed: {hidden:,} more {noun}. --json lists each." * bool(hidden)
    return [
        Table(heads, rows[:_OPEN_ROWS], left),
        Fold(f"{len(more):,} more {noun}", [Table(heads, more, left, note)]),
    ]


def _spelling(cells: CellFormat | None) -> str:
    if cells is None:
        return ""
    details = [
        cells.date_format,
        cells.unit and f"in {cells.unit}",
        cells.decimal == "," and "decimal comma",
    ]
    said = ", ".join(detail for detail in details if detail)
    return f" ({said})" if said else ""
