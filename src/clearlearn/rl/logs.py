"""Learning from a log: count what followed each state and action, then solve that process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import counted, quoted, require
from clearlearn.core.parameters import whole
from clearlearn.core.text import Printable, aligned, rounded
from clearlearn.rl.episodes import NoFiniteAnswer
from clearlearn.rl.log_columns import Log, read_log
from clearlearn.rl.mdp import MDP, tables
from clearlearn.rl.planning import Solution, policy_iteration
from clearlearn.rl.spaces import MOST_VALUES

_SHOWN = 40


@dataclass(frozen=True)
class LoggedChoice:
    """``doubt`` says why the log is too thin to settle this choice, and is None if it is not."""

    state: Any
    action: Any
    value: float
    rows: int
    doubt: str | None


@dataclass(frozen=True, eq=False, repr=False)
class LogSolution(Printable):
    """``mdp`` and ``counts`` are indexed by position in ``states`` and ``actions``."""

    states: tuple[Any, ...]
    actions: tuple[Any, ...]
    counts: Indices
    mdp: MDP
    choices: tuple[LoggedChoice, ...]

    @property
    def policy(self) -> dict[Any, Any]:
        return {choice.state: choice.action for choice in self.choices}

    @property
    def values(self) -> dict[Any, float]:
        return {choice.state: choice.value for choice in self.choices}

    @property
    def doubtful(self) -> tuple[LoggedChoice, ...]:
        return tuple(choice for choice in self.choices if choice.doubt)

    def __str__(self) -> str:
        shown = sorted(self.choices, key=lambda choice: not choice.doubt)[:_SHOWN]
        rows = [(c.state, c.action, c.doubt or "", rounded(c.value), f"{c.rows:,}") for c in shown]
        hidden = len(self.choices) - len(shown)
        return "\n".join(
            [
                f"From {counted(self.counts.sum(), 'row')}, at discount {self.mdp.discount:g}. "
                f"Too few rows for {len(self.doubtful):,} of "
                f"{counted(len(self.choices), 'choice')}.",
                *aligned([("state", "action", "doubt", "value", "rows"), *rows], left=3),
                *[f"and {counted(hidden, 'more state')}"] * (hidden > 0),
            ]
        )


def learn_from_log(
    table: Any,
    discount: float = 0.99,
    *,
    min_rows: int = 10,
    columns: Mapping[str, str] | None = None,
) -> LogSolution:
    """The best policy among the logged actions, and which of its choices rest on too few rows.

    The frame has the columns state, action, reward, next_state and done; ``columns`` maps those
    names to others. A row that is not done goes on, even if its episode was cut short there.
    """
    log, min_rows = read_log(table, columns or {}), whole("min_rows", min_rows)
    shape = len(log.states), len(log.actions)
    size = f"{counted(shape[0], 'state')} and {counted(shape[1], 'action')}"
    require(shape[0] * shape[1] <= MOST_VALUES, f"The log has {size}, too many. Bin or group them.")
    counts = np.bincount(log.pair, minlength=shape[0] * shape[1])
    process = tables(shape, log.pair, 1 / counts[log.pair], log.following, log.reward, log.done)
    counts = counts.reshape(shape)
    mdp, solution = _solved(log, process, counts, discount)
    doubts = _doubts(log, mdp, solution, counts, min_rows)
    choices = tuple(
        LoggedChoice(log.states[s], log.actions[a], value, int(counts[s, a]), doubts.get(s))
        for s, (a, value) in enumerate(zip(solution.policy, solution.values.tolist(), strict=True))
        if counts[s, a]
    )
    return LogSolution(log.states, log.actions, counts, mdp, choices)


def _solved(
    log: Log, process: dict[str, Any], counts: Indices, discount: float
) -> tuple[MDP, Solution]:
    """A state with no rows of its own is worth the least of any, so that it draws no policy in."""
    unknown = ~counts.any(axis=1)
    process["rewards"][counts == 0] = -np.inf
    process["rewards"][unknown, 0], process["ends"][unknown, 0] = 0, 1
    mdp = MDP(discount=discount, **process)
    try:
        solution = policy_iteration(mdp)
    except NoFiniteAnswer as error:
        raise NoFiniteAnswer(log.states[error.args[0]], error.args[1]) from None
    if unknown.any() and solution.values.min() < 0:
        mdp.rewards[unknown, 0] = solution.values.min()
        solution = policy_iteration(mdp)
    return mdp, solution


def _doubts(log: Log, mdp: MDP, solution: Solution, counts: Indices, least: int) -> dict[int, str]:
    """The first reason to doubt each state's choice."""
    states, policy, q = np.arange(mdp.n_states), solution.policy, mdp.action_values(solution.values)
    variances = _variances(log, mdp.discount, solution.values, q, counts)
    noise = np.sqrt(variances + variances[states, policy, None])
    close = solution.values[:, None] - q < 2 * noise - 10 * solution.error_bound
    close[states, policy] = False
    blind = (mdp.transitions @ (1.0 * ~counts.any(axis=1))).reshape(q.shape)[states, policy] > 0
    thin, doubts = counts < least, {}
    for state in np.flatnonzero(thin.any(axis=1) | blind | close.any(axis=1)).tolist():
        if thin[state, policy[state]]:
            doubts[state] = f"rests on {counted(counts[state, policy[state]], 'row')}"
        elif blind[state]:
            doubts[state] = "may lead to a state with no rows"
        else:
            rare = thin[state].any()
            rivals = quoted(
                (log.actions[a] for a in np.flatnonzero((thin if rare else close)[state])), 3
            )
            doubts[state] = f"under {least} rows for {rivals}" if rare else f"too close to {rivals}"
    return doubts


def _variances(log: Log, discount: float, values: Floats, q: Floats, counts: Indices) -> Floats:
    """The squared standard error of each action's value, were the next states' values known."""
    targets = log.reward + discount * np.where(log.done, 0, values[log.following])
    squares = np.bincount(log.pair, (targets - q.ravel()[log.pair]) ** 2, q.size)
    return squares.reshape(q.shape) / np.maximum(counts * (counts - 1), 1)
