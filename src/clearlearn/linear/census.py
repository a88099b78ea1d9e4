"""The first pass over the rows: which terms there are, with their means and spreads."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.affine import slots_of
from clearlearn.core.arrays import Codes, Floats, Indices, flat
from clearlearn.core.blocks import summed
from clearlearn.core.errors import InputError
from clearlearn.core.gate import refuse_infinite
from clearlearn.core.kernel import kernel
from clearlearn.core.schema import Schema
from clearlearn.core.training import Training
from clearlearn.linear.terms import MISSING, NUMBER, Terms
from clearlearn.probability.moments import Moments

_CELLS_PER_BLOCK = 2**18


class Census(NamedTuple):
    """What the terms are made from. Those of two blocks add up, part by part."""

    weight: float
    columns: Moments
    missing: Floats  # per feature
    levels: Floats  # the weight of each level, one category after another
    words: Moments


def take_census(training: Training) -> Census:
    data, total = training.data, training.total_weight
    moments = _sparse_moments if data.is_sparse else _moments
    mean, spread, missing = moments(training, total, data.matrix)
    known = np.where(missing < total * (1 - 1e-12), total - missing, 0)
    levels = [
        np.bincount(slots_of(data.matrix[:, j], True), training.weights, count + 1)[1:]
        for j, count in _categories(data.schema)
    ]
    words = Moments(*np.empty((3, 0)))
    if data.words is not None:
        per_row, spreads, _ = _sparse_moments(training, total, data.words)
        words = Moments(np.full(len(per_row), total), per_row, total * spreads**2)
    columns = Moments(known, mean, known * spread**2)
    return Census(total, columns, missing, np.concatenate([[], *levels]), words)


def learn_terms(training: Training, drop_reference: bool, intercept: bool) -> Terms:
    return terms_of(take_census(training), training.data.schema, drop_reference, intercept)


def terms_of(census: Census, schema: Schema, drop_reference: bool, intercept: bool) -> Terms:
    """With ``drop_reference``, each category's first level is the base that the others differ from.

    Without an intercept, the first category keeps every level, as in R.
    """

    def measured(feature: Any, level: Any, moments: Moments, places: Indices) -> tuple[Any, ...]:
        return feature, level, moments.mean[places], np.sqrt(moments.variance[places])

    def indicated(feature: Any, level: Any, weights: Floats) -> tuple[Any, ...]:
        share = weights / census.weight
        return feature, level, share, np.sqrt(np.abs(share * (1 - share)))

    numbers, gaps = (schema.n_levels == 0).nonzero()[0], census.missing.nonzero()[0]
    gaps = np.setdiff1d(gaps, list(schema.texts)) if schema.texts else gaps  # it just has no words
    groups = [measured(numbers, np.full(len(numbers), NUMBER), census.columns, numbers)]
    if len(gaps):
        groups.append(indicated(gaps, np.full(len(gaps), MISSING), census.missing[gaps]))
    reference, end = np.full(len(schema.features), -1, np.int32), 0
    for position, (j, count) in enumerate(_categories(schema)):
        weights = census.levels[end : (end := end + count)]
        seen = np.flatnonzero(weights)
        if drop_reference and len(seen) and (intercept or position):
            reference[j], seen = seen[0], seen[1:]
        groups.append(indicated(np.full(len(seen), j), seen, weights[seen]))
    for j, span in schema.texts.items():
        seen = np.flatnonzero(census.words.mean[span])
        groups.append(measured(np.full(len(seen), j), seen, census.words, span.start + seen))
    feature, level, mean, spread = map(np.concatenate, zip(*groups, strict=True))
    order = np.lexsort((level, level == MISSING, feature))
    codes = feature[order].astype(np.int32), level[order].astype(np.int32)
    return Terms(*codes, mean[order], spread[order], reference, intercept, tuple(schema.texts))


def _categories(schema: Schema) -> list[tuple[int, int]]:
    """Each category's place among the features, and its number of levels."""
    levelled = np.flatnonzero(schema.n_levels).tolist()
    return [(j, int(schema.n_levels[j])) for j in levelled if j not in schema.texts]


def updated_terms(terms: Terms, weight: float, batch: Training) -> Terms:
    """The same terms, with their means and spreads over ``weight`` earlier rows and a new batch."""
    new = learn_terms(batch, drop_reference=False, intercept=terms.intercept)
    own, theirs = (t.feature.astype(np.int64) << 32 | t.level + 2 for t in (terms, new))
    _, here, there = np.intersect1d(own, theirs, return_indices=True)
    mean, spread = np.zeros((2, len(terms)))
    mean[here], spread[here] = new.mean[there], new.spread[there]
    share = np.full(len(terms), batch.total_weight / (weight + batch.total_weight))
    gaps = (new.level == MISSING) & np.isin(new.feature, terms.feature[terms.numbers])
    gappy = terms.numbers[np.searchsorted(terms.feature[terms.numbers], new.feature[gaps])]
    share[gappy] *= 1 - new.mean[gaps]
    step = mean - terms.mean
    variance = (1 - share) * (terms.spread**2 + share * step**2) + share * spread**2
    return replace(terms, mean=terms.mean + share * step, spread=np.sqrt(variance.clip(0)))


