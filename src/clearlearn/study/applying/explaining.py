"""A fitted model in words, or why some rows of a table get their answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from clearlearn.core.errors import counted, require
from clearlearn.core.levels import level_name
from clearlearn.core.model import Model
from clearlearn.core.records import Finding
from clearlearn.core.schema import Feature
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, inert, rounded
from clearlearn.study.applying.predicting import encode, known_formats, plain_model
from clearlearn.tables.reader import ReadOptions, open_table

MOST_ROWS = 1_000  # without being asked for by number
_MOST_CLASSES = 5
# What an explanation works out on demand, and its JSON should hold as well as its fields.
_DERIVED = ("rules", "importances", "labels")


@dataclass(frozen=True, repr=False)
class ExplainedRow(Printable):
    """``row`` counts the rows of data from 1. ``why`` is the model's own record."""

    row: int
    probabilities: dict[Label, float]
    why: Any

    def __str__(self) -> str:
        ranked = sorted(self.probabilities.items(), key=lambda item: -item[1])[:_MOST_CLASSES]
        chances = aligned((f"P({label})", rounded(p)) for label, p in ranked)
        return "\n".join([f"Row {self.row}", str(self.why), *chances])


@dataclass(frozen=True, repr=False)
class Explanation(Printable):
    """The ``whole`` model's own record, or else some ``rows``."""

    whole: Any = None
    rows: tuple[ExplainedRow, ...] = ()
    findings: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        text = "\n\n".join(map(str, self.rows)) if self.rows else str(self.whole)
        return "\n".join(map(inert, text.split("\n")))

    def to_dict(self) -> dict[str, Any]:
        """As JSON's types. A number that is not finite is None."""
        if not self.rows:
            return {"model": _plain(self.whole), "text": str(self)}
        rows = [
            {"row": row.row, **_plain(row.why), "text": str(row)}
            | ({"probabilities": _plain(row.probabilities)} if row.probabilities else {})
            for row in self.rows
        ]
        return {"rows": rows, "findings": _plain(self.findings)}


def explain_table(
    model: Any, data: Any = None, *, row: int | Sequence[int] | None = None, **reading: Any
) -> Explanation:
    """Explain a model or, given a file or a frame, its answer for each ``row``, counted from 1.

    ``model`` is a fitted estimator or the path of a saved one. ``reading`` takes the options of
    ``read_table``.
    """
    fitted = plain_model(model)
    if data is None:
        require(row is None, "--row needs a table. Give DATA after MODEL.")
        return Explanation(fitted.explain())
    require(isinstance(fitted, Model), "This model reads no table. Leave out DATA.")
    table = open_table(data, ReadOptions(**reading), known=known_formats(fitted))
    chosen = _chosen(row, len(table.rows), table.source)
    at = [number - 1 for number in chosen]
    frame = table.frame[at] if table.frame.width else table.frame
    encoded = encode(fitted, replace(table, frame=frame, rows=table.rows[at]))
    labels = fitted.target.labels
    chances = fitted.outputs(encoded.rows).tolist() if labels else [()] * len(at)
    rows = zip(chosen, chances, fitted.explain_rows(encoded.rows), strict=True)
    return Explanation(
        rows=tuple(ExplainedRow(n, dict(zip(labels, p, strict=True)), why) for n, p, why in rows),
        findings=encoded.findings,
    )


def _chosen(row: Any, n_rows: int, source: str) -> list[int]:
    has = f"{source} has {counted(n_rows, 'row')} of data"
    if row is None:
        require(n_rows <= MOST_ROWS, f"{has}. Choose some with --row N.")
        return list(range(1, n_rows + 1))
    numbers = np.ravel(row).tolist() or [row]
    for number in numbers:
        require(
            isinstance(number, Integral) and 1 <= int(number) <= n_rows,
            f"There is no row {number}: {has}, and the first is 1.",
        )
    return numbers


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Feature):
        return value.name
    if names := _parts(value.__class__):
        parts = ((name, getattr(value, name)) for name in names)
        return {name: _plain(part) for name, part in parts if not callable(part)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {level_name(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else str(value)


@cache
def _parts(kind: Any) -> list[str]:
    """What the JSON of a record holds. A tree's condition gives its levels, not their codes."""
    names = [f.name for f in fields(kind)] if is_dataclass(kind) else getattr(kind, "_fields", ())
    names = ["levels" if name == "codes" and hasattr(kind, "levels") else name for name in names]
    return names and names + [name for name in _DERIVED if hasattr(kind, name)]
