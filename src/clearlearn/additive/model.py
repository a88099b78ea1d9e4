"""The fitted additive model: it predicts and explains, and knows nothing of how it was fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.additive.explanations import AdditiveExplanation, Effect
from clearlearn.additive.lookup import Lookup
from clearlearn.additive.terms import Term
from clearlearn.core.arrays import Floats
from clearlearn.core.contributions import Contributions, scored_labels
from clearlearn.core.errors import require
from clearlearn.core.model import Model
from clearlearn.core.text import Listing, exact
from clearlearn.optimize.losses import probabilities


@dataclass(frozen=True, eq=False)
class AdditiveModel(Model):
    """A score is ``intercept`` plus one looked-up value per term.

    There is one output for regression, one for two classes (the log odds of the second), and
    otherwise one per class, to which the softmax applies. The most important term comes first.
    """

    intercept: Floats  # per output: the mean score of the training rows
    terms: tuple[Term, ...]

    @property
    def size(self) -> int:
        """The numbers in the printed tables."""
        return len(self.intercept) * (1 + sum(effect.size for effect in self.explain().effects))

    def scores(self, matrix: Floats) -> Floats:
        """Outputs × rows: the predicted value, or the log odds."""
        scores = self.intercept[:, None].repeat(len(matrix), axis=1)
        self._lookup.add_to(scores, matrix)
        return scores

    def outputs(self, matrix: Floats) -> Floats:
        scores = self.scores(matrix)
        return probabilities(scores).T if self.target.labels else scores[0]

    def explain(self) -> AdditiveExplanation:
        features = self.schema.features
        used = {axis.feature for term in self.terms for axis in term.axes}
        return AdditiveExplanation(
            self.target.name,
            scored_labels(self),
            self.intercept,
            tuple(Effect.of(term, self.schema) for term in self.terms),
            tuple(feature.name for j, feature in enumerate(features) if j not in used),
        )

    def explain_rows(self, matrix: Floats) -> Listing[Contributions]:
        parts = np.zeros((len(matrix), len(self.intercept), len(self.terms)))
        for t, term in enumerate(self.terms):
            parts[:, :, t] = term.parts(matrix).T
        scores, answers = self.scores(matrix), self.predict(matrix).tolist()
        names = tuple(term.name(self.schema) for term in self.terms)
        return Listing(
            Contributions(
                answers[i], scored_labels(self), scores[:, i], self.intercept, names,
                tuple(self._value(term, row) for term in self.terms), parts[i],
            )
            for i, row in enumerate(matrix)
        )  # fmt: skip

    def check(self) -> None:
        super().check()
        require(len(self.target.labels) != 1, "it has one class")
        n_outputs = len(scored_labels(self)) or 1
        require(self.intercept.shape == (n_outputs,), "the intercept is misshapen")
        require(np.isfinite(self.intercept).all(), "the intercept is not finite")
        for term in self.terms:
            term.check(self.schema, n_outputs)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup.of(self.terms, len(self.intercept))

    def _value(self, term: Term, row: Floats) -> float | str | None:
        values = [self.schema.features[a.feature].decode(row[a.feature]) for a in term.axes]
        if len(values) == 1:
            return values[0]
        return ", ".join(
            "missing" if v is None else v if isinstance(v, str) else exact(v) for v in values
        )
