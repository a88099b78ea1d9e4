"""Undiscounted tasks: a policy with finite values, or the proof that there is none."""

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Indices, Mask
from clearlearn.core.errors import InputError
from clearlearn.core.kernel import kernel
from clearlearn.rl.chains import distances
from clearlearn.rl.mdp import MDP
from clearlearn.rl.transitions import Rows


class NoFiniteAnswer(InputError):
    """Raised with a state and the reason."""

    def __str__(self) -> str:
        state, reason = self.args
        return (
            f"With discount 1, state {state!r} has no finite value: {reason}. "
            "Use a discount below 1, or let episodes end."
        )


def finishing_policy(mdp: MDP) -> Indices:
    """A policy that surely ends each episode, or settles where every reward is 0."""
    allowed, idle = np.isfinite(mdp.rewards), _idle_actions(mdp)
    rows, targets = mdp.sparse.nonzero()
    usable = allowed.ravel()[rows]
    rows, targets = rows[usable], targets[usable]
    sources = rows // mdp.n_actions
    moves = sparse.csr_array((np.ones(len(rows)), (sources, targets)), shape=(mdp.n_states,) * 2)
    nearer = (mdp.ends > 0) & allowed
    distance = distances(moves, (idle | nearer).max(axis=1))
    if np.isinf(distance).any():
        raise NoFiniteAnswer(int(distance.argmax()), "its rewards never stop, whatever is done")
    nearer.ravel()[rows[distance[targets] < distance[sources]]] = True
    # Any action that can get nearer ends in time; the one that gains most ends soon.
    expected = (mdp.sparse @ (distance + 1)).reshape(allowed.shape)
    return np.where(idle, -1, np.where(nearer, expected, np.inf)).argmin(axis=1)


def _idle_actions(mdp: MDP) -> Mask:
    """The actions that pay 0, after which it is possible to go on being paid 0 for ever."""
    idle = mdp.rewards == 0
    left = idle.sum(axis=1)
    arrivals = Rows.of(mdp.sparse.tocsc())
    _strike_out(arrivals.starts, arrivals.columns, idle, left, np.empty_like(left))
    return idle


@kernel()
def _strike_out(
    starts: np.ndarray, rows: np.ndarray, idle: Mask, left: Indices, stack: Indices
) -> None:
    """Drop each action that may lead to a state with no idle action left."""
    height = 0
    for state in range(len(left)):
        stack[height] = state
        height += left[state] == 0
    while height:
        height -= 1
        target = stack[height]
        for entry in range(starts[target], starts[target + 1]):
            state, action = divmod(np.int64(rows[entry]), idle.shape[1])
            if idle[state, action]:
                idle[state, action] = False
                left[state] -= 1
                if left[state] == 0:
                    stack[height] = state
                    height += 1
