"""Planning beside QuantEcon, and Q-learning beside a plain Python loop over Gymnasium."""

import random
from functools import cache, partial

import numpy as np
from scipy import sparse

from benchmarks.timing import Case, Entrant, optional
from clearlearn import rl

TOL = 1e-6


def scattered(n_states, n_actions, n_next):
    draw, n_rows = np.random.default_rng(0), n_states * n_actions
    chances = draw.dirichlet(np.ones(n_next), n_rows).ravel()
    places = np.arange(n_rows).repeat(n_next), draw.integers(n_states, size=n_rows * n_next)
    transitions = sparse.csr_matrix((chances, places), shape=(n_rows, n_states))
    return transitions, draw.random((n_states, n_actions))


def dense(n_states, n_actions):
    draw = np.random.default_rng(0)
    transitions = draw.dirichlet(np.ones(n_states), n_states * n_actions)
    return transitions, draw.random((n_states, n_actions))


def grid(side, goal):
    """Slippery moves, with a reward in one absorbing corner or with random rewards."""
    states = np.arange(side * side)
    following, chances = rl.Maze(
        "\n".join(["S" + "." * (side - 2) + "G"] + ["." * side] * (side - 1)), 0.2
    ).outcomes(states)
    rewards = np.random.default_rng(0).random((side * side, 4))
    if goal:
        following[-1], rewards[:], rewards[-1] = states[-1], -1, 0
    cells = np.tile(chances, rewards.size), (np.arange(rewards.size).repeat(3), following.ravel())
    return sparse.csr_matrix(cells), rewards


def planning(name, build, discount=0.99):
    """Times include building and checking the process. Quality is the largest error of a value."""
    process = cache(build)
    exact = cache(lambda: rl.value_iteration(rl.MDP(*process(), discount), 1e-8).values)

    def ours():
        return rl.value_iteration(rl.MDP(*process(), discount), TOL).values

    def theirs(method):
        transitions, rewards = process()
        pairs = np.divmod(np.arange(rewards.size), rewards.shape[1])
        problem = peer(rewards.ravel(), transitions, discount, *pairs)
        return problem.solve(method, epsilon=TOL, max_iter=10**6).v

    def error(values):
        return np.abs(values - exact()).max()

    if peer := optional("quantecon.markov", "DiscreteDP"):
        peer(np.zeros(1), sparse.eye(1, format="csr"), 0.5, [0], [0]).solve("mpi")  # compiles
    peers = {"QuantEcon": peer and Entrant(partial(theirs, "mpi"), error)}
    return Case(f"MDP, {name}", Entrant(ours, error), peers, "error")


def plain_loop(env, steps):
    q = [[0.0] * env.action_space.n for _ in range(env.observation_space.n)]
    draw, actions, state = random.Random(0), range(env.action_space.n), env.reset(seed=0)[0]
    for _ in range(steps):
        row = q[state]
        action = draw.choice(actions) if draw.random() < 0.3 else row.index(max(row))
        state, reward, terminated, truncated, _ = env.step(action)
        row[action] += 0.1 * (reward + (0 if terminated else 0.99 * max(q[state])) - row[action])
        if terminated or truncated:
            state = env.reset()[0]
    return np.argmax(q, axis=1)


def learning(name):
    """Seconds a step. Quality is the greedy policy's exact value; ours has had more steps."""
    env = optional("gymnasium", "make")(name)
    mdp, many, few = rl.MDP.from_gymnasium(env), 2_000_000, 20_000

    def value(policy):
        return mdp.start @ rl.evaluate_policy(mdp, policy)

    ours = Entrant(lambda: rl.QLearning().fit(mdp, many).policy_, value, many)
    peers = {"Python loop": Entrant(partial(plain_loop, env, few), value, few)}
    return Case(f"Q-learning step, {name}", ours, peers, "value")


def cases():
    yield planning("100,000 states, 4 actions, 5 next states", partial(scattered, 100_000, 4, 5))
    yield planning("100,000 states, 10 actions, 3 next states", partial(scattered, 100_000, 10, 3))
    yield planning("100,000 states, 4 actions, 2 next states", partial(scattered, 100_000, 4, 2))
    yield planning("5,000 states, 100 actions, 5 next states", partial(scattered, 5000, 100, 5))
    yield planning("100,000 states, deterministic", partial(scattered, 100_000, 4, 1))
    yield planning("316 x 316 grid with a goal", partial(grid, 316, True))
    yield planning("316 x 316 grid with random rewards", partial(grid, 316, False))
    yield planning("dense, 1,500 states, 5 actions", partial(dense, 1500, 5))
    yield planning("small, 200 states", partial(scattered, 200, 4, 5))
    for name in ("FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"):
        yield learning(name)
    leaves = Entrant(partial(rl.checkers.perft, 11), float)
    yield Case("checkers, move sequences to depth 11", leaves, {}, "count")
