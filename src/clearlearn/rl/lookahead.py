"""Between backups: roughly how far the values would go on moving under the greedy policy.

That is d in d = change + discount · P d. The next backup checks the result in full precision, so
single precision and extrapolation here can cost time but never accuracy.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel
from clearlearn.rl.mdp import MDP, Rows

_MOST_SWEEPS, _IN_PLACE_SWEEPS = 40, 16


class Chain(NamedTuple):
    """The policy's discounted rows, packed in the order in which they are swept."""

    order: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    gains: np.ndarray


class Lookahead:
    def __init__(self, mdp: MDP) -> None:
        self.mdp, size = mdp, mdp.n_states
        room = 0 if isinstance(mdp.transitions, np.ndarray) else mdp.transitions.size
        lists = (np.empty(length, np.uint32) for length in (size + 1, room))
        floats = (np.empty(length, np.float32) for length in (room, size))
        self.chain = Chain(np.arange(size, dtype=np.uint32), *lists, *floats)
        self.followed = np.full(size, -1)
        self.now, self.spare = np.empty((2, size), np.float32)

    def at_once(self, policy: Indices, change: Floats, enough: float) -> tuple[np.ndarray, bool]:
        """Jacobi sweeps, for a change of size 1. Also says if the chain mixes too slowly for them.

        They keep a constant error constant, and MacQueen's bounds remove it.
        """
        mdp, spans = self.mdp, []
        # The more of the policy that is still changing, the less it pays to follow it far.
        changing = np.count_nonzero(policy != self.followed) / len(policy)
        enough, self.followed[:] = max(enough, min(0.1, max(changing, 1e-5))), policy
        if isinstance(mdp.transitions, np.ndarray):
            rows = mdp.transitions[np.arange(mdp.n_states) * mdp.n_actions + policy]
        else:
            _pack(*Rows.of(mdp.transitions), mdp.discount, policy, change, False, self.chain)
        now, spare = self.now, self.spare
        now[:] = change
        for count in range(_MOST_SWEEPS):
            if isinstance(mdp.transitions, np.ndarray):
                spare[:] = change + mdp.discount * (rows @ now)
            else:
                _sweep(self.chain, now, spare)
            now, spare = spare, now
            spare -= now
            spans.append(np.ptp(mdp.widened(spare.min(), spare.max())))
            if spans[-1] <= enough:
                break
            if count > 4 and spans[-1] > spans[-4] * mdp.discount**9:
                return now, True
        return now, False

    def in_place(self, policy: Indices, change: Floats) -> np.ndarray:
        """Gauss-Seidel sweeps against the flow, then Aitken's extrapolation of each state."""
        rows, totals = Rows.of(self.mdp.transitions), self.now
        _against_the_flow(*rows, policy, np.zeros(len(policy), np.int64), self.chain.order)
        _pack(*rows, self.mdp.discount, policy, change, True, self.chain)
        totals[:] = 0
        past = []
        for count in range(_IN_PLACE_SWEEPS):
            if count >= _IN_PLACE_SWEEPS - 3:
                past.append(totals.copy())
            _sweep(self.chain, totals, totals)
        _extrapolate(past[0], past[1], past[2], totals, self.mdp.discount)
        return totals


@kernel()
def _against_the_flow(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    policy: Indices,
    likeliest: Indices,
    order: np.ndarray,
) -> None:
    """Order the states so that each follows its likeliest successor, except on cycles."""
    n_actions = (len(starts) - 1) // len(policy)
    for state in range(len(policy)):
        row, most, likeliest[state] = state * n_actions + policy[state], 0.0, state
        for entry in range(starts[row], starts[row + 1]):
            if chances[entry] > most and columns[entry] != state:
                most, likeliest[state] = chances[entry], columns[entry]
    placed = 0
    for first in range(len(policy)):
        state, begun = first, placed
        while likeliest[state] >= 0:
            order[placed], placed = state, placed + 1
            likeliest[state], state = -1, likeliest[state]
        for step in range((placed - begun) // 2):
            left, right = begun + step, placed - 1 - step
            order[left], order[right] = order[right], order[left]


@kernel()
def _pack(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    discount: float,
    policy: Indices,
    change: Floats,
    skip_stays: bool,
    chain: Chain,
) -> None:
    n_actions, size, one = (len(starts) - 1) // len(policy), np.uint64(0), np.uint64(1)
    chain.starts[0] = 0
    for place in range(len(policy)):
        state = chain.order[place]
        row = np.uint64(np.int64(state) * n_actions + policy[state])
        entry, end, begun, stay = np.uint64(starts[row]), starts[row + one], size, 0.0
        while entry < end:
            weight = discount * chances[entry]
            if skip_stays and columns[entry] == state:
                weight, stay = 0.0, stay + weight
            chain.columns[size], chain.weights[size] = columns[entry], weight
            entry, size = entry + one, size + one
        chain.starts[place + 1], chain.gains[place] = size, change[state]
        if stay > 0:
            chain.gains[place] /= 1 - stay
            for packed in range(begun, size):
                chain.weights[packed] /= 1 - stay


@kernel()
def _sweep(chain: Chain, old: np.ndarray, new: np.ndarray) -> None:
    order, starts, columns, weights, gains = chain
    entry, one = np.uint64(0), np.uint64(1)
    for place in range(len(order)):
        total, end = gains[place], starts[place + 1]
        while entry < end:
            total += weights[entry] * old[columns[entry]]
            entry += one
        new[order[place]] = total


@kernel()
def _extrapolate(
    first: np.ndarray, second: np.ndarray, third: np.ndarray, last: np.ndarray, discount: float
) -> None:
    """Where a state's steps shrink by a steady ratio, add all the steps still to come."""
    for state in range(len(last)):
        step, before = last[state] - third[state], third[state] - second[state]
        ratio, earlier = step / before, before / (second[state] - first[state])
        sound = 0 < ratio <= discount and abs(ratio - earlier) < 0.1 * (1 - ratio)
        last[state] += step * ratio / (1 - ratio) if sound else 0
