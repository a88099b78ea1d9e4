"""Columns that come with a type, mapped to the few types that a table has."""

import math

import polars as pl

from clearlearn.core.errors import InputError, quoted
from clearlearn.core.records import CellFormat
from clearlearn.tables.cells import BadCell, refuse_any
from clearlearn.tables.dates import simplest
from clearlearn.tables.numbers import INFINITE, numbers_as_text


def read_native(column: pl.Series, saved: CellFormat | None) -> pl.Series | None:
    """The typed column, or None if it must be read through its text to be what `saved` says."""
    dtype, holds = column.dtype, saved.holds if saved else None
    if _is_nested(dtype):
        raise BadCell(
            column.is_not_null() if column.count() else column.is_null(),
            "is a list, a record or raw bytes, not one value. "
            "Flatten the column, or leave it out with --drop.",
        )
    if dtype == pl.Boolean and holds != "date":
        return column.cast(pl.Int64) if holds == "number" else column
    if dtype in (pl.Date, pl.Datetime):
        return simplest(column) if holds in (None, "date") else None
    if dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    if column.dtype.is_numeric():
        return _numbers(column) if holds in (None, "number") else None
    return as_text(column) if saved is None else None


def _numbers(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        integers = column.cast(pl.Int64, strict=False)
        return integers if integers.null_count() == column.null_count() else as_text(column)
    floats = column.cast(pl.Float64)
    if math.isfinite(floats.sum()):  # the quickest test that every cell is
        return floats
    refuse_any(floats.is_infinite(), INFINITE)
    return floats.fill_nan(None)


def joined(frames: list[pl.DataFrame], sources: list[str]) -> pl.DataFrame:
    """Frames end to end. A column that is not numbers in all, or of one type, becomes text."""
    for frame, source in zip(frames, sources, strict=True):
        if differing := sorted(set(frame.columns) ^ set(frames[0].columns)):
            raise InputError(
                f"Only one of {sources[0]} and {source} has the column {quoted(differing)}. Give "
                "every file the same columns."
            )
    columns = []
    for name in frames[0].columns:
        pieces = [frame[name] for frame in frames]
        kinds = {piece.dtype for piece in pieces if piece.count()} or {pieces[0].dtype}
        if all(kind.is_numeric() for kind in kinds) and len(kinds) > 1:
            kinds = {pl.Float64() if any(kind.is_float() for kind in kinds) else pl.Int128()}
        same = [piece.cast(*kinds) if len(kinds) == 1 else as_text(piece) for piece in pieces]
        columns.append(pl.concat(same, rechunk=True))
    return pl.DataFrame(columns)


def _is_nested(dtype: pl.DataType) -> bool:
    return dtype.is_nested() or dtype in (pl.Object, pl.Binary)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text."""
    if column.dtype.is_float():
        return numbers_as_text(column.fill_nan(None))
    if _is_nested(column.dtype) or column.dtype == pl.Duration:
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)
