"""Extra fits on part of a study's rows, scored on rows that they have not seen."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.target import Target
from clearlearn.evaluate.outcomes import Outcomes, answers_of, pooled
from clearlearn.study.fitting.candidates import Learner
from clearlearn.study.fitting.contest import Contest

_FEWEST_ROWS, _FEWEST_GROUPS = 15, 6
_ONE_SAMPLE_ROWS = 4000  # from here on, a second sample of each size adds little
_NEARLY = 0.9
_MOST_SCORED = 10_000


@dataclass(frozen=True, eq=False)
class Refits:
    """One learner's fits on up to half of the rows: on each half in turn, if the table is small."""

    contest: Contest
    learner: Learner
    _fits: dict[int, list[Any]] = field(default_factory=dict)

    @property
    def tests(self) -> list[Indices]:
        return [test for _, test in self._halves]

    def pools(self, size: int) -> list[Indices]:
        """Rows to learn from, for each of ``tests``. There are none if that would be too few."""
        pools, groups = [np.sort(pool[:size]) for pool, _ in self._halves], self.contest.plan.groups
        fewest = _FEWEST_ROWS if groups is None else _FEWEST_GROUPS
        counts = [len(pool if groups is None else np.unique(groups[pool])) for pool in pools]
        whole = min(map(len, pools)) >= _NEARLY * size  # one large group can make the halves uneven
        return pools if whole and size >= _FEWEST_ROWS and min(counts) >= fewest else []

    def fitted(self, *sizes: int) -> list[list[Any]]:
        """For each size, the model of each of its pools. Each is fitted once, the largest first."""
        new = sorted(set(sizes) - self._fits.keys(), reverse=True)
        pools = {size: self.pools(size) for size in new}
        learn = partial(self.contest.fit, "refit", self.learner)
        models = iter(self.contest.each(learn, list(chain(*pools.values()))))
        self._fits.update({size: [next(models) for _ in pools[size]] for size in new})
        return [self._fits[size] for size in sizes]

    def outcomes(
        self, models: list[Any], rows: list[Indices], target: Target | None = None
    ) -> Outcomes:
        """Each model's answers on its rows. Classes are codes, unless ``target`` names them."""
        data, task, rows = self.contest.data, self.contest.task, list(map(_thinned, rows))
        folds = [
            answers_of(model, data[own], target or task.coded)
            for model, own in zip(models, rows, strict=True)
        ]
        return pooled(folds, task.y[np.concatenate(rows)], task.target)

    @cached_property
    def _halves(self) -> list[tuple[Indices, Indices]]:
        """Shuffled rows to learn from, with rows to test on that are later or of other groups."""
        plan, random = self.contest.plan, np.random.default_rng(self.contest.seed)
        if plan.forward:
            train, test = plan.splits[-1]
            return [(random.permutation(train), _thinned(test))]
        n_rows = len(self.contest.task.y)
        groups = np.arange(n_rows) if plan.groups is None else plan.groups
        rank = random.permutation(groups.max() + 1)[groups]
        order = np.argsort(rank, stable=True)
        first, second = np.split(order, [np.searchsorted(rank[order], rank[order[n_rows // 2]])])
        both = [(first, _thinned(np.sort(second))), (second, np.sort(first))]
        return both[: 1 if n_rows >= _ONE_SAMPLE_ROWS else 2]


def _thinned(rows: Indices) -> Indices:
    if len(rows) <= _MOST_SCORED:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_SCORED, replace=False))
