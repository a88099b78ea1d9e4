"""Levels, and pairs of levels, that all but never occur.

A density cannot flag these: no level that is in n rows can seem much rarer than 1 in n. What marks
them is the contrast with the counts around them.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.errors import require

_CONTRAST, _PAIR_CONTRAST, _RARE, _LUCK = 25, 15, 0.005, 1e-6
_MOST_PAIRED, _MOST_LEVELS = 40, 64


@dataclass(frozen=True, eq=False)
class Rule:
    """``table[a, b]`` is 1 where those levels of the two features do not go together.

    ``places`` gives each level's line in the table, or −1. For a stray level, the two are one.
    """

    features: tuple[int, ...]
    places: tuple[Codes, ...]
    table: Codes

    def broken(self, matrix: Floats) -> np.ndarray:
        a, b = self._lines(matrix, 0), self._lines(matrix, 1)
        return (self.table[a, b] > 0) & (a >= 0) & (b >= 0)

    def barred(self, matrix: Floats, side: int) -> np.ndarray:
        """Rows × levels of one feature: which would break the rule, beside the row's other cell."""
        other, own = self._lines(matrix, 1 - side)[:, None], self.places[side]
        table = self.table if side else self.table.T
        return (table[other, own] > 0) & (other >= 0) & (own >= 0)

    def _lines(self, matrix: Floats, side: int) -> Indices:
        codes = np.nan_to_num(matrix[:, self.features[side]], nan=-1).astype(int)
        return np.append(self.places[side], -1)[codes]

    def check(self, counts: Codes) -> None:
        paired = len(self.features) == len(self.places) == self.table.ndim == 2
        require(paired and self.table.size, "a rule is misshapen")
        for j, places, size in zip(self.features, self.places, self.table.shape, strict=True):
            fits = 0 <= j < len(counts) and counts[j] and places.shape == (counts[j],)
            require(fits and places.min() >= -1 and places.max() < size, "a rule is out of range")


def learn_rules(matrix: Floats, weights: Floats, counts: Codes) -> tuple[Rule, ...]:
    rules: list[Rule] = []
    common: dict[int, tuple[Codes, Indices, int]] = {}
    for j in np.flatnonzero(counts).tolist():
        codes = np.nan_to_num(matrix[:, j], nan=counts[j]).astype(int)
        totals = np.bincount(codes, weights, counts[j] + 1)[:-1]
        if (stray := _strays(totals)).any():
            places = np.where(stray, 0, -1).astype(np.int32)
            rules.append(Rule((j, j), (places, places), np.ones((1, 1), np.int32)))
        if len(common) < _MOST_PAIRED:
            kept = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
            places = np.full(counts[j] + 1, -1, np.int32)
            places[kept] = np.arange(len(kept))
            common[j] = places[:-1], places[codes] + 1, len(kept) + 1
    for i, j in combinations(common, 2):
        (first, a, height), (second, b, width) = common[i], common[j]
        seen = np.bincount(a * width + b, weights, height * width).reshape(height, width)[1:, 1:]
        if (holes := _holes(seen)).any():
            rules.append(Rule((i, j), (first, second), holes.astype(np.int32)))
    return tuple(rules)


def _strays(totals: np.ndarray) -> np.ndarray:
    """The levels that hold under 0.5% of rows together, and are 25 times rarer than any other."""
    ordered = np.sort(totals)
    below = np.maximum(np.cumsum(ordered)[:-1], 1)
    cliffs = (ordered[1:] >= _CONTRAST * below) & (below <= max(1, _RARE * totals.sum()))
    cut: Indices = np.flatnonzero(cliffs)
    return totals <= (ordered[cut[-1]] if len(cut) else -1)


def _holes(seen: np.ndarray) -> np.ndarray:
    """Pairs that are 15 times rarer than chance, and too rare for that to be luck.

    If over 1% of the rows would be such, the two columns keep to no rule.
    """
    total = max(seen.sum(), 1)
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / total
    holes = (_PAIR_CONTRAST * seen <= chance) & (seen <= np.sqrt(total) / 8 + 1)
    holes &= chance > -np.log(_LUCK)  # with less, not even an empty cell is that unlikely
    if holes.any():
        from scipy.special import pdtr  # slow to import

        holes &= pdtr(np.maximum(seen, 1), chance) < _LUCK
    return holes if (seen * holes).sum() <= max(1, 2 * _RARE * total) else holes & False
