"""The quick way through columns of plain numbers, many columns to one Polars call."""

import numpy as np
import polars as pl

from clearlearn.tables.cells import by_column, stacked
from clearlearn.tables.numbers import EXACT
from clearlearn.tables.shapes import MARKERS

Plain = tuple[pl.Series, dict[str, int]]


def read_plain(columns: list[pl.Series], mark: str | None, codes: bool) -> list[Plain | None]:
    """Each column's numbers and missing markers, or None where it needs a closer look.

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
        ((integers if whole[at] else floats).slice(at * height, height), missing.get(at, {}))
        if plain[at]
        else None
        for at in range(width)
    ]


def _are_whole(values: np.ndarray) -> np.ndarray:
    return ~(np.floor(values) < values).any(axis=1)


def _has_leading_zero(text: pl.Series, width: int) -> np.ndarray:
    suspects = (text.str.starts_with("0") & (text.str.len_bytes() > 1)).arg_true()
    led = text.gather(suspects).str.contains("^0[0-9]")
    found = np.zeros(width, dtype=bool)
    found[suspects.filter(led).to_numpy() // (len(text) // width)] = True
    return found


def _without_markers(
    text: pl.Series, floats: pl.Series, height: int
) -> tuple[pl.Series, dict[int, dict[str, int]], list[int]]:
    """The floats with no NaN, the markers in each column, and the columns with other text."""
    if floats.is_nan().any():
        floats = floats.fill_nan(None)
    if floats.null_count() == text.null_count():
        return floats, {}, []
    failed = (floats.is_null() & text.is_not_null()).arg_true()
    cells = pl.DataFrame({"at": failed // height, "cell": text.gather(failed).str.strip_chars()})
    is_marker = pl.col("cell").str.to_lowercase().is_in(list(MARKERS))
    counts = cells.filter(is_marker & (pl.col("cell") != "")).group_by("at", "cell").len()
    missing: dict[int, dict[str, int]] = {}
    for at, marker, count in counts.sort("cell").iter_rows():
        missing.setdefault(at, {})[marker] = count
    return floats, missing, cells.filter(~is_marker)["at"].unique().to_list()
