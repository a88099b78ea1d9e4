"""The exact values of a fixed policy, from the linear system (I - discount · P) V = R."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import bicgstab, splu

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import require
from clearlearn.rl.mdp import MDP, require_mdp

_DENSE_STATES = 200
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
    """What a process becomes under one policy. Its system is factorised at most once."""

    def __init__(self, mdp: MDP, policy: Indices) -> None:
        self.mdp, self.policy, self.rows = mdp, policy, mdp.rows_of(policy)
        self.moves = mdp.transitions[self.rows]
        self._factors: Any = None
        self.endless = np.zeros(mdp.n_states, bool)
        if mdp.discount == 1:
            self.endless = _endless(sparse.csr_array(self.moves), mdp.ends.flat[self.rows] > 0)

    @cached_property
    def values(self) -> Floats:
        return self.totals(self.mdp.rewards.flat[self.rows])

    @property
    def horizon(self) -> float:
        """How many steps an error of one step can add up over."""
        if self.mdp.discount < 1:
            return 1 / (1 - self.mdp.discount)
        return 1 + float(self.totals(1.0 * ~self.endless).max())

    def totals(self, gain: Floats) -> Floats:
        """From each state, the expected discounted sum of a gain that each state pays."""
        totals, rest = np.zeros(len(gain)), ~self.endless
        totals[rest] = self._solve(np.where(gain > -np.inf, gain, 0)[rest])
        sinks = distances(self.moves, self.endless & (gain < 0) | (gain == -np.inf)) < np.inf
        soars = distances(self.moves, self.endless & (gain > 0)) < np.inf
        return np.select([sinks & soars, sinks, soars], [np.nan, -np.inf, np.inf], totals)

    @cached_property
    def _system(self) -> Any:
        """I - discount · P, without the endless states, which would make it singular."""
        rest = np.flatnonzero(~self.endless)
        moves = self.moves[rest][:, rest] if self.endless.any() else self.moves
        if self.mdp.is_dense or len(rest) <= _DENSE_STATES:
            return np.eye(len(rest)) - self.mdp.discount * moves
        return sparse.eye_array(len(rest), format="csr") - self.mdp.discount * moves

    def _solve(self, gain: Floats) -> Floats:
        """Chains that mix fast suit a Krylov method. The rest are local, so their LU is sparse."""
        if not sparse.issparse(self._system):
            return np.linalg.solve(self._system, gain)
        if self._factors is None:
            branching = self.moves.nnz > len(self.rows)
            if branching and (totals := _iterated(self._system, gain)) is not None:
                return totals
            self._factors = splu(self._system.T, diag_pivot_thresh=0, relax=1, panel_size=4)
        return self._factors.solve(gain, trans="T")


def distances(moves: Any, targets: Mask) -> Floats:
    """The fewest moves from each state to a target; inf if there is no way."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    backward = sparse.csr_array(moves).T  # a dense graph would lose its smallest chances
    return dijkstra(backward, indices=np.flatnonzero(targets), unweighted=True, min_only=True)


def _endless(chain: Any, ends: Mask) -> Mask:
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
