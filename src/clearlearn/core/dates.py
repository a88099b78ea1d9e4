"""The parts of a date that a person can read in a rule."""

import numpy as np

from clearlearn.core.arrays import Floats

# Each part's levels; a part with none is a number.
PARTS: dict[str, tuple[str, ...]] = {
    "year": (),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": (),
}


def date_part(dates: np.ndarray, part: str) -> Floats:
    """A part of each date, as a number or as a level's code. NaN where the date is missing."""
    unit, offset, period = _COUNTING[part]
    counts = dates.astype(f"datetime64[{unit}]").astype(np.int64) + offset
    return np.where(np.isnat(dates), np.nan, counts % period if period else counts)


# NumPy counts from 1 January 1970, a Thursday.
_COUNTING = {
    "year": ("Y", 1970, 0),
    "month": ("M", 0, 12),
    "weekday": ("D", 3, 7),
    "hour": ("h", 0, 24),
}
