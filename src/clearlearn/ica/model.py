"""A fitted ICA as plain data: sources = unmixing (x − mean), and x = mean + mixing sources."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.core.affine import Affine
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.schema import Schema
from clearlearn.core.text import Listing, Printable, aligned, rounded

_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Mixing(Printable):
    """How strongly each source, at variance 1, enters each channel."""

    channels: tuple[str, ...]
    mixing: Floats  # channels × sources
    shares: Floats  # of the variance that the sources explain together

    def __str__(self) -> str:
        d, k = self.mixing.shape
        rows = [["source", "share", *self.channels[:_SHOWN]]]
        for name, share, weights in zip(source_names(k), self.shares, self.mixing.T, strict=True):
            rows.append([name, f"{share:.1%}", *map(rounded, weights[:_SHOWN])])
        title = f"{counted(k, 'source')} in {counted(d, 'channel')}, with their weights in "
        return "\n".join(
            [title + ("each" if d <= _SHOWN else f"the first {_SHOWN}"), *aligned(rows)]
        )


@dataclass(frozen=True, eq=False, repr=False)
class UnmixedRow(Printable):
    """One row's ``sources``. Each is the sum of its row of ``parts``, which has one a channel."""

    channels: tuple[str, ...]
    sources: Floats
    unmixing: Floats
    deviations: Floats  # of the channels from their means

    @property
    def parts(self) -> Floats:
        return self.unmixing * self.deviations

    def __str__(self) -> str:
        parts, columns = self.parts, self.channels
        if len(columns) > _SHOWN:
            parts = np.c_[parts[:, :_SHOWN], parts[:, _SHOWN:].sum(axis=1)]
            columns = (*columns[:_SHOWN], "the rest")
        names, values = source_names(len(parts)), np.c_[self.sources, parts]
        rows = [[name, *map(rounded, row)] for name, row in zip(names, values, strict=True)]
        return "\n".join(aligned([["source", "value", *(f"from {c}" for c in columns)], *rows]))


@dataclass(frozen=True, eq=False)
class UnmixingModel(Model):
    supervised = False

    mean: Floats
    unmixing: Floats  # sources × channels
    mixing: Floats  # channels × sources
    steps: int

    @property
    def size(self) -> int:
        return len(self.unmixing)

    def answers(self, matrix: Floats) -> dict[str, np.ndarray]:
        return dict(zip(source_names(self.size), self.outputs(matrix).T, strict=True))

    @takes_raw_rows
    def outputs(self, matrix: Floats) -> Floats:
        """Rows × sources."""
        sources = self._affine.scores(matrix)
        if np.isnan(sources[0]).any():
            refuse_gaps(self.schema, matrix)
        return sources.T

    def explain(self) -> Mixing:
        powers = np.square(self.mixing).sum(axis=0)
        return Mixing(self.schema.columns, self.mixing, powers / powers.sum())

    def explain_rows(self, matrix: Floats) -> Listing[UnmixedRow]:
        return Listing(
            UnmixedRow(self.schema.columns, sources, self.unmixing, deviations)
            for sources, deviations in zip(self.outputs(matrix), matrix - self.mean, strict=True)
        )

    def check(self) -> None:
        super().check()
        d, arrays = len(self.schema.features), (self.mean, self.unmixing, self.mixing)
        k = self.unmixing.size // d
        require(self.schema.numeric, "a channel is not a number")
        require(0 < k <= d and [a.shape for a in arrays] == [(d,), (k, d), (d, k)], "shapes differ")
        require(all(np.isfinite(array).all() for array in arrays), "a weight is not finite")

    @cached_property
    def _affine(self) -> Affine:
        spreads, unknown = np.abs(self.mixing).max(axis=1), np.full_like(self.unmixing, np.nan)
        return Affine(self.schema, self.unmixing, np.zeros(self.size), self.mean, spreads, unknown)


def source_names(count: int) -> list[str]:
    return [f"source_{k + 1}" for k in range(count)]


def refuse_gaps(schema: Schema, matrix: Floats) -> None:
    """Name the first missing value, if there is one."""
    gaps = np.isnan(matrix)
    if gaps.any():
        row, channel = divmod(int(gaps.argmax()), matrix.shape[1])
        raise InputError(
            f"Column {schema.features[channel].name!r} is missing (NaN) at row index {row}, and "
            "ICA needs every channel. Fill the gaps or drop those rows."
        )
