"""Learning an evaluation from self-play, by temporal differences.

The value of a position is tanh(weights · features): the result that the side to move expects, from
-1 to 1. After each game, TD(λ) moves each value towards a blend of those that followed it.
"""

from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.rl.checkers import engine
from clearlearn.rl.checkers.game import SIDES, Game
from clearlearn.rl.checkers.model import CheckersModel

OPENING_PLIES = 4
_LAMBDA = 0.85
_EXPLORATION = 0.03
_DAMPING = 100.0
_FORGETTING = 4  # the sums cover about the last quarter of the games, since play keeps changing


def learn_from_a_game(
    model: CheckersModel, depth: int, random: np.random.Generator
) -> CheckersModel:
    """The model after one more game against itself."""
    features, result = _self_play(model.weights, depth, random)
    values = np.tanh(features @ model.weights)
    errors = lambda_errors(values, result, _LAMBDA)
    slopes = features * (1 - values**2)[:, None]
    # Features overlap and differ in scale, so the step is Gauss-Newton's, not the plain gradient.
    curvature = model.curvature * (1 - _FORGETTING / (model.games + 20)) + slopes.T @ slopes
    step = np.linalg.solve(curvature + _DAMPING * np.eye(len(curvature)), errors @ slopes)
    return replace(model, weights=model.weights + step, curvature=curvature, games=model.games + 1)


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
