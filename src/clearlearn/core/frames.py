"""Columns of pandas, Polars and Arrow frames, as plain NumPy."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress
from numbers import Number
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError

_MANY_ROWS = 20_000  # below it, pandas takes longer to hand over one column than to copy it


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of categories: ``values[codes[row]]``, with code -1 for missing."""

    codes: np.ndarray
    values: list[Any]

    def occurring(self) -> "Labels":
        """Without the values that no row has."""
        used = np.zeros(len(self.values) + 1, bool)
        used[self.codes] = True
        if used[:-1].all():
            return self
        codes = np.append(np.cumsum(used[:-1]) - 1, -1)[self.codes]
        return Labels(codes, list(compress(self.values, used)))


@dataclass(frozen=True)
class Flags:
    """A true-or-false column, as 1, 0 and NaN."""

    values: Floats


# An array holds float64 numbers or datetime64 dates.
Cells = Labels | Flags | np.ndarray


def as_frame(data: Any) -> Any | None:
    """The data as a pandas or Polars frame, or None if it is not a frame."""
    if _is_a(data, "pandas", "DataFrame") or _is_a(data, "polars", "DataFrame"):
        return data
    if _is_a(data, "polars", "LazyFrame"):
        return data.collect()
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "column_names"):
        import polars as pl

        return pl.DataFrame(data)
    return None


def take_rows(data: Any, rows: Indices) -> Any:
    """Some rows of a frame, an array, a sparse matrix or a list."""
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def labels_of(frame: Any) -> list[Any]:
    """The names of the columns. Going through a pandas index one by one is far slower."""
    return frame.columns if _is_a(frame, "polars", "DataFrame") else frame.columns.tolist()


def take_columns(frame: Any, positions: list[int]) -> Any:
    if positions == list(range(frame.shape[1])):
        return frame
    return frame[:, positions] if _is_a(frame, "polars", "DataFrame") else frame.take(positions, 1)


def plain_numbers(frame: Any) -> np.ndarray | None:
    """The whole frame as one matrix, where it holds only plain numbers. Often no copy is made."""
    if _is_a(frame, "polars", "DataFrame"):
        kinds: set[Any] = set(map(type, frame.dtypes))  # comparing the dtypes themselves is slow
        plain = all(kind.is_float() or kind.is_integer() for kind in kinds)
        plain = plain and "Int128" not in str(kinds)  # which NumPy does not have
    else:
        plain = all(map(_is_plain, set(frame.dtypes.tolist())))
    return frame.to_numpy() if plain else None


def cells_of(frame: Any, position: int) -> Cells:
    """One column's cells."""
    if _is_a(frame, "polars", "DataFrame"):
        return _polars_cells(frame.to_series(position))
    return _pandas_cells(frame.iloc[:, position])


def cells_at(frame: Any, positions: Sequence[int]) -> list[Cells]:
    """The cells of several columns. Short pandas columns of numbers are fetched all at once."""
    numbers = {}
    if _is_a(frame, "pandas", "DataFrame") and len(frame) < _MANY_ROWS:
        kinds = frame.dtypes.tolist()
        plain = [j for j in positions if _is_plain(kinds[j])]
        numbers = dict(zip(plain, frame.take(plain, 1).to_numpy(np.float64).T, strict=True))
    return [numbers[j] if j in numbers else cells_of(frame, j) for j in positions]


def _is_plain(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "fiu"


def _is_a(data: Any, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], name))


def _polars_cells(series: Any) -> Cells:
    import polars as pl

    kind = series.dtype
    if kind == pl.Duration:
        return (series.dt.total_microseconds() / 1e6).to_numpy()
    if kind == pl.Time:
        return (series.cast(pl.Int64) / 3.6e12).to_numpy()
    if kind == pl.Boolean:
        return Flags(series.cast(pl.Float64).to_numpy())
    if kind.is_numeric() or kind == pl.Null:
        return series.cast(pl.Float64).to_numpy()
    if kind.is_temporal():
        return (series if kind == pl.Date else series.dt.replace_time_zone(None)).to_numpy()
    if kind not in (pl.String, pl.Categorical, pl.Enum):
        raise _unusable(series.name, kind)
    values = series.drop_nulls().unique().cast(pl.String)
    codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(-1)
    return Labels(codes.to_numpy(), values.to_list())


def _pandas_cells(series: Any) -> Cells:
    import pandas as pd

    kind = series.dtype.kind
    if kind in "fiub":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        return Flags(numbers) if kind == "b" else numbers
    if kind == "m":
        return _pandas_cells(series.dt.total_seconds())
    if kind == "M":
        return pd.DatetimeIndex(series).tz_localize(None).to_numpy()
    if kind == "c":
        raise _unusable(series.name, "complex")
    if series.dtype == "category":
        return Labels(series.array.codes, series.dtype.categories.tolist()).occurring()
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        raise _unusable(series.name, "nested") from None
    return _objects_by_type(Labels(codes, distinct.tolist()))


def _objects_by_type(labels: Labels) -> Cells:
    """An object column is what all of its values are."""
    if all(isinstance(value, Number | np.bool_) for value in labels.values):
        numbers = np.array([*labels.values, np.nan], np.float64)[labels.codes]
        flags = labels.values and all(isinstance(v, bool | np.bool_) for v in labels.values)
        return Flags(numbers) if flags else numbers
    if all(isinstance(value, date) for value in labels.values):
        return np.array([*labels.values, None], "datetime64[us]")[labels.codes]
    return labels


def _unusable(name: object, kind: object) -> InputError:
    return InputError(
        f"Column {name!r} holds {kind} values. Turn it into numbers, text or dates, or drop it."
    )
