"""What typing did to the cells, in words."""

from collections import Counter
from collections.abc import Callable, Iterator

from clearlearn.core.errors import counted, quoted
from clearlearn.core.records import Finding
from clearlearn.tables.column import Column
from clearlearn.tables.dates import DAY_FIRST, MONTH_FIRST
from clearlearn.tables.periods import CLOCK
from clearlearn.tables.years import EARLY_YEARS


def column_findings(columns: list[Column]) -> Iterator[Finding]:
    """One finding for each kind of change, however many columns it touched."""
    kinds: list[tuple[str, Callable[[Column], object], Callable[[list[Column], str], str]]] = [
        ("missing", lambda column: column.missing, _missing),
        ("spelling", lambda column: column.merged, _spellings),
        ("unit", lambda column: column.unit not in (None, CLOCK, EARLY_YEARS), _units),
        ("century", lambda column: column.unit == EARLY_YEARS, _centuries),
        ("clock", lambda column: column.unit == CLOCK, _clocks),
        ("serial_dates", lambda column: column.serial, _serials),
        ("mixed", lambda column: column.mixed, _mixed),
        ("date_order", lambda column: column.date_format in (DAY_FIRST, MONTH_FIRST), _orders),
    ]
    for kind, applies, describe in kinds:
        if touched := list(filter(applies, columns)):
            names = tuple(column.values.name for column in touched)
            yield Finding(kind, names, describe(touched, quoted(names)))


def _missing(columns: list[Column], names: str) -> str:
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(column.missing)
    markers = ", ".join(f"{marker!r} ({counted(n, 'cell')})" for marker, n in counts.most_common())
    return f"Read as missing: {markers}, in {names}."


def _spellings(columns: list[Column], names: str) -> str:
    pairs = [pair for column in columns for pair in column.merged.items()]
    shown = ", ".join(f"{quoted([rare])} as {quoted([usual])}" for rare, usual in pairs[:3])
    more = f" and {len(pairs) - 3:,} more" if len(pairs) > 3 else ""
    return f"Merged spellings in {names}: read {shown}{more}."


def _units(columns: list[Column], names: str) -> str:
    units = quoted(dict.fromkeys(column.unit for column in columns))
    return f"Read the numbers in {names} as written, without {units}."


def _clocks(columns: list[Column], names: str) -> str:
    return f"Read the times in {names} as numbers, so 13:30 is 13.5."


def _centuries(columns: list[Column], names: str) -> str:
    return f"Read the years of two digits in {names} as 1930 to 2029."


def _serials(columns: list[Column], names: str) -> str:
    return f"Read the numbers in {names} as a spreadsheet's dates, so 45322 is 2024-01-31."


def _mixed(columns: list[Column], names: str) -> str:
    return f"Read {names} as text: most cells are numbers, but many are not."


def _orders(columns: list[Column], names: str) -> str:
    orders = {"day" if column.date_format == DAY_FIRST else "month" for column in columns}
    return f"Read the dates in {names} with the {' or the '.join(sorted(orders))} first."
