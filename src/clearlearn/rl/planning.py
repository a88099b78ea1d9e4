"""Value iteration and policy iteration: the best policy of a known process.

Both rest on MacQueen's bounds. If one backup changes every value by between ``low`` and ``high``,
then the optimal values, and those of the greedy policy, exceed the new values by between
``low`` and ``high`` times discount / (1 - discount).
"""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import DataWarning, counted, require
from clearlearn.core.text import Printable, aligned, rounded
from clearlearn.rl.chains import expected_steps, policy_totals
from clearlearn.rl.episodes import NoFiniteAnswer, finishing_policy
from clearlearn.rl.mdp import MDP
from clearlearn.rl.sweeps import Backup

_ROUNDING = 4 * np.finfo(float).eps
_MOST_BACKUPS, _MOST_POLICY_SWEEPS = 100, 40
_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Printable):
    """No value is further than ``error_bound`` from the optimum."""

    values: Floats
    policy: Indices
    error_bound: float
    iterations: int

    def __str__(self) -> str:
        shown = range(min(len(self.values), _SHOWN))
        rows = [(str(s), str(self.policy[s]), rounded(self.values[s])) for s in shown]
        hidden = len(self.values) - _SHOWN
        return "\n".join(
            [
                f"Optimal to within {self.error_bound:.1g}, "
                f"after {counted(self.iterations, 'iteration')}",
                *aligned([("state", "action", "value"), *rows], left=0),
                *[f"and {counted(hidden, 'more state')}"] * (hidden > 0),
            ]
        )


def value_iteration(mdp: MDP, tol: float = 1e-6) -> Solution:
    """Back up values until they, and the policy's own values, are within ``tol`` of the optimum.

    Cheaper sweeps of the greedy policy run between backups. With discount 1, where backups give
    no bound, or if they crawl, policy iteration finishes the job.

    >>> value_iteration(MDP([[1], [1]], [[1, 2]], discount=0.9)).values.round(6)
    array([20.])
    """
    _require_mdp(mdp)
    require(isinstance(tol, Real) and tol > 0, f"tol must be a number above 0, not {tol!r}.")
    solution = _backed_up(mdp, tol) if mdp.discount < 1 else policy_iteration(mdp)
    if solution.error_bound > tol:
        message = f"Rounding limits the error bound to {solution.error_bound:.1g}, above tol={tol}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return solution


def policy_iteration(mdp: MDP) -> Solution:
    """Evaluate a policy exactly and improve it, until no action gains more than rounding."""
    _require_mdp(mdp)
    return _improved(mdp, mdp.rewards.argmax(axis=1) if mdp.discount < 1 else finishing_policy(mdp))


def _require_mdp(mdp: MDP) -> None:
    remedy = "Use MDP.from_gymnasium(env) or maze.to_mdp()."
    require(isinstance(mdp, MDP), f"Give an MDP, not a {type(mdp).__name__}. {remedy}")


def _backed_up(mdp: MDP, tol: float) -> Solution:
    backup, horizon = Backup(mdp.transitions, mdp.rewards, mdp.discount), 1 / (1 - mdp.discount)
    may_end, in_place = mdp.ends.any(), False
    values = np.zeros(mdp.n_states)
    for iteration in range(1, _MOST_BACKUPS + 1):
        values, low, high = backup.sweep(values)
        if may_end:  # the end is one more state, whose value never changes
            low, high = min(low, 0), max(high, 0)
        middle = (horizon - 1) * (low + high) / 2
        rounding = _ROUNDING * (np.abs(values).max() * horizon + abs(middle))
        bound = (horizon - 1) * (high - low) + rounding
        if bound <= tol:
            return Solution(values + middle, backup.policy, float(bound), iteration)
        if bound <= 4 * rounding:
            break
        if in_place:
            backup.sweep_in_place(values, 1)
            backup.of_policy().sweep_in_place(values, 8)
        else:
            values, slow = _follow(backup.of_policy(), values, may_end, tol / horizon / 2)
            in_place = slow and backup.rows is not None
    return _improved(mdp, backup.policy, iteration)


def _follow(fixed: Backup, values: Floats, may_end: bool, enough: float) -> tuple[Floats, bool]:
    """Sweep one policy while that pays. Also says whether its chain mixes too slowly for this."""
    spans: list[float] = []
    for _ in range(_MOST_POLICY_SWEEPS):
        values, low, high = fixed.sweep(values)
        spans.append(max(high, 0) - min(low, 0) if may_end else high - low)
        if spans[-1] <= max(spans[0] / 30, enough):
            break
        if len(spans) > 6 and spans[-1] > spans[-5] * fixed.discount**12:
            return values, True
    return values, False


def _improved(mdp: MDP, policy: Indices, iterations: int = 0) -> Solution:
    """Howard's method. An action changes only for a real gain, so episodes keep ending."""
    states, values = np.arange(mdp.n_states), policy_totals(mdp, policy, mdp.rewards)
    while True:
        iterations += 1
        q = mdp.action_values(values)
        best = q.max(axis=1)
        gains = best - q[states, policy] > 16 * _ROUNDING * np.abs(values).max()
        if not gains.any():
            break
        better = np.where(gains, q.argmax(axis=1), policy)
        higher = policy_totals(mdp, better, mdp.rewards)
        if not np.isfinite(higher).all():
            raise NoFiniteAnswer(int(np.isfinite(higher).argmin()), "a loop pays for ever")
        if (higher - values).sum() <= 0:
            break
        policy, values = better, higher
    residual = np.abs(best - values).max() + _ROUNDING * np.abs(values).max()
    return Solution(values, policy, float(residual * _horizon(mdp, policy)), iterations)


def _horizon(mdp: MDP, policy: Indices) -> float:
    """How many steps an error of one step can add up over."""
    if mdp.discount < 1:
        return 1 / (1 - mdp.discount)
    return 1 + float(expected_steps(mdp, policy).max())
