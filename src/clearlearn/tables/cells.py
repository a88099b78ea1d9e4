"""A table between its file and its types: named columns, and where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearlearn.core.errors import InputError, quoted
from clearlearn.core.limits import MAX_COLUMNS
from clearlearn.core.records import Finding

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Cells:
    """Untyped data. `rows` holds the number, in the source, of each row of `frame`."""

    source: str
    frame: pl.DataFrame
    rows: NDArray[np.int64]
    findings: tuple[Finding, ...] = ()
    separator: str | None = None

    def noting(self, kind: str, message: str, columns: Sequence[str] = ()) -> "Cells":
        """The same cells, with one more finding."""
        return replace(self, findings=(*self.findings, Finding(kind, tuple(columns), message)))

    def without(self, indices: Sequence[int], kind: str, what: str) -> "Cells":
        """Leave some rows out, and say so."""
        if not indices:
            return self
        keep = np.ones(len(self.rows), dtype=bool)
        keep[list(indices)] = False
        rest = replace(self, frame=self.frame.filter(pl.Series(keep)), rows=self.rows[keep])
        return rest.noting(kind, f"Left out {row_list(self.rows[~keep].tolist())}: {what}.")


class BadCell(Exception):
    """A cell that cannot be read. The caller knows the file and column, and words the error."""

    def __init__(self, where: pl.Series, problem: str) -> None:
        self.index = int(where.arg_true()[0])
        self.problem = problem


def refuse_any(where: pl.Series, problem: str) -> None:
    """Refuse the first cell for which `where` is true, if there is one."""
    if where.any():
        raise BadCell(where, problem)


def row_list(numbers: Sequence[int]) -> str:
    """Name some rows.

    >>> row_list([4]), row_list(range(1, 9))
    ('row 4', 'rows 1, 2, 3, 4, 5 and 3 more')
    """
    return ("row " if len(numbers) == 1 else "rows ") + quoted(numbers).replace("'", "")


def check_width(source: str, width: int) -> None:
    """Refuse a table with too many columns."""
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer."
        )


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that one Polars call serves them all however many there are."""
    return columns[0] if len(columns) == 1 else pl.concat(columns, rechunk=True)


def by_column(flags: pl.Series, width: int) -> Mask:
    """Flags computed on `stacked` columns, as an array with one row per column."""
    return flags.fill_null(False).to_numpy().reshape(width, -1)
