"""Dates and times. The order of day and month is never guessed."""

import re
from datetime import date

import polars as pl

from clearlearn.core.errors import InputError
from clearlearn.tables.cells import first_cell
from clearlearn.tables.serials import serial_moments
from clearlearn.tables.shapes import DATE

ISO, DAY_FIRST, MONTH_FIRST = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"
YEAR_LAST = "^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2}"
UNIFORM_CELL = (
    "(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}(?P<mark>[-/.])[0-9]{1,2}[-/.][0-9]{4})"
    "(?:(?P<gap>[T ])[0-9]{1,2}:[0-9]{2}"
    "(?P<seconds>:[0-9]{2}(?P<fraction>[.][0-9]+)?)?(?P<zone>Z?))?"
)
MOMENT = pl.Datetime("us")
DOUBTFUL = (
    f"could have the day or the month first. Give --date-format {DAY_FIRST} "
    f"or --date-format {MONTH_FIRST}."
)
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def parse_as(text: pl.Series, pattern: str) -> pl.Series:
    """Cells in one strftime pattern, and null where they do not follow it."""
    try:
        moments = text.str.to_datetime(pattern, time_unit="us", strict=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(
            f"--date-format {pattern!r} is not a usable pattern. Write it like %d/%m/%Y %H:%M."
        ) from None
    moments = moments.dt.replace_time_zone(None)
    return moments.set(moments.dt.year() < 1000, None)  # %Y would take 24 for the year 24


def read_uniform(text: pl.Series, order: str | None) -> tuple[pl.Series, str] | None:
    """The quick way, for a column in which every cell is written as the first one is.

    It gives the dates and their pattern. `order` is that of any day and month before the year.
    """
    first = re.fullmatch(UNIFORM_CELL, first_cell(text))
    pattern = order if first and first["mark"] else ISO
    if not (first and pattern):
        return None
    whole = pattern.replace("/", first["mark"] or "/")
    if first["gap"]:
        digits = len(first["fraction"] or ".") - 1
        fraction = {0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}.get(digits, "%.f")
        whole += f"{first['gap']}%H:%M{':%S' if first['seconds'] else ''}{fraction}{first['zone']}"
    kind = MOMENT if first["gap"] else pl.Date
    dates = text.str.strptime(kind, whole, strict=False, cache=False)
    # %Y would take 24 for the year 24.
    fitting = dates.cast(pl.Date).is_between(date(1000, 1, 1), date(9999, 1, 1)).sum()
    return (simplest(dates), pattern) if fitting == text.count() else None


def simplest(moments: pl.Series) -> pl.Series:
    """Clock times without a zone, or plain dates if every one is at midnight."""
    if moments.dtype == pl.Date:
        return moments
    moments = moments.dt.replace_time_zone(None).cast(MOMENT)
    ticks, day = moments.to_physical(), 86_400_000_000
    timed = (ticks.head(100) % day != 0).any() or (ticks % day != 0).any()
    return moments if timed else moments.cast(pl.Date)


def shown_order(text: pl.Series) -> str | None:
    """The order that a day above 12 shows, if any does."""
    parts = text.str.extract_groups(YEAR_LAST).struct.unnest().cast(pl.Int32)
    first, second = ((part > 12).sum() for part in parts)
    return None if first == second == 0 else DAY_FIRST if first >= second else MONTH_FIRST


def order_of(pattern: str | None) -> str | None:
    """The order that a pattern gives to a day and a month before the year."""
    if not pattern or not pattern.startswith(("%d", "%-d", "%m", "%-m")) or "%b" in pattern.lower():
        return None
    return DAY_FIRST if "d" in pattern[:3] else MONTH_FIRST


def read_dates(
    text: pl.Series, given: str | None, saved: str | None, in_file: str | None
) -> tuple[pl.Series, str, pl.Series]:
    """The dates (null where a cell is none), their pattern, and the cells of doubtful order."""
    distinct = text.unique()
    moments, pattern, doubtful = _read_distinct(distinct, given, saved, in_file)
    at = text.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return moments.gather(at), pattern, doubtful.gather(at)


def _read_distinct(
    text: pl.Series, given: str | None, saved: str | None, in_file: str | None
) -> tuple[pl.Series, str, pl.Series]:
    pattern = given or (saved if saved not in (ISO, DAY_FIRST, MONTH_FIRST) else None)
    exact = parse_as(text, pattern) if pattern else None
    order = order_of(given) or shown_order(text) or order_of(saved) or in_file
    year_last = text.str.contains(YEAR_LAST)
    moments = _parse_any(text, order or DAY_FIRST)
    if saved and not pattern:
        moments = moments.fill_null(serial_moments(text))
    doubtful = year_last & (order is None)
    if doubtful.any():
        doubtful &= moments != _parse_any(text, MONTH_FIRST)
    if pattern and exact is not None and exact.null_count() < len(exact):
        return simplest(exact.fill_null(moments)), pattern, doubtful & exact.is_null()
    return simplest(moments), order if order and year_last.any() else ISO, doubtful


def _parse_any(text: pl.Series, order: str) -> pl.Series:
    """Rewrite every spelling in `DATE` as year-month-day, then add the clock time."""
    day, clock = pl.col("day"), pl.col("clock").str.to_uppercase()
    numbered = [f"{number}" for number in range(1, 13)]
    day = day.str.to_lowercase().str.replace_all("[-/., ]+", "-")
    day = day.str.replace("^([a-z]+)-([0-9]+)", "${2}-${1}")
    if order == MONTH_FIRST:
        day = day.str.replace("^([0-9]{1,2})-([0-9]{1,2})-", "${2}-${1}-")
    day = day.str.replace("([a-z]{3})[a-z]*", "${1}").str.replace_many(MONTHS, numbered)
    days = (
        pl.when(day.str.contains("^[0-9]{4}"))
        .then(day.str.to_date(ISO, strict=False))
        .when(day.str.contains("[0-9]{4}$"))
        .then(day.str.to_date("%d-%m-%Y", strict=False))
        .otherwise(day.str.to_date("%d-%m-%y", strict=False))
    )
    clock = clock.fill_null("0:00").str.replace_all(" ", "")
    clock = clock.str.replace("^([0-9]+:[0-9]+)([AP]M)?$", "${1}:00${2}")
    time = pl.coalesce(clock.str.to_time(form, strict=False) for form in ("%T%.f", "%I:%M:%S%.f%p"))
    parts = text.str.extract_groups(DATE).struct.unnest()
    return parts.select(days.dt.combine(time, "us").alias(text.name)).to_series()
