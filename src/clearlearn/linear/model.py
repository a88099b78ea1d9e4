"""The fitted linear model: it predicts and explains, with NumPy alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks
from clearlearn.core.contributions import Contributions, list_contributions, scored_labels
from clearlearn.core.errors import require
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.text import Listing
from clearlearn.core.words import Worded
from clearlearn.linear.explanations import LinearExplanation
from clearlearn.linear.statistics.summary import Evidence
from clearlearn.linear.terms import LARGEST_OFFSET, MISSING, NUMBER, Terms, slots_of
from clearlearn.optimize.history import History
from clearlearn.optimize.losses import probabilities

_CELLS_PER_BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The mean held-out loss (half squared error, or log loss) at each penalty that was tried."""

    penalties: Floats
    losses: Floats


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """A score is ``centre`` + Σ coefficient × (number − its mean) + each indicator that is on.

    Centring keeps the digits that a large offset would cancel against the intercept.
    """

    terms: Terms
    coefficients: Floats  # outputs × terms, in the user's units
    centre: Floats  # per output
    penalty: float
    l1_ratio: float
    converged: bool
    history: History
    evidence: Evidence
    path: PenaltyPath | None

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.coefficients)) + len(self.centre)

    @cached_property
    def intercept(self) -> Floats:
        return self.terms.at_zero(np.column_stack([self.centre, self.coefficients]))

    def with_parameters(self, centre: Floats, coefficients: Floats) -> "LinearModel":
        return replace(self, centre=centre, coefficients=coefficients)

    @takes_raw_rows
    def scores(self, matrix: Any) -> Floats:
        """Outputs × rows: the predicted value, or the log odds.

        An infinite cell shows in its row's score, which is cheaper than a pass to look for one.
        """
        if isinstance(matrix, Worded):
            return self.scores(matrix.plain) + (matrix.counts @ self._per_word.T).T
        with np.errstate(invalid="ignore"):
            if not isinstance(matrix, np.ndarray):
                scores = (matrix @ self._numbers[1].T + self._base).T
            elif matrix.size <= _CELLS_PER_BLOCK:
                scores = self._scores(matrix)
            else:
                blocks = row_blocks(len(matrix), max(512, _CELLS_PER_BLOCK // matrix.shape[1]))
                scores = np.vstack([self._scores(matrix[rows]).T for rows in blocks]).T
        if not np.isfinite(scores[0]).all():
            self.refuse_infinite(matrix)
        return scores

    @takes_raw_rows
    def row_scores(self, matrix: Any) -> Floats:
        return self.scores(matrix).T

    @takes_raw_rows
    def outputs(self, matrix: Floats) -> Floats:
        scores = self.scores(matrix)
        return probabilities(np.ascontiguousarray(scores)).T if self.target.labels else scores[0]

    @takes_raw_rows
    def predict(self, matrix: Floats) -> np.ndarray:
        scores = self.scores(matrix)
        if not self.target.labels:
            return scores[0]
        return self.target.classes.take(scores[0] > 0 if len(scores) == 1 else scores.argmax(0))

    def explain(self) -> LinearExplanation:
        terms = self.terms
        strengths = np.abs(self.coefficients).max(axis=0) * terms.spread
        return LinearExplanation(
            self.target.name,
            scored_labels(self),
            self.intercept,
            tuple(terms.names(self.schema)),
            self.coefficients,
            strengths,
            terms.references(self.schema),
            self._importances(strengths),
            self.penalty,
        )

    def explain_rows(self, rows: Any) -> Listing[Contributions]:
        plain = rows.plain if isinstance(rows, Worded) else rows
        if not isinstance(plain, np.ndarray):
            rows = plain = plain.toarray()
        typical, parts = self._parts(plain)
        start = "typical row, no words" if self.terms.texts else "typical row"
        return list_contributions(self, rows, typical, parts, self._per_word, start)

    def check(self) -> None:
        super().check()
        self.terms.check(self.schema)
        require(len(self.target.labels) != 1, "it has one class")
        outputs = len(scored_labels(self)) or 1
        require(self.coefficients.shape == (outputs, len(self.terms)), "coefficients are misshapen")
        self.evidence.check(max(1, len(self.target.labels) - 1), len(self.terms))
        steps = self.history.steps
        lengths = {steps.shape, self.history.cost.shape, self.history.parameters.shape[:1]}
        require(steps.size and lengths == {(steps.size,)}, "the history is misshapen")
        require(self.centre.shape == (outputs,), "the intercept is misshapen")
        require(
            np.isfinite(self.coefficients).all() and np.isfinite(self.centre).all(), "not finite"
        )

    def _importances(self, strengths: Floats) -> dict[str, float]:
        """The standard deviation of each feature's part of the score, largest first."""
        terms, features = self.terms, self.schema.features
        variance, measured = np.zeros(len(features)), np.append(terms.numbers, terms.words)
        np.add.at(variance, terms.feature[measured], strengths[measured] ** 2)
        for j, own in terms.indicators.items():
            effects, shares = self.coefficients[:, own], terms.mean[own]
            variance[j] += max(0, (effects**2 @ shares - (effects @ shares) ** 2).max())
        order = np.argsort(-variance, stable=True)
        return {features[j].name: float(np.sqrt(variance[j])) for j in order}

    def _parts(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The score of a typical row, and each feature's part: outputs × rows × features."""
        means, slopes = self._numbers
        typical, parts = self.centre.copy(), np.nan_to_num(matrix - means) * slopes[:, None, :]
        for j, effects in self.effects.items():
            own = self.terms.indicators[j]
            usual = self.coefficients[:, own] @ self.terms.mean[own]
            parts[:, :, j] += self._effect(j, effects, matrix) - usual[:, None]
            typical += usual
        return typical, parts

    @cached_property
    def _per_word(self) -> Floats:
        """Outputs × the columns of the word counts."""
        table = np.zeros((len(self.centre), self.schema.n_levels[list(self.terms.texts)].sum()))
        table[:, self.terms.word_columns(self.schema)] = self.coefficients[:, self.terms.words]
        return table

    @cached_property
    def _numbers(self) -> tuple[Floats, Floats]:
        """Each feature's mean and slopes. Both are 0 for a category."""
        numbers, n_features = self.terms.numbers, len(self.schema.features)
        means, slopes = np.zeros(n_features), np.zeros((len(self.centre), n_features))
        means[self.terms.feature[numbers]] = self.terms.mean[numbers]
        slopes[:, self.terms.feature[numbers]] = self.coefficients[:, numbers]
        return means, slopes

    @cached_property
    def effects(self) -> dict[int, Floats]:
        """For each feature with indicators: outputs × slots.

        Where training had no missing rows, a missing or unseen level gets the mean effect.
        """
        tables = {}
        for j, own in self.terms.indicators.items():
            levels, effects, n_levels = (
                self.terms.level[own],
                self.coefficients[:, own],
                self.schema.n_levels[j],
            )
            table = np.zeros((len(effects), n_levels + 2))
            if n_levels:
                unknown = (
                    effects[:, -1] if levels[-1] == MISSING else effects @ self.terms.mean[own]
                )
                table += unknown[:, None]
                if self.terms.reference[j] >= 0:
                    table[:, self.terms.reference[j] + 1] = 0
            table[:, levels + 1] = effects
            tables[j] = table
        return tables

    def _effect(self, j: int, effects: Floats, matrix: Floats) -> Floats:
        return effects.take(slots_of(matrix[:, j], self.schema.n_levels[j] > 0), axis=1)

    @cached_property
    def _base(self) -> Floats:
        """The score where every number is 0."""
        means, slopes = self._numbers
        return self.centre - slopes @ means

    @cached_property
    def _needs_centring(self) -> bool:
        """Whether gaps are to be expected, or an offset would cost digits."""
        terms = self.terms
        offset = np.abs(terms.mean) > LARGEST_OFFSET * terms.spread
        counts = (terms.level == NUMBER) & self.coefficients.any(axis=0)
        return bool((terms.level == MISSING).any() or (offset & counts).any())

    def _scores(self, matrix: Floats) -> Floats:
        means, slopes = self._numbers
        scores = None if self._needs_centring else (matrix @ slopes.T + self._base).T
        if scores is None or np.count_nonzero(np.isnan(scores)):
            centred = matrix - means
            np.copyto(centred, 0, where=np.isnan(centred))
            scores = (centred @ slopes.T + self.centre).T
        for j, effects in self.effects.items():
            scores += self._effect(j, effects, matrix)
        return scores
