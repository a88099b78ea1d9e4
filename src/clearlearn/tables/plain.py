"""The quick way through columns of plain numbers or text, many columns to one Polars call."""

import numpy as np
import polars as pl

from clearlearn.core.arrays import Mask
from clearlearn.core.limits import MAX_CELL_BYTES
from clearlearn.core.records import CellFormat
from clearlearn.tables import levels, periods
from clearlearn.tables.cells import by_column, stacked
from clearlearn.tables.column import Column
from clearlearn.tables.numbers import EXACT
from clearlearn.tables.shapes import MARKERS, TEXT_MARKERS

Missing = dict[int, dict[str, int]]  # for each column of a batch, the count of each marker


def plain_texts(columns: list[pl.Series], saved: CellFormat | None) -> list[Column | None]:
    """Each column as text, or None where it needs a closer look."""
    height, text = len(columns[0]), stacked(columns)
    values = text.unique().drop_nulls()
    is_marker = values.is_in([*(saved.missing if saved else TEXT_MARKERS), ""])
    markers, values = values.filter(is_marker), values.filter(~is_marker)
    doubtful = (levels.tidy(values) != values) | (values.str.len_bytes() > MAX_CELL_BYTES)
    if saved is None:
        doubtful |= levels.spelling_keys(values).is_duplicated() | periods.may_be_times(values)
        doubtful |= values.str.contains(levels.CODE) & ("NA" in markers)
    flags = by_column(text.is_in(values.filter(doubtful).implode()), len(columns))
    messy = np.count_nonzero(flags, axis=1)
    if markers.is_empty():
        return [None if messy[at] else Column(column) for at, column in enumerate(columns)]
    absent = text.is_in(markers.implode()).fill_null(False)
    missing, text = _by_marker(_tally(text, absent, height)), text.set(absent, None)
    return [
        None if messy[at] else Column(_part(text, at, column), missing.get(at, {}))
        for at, column in enumerate(columns)
    ]


def plain_numbers(columns: list[pl.Series], mark: str | None, codes: bool) -> list[Column | None]:
    """Each column as numbers, or None where it needs a closer look.

    With `codes`, whole numbers with a leading zero are among those that do.
    """
    width, height = len(columns), len(columns[0])
    text = stacked(columns)
    if any(" " in (cell or "") for cell in text.gather_every(max(1, height // 3))):
        text = text.str.strip_chars()
    plain = np.ones(width, dtype=bool)
    if mark != ".":
        plain &= ~by_column(text.str.contains(".", literal=True), width).any(axis=1)
    pointed = text.str.replace(",", ".", literal=True) if mark == "," else text
    floats = pointed.cast(pl.Float64, strict=False)
    floats, missing, strays = _without_markers(text, floats, height)
    plain[strays] = False
    values = floats.to_numpy().reshape(width, height)
    largest = np.fmax(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
    plain &= largest < EXACT
    whole = _are_whole(values[:, :64])
    if whole.any():
        whole = _are_whole(values)
    if codes and whole.any():
        plain &= ~(whole & _has_leading_zero(text, width))
    integers = floats.cast(pl.Int64, strict=False) if whole.any() else floats
    return [
        Column(_part(integers if whole[at] else floats, at, column), missing.get(at, {}), {}, mark)
        if plain[at]
        else None
        for at, column in enumerate(columns)
    ]


def _part(stack: pl.Series, at: int, column: pl.Series) -> pl.Series:
    return stack.slice(at * len(column), len(column)).alias(column.name)


def _are_whole(values: np.ndarray) -> Mask:
    return ~(np.floor(values) < values).any(axis=1)


def _has_leading_zero(text: pl.Series, width: int) -> Mask:
    suspects = (text.str.starts_with("0") & (text.str.len_bytes() > 1)).arg_true()
    led = text.gather(suspects).str.contains("^0[0-9]")
    found = np.zeros(width, dtype=bool)
    found[suspects.filter(led).to_numpy() // (len(text) // width)] = True
    return found


def _without_markers(
    text: pl.Series, floats: pl.Series, height: int
) -> tuple[pl.Series, Missing, list[int]]:
    """The floats with no NaN, the markers in each column, and the columns with other text."""
    if floats.is_nan().any():
        floats = floats.fill_nan(None)
    if floats.null_count() == text.null_count():
        return floats, {}, []
    failed = _tally(text, floats.is_null() & text.is_not_null(), height)
    failed = failed.with_columns(pl.col("cell").str.strip_chars())
    is_marker = failed["cell"].str.to_lowercase().is_in(list(MARKERS))
    return floats, _by_marker(failed.filter(is_marker)), failed.filter(~is_marker)["at"].to_list()


def _tally(text: pl.Series, chosen: pl.Series, height: int) -> pl.DataFrame:
    """How often each of the chosen cells comes in each column."""
    cells = pl.DataFrame({"at": chosen.arg_true() // height, "cell": text.filter(chosen)})
    if (cells["cell"] == cells["cell"][0]).all():  # as most files have one marker
        counts = cells["at"].rle().struct.unnest()
        return counts.select(at="value", cell=pl.lit(cells["cell"][0]), len="len")
    return cells.group_by("at", "cell").len()


def _by_marker(tally: pl.DataFrame) -> Missing:
    missing: Missing = {}
    for at, marker, count in tally.filter(pl.col("cell") != "").sort("cell").iter_rows():
        counts = missing.setdefault(at, {})
        counts[marker] = counts.get(marker, 0) + count
    return missing
