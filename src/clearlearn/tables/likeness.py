"""Whether a row looks like the rows below it, or like their names."""

from collections import Counter
from itertools import pairwise, zip_longest
from statistics import median
from typing import NamedTuple

from clearlearn.tables.shapes import shape

Row = list[str]
MOST_COLUMNS = 400


class Votes(NamedTuple):
    """Counts of a row's cells, by what each suggests."""

    names: int  # text above numbers or dates
    data: int  # a number above numbers, or a date above dates
    repeats: int  # text that comes again in its column
    texts: int  # text above text


def _columns(row: Row, below: list[Row]) -> list[tuple[str, list[str]]]:
    # A copy of the row is no evidence: joined files repeat their header.
    others = [other[:MOST_COLUMNS] for other in below if other != row]
    columns = zip_longest(row[:MOST_COLUMNS], *others, fillvalue="")
    return [(cell, [other for other in rest if shape(other) != "blank"]) for cell, *rest in columns]


def votes(row: Row, below: list[Row]) -> Votes:
    """Compare each cell of a row with its column."""
    names = data = repeats = texts = 0
    for cell, column in _columns(row, below):
        if shape(cell) == "blank":
            continue
        usual, count = Counter(map(shape, column or [cell])).most_common(1)[0]
        typed = usual != "text" and count >= 0.8 * len(column)
        if shape(cell) == usual != "text":
            data += 1
        elif typed and cell not in column:
            names += 1
        else:
            texts += 1
            repeats += cell in column
    return Votes(names, data, repeats, texts)


def is_header(row: Row, below: list[Row]) -> bool:
    """Whether the row names its columns."""
    vote = votes(row, below)
    if vote.data:
        return vote.names > vote.data or _numbers_are_names(row, below, vote)
    if vote.names or not vote.repeats:
        return True
    return vote.repeats * 2 < vote.texts or _has_word_above_prose(row, below)


def _has_word_above_prose(row: Row, below: list[Row]) -> bool:
    return any(
        cell.isidentifier() and column and median(map(len, column)) > 30
        for cell, column in _columns(row, below)
    )


def _numbers(row: Row) -> list[float]:
    cells = (cell.replace(",", ".") for cell in row)
    return [float(cell) for cell in cells if cell.replace(".", "", 1).isdecimal()]


def _numbers_are_names(row: Row, below: list[Row], vote: Votes) -> bool:
    """Years, wavelengths or 0, 1, 2, above rows that show no such pattern."""
    labels, rest = _numbers(row), [_numbers(other) for other in below[:20]]
    steps = _steps(labels)
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    if not (below and ordered and len(labels) >= vote.data) or (vote.repeats and not vote.names):
        return False
    if all(label.is_integer() and 1900 <= label <= 2100 for label in labels):
        values = [value for other in rest for value in other]
        near = sum(value.is_integer() and 1500 <= value <= 2500 for value in values)
        if len(labels) == 1:
            return len(values) >= 3 and not near
        return near * 2 < len(values) or (steps == {1} and steps not in map(_steps, rest))
    if vote.names:
        whole = all(label.is_integer() for label in labels)
        return len(labels) > 3 or (whole and (len(labels) == vote.names or not vote.repeats))
    counting = labels[:2] == [0, 1] and (len(labels) > 3 or _has_fractions(rest))
    return len(steps) == 1 and (counting or len(labels) > 5) and steps not in map(_steps, rest)


def _steps(numbers: list[float]) -> set[float]:
    return {round(after - before, 9) for before, after in pairwise(numbers)}


def _has_fractions(rows: list[list[float]]) -> bool:
    return all(any(value % 1 for value in row) for row in rows)
