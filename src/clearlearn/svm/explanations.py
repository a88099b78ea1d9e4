"""Support vector machines and perceptrons in words."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import counted
from clearlearn.core.schema import Schema
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, inert, rounded, signed
from clearlearn.linear.explanations import LinearExplanation
from clearlearn.svm.space import Space

_MOST_PARTS, _MOST_COLUMNS = 12, 6


@dataclass(frozen=True, eq=False, repr=False)
class PlaneExplanation(LinearExplanation):
    """Coefficients in the user's units, under a heading that says how they were found."""

    heading: str

    @classmethod
    def of(
        cls, heading: str, schema: Schema, target: str, outputs: tuple[Label, ...], space: Space,
        weights: Floats, bias: Floats,
    ) -> "PlaneExplanation":  # fmt: skip
        terms, (coefficients, intercept) = space.terms, space.in_user_units(weights, bias)
        strengths = np.abs(coefficients).max(axis=0) * terms.spread
        sizes = np.sqrt(np.bincount(terms.feature, strengths**2, len(schema.features)))
        ranked = {schema.features[j].name: float(sizes[j]) for j in np.argsort(-sizes, stable=True)}
        names = tuple(terms.names(schema))
        return cls(
            target, outputs, intercept, names, coefficients, strengths, {}, ranked, 0.0, heading
        )

    def opening(self) -> str:
        return self.heading


@dataclass(frozen=True, eq=False, repr=False)
class SupportExplanation(Printable):
    """The training rows that the model keeps, heaviest first.

    A row's weight is its coefficient for regression, else the sum of its coefficients' sizes.
    """

    heading: str
    rows: Indices
    labels: tuple[Label, ...]  # empty for regression
    weights: Floats
    schema: Schema
    vectors: Floats  # encoded; no columns for a precomputed kernel

    def __str__(self) -> str:
        return self.words(_MOST_PARTS)

    def words(self, most: int | None = None) -> str:
        """The text, with all the support vectors or only the ``most`` heaviest."""
        features = self.schema.features[: min(_MOST_COLUMNS, self.vectors.shape[1])]
        table = [["Row", *["Class"][: len(self.labels)], "Weight", *(f.name for f in features)]]
        for k, row in enumerate(self.rows[:most]):
            cells = [_cell(f.decode(self.vectors[k, j])) for j, f in enumerate(features)]
            label = map(str, self.labels[k : k + 1])
            table.append([str(row), *label, rounded(self.weights[k]), *cells])
        lines = [self.heading, "", *aligned(table, left=0)]
        if rest := len(self.rows) + 1 - len(table):
            lines.append(f"... and {counted(rest, 'more support vector')}.")
        if len(features) < self.vectors.shape[1]:
            lines.append(f"The first {len(features)} of {self.vectors.shape[1]} columns are shown.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class ScoreParts(Printable):
    """One row's ``score``, which is ``base`` plus its ``parts``: features, or support vectors.

    For classes, the score is that of the prediction against its closest ``rival``.
    """

    prediction: Label
    rival: Label | None
    score: float
    base: float
    names: tuple[str, ...]
    parts: Floats

    def __str__(self) -> str:
        order = np.argsort(-np.abs(self.parts), stable=True)
        rows = [("(base)", rounded(self.base))]
        rows += [(self.names[k], signed(self.parts[k])) for k in order[:_MOST_PARTS]]
        if len(rest := order[_MOST_PARTS:]):
            rows.append((counted(len(rest), "other"), signed(self.parts[rest].sum())))
        answer, total = inert(self.prediction), f"score against {self.rival}"
        if self.rival is None:
            answer, total = rounded(float(self.prediction)), "total"
        lines = aligned([*rows, (total, rounded(self.score))])
        return "\n".join([f"Predicts {answer}", *(f"  {line}" for line in lines)])


def feature_values(schema: Schema, row: Floats) -> tuple[str, ...]:
    pairs = zip(schema.features, row, strict=True)
    return tuple(f"{feature.name} = {_cell(feature.decode(value))}" for feature, value in pairs)


def _cell(value: float | str | None) -> str:
    return "missing" if value is None else value if isinstance(value, str) else f"{value:.12g}"
