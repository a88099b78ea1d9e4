"""Type every column of a table once, and say what was done."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from clearlearn.core.errors import InputError, counted, quoted
from clearlearn.core.records import CellFormat, Finding
from clearlearn.tables.cells import BadCell, Cells
from clearlearn.tables.column import Column, read_column
from clearlearn.tables.dates import DAY_FIRST, MOMENT, MONTH_FIRST
from clearlearn.tables.native import as_text, read_native
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.periods import CLOCK
from clearlearn.tables.plain import read_plain
from clearlearn.tables.survey import Survey, survey

BATCH_CELLS = 200_000


def type_columns(
    cells: Cells, options: ReadOptions, known: Mapping[str, CellFormat], skip: Collection[str]
) -> list[Column]:
    """Type the columns, in order. Those in `skip` become text if they cannot be read."""
    columns = cells.frame.get_columns()
    done = {name: _read_leniently(cells.frame[name], cells, options) for name in skip}
    wanted = [column for column in columns if column.name not in done]
    texts = [column for column in wanted if column.dtype == pl.String]
    seen = survey(texts, cells.separator, options)

    def read_one(column: pl.Series) -> Column:
        saved = known.get(column.name)
        typed = _read_or_refuse(column, cells, seen, saved)
        if saved and saved.holds == "date":
            return replace(typed, values=typed.values.cast(MOMENT if saved.timed else pl.Date))
        return typed

    def read_batch(batch: list[pl.Series]) -> list[Column]:
        name = batch[0].name
        if not _may_be_plain(batch[0], seen, known.get(name)):
            return list(map(read_one, batch))
        mark = seen.marks.likely(known.get(name))
        return [
            Column(plain[0].alias(column.name), plain[1], decimal=mark)
            if plain
            else read_one(column)
            for column, plain in zip(batch, read_plain(batch, mark, not known), strict=True)
        ]

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for batch in pool.map(read_batch, _batches(wanted, seen, known)):
            done.update((column.values.name, column) for column in batch)
    return [done[column.name] for column in columns]


def _may_be_plain(column: pl.Series, seen: Survey, saved: CellFormat | None) -> bool:
    if saved:
        return saved.holds == "number" and column.dtype == pl.String
    return column.name in seen.numbers


def _batches(
    columns: list[pl.Series], seen: Survey, known: Mapping[str, CellFormat]
) -> Iterator[list[pl.Series]]:
    """Columns that are read the same way, in groups small enough to stay in the cache."""
    groups: dict[tuple[bool, str | None], list[pl.Series]] = {}
    for column in columns:
        saved = known.get(column.name)
        key = _may_be_plain(column, seen, saved), seen.marks.likely(saved)
        groups.setdefault(key, []).append(column)
    for group in groups.values():
        size = max(1, BATCH_CELLS // len(group[0]))
        yield from (group[at : at + size] for at in range(0, len(group), size))


def _read_leniently(column: pl.Series, cells: Cells, options: ReadOptions) -> Column:
    """A dropped column still says how rows are ordered or grouped, so it is typed if it can be."""
    seen = survey([column] * (column.dtype == pl.String), cells.separator, options)
    try:
        return _read_or_refuse(column, cells, seen, None)
    except InputError:
        return Column(as_text(column))


def _read_or_refuse(
    column: pl.Series, cells: Cells, seen: Survey, saved: CellFormat | None
) -> Column:
    try:
        if column.dtype != pl.String and (native := read_native(column, saved)) is not None:
            if cells.separator is None:
                return Column(native)
            nans = native.null_count() - column.null_count()  # the CSV parser made this column
            return Column(native, {"NaN": nans} if nans else {}, decimal=".")
        return read_column(as_text(column), seen, saved)
    except BadCell as bad:
        cell = quoted([as_text(column.slice(bad.index, 1))[0]])
        place = f"{cells.source}, row {cells.rows[bad.index]}, column {column.name!r}"
        raise InputError(f"{place}: {cell} {bad.problem}") from None


def cell_format(column: Column, separator: str | None) -> CellFormat:
    """What a later file needs in order to be read the same way."""
    name, dtype, missing = column.values.name, column.values.dtype, tuple(column.missing)
    if dtype.is_numeric():
        return CellFormat(name, "number", column.decimal, None, missing, column.unit, separator)
    if dtype.is_temporal():
        return CellFormat(name, "date", None, column.date_format, missing, timed=dtype != pl.Date)
    return CellFormat(name, "text", missing=missing)


def column_findings(columns: list[Column]) -> Iterator[Finding]:
    """One finding for each kind of change, however many columns it touched."""
    kinds: list[tuple[str, Callable[[Column], object], Callable[[list[Column], str], str]]] = [
        ("missing", lambda column: column.missing, _missing),
        ("spelling", lambda column: column.merged, _spellings),
        ("unit", lambda column: column.unit not in (None, CLOCK), _units),
        ("clock", lambda column: column.unit == CLOCK, _clocks),
        ("mixed", lambda column: column.mixed, _mixed),
        ("date_order", lambda column: column.date_format in (DAY_FIRST, MONTH_FIRST), _orders),
    ]
    for kind, applies, describe in kinds:
        if touched := list(filter(applies, columns)):
            names = tuple(column.values.name for column in touched)
            yield Finding(kind, names, describe(touched, quoted(names)))


def _missing(columns: list[Column], names: str) -> str:
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(column.missing)
    markers = ", ".join(f"{marker!r} ({counted(n, 'cell')})" for marker, n in counts.most_common())
    return f"Read as missing: {markers}, in {names}."


def _spellings(columns: list[Column], names: str) -> str:
    pairs = [pair for column in columns for pair in column.merged.items()]
    shown = ", ".join(f"{quoted([rare])} as {quoted([usual])}" for rare, usual in pairs[:3])
    more = f" and {len(pairs) - 3:,} more" if len(pairs) > 3 else ""
    return f"Merged spellings in {names}: read {shown}{more}."


def _units(columns: list[Column], names: str) -> str:
    units = quoted(dict.fromkeys(column.unit for column in columns))
    return f"Read the numbers in {names} as written, without {units}."


def _clocks(columns: list[Column], names: str) -> str:
    return f"Read the times in {names} as numbers, so 13:30 is 13.5."


def _mixed(columns: list[Column], names: str) -> str:
    return f"Read {names} as text: most cells are numbers, but many are not."


def _orders(columns: list[Column], names: str) -> str:
    orders = {"day" if column.date_format == DAY_FIRST else "month" for column in columns}
    return f"Read the dates in {names} with the {' or the '.join(sorted(orders))} first."
