"""The query's first steps: from raw columns to features, as ``core.gate`` makes them.

A number becomes a double, and a category one of its levels. Missing and unseen become NULL.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from clearlearn.core.dates import PARTS
from clearlearn.core.levels import unpadded
from clearlearn.core.schema import Feature, Schema
from clearlearn.export import spellings
from clearlearn.export.dialects import Dialect
from clearlearn.export.sql_query import Query, by_text, case, one_of

Change = Callable[[str], str]

_NESTED_REPLACES = 12
_WHOLE = re.compile(r"-?\d+")
_TRUTHS = ("true", "false"), ("yes", "no"), ("t", "f")  # loaders store these words as booleans


def read_features(query: Query, schema: Schema, used: Iterable[int]) -> dict[int, str]:
    """Add the steps, and return the name of each used feature's column."""
    features = {j: schema.features[j] for j in sorted(set(used))}
    names = {j: query.alias(feature.name) for j, feature in features.items()}
    markers = spellings.markers(schema)
    changes = {j: _changes(query.dialect, f, markers[f.column]) for j, f in features.items()}
    for at in range(max(map(len, changes.values()), default=0)):
        columns = {}
        for j, name in names.items():
            cell = name if at else query.raw(features[j].column)
            columns[name] = changes[j][at](cell) if at < len(changes[j]) else name
        query.step("read", columns)
    return names


def _changes(dialect: Dialect, feature: Feature, markers: Sequence[str]) -> list[Change]:
    if feature.levels and not feature.part:
        return _level(dialect, feature, markers)
    cells = {"", "nan", "-nan", *map(str.lower, markers)}
    gaps = ", ".join(map(dialect.text, sorted(cells)))
    if feature.part:
        return [lambda x: dialect.date_cell.format(x=x, gaps=gaps), *_part(dialect, feature.part)]
    number: Change = lambda x: dialect.number_cell.format(x=x, gaps=gaps)  # noqa: E731
    return [_flag, number] if feature.kind == "flag" else [number]


def _flag(x: str) -> str:
    text = f"CAST({x} AS TEXT)"
    return f"CASE lower(trim({text})) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"


def _part(dialect: Dialect, part: str) -> list[Change]:
    field, levels = dialect.fields[list(PARTS).index(part)], PARTS[part]
    # The databases count months from 1, and weekdays from 0 for Sunday.
    counts = range(1, 13) if part == "month" else [*range(1, 7), 0]
    changes: list[Change] = [lambda x: dialect.date_part.format(x=x, field=field)]
    if levels:
        named = list(zip(counts, map(dialect.text, levels), strict=True))
        changes.append(lambda x: case((f"{x} = {n}", level) for n, level in named))
    return changes


def _level(dialect: Dialect, feature: Feature, markers: Sequence[str]) -> list[Change]:
    typed = spellings.forms(feature)
    numbered = any(_WHOLE.fullmatch(form) for forms in typed.values() for form in forms)
    as_text = partial(_as_text, dialect, feature, markers, numbered)
    if not spellings.ignores_case(feature):
        return [as_text, *_level_by_case(dialect, feature)]
    pairs = spellings.letter_pairs(feature.levels)
    levels = {
        spellings.plain_key(form, pairs): literal
        for level, literal in zip(typed, map(dialect.text, typed), strict=True)
        for form in (level, *typed[level])
    }
    batches = range(0, len(pairs), _NESTED_REPLACES)
    return [
        as_text,
        *(_replacing(dialect, pairs[at : at + _NESTED_REPLACES]) for at in batches),
        lambda x: f"trim({dialect.tidy.format(x=x)})",
        lambda x: by_text(dialect, x, levels),
    ]


def _as_text(
    dialect: Dialect, feature: Feature, markers: Sequence[str], numbered: bool, x: str
) -> str:
    """The cell as it was typed, though a loader may have made a boolean or a number of it."""
    text = dialect.whole_text.format(x=x) if numbered else f"CAST({x} AS TEXT)"
    text, branches = f"{text} COLLATE {dialect.collation}", []
    if gaps := spellings.mistakable(markers, feature):
        branches.append((one_of(f"trim({text})", list(map(dialect.text, gaps))), "NULL"))
    for yes, no in _TRUTHS:
        if all(spellings.folded(level) in (yes, no) for level in feature.levels):
            tests = f"{text} IN ('true', '1')", f"{text} IN ('false', '0')"
            word = case(zip(tests, map(dialect.text, (yes, no)), strict=True))
            branches.append((dialect.is_boolean.format(x=x), word))
    if padded := {bare: dialect.text(code) for bare, code in unpadded(feature.levels).items()}:
        branches.append((dialect.is_number.format(x=x), by_text(dialect, text, padded, text)))
    return case(branches, text)


def _replacing(dialect: Dialect, pairs: list[tuple[str, str]]) -> Change:
    ends = "".join(f", {dialect.text(old)}, {dialect.text(new)})" for old, new in pairs)
    return lambda x: "replace(" * len(pairs) + x + ends


def _level_by_case(dialect: Dialect, feature: Feature) -> list[Change]:
    """Only outer spaces are ignored, and only where the cell is no level as it stands."""
    levels, spaces = list(map(dialect.text, feature.levels)), dialect.text(spellings.SPACES)
    padded = [dialect.text(level) for level in feature.levels if level != level.strip()]
    return [
        lambda x: case([(one_of(x, padded), x)] if padded else [], f"trim({x}, {spaces})"),
        lambda x: case([(one_of(x, levels), x)]),
    ]
