"""Learning a maze, and judging the result exactly."""

import logging
import warnings
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import DataWarning, counted, require, suggestion
from clearlearn.core.text import Printable, rounded
from clearlearn.rl.chains import MarkovChain, evaluate_policy
from clearlearn.rl.learners import QLearning, Sarsa
from clearlearn.rl.maze import GOAL, MOVES, Maze
from clearlearn.rl.mdp import MDP
from clearlearn.rl.planning import value_iteration

METHODS = {"q-learning": "Q-learning", "sarsa": "Sarsa", "value-iteration": "Value iteration"}
ARROWS = "<v>^"

_MOST_LEARNT_CELLS = 2500
_FIRST_STEPS_PER_CELL, _MOST_STEPS = 2000, 100_000_000
_POLICY_TOLERANCE, _VALUE_TOLERANCE = 0.01, 0.05
_WIDEST_SPACED = 50
_REMEDY = "Give more steps, or use the method value-iteration."
_INSTEAD = "Value iteration gave this answer instead."


@dataclass(frozen=True, eq=False, repr=False)
class MazeSolution(Printable):
    """``policy`` and ``values`` have the maze's shape, with -1 and NaN where there is no choice.

    ``route`` is the policy's likeliest way to a goal, as (row, column) from 0. ``value``,
    ``goal_chance`` and ``mean_moves`` are exact for the policy, from the start.
    """

    maze: Maze
    method: str
    steps: int
    policy: Indices
    values: Floats
    route: tuple[tuple[int, int], ...]
    value: float
    best_value: float
    goal_chance: float
    mean_moves: float

    @property
    def moves(self) -> list[str]:
        names = {shift: name for name, shift in MOVES.items()}
        return [names[b[0] - a[0], b[1] - a[1]] for a, b in pairwise(self.route)]

    def to_dict(self) -> dict[str, Any]:
        def plain(number: float) -> float | None:
            return number if np.isfinite(number) else None

        exact = ("value", "best_value", "goal_chance", "mean_moves")
        return {
            "method": self.method,
            "steps": self.steps,
            "slip": self.maze.slip,
            "trap_cost": self.maze.trap_cost,
            **{name: plain(getattr(self, name)) for name in exact},
            "route": [list(cell) for cell in self.route],
            "moves": self.moves,
            "policy": list(map("".join, self._arrows())),
            "values": [list(map(plain, row)) for row in self.values.tolist()],
        }

    def __str__(self) -> str:
        gap = " " if self.maze.cells.shape[1] <= _WIDEST_SPACED else ""
        effort = f", {counted(self.steps, 'step')}" if self.steps else ""
        lines = [f"Policy ({METHODS[self.method]}{effort})", *map(gap.join, self._arrows()), ""]
        if self.route:
            walked = self.maze.cells.copy()
            for cell in self.route[1:-1]:
                walked[cell] = "*"
            legs = ", ".join(f"{len(list(run))} {name}" for name, run in groupby(self.moves))
            title = "Likeliest route" if self.maze.slip else "Route"
            lines += [f"{title}, {counted(len(self.moves), 'move')}: {legs}"]
            lines += [*map(gap.join, walked), ""]
        return "\n".join(lines + self._verdict())

    def _arrows(self) -> np.ndarray:
        return np.where(self.maze.open, np.array(list(ARROWS))[self.policy], self.maze.cells)

    def _verdict(self) -> list[str]:
        lines = [] if self.route else ["This policy never reaches a goal."]
        if self.maze.slip and self.route:
            lines.append(
                f"With slip {self.maze.slip:g} it reaches a goal {self.goal_chance:.1%} of the "
                f"time. An episode takes {rounded(self.mean_moves)} moves on average."
            )
        trap = f" and a trap {self.maze.trap_cost:,.0f}" if "X" in self.maze.cells else ""
        return [
            *lines,
            f"A move costs 1{trap}. From the start this policy costs {rounded(-self.value)}, "
            f"and the best possible costs {rounded(-self.best_value)}.",
        ]


