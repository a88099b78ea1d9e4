"""Rows that sum up the others. A label is not enough: there is a company called Total."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices, Mask
from clearlearn.tables.cells import row_texts
from clearlearn.tables.numbers import parse_numbers
from clearlearn.tables.shapes import shape

_WORDS = (
    "(?:grand |sub-? ?)?totals?|totale|totaal|sum|summe|suma|gesamt|average|mean|итого|合计|合計"
)
LABEL = rf"(?i)^\s*(?:(?:{_WORDS})(?:[ :(].*)?|.* total:?)\s*$"
LABEL_COLUMNS, NUMBER_COLUMNS = 4, 20
_MEAN = r"(?i)^\s*(?:average|mean)"
_LAST_ROWS, _FEW_ROWS, _MOST_TRIALS = 4, 12, 30


def total_rows(frame: pl.DataFrame, ends_more: bool = False) -> list[int]:
    """The indices of totals, subtotals and averages.

    With `ends_more`, these are only the last rows of a table, so a grand total cannot be checked
    against them. It is then known by its label or its gap, and by dwarfing them.
    """
    if frame.height < 3 or frame.width < 2:
        return []
    frame = frame[:, :NUMBER_COLUMNS]
    labelled, means = np.zeros((2, frame.height), dtype=bool)
    for column in frame.get_columns()[:LABEL_COLUMNS]:
        ends = column[0], *column.tail(_LAST_ROWS)
        if any(re.match(LABEL, str(cell).strip()[:200]) for cell in ends):
            labels = column.str.contains(LABEL).fill_null(False)
            labelled |= labels.to_numpy()
            means |= (labels & column.str.contains(_MEAN)).to_numpy()
    last = frame.height - 1
    if labelled.any():
        found = _labelled_totals(frame, labelled, means)
    else:
        found = [last] if _ends_in_bare_sums(frame) else []
    marked = ends_more and last not in found and (labelled[last] or "" in row_texts(frame, last))
    return [*found, last] if marked and _dwarfs_the_rest(frame) else found


def _dwarfs_the_rest(frame: pl.DataFrame) -> bool:
    """Whether most numbers of the last row are over 20 times any other in their column."""
    sizes = [np.abs(np.fmax.reduce(_values(column))) for column in frame]
    dwarfing = [s[-1] > 20 * np.fmax.reduce(s[:-1]) for s in sizes if not np.isnan(s[-1])]
    return 2 * sum(dwarfing) > len(dwarfing)


def _values(column: pl.Series) -> np.ndarray:
    """The column's numbers under each decimal mark, since the mark is not settled yet."""
    if column.dtype != pl.String:
        return column.cast(pl.Float64).to_numpy()[None]
    text = column.str.strip_chars()
    return np.array([parse_numbers(text, mark).to_numpy() for mark in ".,"])


def _sums_up(values: np.ndarray, index: int, parts: Mask | slice, mean: bool = False) -> bool:
    for numbers in values:
        total, terms = numbers[index], numbers[parts]
        terms = terms[np.isfinite(terms)]
        if not (len(terms) and total and np.isfinite(total)):
            continue
        rounding = 0.5 * 10.0 ** -len(f"{total:.10f}".rstrip("0").partition(".")[2])
        slack = min(rounding * len(terms) ** 0.5, 0.005 * abs(total)) + 1e-9 * abs(total)
        if abs((terms.mean() if mean else terms.sum()) - total) <= slack:
            return True
    return False


def _labelled_totals(frame: pl.DataFrame, labelled: Mask, means: Mask) -> list[int]:
    if labelled.sum() * 2 > frame.height:
        return []
    rows = np.flatnonzero(labelled)
    ledger = _Ledger([_values(column) for column in frame], labelled, means, rows)
    found = {*ledger.totals(rows[means[rows]]), *ledger.totals(rows[~means[rows]])}
    usual = frame.filter(pl.Series(~labelled)).head(50).cast(pl.String).rows()
    for index in rows[rows >= frame.height - _LAST_ROWS].tolist():
        if ledger.is_grand_total(index) or _is_only_a_label(row_texts(frame, index), usual):
            found.add(index)
    return sorted(found)


