"""The Bellman backup, compiled: V(s) ← max over a of R(s, a) + discount · Σ P(s' | s, a) V(s')."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.rl.mdp import MDP, Rows

_BLOCK_ENTRIES = 250_000


class Backup:
    """After a ``sweep``, ``policy`` holds the best actions and ``change`` what they would add."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.is_dense = mdp, isinstance(mdp.transitions, np.ndarray)
        self.policy, self.change = np.zeros(mdp.n_states, np.int64), np.zeros(mdp.n_states)
        per_block = mdp.n_states * _BLOCK_ENTRIES // max(1, mdp.transitions.size)
        self.blocks = row_blocks(mdp.n_states, per_block)

    def sweep(self, values: Floats) -> None:
        """Back up all states at once."""
        mdp = self.mdp
        if self.is_dense:
            q = mdp.action_values(values) if values.any() else mdp.rewards
            self.policy, self.change = q.argmax(axis=1), q.max(axis=1) - values
            return
        rows = Rows.of(mdp.transitions)
        if not values.any():  # there is no need to read the chances of values that are all 0
            rows = rows._replace(starts=np.zeros_like(rows.starts))
        shared = *rows, mdp.rewards, mdp.discount, values, self.change
        parallel_map(lambda part: _sweep(*shared, self.policy, part.start, part.stop), self.blocks)

    def sweep_in_place(self, values: Floats) -> None:
        """Gauss-Seidel sweeps there and back, which carry news across many states at a time."""
        _there_and_back(*Rows.of(self.mdp.transitions), self.mdp.rewards, self.mdp.discount, values)


@kernel()
def _sweep(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    change: Floats,
    policy: Indices,
    first: int,
    stop: int,
) -> None:
    n_actions = rewards.shape[1]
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
            best = q if q > best else best
        change[state], policy[state] = best - values[state], choice


@kernel()
def _there_and_back(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
) -> None:
    n_states, n_actions = rewards.shape
    for turn in range(2 * n_states):
        state, best = np.uint32(min(turn, 2 * n_states - 1 - turn)), -np.inf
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
            if discount * stay > 1 - 1e-9:
                q += discount * stay * values[state]
            elif stay > 0:
                q /= 1 - discount * stay  # repeats the action until the state changes
            best = q if q > best else best
        values[state] = best