def solve(maze: Maze, method: str | None, steps: int | None, seed: int) -> MazeSolution:
    """With neither a method nor steps, value iteration answers where Q-learning cannot."""
    if method is not None:
        hint = suggestion(str(method), list(METHODS))
        require(method in METHODS, f"No method is named {method!r}. {hint}")
    planned, free = method == "value-iteration", method is None and steps is None
    require(not planned or steps is None, "Value iteration takes no steps. Leave them out.")
    mdp = maze.to_mdp(start_anywhere=True)
    best = value_iteration(mdp, tol=1e-3)
    if not (planned or (free and maze.open.sum() > _MOST_LEARNT_CELLS)):
        learner = (Sarsa if method == "sarsa" else QLearning)(random_state=seed)
        taken, short = _train(learner, maze, mdp, best.values, steps)
        if short:
            cells = f"{short:,} of {maze.open.sum():,} cells"
            fault = f"After {counted(taken, 'step')}, the learnt way from {cells} is not the best."
            warnings.warn(f"{fault} {_INSTEAD if free else _REMEDY}", DataWarning, stacklevel=3)
        if not (short and free):
            learnt = method or "q-learning", taken, learner.policy_, learner.values_
            return _judged(maze, mdp, best.values, *learnt)
    return _judged(maze, mdp, best.values, "value-iteration", 0, best.policy, best.values)


def _judged(
    maze: Maze, mdp: MDP, best: Floats, method: str, taken: int, policy: Indices, values: Floats
) -> MazeSolution:
    chain = MarkovChain(mdp, policy)
    goals, steps = (cells.ravel().astype(float) for cells in (maze.cells == GOAL, maze.open))
    arrivals = chain.moves @ goals
    chance, moves = (float(chain.totals(gain)[maze.start]) for gain in (arrivals, steps))
    return MazeSolution(
        maze,
        method,
        taken,
        np.where(maze.open, policy.reshape(maze.open.shape), -1),
        np.where(maze.open, values.reshape(maze.open.shape), np.nan),
        _likeliest_route(maze, chain.moves),
        float(chain.values[maze.start]),
        float(best[maze.start]),
        min(chance, 1.0),
        moves,
    )


def _train(learner: Any, maze: Maze, mdp: MDP, best: Floats, steps: int | None) -> tuple[int, int]:
    """Returns the steps taken, and how many cells fall short. Episodes start anywhere.

    With no ``steps``, they double until every cell is near its best.
    """
    goal = _FIRST_STEPS_PER_CELL * int(maze.open.sum()) if steps is None else steps
    done, margin = 0, np.abs(best) if maze.slip else 1e-3
    while True:
        logging.getLogger("clearlearn").debug(f"Learning: {done:,} steps")
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            learner.partial_fit(mdp, goal - done)
        short = np.sum(evaluate_policy(mdp, learner.policy_) < best - _POLICY_TOLERANCE * margin)
        settled = (np.abs(learner.values_ - best) <= _VALUE_TOLERANCE * margin).all()
        if (settled and not short) or steps is not None or goal >= _MOST_STEPS:
            return int(goal), int(short)
        done, goal = goal, min(2 * goal, _MOST_STEPS)


def _likeliest_route(maze: Maze, moves: Any) -> tuple[tuple[int, int], ...]:
    surprise = csr_array(moves, copy=True)
    surprise.data = 1e-9 - np.log(surprise.data)
    totals, before = dijkstra(surprise, indices=maze.start, return_predecessors=True)
    totals[maze.cells.ravel() != GOAL] = np.inf
    route = [int(totals.argmin())] if np.isfinite(totals).any() else []
    while route and route[-1] != maze.start:
        route.append(int(before[route[-1]]))
    return tuple(divmod(state, maze.cells.shape[1]) for state in reversed(route))
