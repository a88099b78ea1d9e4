"""Years of two digits: their century, and whether they may come first in a date."""

import re

import polars as pl

from clearlearn.core.records import CellFormat
from clearlearn.tables.cells import refuse_any

EARLY_YEARS = "years from 1930"  # the unit of a column whose 55 is 1955, and not 2055
_BIRTH = re.compile(r"(?i)birth|(?<![a-z])(born|d\W?o\W?b)(?![a-z])")
_THREE_PAIRS = "^([0-9]{2})[-/.][0-9]{2}[-/.]([0-9]{2})(?:$|[^0-9])"
_MANY_DAYS = 12


def in_their_century(
    dates: pl.Series, text: pl.Series, saved: CellFormat | None
) -> tuple[pl.Series, str | None]:
    """The dates and their unit. The parser's century ends with 2069, which suits recent dates.

    It does not suit births, nor a column that it tears in two, with both the 2060s and the 1970s.
    """
    if saved and saved.unit != EARLY_YEARS:
        return dates, None
    years = dates.dt.year().set(text.str.contains("[0-9]{4}").fill_null(True), None)
    late = (years >= 2030).fill_null(False)
    torn = (years >= 2060).any() and (years < 1980).any()
    if not (saved or torn or (late.any() and _BIRTH.search(dates.name))):
        return dates, None
    return dates.dt.offset_by("-100y").zip_with(late, dates), EARLY_YEARS


def refuse_year_first(text: pl.Series) -> None:
    """In 24-01-05 to 24-03-31 it is the last pair that runs as days do."""
    first, last = text.unique().str.extract_groups(_THREE_PAIRS).struct.unnest().cast(pl.Int32)
    days = last.is_between(1, 31).all() and (last >= 28).any() and last.n_unique() > _MANY_DAYS
    if days and last.n_unique() > 2 * first.n_unique():
        refuse_any(
            text.str.contains(_THREE_PAIRS),
            "could have the year first or last. Give --date-format, such as %y-%m-%d or %d/%m/%y.",
        )
