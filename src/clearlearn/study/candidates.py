"""The models that the main job compares. Each tunes itself on whatever rows it is given."""

from collections.abc import Callable, Sequence
from typing import Any

from clearlearn.core.errors import require, suggestion
from clearlearn.linear.estimators import LinearRegression, LogisticRegression
from clearlearn.study.task import Task
from clearlearn.tree.estimators import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE, YARDSTICK = "baseline", "boosting"


def baseline(task: Task) -> Any:
    """The class shares or the mean: a tree of one leaf."""
    return (DecisionTreeClassifier if task.classify else DecisionTreeRegressor)(max_depth=0)


def _tree(task: Task, tuning: Any, seed: int) -> Any:
    shared: dict[str, Any] = {"prune": "cv", "cv": tuning, "se_rule": 0.25, "random_state": seed}
    shared["min_samples_leaf"] = min(10, max(1, len(task.y) // 100))
    if not task.classify:
        return DecisionTreeRegressor(**shared)
    return DecisionTreeClassifier(**shared, smoothing=1.0, class_weight=task.class_weight)


def _linear(task: Task, tuning: Any, seed: int) -> Any:
    if not task.classify:
        return LinearRegression("cv", cv=tuning, random_state=seed)
    return LogisticRegression(
        "cv", cv=tuning, class_weight=task.class_weight, tol=1e-5, random_state=seed
    )


_MAKERS: dict[str, Callable[[Task, Any, int], Any]] = {"tree": _tree, "linear": _linear}
_USUAL = ("tree", "linear")


def check_names(names: Sequence[str]) -> None:
    for name in names:
        require(name in _MAKERS, f"There is no model {name!r}. {suggestion(name, list(_MAKERS))}")


def candidates(names: Sequence[str], task: Task, tuning: Any, seed: int) -> dict[str, Any]:
    """Unfitted estimators by name. No names means the usual ones."""
    return {name: _MAKERS[name](task, tuning, seed) for name in names or _USUAL}
