"""What a checkers player keeps: one weight for each named feature of a position."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted, require
from clearlearn.core.text import Printable, aligned
from clearlearn.rl.checkers.engine import FEATURES


@dataclass(frozen=True)
class Weight:
    feature: str
    meaning: str
    weight: float
    in_men: float | None  # None until a man is worth something


@dataclass(frozen=True, repr=False)
class Weights(Printable):
    games: int
    weights: tuple[Weight, ...]

    def __str__(self) -> str:
        rows = [
            (
                w.feature,
                w.meaning,
                f"{w.weight:+.3f}",
                "" if w.in_men is None else f"{w.in_men:+.2f}",
            )
            for w in self.weights
        ]
        return "\n".join(
            [
                f"Learnt from {counted(self.games, 'game')} of self-play. "
                "Expected result = tanh(Σ weight × (own − other)).",
                *aligned([("feature", "counts", "weight", "in men"), *rows], left=2),
            ]
        )


@dataclass(frozen=True, eq=False)
class CheckersModel:
    features: tuple[str, ...]
    weights: Floats
    curvature: Floats  # features × features: sets the size of the next step of learning
    games: int

    def explain(self) -> Weights:
        weights = self.weights.tolist()
        man = weights[0]
        return Weights(
            self.games,
            tuple(
                Weight(name, FEATURES[name], weight, weight / man if man > 0 else None)
                for name, weight in zip(self.features, weights, strict=True)
            ),
        )

    def check(self) -> None:
        require(self.features == tuple(FEATURES), "its features are unknown")
        sound = self.weights.shape == (len(FEATURES),) and (np.abs(self.weights) < 1e3).all()
        require(sound and self.games >= 0, "its weights are malformed")
        square = (
            self.curvature.shape == 2 * self.weights.shape and np.isfinite(self.curvature).all()
        )
        require(square and np.linalg.eigvalsh(self.curvature)[0] > -1, "its curvature is malformed")
