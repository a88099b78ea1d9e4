"""A checkers player that teaches itself."""

import logging
import time
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from clearlearn.core.errors import counted, require
from clearlearn.core.parameters import generator, whole
from clearlearn.rl.agent import Agent
from clearlearn.rl.checkers import engine
from clearlearn.rl.checkers.game import Game
from clearlearn.rl.checkers.matches import PIECE_COUNT, Match, play_match
from clearlearn.rl.checkers.model import CheckersModel
from clearlearn.rl.checkers.training import learn_from_a_game

GAMES = 1500
_MOST_DEPTH = 12
_LEARNING, _TESTING, _PLAYING = range(3)


@dataclass(eq=False)
class CheckersPlayer(Agent[CheckersModel]):
    """Looks ``depth`` moves ahead, counting both sides', and judges by learnt weights."""

    depth: int = 4
    random_state: int | None = None

    def fit(self, games: int = GAMES, seconds: float | None = None) -> Self:
        """Play itself from zero weights, for so many games or until the time is up."""
        size = engine.N_FEATURES
        blank = CheckersModel(tuple(engine.FEATURES), np.zeros(size), np.zeros((size, size)), 0)
        self.model_ = self._trained(blank, games, seconds)
        return self

    def partial_fit(self, games: int = GAMES, seconds: float | None = None) -> Self:
        """Go on from the present weights."""
        if not hasattr(self, "model_"):
            return self.fit(games, seconds)
        self.model_ = self._trained(self.model_, games, seconds)
        return self

    @property
    def weights_(self) -> dict[str, float]:
        return dict(zip(self._fitted.features, self._fitted.weights.tolist(), strict=True))

    def choose(self, game: Game, depth: int | None = None) -> str:
        """The move that it would make."""
        require(not game.result, "The game is over.")
        random = generator(self.random_state, _PLAYING, *game.position)
        return game.notation(game.search(self._fitted.weights, self._depth(depth), random))

    def evaluate(
        self, opponent: Any = "pieces", games: int = 400, seed: int | None = None
    ) -> Match:
        """Play "random" moves, a "pieces" counter that searches as deep, or another player."""
        if isinstance(opponent, CheckersPlayer):
            name, theirs = "another player", (opponent._fitted.weights, opponent._depth())
        else:
            known = opponent in ("random", "pieces")
            require(known, f"opponent must be 'random', 'pieces' or a player, not {opponent!r}.")
            depth = self._depth() if opponent == "pieces" else 0
            name = f"a piece counter at depth {depth}" if depth else "random moves"
            theirs = PIECE_COUNT, depth
        ours, random = (self._fitted.weights, self._depth()), generator(seed, _TESTING)
        return Match(name, *play_match(ours, theirs, whole("games", games, 1, 10**7), random))

    def _depth(self, depth: int | None = None) -> int:
        return whole("depth", self.depth if depth is None else depth, 1, _MOST_DEPTH)

    def _trained(self, model: CheckersModel, games: int, seconds: float | None) -> CheckersModel:
        valid = seconds is None or (isinstance(seconds, Real) and seconds > 0)
        require(valid, f"seconds must be above 0, not {seconds!r}.")
        depth, deadline = self._depth(), time.monotonic() + (seconds or np.inf)
        goal = model.games + whole("games", games, 0)
        while model.games < goal and time.monotonic() < deadline:
            random = generator(self.random_state, _LEARNING, model.games)
            model = learn_from_a_game(model, depth, random)
            logging.getLogger("clearlearn").debug(f"Self-play: {counted(model.games, 'game')}")
        return model
