"""Rows that are copies of each other, as against rows that agree by chance."""

import numpy as np
import polars as pl

from clearlearn.core.arrays import Indices

_FEWEST_DISTINCT = 20
_MOST_TWINS = 6
_LEAST_EXCESS = 0.01  # of the rows
_FEW_REPEATS = 0.1  # below this share of the rows, copies must have the same target too


def copy_groups(features: pl.DataFrame, y: np.ndarray) -> Indices | None:
    """A group for each distinct row of features, or None if the repeats are natural.

    What is natural is found by shuffling the most varied columns. That parts copies, but leaves
    about as many chance agreements, since the other columns keep their correlations.
    """
    n_rows = len(features)
    whole = _hashes(features)
    counts = np.unique(whole, return_counts=True)[1]
    if len(counts) < _FEWEST_DISTINCT or n_rows - len(counts) < max(3, _LEAST_EXCESS * n_rows):
        return None
    repeats, with_target = n_rows - len(counts), pl.DataFrame([whole, y]).n_unique()
    if repeats < _FEW_REPEATS * n_rows and n_rows - with_target < 0.9 * repeats:
        return None
    features = _without_twins(features, len(counts))
    shuffled = [_counts_after_shuffling(features, names) for names in _varied_sets(features)]
    by_chance = max(n_rows - len(c) for c in shuffled)
    alone, alone_by_chance = np.sum(counts == 1), min(np.sum(c == 1) for c in shuffled)
    excess = repeats > 2 * by_chance + max(2, _LEAST_EXCESS * n_rows)
    none_alone = alone_by_chance > max(10, n_rows / 50, 10 * alone) and np.median(counts) <= 6
    return _groups_of(whole) if excess or none_alone else None


def copied_texts(features: pl.DataFrame, texts: list[str]) -> Indices | None:
    """Rows that agree in every feature and word for word in a text do not agree by chance."""
    written = features.select(pl.any_horizontal(pl.col(texts).is_not_null())).to_series()
    groups = _groups_of(np.where(written, _hashes(features), np.arange(len(features), dtype="u8")))
    repeats = len(groups) - len(np.unique(groups))
    return groups if repeats >= max(3, _LEAST_EXCESS * len(groups)) else None


def _groups_of(whole: np.ndarray) -> Indices:
    n_rows = len(whole)
    _, group, size = np.unique(whole, return_inverse=True, return_counts=True)
    # A row that fills much of the table is a common case, not a copy. Its rows stay free.
    common = size[group] > max(n_rows / 20, 10 * np.median(size))
    return _by_first_row(np.where(common, len(size) + np.arange(n_rows), group))


def _hashes(frame: pl.DataFrame) -> np.ndarray:
    return frame.hash_rows().to_numpy()


def _by_first_row(group: Indices) -> Indices:
    """Name each group by its first row, since hashes differ between versions of Polars."""
    _, first, position = np.unique(group, return_index=True, return_inverse=True)
    return first[position]


def _without_twins(features: pl.DataFrame, n_distinct: int) -> pl.DataFrame:
    """Drop columns that a category or a rounded number decides. Shuffling would invent rows."""
    distinct = dict(zip(features.columns, features.select(pl.all().n_unique()).row(0), strict=True))
    coarse = sorted(
        (n for n in distinct if 3 * distinct[n] <= n_distinct), key=lambda n: -distinct[n]
    )
    for name in coarse[:_MOST_TWINS]:
        if name in features.columns:
            others = [other for other in features.columns if other != name]
            pairs = features.select(
                pl.struct(name, other).n_unique().alias(other) for other in others
            )
            features = features.drop(pair.name for pair in pairs if pair[0] == distinct[name])
    return features


def _varied_sets(features: pl.DataFrame) -> list[list[str]]:
    """Up to two sets of columns, on each of which two random rows seldom agree."""
    agreement = features.select(((pl.all().unique_counts() / len(features)) ** 2).sum()).row(0)
    sets: list[list[str]] = []
    chosen, chance = [], 1.0
    for j in np.argsort(agreement, stable=True):
        chosen.append(features.columns[j])
        chance *= agreement[j]
        if chance <= 0.1:
            sets.append(chosen)
            chosen, chance = [], 1.0
    return sets[:2] or [features.columns]


def _counts_after_shuffling(features: pl.DataFrame, names: list[str]) -> np.ndarray:
    random = np.random.default_rng(0)
    shuffled = features.with_columns(
        features[name].gather(random.permutation(len(features))) for name in names
    )
    return np.unique(_hashes(shuffled), return_counts=True)[1]
