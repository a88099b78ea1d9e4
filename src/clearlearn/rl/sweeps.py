"""The Bellman backup, compiled: V(s) ← max over a of R(s, a) + discount · Σ P(s' | s, a) V(s').

A fixed policy is a process with one action, so the same kernels evaluate it.
"""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.rl.mdp import Rows

_BLOCK_ENTRIES = 250_000


class Backup:
    """The backup of one process. ``policy`` holds the best actions of the latest sweep."""

    def __init__(self, transitions: Any, rewards: Floats, discount: float) -> None:
        self.transitions, self.rewards, self.discount = transitions, rewards, discount
        self.rows = None if isinstance(transitions, np.ndarray) else Rows.of(transitions)
        self.policy = np.zeros(len(rewards), np.int64)
        self.blocks = row_blocks(
            len(rewards), len(rewards) * _BLOCK_ENTRIES // max(1, transitions.size)
        )

    def of_policy(self) -> "Backup":
        chosen = np.arange(len(self.policy)) * self.rewards.shape[1] + self.policy
        return Backup(self.transitions[chosen], self.rewards.ravel()[chosen, None], self.discount)

    def sweep(self, values: Floats) -> tuple[Floats, float, float]:
        """New values for all states at once, with the least and the greatest change."""
        if self.rows is None:
            q = self.rewards + self.discount * (self.transitions @ values).reshape(len(values), -1)
            self.policy, new = q.argmax(axis=1), q.max(axis=1)
            return new, (new - values).min(), (new - values).max()
        new = np.empty_like(values)
        shared = *self.rows, self.rewards, self.discount, values, new, self.policy
        changes = parallel_map(lambda part: _sweep(*shared, part.start, part.stop), self.blocks)
        return new, min(low for low, _ in changes), max(high for _, high in changes)

    def sweep_in_place(self, values: Floats, times: int) -> None:
        """Gauss-Seidel sweeps there and back, which carry news across many states at a time."""
        assert self.rows is not None
        for _ in range(times):
            _there_and_back(*self.rows, self.rewards, self.discount, values, self.policy)


@kernel()
def _sweep(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    new: Floats,
    policy: Indices,
    first: int,
    stop: int,
) -> tuple[float, float]:
    low, high, n_actions = np.inf, -np.inf, rewards.shape[1]
    entry, one = np.uint64(starts[first * n_actions]), np.uint64(1)
    for state in range(max(first, 0), stop):
        best, choice = -np.inf, 0
        for action in range(n_actions):
            expected, end = 0.0, starts[np.uint64(state * n_actions + action + 1)]
            while entry < end:
                expected += chances[entry] * values[columns[entry]]
                entry += one
            q = rewards[state, action] + discount * expected
            choice = action if q > best else choice
            best = max(best, q)
        new[state], policy[state] = best, choice
        low, high = min(low, best - values[state]), max(high, best - values[state])
    return low, high


@kernel()
def _there_and_back(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    policy: Indices,
) -> None:
    n_states, n_actions = rewards.shape
    for turn in range(2 * n_states):
        state = np.uint32(min(turn, 2 * n_states - 1 - turn))
        best, choice = -np.inf, 0
        for action in range(n_actions):
            row = np.uint64(np.int64(state) * n_actions + action)
            expected, stay = 0.0, 0.0
            entry, end = np.uint64(starts[row]), starts[row + np.uint64(1)]
            while entry < end:
                if columns[entry] == state:
                    stay += chances[entry]
                else:
                    expected += chances[entry] * values[columns[entry]]
                entry += np.uint64(1)
            q = rewards[state, action] + discount * expected
            if stay > 0:  # repeat the action until the state changes, all in one step
                q = q / (1 - discount * stay) if discount * stay < 1 - 1e-12 else -np.inf
            choice = action if q > best else choice
            best = max(best, q)
        if best > -np.inf:
            values[state], policy[state] = best, choice
