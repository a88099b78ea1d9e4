"""The fitted naive Bayes model. A class's score is

    log prior + sharpness × Σ log P(value | class),

over the cells that are known, and the probabilities are the softmax of the scores. A number is
normal, unless training had only two values of it; then, like a flag, it is Bernoulli. A category is
categorical, and a text is multinomial over its words. A level or a word that training never had
counts as missing, and so does a column that never varied.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from clearlearn.bayes.explanations import BayesExplanation, describe
from clearlearn.bayes.likelihoods import Bells, Coins
from clearlearn.bayes.tally import Tally, as_counts, refuse_negative
from clearlearn.core.affine import Affine
from clearlearn.core.arrays import Floats, Indices, first_best
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, shared_blocks
from clearlearn.core.contributions import Contributions, list_contributions, written_out
from clearlearn.core.errors import require
from clearlearn.core.matrices import holds_infinity, row_view
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.text import Listing
from clearlearn.core.words import Worded
from clearlearn.optimize.losses import probabilities
from clearlearn.probability.discrete import Bernoulli
from clearlearn.probability.moments import Moments
from clearlearn.probability.normal import Normal

_CELLS_PER_BLOCK = 2**18
_LEAST_LIKELY = -1e300  # a log likelihood; adding more would overflow


@dataclass(frozen=True, eq=False)
class BayesModel(Model):
    tally: Tally
    priors: Floats
    alpha: float  # added to every count
    var_smoothing: float  # the share of a column's variance that is added to each class's
    sharpness: float  # 1 for the textbook's model; less where calibration has tempered it
    counted: bool  # the columns count the words of one text

    @property
    def size(self) -> int:
        seen = np.count_nonzero(self.tally.counts.any(axis=0))
        each = 1 + seen + len(self.coins.features) + 2 * len(self.bells.features)
        return int(each * (len(self.priors) if len(self.priors) > 2 else 1))

    @cached_property
    def log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.fmax(np.log(self.priors), _LEAST_LIKELY)

    @cached_property
    def numbers(self) -> Indices:
        """The features that are numbers or flags."""
        return np.flatnonzero((self.schema.n_levels == 0) & (not self.counted))

    @cached_property
    def means_and_variances(self) -> tuple[Floats, Floats]:
        """Classes × numbers.

        A class with no known cell takes the column's moments. One whose cells are all equal takes
        the column's variance divided by 1 + its weight, as if it had one more, typical, row.
        """
        own, whole = self.tally.moments, self._pooled
        flat = own.variance <= 1e-20 * whole.variance
        variance = np.where(flat, whole.variance / (1 + own.weight), own.variance)
        mean = np.where(own.weight > 0, own.mean, whole.mean)
        return mean, variance + self.var_smoothing * whole.variance

    @cached_property
    def bells(self) -> Bells:
        mean, variance = self.means_and_variances
        own = (self.tally.high > self.tally.low) & ~self._two_valued & (variance > 0).all(axis=0)
        return Bells(self.numbers[own], Normal(mean[:, own], np.sqrt(variance[:, own])))

    @cached_property
    def coins(self) -> Coins:
        own, moments = self._two_valued, self.tally.moments
        low, high, known = self.tally.low[own], self.tally.high[own], moments.weight[:, own]
        highs = known * ((moments.mean[:, own] - low) / (high - low)).clip(0, 1)
        chance = ((highs + self._alpha) / (known + 2 * self._alpha)).clip(0, 1 - 1e-15)
        return Coins(self.numbers[own], low, high, Bernoulli(chance))

    @cached_property
    def counts(self) -> dict[int, Floats]:
        """For each category and text: classes × levels or words.

        Counted columns are one text, under feature 0.
        """
        sizes = [len(self.schema.features)] if self.counted else self.schema.n_levels
        ends, counts = np.cumsum(sizes), self.tally.counts
        return {j: counts[:, ends[j] - sizes[j] : ends[j]] for j in np.flatnonzero(sizes).tolist()}

    @cached_property
    def log_shares(self) -> dict[int, Floats]:
        """log P(level or word | class), shaped as ``counts``. It is 0 for what was never seen."""
        tables = {}
        for j, counts in self.counts.items():
            seen, tables[j] = counts.any(axis=0), np.zeros(counts.shape)
            smoothed = counts[:, seen] + self._alpha
            tables[j][:, seen] = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        return tables

    def log_likelihoods(self, rows: Any) -> Floats:
        """Classes × rows: Σ log P(value | class)."""
        if self.counted:
            logs = self._per_count.scores(rows)
            refuse_negative(rows)
            return logs
        if isinstance(rows, Worded):
            return self.log_likelihoods(rows.plain) + (rows.counts @ self._per_word.T).T

        def of_block(some: slice) -> Floats:
            dense, block = isinstance(rows, np.ndarray), row_view(rows, some)
            block = np.asarray(block, np.float64) if dense else block.toarray()
            complete = bool(np.isfinite(block).all())
            if not complete and (not dense or holds_infinity(block)):
                self.refuse_infinite(rows)
            total = np.zeros((len(self.priors), len(block)))
            for kind, values in self._numbers_by_kind(block):
                total += kind.total(values, complete)
            for _, logs in self._levels(block):
                total += logs
            return total.clip(_LEAST_LIKELY)

        per_row = max(len(self.priors), len(self.numbers))
        blocks = shared_blocks(rows.shape[0], max(_CELLS_PER_BLOCK // per_row, 64))
        with one_blas_thread():
            return np.hstack(parallel_map(of_block, blocks))

    def scores(self, rows: Any) -> Floats:
        """Classes × rows."""
        return self.log_priors[:, None] + self.sharpness * self.log_likelihoods(rows)

    @takes_raw_rows
    def outputs(self, matrix: Any) -> Floats:
        scores = self.scores(matrix)
        return np.ones_like(scores.T) if len(scores) == 1 else probabilities(scores).T

    @takes_raw_rows
    def predict(self, matrix: Any) -> np.ndarray:
        return self.target.classes.take(first_best(self.scores(matrix)))

    @takes_raw_rows
    def log_outputs(self, rows: Any) -> Floats:
        scores = self.scores(rows)
        scores -= scores.max(axis=0)
        return (scores - np.log(np.exp(scores).sum(axis=0))).T

    def explain(self) -> BayesExplanation:
        return describe(self)

    def explain_rows(self, rows: Any) -> Listing[Contributions]:
        rows = written_out(rows, len(self.priors))
        matrix = rows.plain if isinstance(rows, Worded) else rows
        parts = np.zeros((len(self.priors), *matrix.shape))
        if self.counted:
            parts += self.log_shares[0][:, None] * as_counts(matrix)
        else:
            for kind, values in self._numbers_by_kind(matrix):
                parts[:, :, kind.features] = kind.parts(values).mT.clip(_LEAST_LIKELY)
            for j, own in self._levels(matrix):
                parts[:, :, j] = own
        logs = self.log_priors
        base = np.diff(logs) if len(logs) == 2 else logs
        parts, per_word = (self.sharpness * _compared(part) for part in (parts, self._per_word))
        return list_contributions(self, rows, base, parts, per_word, "prior")

    def check(self) -> None:
        super().check()
        n_classes, n_levels = len(self.target.labels), self.schema.n_levels
        require(not (self.counted and n_levels.any()), "counted columns have levels")
        n_counts = len(n_levels) if self.counted else int(n_levels.sum())
        self.tally.check(n_classes, len(self.numbers), n_counts)
        require(self.priors.shape == (n_classes,), "the priors are misshapen")
        require((self.priors >= 0).all() and abs(self.priors.sum() - 1) < 1e-6, "bad priors")
        settings = (self.alpha, self.var_smoothing, self.sharpness)
        require(all(0 <= value < np.inf for value in settings), "a setting is out of range")

    @property
    def _alpha(self) -> float:
        """With no smoothing at all, a row could be impossible in every class."""
        return max(self.alpha, 1e-12)

    @cached_property
    def _pooled(self) -> Moments:
        own = self.tally.moments
        return reduce(add, map(Moments, own.weight, own.mean, own.squares))

    @cached_property
    def _two_valued(self) -> np.ndarray:
        """Only values at the two ends of a range reach the Bhatia–Davis bound on the variance."""
        low, high, whole = self.tally.low, self.tally.high, self._pooled
        bound = (high - whole.mean) * (whole.mean - low)
        rounding = 2 * np.spacing(np.abs(whole.mean)) * (high - low)  # of a mean far from 0
        least = bound * (1 - 1e-9) - np.fmin(rounding, bound / 100)
        return (high > low) & (whole.variance >= least)

    @cached_property
    def _per_count(self) -> Affine:
        logs, none = self.log_shares[0], np.zeros(len(self.schema.features))
        return Affine(self.schema, logs, np.zeros(len(logs)), none, none, np.zeros(logs.shape))

    @cached_property
    def _per_word(self) -> Floats:
        none = np.empty((len(self.priors), 0))
        return np.hstack([none, *(self.log_shares[j] for j in self.schema.texts)])

    @cached_property
    def _lookups(self) -> dict[int, Floats]:
        """For each category: classes × (missing, then each level)."""
        plain = (item for item in self.log_shares.items() if item[0] not in self.schema.texts)
        return {j: np.pad(table, ((0, 0), (1, 0))) for j, table in plain}

    def _numbers_by_kind(self, block: Floats) -> Iterator[tuple[Bells | Coins, Floats]]:
        for kind in (self.bells, self.coins):
            if count := len(kind.features):
                yield kind, block.T if count == block.shape[1] else block.T[kind.features]

    def _levels(self, block: Floats) -> Iterator[tuple[int, Floats]]:
        """Each category, with its log likelihoods as classes × rows."""
        for j, table in self._lookups.items():
            yield j, table.take(np.fmax(block[:, j] + 1, 0).astype(np.int64), axis=1)


def _compared(logs: Floats) -> Floats:
    """Only differences between classes matter: of two, the log odds; else from their mean."""
    return np.diff(logs, axis=0) if len(logs) == 2 else logs - logs.mean(axis=0)