@dataclass(frozen=True)
class _Ledger:
    """A table's numbers. ``rows`` are the ``labelled`` ones, and some are labelled as ``means``."""

    columns: list[np.ndarray]
    labelled: Mask
    means: Mask
    rows: Indices

    def totals(self, rows: Indices) -> list[int]:
        """Those that add up, if most do. Where Average is a rating, a few do so by chance."""
        gaps = np.diff(self.rows, prepend=-1)[np.searchsorted(self.rows, rows)] - 1
        trials = rows[(gaps > 1) | self._is_at_an_end(rows)][:_MOST_TRIALS].tolist()
        matches = {index: self._matches(index, self._spans(index)) for index in trials}
        mostly = 2 * sum(map(bool, matches.values())) > len(trials)
        lone = len(rows) == 1 and len(self.labelled) > _FEW_ROWS  # a level would come again
        if not (mostly and (lone or any(self._stands_out(*match) for match in matches.items()))):
            return []
        return [index for index in rows.tolist() if self._matches(index, self._spans(index))]

    def is_grand_total(self, index: int) -> bool:
        """Whether it adds up the rows above, be the other labelled ones data or not."""
        matched = self._matches(index, [~self.labelled, slice(0, index)])
        return not self.means[index] and self._stands_out(index, matched)

    def _is_at_an_end(self, index: Indices | int) -> Mask | bool:
        return (index == 0) | (index >= len(self.labelled) - _LAST_ROWS)

    def _spans(self, index: int) -> list[Mask | slice]:
        """The rows since the last label and, at either end of the table, all that have none."""
        at = np.searchsorted(self.rows, index)
        since = slice(self.rows[at - 1] + 1 if at else 0, index)
        return [since, ~self.labelled] if self._is_at_an_end(index) else [since]

    def _matches(self, index: int, spans: list[Mask | slice]) -> list[np.ndarray]:
        """The columns that it sums up, if they are enough. A row of sums may hold some rates."""
        mean = self.means[index]
        filled = [values for values in self.columns if not np.isnan(values[:, index]).all()]
        hits = [own for own in filled if any(_sums_up(own, index, span, mean) for span in spans)]
        return hits if (2 if mean else 3) * len(hits) >= len(filled) else []

    def _stands_out(self, index: int, columns: list[np.ndarray]) -> bool:
        """A match by chance is nearly always a value that other rows have too."""
        return any(not (own[:, ~self.labelled] == own[:, [index]]).any() for own in columns)


def _is_only_a_label(row: list[str], usual: list[tuple[str | None, ...]]) -> bool:
    """A label in a column of numbers or dates, or with every other text column left empty."""
    texts = [at for at, cell in enumerate(row) if shape(cell) == "text"]
    if len(texts) != 1 or not re.fullmatch(f"(?i)(?:{_WORDS}):?", row[texts[0]]):
        return False
    shapes = [{shape((cell or "").strip()) for cell in cells} for cells in zip(*usual, strict=True)]
    others = [at for at, seen in enumerate(shapes) if seen == {"text"} and at != texts[0]]
    return "text" not in shapes[texts[0]] or (len(others) > 1 and not any(row[at] for at in others))


def _ends_in_bare_sums(frame: pl.DataFrame) -> bool:
    """A last row with no label, whose every cell is the sum of its column."""
    row = row_texts(frame, -1)
    filled = [at for at, cell in enumerate(row) if cell]
    if (
        frame.height < 5
        or len(filled) == len(row)
        or any(shape(row[at]) != "number" for at in filled)
    ):
        return False
    if not filled or frame.to_series(row.index("")).null_count() > 1:
        return False
    for at in filled:
        values = _values(frame.to_series(at))
        terms = np.count_nonzero(np.nan_to_num(values[:, :-1]), axis=1).max()
        if terms < 3 or not _sums_up(values, -1, slice(0, -1)):
            return False
    return True
