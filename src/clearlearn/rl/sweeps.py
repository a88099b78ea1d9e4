"""The Bellman backup, compiled: V(s) ← max over a of R(s, a) + discount · Σ P(s' | s, a) V(s')."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map
from clearlearn.core.kernel import kernel
from clearlearn.rl.mdp import MDP
from clearlearn.rl.transitions import Rows, blocks_of


class Backup:
    """After a ``sweep``, ``policy`` holds the best actions and ``change`` what they would add."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.blocks = mdp, blocks_of(mdp.n_states, mdp.transitions.size)
        self.policy, self.change = np.zeros(mdp.n_states, np.int64), np.zeros(mdp.n_states)

    def sweep(self, values: Floats) -> tuple[float, float]:
        """Back up all states at once. Returns the least and the greatest change."""
        mdp, blank = self.mdp, not (values[0] or values.any())  # zeros need no chances
        if mdp.is_dense:
            q = mdp.rewards if blank else mdp.action_values(values)
            self.policy, self.change = q.argmax(axis=1), q.max(axis=1) - values
            return mdp.widened([(self.change.min(), self.change.max())])
        rows = Rows.of(mdp.transitions)
        rows = rows._replace(starts=np.zeros_like(rows.starts)) if blank else rows
        shared = *rows, mdp.rewards, mdp.discount, values, self.change, self.policy
        return mdp.widened(parallel_map(lambda at: _sweep(*shared, at.start, at.stop), self.blocks))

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
) -> tuple[float, float]:
    n_actions, low, high = rewards.shape[1], np.inf, -np.inf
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
        step = best - values[state]
        change[state], policy[state] = step, choice
        low, high = step if step < low else low, step if step > high else high
    return low, high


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
