"""A look at a sample of every text column: what each may hold, and the file's conventions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from clearlearn.core.arrays import Mask
from clearlearn.tables.cells import Cells, by_column, stacked
from clearlearn.tables.dates import parse_as, shown_order
from clearlearn.tables.numbers import Marks
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.shapes import DATE, MARKERS, NUMBER, UNIT, ZERO_LED

SAMPLE_CELLS = 50_000


@dataclass(frozen=True)
class Survey:
    """The sets name the columns whose sample leaves little doubt. `numbers` have bare digits."""

    marks: Marks
    date_format: str | None
    date_order: str | None = None
    numbers: frozenset[str] = frozenset()
    dates: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()


def survey(columns: list[pl.Series], cells: Cells, options: ReadOptions) -> Survey:
    """Sample rows from along the whole of those columns that are text."""
    columns = [column for column in columns if column.dtype == pl.String]
    if not columns:
        return Survey(_marks(cells, options, False, False), options.date_format)
    width, height = len(columns), len(columns[0])
    rows = np.linspace(0, height - 1, min(height, 1000, max(10, SAMPLE_CELLS // width)), dtype=int)
    sample = _sample(columns, rows).str.strip_chars()
    present = by_column(~sample.str.to_lowercase().is_in(list(MARKERS)), width)
    point, comma = (by_column(sample.str.contains(NUMBER[mark]), width) for mark in ".,")
    dated = by_column(sample.str.contains(DATE), width)
    if options.date_format:
        dated = dated | by_column(parse_as(sample, options.date_format).is_not_null(), width)
    measured = by_column(sample.str.contains(f"^[^A-Za-z]*[0-9)]{UNIT}"), width)
    count = present.sum(axis=1)
    dates = dated.sum(axis=1) * 2 > count
    numbers = ((point | comma).sum(axis=1) >= 0.9 * count) & ~dates
    typed = (point | comma | dated | measured).sum(axis=1)
    texts = (typed * 4 < count) & (count >= min(height, 10) / 2)
    codes = by_column(sample.str.contains(ZERO_LED), width).any(axis=1)
    texts |= codes & ~dates & ~(point ^ comma).any(axis=1)
    numbers &= ~texts
    marks = _marks(cells, options, (point & ~comma)[numbers].any(), (comma & ~point)[numbers].any())
    order = (
        shown_order(sample.filter(pl.Series(np.repeat(dates, len(rows))))) if dates.any() else None
    )

    numbers &= ~(by_column(sample.str.contains("[^-+0-9.,eE]"), width) & present).any(axis=1)

    def named(chosen: Mask) -> frozenset[str]:
        return frozenset(columns[at].name for at in np.flatnonzero(chosen))

    return Survey(marks, options.date_format, order, named(numbers), named(dates), named(texts))


def _sample(columns: list[pl.Series], rows: np.ndarray) -> pl.Series:
    starts = np.arange(len(columns))[:, None] * len(columns[0])
    if len(columns) > 200:
        return stacked(columns).gather((starts + rows).ravel())
    return stacked(pl.DataFrame(columns)[rows].get_columns())


def _marks(cells: Cells, options: ReadOptions, points: bool, commas: bool) -> Marks:
    """From whether any cell is a number only with a decimal point, or only with a comma."""
    points, commas = points or cells.decimal == ".", commas or cells.decimal == ","
    usual = "." if cells.separator in (",", " ", None) else None
    shown = None if points and commas else "." if points else "," if commas else usual
    return Marks(options.decimal, shown, cells.separator)
