"""What a cell looks like: a number, a date, a missing marker or text.

The patterns are written in the syntax that Python and Polars share.
"""

import re
from functools import lru_cache
from typing import Literal

Shape = Literal["blank", "number", "date", "text"]

_SHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV")
# Among categories only these are missing: 'None', '-' and 'unknown' are often real levels.
TEXT_MARKERS = frozenset(
    ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?", *_SHEET_ERRORS)
)
# Among numbers and dates, in lower case.
MARKERS = frozenset(marker.lower() for marker in TEXT_MARKERS) | frozenset(
    ("", "n.a.", "nat", "none", "nil", "missing", "unknown", "-", "--", "---", "–", "—", ".", "..")
)

CURRENCY = "(?:(?:US|R|A|C|NZ|HK)?[$]|[€£¥₹₩₽₺₪])"
SPACE = "[ \u00a0\u202f\u2009]"
GROUPING = "[ \u00a0\u202f\u2009'’]"
MINUS = "[-−–]"
UNITS = "[kmµc]?[gml]|lbs?|oz|ft|mi|mph|km/h|m/s|ms|min|hrs?|kWh?|°[CF]?|[kcm]?m[²³]|[KMG]B|k?Hz"
# A word after a space, or a common unit with or without one.
UNIT = f"(?:{SPACE}[A-Za-zµ°][A-Za-z/²³]{{0,11}}|{SPACE}?(?:{UNITS}))$"
INFINITY = "(?i)^[-+−]?(?:inf|infinity|∞)$"
ZERO_LED = "^0[0-9]+$"


def _number(decimal: str, thousands: str) -> str:
    groups = "|".join(
        f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" for mark in (f"[{thousands}]", GROUPING)
    )
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    digits = f"(?:(?:[0-9]+|{groups}{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    before, after = f"(?:{CURRENCY}{SPACE}*)?", f"(?:{SPACE}?(?:%|{CURRENCY}))?"
    size = f"{digits}(?:[eE][-+]?[0-9]+)?{after}"
    sign = f"(?:[+]|{MINUS})"
    return (
        f"^(?:{sign}?{before}{size}|{before}{sign}{size}|{before}{size}{MINUS}"
        f"|{before}[(]{before}{size}[)]{after})$"
    )


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
# A cell that is a number under either mark, but not the same number: 82.937 or 1,234.
EITHER_MARK = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_DAY = "|".join(
    (
        "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
        f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}",
        "[0-9]{1,2}[.][0-9]{1,2}[.][0-9]{4}",
        "[0-9]{2}[.][0-9]{2}[.][0-9]{2}",
        f"[0-9]{{1,2}}[-/ ]{MONTH}[-/ ]{_YEAR}",
        f"{MONTH} [0-9]{{1,2}},? [0-9]{{4}}",
    )
)
_CLOCK = "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?(?: ?[AaPp][Mm])?"
_ZONE = "(?: ?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?))?"
DATE = f"^(?P<day>{_DAY})(?:(?:T|,? +)(?P<clock>{_CLOCK}){_ZONE})?$"


@lru_cache(maxsize=4096)
def shape(cell: str) -> Shape:
    """Classify one trimmed cell.

    >>> [shape(cell) for cell in ("(1,234.50)", "n/a", "3 Jan 2024", "A/5 21171")]
    ['number', 'blank', 'date', 'text']
    """
    if cell.lower() in MARKERS:
        return "blank"
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell):
        return "number"
    if len(cell) > 64 or not re.match(r"\W{0,4}(\w{0,2}\$ ?|[A-Za-z]{3,9} )?\W?[0-9]", cell):
        return "text"
    if re.match(DATE, cell):
        return "date"
    return "number" if any(re.match(pattern, cell) for pattern in NUMBER.values()) else "text"
