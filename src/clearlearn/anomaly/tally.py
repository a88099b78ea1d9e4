"""Every column's values, sorted once, so that a quantile of them all is one look-up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Tally:
    """Each column's distinct values in rising order, column after column.

    A mostly zero column is short, however many rows there are. One with no value holds a 0.

    >>> tally = Tally.of_columns(np.array([[5.0, 0, 0], [7, np.nan, 2]]))
    >>> tally.values, tally.counts, tally.starts
    (array([0., 5., 2., 7.]), array([2, 1, 1, 1]), array([0, 2, 4]))
    """

    values: Floats
    before: Indices  # for each value and the end: how many cells come before it, in all columns
    starts: Indices  # of each column, and of the end

    @classmethod
    def of_columns(cls, columns: Floats) -> "Tally":
        """From columns × rows."""
        ordered = np.array(columns, order="C")
        ordered.sort(axis=1)
        ordered[:, 0] = np.nan_to_num(ordered[:, 0])
        known = ordered == ordered
        new = known.copy()
        new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        before = np.flatnonzero(np.append(new[known], True))
        return cls(ordered[new], before, np.r_[0, np.count_nonzero(new, axis=1).cumsum()])

    @classmethod
    def of_sparse(cls, rows: Any) -> "Tally":
        """From CSR rows. Each column's zeros join its entries as one value."""
        n, width = rows.shape
        zeros = n - np.bincount(rows.indices, minlength=width)
        with_zeros = np.flatnonzero(zeros)
        values = np.r_[rows.data, np.zeros(len(with_zeros))]
        columns = np.r_[rows.indices, with_zeros]
        counts = np.r_[np.ones(rows.nnz, int), zeros[with_zeros]]
        order = np.lexsort((values, columns))
        values, columns = values[order], columns[order]
        new = np.flatnonzero(np.r_[True, (np.diff(values) != 0) | (np.diff(columns) != 0)])
        before = np.r_[0, counts[order].cumsum()][np.append(new, -1)]
        return cls(values[new], before, columns[new].searchsorted(np.arange(width + 1)))

    @cached_property
    def counts(self) -> Indices:
        return np.diff(self.before)

    @cached_property
    def firsts(self) -> Indices:
        """How many cells come before each column."""
        return self.before[self.starts[:-1]]

    @cached_property
    def sizes(self) -> Indices:
        """Each column's known cells."""
        return self.before[self.starts[1:]] - self.firsts

    def places(self, ranks: Indices) -> Indices:
        """Where in ``values`` the cells of these ranks are. The last axis runs over the columns."""
        wanted = self.firsts + np.clip(ranks, 0, self.sizes - 1)
        return self.before.searchsorted(wanted.T, "right").T - 1  # sorted queries are quicker

    def at(self, ranks: Indices) -> Floats:
        return self.values[self.places(ranks)]

    def sides(self, places: Indices) -> tuple[Indices, Indices]:
        """How many of its column's cells are below each of these values, and how many above."""
        return self.before[places] - self.firsts, self.firsts + self.sizes - self.before[places + 1]

    def mirrored(self) -> "Tally":
        """The values with their signs changed, which puts the columns in reverse order."""
        before, starts = (part[-1] - part[::-1] for part in (self.before, self.starts))
        return Tally(-self.values[::-1], before, starts)

    def per_value(self, per_column: np.ndarray) -> np.ndarray:
        """A figure of each column, beside each of its values."""
        return per_column.repeat(np.diff(self.starts))

    def variances(self, offsets: Floats) -> Floats:
        """Each column's, of ``offsets``: a figure per value, 0 at the median so nothing cancels."""
        sums = offsets * self.counts
        means, squares = (
            np.add.reduceat(part, self.starts[:-1]) for part in (sums, sums * offsets)
        )
        return squares / self.sizes - (means / self.sizes) ** 2
