"""Cross-validating each candidate on the same folds, with its tuning inside each fold."""

import logging
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import thread_count
from clearlearn.core.errors import require
from clearlearn.core.schema import Encoded
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, Estimate, estimate
from clearlearn.evaluate.validation import out_of_fold
from clearlearn.study.candidates import BASELINE, YARDSTICK, Learner, Lesson, baseline
from clearlearn.study.plan import Plan
from clearlearn.study.task import Task
from clearlearn.study.yardstick import Yardstick

_log = logging.getLogger("clearlearn")
_COMMON_ROWS = 10_000
# A mean of n rows has an R² of about −χ²/n on new ones, which no row's influence shows.
_ERROR_OF_THE_MEAN = 2.5
_SMALL = 2**15  # cells, below which boosting is faster on one thread


@dataclass(frozen=True, eq=False)
class Contest:
    """Inside the folds, classes are their codes, which are faster to handle than labels."""

    data: Encoded
    task: Task
    plan: Plan
    seed: int

    def score(self, name: str, learner: Learner) -> Estimate:
        return self._estimate(name, learner, ours=True)

    def score_yardstick(self) -> Estimate:
        with threadpool_limits(1 if self.data.matrix.size < _SMALL else thread_count(), "openmp"):
            return self._estimate(YARDSTICK, Yardstick, ours=False)

    def final(self, name: str, learner: Learner) -> Any:
        """The model of all rows, with the table's own labels."""
        _log.debug("Fitting %s on all rows", name)
        fitted = learner(self.lesson(None))
        fitted.model_ = replace(fitted.model_, target=self.task.target)
        return fitted

    def lesson(self, rows: Indices | None) -> Lesson:
        X, y, groups = self.data, self.task.y, self.plan.groups
        if rows is not None:
            X, y, groups = X[rows], y[rows], None if groups is None else groups[rows]
        return Lesson(X, y, groups, self.task, self.plan.tuning, self.seed)

    def _estimate(self, name: str, learner: Learner, ours: bool) -> Estimate:
        task, splits, started = self.task, self.plan.splits, count(1)
        coded = replace(task.target, labels=tuple(range(len(task.target.labels))), dtype="int64")
        compared = ours and name != BASELINE and not self.plan.forward
        common = np.random.default_rng(0).permutation(len(task.y))[:_COMMON_ROWS]
        on_common_rows: list[float] = []
        _log.info("Cross-validating %s", name)

        def fit(rows: Indices) -> Any:
            _log.debug("Cross-validating %s: fold %d of %d", name, next(started), len(splits))
            model = (learner if np.ptp(task.y[rows]) else baseline)(self.lesson(rows))
            if compared:
                seen = out_of_fold(
                    lambda _: model, self.data, coded, task.y, [(rows, common)], False
                )
                on_common_rows.append(task.metric.measure(seen[1])[0])
            return model

        rows, outcomes = out_of_fold(fit, self.data, coded, task.y, splits, threads=ours)
        if name == BASELINE and task.metric.name == "auc":
            # It ranks no row above another. Its folds' shares differ, but that is not a ranking.
            outcomes = replace(outcomes, probabilities=np.ones((len(rows), outcomes.n_classes)))
        units = None if self.plan.units is None else self.plan.units[rows]
        scored = estimate(task.metric, outcomes, units, CROSS_VALIDATION_WIDENING)
        require(
            np.isfinite(scored.score),
            f"{task.metric.title} is undefined: {task.target.name!r} does not vary enough in the "
            "rows that are tested. Use --time none if the rows are sorted by it.",
        )
        if name == BASELINE and task.metric.name == "r2":
            return replace(scored, instability=_ERROR_OF_THE_MEAN / len(scored.influence))
        # The saved model may differ from the folds' models as much as they differ from each other.
        wobble = np.nan_to_num(np.std(sorted(on_common_rows), ddof=1)) if compared else 0.0
        return replace(scored, instability=float(wobble))
