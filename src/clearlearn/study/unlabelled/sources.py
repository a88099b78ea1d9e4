"""A table's columns as something to draw new cells from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats, Indices

_MANY, _REPEATS = 20, 5
_MOST_COMPARED, _FIRST_LOOK = 100, 500


@dataclass(frozen=True, eq=False)
class Source:
    """A column as ``values[codes]``. The values are distinct and sorted, and a gap comes first."""

    values: pl.Series
    codes: Indices

    @classmethod
    def of(cls, column: pl.Series) -> "Source":
        """In a category of many levels, one that a single row has could name that row: it goes."""
        if not _ordered(column) and column.n_unique() > _MANY:
            column = column.zip_with(column.is_duplicated(), column.clear(len(column)))
        ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        return cls(column.unique().sort(), ranks - (not column.has_nulls()))

    @property
    def has_gaps(self) -> bool:
        return self.values.has_nulls()

    @property
    def is_quantity(self) -> bool:
        return _ordered(self.values) and self.values.count() > 2

    @cached_property
    def numbers(self) -> Floats:
        """Each row's quantity, with NaN for a gap."""
        return self.values.to_physical().cast(pl.Float64).to_numpy()[self.codes]

    def at(self, shares: Floats) -> tuple[pl.Series, Indices]:
        """The column's quantiles, and the codes at or beside them. A share of NaN gives a gap.

        Where values seldom repeat, the result lies between two of them, to the same precision.
        """
        codes, gaps = np.sort(self.codes[self.codes >= self.has_gaps]), np.isnan(shares)
        places = np.nan_to_num(shares)
        found = np.where(gaps, 0, codes[(places * len(codes)).astype(int).clip(max=len(codes) - 1)])
        if self.repeats:
            return self.values.gather(found), found
        physical = self.values.drop_nulls().to_physical()
        known = physical.to_numpy()
        offsets = (known.astype(np.float64) - float(known[0]))[codes - self.has_gaps]
        between = np.interp(places * (len(codes) - 1), np.arange(len(codes)), offsets)
        if physical.dtype.is_float():
            digits = next((d for d in range(13) if (known.round(d) == known).all()), None)
            between += known[0]
            cells = pl.Series(between if digits is None else between.round(digits))
        else:
            step = int(np.gcd.reduce(np.diff(known)))
            counts = pl.lit(pl.Series(np.rint(between / step))).cast(pl.Int128)
            cells = pl.select(counts * step + physical[0]).to_series()
        cells = cells.clip(physical[0], physical[-1]).cast(physical.dtype).cast(self.values.dtype)
        return cells.scatter(np.flatnonzero(gaps), None).alias(self.values.name), found

    @property
    def repeats(self) -> bool:
        return _REPEATS * len(self.values) <= len(self.codes)

    def decides(self, other: "Source") -> Indices | None:
        """The other column's code for each of this one's, if this one always settles it."""
        table = np.zeros(len(self.values), np.int64)
        for rows in (slice(_FIRST_LOOK), slice(None)):
            table[self.codes[rows]] = other.codes[rows]
            if (table[self.codes[rows]] != other.codes[rows]).any():
                return None
        return table


def followers(sources: list[Source]) -> dict[int, tuple[int, Indices]]:
    """Columns that another settles, as a city does its country: the leader, and the look-up."""
    repeating = [j for j, source in enumerate(sources) if source.repeats][:_MOST_COMPARED]
    repeating.sort(key=lambda j: (-len(sources[j].values), sources[j].is_quantity))
    found: dict[int, tuple[int, Indices]] = {}
    for place, leader in enumerate(repeating):
        for j in repeating[place + 1 :] if leader not in found else ():
            if j not in found and (table := sources[leader].decides(sources[j])) is not None:
                found[j] = leader, table
    return found


def _ordered(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype.is_temporal()
