"""Plain-text building blocks for explanations."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Printable:
    """A record whose text is also what a prompt or a notebook shows."""

    def __repr__(self) -> str:
        return str(self)


class Listing(tuple[Item, ...]):
    """A tuple that prints one item after another."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def inert(text: object) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def exact(value: float) -> str:
    """The shortest text that reads back as this very number."""
    return repr(float(value)).removesuffix(".0")


def rounded(value: float, digits: int = 4) -> str:
    """A number to read, not to compute with. Whole digits are never cut.

    >>> rounded(0.123456), rounded(206855.8), rounded(1e-7)
    ('0.1235', '206,856', '1e-07')
    """
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def beside(value: float, spread: float, digits: int = 4) -> str:
    """A rounded number, with enough digits to be told apart from one that is a spread away.

    >>> beside(100.00123, 0.0005), beside(100.00123, 5), beside(100.00123, 0)
    ('100.0012', '100', '100')
    """
    ratio = abs(value) / spread if spread > 0 else 0
    return rounded(value, max(digits, 2 + int(math.log10(min(1e13, ratio + 1)))))


def percent(share: float, decimals: int = 0) -> str:
    """Never rounds to all or none.

    >>> percent(0.001), percent(0.5), percent(0.999), percent(1), percent(0.9999, 1)
    ('<1%', '50%', '>99%', '100%', '>99.9%')
    """
    least = 0.01 / 10**decimals
    if 0 < share <= least / 2:
        return f"<{least:.{decimals}%}"
    if 1 - least / 2 <= share < 1 - 1e-12:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"


def signed(value: float) -> str:
    """A rounded number with its sign."""
    return "+" * bool(value > 0) + rounded(value + 0.0)


def aligned(rows: Iterable[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of a table. The first ``left`` columns are text; the rest align on the right."""
    table = [[inert(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            (cell.ljust if j < left else cell.rjust)(width + len(cell) - width_of(cell))
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    ]


def width_of(text: str) -> int:
    """In a terminal, an East Asian letter takes two columns, and a loose accent none."""
    if text.isascii():
        return len(text)
    seen = [c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf")]
    return len(seen) + sum(unicodedata.east_asian_width(c) in "WF" for c in seen)
