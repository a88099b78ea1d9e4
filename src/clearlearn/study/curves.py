"""Training against held-out error, as the model grows and as the table grows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import using_threads
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, estimate, spread_of
from clearlearn.evaluate.metrics import Outcomes
from clearlearn.evaluate.validation import out_of_fold
from clearlearn.study.candidates import BASELINE, baseline
from clearlearn.study.contest import Contest

if TYPE_CHECKING:
    from clearlearn.study.results import Study

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_FEWEST_ROWS, _FEWEST_GROUPS = 15, 6
_ONE_SAMPLE_ROWS = 4000  # from here on, a second sample of each size adds little
_MOST_SCORED = 10_000
_MOST_PENALTIES = 6


@dataclass(frozen=True, eq=False)
class Complexity:
    """The mean loss at each of the ``amounts`` that tuning tried. ``chosen`` is a position."""

    model: str
    measure: str
    loss: str
    amounts: Any
    training: Any
    validation: Any
    chosen: int


@dataclass(frozen=True, eq=False)
class Learning:
    """Scores by the number of training rows. ``gain`` is the last doubling's, with its 95% margin."""

    metric: str
    rows: Any
    training: Any
    validation: Any
    gain: float
    margin: float


@dataclass(frozen=True)
class Curves:
    """Each is None where there is nothing to vary, or too few rows."""

    complexity: Complexity | None
    learning: Learning | None


def curves_of(study: Study) -> Curves:
    with using_threads(study.trial.arguments.get("jobs")):
        return Curves(_complexity(study), _learning(study))


def tested_rows(contest: Contest) -> Indices:
    """The row of each out-of-fold outcome."""
    return np.concatenate([test for _, test in contest.plan.splits])


def _complexity(study: Study) -> Complexity | None:
    """The winner's own path or, if it has none, the tree's."""
    fitted = study.trial.fitted
    if study.winner == "linear":
        return _by_penalty(fitted["linear"], study.trial.contest)
    path = fitted["tree"].model_.path if "tree" in fitted else None
    if path is None or len(path.validation_loss) < 2:
        return None
    loss = "squared error of the probabilities" if study.classes else "mean squared error"
    chosen = int(np.abs(path.ccp_alphas - fitted["tree"].model_.ccp_alpha).argmin())
    losses = path.impurities, path.validation_loss
    return Complexity("the tree", "Leaves", loss, path.n_leaves, *losses, chosen)


def _by_penalty(fitted: Any, contest: Contest) -> Complexity | None:
    """Tuning keeps only held-out losses, so the training losses take a fit each."""
    path, lesson = fitted.model_.path, contest._lesson(None)
    if path is None or not path.losses.any():
        return None
    best = int(path.losses.argmin())
    kept = np.union1d(np.linspace(0, len(path.losses) - 1, _MOST_PENALTIES - 1).round(), best)
    kept = kept.astype(np.int64)

    def training_loss(k: int) -> float:
        refit = clone(fitted).set_params(penalty=float(path.penalties[k]))
        evidence = (fitted if k == best else lesson.teach(refit)).model_.evidence
        return evidence.loss / evidence.weight

    loss, factor = ("log loss", 1) if contest.task.classify else ("mean squared error", 2)
    training, held_out = np.array([training_loss(k) for k in kept]), path.losses[kept]
    return Complexity(
        "the linear model", "Freedom (1 / penalty)", loss, 1 / path.penalties[kept],
        factor * training, factor * held_out, int(np.searchsorted(kept, best)),
    )  # fmt: skip


def _learning(study: Study) -> Learning | None:
    """Every size is tested on the same rows. The largest is the cross-validation itself."""
    trial, contest = study.trial, study.trial.contest
    plan, task = contest.plan, contest.task
    if study.winner == BASELINE:
        return None
    full = len(plan.splits[-1][0])
    samples = _samples(contest, full)
    sizes = [round(full * share) for share in _SHARES]
    sizes = [n for n in sizes if all(_enough(contest, pool[:n]) for pool, _ in samples)]
    if not sizes:
        return None
    coded = replace(task.target, labels=tuple(range(len(task.target.labels))), dtype="int64")

    def answers(models: list[Any], tests: list[Indices]) -> Outcomes:
        splits: Any = list(zip(models, tests, strict=True))
        return out_of_fold(lambda model: model, contest.data, coded, task.y, splits, False)[1]

    def fit(rows: Indices) -> Any:
        learner = trial.learners[study.winner] if np.ptp(task.y[rows]) else baseline
        return learner(contest._lesson(rows))

    tests, training, held_out = [test for _, test in samples], [], []
    for size in sizes:
        pools = [np.sort(pool[:size]) for pool, _ in samples]
        models = [fit(rows) for rows in pools]
        training.append(answers(models, [_thinned(rows) for rows in pools]))
        held_out.append(answers(models, tests))
    rows, place = np.concatenate(tests), np.zeros(len(task.y), np.int64)
    place[tested_rows(contest)] = np.arange(len(trial.outcomes[study.winner].truth))
    held_out.append(replace(trial.outcomes[study.winner][place[rows]], fold=held_out[0].fold))
    final = study.model.model_
    coded_model = clone(study.model)
    coded_model.model_ = replace(final, target=coded)
    training.append(answers([coded_model], [_thinned(np.arange(len(task.y)))]))

    units = None if plan.units is None else plan.units[rows]
    *_, half, whole = scored = [estimate(task.metric, own, units) for own in held_out]
    margin = whole.critical_value * spread_of(whole.influence - half.influence)
    if not np.isfinite([half.score, whole.score]).all():
        return None
    return Learning(
        study.metric,
        np.array([*sizes, full]),
        np.array([task.metric.measure(own)[0] for own in training]),
        np.array([own.score for own in scored]),
        task.metric.sign * (whole.score - half.score),
        CROSS_VALIDATION_WIDENING * margin,
    )


def _samples(contest: Contest, full: int) -> list[tuple[Indices, Indices]]:
    """Shuffled rows to learn from, each with rows to test on that share no group with them."""
    plan, random = contest.plan, np.random.default_rng(contest.seed)
    if plan.forward:
        train, test = plan.splits[-1]
        return [(random.permutation(train), _thinned(test))]
    n_rows = len(contest.task.y)
    groups = np.arange(n_rows) if plan.groups is None else plan.groups
    rank = random.permutation(groups.max() + 1)[groups]
    order = np.argsort(rank, stable=True)
    cut = np.searchsorted(rank[order], rank[order[n_rows // 2]])
    first, second = order[:cut], order[cut:]
    both = [(first, _thinned(np.sort(second))), (second, np.sort(first))]
    return both[: 1 if n_rows >= _ONE_SAMPLE_ROWS else 2]


def _enough(contest: Contest, rows: Indices) -> bool:
    groups = contest.plan.groups
    return len(rows) >= _FEWEST_ROWS and (
        groups is None or len(np.unique(groups[rows])) >= _FEWEST_GROUPS
    )


def _thinned(rows: Indices) -> Indices:
    if len(rows) <= _MOST_SCORED:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_SCORED, replace=False))
