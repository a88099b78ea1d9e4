"""Months, quarters and clock readings. A column is one of these only if every cell is."""

import re

import polars as pl

from clearlearn.tables.dates import MONTHS
from clearlearn.tables.shapes import MARKERS, MONTH

PERIOD, CLOCK = "month or quarter", "clock units"

_YEAR = "(?:1[6-9]|20)[0-9]{2}"
_PART = f"(?:[Qq][1-4]|{MONTH})"
_PERIOD = f"^(?:{_YEAR}[-/M](?:0[1-9]|1[0-2])|{_YEAR}[- ]?{_PART}|{_PART}[-/ ]{_YEAR})$"
_CLOCK = (
    "^(?P<first>[0-9]{1,3}):(?P<second>[0-5][0-9](?:[.][0-9]+)?)"
    "(?::(?P<third>[0-5][0-9](?:[.][0-9]+)?))? ?(?P<half>[AaPp][Mm])?$"
)
_FEW_SLOTS = 12


def holds_periods(column: pl.Series) -> bool:
    """2024-03, Mar 2024 or 2024 Q1. Seasons such as 2005-06 and 2006-07 are not months."""
    cells = _distinct_if_all(column, _PERIOD)
    seasons = (cell[4:] == f"-{(int(cell[:4]) + 1) % 100:02}" for cell in cells if cell[0] in "12")
    return len(cells) > 0 and sum(seasons) < len(cells)


def holds_clocks(column: pl.Series) -> bool:
    """Times of day or durations. A few are slots, and 59:30 beside 1:02:10 has no one unit."""
    cells = _distinct_if_all(column, _CLOCK)
    return len(cells) > _FEW_SLOTS and cells.str.count_matches(":").n_unique() == 1


def may_be_times(cells: pl.Series) -> pl.Series:
    """Whether each trimmed cell reads as a period or a clock."""
    return cells.str.contains(f"{_PERIOD}|{_CLOCK}")


def first_days(text: pl.Series) -> pl.Series:
    """Each month or quarter as its first day. Other cells stay as they are."""
    periods = text.filter(text.str.contains(_PERIOD)).unique().to_list()
    return text.replace(periods, [_first_day(period) for period in periods])


def clock_numbers(text: pl.Series) -> pl.Series:
    """Each reading in its first unit, so 13:30 is 13.5. Other cells stay as they are."""
    first, second, third = (pl.col(name).cast(pl.Float64) for name in ("first", "second", "third"))
    afternoon = pl.col("half").str.to_lowercase() == "pm"
    whole = (first % 12 + 12 * afternoon).fill_null(first)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    values = parts.select(whole + second / 60 + third.fill_null(0) / 3600).to_series()
    return values.cast(pl.String).fill_null(text).alias(text.name)


def _distinct_if_all(column: pl.Series, pattern: str) -> pl.Series:
    """The distinct cells if all match, and otherwise none. The first few settle most columns."""
    tops = (cell.strip() for cell in column.head(3) if cell)
    if not all(re.match(pattern, cell) or cell.lower() in MARKERS for cell in tops):
        return column.clear()
    cells = column.unique().drop_nulls().str.strip_chars()
    cells = cells.filter(~cells.str.to_lowercase().is_in(list(MARKERS)))
    return cells if cells.str.contains(pattern).all() else column.clear()


def _first_day(period: str) -> str:
    year = re.findall("[0-9]{4}", period)[0]
    part = period.replace(year, "").strip("-/ ").lower()
    if part[:3] in MONTHS:
        return f"{year}-{MONTHS.index(part[:3]) + 1:02}-01"
    month = 3 * int(part[1]) - 2 if part[0] == "q" else int(part[-2:])
    return f"{year}-{month:02}-01"
