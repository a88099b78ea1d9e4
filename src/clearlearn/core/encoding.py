"""A frame's columns as features at fit, and their cells as the numbers that learners take."""

import re
from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map, using_threads
from clearlearn.core.dates import PARTS, date_part
from clearlearn.core.errors import InputError, quoted, require
from clearlearn.core.frames import Cells, Flags, Labels
from clearlearn.core.levels import learn_levels, level_codes, level_name
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded, Feature, Schema
from clearlearn.core.words import is_free_text, vocabulary, word_counts

_WORTH_THREADS = 50_000  # rows


def features_of(name: str, cells: Cells, text: bool | Collection[str]) -> list[Feature]:
    if isinstance(cells, Labels):
        judged = text is True and is_free_text(cells.values, int(np.sum(cells.codes >= 0)))
        if judged or (not isinstance(text, bool) and name in text):
            return [Feature(name, "text", vocabulary(cells) or ("",))]
        levels = learn_levels(name, cells)
        return [Feature(name, "category", levels or ("",))]
    if isinstance(cells, Flags):
        return [Feature(name, "flag")]
    if cells.dtype.kind != "M":
        return [Feature(name)]
    known = cells[~np.isnat(cells)]
    varying = [part for part in PARTS if len(known) and np.ptp(date_part(known, part)) > 0]
    if (known == known.astype("M8[M]")).all():  # months, whose weekdays mean nothing
        varying = [part for part in varying if part != "weekday"]
    return [
        Feature(name, "category" if PARTS[part] else "number", PARTS[part], part)
        for part in varying or ["year"]
    ]


def encode_columns(schema: Schema, columns: dict[str, Cells], n_rows: int) -> Encoded:
    matrix = np.empty((n_rows, len(schema.features)), order="F")

    def fill(j: int) -> list[Finding]:
        matrix[:, j], findings = _encode(schema.features[j], columns[schema.features[j].column])
        return findings

    with using_threads(1 if n_rows < _WORTH_THREADS else None):
        findings = parallel_map(fill, range(len(schema.features)))
    words = _count_words(schema, columns) if schema.texts else None
    return Encoded(schema, matrix, tuple(chain.from_iterable(findings)), words)


def _count_words(schema: Schema, columns: dict[str, Cells]) -> Any:
    from scipy.sparse import hstack

    texts = (schema.features[j] for j in schema.texts)
    return hstack([word_counts(as_labels(columns[f.column]), f.levels) for f in texts], "csr")


def _encode(feature: Feature, cells: Cells) -> tuple[Floats, list[Finding]]:
    """One feature's values, from a column that may be of another type than at fit."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        require(feature.part, f"Column {feature.column!r} holds dates, but did not at fit.")
        return date_part(cells, str(feature.part)), []
    if feature.part:
        return date_part(_as_dates(feature, cells), feature.part), []
    if feature.kind == "text":
        return np.where(as_labels(cells).codes < 0, np.nan, 0), []
    if feature.levels:
        return level_codes(feature, as_labels(cells))
    if isinstance(cells, Labels):
        numbers = [_parse(feature, cells, code) for code in range(len(cells.values))]
        return np.array([*numbers, np.nan])[cells.codes], []
    return _numbers(cells), []


def _numbers(cells: Flags | np.ndarray) -> Floats:
    return cells.values if isinstance(cells, Flags) else cells


def as_labels(cells: Cells) -> Labels:
    if isinstance(cells, Labels):
        return cells
    numbers = _numbers(cells)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(distinct, numbers))
    return Labels(codes, distinct.astype(bool if isinstance(cells, Flags) else float).tolist())


def _as_dates(feature: Feature, cells: Cells) -> np.ndarray:
    """Dates written year first, which cannot be misread."""
    labels = as_labels(cells)
    try:
        require(all(re.match(r"\d{4}-\d\d-\d\d", str(value)) for value in labels.values), "")
        return np.array([*(str(value)[:19] for value in labels.values), None], "M8[s]")[
            labels.codes
        ]
    except ValueError:
        message = f"Column {feature.column!r} held dates at fit. Convert it, or use read_table."
        raise InputError(message) from None


def _parse(feature: Feature, labels: Labels, code: int) -> float:
    text = level_name(labels.values[code]).strip()
    try:
        return float({"true": 1, "false": 0}.get(text.casefold(), text))
    except ValueError:
        wanted = "true or false" if feature.kind == "flag" else "numbers"
        raise InputError(
            f"Column {feature.column!r} held {wanted} at fit, but has {quoted([text])} at row "
            f"index {np.argmax(labels.codes == code)}. Correct or empty that cell."
        ) from None
