"""A scorecard as sums of expressions, and the softmax that turns scores into probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass

from clearlearn.additive.terms import MISSING, Axis
from clearlearn.core.arrays import Floats
from clearlearn.core.levels import level_name
from clearlearn.core.model import Model
from clearlearn.core.schema import Schema
from clearlearn.core.target import Label
from clearlearn.export.dialects import Dialect
from clearlearn.export.scorecard import Scorecard, scorecard
from clearlearn.export.sql_inputs import read_features
from clearlearn.export.sql_query import Query, by_text, case, greatest, steps, total

_UNDERFLOW = -700  # PostgreSQL's exp raises an error where others give 0


def score_outputs(query: Query, model: Model) -> list[str]:
    """Add the steps, and return the prediction and then each class's probability."""
    card, labels = scorecard(model), model.target.labels
    writer = _Writer(query.dialect, model.schema, read_features(query, model.schema, card.features))
    scores = [total(list(writer.parts(card, k))) for k in range(len(card.base))]
    if len(scores) < len(labels):
        scores.insert(0, query.dialect.number(0))
    return _softmax(query, labels, scores) if labels else scores


def _softmax(query: Query, labels: tuple[Label, ...], scores: list[str]) -> list[str]:
    dialect = query.dialect
    names, odds = (
        [query.alias(f"{what} {level_name(label)}") for label in labels]
        for what in ("score", "odds")
    )
    top, whole = query.alias("top"), query.alias("total")
    query.step("scores", dict(zip(names, scores, strict=True)))
    query.step("top", {name: name for name in names} | {top: greatest(dialect, names)})
    powers = (
        case([(f"{name} - {top} < {_UNDERFLOW}", dialect.number(0))], f"exp({name} - {top})")
        for name in names
    )
    query.step("odds", dict(zip(odds, powers, strict=True)))
    query.step("total", {name: name for name in odds} | {whole: total(odds)})
    best = case((f"{own} = 1", dialect.label(k)) for own, k in zip(odds, labels, strict=True))
    return [best, *(f"{own} / {whole}" for own in odds)]


@dataclass(frozen=True)
class _Writer:
    dialect: Dialect
    schema: Schema
    names: dict[int, str]

    def parts(self, card: Scorecard, k: int) -> Iterator[str]:
        """What adds up to the score of output k."""
        number, exact = self.dialect.number, self.dialect.exact
        yield number(card.base[k])
        for j, centre, slopes in card.lines:
            if slopes[k]:
                yield f"{number(slopes[k])} * coalesce({self.names[j]} - {exact(centre)}, 0)"
        for j, centres, widths, peaks in card.bells:
            distance = f"({self.names[j]} - {exact(centres[k])}) / {number(widths[k])}"
            yield f"coalesce({number(peaks[k])} - power({distance}, 2), 0)"
        for axes, values in card.lookups:
            yield self._lookup(axes, values[k])

    def _lookup(self, axes: tuple[Axis, ...], values: Floats) -> str:
        if not axes:
            return self.dialect.number(float(values) + 0.0)
        axis, results = axes[0], [self._lookup(axes[1:], own) for own in values]
        x = self.names[axis.feature]
        if not axis.is_category:
            known = steps(x, list(map(self.dialect.exact, axis.cuts)), results[1:])
            return case([(f"{x} IS NULL", results[MISSING])], known)
        levels = zip(self.schema.features[axis.feature].levels, axis.level_bins, strict=True)
        own = {level: results[b] for level, b in levels if results[b] != results[MISSING]}
        return by_text(self.dialect, x, own, results[MISSING])
