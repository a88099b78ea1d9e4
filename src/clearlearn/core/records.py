"""Small plain records that travel between layers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about their data, and what was done about it."""

    kind: str
    columns: tuple[str, ...]
    message: str


@dataclass(frozen=True)
class CellFormat:
    """How one column's cells were read at fit. Saved with the model, and reused at predict."""

    name: str
    holds: Literal["number", "text", "date"]
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    unit: str | None = None  # a currency, % or unit beside the numbers, or a century for dates
    separator: str | None = None  # `decimal` holds for other files with this separator
    timed: bool = False  # the dates have times of day
