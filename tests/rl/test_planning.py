from itertools import product

import gymnasium
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from clearlearn import DataWarning, InputError
from clearlearn.core.blocks import using_threads
from clearlearn.rl import MDP, Maze, evaluate_policy, policy_iteration, value_iteration

both = pytest.mark.parametrize("solve", [value_iteration, policy_iteration])


def scattered(n_states, n_next, discount, n_actions=3, ending=0.0, seed=0):
    random, n_rows = np.random.default_rng(seed), n_states * n_actions
    ends = ending * (random.random((n_states, n_actions)) < 0.3)
    chances = random.dirichlet(np.ones(n_next), n_rows) * (1 - ends.reshape(-1, 1))
    places = np.arange(n_rows).repeat(n_next), random.integers(n_states, size=chances.size)
    transitions = sparse.coo_array((chances.ravel(), places), shape=(n_rows, n_states))
    return MDP(transitions, random.normal(size=ends.shape), discount, ends=ends)


def by_linear_programme(mdp):
    own = sparse.kron(sparse.eye_array(mdp.n_states), np.ones((mdp.n_actions, 1)))
    limits = mdp.discount * mdp.sparse - own
    return linprog(np.ones(mdp.n_states), limits, -mdp.rewards.ravel(), bounds=(None, None)).x


@pytest.mark.parametrize("n_next", [1, 2, 8])
@pytest.mark.parametrize("discount", [0, 0.5, 0.99, 0.9999])
@pytest.mark.parametrize("ending", [0, 0.2])
def test_values_and_policy_are_within_the_stated_bound(n_next, discount, ending):
    mdp = scattered(250, n_next, discount, ending=ending)
    exact = policy_iteration(mdp)
    np.testing.assert_allclose(exact.values, by_linear_programme(mdp), rtol=1e-6, atol=1e-8)
    assert exact.error_bound < 1e-6
    for tol in (1.0, 1e-5):
        found = value_iteration(mdp, tol)
        assert found.error_bound <= tol
        for values in (found.values, evaluate_policy(mdp, found.policy)):
            assert np.abs(values - exact.values).max() <= found.error_bound + exact.error_bound


@both
def test_the_forest_of_the_mdp_toolbox(solve):
    wait = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]
    transitions = np.stack([wait, [[1, 0, 0]] * 3], axis=1).reshape(6, 3)
    found = solve(MDP(transitions, [[0, 0], [0, 1], [4, 2]], 0.9))
    np.testing.assert_allclose(found.values, [26.244, 29.484, 33.484], atol=1e-6)
    assert found.policy.tolist() == [0, 0, 0]
    assert "26.24" in str(found)


@both
def test_dense_and_sparse_agree_and_the_input_is_untouched(solve):
    random = np.random.default_rng(0)
    dense = random.dirichlet(np.ones(30), 60).astype(np.float32).astype(float)
    before, rewards = dense.copy(), random.random((30, 2))
    first, second = (solve(MDP(P, rewards, 0.99)) for P in (dense, sparse.csc_matrix(dense)))
    np.testing.assert_allclose(first.values, second.values, atol=1e-6)
    assert (dense == before).all()


def test_threads_never_change_the_answer():
    mdp = scattered(50_000, 10, 0.99)
    with using_threads(1):
        alone = value_iteration(mdp)
    with using_threads(3):
        assert (value_iteration(mdp).values == alone.values).all()
    np.testing.assert_allclose(policy_iteration(mdp).values, alone.values, atol=1e-6)


def test_a_slowly_mixing_grid():
    mdp = Maze("\n".join(["S" + "." * 38 + "G"] + ["." * 40] * 30), 0.3).to_mdp(0.999)
    np.testing.assert_allclose(value_iteration(mdp).values, policy_iteration(mdp).values, atol=1e-6)


def test_policy_iteration_does_not_cross_a_grid_cell_by_cell():
    rows = ["S" + "." * 59, *[".#X." * 15, "###." * 15, "." * 60] * 20, "." * 59 + "G"]
    assert policy_iteration(Maze("\n".join(rows), 0.1).to_mdp()).iterations < 12


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_rewards_does_not_matter(scale):
    mdp = scattered(100, 2, 0.95)
    scaled = value_iteration(MDP(mdp.transitions, mdp.rewards * scale, 0.95), tol=1e-6 * scale)
    np.testing.assert_allclose(scaled.values / scale, policy_iteration(mdp).values, atol=1e-6)


def test_a_tolerance_below_rounding_is_reported():
    with pytest.warns(DataWarning, match="Rounding limits"):
        assert value_iteration(scattered(50, 3, 0.99), tol=1e-18).error_bound < 1e-10


@both
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("FrozenLake-v1", {}, 14 / 17),
        ("FrozenLake-v1", {"is_slippery": False}, 1),
        ("FrozenLake8x8-v1", {}, 1),
        ("CliffWalking-v1", {}, -13),
        ("Taxi", {}, 7.93),
    ],
)
@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_undiscounted_policies_really_earn_their_values(solve, name, options, expected):
    mdp = MDP.from_gymnasium(gymnasium.make(name, **options), discount=1)
    found = solve(mdp)
    assert mdp.start @ found.values == pytest.approx(expected, abs=1e-9)
    np.testing.assert_allclose(evaluate_policy(mdp, found.policy), found.values, atol=1e-9)


