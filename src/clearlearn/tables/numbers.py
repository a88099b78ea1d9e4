"""Numbers as people write them: grouped, in brackets, with a sign for money or a unit."""

import re
from dataclasses import dataclass

import polars as pl

from clearlearn.core.records import CellFormat
from clearlearn.tables.cells import BadCell, first_cell, refuse_any
from clearlearn.tables.shapes import CURRENCY, EITHER_MARK, INFINITY, MINUS, NUMBER, SPACE, UNIT

EXACT = 2**53
_SIGN = f"%|{CURRENCY}"
# No digits, and every character that can stand before or after those of a number.
_AROUND = "".join(set(f"{CURRENCY}{SPACE}{MINUS}+()%"))
INFINITE = "is infinite, or too large to hold. Replace it with a number, or empty the cell."


@dataclass(frozen=True)
class Marks:
    """What is known about the decimal mark from outside a column."""

    given: str | None
    in_file: str | None
    separator: str | None

    def likely(self, saved: CellFormat | None) -> str | None:
        """The mark for a column whose own cells do not settle it."""
        if self.given:
            return self.given
        if saved and saved.decimal and saved.separator == self.separator:
            return saved.decimal
        return self.in_file


def parse_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Trimmed cells as floats, and null where one is not a number under this decimal mark."""
    cell = pl.col("cell")
    digits = cell.str.strip_chars(_AROUND).str.replace_all(f"[^-+0-9eE{mark}]", "")
    pointed = digits.str.replace(",", ".", literal=True) if mark == "," else digits
    sign = pl.when(cell.str.contains(f"^[^0-9]*{MINUS}|{MINUS}$|[(]")).then(-1).otherwise(1)
    value = (
        pl.when(cell.str.contains(NUMBER[mark]))
        .then(sign * pointed.cast(pl.Float64, strict=False))
        .when(cell.str.contains(INFINITY))
        .then(float("inf"))
    )
    return text.to_frame("cell").select(value.alias(text.name)).to_series()


def looks_numeric(text: pl.Series) -> pl.Series:
    """Whether each trimmed cell is a number under either mark."""
    return text.str.contains(f"{NUMBER['.']}|{NUMBER[',']}|{INFINITY}")


def split_unit(text: pl.Series, saved: CellFormat | None) -> tuple[pl.Series, str | None]:
    """Take off the unit that the model saved, or one that follows every number."""
    if saved is None:
        first = re.search(f"[0-9)]({UNIT})", first_cell(text))
        unit = first[1].strip() if first else None
        if unit and not text.str.contains(f"[0-9)]{SPACE}?{unit}$").all():
            unit = None
    else:
        unit = saved.unit if re.search(UNIT, f" {saved.unit or ''}") else None
    if unit is None:
        return text, None
    return text.str.strip_suffix(unit).str.strip_chars(), unit


def read_sign(text: pl.Series, saved: CellFormat | None) -> str | None:
    """The currency or per cent sign in a column. Two of them cannot be on one scale."""
    signed = text.str.contains(_SIGN)
    if not signed.any():
        return None
    sign = (saved and saved.unit) or re.findall(_SIGN, first_cell(text.filter(signed)))[0]
    own = text.str.contains(f"(?:^|[^A-Z]){re.escape(sign)}")
    refuse_any(signed & ~own, f"is not in {sign}, as this column is. Convert it.")
    if sign == "%" and saved is None:
        bare = ~signed & text.str.contains("[1-9]")
        refuse_any(bare, "has no % sign, and other cells do. Write them all the same way.")
    return sign


def read_numbers(
    text: pl.Series, marks: Marks, saved: CellFormat | None
) -> tuple[pl.Series, str | None]:
    """Read a column of numbers, and say which decimal mark it has."""
    mark = marks.given or _own_mark(text) or marks.likely(saved) or _unsettled_mark(text, saved)
    values = parse_numbers(text, mark or ".")
    refuse_any(
        values.is_null() & text.is_not_null(),
        f"is not a number with the decimal mark {mark!r}. Correct it, or give --decimal.",
    )
    refuse_any(values.is_infinite(), INFINITE)
    exact = text.cast(pl.Int64, strict=False)
    if exact.null_count() == text.null_count():
        return exact, mark
    whole = ((values == values.floor()) & (values.abs() < EXACT)).all()
    return values.cast(pl.Int64) if whole else values, mark


def _own_mark(text: pl.Series) -> str | None:
    point, comma = (text.str.contains(NUMBER[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _unsettled_mark(text: pl.Series, saved: CellFormat | None) -> str | None:
    doubtful = text.str.contains(EITHER_MARK)
    if not doubtful.any():
        return "." if text.str.contains(".", literal=True).any() else None
    if saved and saved.decimal and text.filter(doubtful).str.contains(f"[{saved.decimal}]").all():
        return saved.decimal
    raise BadCell(
        doubtful,
        "could hold a decimal mark or a thousands mark. Give --decimal '.' or --decimal ','.",
    )


def numbers_as_text(values: pl.Series) -> pl.Series:
    """Numbers as they would be typed: 7, not 7.0."""
    return values.cast(pl.String).str.strip_suffix(".0")
