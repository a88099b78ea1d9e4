"""Matches against fixed opponents: the measure of what self-play has taught."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.text import Printable
from clearlearn.probability import Bernoulli
from clearlearn.rl.checkers.engine import N_FEATURES
from clearlearn.rl.checkers.game import SIDES, Game
from clearlearn.rl.checkers.training import OPENING_PLIES

# Weights and a depth of search. Depth 0 moves at random.
Strategy = tuple[Floats, int]

PIECE_COUNT = np.array([1.0, 1.5] + [0.0] * (N_FEATURES - 2))


@dataclass(frozen=True, repr=False)
class Match(Printable):
    """``score`` is the share of the points, with half for a draw."""

    opponent: str
    wins: int
    draws: int
    losses: int

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval, which draws make a little too wide."""
        low, high = Bernoulli.from_counts(self.wins + self.draws / 2, self.games).intervals[0]
        return float(low), float(high)

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"Against {self.opponent}: won {self.wins:,}, drew {self.draws:,}, lost "
            f"{self.losses:,}; {self.score:.1%} of the points "
            f"(95% interval {low:.1%} to {high:.1%})"
        )


def play_match(
    ours: Strategy, theirs: Strategy, games: int, random: np.random.Generator
) -> tuple[int, int, int]:
    """Wins, draws and losses. Each random opening is played twice, once with each colour."""
    openings, wins, draws = random.random((-(-games // 2), OPENING_PLIES)), 0, 0
    for number in range(games):
        game, side = Game(), number % 2
        for chance in openings[number // 2]:
            game.advance(int(chance * game.n_moves))
        while not game.result:
            weights, depth = ours if game.side == side else theirs
            game.advance(
                game.search(weights, depth, random) if depth else int(random.integers(game.n_moves))
            )
        wins, draws = wins + (game.result == SIDES[side]), draws + (game.result == "draw")
    return wins, draws, games - wins - draws
