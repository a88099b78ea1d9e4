"""The graph's inputs, and the features that ``core.gate`` would make of them.

Each feature is a vector of doubles, with a level as its code and NaN for missing.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from clearlearn.core.errors import require
from clearlearn.core.schema import Feature, Schema
from clearlearn.export import spellings
from clearlearn.export.onnx_graph import DOUBLE, STRING, Graph

MATRIX = "X"
MOST_LEVELS = 20_000

_SPACE = r"[\s\x{b}\x{1c}-\x{1f}\x{85}\pZ]"
_BITS = 7


def read_features(graph: Graph, schema: Schema, used: Iterable[int]) -> dict[int, str]:
    """Declare every input, and return each used feature's vector."""
    if schema.numeric and not schema.named:
        graph.input(MATRIX, DOUBLE, ["rows", len(schema.features)], "NaN is missing.")
        return {j: graph("Gather", MATRIX, j, axis=1) for j in sorted(set(used))}
    for feature in {feature.column: feature for feature in schema.features}.values():
        require(feature.column, "ONNX cannot name an input ''. Rename the column, and fit again.")
        kind, doc = _declaration(feature)
        graph.input(feature.column, kind, ["rows", 1], doc)
    features = {j: schema.features[j] for j in sorted(set(used))}
    markers = spellings.markers(schema)
    return {j: _feature(graph, f, markers[f.column]) for j, f in features.items()}


def _declaration(feature: Feature) -> tuple[int, str]:
    if feature.part:
        return DOUBLE, "Seconds since 1970-01-01 00:00 on the local clock. NaN is missing."
    if feature.levels:
        return STRING, "A level. Any other text, such as '', is missing."
    return DOUBLE, f"{'1 or 0' if feature.kind == 'flag' else 'A number'}. NaN is missing."


def _feature(graph: Graph, feature: Feature, markers: Sequence[str]) -> str:
    cells = graph("Squeeze", feature.column, [1])
    if feature.part:
        return _date_part(graph, cells, feature.part)
    return _level_code(graph, feature, markers, cells) if feature.levels else cells


def _date_part(g: Graph, seconds: str, part: str) -> str:
    """Hinnant's civil_from_days: years start in March, so that the leap day comes last."""

    def over(x: str, divisor: float) -> str:
        return g("Floor", g("Div", x, float(divisor)))

    def rest(x: str, divisor: float) -> str:
        return g("Sub", x, g("Mul", over(x, divisor), float(divisor)))

    if part == "hour":
        return rest(over(seconds, 3600), 24)
    days = over(seconds, 86_400)
    if part == "weekday":
        return rest(g("Add", days, 3.0), 7)
    days = g("Add", days, 719_468.0)
    era, day = over(days, 146_097), rest(days, 146_097)
    leaps = g("Add", g("Sub", over(day, 1460), over(day, 36_524)), over(day, 146_096))
    year = over(g("Sub", day, leaps), 365)
    start = g("Sub", g("Add", g("Mul", year, 365.0), over(year, 4)), over(year, 100))
    month = g("Add", over(g("Add", g("Mul", g("Sub", day, start), 5.0), 2.0), 153), 2.0)
    if part == "month":
        return rest(month, 12)
    return g("Add", g("Add", g("Mul", era, 400.0), year), over(month, 12))


def _level_code(g: Graph, feature: Feature, markers: Sequence[str], cells: str) -> str:
    """Exact matches by table. Only the cells that are left go through the slower patterns."""
    require(
        len(feature.levels) <= MOST_LEVELS,
        f"Column {feature.column!r} has {len(feature.levels):,} levels, and ONNX export takes "
        f"{MOST_LEVELS:,}. Group its values, or export to SQL.",
    )
    slots = dict.fromkeys(["", *spellings.mistakable(markers, feature)], 0)
    slots |= {level: code + 1 for code, level in enumerate(feature.levels)}
    found = g(
        "LabelEncoder",
        cells,
        keys_strings=list(slots),
        values_int64s=list(slots.values()),
        default_int64=-1,
    )
    strangers = g("Squeeze", g("NonZero", g("Less", found, 0)), [0])
    respelt = _respelt_slots(g, feature, g("Gather", cells, strangers))
    slot = g("ScatterElements", found, strangers, respelt)
    return g("Gather", [math.nan, *map(float, range(len(feature.levels)))], slot)


def _respelt_slots(g: Graph, feature: Feature, cells: str) -> str:
    """1 + the code, or 0. Within a batch of levels, one pattern finds each bit of the position."""
    folding, size = spellings.ignores_case(feature), 2**_BITS - 1
    patterns = [_pattern(*level, folding) for level in spellings.forms(feature).items()]
    found = []
    for at in range(0, len(patterns), size):
        batch = patterns[at : at + size]
        position: Any = 0
        for bit in (1 << b for b in range(len(batch).bit_length())):
            some = "|".join(own for i, own in enumerate(batch, 1) if i & bit)
            pattern = f"{'(?i)' * folding}{_SPACE}*(?:{some}){_SPACE}*"
            matched = g.whole(g("RegexFullMatch", cells, pattern=pattern))
            position = g("Add", position, g("Mul", matched, bit))
        found.append(g("Gather", [0, *range(at + 1, at + 1 + len(batch))], position))
    return g("Max", *found)


def _pattern(level: str, typed: list[str], folding: bool) -> str:
    if not folding:
        return _literal(level) if level == level.strip() else r"[^\s\S]"
    forms = (f"{_SPACE}+".join(map(_literal, form.split())) for form in typed)
    return "|".join(dict.fromkeys(forms))


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)
