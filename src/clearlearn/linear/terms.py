"""What gets a coefficient: each number, level and word, and each feature's "is missing"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices, Mask
from clearlearn.core.errors import require
from clearlearn.core.schema import Feature, Schema

NUMBER, MISSING = -2, -1


@dataclass(frozen=True, eq=False)
class Terms:
    """One entry per term, in the order of the features.

    A missing number is read as the mean, plus the "is missing" term if training had such rows.
    A level without a term, other than the reference, is read as missing.
    """

    feature: Codes
    level: Codes  # a level's or a word's code, NUMBER or MISSING
    mean: Floats  # over the training rows; for an indicator, its share
    spread: Floats  # the standard deviation
    reference: Codes  # per feature: the level that has no term because it is the base, or -1
    intercept: bool
    texts: tuple[int, ...] = ()  # the features whose terms are word counts

    def __len__(self) -> int:
        return len(self.feature)

    @cached_property
    def numbers(self) -> Indices:
        return np.flatnonzero(self.level == NUMBER)

    @cached_property
    def indicators(self) -> dict[int, Indices]:
        """For each feature that has any, its terms for levels and for missing."""
        terms = np.flatnonzero((self.level != NUMBER) & ~self._is_word)
        if not len(terms):
            return {}
        features, starts = np.unique(self.feature[terms], return_index=True)
        return dict(zip(features.tolist(), np.split(terms, starts[1:]), strict=True))

    @cached_property
    def words(self) -> Indices:
        return np.flatnonzero(self._is_word)

    @cached_property
    def _is_word(self) -> Mask:
        return np.isin(self.feature, self.texts) if self.texts else np.zeros(len(self), bool)

    def word_columns(self, schema: Schema) -> Indices:
        """Where each word's term is in the word counts."""
        starts = np.zeros(len(schema.features), np.int64)
        starts[list(schema.texts)] = [span.start for span in schema.texts.values()]
        return starts[self.feature[self.words]] + self.level[self.words]

    def names(self, schema: Schema) -> list[str]:
        pairs = zip(self.feature.tolist(), self.level.tolist(), strict=True)
        return [_name(schema.features[j], level) for j, level in pairs]

    def references(self, schema: Schema) -> dict[str, str]:
        bases = np.flatnonzero(self.reference >= 0)
        return {
            schema.features[j].name: schema.features[j].levels[self.reference[j]] for j in bases
        }

    def at_zero(self, table: Floats) -> Floats:
        """The intercepts, from centres and coefficients that run along the last axis."""
        means = np.where(self.level == NUMBER, self.mean, 0)
        return (
            table[..., 0] - table[..., 1:] @ means if self.intercept else np.zeros(table.shape[:-1])
        )

    def check(self, schema: Schema) -> None:
        n_levels = schema.n_levels
        for array in (self.feature, self.level, self.mean, self.spread):
            require(array.shape == (self.feature.size,), "the terms differ in shape")
            require(np.isfinite(array).all(), "a term is not finite")
        require(self.reference.shape == n_levels.shape, "the reference levels differ in shape")
        require(((self.reference >= -1) & (self.reference < n_levels)).all(), "no such level")
        require(((self.feature >= 0) & (self.feature < len(n_levels))).all(), "no such column")
        require((np.diff(self.feature) >= 0).all(), "the terms are out of order")
        require(self.texts == tuple(schema.texts), "the text columns are misplaced")
        require((self.level[self.words] >= 0).all(), "no such word")
        lowest = np.where(n_levels[self.feature] > 0, MISSING, NUMBER)
        require(
            ((self.level >= lowest) & (self.level < n_levels[self.feature])).all(), "no such level"
        )


def _name(feature: Feature, level: int) -> str:
    if level == NUMBER:
        return feature.name
    if feature.kind == "text":
        return feature.word_name(feature.levels[level])
    return (
        f"{feature.name} is missing"
        if level == MISSING
        else f"{feature.name}={feature.levels[level]}"
    )
