"""Rows that sum up the others. A label is not enough: there is a company called Total."""

import re

import numpy as np
import polars as pl

from clearlearn.core.arrays import Mask
from clearlearn.tables.cells import row_texts
from clearlearn.tables.numbers import parse_numbers
from clearlearn.tables.shapes import shape

_WORDS = (
    "(?:grand |sub-? ?)?totals?|totale|totaal|sum|summe|suma|gesamt|average|mean|итого|合计|合計"
)
LABEL = rf"(?i)^\s*(?:(?:{_WORDS})(?:[ :(].*)?|.* total:?)\s*$"
LABEL_COLUMNS, NUMBER_COLUMNS = 4, 20


def total_rows(frame: pl.DataFrame, ends_more: bool = False) -> list[int]:
    """The indices of totals, subtotals and averages.

    With `ends_more`, these are only the last rows of a table, so a grand total cannot be checked
    against them. It is then known by its label or its gap, and by dwarfing them.
    """
    if frame.height < 3 or frame.width < 2:
        return []
    frame = frame[:, :NUMBER_COLUMNS]
    labelled = np.zeros(frame.height, dtype=bool)
    for column in frame.get_columns()[:LABEL_COLUMNS]:
        if any(re.match(LABEL, str(cell).strip()[:200]) for cell in (column[0], *column.tail(4))):
            labelled |= column.str.contains(LABEL).fill_null(False).to_numpy()
    last = frame.height - 1
    if labelled.any():
        found = _labelled_totals(frame, labelled)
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


def _sums_up(values: np.ndarray, index: int, parts: Mask | slice, means: bool) -> bool:
    for numbers in values:
        total, terms = numbers[index], numbers[parts]
        terms = terms[np.isfinite(terms)]
        if len(terms) < 2 or not total or not np.isfinite(total):
            continue
        rounding = 0.5 * 10.0 ** -len(f"{total:.10f}".rstrip("0").partition(".")[2])
        slack = min(rounding * len(terms) ** 0.5, 0.005 * abs(total)) + 1e-9 * abs(total)
        if abs(terms.sum() - total) <= slack or (means and abs(terms.mean() - total) <= slack):
            return True
    return False


def _labelled_totals(frame: pl.DataFrame, labelled: Mask) -> list[int]:
    if labelled.sum() * 2 > frame.height:
        return []
    columns = [_values(column) for column in frame]
    usual = frame.filter(pl.Series(~labelled)).head(50).cast(pl.String).rows()
    found, since = [], 0
    for index in np.flatnonzero(labelled).tolist():
        row = row_texts(frame, index)
        means = any(re.match("(?i)average|mean", cell) for cell in row)
        filled = [values for values in columns if not np.isnan(values[:, index]).all()]
        spans: list[Mask | slice] = [slice(since, index)]
        if index == 0 or index >= frame.height - 4:
            spans.append(~labelled)
        hits = sum(any(_sums_up(values, index, span, means) for span in spans) for values in filled)
        last = index >= frame.height - 4
        if (hits and hits * 3 >= len(filled)) or (last and _is_only_a_label(row, usual)):
            found.append(index)
        since = index + 1
    return found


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
        if terms < 3 or not _sums_up(values, -1, slice(0, -1), means=False):
            return False
    return True
