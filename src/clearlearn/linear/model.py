"""The fitted linear model: it predicts and explains without scikit-learn."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.core.affine import Affine, slots_of
from clearlearn.core.arrays import Floats
from clearlearn.core.contributions import (
    Contributions,
    list_contributions,
    scored_labels,
    written_out,
)
from clearlearn.core.errors import require
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.text import Listing
from clearlearn.core.words import Worded
from clearlearn.linear.explanations import LinearExplanation
from clearlearn.linear.statistics.summary import Evidence
from clearlearn.linear.terms import MISSING, Terms
from clearlearn.optimize.history import History
from clearlearn.optimize.losses import probabilities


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
        """Outputs × rows: the predicted value, or the log odds."""
        return self._affine.scores(matrix)

    @takes_raw_rows
    def row_scores(self, matrix: Any) -> Floats:
        return self.scores(matrix).T

    @takes_raw_rows
    def outputs(self, matrix: Floats) -> Floats:
        scores = self.scores(matrix)
        return probabilities(scores).T if self.target.labels else scores[0]

    @takes_raw_rows
    def predict(self, matrix: Floats) -> np.ndarray:
        if not self.target.labels:
            return self._affine.scores(matrix)[0]
        return self.target.classes.take(self._affine.winners(matrix))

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
        rows = written_out(rows, len(self.centre))
        typical, parts = self._parts(rows.plain if isinstance(rows, Worded) else rows)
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
        means, slopes = self._affine.shift, self._affine.weights
        typical, parts = self.centre.copy(), np.nan_to_num(matrix - means) * slopes[:, None, :]
        for j, effects in self.effects.items():
            own = self.terms.indicators[j]
            usual = self.coefficients[:, own] @ self.terms.mean[own]
            slots = slots_of(matrix[:, j], self.schema.n_levels[j] > 0)
            parts[:, :, j] += effects.take(slots, axis=1) - usual[:, None]
            typical += usual
        return typical, parts

    @cached_property
    def _per_word(self) -> Floats:
        """Outputs × the columns of the word counts."""
        table = np.zeros((len(self.centre), self.schema.n_levels[list(self.terms.texts)].sum()))
        table[:, self.terms.word_columns(self.schema)] = self.coefficients[:, self.terms.words]
        return table

    @cached_property
    def _affine(self) -> Affine:
        terms, n_features = self.terms, len(self.schema.features)
        numbers, columns = terms.numbers, terms.feature[terms.numbers]
        means, spreads = np.zeros((2, n_features))
        means[columns], spreads[columns] = terms.mean[numbers], terms.spread[numbers]
        slopes, if_missing = np.zeros((2, len(self.centre), n_features))
        slopes[:, columns], levels = self.coefficients[:, numbers], {}
        for j, effects in self.effects.items():
            if self.schema.n_levels[j]:
                levels[j] = effects
            else:
                if_missing[:, j] = effects[:, 0]
        return Affine(
            self.schema, slopes, self.centre, means, spreads, if_missing, levels, self._per_word
        )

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
