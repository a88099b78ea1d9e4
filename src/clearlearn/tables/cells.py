"""A table between its file and its types: named columns, and where each row came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices, Mask
from clearlearn.core.errors import quoted
from clearlearn.core.records import CellFormat, Finding

Texts = Collection[str] | Literal[True]  # some columns by name, or all


@dataclass(frozen=True)
class Cells:
    """Untyped data. `rows` holds the number, in the source, of each row of `frame`."""

    source: str
    frame: pl.DataFrame
    rows: Indices
    findings: tuple[Finding, ...] = ()
    separator: str | None = None
    decimal: str | None = None  # the mark in any columns of text that came parsed as floats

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


def needed_as_text(known: Sequence[CellFormat], verbatim: Texts, skip: Sequence[str]) -> Texts:
    """The columns that the CSV parser must not turn into numbers."""
    if verbatim is True:
        return True
    written = (c.name for c in known if c.holds != "number" or c.decimal == ",")
    return [*written, *verbatim, *skip]


def row_list(numbers: Sequence[int]) -> str:
    """Name some rows.

    >>> row_list([4]), row_list(range(1, 9))
    ('row 4', 'rows 1, 2, 3, 4, 5 and 3 more')
    """
    return ("row " if len(numbers) == 1 else "rows ") + quoted(numbers).replace("'", "")


def first_cell(text: pl.Series) -> str:
    """The first cell that is not null, or an empty text."""
    return text[text.is_not_null().arg_max() or 0] or ""


def row_texts(frame: pl.DataFrame, index: int) -> list[str]:
    """One row's cells, as trimmed text."""
    return ["" if cell is None else str(cell).strip() for cell in frame.row(index)]


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that one Polars call serves them all however many there are."""
    return columns[0] if len(columns) == 1 else pl.concat(columns, rechunk=True)


def by_column(flags: pl.Series, width: int) -> Mask:
    """Flags computed on `stacked` columns, as an array with one row per column."""
    return flags.fill_null(False).to_numpy().reshape(width, -1)
