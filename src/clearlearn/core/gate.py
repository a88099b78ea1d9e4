"""The input gate: arrays and frames in, one float64 matrix out."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, repeat
from typing import Any

import numpy as np

from clearlearn.core.encoding import as_labels, encode_columns, features_of
from clearlearn.core.errors import InputError, quoted, require, suggestion
from clearlearn.core.frames import (
    Labels,
    as_frame,
    cells_at,
    cells_of,
    labels_of,
    plain_numbers,
    take_columns,
)
from clearlearn.core.levels import learn_levels, respelt_codes
from clearlearn.core.matrices import as_matrix, contiguous, holds_infinity
from clearlearn.core.schema import Encoded, Feature, Schema
from clearlearn.core.words import vocabulary


def learn(X: Any, text: bool | Collection[str] = False) -> Encoded:
    """Learn a schema from training rows, and encode them.

    ``text`` names the columns to read as words. True finds them by their look.
    Infinite values are left to the learner's first pass, which calls ``refuse_infinite``.
    """
    if isinstance(X, Encoded):
        return X
    frame = as_frame(X)
    if frame is None:
        matrix = as_matrix(X)
        return Encoded(_positional_schema(matrix.shape[1]), matrix)
    require(min(frame.shape) > 0, f"The table is empty: its shape is {frame.shape}.")
    named = any(isinstance(name, str) for name in labels_of(frame))
    names = _names(frame) if named else [f"x{j}" for j in range(frame.shape[1])]
    numbers = plain_numbers(frame)
    if numbers is not None:
        return Encoded(Schema(tuple(map(Feature, names)), named), contiguous(numbers))
    columns = dict(zip(names, cells_at(frame, range(len(names))), strict=True))
    features = chain.from_iterable(features_of(*column, text) for column in columns.items())
    return encode_columns(Schema(tuple(features), named), columns, len(frame))


def apply(schema: Schema, X: Any, model_name: str = "the model", raw: bool = False) -> Encoded:
    """Encode new rows with the schema of the fit. ``raw`` lets float32 and infinity through."""
    if isinstance(X, Encoded):
        return X
    frame = None if type(X) is np.ndarray else as_frame(X)
    if frame is None:
        if not schema.numeric:
            raise InputError("The model was fitted on categories or dates. Pass a data frame.")
        encoded = Encoded(schema, as_matrix(X, raw))
        _check_width(schema, encoded.matrix.shape[1], model_name)
    else:
        places = _places(schema, frame, model_name)
        numbers = plain_numbers(take_columns(frame, places)) if schema.numeric else None
        if numbers is None:
            columns = dict(zip(schema.columns, cells_at(frame, places), strict=True))
            encoded = encode_columns(schema, columns, len(frame))
        else:
            encoded = Encoded(schema, contiguous(numbers, raw))
    if not raw:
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
                as_labels(cells_of(frame, positions[feature.column])),
                feature.kind == "text",
            )
            names = vocabulary(labels) if text else learn_levels(feature.column, labels)
            new = [name for name in names if name not in feature.codes]
            if not text:
                new = list(compress(new, np.isnan(respelt_codes(new, feature.levels))))
            feature = replace(feature, levels=(*feature.levels, *new))
        features.append(feature)
    return replace(schema, features=tuple(features))


def values_in(schema: Schema, X: Any) -> Counter[tuple[str, Any]]:
    """The rows of each (column, level), and 1 for each word. Those of several blocks add up."""
    frame, found = as_frame(X), Counter[tuple[str, Any]]()
    positions = _positions(schema, frame, "the model")
    for feature in schema.features:
        if feature.levels and not feature.part:
            labels = as_labels(cells_of(frame, positions[feature.column]))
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
    if holds_infinity(matrix):
        row, feature = np.argwhere(np.isinf(matrix))[0]
        raise InputError(
            f"Column {encoded.schema.features[feature].name!r} holds infinity at row index "
            f"{first_row + row}. Replace it with a number, or NaN for missing."
        )


@lru_cache(maxsize=8)
def _positional_schema(width: int) -> Schema:
    return Schema(tuple(Feature(f"x{j}") for j in range(width)), named=False)


def _names(frame: Any) -> list[str]:
    names = list(map(str, labels_of(frame)))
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


def _places(schema: Schema, frame: Any, model_name: str) -> list[int]:
    """Where each of the schema's columns is in the frame."""
    if labels_of(frame) == list(schema.columns):
        return list(range(len(schema.columns)))
    positions = _positions(schema, frame, model_name)
    return [positions[name] for name in schema.columns]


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
