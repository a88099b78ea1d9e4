"""A table with no target that does not fit in memory: as rows to learn from, and with results."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.model import Model
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.stream import Stream, Summarise
from clearlearn.core.target import Target
from clearlearn.core.training import Training
from clearlearn.study.checks.roles import Role
from clearlearn.study.checks.selection import used_columns
from clearlearn.study.large.scale import each_piece
from clearlearn.study.large.spool import whole_schema
from clearlearn.study.large.writing import Piece
from clearlearn.study.unlabelled.opening import Unlabelled
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.pieces import Pieces
from clearlearn.tables.reader import Table
from clearlearn.tables.streamed import Placed, typed_pieces


def stream_of(sample: Unlabelled, pieces: Pieces, options: ReadOptions) -> Stream:
    schema = whole_schema(pieces, options, sample.encoded().schema, sample.roles)
    formats = [cells for cells in schema.formats if cells.name in schema.columns]
    encode = partial(_matrix, schema, sample.roles)
    parts = typed_pieces(pieces, options, formats).map(encode).kept()
    rows = _training(schema, _encoded(schema, sample.roles, sample.table))
    return Stream(rows, lambda work: parts.summed(partial(_summarise, schema, work)))


def labelled_pieces(
    model: Model, roles: list[Role], data: Any, options: dict[str, Any], typed: bool
) -> Iterator[Piece]:
    """Every row with its cluster. The cells are ``typed``, or as they were written."""
    used = set(model.schema.columns)
    formats = [cells for cells in model.schema.formats if typed or cells.name in used]
    unused = [cells.name for cells in formats if cells.name not in used]
    work = partial(_labelled, model, roles, typed)
    return each_piece(work, data, formats, () if typed else True, unused=unused, **options)


def _labelled(model: Model, roles: list[Role], typed: bool, table: Table) -> Piece:
    labels = pl.Series("cluster", model.outputs(_encoded(model.schema, roles, table)))
    table = table if typed else replace(table, frame=table.verbatim)
    return Unlabelled(replace(table, verbatim=table.frame), []).with_columns(labels)["frame"], ()


def _encoded(schema: Schema, roles: list[Role], table: Table) -> Floats:
    table.require(schema.columns)
    return gate.apply(schema, used_columns(table.frame, roles, table.source)).matrix


def _matrix(schema: Schema, roles: list[Role], placed: Placed | None) -> Floats | None:
    """By rows, which is how the passes read it."""
    return np.ascontiguousarray(_encoded(schema, roles, placed.table)) if placed else None


def _training(schema: Schema, matrix: Floats) -> Training:
    return Training(Encoded(schema, matrix), Target(), np.zeros(len(matrix)))


def _summarise(schema: Schema, work: Summarise, matrix: Floats | None) -> Summary:
    return () if matrix is None else work(_training(schema, matrix))
