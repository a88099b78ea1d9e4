"""Sources whose columns come with names: data frames, Parquet and JSON Lines."""

import datetime
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from clearlearn.core.errors import InputError
from clearlearn.core.matrices import is_lazy
from clearlearn.tables.cells import Cells
from clearlearn.tables.names import distinct_names
from clearlearn.tables.sizes import check_cells, check_held, check_ratio, check_spread, check_width
from clearlearn.tables.sources import damaged

FRAME = "the data frame"


def read_frame(frame: Any) -> Cells:
    """Take a pandas, Polars or Arrow frame."""
    if is_lazy(frame):
        raise InputError("Give the Dask frame's files, with scheduler=, or its .compute().")
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _cells(FRAME, [_from_pandas(str(name), column) for name, column in frame.items()])
    if hasattr(frame, "column_names") and hasattr(frame, "columns"):
        pairs = zip(frame.column_names, frame.columns, strict=True)
        return _cells(FRAME, [pl.Series(name, column) for name, column in pairs])
    if isinstance(frame, pl.DataFrame):
        return _cells(FRAME, frame.get_columns())
    raise InputError(
        f"Cannot read a table from a {type(frame).__name__}. "
        "Give a path, or a pandas, Polars or Arrow frame."
    )


def _cells(source: str, columns: list[pl.Series], rows: Sequence[int] = ()) -> Cells:
    check_width(source, len(columns))
    names, findings = distinct_names([column.name for column in columns])
    frame = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return Cells(source, frame, np.array(rows) if rows else np.arange(frame.height) + 1, findings)


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Convert through NumPy, which needs no Arrow library."""
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        kind, values = column.dtype.kind, column.to_numpy()
        return pl.Series(name, values.astype(f"{kind}8[us]") if kind in "Mm" else values)
    if column.dtype.name not in ("category", "str", "string"):
        return _from_values(name, column.astype(object).to_numpy(na_value=None, copy=True).tolist())
    codes, distinct = column.factorize()  # a missing value has the code -1
    if column.dtype.name != "category":
        return _from_values(name, [*distinct.tolist(), None]).gather(codes)
    levels = pl.Series(name, [*map(_text, distinct), None], pl.String)
    return levels.cast(pl.Categorical).gather(codes)


def _text(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).encode(errors="replace").decode()


def _from_values(name: str, values: list[Any]) -> pl.Series:
    """Python values of one type keep it. Mixed ones become text, to be typed as a file's are."""
    types = set(map(type, values)) - {type(None)}
    if types & {list, dict, tuple, set, bytes, np.ndarray}:
        return pl.Series(name, values, pl.Object)
    try:
        if types in ({str}, {bool}, {datetime.date}):
            return pl.Series(name, values)
        if types and types <= {int, float}:
            return pl.Series(name, values, pl.Float64 if float in types else pl.Int64)
    except (OverflowError, TypeError, ValueError):
        pass  # integers past 64 bits are identifiers
    return pl.Series(name, [_text(value) for value in values], pl.String)


def read_parquet(data: bytes, source: str) -> Cells:
    """Read a Parquet file, without the row index that pandas may have stored."""
    with reading_parquet(source):
        scan = pl.scan_parquet(io.BytesIO(data))
        height, width = parquet_shape(scan, source, len(data))
        check_cells(source, len(data), height * width)
        return parquet_cells(scan.collect(), source)


def parquet_shape(scan: pl.LazyFrame, source: str, size: int) -> tuple[int, int]:
    """The rows and columns that a file of `size` bytes says it has."""
    height, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    check_width(source, width)
    check_ratio(source, size, height)
    return height, width


@contextmanager
def reading_parquet(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise damaged(source, "Parquet file") from None


def parquet_cells(frame: pl.DataFrame, source: str) -> Cells:
    # A text that repeats is stored once, and is copied for each row when it is typed.
    lengths = pl.col(pl.String).str.len_bytes(), pl.selectors.categorical().cat.len_bytes()
    totals = frame.select(length.cast(pl.Int64).sum() for length in lengths)
    check_held(source, sum(total.item() for total in totals))
    indexes = ("__index_level_0__", "__null_dask_index__")
    return _cells(source, [column for column in frame if column.name not in indexes])


def is_json(data: bytes, source: str) -> bool:
    """Whether text is JSON Lines, or one JSON array of objects."""
    named = source.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json"))
    return named or re.match(rb'\s*(\[\s*)?\{\s*"', data) is not None


def read_json(data: bytes, source: str) -> Cells:
    """Read one object a row. An absent key is a missing value."""
    if re.match(rb"\s*\[\s*\{", data):
        records = dict(enumerate(_parse(data, source, 1), 1))
    else:
        lines = enumerate(io.BytesIO(data), 1)
        records = {row: _parse(line.rstrip(), source, row) for row, line in lines if line.strip()}
    for row, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{source}, row {row}: not a JSON object. {_ONE_A_LINE}")
    keys = dict.fromkeys(chain.from_iterable(records.values()))
    check_width(source, len(keys))
    written = sum(map(len, records.values()))
    check_spread(source, len(records), len(keys), written, "Give its objects the same keys.")
    columns = [
        _from_values(_text(key) or "", [record.get(key) for record in records.values()])
        for key in keys
    ]
    return _cells(source, columns, list(records))


_ONE_A_LINE = "Write one whole object on each line."


def _parse(text: bytes, source: str, row: int) -> Any:
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        row += getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", "too long or too deep")
        raise InputError(f"{source}, row {row}: not valid JSON ({reason}). {_ONE_A_LINE}") from None
