"""Text columns: missing markers, and the spellings of one level."""

import re
from collections import Counter
from functools import lru_cache
from typing import cast

import polars as pl

from clearlearn.core.records import CellFormat
from clearlearn.tables.shapes import TEXT_MARKERS

# Past this many distinct values, in most rows, a column holds names or prose and has no levels.
MANY = 2_000
FEW = 32
CODE = "^[A-Z]{2}$"
# Single letters that stand for words, so that their case means nothing.
INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"})

Text = tuple[pl.Series, dict[str, int], dict[str, str]]


def tidy(text: pl.Series) -> pl.Series:
    """Remove what cannot be seen: outer spaces, no-break spaces and loose accents."""
    text = text.str.strip_chars()
    # Normalising is slow, and changes no Latin letter, nor common punctuation.
    unusual = text.str.contains("[^\x01-\x9f\u00a1-\u02ff\u2010-\u2027]")
    if not unusual.any():
        return text
    some = text.set(~unusual, None).str.normalize("NFC")
    return some.str.replace_all("\u00a0", " ", literal=True).fill_null(text)


def read_text(column: pl.Series, saved: CellFormat | None) -> Text:
    """The column, the count of each missing marker, and the spellings that were merged."""
    if _is_prose(column):
        return _read_prose(tidy(column), saved)
    values = column.unique().drop_nulls()
    markers = frozenset(saved.missing) if saved else None
    if len(values) <= FEW and _are_few_clean(frozenset(values.to_list()), markers):
        return column, {}, {}
    levels = tidy(values)
    if _are_clean(levels, markers):
        return (column if levels.equals(values) else tidy(column)), {}, {}
    return _clean(column, dict(zip(values, levels, strict=True)), markers)


def _are_clean(levels: pl.Series, saved_markers: frozenset[str] | None) -> bool:
    """No level is missing, and no two are spellings of one."""
    if saved_markers is not None:
        return not levels.is_in([*saved_markers, ""]).any()
    if levels.is_in([*_markers(levels), ""]).any():
        return False
    return spelling_keys(levels).n_unique() == len(levels)


@lru_cache(maxsize=256)
def _are_few_clean(values: frozenset[str], saved_markers: frozenset[str] | None) -> bool:
    """The columns of a wide table mostly share their levels, so the answer is kept."""
    levels = pl.Series(list(values), dtype=pl.String)
    return tidy(levels).equals(levels) and _are_clean(levels, saved_markers)


def _clean(column: pl.Series, tidied: dict[str, str], saved_markers: frozenset[str] | None) -> Text:
    levels = pl.Series(list(tidied.values()))
    markers = _markers(levels) if saved_markers is None else saved_markers
    keys = spelling_keys(levels) if saved_markers is None else levels
    counts: Counter[str] = Counter()
    for value, count in column.drop_nulls().alias("value").value_counts().iter_rows():
        counts[tidied[value]] += count
    missing = {marker: counts.pop(marker) for marker in sorted(markers) if marker in counts}
    counts.pop("", None)
    merged = _merges(counts, dict(zip(levels, keys, strict=True)))
    final = {raw: merged.get(level, level) for raw, level in tidied.items() if level in counts}
    # Padding around every cell is the file's layout, not a second spelling.
    spellings = {
        raw: level
        for raw, level in sorted(final.items())
        if raw != level and (level in tidied or tidied[raw] in merged) and saved_markers is None
    }
    if not final:
        return column.clear(len(column)), missing, {}
    if all(raw == level for raw, level in final.items()):
        return column.set(column.is_in(list(tidied.keys() - final.keys())), None), missing, {}
    return column.replace_strict(final, default=None, return_dtype=pl.String), missing, spellings


def spelling_keys(levels: pl.Series) -> pl.Series:
    """What spellings of one level share: all but case, spacing and a closing full stop."""
    if levels.str.len_bytes().sum() != levels.str.len_chars().sum():
        levels = levels.str.normalize("NFKC")
    keys = levels.str.to_lowercase()
    if not keys.str.contains(r"\s\s|[^\S ]|[.]$").any():
        return keys
    return keys.str.replace_all(r"\s+", " ").str.replace(r"(\p{L})[.]$", "${1}")


def settle_levels(counts: dict[str, int]) -> tuple[list[str], list[str]]:
    """From the counts of a whole column: its levels in their usual spellings, and its markers."""
    spellings = pl.Series(list(counts), dtype=pl.String)
    markers = sorted(_markers(spellings) & counts.keys())
    counts = {level: count for level, count in counts.items() if level not in markers}
    merged = _merges(counts, dict(zip(spellings, spelling_keys(spellings), strict=True)))
    return [level for level in counts if level not in merged], markers


def _is_prose(column: pl.Series) -> bool:
    """Most cells differ, and there are more of them than a category has levels."""
    if len(column) <= MANY or column.gather_every(len(column) // 997).n_unique() <= FEW:
        return False
    return cast(int, column.approx_n_unique()) > max(MANY, len(column) // 2)


def _read_prose(text: pl.Series, saved: CellFormat | None) -> Text:
    absent = text.is_in([*(saved.missing if saved else TEXT_MARKERS), ""])
    if not absent.any():
        return text, {}, {}
    return text.set(absent, None), count_markers(text.filter(absent)), {}


def count_markers(cells: pl.Series) -> dict[str, int]:
    """How often each marker occurs, leaving out empty cells."""
    counts = cells.alias("marker").value_counts().iter_rows()
    return dict(sorted((marker, count) for marker, count in counts if marker))


def _markers(levels: pl.Series) -> frozenset[str]:
    """Among two-letter codes NA is one more: Namibia, or North America."""
    if "NA" not in levels:
        return TEXT_MARKERS
    others = [level for level in levels if level and level not in TEXT_MARKERS]
    codes = sum(re.match(CODE, level) is not None for level in others)
    return TEXT_MARKERS - {"NA"} if others and codes >= 0.8 * len(others) else TEXT_MARKERS


def _merges(counts: dict[str, int], keys: dict[str, str]) -> dict[str, str]:
    """Map each rarer spelling to the commonest, unless case is what tells the codes apart."""
    groups: dict[str, list[str]] = {}
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        groups.setdefault(keys[level], []).append(level)
    clashes = {key: spellings for key, spellings in groups.items() if len(spellings) > 1}
    are_codes = all(len(key) <= 2 or re.fullmatch(r"\w*[0-9]\w*", key) for key in groups)
    if are_codes and len(clashes) * 2 >= len(groups) and set(groups) not in INITIALS:
        return {}
    return {other: usual for usual, *others in clashes.values() for other in others}
