"""Reading a large table once for the main job: encoded, dealt into cells, and kept for passes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import added
from clearlearn.core.errors import InputError, quoted
from clearlearn.core.levels import level_name
from clearlearn.core.parts import Parts, Summary
from clearlearn.core.records import CellFormat
from clearlearn.core.schema import Encoded, Feature, Schema
from clearlearn.core.stream import Summarise
from clearlearn.core.target import Target
from clearlearn.core.training import Training
from clearlearn.study.checks.roles import Role
from clearlearn.study.checks.selection import used_columns
from clearlearn.study.large.dealing import Dealer
from clearlearn.study.large.notes import Notes
from clearlearn.tables.levels import settle_levels
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.pieces import Pieces
from clearlearn.tables.streamed import Placed, typed_pieces

Request = tuple[tuple[int, ...], Summarise]  # the cells to pass over, and what to do with them
EVERY_CELL = ()


def whole_schema(pieces: Pieces, options: ReadOptions, schema: Schema, roles: list[Role]) -> Schema:
    """A sample's schema, with the levels, words and missing markers of the whole table."""
    levelled = tuple(f for f in schema.features if f.levels and not f.part)
    if not levelled:
        return schema
    names = {feature.column for feature in levelled}
    formats = [cells for cells in schema.formats if cells.name in names]
    count = partial(_count_values, Schema(levelled, True), [r for r in roles if r.name in names])
    by_column = {name: Counter[str]() for name in names}
    for (name, value), rows in typed_pieces(pieces, options, formats).summed(count)[0].items():
        # One file of a folder may hold as flags what another holds as text.
        by_column[name][str(value).lower() if isinstance(value, bool) else value] += rows
    markers: dict[str, list[str]] = {}
    values: list[tuple[str, str]] = []
    for feature in levelled:
        levels: Iterable[str] = by_column[feature.column]
        if feature.kind == "category":
            levels, markers[feature.column] = settle_levels(by_column[feature.column])
        values += ((feature.column, level) for level in levels)
    formats = [replace(c, missing=(*c.missing, *markers.get(c.name, ()))) for c in schema.formats]
    return replace(gate.with_values(schema, values), formats=tuple(formats))


def _count_values(schema: Schema, roles: list[Role], placed: Placed | None) -> Summary:
    if placed is None:
        return ()
    return (gate.values_in(schema, used_columns(placed.table.frame, roles, placed.table.source)),)


@dataclass(frozen=True)
class Facts:
    """What is known of the whole table once it has been read."""

    by_class: Indices  # for regression, one count
    unlabelled: int
    missing: Indices  # per column that was read
    low: Floats  # per feature
    high: Floats
    notes: Notes

    def __add__(self, other: "Facts") -> "Facts":
        return Facts(
            self.by_class + other.by_class,
            self.unlabelled + other.unlabelled,
            self.missing + other.missing,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.notes + other.notes,
        )


class _Kept(NamedTuple):
    """One piece: for each cell its matrix, word counts and answers."""

    facts: Facts
    cells: dict[int, tuple[Floats, Any, np.ndarray]]


@dataclass(frozen=True)
class Encoder:
    """From typed rows to what the learners take."""

    schema: Schema
    target: Target
    roles: list[Role]
    dealer: Dealer

    @property
    def formats(self) -> list[CellFormat]:
        needed = {*self.schema.columns, self.target.name, *self.dealer.columns}
        return [cells for cells in self.schema.formats if cells.name in needed]

    def __call__(self, placed: Placed | None) -> _Kept | None:
        if placed is None:
            return None
        table = placed.table
        table.require(cells.name for cells in self.formats)
        labelled = table.frame[self.target.name].is_not_null()
        frame, rows = table.frame.filter(labelled), np.flatnonzero(labelled.to_numpy())
        features = used_columns(frame, self.roles, table.source)
        cell = self.dealer.cells(frame, features, placed.positions[rows])
        data = gate.apply(self.schema, features)
        y = self._answers(frame, table.rows[rows], table.source)
        facts = Facts(
            np.bincount(y, minlength=len(self.target.labels))
            if self.target.labels
            else np.array([len(y)]),
            len(table.frame) - len(frame),
            np.array([frame[name].null_count() for name in self.schema.columns]),
            np.fmin.reduce(data.matrix, initial=np.nan),
            np.fmax.reduce(data.matrix, initial=np.nan),
            Notes.of([*table.findings, *data.findings]),
        )
        parts = {int(k): np.flatnonzero(cell == k) for k in np.flatnonzero(np.bincount(cell))}
        chosen = ((k, data[own], y[own]) for k, own in parts.items())
        return _Kept(facts, {k: (some.matrix, some.words, answers) for k, some, answers in chosen})

    def _answers(self, frame: pl.DataFrame, numbers: Indices, source: str) -> np.ndarray:
        column, labels = frame[self.target.name], self.target.labels
        if not labels:
            return column.cast(pl.Float64).to_numpy()
        classes = Feature(column.name, "category", tuple(map(level_name, labels)))
        codes = gate.apply(Schema((classes,), True), column.to_frame()).matrix[:, 0]
        if np.isnan(codes).any():
            at = int(np.isnan(codes).argmax())
            raise InputError(
                f"{source}, row {numbers[at]}: {column.name!r} is {quoted([column[at]])}, which is "
                "none of its classes. Correct the cell or, for a quantity, use --task regression."
            )
        return codes.astype(np.int64)


@dataclass(frozen=True)
class Spool:
    parts: Parts
    facts: Facts

    @classmethod
    def of(cls, pieces: Pieces, options: ReadOptions, encoder: Encoder) -> "Spool":
        parts = typed_pieces(pieces, options, encoder.formats).map(encoder).kept()
        return cls(parts, *parts.summed(lambda kept: (kept.facts,) if kept else ()))

    def one_pass(self, schema: Schema, target: Target, requests: list[Request]) -> list[Summary]:
        """Each request's summary, from one reading of each piece."""
        return [
            total.summary for total in self.parts.summed(partial(_answer, schema, target, requests))
        ]


@dataclass(frozen=True)
class _Total:
    summary: Summary

    def __add__(self, other: "_Total") -> "_Total":
        return _Total(added(self.summary, other.summary))


def _answer(schema: Schema, target: Target, requests: list[Request], kept: _Kept | None) -> Summary:
    if kept is None:
        return ()
    blocks = {
        cell: Training(Encoded(schema, matrix, (), words), target, y, groups=np.full(len(y), cell))
        for cell, (matrix, words, y) in kept.cells.items()
    }
    return tuple(
        _Total(
            reduce(added, (work(blocks[cell]) for cell in cells or blocks if cell in blocks), ())
        )
        for cells, work in requests
    )
