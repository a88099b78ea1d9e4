"""Cross-validating each candidate on the same folds, with its tuning inside each fold."""

import logging
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import require
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, Estimate, estimate
from clearlearn.evaluate.validation import out_of_fold, suits_threads
from clearlearn.study.candidates import BASELINE, YARDSTICK, Learner, Lesson, baseline
from clearlearn.study.checks.plan import Plan
from clearlearn.study.checks.task import Task
from clearlearn.study.yardstick import Yardstick

_log = logging.getLogger("clearlearn")
_COMMON_ROWS = 10_000
# A mean of n rows has an R² of about −χ²/n on new ones, which no row's influence shows.
_ERROR_OF_THE_MEAN = 2.5
_SMALL = 2**13  # cells, below which boosting holds the GIL


@dataclass(frozen=True, eq=False)
class Contest:
    """Inside the folds, classes are their codes, which are faster to handle than labels."""

    data: Encoded
    task: Task
    plan: Plan
    seed: int

    @property
    def coded(self) -> Target:
        codes = tuple(range(len(self.task.target.labels)))
        return replace(self.task.target, labels=codes, dtype="int64")

    def prepare(self, learners: dict[str, Learner]) -> None:
        """Say which learners are to come. In memory, each is fitted when it is needed."""

    def fit(self, name: str, learner: Learner, rows: Indices | None) -> Any:
        """The model of these rows, or of all."""
        varied = rows is None or np.ptp(self.task.y[rows])
        return (learner if varied else baseline)(self.lesson(rows))

    def in_memory(self) -> "Contest":
        """The same contest, on the rows that are here."""
        return Contest(self.data, self.task, self.plan, self.seed)

    def score(self, name: str, learner: Learner) -> Estimate:
        return self._estimate(name, learner, ours=True)

    def score_yardstick(self) -> Estimate:
        return self._estimate(YARDSTICK, Yardstick, ours=False)

    def final(self, name: str, learner: Learner) -> Any:
        """The model of all rows, with the table's own labels."""
        _log.debug("Fitting %s on all rows", name)
        fitted = self.fit(name, learner, None)
        fitted.model_ = replace(fitted.model_, target=self.task.target)
        return fitted

    def lesson(self, rows: Indices | None) -> Lesson:
        X, y, groups = self.data, self.task.y, self.plan.groups
        if rows is not None:
            X, y, groups = X[rows], y[rows], None if groups is None else groups[rows]
        return Lesson(X, y, groups, self.task, self.plan.tuning, self.seed)

    def _estimate(self, name: str, learner: Learner, ours: bool) -> Estimate:
        task, splits, started = self.task, self.plan.splits, count(1)
        compared = ours and name != BASELINE and not self.plan.forward
        common = np.random.default_rng(0).permutation(len(task.y))[:_COMMON_ROWS]
        on_common_rows: list[float] = []
        _log.info("Cross-validating %s", name)

        def fit(rows: Indices) -> Any:
            _log.debug("Cross-validating %s: fold %d of %d", name, next(started), len(splits))
            model = self.fit(name, learner, rows)
            if compared:
                seen = out_of_fold(
                    lambda _: model, self.data, self.coded, task.y, [(rows, common)], False
                )
                on_common_rows.append(task.metric.measure(seen[1])[0])
            return model

        side_by_side = suits_threads(self.data) or (not ours and self.data.matrix.size > _SMALL)
        rows, outcomes = out_of_fold(fit, self.data, self.coded, task.y, splits, side_by_side)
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
