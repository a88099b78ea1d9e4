"""Cross-validating each candidate on the same folds, with its tuning inside each fold."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map
from clearlearn.core.errors import require
from clearlearn.core.schema import Encoded
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, Estimate, estimate
from clearlearn.evaluate.outcomes import Answers, answers_of, pooled
from clearlearn.evaluate.validation import suits_threads
from clearlearn.study.checks.plan import Plan
from clearlearn.study.checks.task import Task
from clearlearn.study.fitting.candidates import BASELINE, YARDSTICK, Learner, Lesson, baseline

Item = TypeVar("Item")

_log = logging.getLogger("clearlearn")
_COMMON_ROWS = 10_000
# A mean of n rows has an R² of about −χ²/n on new ones, which no row's influence shows.
_ERROR_OF_THE_MEAN = 2.5


class _Fold(NamedTuple):
    answers: Answers
    common_score: float  # on the rows that every fold's model is scored on, or 0


@dataclass(frozen=True, eq=False)
class Contest:
    """Inside the folds, classes are their codes, which are faster to handle than labels."""

    data: Encoded
    task: Task
    plan: Plan
    seed: int

    def run(self, learners: dict[str, Learner]) -> tuple[dict[str, Estimate], dict[str, Any]]:
        """Each learner's estimate and, but for the yardstick, its model of all rows."""
        kept = {name: learner for name, learner in learners.items() if name != YARDSTICK}
        self.prepare(kept)
        folds = range(len(self.plan.splits))
        # Learners alternate, so that boosting, which holds the GIL, runs beside one that does not.
        fits = [*product([None], kept), *product(folds, reversed(learners))]
        started = count(1)

        def work(fit: tuple[int | None, str]) -> Any:
            fold, name = fit
            _log.debug("Fitting model %d of %d: %s", next(started), len(fits), name)
            if fold is None:
                return self.final(name, learners[name])
            return self._test(name, learners[name], fold)

        _log.info("Cross-validating %s", ", ".join(name for name in learners if name != BASELINE))
        done = dict(zip(fits, self.each(work, fits), strict=True))
        estimates = {
            name: self._estimate(name, [done[k, name] for k in folds]) for name in learners
        }
        return estimates, {name: done[None, name] for name in kept}

    def each(self, work: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
        """Work that fits models to these rows, side by side where that is faster."""
        if not suits_threads(self.data):
            return list(map(work, items))
        with one_blas_thread():
            return parallel_map(work, items)

    def prepare(self, learners: dict[str, Learner]) -> None:
        """Say which learners are to come. In memory, each is fitted when it is needed."""

    def fit(self, name: str, learner: Learner, rows: Indices | None) -> Any:
        """The model of these rows, or of all."""
        varied = rows is None or np.ptp(self.task.y[rows])
        return (learner if varied else baseline)(self.lesson(rows))

    def final(self, name: str, learner: Learner) -> Any:
        """The model of all rows, with the table's own labels."""
        fitted = self.fit(name, learner, None)
        fitted.model_ = replace(fitted.model_, target=self.task.target)
        return fitted

    def lesson(self, rows: Indices | None) -> Lesson:
        whole = Lesson(
            self.data, self.task.y, self.plan.groups, self.task, self.plan.tuning, self.seed
        )
        return whole if rows is None else whole[rows]

    def in_memory(self) -> "Contest":
        """The same contest, on the rows that are here."""
        return Contest(self.data, self.task, self.plan, self.seed)

    @cached_property
    def tested_rows(self) -> Indices:
        """The row of each out-of-fold outcome."""
        return np.concatenate([test for _, test in self.plan.splits])

    @cached_property
    def _common_rows(self) -> Indices:
        return np.sort(self.task.shuffled[:_COMMON_ROWS])

    def _test(self, name: str, learner: Learner, fold: int) -> _Fold:
        train, test = self.plan.splits[fold]
        model, target, rows = self.fit(name, learner, train), self.task.coded, self._common_rows
        answers = answers_of(model, self.data[test], target)
        if name in (BASELINE, YARDSTICK) or self.plan.forward:
            return _Fold(answers, 0.0)
        common = pooled([answers_of(model, self.data[rows], target)], self.task.y[rows], target)
        return _Fold(answers, self.task.metric.measure(common)[0])

    def _estimate(self, name: str, folds: list[_Fold]) -> Estimate:
        metric, rows = self.task.metric, self.tested_rows
        outcomes = pooled([fold.answers for fold in folds], self.task.y[rows], self.task.target)
        if name == BASELINE and metric.name == "auc":
            # It ranks no row above another. Its folds' shares differ, but that is not a ranking.
            outcomes = replace(outcomes, probabilities=np.ones((len(rows), outcomes.n_classes)))
        units = None if self.plan.units is None else self.plan.units[rows]
        scored = estimate(metric, outcomes, units, CROSS_VALIDATION_WIDENING)
        require(
            np.isfinite(scored.score),
            f"{metric.title} is undefined: {self.task.target.name!r} does not vary enough in the "
            "rows that are tested. Use --time none if the rows are sorted by it.",
        )
        if name == BASELINE and metric.name == "r2":
            return replace(scored, instability=_ERROR_OF_THE_MEAN / len(scored.influence))
        # The saved model may differ from the folds' models as much as they differ from each other.
        wobble = np.std([fold.common_score for fold in folds], ddof=len(folds) > 1)
        return replace(scored, instability=float(np.nan_to_num(wobble)))
