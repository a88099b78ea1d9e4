"""What is to be predicted: the task, the classes, the positive class and the metric."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, counted, quoted, require, suggestion
from clearlearn.core.levels import level_name, respelt_codes
from clearlearn.core.limits import MAX_CLASSES
from clearlearn.core.records import Finding
from clearlearn.core.target import Target, learn_classes, learn_values
from clearlearn.evaluate.metrics import Metric, metric_named
from clearlearn.study.checks.names import names_a_class, names_an_amount

TASKS = ("classification", "regression")
FEWEST_ROWS = 4

_POSITIVE_WORDS = ("1", "true", "yes", "y", "t", "positive", "pos", "ja", "oui", "si", "sí")
_FEW_BANDS, _FEW_CODES, _MOST_CODES = 5, 12, 100
_FEWEST_TO_STAND_OUT = 30
_IMBALANCED = 0.1
_DOMINANT = 0.75


@dataclass(frozen=True, eq=False)
class Task:
    """``y`` holds each row's class code, or its value."""

    target: Target
    y: np.ndarray
    metric: Metric
    findings: tuple[Finding, ...]

    @property
    def classify(self) -> bool:
        return bool(self.target.labels)

    @cached_property
    def ranks(self) -> Floats:
        return pl.Series(self.y).rank().to_numpy()

    @cached_property
    def shuffled(self) -> Indices:
        """Every row, in an order that says nothing and is the same on each run."""
        return np.random.default_rng(0).permutation(len(self.y))

    @property
    def coded(self) -> Target:
        """The target with each class named by its code."""
        return replace(self.target, labels=tuple(range(len(self.target.labels))), dtype="int64")

    @property
    def class_weight(self) -> str | None:
        """These metrics reward finding a rare class, which the likeliest label seldom does."""
        return "balanced" if self.metric.name in ("balanced_accuracy", "f1") else None


def define_task(
    column: pl.Series, source: str, task: str | None, metric: str | None, positive: object
) -> Task:
    """Decide from the target's values (none missing), unless the options say."""
    require(task in (None, *TASKS), f"There is no task {task!r}. {suggestion(str(task), TASKS)}")
    about = f"The target {column.name!r} in {source}"
    _refuse_unlearnable(column, about)
    if task is None and column.dtype.is_numeric():
        task = _task_of_options(metric, positive)
    classify = task == "classification" if task else _holds_classes(column)
    findings = () if task else _how_it_was_taken(column, classify)
    if classify:
        target, y = _classes(column, about, positive)
    else:
        require(
            column.dtype.is_numeric(), f"{about} holds text, so it needs --task classification."
        )
        require(positive is None, "--positive names a class, but the task is regression.")
        target, y = learn_values(column.cast(pl.Float64), len(column))
        findings += _wild_value(column.name, y)
    chosen = metric_named(metric or _usual_metric(target, y), classify)
    defined = Task(replace(target, name=column.name, metric=chosen.name), y, chosen, findings)
    return with_counts(defined, np.bincount(y)) if classify else defined


def with_counts(task: Task, counts: np.ndarray) -> Task:
    """With what there is to say about classes of these sizes."""
    own = (finding for finding in task.findings if finding.kind == "task")
    return replace(task, findings=(*own, *(_balance(task, counts) if task.classify else ())))


def is_whole(column: pl.Series) -> bool:
    """Whether it holds whole numbers, of whatever type."""
    if not column.dtype.is_float():
        return column.dtype.is_integer()
    values = column.drop_nulls().to_numpy()
    return np.array_equal(values, np.floor(values))


def _refuse_unlearnable(column: pl.Series, about: str) -> None:
    require(len(column), f"{about} is empty in every row. Name another column with --target.")
    require(
        not column.dtype.is_temporal(), f"{about} holds dates. Predict a number of days instead."
    )
    require(
        column.n_unique() > 1,
        f"{about} has only one value, {quoted(column[:1])}. Add rows with another.",
    )
    require(
        len(column) >= FEWEST_ROWS,
        f"{about} has only {counted(len(column), 'row')}. Scoring needs {FEWEST_ROWS} or more.",
    )


def _task_of_options(metric: str | None, positive: object) -> str | None:
    if metric is not None:
        return TASKS[not metric_named(metric).for_classes]
    return None if positive is None else TASKS[0]


def _holds_classes(column: pl.Series) -> bool:
    """Text, two values, a few whole numbers that repeat, or an even spread of codes from 0 or 1."""
    if not column.dtype.is_numeric() or column.n_unique() == 2:
        return True
    values, counts = np.unique(column.to_numpy(), return_counts=True)
    if not is_whole(column) or len(column) < 3 * len(values):
        return False
    if len(values) > _FEW_BANDS and _is_a_count(column.name, values, counts):
        return False
    if len(values) <= _FEW_CODES:
        return bool(np.ptp(values) < _MOST_CODES or len(column) >= 20 * len(values))
    consecutive = values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    return bool(
        consecutive and len(values) <= _MOST_CODES and counts.min() >= max(10, counts.max() / 2)
    )