def test_undiscounted_tasks_match_a_search_of_all_policies():
    random, solved = np.random.default_rng(0), 0
    for _ in range(60):
        transitions = np.eye(4)[random.integers(4, size=(8, 2))].mean(axis=1)
        transitions[6:] = [0, 0, 0, 1]
        rewards = np.vstack([random.choice([-1.0, 0, 0], (3, 2)), [0, 0]])
        rewards[:3] += 6 * transitions[:6, 3].reshape(3, 2) * random.integers(-1, 2, (3, 2))
        totals = []
        for policy in product((0, 1), repeat=3):
            rows = [2 * state + action for state, action in enumerate((*policy, 0))]
            chain, total = transitions[rows], rewards.ravel()[rows]
            for _ in range(20):
                total, chain = total + chain @ total, chain @ chain
            totals.append(total)
        best = np.max(totals, axis=0)
        if np.abs(best).max() > 1000:
            with pytest.raises(InputError, match="no finite value"):
                policy_iteration(MDP(transitions, rewards, 1))
        else:
            solved += 1
            found = policy_iteration(MDP(transitions, rewards, 1))
            np.testing.assert_allclose(found.values, best, atol=1e-9)
    assert solved > 30


@both
@pytest.mark.parametrize(
    ("transitions", "rewards", "reason"),
    [
        ([[1]], [[1]], "never stop"),
        ([[1]], [[-1]], "never stop"),
        ([[0, 1], [1, 0]], [[1], [-1]], "never stop"),
        ([[1, 0], [0, 1], [0, 1], [0, 1]], [[1e-3, 5], [0, 0]], "a loop pays for ever"),
    ],
)
def test_no_finite_answer_is_an_error(solve, transitions, rewards, reason):
    with pytest.raises(InputError, match=f"state 0 has no finite value.*{reason}"):
        solve(MDP(transitions, rewards, 1))


@pytest.mark.parametrize("n_states", [20, 500])
@pytest.mark.parametrize("escape", [0.1, 1e-20])
def test_an_end_too_far_off_for_doubles_never_turns_costs_into_gains(n_states, escape):
    moves = (1 - escape) * np.eye(n_states, k=-1) + escape * np.eye(n_states, k=1)
    moves[0, 0], moves[-1] = 1 - escape, 0
    mdp = MDP(moves, -np.ones((n_states, 1)), 1, ends=np.eye(n_states)[:, -1:])
    assert evaluate_policy(mdp, [0] * n_states).tolist() == [-np.inf] * (n_states - 1) + [-1]
    with pytest.raises(InputError, match="too long to add up"):
        policy_iteration(mdp)


@both
@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_forbidden_action_is_never_chosen(solve, discount):
    mdp = MDP([[0, 0], [0, 1], [0, 1], [0, 0]], [[-np.inf, -3], [0, -np.inf]], discount)
    assert solve(mdp).policy.tolist() == [1, 0]
    np.testing.assert_allclose(solve(mdp).values, [-3, 0], atol=1e-6)
    assert evaluate_policy(mdp, [0, 0]).tolist() == [-np.inf, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[1, 0], [0.5, 0.4]]}, r"Row 1 .*state 1, action 0.* sum to 0.9"),
        ({"transitions": [[1, 0], [1.5, -0.5]]}, "Row 1 .* probability of -0.5"),
        ({"transitions": sparse.csr_array([[np.nan, 0], [0, 1]])}, "Row 0 .* probability of nan"),
        ({"transitions": [[np.inf, 0], [0, 1]]}, "Row 0 .* sum to inf"),
        ({"transitions": np.ones((2, 1, 2)) / 2}, r"need \(2, 2\)"),
        ({"transitions": [[1], [0, 1]]}, "rectangular"),
        ({"transitions": sparse.csr_array(([1, 1], [0, 7], [0, 1, 2]), (2, 2))}, "not a valid"),
        ({"rewards": [1, 2]}, "states × actions"),
        ({"rewards": [[1], [np.nan]]}, "state 1, action 0 is nan"),
        ({"rewards": [[-1e308], [1]]}, "state 0, action 0 is -1e"),
        ({"rewards": [[1], [-np.inf]]}, "Allow at least one"),
        ({"discount": 1.1}, "from 0 to 1"),
        ({"start": 2}, "start must"),
        ({"ends": [[-1], [0]]}, "ends must"),
    ],
)
def test_a_malformed_process_is_named(change, message):
    with pytest.raises(InputError, match=message):
        MDP(**{"transitions": np.eye(2), "rewards": [[1], [2]], "discount": 0.9} | change)


def test_an_environment_without_a_table_is_refused():
    with pytest.raises(InputError, match="no table P"):
        MDP.from_gymnasium(gymnasium.make("Blackjack-v1"))
