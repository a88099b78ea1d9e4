"""Naming a category's levels at fit, and recognising them at predict."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, counted, quoted
from clearlearn.core.frames import Labels
from clearlearn.core.limits import MAX_LEVELS
from clearlearn.core.records import Finding
from clearlearn.core.schema import Feature

FLAGS = (("false", "true"), ("no", "yes"), ("0", "1"))  # as different programs export them


def level_name(value: Any) -> str:
    """A value as text. 3 and 3.0 are one level: a gap turns whole numbers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def learn_levels(column: str, labels: Labels) -> tuple[str, ...]:
    """The levels in sorted order, which does not depend on the order of rows."""
    if len(labels.values) > MAX_LEVELS:
        raise InputError(
            f"Column {column!r} has {len(labels.values):,} levels, and the limit is "
            f"{MAX_LEVELS:,}. Drop it, or group its values."
        )
    mixed = any(isinstance(value, str) for value in labels.values)
    ordered = sorted(labels.values, key=str if mixed else None)
    return tuple(dict.fromkeys(map(level_name, ordered)))


def level_codes(feature: Feature, labels: Labels) -> tuple[Floats, list[Finding]]:
    """Each row's level code. A level that the fit never saw counts as missing, and is reported."""
    names = [level_name(value) for value in labels.values]
    codes = np.array([*(feature.codes.get(name, np.nan) for name in names), np.nan])
    strangers = np.flatnonzero(np.isnan(codes[:-1]))
    if not len(strangers):
        return codes.take(labels.codes), []
    codes[strangers] = respelt_codes([names[i] for i in strangers], feature.levels)
    findings = []
    for kind, affected, outcome in (
        (
            "spelling",
            strangers[~np.isnan(codes[strangers])],
            "matched ignoring case, spaces, leading zeros or how a flag is spelt",
        ),
        ("unseen_level", strangers[np.isnan(codes[strangers])], "not seen at fit, read as missing"),
    ):
        if len(affected):
            rows = counted(int(np.isin(labels.codes, affected).sum()), "row")
            listed = quoted(sorted(names[i] for i in affected))
            message = f"Column {feature.column!r}: {listed} {outcome} ({rows})."
            findings.append(Finding(kind, (feature.column,), message))
    return codes.take(labels.codes), findings


def respelt_codes(names: Sequence[str], levels: Sequence[str]) -> list[float]:
    """The code of the level that each name spells another way, or NaN.

    Where case tells the levels themselves apart (a, A), only spaces are ignored.
    """
    folded = {folded_level(level): code for code, level in enumerate(levels)}
    for pair in FLAGS:
        if folded.keys() == set(pair) and len(levels) == 2:
            folded = {flag[k]: folded[pair[k]] for flag in FLAGS for k in (0, 1)}
            return [folded.get(folded_level(name), np.nan) for name in names]
    padded = unpadded(levels)
    names = [padded.get(name.strip(), name) for name in names]
    if len(folded) == len(levels):
        return [folded.get(folded_level(name), np.nan) for name in names]
    exact = {level: code for code, level in enumerate(levels)}
    return [exact.get(name.strip(), np.nan) for name in names]


def unpadded(levels: Sequence[str]) -> dict[str, str]:
    """Codes with leading zeros, by what a column of numbers makes of them, where that is one code.

    >>> unpadded(["00501", "90210", "07", "7", "000"])
    {'501': '00501', '0': '000'}
    """
    bare = {level: level.lstrip("0") or "0" for level in levels if level.isdecimal()}
    sharing = Counter(bare.values())
    return {text: level for level, text in bare.items() if text != level and sharing[text] == 1}


def folded_level(text: str) -> str:
    """As the table reader merges levels: whatever the case, the spacing or a closing full stop."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded
