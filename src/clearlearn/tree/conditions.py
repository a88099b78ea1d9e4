"""What a branch asks of one feature, as data and in words."""

import math
import re
from dataclasses import dataclass

from clearlearn.core.schema import Feature, Schema
from clearlearn.core.text import Printable, exact, inert
from clearlearn.tree.structure import Splits

_PLAIN_LEVEL = re.compile(r"[^\s,{}()'\"]+( [^\s,{}()'\"]+)*")
_RULE_WORDS = {"and", "or", "not", "then", "missing"}


@dataclass(frozen=True, repr=False)
class Condition(Printable):
    """Holds for ``low < value <= high`` or, at a category, for the levels given by ``codes``.

    A missing value, which includes a level not seen at fit, passes if and only if ``missing``.
    With ``missing``, ``codes`` are the levels that fail; without it, the levels that pass. Either
    way the set stays as small as the splits that made it.
    """

    feature: Feature
    missing: bool
    low: float = -math.inf
    high: float = math.inf
    codes: frozenset[int] = frozenset()

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels that pass."""
        levels = enumerate(self.feature.levels)
        return tuple(level for code, level in levels if (code in self.codes) != self.missing)

    def __and__(self, other: "Condition") -> "Condition":
        """The one condition that says both."""
        if self.missing == other.missing:
            codes = self.codes | other.codes if self.missing else self.codes & other.codes
        else:
            codes = other.codes - self.codes if self.missing else self.codes - other.codes
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Condition(self.feature, self.missing and other.missing, low, high, codes)

    def __str__(self) -> str:
        return self.words()

    def words(self, most_levels: int | None = None) -> str:
        """In the user's names and units. It is exact, unless ``most_levels`` cuts a list."""
        name = inert(self.feature.name)
        test = self._of_levels(name, most_levels) if self.feature.levels else self._of_numbers(name)
        if test is None:
            return f"{name} is missing"
        return f"({test} or missing)" if self.missing else test

    def _of_numbers(self, name: str) -> str | None:
        if self.low >= self.high:
            return None
        if self.low == -math.inf and self.high == math.inf:
            return f"{name} is not missing"
        if self.feature.kind == "flag":
            return f"{name} is {'true' if self.high == math.inf else 'false'}"
        if self.high == math.inf:
            return f"{name} > {exact(self.low)}"
        upper = f"{name} <= {exact(self.high)}"
        return upper if self.low == -math.inf else f"{exact(self.low)} < {upper}"

    def _of_levels(self, name: str, most: int | None) -> str | None:
        failing = self.missing and 2 * len(self.codes) < len(self.feature.levels)
        named = self.levels if self.missing and not failing else self._listed()
        texts = [_level_text(level) for level in named[:most]]
        if len(named) <= 1:
            return f"{name} is {'not ' * failing}{texts[0]}" if named else None
        if len(named) > len(texts):
            texts.append(f"... {len(named) - len(texts):,} more")
        return f"{name} {'not ' * failing}in {{{', '.join(texts)}}}"

    def _listed(self) -> tuple[str, ...]:
        return tuple(self.feature.levels[code] for code in sorted(self.codes))


def branch_conditions(splits: Splits, schema: Schema, node: int) -> list[Condition]:
    """The condition for each branch of a split."""
    feature, usual = schema.features[splits.feature[node]], int(splits.missing_branch[node])
    if not feature.levels:
        threshold = float(splits.threshold[node])
        return [
            Condition(feature, usual == 0, high=threshold),
            Condition(feature, usual == 1, threshold),
        ]
    listed = slice(splits.level_start[node], splits.level_start[node + 1])
    codes: list[list[int]] = [[] for _ in splits.children(node)]
    for code, branch in zip(
        splits.level_code[listed].tolist(), splits.level_branch[listed], strict=True
    ):
        codes[branch].append(code)
        codes[usual].append(code)
    return [Condition(feature, b == usual, codes=frozenset(own)) for b, own in enumerate(codes)]


def _level_text(level: str) -> str:
    plain = _PLAIN_LEVEL.fullmatch(level) and not _RULE_WORDS.intersection(level.split())
    return inert(level) if plain else repr(level)
