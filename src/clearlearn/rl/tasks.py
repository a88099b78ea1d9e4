"""The two sources of experience: an MDP, simulated by a kernel, and a Gymnasium environment."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.rl import spaces, updates
from clearlearn.rl.mdp import MDP
from clearlearn.rl.model import ActionValues, Axis, state_of
from clearlearn.rl.transitions import Rows
from clearlearn.rl.updates import END, Learner

Stretch = tuple[int, int, float]  # episodes finished, those of them cut short, their total return

_MEMORY, _REPLAYS = 2**20, 16


def task_of(source: Any) -> "Simulated | Played":
    source = source.to_mdp() if hasattr(source, "to_mdp") else source
    if isinstance(source, MDP):
        return Simulated(source)
    is_env = all(hasattr(source, name) for name in ("step", "reset", "observation_space"))
    require(is_env, f"Give an MDP, a Maze or a Gymnasium environment, not {source!r:.60}.")
    return Played(source)


def episode_limit(n_states: int, discount: float) -> int:
    """Long enough to cross every state ten times, or for the discount to leave nothing."""
    return max(1000, 10 * (n_states if discount == 1 else min(n_states, int(1 / (1 - discount)))))


@dataclass
class Simulated:
    mdp: MDP

    @property
    def discount(self) -> float:
        return self.mdp.discount

    @property
    def default_steps(self) -> int:
        return min(max(5_000_000, 2000 * self.mdp.rewards.size), 200_000_000)

    def blank(self, bins: Any, random: np.random.Generator) -> tuple[tuple[Axis, ...], int, Floats]:
        """The axes, the first action and the first table."""
        return (Axis(self.mdp.n_states),), 0, np.where(np.isfinite(self.mdp.rewards), 0, -np.inf)

    def suits(self, model: ActionValues) -> bool:
        return np.array_equal(np.isfinite(model.q), np.isfinite(self.mdp.rewards))

    def begin(self, model: ActionValues, random: np.random.Generator) -> None:
        mdp = self.mdp
        rows = Rows.of(sparse.vstack([mdp.sparse, sparse.csr_array(mdp.start[None])], "csr"))
        updates.accumulate(rows.starts, rows.chances)
        rows.chances[-1] = 1
        limit = episode_limit(mdp.n_states, model.discount)
        self.world = updates.Simulator(rows, mdp.rewards, mdp.terminal, limit)
        self.episode = np.zeros(4)

    def learn(self, learner: Learner, steps: int) -> Stretch:
        return updates.simulate(learner, self.world, self.episode, steps)

    def returns(self, model: ActionValues, learner: Learner, episodes: int) -> tuple[Floats, int]:
        """Each greedy episode's plain and discounted return, and how many were cut short."""
        returns, policy = np.zeros((episodes, 2)), model.q.argmax(axis=1)
        cut = updates.roll_out(self.world, policy, model.discount, learner.random, returns)
        return returns, cut


@dataclass
class Played:
    env: Any
    discount = 0.99
    default_steps = 500_000

    def blank(self, bins: Any, random: np.random.Generator) -> tuple[tuple[Axis, ...], int, Floats]:
        first, count = spaces.actions_of(self.env)
        axes = spaces.axes_of(self.env, bins, random)
        return axes, first, np.zeros((math.prod(axis.size for axis in axes), count))

    def suits(self, model: ActionValues) -> bool:
        same_actions = spaces.actions_of(self.env) == (model.first_action, model.q.shape[1])
        return same_actions and spaces.same_space(self.env, model.axes)

    def begin(self, model: ActionValues, random: np.random.Generator) -> None:
        self.axes, self.first_action = model.axes, model.first_action
        stated = getattr(getattr(self.env, "spec", None), "max_episode_steps", None)
        self.limit = stated or episode_limit(len(model.q), model.discount)
        self.memory, self.count = np.empty((_MEMORY, 4)), 0
        self.env.reset(seed=int(random.integers(2**31)))
        self.length = 0

    def learn(self, learner: Learner, steps: int) -> Stretch:
        """A step of an environment is dear, so each is also replayed from memory."""
        finished, cut, total = 0, 0, 0.0
        for _ in range(steps):
            if self.length == 0:
                self._reset()
                self.action = updates.first_action(learner, self.state)
            state = self.state
            reward, over = self._step(self.action)
            self.memory[self.count % _MEMORY] = state, self.action, reward, self.state
            self.count += 1
            self.action = updates.observe(learner, self.memory, self.count, _REPLAYS)
            if over:
                finished, cut, total = finished + 1, cut + (self.state != END), total + self.earned
        return finished, cut, total

    def returns(self, model: ActionValues, learner: Learner, episodes: int) -> tuple[Floats, int]:
        returns, cut, policy = np.zeros((episodes, 2)), 0, model.q.argmax(axis=1).tolist()
        for episode in range(episodes):
            self._reset()
            discounted, weight, over = 0.0, 1.0, False
            while not over:
                reward, over = self._step(policy[self.state])
                discounted, weight = discounted + weight * reward, weight * model.discount
            returns[episode] = self.earned, discounted
            cut += self.state != END
        return returns, cut

    def _reset(self) -> None:
        self.state, self.earned = state_of(self.axes, self.env.reset()[0]), 0.0

    def _step(self, action: int) -> tuple[float, bool]:
        observation, reward, terminated, truncated, _ = self.env.step(self.first_action + action)
        if not math.isfinite(reward):
            raise InputError(f"The environment gave a reward of {reward}. Rewards must be finite.")
        self.state = END if terminated else state_of(self.axes, observation)
        over = terminated or truncated or self.length + 1 == self.limit
        self.length, self.earned = 0 if over else self.length + 1, self.earned + float(reward)
        return float(reward), over
