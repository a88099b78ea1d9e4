"""Reinforcement learning whose results stay readable: a table, a policy, a few weights.

Read ``mdp`` and ``planning`` for a known process, and ``updates`` for Q-learning and Sarsa.
"""

from clearlearn.rl import checkers
from clearlearn.rl.chains import evaluate_policy
from clearlearn.rl.checkers import CheckersPlayer
from clearlearn.rl.learners import QLearning, Sarsa
from clearlearn.rl.logs import learn_from_log
from clearlearn.rl.maze import Maze
from clearlearn.rl.mdp import MDP
from clearlearn.rl.planning import policy_iteration, value_iteration

__all__ = [
    "MDP",
    "CheckersPlayer",
    "Maze",
    "QLearning",
    "Sarsa",
    "checkers",
    "evaluate_policy",
    "learn_from_log",
    "policy_iteration",
    "value_iteration",
]
