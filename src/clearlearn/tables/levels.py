"""Text columns: missing markers, and the spellings of one level."""

import re
from typing import cast

import polars as pl

from clearlearn.core.records import CellFormat
from clearlearn.tables.shapes import TEXT_MARKERS

# Past this many distinct values, in most rows, a column holds names or prose and has no levels.
MANY = 2_000
# Single letters that stand for words, so that their case means nothing.
INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"})


def tidy(text: pl.Series) -> pl.Series:
    """Remove what cannot be seen: outer spaces, no-break spaces and loose accents."""
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def read_text(
    column: pl.Series, saved: CellFormat | None
) -> tuple[pl.Series, dict[str, int], dict[str, str]]:
    """The column, the count of each missing marker, and the spellings that were merged."""
    if _is_prose(column):
        return _read_prose(tidy(column), saved)
    values = column.unique().drop_nulls()
    levels = tidy(values)
    markers = set(saved.missing) if saved else _markers(levels)
    cased = saved is None and levels.str.to_lowercase().n_unique() < len(levels)
    if not cased and levels.equals(values) and not levels.is_in([*markers, ""]).any():
        return column, {}, {}
    tidied = dict(zip(values, levels, strict=True))
    counts: dict[str, int] = {}
    for value, count in column.drop_nulls().alias("value").value_counts().iter_rows():
        counts[tidied[value]] = counts.get(tidied[value], 0) + count
    missing = {marker: counts.pop(marker) for marker in sorted(markers) if marker in counts}
    counts.pop("", None)
    merged = _case_merges(counts) if cased else {}
    final = {
        raw: merged.get(level, level) if level in counts else None for raw, level in tidied.items()
    }
    spellings = {
        raw: level
        for raw, level in sorted(final.items())
        if level and raw != level and (level in tidied or tidied[raw] != level)
    }
    column = column.replace_strict(final, default=None, return_dtype=pl.String)
    return column, missing, {} if saved else spellings


def _is_prose(column: pl.Series) -> bool:
    """Most cells differ, and there are more of them than a category has levels."""
    if len(column) <= MANY:
        return False
    return cast(int, column.approx_n_unique()) > max(MANY, len(column) // 2)


def _read_prose(
    text: pl.Series, saved: CellFormat | None
) -> tuple[pl.Series, dict[str, int], dict[str, str]]:
    absent = text.is_in([*(saved.missing if saved else TEXT_MARKERS), ""])
    if not absent.any():
        return text, {}, {}
    return text.set(absent, None), count_markers(text.filter(absent)), {}


def count_markers(cells: pl.Series) -> dict[str, int]:
    """How often each marker occurs, leaving out empty cells."""
    counts = cells.alias("marker").value_counts().iter_rows()
    return dict(sorted((marker, count) for marker, count in counts if marker))


def _markers(levels: pl.Series) -> set[str]:
    """Among two-letter codes NA is one more: Namibia, or North America."""
    if "NA" not in levels:
        return set(TEXT_MARKERS)
    others = [level for level in levels if level and level not in TEXT_MARKERS]
    codes = sum(re.fullmatch("[A-Z]{2}", level) is not None for level in others)
    return set(TEXT_MARKERS - {"NA"} if others and codes >= 0.8 * len(others) else TEXT_MARKERS)


def _case_merges(counts: dict[str, int]) -> dict[str, str]:
    """Map each rarer spelling to the commonest, unless case is what tells the codes apart."""
    groups: dict[str, list[str]] = {}
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        groups.setdefault(level.lower(), []).append(level)
    clashes = {key: spellings for key, spellings in groups.items() if len(spellings) > 1}
    are_codes = all(len(key) <= 2 or re.fullmatch(r"\w*[0-9]\w*", key) for key in groups)
    if are_codes and len(clashes) * 2 >= len(groups) and set(groups) not in INITIALS:
        return {}
    return {other: usual for usual, *others in clashes.values() for other in others}
