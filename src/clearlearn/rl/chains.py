"""The exact values of a fixed policy, from the linear system (I - discount · P) V = R."""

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
    return policy_totals(mdp, actions.astype(np.int64), mdp.rewards)


def policy_totals(mdp: MDP, policy: Indices, gains: Floats) -> Floats:
    """The expected discounted sum of ``gains`` (states × actions) under a policy."""
    chosen = mdp.rows_of(policy)
    chain, gain = mdp.transitions[chosen], gains.ravel()[chosen]
    if mdp.discount < 1 and np.isfinite(gain).all():
        return _solve(mdp.discount * chain, gain)
    chain = sparse.csr_array(chain)
    endless = _endless(chain, mdp.ends.ravel()[chosen] > 0) & (mdp.discount == 1)
    sinks = np.isfinite(distances(chain, endless & (gain < 0) | np.isneginf(gain)))
    soars = np.isfinite(distances(chain, endless & (gain > 0)))
    totals = np.select([sinks & soars, sinks, soars], [np.nan, -np.inf, np.inf], 0.0)
    rest = np.flatnonzero(~(endless | sinks | soars))
    totals[rest] = _solve(mdp.discount * chain[rest][:, rest], gain[rest])
    return totals


def expected_steps(mdp: MDP, policy: Indices) -> Floats:
    """With discount 1: the mean number of steps until an episode ends or settles for ever."""
    chosen = mdp.rows_of(policy)
    moving = ~_endless(mdp.sparse[chosen], mdp.ends.ravel()[chosen] > 0)
    return policy_totals(mdp, policy, np.repeat(1.0 * moving, mdp.n_actions))


def distances(moves: Any, targets: Mask) -> Floats:
    """The fewest moves from each state to a target; inf if there is no way."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    return dijkstra(moves.T, indices=np.flatnonzero(targets), unweighted=True, min_only=True)


def _endless(chain: Any, ends: Mask) -> Mask:
    """The states of the closed classes: once there, an episode neither leaves nor ends."""
    chain.sum_duplicates()
    count, labels = connected_components(chain, connection="strong")
    sources, targets = (labels[side] for side in chain.nonzero())
    closed = np.ones(count, bool)
    closed[sources[sources != targets]] = closed[labels[ends]] = False
    return closed[labels]


def _solve(chain: Any, gain: Floats) -> Floats:
    """Chains that mix fast suit a Krylov method. The others are local, so their LU stays sparse."""
    size = len(gain)
    if not sparse.issparse(chain) or size <= _DENSE_STATES:
        return np.linalg.solve(np.eye(size) - chain, gain)
    system = sparse.eye_array(size, format="csr") - chain
    totals = _iterated(system, gain) if chain.nnz > size else None
    if totals is None:
        totals = splu(system.T, diag_pivot_thresh=0).solve(gain, trans="T")
    return totals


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
