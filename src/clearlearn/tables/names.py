"""Column names: made present and distinct, and matched to the names that a model saved."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from clearlearn.core.errors import quoted
from clearlearn.core.records import Finding
from clearlearn.tables.cells import Texts


def folded(name: str) -> str:
    """A name without the differences that people do not see or mean."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def positional(index: int) -> str:
    """The name of a column that has none."""
    return f"column_{index + 1}"


def is_positional(name: str) -> bool:
    """Whether `positional` could have made the name."""
    return re.fullmatch(r"column_[0-9]+", name) is not None


def distinct_names(given: Sequence[str]) -> tuple[list[str], tuple[Finding, ...]]:
    """Name unnamed columns by position, and number the repeats of a name.

    >>> distinct_names(["x", "", "x"])[0]
    ['x', 'column_2', 'x_2']
    """
    reserved, copies = set(given), dict.fromkeys(given, 0)
    names, changed = [], []
    for index, name in enumerate(given):
        copies[name] += 1
        if not name or copies[name] > 1:
            name = f"{name}_{copies[name]}" if name else positional(index)
            while name in reserved:
                name += "_"
            reserved.add(name)
            changed.append(name)
        names.append(name)
    message = f"Columns with no name or a repeated name are called {quoted(changed)}."
    return names, (Finding("renamed", tuple(changed), message),) if changed else ()


def match_names(wanted: Collection[str], present: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its column: the same name, or the only one that folds the same."""
    exact = set(wanted) & set(present)
    if len(exact) == len(wanted):
        return {name: name for name in wanted}
    loose: dict[str, list[str]] = {}
    for name in present:
        if name not in exact:
            loose.setdefault(folded(name), []).append(name)
    matches = {}
    for name in wanted:
        if name in exact:
            matches[name] = name
        elif len(loose.get(folded(name), ())) == 1:
            matches[name] = loose.pop(folded(name))[0]
    return matches


def places_of(wanted: Texts, present: Sequence[str]) -> set[int]:
    """The positions of the columns that match."""
    found = set(present if wanted is True else match_names(wanted, present).values())
    return {at for at, name in enumerate(present) if name in found}
