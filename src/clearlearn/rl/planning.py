"""Value iteration and policy iteration: the best policy of a known process.

Both rest on MacQueen's bounds. If one backup changes every value by between ``low`` and ``high``,
then the optimal values, and those of the greedy policy, exceed the new values by between
``low`` and ``high`` times discount / (1 - discount).
"""

import warnings
from dataclasses import dataclass
from itertools import count
from numbers import Real

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import DataWarning, counted, require
from clearlearn.core.text import Printable, aligned, rounded
from clearlearn.rl.chains import MarkovChain
from clearlearn.rl.episodes import NoFiniteAnswer, finishing_policy
from clearlearn.rl.lookahead import GaussSeidel, Jacobi
from clearlearn.rl.mdp import MDP, require_mdp
from clearlearn.rl.sweeps import Backup

_ROUNDING = 4 * np.finfo(float).eps
_MOST_BACKUPS, _LEAP_SWEEPS = 200, 12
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
    require_mdp(mdp)
    require(isinstance(tol, Real) and tol > 0, f"tol must be a number above 0, not {tol!r}.")
    solution = _backed_up(mdp, tol) if mdp.discount < 1 else policy_iteration(mdp)
    if solution.error_bound > tol and mdp.discount < 1:
        solution = _improved(mdp, solution.policy, solution.iterations)
    if solution.error_bound > tol:
        message = f"Rounding limits the error bound to {solution.error_bound:.1g}, above tol={tol}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return solution


def policy_iteration(mdp: MDP) -> Solution:
    """Evaluate a policy exactly and improve it, until no action gains more than rounding.

    An exact evaluation costs as much as hundreds of backups, so backups choose the first policy.
    """
    require_mdp(mdp)
    return _improved(mdp, _backed_up(mdp, 0).policy if mdp.discount < 1 else finishing_policy(mdp))


def _backed_up(mdp: MDP, tol: float) -> Solution:
    """Modified policy iteration, until the bound is within ``tol``, or backups are of no use."""
    backup, jacobi, horizon = Backup(mdp), Jacobi(mdp), 1 / (1 - mdp.discount)
    values, in_place = np.zeros(mdp.n_states), None
    for iteration in count(1):
        low, high = backup.sweep(values)
        change, middle, span = backup.change, (low + high) / 2, high - low
        rounding = _ROUNDING * horizon * (max(values.max(), -values.min()) + abs(middle))
        bound = (horizon - 1) * span + rounding
        if bound <= max(tol, 4 * rounding) or iteration == _MOST_BACKUPS:
            break
        if in_place:
            values += np.float64(span) * in_place.ahead(backup.policy, change / span)
            backup.sweep_in_place(values)
            continue
        change -= 0 if mdp.can_end else middle
        change /= span
        ahead, slow = jacobi.ahead(backup.policy, change, tol / horizon / span / 2)
        if slow and not mdp.is_dense:  # from the lower bound, good news spreads in one sweep
            in_place = GaussSeidel(mdp)
            values += horizon * low
            backup.sweep_in_place(values)
        else:
            values += np.float64(span) * ahead
    values += change + (horizon - 1) * middle
    return Solution(values, backup.policy, float(bound), iteration)


def _improved(mdp: MDP, policy: Indices, iterations: int = 0) -> Solution:
    """Howard's method. An action changes only for a real gain, so episodes keep ending."""
    chain = MarkovChain(mdp, policy)
    for state in np.flatnonzero(~np.isfinite(chain.values))[:1]:
        raise NoFiniteAnswer(int(state), "its episodes are too long to add up")
    while True:
        iterations += 1
        q, rounding = mdp.action_values(chain.values), _ROUNDING * np.abs(chain.values).max()
        best = q.max(axis=1)
        gains = best - q.flat[chain.rows] > 16 * rounding
        if not gains.any():
            break
        better = _leap(mdp, chain.values)
        better = better or MarkovChain(mdp, np.where(gains, q.argmax(axis=1), chain.policy))
        if not np.isfinite(better.values).all():
            raise NoFiniteAnswer(int(np.isfinite(better.values).argmin()), "a loop pays for ever")
        if (better.values - chain.values).sum() <= 0:
            break
        chain = better
    residual = np.abs(best - chain.values).max() + rounding
    return Solution(chain.values, chain.policy, float(residual * chain.horizon), iterations)


def _leap(mdp: MDP, values: Floats) -> MarkovChain | None:
    """A policy from looking far ahead, if it is better. One step at a time crawls on a grid."""
    if mdp.is_dense:
        return None
    backup, ahead = Backup(mdp), values.copy()
    for _ in range(_LEAP_SWEEPS):
        backup.sweep_in_place(ahead)
    backup.sweep(ahead)
    chain = MarkovChain(mdp, backup.policy)
    gains, noise = chain.values - values, 1e-9 * np.abs(values).max()
    better = np.isfinite(gains).all() and gains.min() >= -noise and gains.mean() > noise
    return chain if better else None
