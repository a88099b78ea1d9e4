"""Q-learning and Sarsa: a table of action values, learnt from experience alone."""

import logging
import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import stdtrit

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks
from clearlearn.core.errors import DataWarning, counted, require
from clearlearn.core.parameters import generator, number, whole
from clearlearn.core.text import Printable, rounded
from clearlearn.rl.agent import Agent
from clearlearn.rl.model import ActionValues, Curve
from clearlearn.rl.tasks import Played, Simulated, task_of
from clearlearn.rl.updates import SCHEDULED, Learner

_POINTS = 100
_BINNING, _LEARNING, _TESTING = range(3)
# With no discount, going nowhere would tie with going to the goal later.
_HIGHEST_DISCOUNT = 1 - 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Printable):
    """Greedy episodes: their mean return and mean discounted return, with 95% intervals."""

    score: float
    interval: tuple[float, float]
    discounted: float
    discounted_interval: tuple[float, float]
    returns: Floats
    cut_short: int

    def __str__(self) -> str:
        def spelt(mean: float, interval: tuple[float, float]) -> str:
            return f"{rounded(mean)} (95% interval {' to '.join(map(rounded, interval))})"

        cut = f"\n{self.cut_short:,} stopped at the time limit" if self.cut_short else ""
        return (
            f"Mean return over {counted(len(self.returns), 'episode')}: "
            f"{spelt(self.score, self.interval)}\n"
            f"Discounted: {spelt(self.discounted, self.discounted_interval)}{cut}"
        )


@dataclass(eq=False)
class TabularLearner(Agent[ActionValues]):
    """``discount`` defaults to the MDP's, or 0.99. ``learning_rate`` and ``exploration`` follow
    schedules unless given. ``bins`` cuts a box: a count, or a count or edges for each number.
    """

    discount: float | None = None
    learning_rate: float | None = None
    exploration: float | None = None
    bins: Any = 10
    random_state: int | None = None

    _ON_POLICY: ClassVar[bool]

    def fit(self, env_or_mdp: Any, steps: int | None = None) -> Self:
        """Learn from nothing, on a Gymnasium environment, an MDP or a Maze."""
        source = task_of(env_or_mdp)
        axes, first, q = source.blank(self.bins, generator(self.random_state, _BINNING))
        counts = np.zeros(len(q), np.int64), np.zeros(q.shape, np.int64)
        curve = Curve(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        blank = ActionValues(axes, first, source.discount, q, *counts, curve)
        self.model_ = self._trained(blank, source, steps)
        return self

    def partial_fit(self, env_or_mdp: Any, steps: int | None = None) -> Self:
        """Go on from the present table, with the schedules where they stand."""
        if not hasattr(self, "model_"):
            return self.fit(env_or_mdp, steps)
        self.model_ = self._trained(self.model_, self._suited(env_or_mdp), steps)
        return self

    def predict(self, observation: Any) -> int:
        """The greedy action for one observation."""
        return self._fitted.act(observation)

    def evaluate(
        self, env_or_mdp: Any, episodes: int = 1000, seed: int | None = None
    ) -> Evaluation:
        """Follow the greedy policy for some new episodes."""
        source, model, random = self._suited(env_or_mdp), self._fitted, generator(seed, _TESTING)
        source.begin(model, random)
        episodes = whole("episodes", episodes, 2, 10**8)
        returns, cut = source.returns(model, self._learner(model, random), episodes)
        plain, discounted = returns.T
        return Evaluation(*_estimated(plain), *_estimated(discounted), plain.copy(), int(cut))

    @property
    def q_(self) -> Floats:
        return self._fitted.q

    @property
    def policy_(self) -> Indices:
        return self._fitted.policy

    @property
    def values_(self) -> Floats:
        return self._fitted.q.max(axis=1)

    @property
    def curve_(self) -> Curve:
        return self._fitted.curve

    def _suited(self, env_or_mdp: Any) -> Simulated | Played:
        source = task_of(env_or_mdp)
        require(
            source.suits(self._fitted),
            "This task's states or actions differ from those that were learnt. Call fit on it.",
        )
        return source

    def _learner(self, model: ActionValues, random: np.random.Generator) -> Learner:
        rate, exploration = (
            SCHEDULED if getattr(self, name) is None else number(name, getattr(self, name), 0, 1)
            for name in ("learning_rate", "exploration")
        )
        tables = model.q.copy(), model.visits.copy(), model.reversals.copy()
        seed = random.integers(2**63, size=1, dtype=np.uint64)
        discount = min(model.discount, _HIGHEST_DISCOUNT)
        return Learner(*tables, seed, discount, rate, exploration, self._ON_POLICY)

    def _trained(self, model: ActionValues, source: Simulated | Played, steps: Any) -> ActionValues:
        steps = whole("steps", source.default_steps if steps is None else steps, 1, 10**15)
        if self.discount is not None:
            model = replace(model, discount=number("discount", self.discount, 0, 1))
        done = int(model.visits.sum())
        random = generator(self.random_state, _LEARNING, done)
        learner, stretches = self._learner(model, random), []
        source.begin(model, random)
        for part in row_blocks(steps, -(-steps // _POINTS)):
            stretches.append((done + part.stop, *source.learn(learner, part.stop - part.start)))
            logging.getLogger("clearlearn").debug(f"Learning: {done + part.stop:,} steps")
        reached, finished, cut, totals = map(np.array, zip(*stretches, strict=True))
        late = slice(-_POINTS // 10, None)
        if model.discount == 1 and 2 * cut[late].sum() >= finished[late].sum():
            message = "Most episodes do not end, so undiscounted values may mean nothing."
            warnings.warn(f"{message} Use a discount below 1, or more steps.", DataWarning, 3)
        kept = finished > 0
        curve = Curve(
            np.append(model.curve.steps, reached[kept]),
            np.append(model.curve.episodes, finished[kept]),
            np.append(model.curve.returns, totals[kept] / finished[kept]),
        )
        return replace(
            model, q=learner.q, visits=learner.visits, reversals=learner.reversals, curve=curve
        )


class QLearning(TabularLearner):
    """Learns the values of the best policy, whatever it does to explore.

    >>> from clearlearn.rl import MDP
    >>> QLearning().fit(MDP([[1], [1]], [[1, 2]], discount=0.9), steps=10_000).q_.round(3)
    array([[19., 20.]])
    """

    _ON_POLICY = False


class Sarsa(TabularLearner):
    """Learns the values of the policy that it follows, exploring included."""

    _ON_POLICY = True


def _estimated(sample: Floats) -> tuple[float, tuple[float, float]]:
    """The mean, and Student's interval for it."""
    mean = float(sample.mean())
    half = float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return mean, (mean - half, mean + half)
