"""A fitted model on a new table: reading it as at fit, and predicting."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from clearlearn.core import gate
from clearlearn.core.errors import InputError, counted, quoted, require
from clearlearn.core.files import check_destination
from clearlearn.core.levels import level_name
from clearlearn.core.model import Model
from clearlearn.core.records import CellFormat, Finding
from clearlearn.core.schema import Encoded
from clearlearn.core.text import rounded
from clearlearn.store.files import load_model
from clearlearn.study.checks.names import listed
from clearlearn.study.large.notes import Notes
from clearlearn.study.large.scale import each_piece
from clearlearn.study.large.writing import Piece, Written, write_pieces
from clearlearn.tables.reader import Table


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per input row: the kept columns, ``prediction``, then ``p_<class>`` per class."""

    frame: pl.DataFrame
    findings: tuple[Finding, ...]


def predict_table(
    model: Any, data: Any, *, keep: Sequence[str] = (), **options: Any
) -> Predictions:
    """Predict for a file or a frame, reading each column as it was read at fit.

    ``model`` is a fitted estimator or the path of a saved one. ``options`` takes those of
    ``read_table``, and ``memory`` and ``scheduler``.
    """
    frames, findings = zip(*predicted_pieces(model, data, keep, **options), strict=True)
    notes = sum(map(Notes.of, findings), Notes())
    return Predictions(pl.concat(frames, how="vertical_relaxed"), notes.findings)


def predict_file(
    model: Any, data: Any, out: str | os.PathLike[str], *, keep: Sequence[str] = (), **options: Any
) -> Written:
    """As ``predict_table``, into a CSV, TSV or Parquet file, however many rows there are."""
    check_destination(out, [name for name in (model, data) if isinstance(name, str | os.PathLike)])
    return write_pieces(predicted_pieces(model, data, keep, **options), out)


def predicted_pieces(model: Any, data: Any, keep: Sequence[str], **options: Any) -> Iterator[Piece]:
    fitted = table_model(model)
    keep = list(dict.fromkeys(listed(keep)))
    return each_piece(partial(_predicted, fitted), data, known_formats(fitted), keep, **options)


def _predicted(model: Model, table: Table) -> Piece:
    encoded = encode(model, table)
    columns = (
        _class_columns(model, encoded)
        if model.target.labels
        else [pl.Series(name, values) for name, values in model.answers(encoded.rows).items()]
    )
    clash = set(table.verbatim.columns) & {column.name for column in columns}
    require(
        not clash, f"--keep {quoted(sorted(clash))} has the name of an output column. Rename it."
    )
    return pl.DataFrame([*table.verbatim, *columns]), encoded.findings


def table_model(model: Any) -> Model:
    fitted = plain_model(model)
    require(isinstance(fitted, Model), "This model reads no table: it chooses moves. See explain.")
    return fitted


def plain_model(model: Any) -> Model:
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    require(
        hasattr(model, "model_"), "Pass a fitted clearlearn estimator, or the path of a saved one."
    )
    return model.model_


def known_formats(model: Model) -> list[CellFormat]:
    """The saved format of each column. A model fitted in Python has only its kinds to go by."""
    saved = {cells.name: cells for cells in model.schema.formats}
    formats: dict[str, CellFormat] = {}
    for feature in model.schema.features:
        name = feature.column if model.schema.named else f"column_{len(formats) + 1}"
        holds: Any = "date" if feature.part else "number" if feature.kind == "number" else "text"
        formats[feature.column] = saved.get(name) or CellFormat(name, holds)
    return list(formats.values())


def encode(model: Model, table: Table) -> Encoded:
    """The table's rows as the model takes them, with all that there is to say about them."""
    needed = [cells.name for cells in known_formats(model)]
    named = model.schema.named
    table.require(
        needed, "Add it; its cells may be empty." if named else "Give a file with no header."
    )
    encoded = gate.apply(model.schema, pl.DataFrame([table.frame[name] for name in needed]))
    return replace(
        encoded, findings=(*table.findings, *encoded.findings, *_far_outside(encoded, table))
    )


def _class_columns(model: Model, encoded: Encoded) -> list[pl.Series]:
    labels, probabilities = model.target.labels, model.outputs(encoded.rows)
    try:
        classes = pl.Series("prediction", labels)
    except (TypeError, UnicodeEncodeError):
        raise InputError(
            f"The classes {quoted(labels)} cannot be written as one column. Rename them, and fit "
            "again."
        ) from None
    named = (
        pl.Series(f"p_{level_name(label)}", p)
        for label, p in zip(labels, probabilities.T, strict=True)
    )
    return [classes.gather(probabilities.argmax(axis=1)), *named]


def _far_outside(encoded: Encoded, table: Table) -> list[Finding]:
    """Beyond the training range by half its width, or under a tenth of a positive minimum."""
    findings = []
    for feature, values in zip(encoded.schema.features, encoded.matrix.T, strict=True):
        if not feature.span:
            continue
        low, high = feature.span
        margin = max((high - low) / 2, 1 if feature.part else 0)
        far = (values < low - margin) | (values > high + margin)
        far |= (values < low / 10) & (low > (high - low) / 100)
        if far.any():
            first = int(far.argmax())
            message = (
                f"Column {feature.name!r} is far outside its training range ({rounded(low)} to "
                f"{rounded(high)}) in {counted(int(far.sum()), 'row')}, such as "
                f"{rounded(values[first])} at {table.place(first)}. Check its unit: these "
                "predictions may be wrong."
            )
            findings.append(Finding("out_of_range", (feature.column,), message))
    return findings
