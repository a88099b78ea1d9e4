"""Type every column of a table once: plain ones in batches, the others one at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from clearlearn.core.blocks import parallel_map
from clearlearn.core.errors import InputError, quoted
from clearlearn.core.records import CellFormat
from clearlearn.tables.cells import BadCell, Cells
from clearlearn.tables.column import Column, read_column, with_serials_as_dates
from clearlearn.tables.dates import MOMENT
from clearlearn.tables.levels import MANY
from clearlearn.tables.native import as_text, read_native
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.plain import plain_numbers, plain_texts
from clearlearn.tables.survey import Survey, survey

BATCH_CELLS = 200_000


def type_columns(
    cells: Cells, options: ReadOptions, known: Mapping[str, CellFormat], skip: Collection[str]
) -> list[Column]:
    """Type the columns, in order. Those in `skip` become text if they cannot be read.

    A dropped column still says how rows are ordered or grouped, so it is typed if it can be. It has
    no say in how the others are read.
    """
    columns = cells.frame.to_dict()
    read: dict[str, Column | BadCell] = {}
    for skipped in (False, True):
        group = [column for name, column in columns.items() if (name in skip) == skipped]
        typist = _Typist(cells, known, survey(group, cells, options))
        for batch in parallel_map(typist.read_batch, list(typist.batches(group))):
            read.update(batch)
    typed = []
    for name, column in columns.items():
        outcome = read[name]
        if isinstance(outcome, BadCell) and name not in skip:
            cell = quoted([as_text(column.slice(outcome.index, 1))[0]])
            place = f"{cells.source}, row {cells.rows[outcome.index]}, column {name!r}"
            raise InputError(f"{place}: {cell} {outcome.problem}")
        typed.append(outcome if isinstance(outcome, Column) else Column(as_text(column)))
    return typed if known else list(map(with_serials_as_dates, typed, columns.values()))


@dataclass(frozen=True)
class _Typist:
    cells: Cells
    known: Mapping[str, CellFormat]
    seen: Survey

    def batches(self, columns: list[pl.Series]) -> Iterator[list[pl.Series]]:
        """Columns that are read the same way, in groups small enough to stay in the cache."""
        groups: dict[object, list[pl.Series]] = {}
        for column in columns:
            saved = self.known.get(column.name)
            markers = tuple(saved.missing) if saved else None
            way = self._likely(column), self.seen.marks.likely(saved), markers
            groups.setdefault(way, []).append(column)
        size = max(1, BATCH_CELLS // len(self.cells.rows))
        for group in groups.values():
            yield from (group[at : at + size] for at in range(0, len(group), size))

    def read_batch(self, batch: list[pl.Series]) -> dict[str, Column | BadCell]:
        likely, saved = self._likely(batch[0]), self.known.get(batch[0].name)
        plain: list[Column | None] = [None] * len(batch)
        if likely == "number":
            plain = plain_numbers(batch, self.seen.marks.likely(saved), codes=saved is None)
        elif likely == "text" and len(batch[0]) <= MANY:
            plain = plain_texts(batch, saved)
        pairs = zip(batch, plain, strict=True)
        return {column.name: typed or self._read_alone(column) for column, typed in pairs}

    def _likely(self, column: pl.Series) -> str | None:
        """What a column of text is expected to hold."""
        name = column.name
        if column.dtype != pl.String:
            return None
        if name in self.known:
            return None if self.known[name].unit else self.known[name].holds
        return (
            "number" if name in self.seen.numbers else "text" if name in self.seen.texts else None
        )

    def _read_alone(self, column: pl.Series) -> Column | BadCell:
        saved = self.known.get(column.name)
        try:
            typed = self._read_native(column, saved)
            typed = typed or read_column(as_text(column), self.seen, saved)
        except BadCell as bad:
            return bad
        if saved and saved.holds == "date":
            return replace(typed, values=typed.values.cast(MOMENT if saved.timed else pl.Date))
        return typed

    def _read_native(self, column: pl.Series, saved: CellFormat | None) -> Column | None:
        if column.dtype == pl.String or (values := read_native(column, saved)) is None:
            return None
        if self.cells.separator is None:
            return Column(values)
        nans = values.null_count() - column.null_count()  # the CSV parser made this column
        mark = self.cells.decimal or self.seen.marks.likely(saved)
        return Column(values, {"NaN": nans} if nans else {}, decimal=mark)


def cell_format(column: Column, separator: str | None) -> CellFormat:
    """What a later file needs in order to be read the same way."""
    name, dtype, missing = column.values.name, column.values.dtype, tuple(column.missing)
    if dtype.is_numeric():
        return CellFormat(name, "number", column.decimal, None, missing, column.unit, separator)
    if dtype.is_temporal():
        timed = dtype != pl.Date
        return CellFormat(name, "date", None, column.date_format, missing, column.unit, timed=timed)
    return CellFormat(name, "text", missing=missing)
