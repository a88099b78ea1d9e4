"""What a model knows about its columns: learnt once at fit, saved, and applied unchanged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, Mask
from clearlearn.core.dates import PARTS
from clearlearn.core.errors import require
from clearlearn.core.limits import MAX_DENSIFIED_CELLS
from clearlearn.core.records import CellFormat, Finding
from clearlearn.core.words import Worded


@dataclass(frozen=True)
class Feature:
    """One input of a learner: a column, or one part of a date column.

    A flag is a true-or-false column. Learners see it as the numbers 1 and 0. A text's
    levels are its words; its cell is 0 or missing, and the words are counted beside the matrix.
    """

    column: str
    kind: Literal["number", "flag", "category", "text"] = "number"
    levels: tuple[str, ...] = ()
    part: str | None = None
    span: tuple[float, ...] = ()  # the training range, where the main job has recorded it

    @property
    def name(self) -> str:
        return f"{self.part}({self.column})" if self.part else self.column

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def word_name(self, word: str) -> str:
        return f'"{word}" in {self.name}'

    def decode(self, value: float) -> float | str | None:
        """An encoded value as the user knows it. None is missing."""
        if np.isnan(value):
            return None
        if self.kind == "number":
            return float(value)
        if self.kind == "text":
            return "some text"
        return self.levels[int(value)] if self.levels else str(bool(value)).lower()


@dataclass(frozen=True)
class Schema:
    """The features, in order. Columns are matched by name if ``named``, else by position."""

    features: tuple[Feature, ...]
    named: bool
    formats: tuple[CellFormat, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.column for feature in self.features))

    @cached_property
    def n_levels(self) -> Codes:
        """Each feature's number of levels: 0 for a number."""
        return np.array([len(feature.levels) for feature in self.features], np.int32)

    @cached_property
    def is_flag(self) -> Mask:
        return np.array([feature.kind == "flag" for feature in self.features])

    @cached_property
    def texts(self) -> dict[int, slice]:
        """For each text feature, its columns in the word counts."""
        spans, end = {}, 0
        for j, feature in enumerate(self.features):
            if feature.kind == "text":
                spans[j] = slice(end, end := end + len(feature.levels))
        return spans

    @cached_property
    def word_names(self) -> list[str]:
        """What each column of the word counts is called."""
        texts = (self.features[j] for j in self.texts)
        return [text.word_name(word) for text in texts for word in text.levels]

    @cached_property
    def numeric(self) -> bool:
        """Whether a bare array of numbers can stand for a table."""
        return not any(feature.levels or feature.part for feature in self.features)

    def per_column(self, per_feature: Floats) -> np.ndarray:
        """Add up values of the features that come from the same column."""
        position = {name: j for j, name in enumerate(self.columns)}
        return np.bincount([position[feature.column] for feature in self.features], per_feature)

    def check(self) -> None:
        """Refuse a schema that no fit could have made."""
        require(len(self.features) > 0, "it has no columns")
        distinct = {(feature.column, feature.part) for feature in self.features}
        require(len(distinct) == len(self.features), "columns repeat")
        for feature in self.features:
            levelled = feature.kind in ("category", "text")
            require(levelled == bool(feature.levels), "levels are misplaced")
            require(len(feature.codes) == len(feature.levels), "levels repeat")
            require(feature.part is None or PARTS.get(feature.part) == feature.levels, "bad date")
            require(len(feature.span) in (0, 2), "a range is malformed")


@dataclass(frozen=True)
class Encoded:
    """Rows as learners take them: contiguous float64, a level as its code, NaN for missing.

    Sparse input stays a CSR matrix, for the learners that take one.
    """

    schema: Schema
    matrix: Any
    findings: tuple[Finding, ...] = ()
    words: Any = None  # rows × words, sparse, if the schema has text

    @classmethod
    def blank(cls, schema: Schema) -> "Encoded":
        """One row of zeros, which any model can take."""
        from scipy.sparse import csr_array

        words = csr_array((1, len(schema.word_names))) if schema.texts else None
        return cls(schema, np.zeros((1, len(schema.features))), (), words)

    @property
    def rows(self) -> Any:
        """What a model's methods take: the matrix, with the word counts if there are any."""
        return self.matrix if self.words is None else Worded(self.matrix, self.words)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: Indices) -> "Encoded":
        if self.is_sparse:
            return Encoded(self.schema, self.matrix[rows])
        words = None if self.words is None else self.words[rows]
        if self.matrix.flags.c_contiguous:
            return Encoded(self.schema, self.matrix.take(rows, axis=0), (), words)
        return Encoded(self.schema, self.matrix.T.take(rows, axis=1).T, (), words)

    def dense(self) -> "Encoded":
        """Sparse rows with their zeros written out."""
        n_rows, n_columns = self.matrix.shape
        require(
            n_rows * n_columns <= MAX_DENSIFIED_CELLS,
            f"This learner works on dense rows, and the sparse X has {n_rows:,} × {n_columns:,} "
            f"cells; the limit is {MAX_DENSIFIED_CELLS:,}. Use a linear model or NaiveBayes, or "
            "keep fewer columns.",
        )
        return replace(self, matrix=self.matrix.toarray())

    def only(self, features: list[int]) -> "Encoded":
        """The same rows with fewer features."""
        schema = replace(self.schema, features=tuple(self.schema.features[j] for j in features))
        spans = tuple(self.schema.texts[j] for j in features if j in self.schema.texts)
        words = self.words[:, np.r_[spans]] if spans else None
        return Encoded(schema, self.matrix.T.take(features, axis=0).T, (), words)

    def without_text(self) -> "Encoded":
        """If all is text, one empty column stands in."""
        plain = [j for j in range(self.matrix.shape[1]) if j not in self.schema.texts]
        if plain:
            return self if self.words is None else self.only(plain)
        empty = Feature(self.schema.columns[0], "category", ("",))
        return Encoded(replace(self.schema, features=(empty,)), np.full((len(self), 1), np.nan))
