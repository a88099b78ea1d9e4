"""A finite Markov decision process."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.parameters import number
from clearlearn.rl.transitions import SUM_TOLERANCE, as_floats, checked_transitions

_LARGEST = 1e150  # of rewards, so that their sums stay finite


class MDP:
    """States, actions, their chances and their rewards.

    ``transitions`` is (states · actions) × states, dense or sparse, with state ``s`` and action
    ``a`` in row ``s * n_actions + a``. ``rewards`` is states × actions; -inf forbids an action.
    ``ends`` (states × actions) is the chance that the episode ends, and makes up each row's sum
    to 1. ``start`` is a state or a distribution; the default is any state that is not terminal.

    >>> MDP([[1, 0], [0, 1], [0, 1], [0, 1]], [[0, 5], [0, 0]], discount=0.9)
    MDP(2 states, 2 actions, discount 0.9)
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        discount: float,
        *,
        ends: Any = None,
        start: Any = None,
    ) -> None:
        self.discount = number("discount", discount, 0, 1)
        self.rewards = _checked_rewards(rewards)
        self.n_states, self.n_actions = shape = self.rewards.shape
        ends = np.zeros(shape) if ends is None else as_floats("ends", ends).copy()
        fits = ends.shape == shape and ends.min() >= 0
        require(fits, f"ends must hold a probability for each state and action: shape {shape}.")
        forbidden = self.rewards == -np.inf
        self.transitions, self.ends = checked_transitions(transitions, ends, forbidden)
        self.is_dense = isinstance(self.transitions, np.ndarray)
        self._start = None if start is None else _distribution(start, self.n_states)

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float = 0.99) -> Self:
        """The process in the table ``P`` of a toy-text environment, with no time limit."""
        inner = getattr(env, "unwrapped", env)
        remedy = "Fit QLearning on the environment itself."
        require(hasattr(inner, "P"), f"{type(inner).__name__} has no table P. {remedy}")
        fickle = getattr(inner, "fickle_passenger", False)
        require(not fickle, f"Taxi's table P leaves out the fickle passenger. {remedy}")
        shape = len(inner.P), len(inner.P[0])
        outcomes = [
            (row, *outcome)
            for row, (state, action) in enumerate(np.ndindex(shape))
            for outcome in inner.P[state][action]
        ]
        start = getattr(inner, "initial_state_distrib", None)
        return cls(discount=discount, start=start, **tables(shape, *np.array(outcomes, float).T))

    def __repr__(self) -> str:
        sizes = f"{counted(self.n_states, 'state')}, {counted(self.n_actions, 'action')}"
        return f"MDP({sizes}, discount {self.discount:g})"

    def action_values(self, values: Floats) -> Floats:
        """Q(s, a) = R(s, a) + discount · Σ P(s' | s, a) V(s')."""
        expected = (self.transitions @ values).reshape(self.rewards.shape)
        return self.rewards + self.discount * expected

    def rows_of(self, policy: Indices) -> Indices:
        """The rows of ``transitions`` that a policy follows."""
        return np.arange(self.n_states) * self.n_actions + policy

    def widened(self, ranges: Iterable[tuple[float, float]]) -> tuple[float, float]:
        """The range of some changes in value. The end is one more state, which never changes."""
        lows, highs = zip(*ranges, *[(0.0, 0.0)] * self.can_end, strict=True)
        return min(lows), max(highs)

    @cached_property
    def can_end(self) -> bool:
        return bool(self.ends[np.isfinite(self.rewards)].any()) if self.ends.any() else False

    @cached_property
    def sparse(self) -> Any:
        return sparse.csr_array(self.transitions)

    @cached_property
    def terminal(self) -> Mask:
        """The states where nothing more can happen: no action pays, and none leads elsewhere."""
        rows, columns = self.sparse.nonzero()
        quiet = ((self.rewards == 0) | np.isneginf(self.rewards)).all(axis=1)
        leaving = (rows // self.n_actions != columns) & np.isfinite(self.rewards.ravel()[rows])
        quiet[rows[leaving] // self.n_actions] = False
        return quiet

    @property
    def start(self) -> Floats:
        """The chance that an episode starts in each state."""
        if self._start is not None:
            return self._start
        live = ~self.terminal | self.terminal.all()
        return live / live.sum()


def require_mdp(given: Any) -> None:
    remedy = "Use MDP.from_gymnasium(env) or maze.to_mdp()."
    require(isinstance(given, MDP), f"Give an MDP, not a {type(given).__name__}. {remedy}")


def tables(
    shape: tuple[int, int], rows: Any, chances: Any, following: Any, rewards: Any, done: Any
) -> dict[str, Any]:
    """An MDP's ``transitions``, ``rewards`` and ``ends``, from the outcomes of each of its rows."""
    rows, goes_on, size = rows.astype(np.int64), done == 0, shape[0] * shape[1]
    cells = chances[goes_on], (rows[goes_on], following[goes_on].astype(np.int64))
    return {
        "transitions": sparse.csr_array(cells, shape=(size, shape[0])),
        "rewards": np.bincount(rows, chances * rewards, size).reshape(shape),
        "ends": np.bincount(rows, chances * ~goes_on, size).reshape(shape),
    }


def _checked_rewards(values: Any) -> Floats:
    rewards = as_floats("rewards", values.toarray() if sparse.issparse(values) else values).copy()
    shaped = rewards.ndim == 2 and rewards.size
    require(shaped, f"rewards must be states × actions, not of shape {rewards.shape}.")
    if not -_LARGEST < rewards.min() <= rewards.max() < _LARGEST:
        forbidden = rewards == -np.inf
        for state, action in np.argwhere(~(forbidden | (np.abs(rewards) < _LARGEST)))[:1]:
            raise InputError(
                f"The reward of state {state}, action {action} is {rewards[state, action]}. "
                f"Give a number within ±{_LARGEST:g}, or -inf to forbid."
            )
        for state in np.flatnonzero(forbidden.all(axis=1))[:1]:
            raise InputError(f"Every reward of state {state} is -inf. Allow at least one action.")
    return rewards


def _distribution(start: Any, n_states: int) -> Floats:
    chances = as_floats("start", start)
    if chances.ndim == 0:
        chances = 1.0 * (np.arange(n_states) == chances)
    fits = chances.shape == (n_states,) and chances.min() >= 0
    require(
        fits and abs(chances.sum() - 1) <= SUM_TOLERANCE,
        f"start must be a state from 0 to {n_states - 1}, or a probability for each state.",
    )
    return chances / chances.sum()
