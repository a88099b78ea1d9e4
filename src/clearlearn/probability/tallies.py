"""What a joint table holds: the combinations that occur, and their counts.

Combinations that never occur take no room, so a table over many columns is no larger than its data.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import InputError, quoted, require, suggestion
from clearlearn.probability.distribution import numbers, row_weights
from clearlearn.probability.information import levels_and_codes


@dataclass(frozen=True, eq=False)
class Tally:
    names: tuple[str, ...]
    levels: tuple[tuple[Any, ...], ...]
    codes: Indices  # combinations × variables
    counts: Floats  # all above 0

    def rows(self, kept: Mask) -> "Tally":
        return replace(self, codes=self.codes[kept], counts=self.counts[kept])

    def groups(self, axes: list[int]) -> Indices:
        """Number the distinct combinations of these variables, in order."""
        groups = np.zeros(len(self.codes), np.int64)
        for j in axes:
            groups = np.unique(groups * len(self.levels[j]) + self.codes[:, j], False, True)[1]
        return groups

    def summed_to(self, axes: list[int]) -> "Tally":
        """Add up over the other variables."""
        require(axes, "Name at least one variable.")
        groups = self.groups(axes)
        codes = self.codes[np.unique(groups, return_index=True)[1]][:, axes]
        names, levels = zip(*((self.names[j], self.levels[j]) for j in axes), strict=True)
        return Tally(names, levels, codes, np.bincount(groups, self.counts).astype(np.float64))

    def column(self, axis: int, rows: Indices | slice = slice(None)) -> list[Any]:
        return [self.levels[axis][code] for code in self.codes[rows, axis].tolist()]

    def records(self) -> Iterator[dict[str, Any]]:
        for row in zip(*map(self.column, range(len(self.names))), strict=True):
            yield dict(zip(self.names, row, strict=True))

    def matches(self, axis: int, wanted: Any) -> Mask:
        """Which combinations have a value, one of several values, or a value that passes a test.

        A value that is no level is refused, since a misspelling would read as probability 0.
        """
        levels = self.levels[axis]
        if callable(wanted):
            chosen = [level is not None and bool(wanted(level)) for level in levels]
        else:
            several = isinstance(wanted, list | tuple | set | frozenset | range | np.ndarray)
            values = set(wanted) if several else {wanted}
            numeric = all(isinstance(v, int | float | np.number | None) for v in (*levels, *values))
            for value in () if numeric else values.difference(levels):
                hint = suggestion(str(value), list(map(str, levels)))
                raise InputError(f"{self.names[axis]!r} has no level {value!r}. {hint}")
            chosen = [level in values for level in levels]
        return np.array(chosen)[self.codes[:, axis]]


def tally_of_rows(frame: Any, columns: Any, weights: Any) -> Tally:
    """From a pandas, Polars or Arrow frame, or a dict of columns."""
    present = getattr(frame, "column_names", getattr(frame, "columns", frame))
    require(
        present is not frame or isinstance(frame, Mapping), "Give a frame or a dict of columns."
    )
    present, counter = list(present), [weights] if isinstance(weights, str) else []
    names = [n for n in present if n not in counter] if columns is None else _listed(columns)
    for name in {*names, *counter}.difference(present):
        raise InputError(
            f"No column is named {name!r}. {suggestion(str(name), [*map(str, present)])}"
        )
    require(names, "Name at least one column.")
    levels, codes = zip(*(levels_and_codes(frame[name]) for name in names), strict=True)
    require(len(set(map(len, codes))) == 1, "The columns differ in length.")
    counts = row_weights(frame[weights] if counter else weights, len(codes[0]))
    return _tally(names, levels, np.column_stack(codes), counts)


def tally_of_counts(counts: Any, names: Any, levels: Any) -> Tally:
    """From an array, a dict or a cross-table. A dict as ``levels`` or ``names`` gives both."""
    if isinstance(both := names if levels is None else levels, Mapping):
        names = list(both) if names is None else _listed(names)
        require(set(names) == set(both), f"Give levels for each of {quoted(names)}.")
        levels = [both[name] for name in names]
    if isinstance(counts, Mapping):
        cells = dict(_cells(counts))
        require(len(set(map(len, cells))) == 1, "Each count needs one value for every variable.")
        columns = list(zip(*cells, strict=True))
        levels = [list(dict.fromkeys(column)) for column in columns] if levels is None else levels
        require(len(levels) == len(columns), f"Give levels for {len(columns)} variables.")
        codes = np.column_stack(list(map(_places, columns, levels)))
        return _tally(names, levels, codes, numbers(list(cells.values()), "Counts"))
    if hasattr(counts, "index") and hasattr(counts, "axes"):
        labels = [axis.name for axis in counts.axes]
        names = labels if names is None and None not in labels else names
        levels = [axis.tolist() for axis in counts.axes] if levels is None else levels
    table = numbers(counts, "Counts")
    levels = [range(size) for size in table.shape] if levels is None else levels
    shape = tuple(map(len, levels))
    require(table.ndim and shape == table.shape, f"Counts are {table.shape}, but levels {shape}.")
    return _tally(names, levels, np.argwhere(table != 0), table[table != 0])


def _cells(counts: Mapping[Any, Any], before: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    for key, value in counts.items():
        path = before + (key if isinstance(key, tuple) else (key,))
        yield from _cells(value, path) if isinstance(value, Mapping) else [(path, value)]


def _places(column: tuple[Any, ...], levels: Any) -> list[int]:
    places = {level: code for code, level in enumerate(levels)}
    others = set(column).difference(places)
    require(not others, f"The counts hold {quoted(others)}, which levels does not list.")
    return [places[value] for value in column]


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _tally(names: Any, levels: Any, codes: Indices, counts: Floats) -> Tally:
    d = codes.shape[1]
    names = tuple(map(str, (f"x{j}" for j in range(d)) if names is None else _listed(names)))
    require(len(set(names)) == len(names) == d, f"Give {d} distinct names, not {quoted(names)}.")
    levels = tuple(tuple(np.array(list(some), object).tolist()) for some in levels)
    require(all(len(set(some)) == len(some) for some in levels), "A variable's levels repeat.")
    sound = counts.ndim == 1 and (counts >= 0).all() and 0 < counts.sum() < np.inf
    require(sound, "Counts must be finite, not negative, and not all 0.")
    return Tally(names, levels, codes, counts).rows(counts > 0).summed_to(list(range(d)))
