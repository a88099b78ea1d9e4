"""The other ways to write a level that ``core.levels`` accepts, as data that an export can hold."""

import re
import unicodedata
from collections.abc import Sequence
from math import isnan

from clearlearn.core.levels import FLAGS, respelt_codes
from clearlearn.core.levels import folded_level as folded
from clearlearn.core.schema import Feature, Schema

SPACES = " \t\n\r\u00a0\u3000"
_FLAG_WORDS = tuple(word for pair in FLAGS for word in pair)


def ignores_case(feature: Feature) -> bool:
    """False where case is what tells the levels apart."""
    return len(set(map(folded, feature.levels))) == len(feature.levels)


def forms(feature: Feature) -> dict[str, list[str]]:
    """Each level and the other words for it, such as true and 1 for yes, as they may be typed."""
    typed = {level: _typed(level) for level in feature.levels}
    if len(typed) == 2:
        for word, code in zip(_FLAG_WORDS, respelt_codes(_FLAG_WORDS, feature.levels), strict=True):
            if not isnan(code):
                typed[feature.levels[int(code)]] += _typed(word)
    return typed


def _typed(level: str) -> list[str]:
    """The level with its accents joined or loose, and with or without a closing full stop."""
    key = folded(level)
    stems = {level.strip(), level.strip().removesuffix("."), key}
    stems |= {unicodedata.normalize("NFD", stem) for stem in stems}
    return sorted(text for stem in stems for text in (stem, f"{stem}.") if folded(text) == key)


def letter_pairs(levels: Sequence[str]) -> list[tuple[str, str]]:
    """Replacements that bring the levels' letters outside ASCII to one case and form."""
    letters = {c for level in levels for c in level + folded(level) if not c.isascii()}
    letters |= {case(c) for c in letters for case in (str.upper, str.title, str.lower)}
    letters |= {unicodedata.normalize("NFD", letter) for letter in letters}
    pairs = {letter: unicodedata.normalize("NFKC", letter).casefold() for letter in letters}
    changed = [(old, new) for old, new in pairs.items() if old != new and not old.isascii()]
    return sorted((p for p in changed if p[0] not in SPACES), key=lambda p: (-len(p[0]), p))


def plain_key(text: str, pairs: Sequence[tuple[str, str]]) -> str:
    """What the exported SQL makes of a text before it compares: the pairs, ASCII case, spaces."""
    for old, new in pairs:
        text = text.replace(old, new)
    return re.sub(f"[{SPACES}]+", " ", text).strip(" ").encode().lower().decode()


def markers(schema: Schema) -> dict[str, tuple[str, ...]]:
    """Each column's cells, such as NA, that were read as missing at fit."""
    return dict.fromkeys(schema.columns, ()) | {own.name: own.missing for own in schema.formats}


def mistakable(cells: Sequence[str], feature: Feature) -> list[str]:
    """The markers that would pass for a level: NA beside the level Na."""
    codes = respelt_codes(cells, feature.levels) if cells else []
    return [cell for cell, code in zip(cells, codes, strict=True) if not isnan(code)]