def _is_a_count(name: str, values: np.ndarray, counts: np.ndarray) -> bool:
    """Named as an amount or, as visits and children do, thinning out from a peak near 0."""
    peak = counts.argmax()
    falls = (np.diff(counts[peak:]) <= 2 * np.sqrt(counts[peak:-1] + 1)).all()
    thins = values[0] in (0, 1) and 2 * peak < len(counts) and 10 * counts[-1] < counts[peak]
    return names_an_amount(name) or bool(falls and thins and not names_a_class(name))


def _how_it_was_taken(column: pl.Series, classify: bool) -> tuple[Finding, ...]:
    """A few whole numbers could be either classes or a quantity."""
    count = column.n_unique()
    few = classify or count <= min(_FEW_CODES, len(column) / 3)
    if count == 2 or not (few and is_whole(column)):
        return ()
    taken = (
        "so they are taken as classes. For a quantity, use --task regression."
        if classify
        else "but they look like a quantity. For classes, use --task classification."
    )
    message = f"{column.name!r} holds only {count} whole numbers, {taken}"
    return (Finding("task", (column.name,), message),)


def _wild_value(name: str, y: Floats) -> tuple[Finding, ...]:
    squares = (y - y.mean()) ** 2
    if len(y) < _FEWEST_TO_STAND_OUT or squares.max() <= squares.sum() / 2:
        return ()
    message = (
        f"One value of {name!r}, {y[squares.argmax()]:.10g}, makes most of its variation, and so "
        "decides the score. If it is a mistake, or a code for unknown, empty its cell."
    )
    return (Finding("task", (name,), message),)


def _classes(column: pl.Series, about: str, positive: object) -> tuple[Target, np.ndarray]:
    count = column.n_unique()
    require(
        count <= MAX_CLASSES,
        f"{about} has {count:,} classes, and the limit is {MAX_CLASSES:,}. Merge some of them.",
    )
    if column.dtype.is_float():
        column = column.cast(pl.Int64 if is_whole(column) else pl.String)
    target, y = learn_classes(column, len(column))
    counts = np.bincount(y)
    if np.count_nonzero(counts > 1) < 2 or (count > 20 and count > len(y) / 2):
        raise InputError(
            f"{about} has {count:,} classes in {len(y):,} rows, and too few repeat to score a "
            f"model ({quoted(target.classes[counts == 1], 3)}: one row each). Add rows, or name "
            "another column with --target."
        )
    require(positive is None or count == 2, f"--positive needs two classes. {about} has {count}.")
    return replace(target, positive=_positive(target, counts, positive) if count == 2 else None), y


def _positive(target: Target, counts: np.ndarray, given: object) -> int:
    """The class that was named, or the one that says yes, or the rarer."""
    names = [level_name(label) for label in target.labels]
    if given is not None:
        name = level_name(given)
        code = names.index(name) if name in names else respelt_codes([name], names)[0]
        require(
            code == code, f"{target.name!r} has no class {name!r}. Choose from {quoted(names)}."
        )
        return int(code)
    yes = [name.strip("'\"").casefold() in _POSITIVE_WORDS for name in names]
    coded = sorted(names) == ["1", "2"]  # 1 does not say yes here
    return yes.index(True) if sum(yes) == 1 and not coded else int(counts[1] <= counts[0])


def _usual_metric(target: Target, y: np.ndarray) -> str:
    """Accuracy is used only where always naming the largest class is not already good."""
    if not target.labels:
        return "r2"
    return (
        "auc"
        if len(target.labels) == 2 or np.bincount(y).max() > _DOMINANT * len(y)
        else "accuracy"
    )


def _balance(task: Task, counts: np.ndarray) -> list[Finding]:
    n_rows, name, findings = counts.sum(), task.target.name, []
    rare = np.flatnonzero(counts < np.clip(n_rows / len(counts) / 2, 3, 10))
    if len(rare):
        listed = ", ".join(
            f"{quoted([task.target.labels[k]])} ({counted(counts[k], 'row')})" for k in rare[:5]
        )
        more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
        message = (
            f"Too few rows to learn or score well: class {listed}{more}. They are kept; "
            "add rows or merge classes."
        )
        findings.append(Finding("rare_class", (name,), message))
    if task.class_weight:
        message = (
            f"To suit {task.metric.title}, every class was given the same total weight. "
            "The probabilities are those of a population with equal classes."
        )
        findings.append(Finding("class_weights", (name,), message))
    elif counts.max() >= (1 - _IMBALANCED) * n_rows:
        usual = quoted([task.target.labels[counts.argmax()]])
        message = (
            f"{counts.max() / n_rows:.1%} of rows are {usual}, so the prediction may seldom "
            "be anything else. Rank rows by probability, or use --metric balanced_accuracy."
        )
        findings.append(Finding("imbalance", (name,), message))
    return findings
