from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from sklearn.base import clone

import clearlearn
from clearlearn import DataWarning, InputError
from clearlearn.rl import MDP, Maze, QLearning, Sarsa, evaluate_policy, policy_iteration

both = pytest.mark.parametrize("kind", [QLearning, Sarsa])
pytestmark = pytest.mark.filterwarnings("ignore:.*latest versioned")


class Paying(gymnasium.Env):
    """Pays 1 for the action that ``answer`` names, on observations drawn from a space."""

    def __init__(self, space, answer=lambda observation: 0, actions=None, ends=True):
        self.observation_space, self.action_space = space, actions or spaces.Discrete(2)
        self.answer, self.ends = answer, ends
        space.seed(0)

    def reset(self, *, seed=None, options=None):
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer(self.seen)), self.ends, False, {}


def shortfall(mdp, learner):
    best = mdp.start @ policy_iteration(mdp).values
    return (best - mdp.start @ evaluate_policy(mdp, learner.policy_)) / abs(best)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi", "CliffWalking-v1"])
def test_defaults_come_within_two_percent_of_the_optimum_for_every_seed(name):
    mdp = MDP.from_gymnasium(gymnasium.make(name))
    assert max(shortfall(mdp, QLearning(random_state=seed).fit(mdp)) for seed in range(5)) < 0.02


def test_the_environment_itself_teaches_the_same():
    env = gymnasium.make("CliffWalking-v1")
    assert shortfall(MDP.from_gymnasium(env), QLearning().fit(env, 10_000)) < 1e-9


@both
def test_a_time_limit_is_not_the_end(kind):
    endless = Paying(spaces.Discrete(1), actions=spaces.Discrete(1), ends=False)
    learner = kind(discount=0.9).fit(TimeLimit(endless, 5), 500)
    assert learner.q_[0, 0] == pytest.approx(10)
    assert (learner.curve_.returns == 5).all()
    assert kind().fit(MDP([[1]], [[1]], 0.9), 5000).q_[0, 0] == pytest.approx(10)
    assert kind(discount=0.9).fit(Paying(spaces.Discrete(1)), 500).q_.tolist() == [[1, 0]]


def test_the_update_is_the_textbook_one():
    learner = QLearning(learning_rate=0.5).fit(MDP([[1]], [[2]], 0.5), steps=3)
    assert learner.q_[0, 0] == 2.3125  # 0, 1, 1.75, 1.75 + (2 + 0.875 - 1.75) / 2


def test_q_learning_finds_the_best_values_and_sarsa_those_of_its_exploring():
    mdp = MDP([[1], [1]], [[1, 0]], 0.5)
    off, on = (kind(exploration=0.5).fit(mdp, 200_000).q_[0] for kind in (QLearning, Sarsa))
    np.testing.assert_allclose(off, [2, 1], atol=1e-9)
    np.testing.assert_allclose(on, [1.75, 0.75], atol=0.02)


def test_sarsa_keeps_away_from_the_cliff():
    mdp = MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"))
    off, on = (kind(exploration=0.1).fit(mdp, 300_000) for kind in (QLearning, Sarsa))
    assert on.curve_.returns[-20:].mean() > off.curve_.returns[-20:].mean() + 10
    assert off.evaluate(mdp).score == -13 > on.evaluate(mdp).score >= -17


@pytest.mark.parametrize(
    ("space", "answer", "n_states"),
    [
        (spaces.Discrete(3, start=-1), lambda x: x > 0, 3),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), lambda x: x[0] == x[1], 6),
        (spaces.MultiDiscrete([2, 3], start=[5, 1]), lambda x: x[1] == 2, 6),
        (spaces.MultiBinary(2), lambda x: x[0] != x[1], 4),
        (spaces.Dict(b=spaces.Discrete(2), a=spaces.Box(0, 2, (1,), int)), lambda x: x["b"], 6),
        (spaces.Box(-1, 1, (2,)), lambda x: x[0] * x[1] > 0, 16),
    ],
)
def test_observation_spaces(space, answer, n_states):
    env = Paying(space, lambda x: 7 + answer(x), spaces.Discrete(2, start=7))
    learner = QLearning(bins=4).fit(env, 800)
    assert learner.q_.shape == (n_states, 2)
    assert learner.evaluate(env, 100).score == 1
    seen = space.sample()
    assert learner.predict(seen) == 7 + answer(seen)


