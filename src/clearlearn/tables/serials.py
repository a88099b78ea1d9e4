"""Dates that lost their format in a spreadsheet, and show as a count of days such as 45322."""

import re

import polars as pl

_UNIX_EPOCH = 25_569  # 1 January 1970
_USUAL = 32_874, 54_789  # from 1990 to 2050
_DATE_NAME = re.compile(r"(?i:(?<![a-z])date$|^date[^a-z])|[a-z]Date$")
# Names such as "sales to date" and "balance on due date" are those of amounts.
_AMOUNT_NAME = re.compile(r" (to|at|on|by|per|since|until|as of) (.* )?date$|^date (count|total)")


def holds_serials(values: pl.Series) -> bool:
    """It takes both a name that says date, and numbers that could all be recent ones."""
    if not (_DATE_NAME.search(values.name) and values.dtype.is_numeric() and values.count()):
        return False
    words = " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", values.name)).lower()
    return not _AMOUNT_NAME.search(words) and values.is_between(*_USUAL).all()


def serial_moments(text: pl.Series) -> pl.Series:
    """Each five-digit count of days, to the second. Other cells are null."""
    serial = text.str.extract("^([1-9][0-9]{4}(?:[.,][0-9]+)?)$").str.replace(",", ".")
    seconds = ((serial.cast(pl.Float64) - _UNIX_EPOCH) * 86_400).round().cast(pl.Int64)
    return (seconds * 1_000_000).cast(pl.Datetime("us"))
