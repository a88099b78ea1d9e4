"""Learning an evaluation from self-play, by temporal differences.

The value of a position is tanh(weights · features): the result that the side to move expects, from
-1 to 1. After each game, TD(λ) moves each value towards a blend of those that followed it.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.rl.checkers import engine
from clearlearn.rl.checkers.game import SIDES, Game

OPENING_PLIES = 4
_LAMBDA = 0.85
_EXPLORATION = 0.03
_FIRST_RATE, _HALVING_GAMES = 0.3, 300


def learn_from_a_game(
    weights: Floats, games: int, depth: int, random: np.random.Generator
) -> Floats:
    """The weights after one more game against itself."""
    features, result = _self_play(weights, depth, random)
    values = np.tanh(features @ weights)
    errors = lambda_errors(values, result, _LAMBDA)
    slopes = features * (1 - values**2)[:, None]
    rate = _FIRST_RATE / (1 + games / _HALVING_GAMES)
    # Dividing by the slopes' size keeps a long or lopsided game from overshooting.
    return weights + rate * (errors @ slopes) / (10 + (slopes**2).sum(axis=0).mean() * 4)


def lambda_errors(values: Floats, result: float, decay: float) -> Floats:
    """Each value's λ-return less itself: the later temporal differences, fading by ``decay``."""
    errors = np.diff(values, append=result).tolist()
    for step in reversed(range(len(errors) - 1)):
        errors[step] += decay * errors[step + 1]
    return np.array(errors)


def _self_play(weights: Floats, depth: int, random: np.random.Generator) -> tuple[Floats, float]:
    """The features of a game's quiet positions, and its result, all from Black's side."""
    game, rows, plies = Game(), [], 0
    while not game.result:
        features = np.empty(engine.N_FEATURES)
        if engine.describe(*game.position, features):
            rows.append(-features if game.side else features)
        exploring = plies < OPENING_PLIES or random.random() < _EXPLORATION
        game.advance(
            int(random.integers(game.n_moves)) if exploring else game.search(weights, depth, random)
        )
        plies += 1
    return np.array(rows), float(game.result == SIDES[0]) - float(game.result == SIDES[1])
