"""Open a file or a data frame as a typed table.

Cells are first read as text (`delimited`, `workbook`, `frames`), the rows that are not data are
set aside (`header`, `margins`, `totals`), and then each column is typed once (`kinds`).
"""

import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import DataWarning, InputError, quoted, suggestion
from clearlearn.core.records import CellFormat, Finding
from clearlearn.tables import frames, sources
from clearlearn.tables.cells import Cells, Texts, needed_as_text
from clearlearn.tables.changes import column_findings
from clearlearn.tables.delimited import read_delimited
from clearlearn.tables.kinds import cell_format, type_columns
from clearlearn.tables.names import match_names
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.parquet_pieces import read_folder
from clearlearn.tables.workbook import read_workbook

__all__ = ["ReadOptions", "Table", "open_table", "read_table"]

# Findings that only say how the file was understood: no row was left out and no cell changed.
REMARKS = ("mixed", "date_order")


@dataclass(frozen=True)
class Table:
    """A typed frame, with how each column was read and everything that was left out."""

    source: str
    frame: pl.DataFrame
    formats: tuple[CellFormat, ...]
    findings: tuple[Finding, ...]
    verbatim: pl.DataFrame
    rows: Indices = field(repr=False)

    def place(self, index: int) -> str:
        """Where a row of `frame` is in the source, counting from 1 as a spreadsheet does."""
        return f"row {self.rows[index]}"

    def require(self, names: Iterable[str], remedy: str = "Add it.") -> None:
        """Refuse a table that lacks a column which a model needs."""
        present = set(self.frame.columns)
        if absent := [name for name in names if name not in present]:
            raise InputError(
                f"{self.source} has no column {quoted(absent)}, which the model needs. {remedy}"
            )


def open_table(
    source: object,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    known: Sequence[CellFormat] = (),
    verbatim: Texts = (),
    skip: Sequence[str] = (),
) -> Table:
    """Read a path, "-" for standard input, or a pandas, Polars or Arrow frame.

    With `known`, the formats saved at fit, the frame holds those of their columns that are
    present, read as they were then. The `verbatim` columns, or with True all, are also returned
    untouched. The `skip` columns are never refused or remarked on: what cannot be typed stays text.
    """
    names = [cell.name for cell in known]
    cells = _read_cells(source, options, names, needed_as_text(known, verbatim, skip))
    return typed_table(cells, options, known, verbatim, skip)


def typed_table(
    cells: Cells,
    options: ReadOptions,
    known: Sequence[CellFormat] = (),
    verbatim: Texts = (),
    skip: Sequence[str] = (),
) -> Table:
    """The second half of `open_table`, from cells that are already read."""
    saved = {cell.name: cell for cell in known}
    if cells.frame.is_empty():
        raise InputError(
            f"{cells.source} has no rows of data. Check that it was saved or exported in full."
        )
    untouched = cells.frame if verbatim is True else _pick(cells, _require(cells, verbatim))
    if saved:
        cells = replace(cells, frame=_pick(cells, match_names(list(saved), cells.frame.columns)))
    skipped = set(match_names(skip, cells.frame.columns).values())
    columns = type_columns(cells, options, saved, skipped)
    wanted = [column for column in columns if column.values.name not in skipped]
    return Table(
        source=cells.source,
        frame=pl.DataFrame([column.values for column in columns]),
        formats=tuple(
            saved.get(column.values.name) or cell_format(column, cells.separator)
            for column in columns
        ),
        findings=(*cells.findings, *column_findings(wanted)),
        verbatim=untouched,
        rows=cells.rows,
    )


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, Excel, ODS or JSON Lines file, or a folder of Parquet files,
    as a typed Polars frame.

    Options left as None are worked out from the file. Rows left out and cells changed are
    reported with a `DataWarning`. Whatever is ambiguous raises an `InputError` that names the
    row, the column and the remedy.
    """
    table = open_table(path, ReadOptions(sep, header, encoding, sheet, decimal, date_format))
    for finding in table.findings:
        if finding.kind not in REMARKS:
            warnings.warn(f"{table.source}: {finding.message}", DataWarning, stacklevel=2)
    return table.frame


def _read_cells(source: object, options: ReadOptions, known: list[str], texts: Texts) -> Cells:
    if not isinstance(source, str | os.PathLike):
        return frames.read_frame(source)
    path = os.fsdecode(source)
    name = "standard input" if path == sources.STANDARD_INPUT else path
    if path != sources.STANDARD_INPUT and Path(path).expanduser().is_dir():
        return read_folder(path)
    data = sources.read_bytes(path, name)
    container = sources.container(data)
    if container == "workbook":
        return read_workbook(data, name, options, known)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if container == "parquet":
        return frames.read_parquet(data, name)
    data = sources.as_utf8(data, options.encoding, name)
    if frames.is_json(data, name):
        return frames.read_json(data, name)
    return read_delimited(data, name, options, known, texts)


def _require(cells: Cells, names: Collection[str]) -> dict[str, str]:
    present = cells.frame.columns
    matches = match_names(names, present)
    for name in names:
        if name not in matches:
            raise InputError(f"{cells.source} has no column {name!r}. {suggestion(name, present)}")
    return matches


def _pick(cells: Cells, matches: dict[str, str]) -> pl.DataFrame:
    columns = cells.frame.to_dict()
    return pl.DataFrame({name: columns[found] for name, found in matches.items()})