def _sparse_moments(training: Training, total: float, matrix: Any) -> tuple[Floats, Floats, Floats]:
    sums = np.zeros((4, matrix.shape[1]))
    weights = training.weights_or_ones
    _add_sparse_moments(matrix.indptr, matrix.indices, matrix.data, weights, sums)
    origin, filled, first, second = sums
    _refuse_extremes(training, first, second)
    zeros = np.where(total - filled > 1e-12 * total, total - filled, 0)
    shift = (first - zeros * origin) / total
    variance = (second + zeros * origin**2) / total - shift**2
    return origin + shift, np.sqrt(variance.clip(0)), np.zeros(len(origin))


def _refuse_extremes(training: Training, sums: Floats, squares: Floats) -> None:
    """A column whose squares vanish would pass for a constant."""
    unusable = ~np.isfinite(squares) | ((squares < 1e-300) & (sums != 0))
    if np.count_nonzero(unusable):
        refuse_infinite(training.data)
        j = unusable.argmax()
        name, size = training.data.schema.features[j].name, "small" if squares[j] < 1 else "large"
        raise InputError(f"Column {name!r} holds numbers too {size} to square. Rescale it.")


def _moments(training: Training, total: float, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's mean and standard deviation where it is known, and its missing weight.

    Sums are taken about one of the column's own values, so an offset costs no digits and a constant
    column has a spread of exactly 0.
    """
    origin, cells = matrix[0].copy(), flat(matrix)
    for j in np.flatnonzero(np.isnan(origin)):
        origin[j] = matrix[np.isnan(matrix[:, j]).argmin(), j]

    # Short rows of equal weight are read several at a time, as one row long enough to vectorise.
    width = matrix.shape[1]
    stacks = training.weights is None and cells[1] > 1 and matrix.size > _CELLS_PER_BLOCK
    stack = 64 // width + 1 if stacks else 1
    origins = np.concatenate([origin] * stack)

    def summarise(rows: slice) -> tuple[Floats]:
        count = rows.stop - rows.start
        fold = 1 if count % stack else stack
        weights = np.ones(count // fold) if training.weights is None else training.weights[rows]
        sums, own = np.zeros((3, fold * width)), cells[0][rows.start * cells[1] :]
        _add_moments(own, fold * cells[1], cells[2], weights, origins[: fold * width], sums)
        return (sums if fold == 1 else sums.reshape(3, fold, width).sum(axis=1),)

    size = max(256, _CELLS_PER_BLOCK // width // stack * stack)
    blocks = [slice(at, min(at + size, len(matrix))) for at in range(0, len(matrix), size)]
    first, second, missing = summed(summarise, blocks)[0]
    _refuse_extremes(training, first, second)
    known = np.maximum(total - missing, 1e-300)
    shift = first / known
    spread = np.sqrt(np.maximum(second / known - shift**2, 0))
    return np.where(np.isnan(origin), 0, origin + shift), spread, missing


@kernel(reorder_sums=True)
def _add_moments(
    cells: Floats, row_step: int, column_step: int, weights: Floats, origin: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """The inner loop runs along memory, whichever way the matrix is laid out."""
    first, second, missing = sums[0], sums[1], sums[2]
    by_row = row_step > 1
    for i in range(len(weights) if by_row else 0):
        row, weight = cells[i * row_step :], weights[i]
        for j in range(len(origin)):
            known = row[j] == row[j]
            step = row[j] - origin[j] if known else 0.0
            first[j] += weight * step
            second[j] += weight * step * step
            missing[j] += 0.0 if known else weight
    for j in range(0 if by_row else len(origin)):
        column, start, one, two, gaps = cells[j * column_step :], origin[j], 0.0, 0.0, 0.0
        for i in range(len(weights)):
            known, weight = column[i] == column[i], weights[i]
            step = column[i] - start if known else 0.0
            one += weight * step
            two += weight * step * step
            gaps += weight * (not known)
        first[j], second[j], missing[j] = one, two, gaps


@kernel()
def _add_sparse_moments(
    starts: Codes, indices: Codes, data: Floats, weights: Floats, sums: Floats
) -> None:
    """Of the stored entries: each column's first value, their weight, and sums about that value."""
    for row in range(len(weights)):
        for entry in range(starts[row], starts[row + 1]):
            j, value = np.uint32(indices[np.uint64(entry)]), data[np.uint64(entry)]
            sums[0, j] = sums[0, j] if sums[1, j] else value
            step = value - sums[0, j]
            sums[1, j] += weights[row]
            sums[2, j] += weights[row] * step
            sums[3, j] += weights[row] * step * step
