"""One column, from cells to numbers, dates or text."""

from dataclasses import dataclass, field, replace

import polars as pl

from clearlearn.core.limits import MAX_CELL_BYTES
from clearlearn.core.records import CellFormat
from clearlearn.tables import dates, numbers, periods, years
from clearlearn.tables.cells import refuse_any
from clearlearn.tables.levels import count_markers, read_text
from clearlearn.tables.serials import holds_serials, serial_moments
from clearlearn.tables.shapes import MARKERS, ZERO_LED
from clearlearn.tables.survey import Survey

MEND = "Correct or empty the cell, or leave the column out with --drop."


@dataclass(frozen=True)
class Column:
    """A typed column, with what was done to its cells."""

    values: pl.Series
    missing: dict[str, int] = field(default_factory=dict)
    merged: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_format: str | None = None
    unit: str | None = None
    mixed: bool = False
    serial: bool = False


def read_column(column: pl.Series, survey: Survey, saved: CellFormat | None) -> Column:
    """Type a column of text, as `saved` says if it is given."""
    if column.estimated_size() > MAX_CELL_BYTES:
        refuse_any(
            column.str.len_bytes() > MAX_CELL_BYTES,
            f"is longer than the limit of {MAX_CELL_BYTES:,} bytes. Shorten it.",
        )
    if saved.date_format == periods.PERIOD if saved else _may_be_periods(column, survey):
        days = periods.first_days(column.str.strip_chars())
        as_dates = CellFormat(column.name, "date", date_format=dates.ISO)
        return replace(read_column(days, survey, as_dates), date_format=periods.PERIOD)
    if saved.unit == periods.CLOCK if saved else periods.holds_clocks(column):
        readings = periods.clock_numbers(column.str.strip_chars())
        pointed = replace(survey, marks=numbers.Marks(".", ".", None))
        read = read_column(readings, pointed, CellFormat(column.name, "number"))
        return replace(read, unit=periods.CLOCK)
    if saved.holds == "text" if saved else column.name in survey.texts:
        return _as_text(column, saved)
    dated = saved.holds == "date" if saved else column.name in survey.dates
    order = dates.order_of(saved.date_format if saved else None) or survey.date_order
    if dated and not survey.date_format and (uniform := dates.read_uniform(column, order)):
        return Column(uniform[0], date_format=uniform[1])
    return _read_closely(column, survey, saved, dated)


def _read_closely(
    column: pl.Series, survey: Survey, saved: CellFormat | None, dated: bool
) -> Column:
    """Try numbers and dates, the likelier first, and settle for text."""
    text = column.str.strip_chars()
    absent = text.is_in(_markers_in(text))
    missing, text = count_markers(text.filter(absent)), text.set(absent, None)
    if saved is None and text.null_count() == len(text):
        return _as_text(column, None)
    for attempt in (_as_dates, _as_numbers) if dated else (_as_numbers, _as_dates):
        if typed := attempt(text, missing, survey, saved):
            return typed
    return _as_mixed(column, text)


def with_serials_as_dates(column: Column, written: pl.Series) -> Column:
    """The same column, unless its numbers are a spreadsheet's dates."""
    if column.unit or not holds_serials(column.values):
        return column
    moments = serial_moments(written.cast(pl.String).str.strip_chars())
    if moments.count() < column.values.count():  # as for 45,322, which predicting would refuse
        return column
    return Column(dates.simplest(moments), column.missing, date_format=dates.ISO, serial=True)


def _may_be_periods(column: pl.Series, survey: Survey) -> bool:
    """--date-format has the last word on the columns that it fits."""
    return column.name not in survey.dates and periods.holds_periods(column)


def _markers_in(text: pl.Series) -> list[str]:
    short = text.filter(text.str.len_bytes() <= max(map(len, MARKERS))).unique()
    return short.filter(short.str.to_lowercase().is_in(list(MARKERS))).to_list()


def _as_text(column: pl.Series, saved: CellFormat | None) -> Column:
    return Column(*read_text(column, saved))


def _as_mixed(column: pl.Series, text: pl.Series) -> Column:
    """Text, with a remark if most of it would pass for numbers."""
    numeric = numbers.looks_numeric(text).drop_nulls()
    mostly = len(numeric) / 2 < numeric.sum() < len(numeric)
    return Column(*read_text(column, None), mixed=mostly)


def _as_numbers(
    text: pl.Series, missing: dict[str, int], survey: Survey, saved: CellFormat | None
) -> Column | None:
    text, unit = numbers.split_unit(text, saved)
    strays = ~numbers.looks_numeric(text)
    if saved is None and (_are_codes(text) or not _are_slips(text, strays)):
        return None
    remedy = "Correct or empty the cell." if saved else MEND
    refuse_any(strays, f"is not a number, and this is a column of numbers. {remedy}")
    sign = numbers.read_sign(text, saved)
    values, mark = numbers.read_numbers(text, survey.marks, saved)
    return Column(values, missing, decimal=mark, unit=unit or sign)


def _are_codes(text: pl.Series) -> bool:
    """Digits that a number would lose: a leading zero, or more than 64 bits hold."""
    suspects = text.filter(text.str.contains(f"{ZERO_LED}|^[0-9]{{19,}}$"))
    lossy = suspects.str.starts_with("0") | suspects.cast(pl.Int64, strict=False).is_null()
    return lossy.any() and not text.str.contains("^-?[0-9]*[.,][0-9]+$").any()


def _are_slips(text: pl.Series, strays: pl.Series) -> bool:
    """Whether the cells that do not fit, if any, are mistakes in a column of another kind."""
    if not strays.any():
        return True
    odd, fitting = text.filter(strays), text.filter(~strays)
    share, kinds, variety = len(odd) / (len(odd) + len(fitting)), odd.n_unique(), fitting.n_unique()
    if variety <= 12 and len(odd) >= 3 * kinds:
        return False  # levels such as 0, 1, 2 and 3+
    if kinds > 20 and odd.str.contains("^[A-Za-z]+-?[0-9]+$|^[0-9]+[A-Z]+$").all():
        return False  # codes, some of which have letters
    if share <= 0.05 or (len(odd) <= 2 and share <= 0.25):
        return True
    measurements = variety > 12 and (
        kinds <= 3 or fitting.str.contains("^-?[0-9]+[.,][0-9]+$").any()
    )
    return share < 0.5 and measurements


def _as_dates(
    text: pl.Series, missing: dict[str, int], survey: Survey, saved: CellFormat | None
) -> Column | None:
    values, pattern, doubtful = dates.read_dates(
        text, survey.date_format, saved.date_format if saved else None, survey.date_order
    )
    strays = (values.is_null() & text.is_not_null()).set(text.is_null(), None)
    if saved is None and not _are_slips(text, strays):
        return None
    refuse_any(
        strays,
        f"is not a date like {pattern}, and this is a column of dates. "
        "Correct or empty the cell, or give --date-format.",
    )
    if not (saved or survey.date_format):
        years.refuse_year_first(text)
    refuse_any(doubtful, dates.DOUBTFUL)
    values, unit = years.in_their_century(values, text, saved)
    return Column(values, missing, date_format=pattern, unit=unit)
