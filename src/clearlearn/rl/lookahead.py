"""Between backups: roughly how far the values would go on moving under the greedy policy.

That is d in d = change + discount · P d. The next backup checks the result in full precision, so
single precision and extrapolation here can cost time but never accuracy.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.rl.mdp import MDP
from clearlearn.rl.transitions import Rows, blocks_of

_MOST_SWEEPS, _IN_PLACE_SWEEPS = 40, 16
_CACHED_ENTRIES = 50_000
_QUICK = 0.93  # sweeps that shrink the span by this ratio are never worth giving up


class Chain(NamedTuple):
    """The policy's discounted rows for the states in ``order``, packed as they are swept."""

    order: np.ndarray
    ends: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    gains: np.ndarray

    @classmethod
    def with_room_for(cls, mdp: MDP, states: slice) -> "Chain":
        starts, order = mdp.transitions.indptr, np.arange(states.start, states.stop, dtype="u4")
        room = starts[states.stop * mdp.n_actions] - starts[states.start * mdp.n_actions]
        ends, gains = np.empty_like(order), np.empty(len(order), np.float32)
        return cls(order, ends, np.empty(room, np.uint32), np.empty(room, np.float32), gains)


class Jacobi:
    """Sweeps of all states at once. A constant error stays so, and MacQueen's bounds remove it."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.followed = mdp, np.full(mdp.n_states, -1)
        if mdp.is_dense:
            self.rows = np.empty((mdp.n_states, mdp.n_states), np.float32)
        else:
            blocks = blocks_of(mdp.n_states, mdp.transitions.size // mdp.n_actions)
            self.chains = [Chain.with_room_for(mdp, states) for states in blocks]

    def ahead(self, policy: Indices, change: Floats, enough: float) -> tuple[np.ndarray, bool]:
        """For a change of size 1. Also says if the chain mixes too slowly for such sweeps."""
        # The more of the policy that is still changing, the less it pays to follow it far.
        enough = max(enough, min(0.1, max(self._follow(policy, change), 1e-5)))
        now, spare, spans = change.astype(np.float32), np.empty(len(change), np.float32), []
        for count in range(_MOST_SWEEPS):
            low, high = self._sweep(change, now, spare)
            now, spare = spare, now
            spans.append(high - low)
            if spans[-1] <= enough:
                break
            if count > 4 and spans[-1] > spans[-4] * max(self.mdp.discount**3, _QUICK) ** 3:
                return now, True
        return now, False

    def _follow(self, policy: Indices, change: Floats) -> float:
        """Take up a policy, and return the share of it that is new."""
        mdp, new = self.mdp, policy != self.followed
        self.followed[:] = policy
        if mdp.is_dense:
            chosen, states = mdp.rows_of(policy), np.flatnonzero(new)

            def copy(part: slice) -> None:
                self.rows[states[part]] = mdp.transitions[chosen[states[part]]]

            parallel_map(copy, row_blocks(len(states), _CACHED_ENTRIES // mdp.n_states))
        else:
            shared = *Rows.of(mdp.transitions), mdp.discount, policy, change, False
            parallel_map(lambda chain: _pack(*shared, chain), self.chains)
        return np.count_nonzero(new) / len(new)

    def _sweep(self, change: Floats, old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
        if self.mdp.is_dense:
            new[:] = change + self.mdp.discount * (self.rows @ old)
            steps = new - old
            return self.mdp.widened([(steps.min(), steps.max())])
        return self.mdp.widened(parallel_map(lambda chain: _sweep(*chain, old, new), self.chains))


class GaussSeidel:
    """Sweeps in place against the flow, then Aitken's extrapolation of each state."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.chain = mdp, Chain.with_room_for(mdp, slice(0, mdp.n_states))

    def ahead(self, policy: Indices, change: Floats) -> np.ndarray:
        rows, totals = Rows.of(self.mdp.transitions), np.zeros(len(policy), np.float32)
        _against_the_flow(*rows, policy, np.empty(len(policy), np.int32), self.chain.order)
        _pack(*rows, self.mdp.discount, policy, change, True, self.chain)
        past = []
        for count in range(_IN_PLACE_SWEEPS):
            if count >= _IN_PLACE_SWEEPS - 3:
                past.append(totals.copy())
            _sweep(*self.chain, totals, totals)
        _extrapolate(past[0], past[1], past[2], totals, self.mdp.discount)
        return totals


@kernel()
def _against_the_flow(
    starts: np.ndarray,
    columns: np.ndarray,
    chances: Floats,
    policy: Indices,
    likeliest: np.ndarray,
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
    for place in range(len(chain.order)):
        state = chain.order[place]
        row = np.uint64(np.int64(state) * n_actions + policy[state])
        entry, end, begun, stay = np.uint64(starts[row]), starts[row + one], size, 0.0
        while entry < end:
            weight = discount * chances[entry]
            if skip_stays and columns[entry] == state:
                weight, stay = 0.0, stay + weight
            chain.columns[size], chain.weights[size] = columns[entry], weight
            entry, size = entry + one, size + one
        chain.ends[place], chain.gains[place] = size, change[state]
        if stay > 0:
            chain.gains[place] /= 1 - stay
            for packed in range(begun, size):
                chain.weights[packed] /= 1 - stay


@kernel()
def _sweep(
    order: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
) -> tuple[float, float]:
    """Returns the least and the greatest step."""
    entry, one, low, high = np.uint64(0), np.uint64(1), np.float32(np.inf), np.float32(-np.inf)
    for place in range(len(order)):
        total, end = gains[place], ends[place]
        while entry < end:
            total += weights[entry] * old[columns[entry]]
            entry += one
        step, new[order[place]] = total - old[order[place]], total
        low, high = step if step < low else low, step if step > high else high
    return float(low), float(high)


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
