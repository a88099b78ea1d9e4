"""English draughts, learnt by self-play. Read ``training`` first; ``engine`` is the fast board."""

from clearlearn.rl.checkers.game import Game, perft
from clearlearn.rl.checkers.player import CheckersPlayer

__all__ = ["CheckersPlayer", "Game", "perft"]
