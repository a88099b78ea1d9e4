"""A finite Markov decision process, checked once so that the kernels need not."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Floats, Mask
from clearlearn.core.errors import InputError, counted, require
from clearlearn.rl.parameters import share

_SUM_TOLERANCE = 1e-6  # probabilities that were stored as float32 are this far off
_MOST_ENTRIES = 2**31 - 1


class Rows(NamedTuple):
    """A CSR matrix for kernels. Unsigned indices spare them the test for a negative one."""

    starts: np.ndarray
    columns: np.ndarray
    chances: Floats

    @classmethod
    def of(cls, matrix: Any) -> Self:
        starts, columns = (
            part.astype(np.int32, copy=False).view(np.uint32)
            for part in (matrix.indptr, matrix.indices)
        )
        return cls(starts, columns, matrix.data)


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
        self.discount = share("discount", discount)
        self.rewards = _checked_rewards(rewards)
        self.n_states, self.n_actions = shape = self.rewards.shape
        self.ends = np.zeros(shape) if ends is None else _numbers("ends", ends).copy()
        fits = self.ends.shape == shape and (ends is None or (self.ends >= 0).all())
        require(fits, f"ends must hold a probability for each state and action: shape {shape}.")
        self.transitions = self._normalised(_matrix(transitions, *shape))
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
        return self.rewards + self.discount * (self.transitions @ values).reshape(
            self.rewards.shape
        )

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """A range of changes in value, with the end's: it is one more state, and never changes."""
        return (min(low, 0), max(high, 0)) if self.can_end else (low, high)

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

    def _normalised(self, matrix: Any) -> Any:
        """The matrix, with sums that are 1 to rounding: the error bounds rest on that."""
        is_sparse = sparse.issparse(matrix)
        if not (matrix.data if is_sparse else matrix).min(initial=0) >= 0:
            cells = sparse.coo_array(matrix)
            first = np.argmin(cells.data >= 0)
            place = self._place(cells.row[first])
            raise InputError(f"{place} has a probability of {cells.data[first]}. Give 0 to 1.")
        sums = matrix @ np.ones(self.n_states) + self.ends.ravel()
        forbidden = np.isneginf(self.rewards.ravel()) & (sums == 0)
        self.ends.ravel()[forbidden] = sums[forbidden] = 1
        worst = int(np.abs(sums - 1).argmax())
        gap = abs(sums[worst] - 1)
        require(
            gap <= _SUM_TOLERANCE,
            f"{self._place(worst)} has probabilities that sum to {sums[worst]:.9g}, not 1. "
            "To end an episode, lead to an absorbing state or give ends=.",
        )
        if gap > 1e-14:
            self.ends /= sums.reshape(self.ends.shape)
            if is_sparse:
                matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
            else:
                matrix = matrix / sums[:, None]
        return matrix

    def _place(self, row: int) -> str:
        state, action = divmod(int(row), self.n_actions)
        return f"Row {row} of transitions (state {state}, action {action})"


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


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None


def _checked_rewards(values: Any) -> Floats:
    rewards = _numbers("rewards", values.toarray() if sparse.issparse(values) else values).copy()
    shaped = rewards.ndim == 2 and rewards.size
    require(shaped, f"rewards must be states × actions, not of shape {rewards.shape}.")
    if not np.isfinite(rewards).all():
        for state, action in np.argwhere(~(rewards < np.inf))[:1]:
            place, value = f"state {state}, action {action}", rewards[state, action]
            raise InputError(f"The reward of {place} is {value}. Give a number, or -inf to forbid.")
        for state in np.flatnonzero(np.isneginf(rewards).all(axis=1))[:1]:
            raise InputError(f"Every reward of state {state} is -inf. Allow at least one action.")
    return rewards


def _matrix(values: Any, n_states: int, n_actions: int) -> Any:
    """A private sparse copy for the kernels, unless the matrix is so full that BLAS is faster."""
    matrix = values if sparse.issparse(values) else _numbers("transitions", values)
    shape = n_states * n_actions, n_states
    require(
        matrix.shape == shape,
        f"transitions has shape {matrix.shape}, but {counted(n_states, 'state')} and "
        f"{counted(n_actions, 'action')} need {shape}, with row s * n_actions + a.",
    )
    require(matrix.size <= _MOST_ENTRIES, f"transitions has over {_MOST_ENTRIES:,} entries.")
    if not sparse.issparse(matrix) and (matrix[:: 1 + shape[0] // 97] != 0).mean() > 0.25:
        return matrix
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"transitions is not a valid sparse matrix: {error}.") from None
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


def _distribution(start: Any, n_states: int) -> Floats:
    chances = _numbers("start", start)
    if chances.ndim == 0:
        chances = 1.0 * (np.arange(n_states) == chances)
    fits = chances.shape == (n_states,) and chances.min() >= 0
    require(
        fits and abs(chances.sum() - 1) <= _SUM_TOLERANCE,
        f"start must be a state from 0 to {n_states - 1}, or a probability for each state.",
    )
    return chances / chances.sum()
