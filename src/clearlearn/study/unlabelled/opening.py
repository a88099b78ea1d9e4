"""Opening a table that has no target, and writing results beside its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearlearn.cluster.cloud import spread_out
from clearlearn.cluster.scaling import principal_axes
from clearlearn.cluster.space import Space
from clearlearn.core import gate
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import quoted, require
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded
from clearlearn.study.checks import selection
from clearlearn.study.checks.names import Names, find_column, listed
from clearlearn.study.checks.roles import CONSTANT, Role, roles_of
from clearlearn.study.unlabelled.groupings import Map
from clearlearn.tables.reader import ReadOptions, Table, open_table

_MAP_ROWS, _AXIS_ROWS = 2500, 500


@dataclass(frozen=True, eq=False)
class Unlabelled:
    table: Table
    roles: list[Role]

    def encoded(self) -> Encoded:
        """The columns in use, with the formats that a saved model reads them by."""
        table = self.table
        data = gate.learn(selection.used_columns(table.frame, self.roles, table.source))
        return replace(data, schema=replace(data.schema, formats=table.formats))

    def with_columns(self, *added: pl.Series) -> dict[str, Any]:
        """The fields that every result shares. An input column of the same name is renamed."""
        table, names = self.table, {}
        for column in added:
            name = column.name
            while name in table.frame.columns:
                names[column.name] = name = f"{name}_input"
        renamed = (
            Finding("renamed", (old,), f"The table's own column {old!r} is written as {new!r}.")
            for old, new in names.items()
        )
        return {
            "source": table.source,
            "rows": len(table.frame),
            "frame": table.frame.rename(names).hstack(list(added)),
            "cells": table.verbatim.rename(names).hstack(list(added)),
            "columns": tuple(self.roles),
            "findings": (*table.findings, *selection.left_out_findings(self.roles), *renamed),
        }


def open_unlabelled(
    data: Any, drop: Names, keep: Names, reading: dict[str, Any], verbatim: bool = True
) -> Unlabelled:
    """Read a table, and leave out identifiers, free text and what the user drops."""
    table = open_table(data, ReadOptions(**reading), verbatim=verbatim or (), skip=listed(drop))
    return with_roles(table, drop, keep)


def with_roles(table: Table, drop: Names, keep: Names, of: int | None = None) -> Unlabelled:
    """If the table is a sample, ``of`` says of how many rows."""
    drop, keep = listed(drop), listed(keep)
    for option, names in (("--drop", drop), ("--keep", keep)):
        for name in names:
            find_column(name, table.frame.columns, table.source, f"for {option}")
    both = sorted(set(drop) & set(keep))
    require(not both, f"{quoted(both)} is given to both --drop and --keep. Choose one.")
    roles = selection.apply_options(roles_of(table.frame, of=of), table.frame, drop, keep, None)
    if not any(role.used for role in roles):  # identical rows are an answer, not an error
        roles = [replace(role, reason="") if role.reason == CONSTANT else role for role in roles]
    return Unlabelled(table, roles)


def map_of(space: Space, matrix: Floats, shown: Indices | None = None) -> Map:
    """A flat picture of some of the rows, among them those in ``shown``."""
    rows = np.arange(len(matrix))[spread_out(len(matrix), _MAP_ROWS)]
    rows = rows if shown is None else np.union1d(rows, shown)
    points = np.nan_to_num(space.points(matrix[rows])[:])
    points = np.pad(points - points.mean(axis=0), [(0, 0), (0, 1)])  # one column still gives two
    sample = points[spread_out(len(points), _AXIS_ROWS)]
    flat = points @ principal_axes(np.pad(sample, [(0, 1), (0, 0)]))[1][:, :2]
    shares = (flat**2).sum(axis=0) / ((points**2).sum() or 1)
    order = np.argsort(-shares, kind="stable")  # the sample may have ranked two close axes wrongly
    first, second = shares[order].tolist()
    return Map(rows, flat[:, order], (first, second))
