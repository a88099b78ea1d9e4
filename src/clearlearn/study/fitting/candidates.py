"""The models that the main job compares. Each tunes itself on whatever rows it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import clearlearn
from clearlearn.core.arrays import Indices
from clearlearn.core.errors import require, suggestion
from clearlearn.core.schema import Encoded
from clearlearn.core.stream import Stream, is_sampled, sample_size
from clearlearn.study.checks.task import Task
from clearlearn.study.fitting import margin_candidates

BASELINE, YARDSTICK = "baseline", "boosting"

SMALL_TREE_LEAVES = 8

_MANY_LEVELS, _RARE_ROWS = 30, 5
_OPTIMAL_DEPTHS = (1, 2, 3)
_FEWEST_TO_PRUNE, _FEWEST_TO_TUNE = 20, 50  # rows
_TRIAL_SECONDS, _SEARCH_SECONDS = 1, 10


@dataclass(frozen=True, eq=False)
class Lesson:
    """Rows to learn from, and how to tune on them. Classes are codes.

    With a ``stream``, that is what is learnt from, and these rows are its sample.
    """

    X: Encoded
    y: np.ndarray
    groups: Indices | None
    task: Task
    cv: Any
    seed: int
    stream: Stream | None = None

    def __getitem__(self, rows: Indices) -> "Lesson":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], groups=groups)

    def teach(self, model: Any) -> Any:
        if self.task.classify:
            model.set_params(class_weight=self.task.class_weight)
        return model.fit(self.stream or self.X, self.y, groups=self.groups)


Learner = Callable[[Lesson], Any]


def baseline(lesson: Lesson) -> Any:
    """The class shares or the mean: a tree of one leaf.

    For F1 the best blind guess is always the positive class, so that class gets the most weight.
    """
    model, positive = _tree_kind(lesson.task)(max_depth=0), lesson.task.target.positive
    if lesson.task.metric.name == "f1" and positive is not None and np.ptp(lesson.y):
        counts = lesson.stream.totals.by_class if lesson.stream else np.bincount(lesson.y)
        model.set_params(
            class_weight={positive: 1.001 * float(counts[1 - positive] / counts[positive])}
        )
    return model.fit(lesson.stream or lesson.X, lesson.y)


def _tree(lesson: Lesson, most_leaves: int | None = None) -> Any:
    tree = _tree_kind(lesson.task)(
        max_leaf_nodes=most_leaves,
        prune="cv" if len(lesson.y) >= _FEWEST_TO_PRUNE else None,
        cv=lesson.cv,
        se_rule=0.25,
        min_samples_leaf=min(10, max(1, len(lesson.y) // 100)),
        smoothing=1.0 if lesson.task.classify else 0.0,
        random_state=lesson.seed,
    )
    return replace(lesson, X=_without_rare_levels(lesson.X)).teach(tree)


def _without_rare_levels(data: Encoded) -> Encoded:
    """Among many levels, one with a few rows counts as missing: a split could only memorise it."""
    many = [j for j, f in enumerate(data.schema.features) if len(f.levels) > _MANY_LEVELS]
    matrix = data.matrix.copy("K") if many else data.matrix
    for j in many:
        slots = np.fmax(matrix[:, j] + 1, 0).astype(np.int64)
        matrix[np.bincount(slots)[slots] < _RARE_ROWS, j] = np.nan
    return replace(data, matrix=matrix)


def small_tree(lesson: Lesson) -> Any:
    """A tree short enough to print on a card."""
    return _tree(lesson, SMALL_TREE_LEAVES)


def _linear(lesson: Lesson) -> Any:
    kind = clearlearn.LogisticRegression if lesson.task.classify else clearlearn.LinearRegression
    model = kind("cv", cv=lesson.cv, random_state=lesson.seed)
    share = sample_size(len(lesson.X.schema.columns) + 1) / len(lesson.y)
    rows = np.flatnonzero(is_sampled(np.arange(len(lesson.y)), share))
    if lesson.stream or share >= 1 or not np.ptp(lesson.y[rows]):
        return lesson.teach(model)
    # Tuned on the very sample that a stream would have, so that both give one model.
    tuned = lesson[rows].teach(model).model_
    lesson.teach(model.set_params(penalty=tuned.penalty))
    model.model_ = replace(model.model_, path=tuned.path)
    return model.set_params(penalty="cv")


def _additive(lesson: Lesson) -> Any:
    kind = clearlearn.AdditiveClassifier if lesson.task.classify else clearlearn.AdditiveRegressor
    return lesson.teach(kind(cv=lesson.cv, random_state=lesson.seed))


def _bayes(lesson: Lesson) -> Any:
    return lesson.teach(
        clearlearn.NaiveBayes(alpha="cv", calibrate=True, cv=lesson.cv, random_state=lesson.seed)
    )


def _optimal(lesson: Lesson) -> Any:
    """The shallowest of the depths that predict best."""
    weight = lesson.task.class_weight

    def held_out(depth: int) -> float:
        trial = clearlearn.OptimalTreeClassifier(
            max_depth=depth, time_limit=_TRIAL_SECONDS, class_weight=weight
        )
        cv = 3 if isinstance(lesson.cv, int) else lesson.cv
        metric = "balanced_accuracy" if weight else "accuracy"
        return clearlearn.cross_validate(
            trial, lesson.X, lesson.y, cv, lesson.groups, metric, random_state=lesson.seed
        ).score

    tunable = len(lesson.y) >= _FEWEST_TO_TUNE and (
        lesson.groups is None or len(np.unique(lesson.groups)) > 9
    )
    depth = max(_OPTIMAL_DEPTHS, key=held_out) if tunable else _OPTIMAL_DEPTHS[-1]
    return lesson.teach(
        clearlearn.OptimalTreeClassifier(max_depth=depth, time_limit=_SEARCH_SECONDS, smoothing=1.0)
    )


def _tree_kind(task: Task) -> Any:
    return clearlearn.DecisionTreeClassifier if task.classify else clearlearn.DecisionTreeRegressor


_LEARNERS: dict[str, Learner] = {
    "tree": _tree,
    "linear": _linear,
    "additive": _additive,
    "bayes": _bayes,
    "small-tree": small_tree,
    "optimal": _optimal,
    "perceptron": margin_candidates.perceptron,
    "svm": margin_candidates.svm,
}
_USUAL = ("tree", "linear", "additive", "bayes")
_CLASSIFIERS = {"bayes", "optimal", "perceptron"}
IN_MEMORY_ONLY = {"optimal", "perceptron", "svm"}
READERS = {"linear", "bayes"}  # of free text


def candidates(names: Sequence[str], task: Task) -> dict[str, Learner]:
    """The learners with these names. No names means the usual ones that suit the task."""
    suited = [name for name in _LEARNERS if task.classify or name not in _CLASSIFIERS]
    for name in names:
        require(name in _LEARNERS, f"There is no model {name!r}. {suggestion(name, suited)}")
        require(name in suited, f"--model {name} predicts classes only. Use {', '.join(suited)}.")
    return {name: _LEARNERS[name] for name in names or _USUAL if name in suited}
