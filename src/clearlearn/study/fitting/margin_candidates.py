"""The support vector machine and the perceptron as candidates: scaled, and tuned on a sample."""

import logging
from collections.abc import Callable, Container
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

import clearlearn
from clearlearn.core.arrays import Indices
from clearlearn.evaluate.folds import Split, list_splits
from clearlearn.evaluate.outcomes import answers_of, pooled

if TYPE_CHECKING:
    from clearlearn.study.fitting.candidates import Lesson

MOST_KERNEL_ROWS = 50_000  # an RBF machine's time grows with their square
_TRIAL_ROWS, _TESTED_ROWS = 3000, 2500
_STEP, _TRIFLE = 4.0, 0.002
_POWERS_OF_C, _POWERS_OF_GAMMA = range(-2, 5), range(-3, 4)
_LINEAR_CS = {-1: 0.01, 0: 0.1, 1: 1.0, 2: 10.0}  # by their steps from the first one tried
_PASSES = 20

Setting = tuple[int, int]


def svm(lesson: "Lesson") -> Any:
    """An RBF machine, or a linear one if that scores as well, since it can be read."""
    kind = clearlearn.SVC if lesson.task.classify else clearlearn.SVR
    score, usual = _judge(lesson), _usual_gamma(lesson)

    def rbf(setting: Setting) -> Any:
        return kind(C=_STEP ** setting[0], gamma=usual * _STEP ** setting[1], standardize=True)

    def line(setting: Setting) -> Any:
        return kind(kernel="linear", C=_LINEAR_CS[setting[0]], standardize=True)

    curved, curved_score = _climb(lambda s: score(rbf(s)), _POWERS_OF_C, _POWERS_OF_GAMMA)
    straight, straight_score = _climb(lambda s: score(line(s)), _LINEAR_CS, [0])
    linear = not _beats(curved_score, straight_score)
    model = line(straight) if linear else rbf(curved)
    if lesson.task.classify:
        model.set_params(
            probability=True, random_state=lesson.seed, class_weight=lesson.task.class_weight
        )
    used = None
    if not linear and len(lesson.y) > MOST_KERNEL_ROWS:
        logging.getLogger("clearlearn").info(
            "The RBF machine learns from a sample of %s rows.", f"{MOST_KERNEL_ROWS:,}",
            extra={"lasting": True},
        )  # fmt: skip
        rows = _sampled(np.arange(len(lesson.y)), MOST_KERNEL_ROWS, lesson)
        used = np.bincount(rows, minlength=len(lesson.y))
    return model.fit(lesson.X, lesson.y, used, lesson.groups)


def perceptron(lesson: "Lesson") -> Any:
    """The averaged perceptron, after as many passes as predict best."""

    def averaged(passes: int) -> Any:
        return clearlearn.Perceptron(average=True, max_iter=passes, random_state=lesson.seed)

    score = _judge(lesson)
    return lesson.teach(max(map(averaged, (_PASSES, 3, 1, 10 * _PASSES)), key=score))


def _beats(score: float, other: float) -> bool:
    """A smaller gain is mostly luck, and not worth a slower or less readable machine."""
    return score > other + _TRIFLE * abs(score)


def _climb(
    score: Callable[[Setting], float], cs: Container[int], gammas: Container[int]
) -> tuple[Setting, float]:
    """Move to the best neighbour on the grid while there is a better one.

    More C and less gamma go together, so that diagonal counts as a neighbour.
    """
    here, score = (0, 0), cache(score)
    while True:
        moves = ((0, 0), (-1, 0), (0, -1), (1, 0), (0, 1), (1, -1))
        near = [(here[0] + a, here[1] + b) for a, b in moves]
        best = max((s for s in near if s[0] in cs and s[1] in gammas), key=score)
        if not _beats(score(best), score(here)):
            return here, score(here)
        here = best


def _usual_gamma(lesson: "Lesson") -> float:
    """What ``gamma="scale"`` comes to: a machine with nothing to learn works it out at once."""
    return clearlearn.SVR(standardize=True).fit(lesson.X, np.zeros(len(lesson.y))).gamma_


def _judge(lesson: "Lesson") -> Callable[[Any], float]:
    """A model's held-out score by the job's metric, with higher better."""
    task, splits = lesson.task, _trial_splits(lesson)

    def score(model: Any) -> float:
        if not splits:
            return 0.0
        if task.classify:
            model.set_params(class_weight=task.class_weight)
        folds = [
            answers_of(model.fit(lesson.X[train], lesson.y[train]), lesson.X[test], task.coded)
            for train, test in splits
        ]
        truth = np.concatenate([lesson.y[test] for _, test in splits])
        value = task.metric.measure(pooled(folds, truth, task.target))[0]
        return float(np.nan_to_num(task.metric.sign * value, nan=-np.inf))

    return score


def _trial_splits(lesson: "Lesson") -> list[Split]:
    """The last few of the tuning folds, cut down to a size that is quick to try."""
    cv = min(lesson.cv, 4) if isinstance(lesson.cv, int) else lesson.cv
    every = list_splits(cv, lesson.y, lesson.y, lesson.task.classify, lesson.groups, lesson.seed)
    splits: list[Split] = []
    for train, test in reversed(every):
        if np.ptp(lesson.y[train]) and sum(len(rows) for _, rows in splits) < _TESTED_ROWS / 2:
            splits.append(
                (_sampled(train, _TRIAL_ROWS, lesson), _sampled(test, _TESTED_ROWS, lesson))
            )
    return splits


def _sampled(rows: Indices, most: int, lesson: "Lesson") -> Indices:
    """Each class keeps its share, and one row at least."""
    if len(rows) <= most:
        return rows
    rows = np.random.default_rng(lesson.seed).permutation(rows)
    if not lesson.task.classify:
        return np.sort(rows[:most])
    rows = rows[np.argsort(lesson.y[rows], kind="stable")]
    chosen = np.diff(lesson.y[rows], prepend=-1) > 0
    chosen[np.linspace(0, len(rows) - 1, most - chosen.sum()).astype(np.int64)] = True
    return np.sort(rows[chosen])
