"""How a table was read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from clearlearn.core.errors import counted
from clearlearn.core.records import CellFormat, Finding
from clearlearn.report.blocks import OPEN_ROWS, Notes, Section, folded_table

if TYPE_CHECKING:
    from clearlearn.study.checks.roles import Role


def byline(source: str, rows: int, roles: Sequence[Role]) -> str:
    used = f"{sum(role.used for role in roles):,} of {counted(len(roles), 'column')} used"
    return f"{PurePath(source).name} · {counted(rows, 'row')} · {used}"


def reading_section(
    roles: Sequence[Role], findings: Iterable[Finding], formats: Iterable[CellFormat] = ()
) -> Section:
    """In a wide table, the columns that were left out come first."""
    spelling = {own.name: _spelling(own) for own in formats}
    rows = [
        (role.name, role.kind + spelling.get(role.name, ""), *role_cells(role))
        for role in sorted(roles, key=lambda role: role.used and len(roles) > OPEN_ROWS)
    ]
    table = folded_table(("Column", "Read as", "Use", "Values", "Missing"), rows, 3, "column")
    return Section("How the table was read", [finding_notes(findings), *table])


def role_cells(role: Role) -> tuple[str, str, str]:
    """A column's use, and its numbers of values and of gaps."""
    use = f"left out: {role.reason}" if role.reason else "used"
    return use, f"{role.distinct:,}", f"{role.missing:,}" if role.missing else ""


def finding_notes(findings: Iterable[Finding]) -> Notes | None:
    messages = [finding.message for finding in findings]
    return Notes(messages) if messages else None


def _spelling(cells: CellFormat) -> str:
    details = [
        cells.date_format,
        cells.unit and f"in {cells.unit}",
        cells.decimal == "," and "decimal comma",
    ]
    said = ", ".join(detail for detail in details if detail)
    return f" ({said})" if said else ""