def test_an_unbounded_box_is_binned_where_it_goes_or_at_given_edges():
    env = Paying(spaces.Box(-np.inf, np.inf, (1,)), lambda x: x[0] > 0.5)
    assert QLearning().fit(env, 2000).evaluate(env, 300).score > 0.85
    learner = QLearning(bins=[[0.5]]).fit(env, 200)
    assert [choice.state for choice in learner.explain().choices] == ["-inf to 0.5", "0.5 to inf"]
    with pytest.raises(InputError, match="nan"):
        learner.predict([np.nan])


def test_intervals_cover_the_exact_value():
    mdp = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    learner = QLearning().fit(mdp, 300_000)
    exact = mdp.start @ evaluate_policy(mdp, learner.policy_)
    intervals = [learner.evaluate(mdp, 200, seed).discounted_interval for seed in range(200)]
    assert 0.9 <= np.mean([low <= exact <= high for low, high in intervals]) < 0.99


@both
def test_a_loaded_learner_resumes_as_the_original_does(kind, tmp_path):
    mdp = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    learner = kind(random_state=3).fit(mdp, 20_000)
    assert (clone(learner).fit(mdp, 20_000).q_ == learner.q_).all()
    assert (kind(random_state=4).fit(mdp, 20_000).q_ != learner.q_).any()
    clearlearn.save(learner, tmp_path / "q.clm")
    loaded = clearlearn.load(tmp_path / "q.clm")
    assert type(loaded) is kind and loaded.explain() == learner.explain()
    assert (loaded.partial_fit(mdp, 5000).q_ == learner.partial_fit(mdp, 5000).q_).all()
    assert loaded.curve_.steps[-1] == 25_000 and "25,000 steps" in str(loaded.explain())


@pytest.mark.parametrize("field", ["q", "visits", "reversals", "axes"])
def test_a_file_with_a_short_table_is_refused(field, tmp_path):
    learner = QLearning().fit(Maze("S.G"), 100)
    learner.model_ = replace(learner.model_, **{field: getattr(learner.model_, field)[:-1]})
    clearlearn.save(learner, tmp_path / "q.clm")
    with pytest.raises(InputError, match="damaged"):
        clearlearn.load(tmp_path / "q.clm")


def test_forbidden_actions_are_never_tried():
    learner = Sarsa(exploration=1).fit(MDP([[1], [1], [1]], [[-np.inf, -1, -np.inf]], 0.5), 1000)
    assert learner.q_.tolist() == [[-np.inf, pytest.approx(-2), -np.inf]]


def test_undiscounted_learning_heads_for_the_goal_or_says_that_it_cannot():
    mdp = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), discount=1)
    assert shortfall(mdp, QLearning().fit(mdp, 50_000)) == 0
    with pytest.warns(DataWarning, match="do not end"):
        QLearning().fit(MDP([[1]], [[1]], 1), 5000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QLearning().fit(gymnasium.make("Pendulum-v1")), "Actions must be Discrete"),
        (lambda: QLearning().fit(Paying(spaces.Box(0, 255, (9, 9)))), "do not fit a table"),
        (lambda: QLearning().fit(Paying(spaces.Box(0, 1, (9,)))), "fewer bins"),
        (lambda: QLearning().fit(Paying(spaces.Text(3))), "Observations must"),
        (lambda: QLearning().fit("FrozenLake-v1"), "Give an MDP"),
        (lambda: QLearning().fit(Maze("SG"), steps=0), "steps must"),
        (lambda: QLearning(discount=2).fit(Maze("SG")), "discount must"),
        (lambda: QLearning(exploration=-1).fit(Maze("SG")), "exploration must"),
        (lambda: QLearning().fit(Maze("SG"), 99).partial_fit(Maze("S.G")), "differ"),
        (lambda: QLearning().fit(Maze("SG"), 99).evaluate(Maze("S.G").to_env()), "differ"),
        (lambda: QLearning().fit(Maze("SG"), 99).predict(2), "outside its space"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
