"""The exact values of a fixed policy, from the linear system (I - discount · P) V = R."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import bicgstab, splu

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import require
from clearlearn.rl.mdp import MDP, require_mdp

_DENSE_STATES = 200
_MOST_STEPS = 1e13
_KRYLOV_STEPS, _KRYLOV_ROUNDS = 25, 12


def evaluate_policy(mdp: MDP, policy: Any) -> Floats:
    """Each state's expected discounted return under a policy, which is an action per state.

    With discount 1, a state from which rewards may go on for ever is worth -inf, inf, or NaN if
    they have both signs.
    """
    require_mdp(mdp)
    actions = np.asarray(policy)
    fits = actions.shape == (mdp.n_states,) and actions.dtype.kind in "iu"
    require(
        fits and actions.min() >= 0 and actions.max() < mdp.n_actions,
        f"A policy must hold an action from 0 to {mdp.n_actions - 1} for each of the "
        f"{mdp.n_states:,} states.",
    )
    return MarkovChain(mdp, actions.astype(np.int64)).values


class MarkovChain:
    """What a process becomes under one policy. An error of one step adds up over ``horizon``."""

    def __init__(self, mdp: MDP, policy: Indices) -> None:
        self.policy, self.rows = policy, mdp.rows_of(policy)
        self.moves, self.endless = mdp.transitions[self.rows], np.zeros(mdp.n_states, bool)
        if mdp.discount < 1:
            self._system, self.horizon = _System(self.moves, mdp.discount), 1 / (1 - mdp.discount)
        else:
            self.endless = _closed(sparse.csr_array(self.moves), mdp.ends.flat[self.rows] > 0)
            self.horizon = 1 + float(self._steps_to_the_end().max(initial=0))
        self.values = self.totals(mdp.rewards.flat[self.rows])

    def totals(self, gain: Floats) -> Floats:
        """From each state, the expected discounted sum of a gain that each state pays."""
        totals, rest = np.zeros(len(gain)), ~self.endless
        totals[rest] = self._system.solve(np.where(gain > -np.inf, gain, 0)[rest])
        sinks = distances(self.moves, self.endless & (gain < 0) | (gain == -np.inf)) < np.inf
        soars = distances(self.moves, self.endless & (gain > 0)) < np.inf
        return np.select([sinks & soars, sinks, soars], [np.nan, -np.inf, np.inf], totals)

    def _steps_to_the_end(self) -> Floats:
        """In episodes too long for doubles, even a total's sign is lost. They count as endless."""
        rest = np.flatnonzero(~self.endless)
        moves, ones = self.moves[rest][:, rest], np.ones(len(rest))
        self._system = _System(moves, 1.0)
        with suppress(RuntimeError, np.linalg.LinAlgError):  # singular to rounding
            steps = self._system.solve(ones)
            if ((steps > 0) & (steps < _MOST_STEPS)).all():
                return steps
        damped = _System(moves, 1 - 1 / _MOST_STEPS).solve(ones)
        self.endless[rest[~(damped < damped.max() / 2)]] = True
        return self._steps_to_the_end()


class _System:
    """(I - discount · P) x = gain, for any gains. It is factorised at most once."""

    def __init__(self, moves: Any, discount: float) -> None:
        size = moves.shape[0]
        self.is_dense = not sparse.issparse(moves) or size <= _DENSE_STATES
        identity = np.eye(size) if self.is_dense else sparse.eye_array(size, format="csr")
        self.matrix, self.branches = identity - discount * moves, moves.size > size
        self.factors: Any = None

    def solve(self, gain: Floats) -> Floats:
        """Chains that mix fast suit a Krylov method. The rest are local, so their LU is sparse."""
        if self.is_dense:
            return np.linalg.solve(self.matrix, gain)
        if self.factors is None:
            if self.branches and (totals := _iterated(self.matrix, gain)) is not None:
                return totals
            self.factors = splu(self.matrix.T, diag_pivot_thresh=0, relax=1, panel_size=4)
        return self.factors.solve(gain, trans="T")


def distances(moves: Any, targets: Mask) -> Floats:
    """The fewest moves from each state to a target; inf if there is no way."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    backward = sparse.csr_array(moves).T  # a dense graph would lose its smallest chances
    return dijkstra(backward, indices=np.flatnonzero(targets), unweighted=True, min_only=True)


def _closed(chain: Any, ends: Mask) -> Mask:
    """The states of the closed classes: once there, an episode neither leaves nor ends."""
    chain.sum_duplicates()
    count, labels = connected_components(chain, connection="strong")
    sources, targets = (labels[side] for side in chain.nonzero())
    closed = np.ones(count, bool)
    closed[sources[sources != targets]] = closed[labels[ends]] = False
    return closed[labels]


def _iterated(system: Any, gain: Floats) -> Floats | None:
    """The solution to rounding, or None as soon as progress is slow."""
    totals, residual = np.zeros_like(gain), gain
    for _ in range(_KRYLOV_ROUNDS):
        size = np.abs(residual).max()
        if size <= 2e-15 * np.abs(totals).max():
            return totals
        with np.errstate(all="ignore"):  # a breakdown shows in the residual
            totals += size * bicgstab(system, residual / size, rtol=1e-8, maxiter=_KRYLOV_STEPS)[0]
            residual = gain - system @ totals
        if not np.abs(residual).max() < size / 5:
            break
    return totals if np.abs(residual).max() <= 1e-14 * np.abs(totals).max() else None
