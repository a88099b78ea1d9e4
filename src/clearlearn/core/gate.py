"""The input gate: arrays and frames in, one float64 matrix out."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, repeat
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map, row_blocks, using_threads
from clearlearn.core.dates import PARTS, date_part
from clearlearn.core.errors import InputError, quoted, require, suggestion
from clearlearn.core.frames import Cells, Flags, Labels, as_frame, cells_of, plain_numbers
from clearlearn.core.levels import learn_levels, level_codes, level_name, respelt_codes
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded, Feature, Schema
from clearlearn.core.words import is_free_text, vocabulary, word_counts


def learn(X: Any, text: bool | Collection[str] = False) -> Encoded:
    """Learn a schema from training rows, and encode them.

    ``text`` names the columns to read as words. True finds them by their look.
    Infinite values are left to the learner's first pass, which calls ``refuse_infinite``.
    """
    if isinstance(X, Encoded):
        return X
    frame = as_frame(X)
    if frame is None:
        matrix = _array(X)
        return Encoded(_positional_schema(matrix.shape[1]), matrix)
    require(min(frame.shape) > 0, f"The table is empty: its shape is {frame.shape}.")
    named = any(isinstance(name, str) for name in frame.columns)
    names = _names(frame) if named else [f"x{j}" for j in range(frame.shape[1])]
    numbers = plain_numbers(frame)
    if numbers is not None:
        return Encoded(Schema(tuple(map(Feature, names)), named), _contiguous(numbers))
    columns = {name: cells_of(frame, position) for position, name in enumerate(names)}
    features = chain.from_iterable(_features_of(*column, text) for column in columns.items())
    return _encode_columns(Schema(tuple(features), named), columns, len(frame))


def apply(schema: Schema, X: Any, model_name: str = "the model") -> Encoded:
    """Encode new rows with the schema of the fit."""
    if isinstance(X, Encoded):
        return X
    frame = None if type(X) is np.ndarray else as_frame(X)
    if frame is None:
        if not schema.numeric:
            raise InputError("The model was fitted on categories or dates. Pass a data frame.")
        encoded = Encoded(schema, _array(X))
        _check_width(schema, encoded.matrix.shape[1], model_name)
    else:
        positions = _positions(schema, frame, model_name)
        columns = {name: cells_of(frame, positions[name]) for name in schema.columns}
        encoded = _encode_columns(schema, columns, len(frame))
    refuse_infinite(encoded)
    return encoded


def widened(schema: Schema, X: Any) -> Schema:
    """The schema with the levels and words that are new in these rows, after its own."""
    frame = as_frame(X)
    if frame is None:
        return schema
    positions, features = _positions(schema, frame, "the model"), []
    for feature in schema.features:
        if feature.levels and not feature.part:
            labels, text = (
                _as_labels(cells_of(frame, positions[feature.column])),
                feature.kind == "text",
            )
            names = vocabulary(labels) if text else learn_levels(feature.column, labels)
            new = [name for name in names if name not in feature.codes]
            if not text:
                new = list(compress(new, np.isnan(respelt_codes(new, feature.levels))))
            feature = replace(feature, levels=(*feature.levels, *new))
        features.append(feature)
    return replace(schema, features=tuple(features))


def is_lazy(X: Any) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(X, "__dask_graph__")


def values_in(schema: Schema, X: Any) -> Counter[tuple[str, Any]]:
    """The rows of each (column, level), and 1 for each word. Those of several blocks add up."""
    frame, found = as_frame(X), Counter[tuple[str, Any]]()
    positions = _positions(schema, frame, "the model")
    for feature in schema.features:
        if feature.levels and not feature.part:
            labels = _as_labels(cells_of(frame, positions[feature.column]))
            if feature.kind == "text":
                pairs = zip(vocabulary(labels), repeat(1))
            else:
                counts = np.bincount(labels.codes + 1, minlength=len(labels.values) + 1)[1:]
                pairs = zip(labels.values, counts.tolist(), strict=True)
            found.update({(feature.column, value): count for value, count in pairs})
    return found


def with_values(schema: Schema, found: Iterable[tuple[str, Any]]) -> Schema:
    """The schema that rows with these levels and words would give."""
    values: dict[str, list[Any]] = {}
    for column, value in found:
        values.setdefault(column, []).append(value)
    features = (
        replace(f, levels=learn_levels(f.column, Labels(np.empty(0), values[f.column])))
        if f.column in values
        else f
        for f in schema.features
    )
    return replace(schema, features=tuple(features))


def refuse_infinite(encoded: Encoded, first_row: int = 0) -> None:
    """Name the first infinite value, if there is one."""
    matrix = encoded.matrix
    if encoded.is_sparse:
        if not np.isfinite(matrix.data).all():
            column = matrix.indices[np.isfinite(matrix.data).argmin()]
            raise InputError(
                f"Column {column} of the sparse X holds infinity or NaN. Replace it with a number."
            )
        return
    small = matrix.size <= _CELLS_AT_ONCE
    for rows in _ALL if small else row_blocks(len(matrix), _CELLS_AT_ONCE // matrix.shape[1]):
        infinite = np.isinf(matrix[rows])
        if np.count_nonzero(infinite):
            row, feature = np.argwhere(infinite)[0]
            raise InputError(
                f"Column {encoded.schema.features[feature].name!r} holds infinity at row index "
                f"{first_row + rows.start + row}. Replace it with a number, or NaN for missing."
            )


_CELLS_AT_ONCE = 2**20
_WORTH_THREADS = 50_000  # rows
_ALL = [slice(0, None)]


def _array(X: Any) -> Any:
    require(not is_lazy(X), "This takes no Dask input. Pass X.compute(), or a sample of it.")
    if type(X) is not np.ndarray and hasattr(X, "tocsr"):
        return _compressed(X)
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        from sklearn.utils import check_array

        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    return _contiguous(np.asarray(X, np.float64))


def _compressed(X: Any) -> Any:
    """CSR in float64, with sorted, distinct entries. A matrix that already is one is not copied."""
    from scipy.sparse import csr_array

    require(
        X.ndim == 2 and min(X.shape) > 0 and X.dtype.kind != "c",
        f"A sparse X must be a real 2-D matrix, not {X!r}.",
    )
    matrix = csr_array(X.tocsr(), dtype=np.float64)
    if not (X if X.format == "csr" else matrix).has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = (
            np.asarray(a, np.int32) for a in (matrix.indices, matrix.indptr)
        )
    return matrix


def _contiguous(matrix: Floats) -> Floats:
    return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)


@lru_cache(maxsize=8)
def _positional_schema(width: int) -> Schema:
    return Schema(tuple(Feature(f"x{j}") for j in range(width)), named=False)


def _names(frame: Any) -> list[str]:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {quoted(repeated)}. Rename them.")
    return names


def _check_width(schema: Schema, width: int, model_name: str) -> None:
    if width != len(schema.columns):
        raise InputError(
            f"X has {width} features, but {model_name} is expecting {len(schema.columns)} "
            "features as input."
        )


def _positions(schema: Schema, frame: Any, model_name: str) -> dict[str, int]:
    if not schema.named:
        _check_width(schema, frame.shape[1], model_name)
        return {name: position for position, name in enumerate(schema.columns)}
    positions = {name: position for position, name in enumerate(_names(frame))}
    absent = [name for name in schema.columns if name not in positions]
    if absent:
        others = sorted(positions.keys() - set(schema.columns))
        hint = suggestion(absent[0], others) if others else ""
        hint = hint if hint.endswith("?") else "Add it; its cells may be empty."
        raise InputError(f"The model needs the absent column {quoted(absent)}. {hint}")
    return positions


def _features_of(name: str, cells: Cells, text: bool | Collection[str]) -> list[Feature]:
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


def _encode_columns(schema: Schema, columns: dict[str, Cells], n_rows: int) -> Encoded:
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
    return hstack([word_counts(_as_labels(columns[f.column]), f.levels) for f in texts], "csr")


def _encode(feature: Feature, cells: Cells) -> tuple[Floats, list[Finding]]:
    """One feature's values, from a column that may be of another type than at fit."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        require(feature.part, f"Column {feature.column!r} holds dates, but did not at fit.")
        return date_part(cells, str(feature.part)), []
    if feature.part:
        return date_part(_as_dates(feature, cells), feature.part), []
    if feature.kind == "text":
        return np.where(_as_labels(cells).codes < 0, np.nan, 0), []
    if feature.levels:
        return level_codes(feature, _as_labels(cells))
    if isinstance(cells, Labels):
        numbers = [_parse(feature, cells, code) for code in range(len(cells.values))]
        return np.array([*numbers, np.nan])[cells.codes], []
    return _numbers(cells), []


def _numbers(cells: Flags | np.ndarray) -> Floats:
    return cells.values if isinstance(cells, Flags) else cells


def _as_labels(cells: Cells) -> Labels:
    if isinstance(cells, Labels):
        return cells
    numbers = _numbers(cells)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(distinct, numbers))
    return Labels(codes, distinct.astype(bool if isinstance(cells, Flags) else float).tolist())


def _as_dates(feature: Feature, cells: Cells) -> np.ndarray:
    """Dates written year first, which cannot be misread."""
    labels = _as_labels(cells)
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
