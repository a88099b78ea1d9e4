"""A naive Bayes model in words: what each class looks like, the most telling facts first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, exact, inert, percent, rounded

if TYPE_CHECKING:
    from clearlearn.bayes.model import BayesModel

_MOST_CLASSES, _MOST_FACTS = 5, 200


@dataclass(frozen=True, eq=False)
class Fact:
    """A number's mean and spread in each class, or the chance there of a level or a word.

    ``strength`` is about how far, in nats, this fact alone moves a typical row's scores apart.
    """

    name: str
    feature: str
    kind: Literal["number", "level", "word"]
    values: Floats  # per class
    spreads: Floats | None
    strength: float


@dataclass(frozen=True, eq=False, repr=False)
class BayesExplanation(Printable):
    """``facts`` run from the strongest down. ``importances`` adds them up for each feature."""

    target: str
    classes: tuple[Label, ...]
    priors: Floats
    facts: tuple[Fact, ...]
    importances: dict[str, float]
    sharpness: float

    def __str__(self) -> str:
        return self.words(_MOST_FACTS, len(self.classes))

    def words(self, most: int | None = None, most_classes: int = _MOST_CLASSES) -> str:
        """The text, with at most so many facts."""
        shown, some = self.facts[:most], slice(most_classes)
        rows = [
            ("Within the class", *map(str, self.classes[some])),
            ("(share of all rows)", *(percent(prior, 1) for prior in self.priors[some])),
            *((fact.name, *_cells(fact)[some]) for fact in shown),
        ]
        notes = []
        if len(shown) < len(self.facts):
            notes.append(f"... and {counted(len(self.facts) - len(shown), 'weaker fact')}.")
        if most_classes < len(self.classes):
            notes.append(f"The first {most_classes} of {len(self.classes)} classes are shown.")
        if any(fact.kind == "word" for fact in shown):
            notes.append("A word's share is of all the words in that class's texts.")
        if self.sharpness < 0.995:
            notes.append(f"For calibration, all evidence counts {self.sharpness:.2g} times.")
        heading = (
            f"A naive Bayes model for {inert(self.target)}.\n"
            "A row goes to the class in which its values, each taken alone, are likeliest."
        )
        return "\n".join([heading, "", *aligned(rows), *notes])


def describe(model: BayesModel) -> BayesExplanation:
    facts = sorted([*_numbers(model), *_shares(model)], key=lambda fact: -fact.strength)
    totals = dict.fromkeys((feature.name for feature in model.schema.features), 0.0)
    for fact in facts:
        totals[fact.feature] += fact.strength
    importances = dict(sorted(totals.items(), key=lambda item: -item[1]))
    target = model.target
    return BayesExplanation(
        target.name, target.labels, model.priors, tuple(facts), importances, model.sharpness
    )


def _numbers(model: BayesModel) -> Iterator[Fact]:
    """A number's strength is its information about the class, were the whole column normal."""
    mean, spread, priors = model.bells.normal.mu, model.bells.normal.sigma, model.priors
    whole = priors @ (spread**2 + (mean - priors @ mean) ** 2)
    strengths = np.log(whole) / 2 - priors @ np.log(spread)
    for i, j in enumerate(model.bells.features):
        name = model.schema.features[j].name
        yield Fact(name, name, "number", mean[:, i], spread[:, i], float(strengths[i]))
    coins, chance = model.coins, model.coins.bernoulli.p
    strengths = _information(chance, priors) + _information(1 - chance, priors)
    for i, j in enumerate(coins.features):
        feature = model.schema.features[j]
        name = f"{feature.name}={'true' if feature.kind == 'flag' else exact(coins.high[i])}"
        yield Fact(name, feature.name, "level", chance[:, i], None, float(strengths[i]))


def _shares(model: BayesModel) -> Iterator[Fact]:
    features = model.schema.features
    for j, logs in model.log_shares.items():
        counts = model.counts[j]
        worded, shares = model.counted or features[j].kind == "text", np.exp(logs)
        per_row = counts.sum() / model.tally.totals.sum()
        strengths = (per_row * _information(shares, model.priors)).tolist()
        for code in np.flatnonzero(counts.any(axis=0)).tolist():
            feature = features[code if model.counted else j]
            name = feature.name
            if not model.counted:
                level = feature.levels[code]
                name = feature.word_name(level) if worded else f"{name}={level}"
            kind: Literal["word", "level"] = "word" if worded else "level"
            yield Fact(name, feature.name, kind, shares[:, code], None, strengths[code])


def _information(shares: Floats, priors: Floats) -> Floats:
    """Each level's term of the mutual information between the feature and the class."""
    shares = shares.clip(1e-300)
    return priors @ (shares * np.log(shares / (priors @ shares)))


def _cells(fact: Fact) -> list[str]:
    if fact.spreads is None:
        return [percent(share, 1 if share >= 0.01 else 3) for share in fact.values]
    pairs = zip(fact.values, fact.spreads, strict=True)
    return [f"{rounded(mean)} ± {rounded(spread, 2)}" for mean, spread in pairs]
