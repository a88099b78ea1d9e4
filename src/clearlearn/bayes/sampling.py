"""New rows, drawn as the model says rows arise: first a class, then each column alone."""

from typing import Any

import numpy as np

from clearlearn.bayes.model import BayesModel
from clearlearn.core.arrays import Floats, Indices
from clearlearn.probability.discrete import Bernoulli, Categorical
from clearlearn.probability.normal import Normal


def draw(model: BayesModel, count: int, random: np.random.Generator) -> tuple[Any, np.ndarray]:
    """The rows, as a Polars frame if the model knows names or levels, and their classes."""
    y = Categorical(model.priors).sample(count, random).astype(np.int64)
    matrix = _counts(model, 0, y, random).toarray() if model.counted else _cells(model, y, random)
    if not model.schema.named and model.schema.numeric:
        return matrix, model.target.classes[y]
    import polars as pl

    columns = []
    for j, feature in enumerate(model.schema.features):
        column = pl.Series(matrix[:, j], nan_to_null=True)
        if feature.kind == "text":
            column = pl.Series(_texts(_counts(model, j, y, random), feature.levels))
        elif feature.levels:
            column = pl.Series(feature.levels).gather(column.cast(pl.UInt32))
        elif feature.kind == "flag":
            column = column.cast(pl.Boolean)
        columns.append(column.alias(feature.name))
    return pl.DataFrame(columns), model.target.classes[y]


def _cells(model: BayesModel, y: Indices, random: np.random.Generator) -> Floats:
    matrix = np.full((len(y), len(model.schema.features)), np.nan)
    bells, coins = model.bells, model.coins
    matrix[:, model.numbers] = model.tally.low  # for those that never varied
    normal = Normal(bells.normal.mu[y], bells.normal.sigma[y])
    matrix[:, bells.features] = normal.sample(None, random)
    highs = Bernoulli(coins.bernoulli.p[y]).sample(None, random)
    matrix[:, coins.features] = np.where(highs, coins.high, coins.low)
    for j in model.log_shares:
        if j not in model.schema.texts and model.counts[j].any():
            matrix[:, j] = _levels(model, j, y, random)
    return matrix


def _levels(model: BayesModel, j: int, y: Indices, random: np.random.Generator) -> Indices:
    shares = np.exp(model.log_shares[j]) * model.counts[j].any(axis=0)
    codes = np.zeros(len(y), np.int64)
    for k in np.unique(y):
        codes[y == k] = Categorical(shares[k]).sample(np.count_nonzero(y == k), random)
    return codes


def _counts(model: BayesModel, j: int, y: Indices, random: np.random.Generator) -> Any:
    """Rows × words. A text's length is Poisson, about its class's mean."""
    from scipy.sparse import csr_array

    tallied = model.counts[j]
    lengths = random.poisson(tallied.sum(axis=1)[y] / model.tally.totals[y].clip(1e-300))
    rows = np.repeat(np.arange(len(y)), lengths)
    cells = np.ones(len(rows)), (rows, _levels(model, j, y[rows], random))
    return csr_array(cells, shape=(len(y), tallied.shape[1]))


def _texts(counts: Any, vocabulary: tuple[str, ...]) -> list[str]:
    words = np.array(vocabulary, object)
    ends = counts.indptr[1:-1]
    pairs = zip(np.split(counts.indices, ends), np.split(counts.data, ends), strict=True)
    return [" ".join(words[codes].repeat(times.astype(int))) for codes, times in pairs]
