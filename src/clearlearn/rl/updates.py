"""The temporal-difference update of Q-learning and Sarsa, and the loops that feed it.

    Q(s, a) ← Q(s, a) + α · (r + discount · Q(s', a') − Q(s, a))

Sarsa's a' is the action that it takes next; Q-learning's is the best one. After a terminal step
the future is worth 0. A time limit is no such step: the episode stops, but s' keeps its value.
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import inlined, kernel
from clearlearn.rl.transitions import Rows

SCHEDULED = -1.0
END = -1  # the state after a terminal step

_REVERSALS = 10.0  # α has halved after this many
_FIRST_EPSILON = 0.3
# ε falls as 1 / √(1 + visits / this). Sarsa learns the value of its exploring, so must stop sooner.
_Q_VISITS, _SARSA_VISITS = 5000.0, 100.0


class Learner(NamedTuple):
    q: Floats  # states × actions
    visits: Indices  # per state
    reversals: Indices  # how often each error has changed sign, signed as the last error
    random: np.ndarray  # one uint64, the state of the generator
    discount: float
    learning_rate: float
    exploration: float
    on_policy: bool


class Simulator(NamedTuple):
    """An MDP to draw from. Its last row is the start, and each row's chances are cumulative."""

    rows: Rows
    rewards: Floats
    terminal: np.ndarray
    limit: int


@inlined
def _update(learner: Learner, state: int, action: int, reward: float, following: int) -> int:
    """Learn from one step, and return the action to take next."""
    future, next_action = 0.0, 0
    if following != END:
        next_action, best = _choose(learner, following)
        future = learner.q[following, next_action] if learner.on_policy else best
    error = reward + learner.discount * future - learner.q[state, action]
    learner.q[state, action] += _step_size(learner, state, action, error) * error
    return next_action


@inlined
def _step_size(learner: Learner, state: int, action: int, error: float) -> float:
    """Kesten's rule: α falls only when the error changes sign, which shows noise, not a trend."""
    if learner.learning_rate != SCHEDULED:
        return learner.learning_rate
    signed = learner.reversals[state, action]
    count = max(abs(signed), 1) + (signed * error < 0)
    learner.reversals[state, action] = count if error > 0 else -count if error < 0 else signed
    return _REVERSALS / (_REVERSALS - 1 + count)


@inlined
def _choose(learner: Learner, state: int) -> tuple[int, float]:
    """An ε-greedy action, and the best value. Ties fall at random; -inf forbids an action."""
    q, chance = learner.q, _uniform(learner.random)
    if learner.exploration == SCHEDULED:
        scale = _SARSA_VISITS if learner.on_policy else _Q_VISITS
        exploring = chance**2 * (scale + learner.visits[state]) < _FIRST_EPSILON**2 * scale
    else:
        exploring = chance < learner.exploration
    n_actions, best, choice = q.shape[1], -np.inf, 0
    for action in range(n_actions):
        choice = action if q[state, action] > best else choice
        best = q[state, action] if q[state, action] > best else best
    least = -np.finfo(np.float64).max if exploring else best
    count = 0
    for action in range(n_actions):
        count += q[state, action] >= least
    if count > 1:
        skip, choice = int(_uniform(learner.random) * count), 0
        for action in range(n_actions - 1):
            skip -= q[state, action] >= least
            choice += skip >= 0
    return choice, best


@inlined
def _uniform(random: np.ndarray) -> float:
    """Steele, Lea and Flood's SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel()
def first_action(learner: Learner, state: int) -> int:
    return _choose(learner, state)[0]


@kernel()
def observe(learner: Learner, memory: Floats, count: int, replays: int) -> int:
    """Learn from the newest of ``count`` remembered steps, then from some drawn at random."""
    row, next_action = (count - 1) % len(memory), 0
    learner.visits[int(memory[row, 0])] += 1
    for replay in range(1 + replays):
        state, action, following = int(memory[row, 0]), int(memory[row, 1]), int(memory[row, 3])
        chosen = _update(learner, state, action, memory[row, 2], following)
        next_action = next_action if replay else chosen
        row = int(_uniform(learner.random) * min(count, len(memory)))
    return next_action


@inlined
def _draw(world: Simulator, row: int, random: np.ndarray) -> int:
    starts, columns, cumulative = world.rows
    low, stop = np.int64(starts[row]), np.int64(starts[row + 1])
    width, chance = stop - low, _uniform(random)
    while width > 1:
        half = width >> 1
        low += half if cumulative[low + half - 1] <= chance else 0
        width -= half
    if width == 0 or cumulative[low] <= chance:
        return END
    return np.int64(columns[low])  # type: ignore[return-value]


@inlined
def _step(world: Simulator, state: int, action: int, random: np.ndarray) -> int:
    following = _draw(world, state * world.rewards.shape[1] + action, random)
    return END if following == END or world.terminal[following] else following


@kernel()
def simulate(
    learner: Learner, world: Simulator, episode: Floats, steps: int
) -> tuple[int, int, float]:
    """Learn from simulated steps. Returns the episodes finished, those cut short, and their sum.

    ``episode`` carries the state, action, length and return from one call to the next.
    """
    state, action, length, earned = int(episode[0]), int(episode[1]), int(episode[2]), episode[3]
    finished, cut, total = 0, 0, 0.0
    for _ in range(steps):
        if length == 0:
            state = _draw(world, world.rewards.size, learner.random)
            action = _choose(learner, state)[0]
        reward = world.rewards[state, action]
        following = _step(world, state, action, learner.random)
        learner.visits[state] += 1
        state, action = following, _update(learner, state, action, reward, following)
        length, earned = length + 1, earned + reward
        if state == END or length == world.limit:
            finished, cut, total = finished + 1, cut + (state != END), total + earned
            length, earned = 0, 0.0
    episode[0], episode[1], episode[2], episode[3] = state, action, length, earned
    return finished, cut, total


@kernel()
def accumulate(starts: np.ndarray, chances: Floats) -> None:
    """Turn each row's chances into running sums."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row] + 1, starts[row + 1]):
            chances[entry] += chances[entry - 1]


@kernel()
def roll_out(
    world: Simulator, policy: Indices, discount: float, random: np.ndarray, returns: Floats
) -> int:
    """Fill in each episode's plain and discounted return. Returns how many were cut short."""
    cut = 0
    for episode in range(len(returns)):
        state, weight = _draw(world, world.rewards.size, random), 1.0
        for _ in range(world.limit):
            if state == END:
                break
            returns[episode, 0] += world.rewards[state, policy[state]]
            returns[episode, 1] += world.rewards[state, policy[state]] * weight
            weight *= discount
            state = _step(world, state, policy[state], random)
        cut += state != END
    return cut
