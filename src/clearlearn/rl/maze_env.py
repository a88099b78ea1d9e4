"""A maze as a Gymnasium environment. This is the only module that imports Gymnasium."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium import Env, spaces
from gymnasium.envs.registration import EnvSpec

from clearlearn.core.errors import require

if TYPE_CHECKING:
    from clearlearn.rl.maze import Maze


class MazeEnv(Env):
    """Observations are cell numbers. Actions 0 to 3 are left, down, right and up."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(self, maze: "Maze", render_mode: str | None = None) -> None:
        require(render_mode in (None, "ansi"), "render_mode must be None or 'ansi'.")
        self.maze, self.render_mode, self.state = maze, render_mode, maze.start
        self.observation_space, self.action_space = (
            spaces.Discrete(maze.cells.size),
            spaces.Discrete(4),
        )
        self.spec = EnvSpec("clearlearn/Maze-v0", f"{__name__}:MazeEnv", kwargs={"maze": maze})
        following, chances = maze.outcomes(np.arange(maze.cells.size))
        self._following, self._rewards = following, maze.rewards(following)
        self._thresholds = chances.cumsum()[:2].tolist()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.maze.start
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        require(0 <= action < 4, "An action is 0 (left), 1 (down), 2 (right) or 3 (up).")
        chance = self.np_random.random()
        outcome = self.state, action, sum(chance >= threshold for threshold in self._thresholds)
        self.state = int(self._following[outcome])
        terminated = not self.maze.open.flat[self.state]
        return self.state, float(self._rewards[outcome]), terminated, False, {}

    def render(self) -> str | None:
        if self.render_mode is None:
            return None
        cells = self.maze.cells.copy()
        cells.flat[self.state] = "@"
        return "\n".join(map("".join, cells))
