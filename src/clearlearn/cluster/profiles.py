"""What sets each cluster apart, in the user's units."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.schema import Feature
from clearlearn.core.text import Printable, inert, rounded

_MOST_TRAITS, _LEAST_EFFECT = 12, 0.2

Coordinate = tuple[str, str | None]  # a feature's name, and its level if it is a category


@dataclass(frozen=True)
class Trait:
    """A cluster's mean of a number beside the overall mean or, with a ``level``, the two shares.

    ``effect`` is their difference, in overall standard deviations.
    """

    column: str
    level: str | None
    value: float
    overall: float
    effect: float

    def __str__(self) -> str:
        if self.level is not None:
            shares = f"{self.value:.0%} (overall {self.overall:.0%})"
            return inert(f"{self.column} is {self.level} in {shares}")
        value, overall = told_apart(self.value, self.overall)
        side = "high" if self.effect > 0 else "low"
        return inert(f"{self.column} is {side}: mean {value} (overall {overall})")


@dataclass(frozen=True)
class Profile:
    """One cluster. ``size`` is its weight in rows, and the strongest traits come first."""

    cluster: int
    size: float
    share: float
    traits: tuple[Trait, ...]

    def words(self, most: int = 4) -> str:
        rows = f"{self.size:,.0f} row{'' if round(self.size) == 1 else 's'}"
        share = f"{self.share:.0%}" if self.share >= 0.01 else "under 1%"
        traits = [str(trait) for trait in self.traits[:most]] or ["near the overall means"]
        return "\n  ".join([f"Cluster {self.cluster}: {rows} ({share})", *traits])


@dataclass(frozen=True, repr=False)
class Profiles(Printable):
    clusters: tuple[Profile, ...]

    def words(self, most: int = 4) -> str:
        return "\n".join(profile.words(most) for profile in self.clusters)

    def __str__(self) -> str:
        return self.words()


@dataclass(frozen=True)
class Pull:
    """How much one column favours a row's cluster over the next best."""

    column: str
    value: float | str | None
    amount: float


@dataclass(frozen=True, repr=False)
class Membership(Printable):
    """Why a row is in its cluster. ``base`` and the parts add up to ``margin``, its lead."""

    cluster: int
    runner_up: int
    margin: float
    measure: str
    base: float
    parts: tuple[Pull, ...]

    def __str__(self) -> str:
        if self.cluster == self.runner_up:
            return f"Cluster {self.cluster}, the only one"
        lead = f"{rounded(self.margin)} in {self.measure}"
        lines = [f"Cluster {self.cluster}, ahead of cluster {self.runner_up} by {lead}"]
        for part in self.parts[:5]:
            value = rounded(part.value, 6) if isinstance(part.value, float) else part.value
            lines.append(inert(f"{part.amount:+10.4g}  {part.column} = {value or 'missing'}"))
        if rest := self.base + sum(part.amount for part in self.parts[5:]):
            lines.append(f"{rest:+10.4g}  all else")
        return "\n".join(lines)


def told_apart(*values: float) -> list[str]:
    """Round numbers, with as many digits as it takes to show how they differ.

    >>> told_apart(2007.1, 2008.03), told_apart(0.51234, 3)
    (['2007.1', '2008'], ['0.5123', '3'])
    """
    gap, size = max(values) - min(values), max(map(abs, values))
    digits = 2 + int(np.log10(size / gap)) if gap else 0
    texts = (rounded(value, min(15, max(4, digits))) for value in values)
    return [text.replace(",", "") if size < 10_000 else text for text in texts]  # years, too


def profiles_of(
    coordinates: list[Coordinate], sizes: Floats, means: Floats, overall: Floats, spreads: Floats
) -> Profiles:
    """``means`` is clusters × coordinates. Each column gives a cluster one trait at most."""
    effects = (means - overall) / np.where(spreads > 0, spreads, np.inf)
    is_level = np.array([level is not None for _, level in coordinates])
    # A category is told by the level that gains the most rows: rare ones gain many deviations.
    strengths = np.where(is_level, 2 * (means - overall), np.abs(effects))
    profiles = []
    for c, strength in enumerate(strengths):
        traits: dict[str, Trait] = {}
        for j in np.argsort(-strength.round(9), kind="stable"):
            if not strength[j] >= _LEAST_EFFECT or len(traits) == _MOST_TRAITS:
                break
            figures = float(means[c, j]), float(overall[j]), float(effects[c, j])
            column, level = coordinates[j]
            traits.setdefault(column, Trait(column, level, *figures))
        share = float(sizes[c] / sizes.sum())
        profiles.append(Profile(c, float(sizes[c]), share, tuple(traits.values())))
    return Profiles(tuple(profiles))


def pulls(features: tuple[Feature, ...], row: Floats, amounts: np.ndarray) -> tuple[Pull, ...]:
    """One part per feature, the largest first."""
    order = np.argsort(-np.abs(amounts), kind="stable")
    return tuple(
        Pull(features[j].name, features[j].decode(row[j]), float(amounts[j])) for j in order
    )
