"""Training against held-out error, as the model grows and as the table grows."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import using_threads
from clearlearn.evaluate.intervals import CROSS_VALIDATION_WIDENING, estimate, spread_of
from clearlearn.study.fitting.candidates import BASELINE, Learner, candidates
from clearlearn.study.fitting.contest import Contest
from clearlearn.study.fitting.margin_candidates import MOST_KERNEL_ROWS
from clearlearn.study.fitting.refits import Refits

if TYPE_CHECKING:
    from clearlearn.study.fitting.results import Study

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_POINTS = 5  # on a curve whose points each take work
_SEARCH_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Complexity:
    """The mean loss at each of the ``amounts`` of freedom. ``chosen`` is a position in them."""

    model: str
    measure: str
    loss: str
    amounts: np.ndarray
    training: Floats
    validation: Floats
    chosen: int


@dataclass(frozen=True, eq=False)
class Learning:
    """Scores by the number of training rows.

    ``gain`` is what the last step brought, give or take ``margin`` at 95%. That step is a doubling,
    unless the table was streamed: then it is from half of the sample to the whole table.
    """

    metric: str
    tested: int
    rows: np.ndarray
    training: Floats  # the last is the saved model's, on all rows
    validation: Floats
    intervals: Floats
    gain: float
    margin: float


@dataclass(frozen=True)
class Curves:
    """Each is None where there is nothing to vary, or too few rows."""

    complexity: Complexity | None
    learning: Learning | None


def curves_of(study: Study) -> Curves:
    refits = Refits(study.trial.contest, _as_tuned(study))
    with using_threads(study.trial.arguments.get("jobs")), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # these fits are not the user's model
        learning = _learning(study, refits)
        own = _OWN_DIAL.get(study.winner, lambda *_: None)(study, refits)
        return Curves(own or _by_leaves(study), learning)


def _as_tuned(study: Study) -> Learner:
    """The winner with the settings that it chose. Trees and curves still choose their own size.

    A penalty on the summed loss is a prior, so it suits any number of rows.
    """
    if study.winner == "svm" and study.rows > MOST_KERNEL_ROWS:
        return study.trial.learners["svm"]  # which samples the rows
    model = clone(study.model)
    if study.winner == "linear":
        model.set_params(penalty=study.model.penalty_)
    if study.winner == "optimal":
        model.set_params(time_limit=_SEARCH_SECONDS)
    return lambda lesson: lesson.teach(clone(model))


def _by_leaves(study: Study) -> Complexity | None:
    """Pruning has scored every size already. A tree also stands in for models with no dial."""
    contest, fitted = study.trial.contest, study.trial.fitted
    tree = study.model if study.winner == "small-tree" else fitted.get("tree")
    model = (tree or candidates(["tree"], contest.task)["tree"](contest.lesson(None))).model_
    path = model.path
    if path is None or len(path.validation_loss) < 2:
        return None
    loss = "squared error of the probabilities" if study.classes else "mean squared error"
    chosen = int(np.abs(path.ccp_alphas - model.ccp_alpha).argmin())
    name = "the tree" if study.winner.endswith("tree") else "a tree, for comparison"
    losses = path.impurities, path.validation_loss
    return Complexity(name, "Leaves", loss, path.n_leaves, *losses, chosen)


def _by_penalty(study: Study, refits: Refits) -> Complexity | None:
    """Tuning keeps only held-out losses, so the training losses take a fit each."""
    path, lesson = study.model.model_.path, refits.contest.lesson(None)
    if path is None or not path.losses.any():
        return None
    best = int(path.losses.argmin())
    kept = np.union1d(np.linspace(0, len(path.losses) - 1, _POINTS).round().astype(int), best)

    def training_loss(k: int) -> float:
        refit = clone(study.model).set_params(penalty=float(path.penalties[k]))
        is_saved = k == best and len(lesson.y) == study.rows  # a stream tunes on its sample
        evidence = (study.model if is_saved else lesson.teach(refit)).model_.evidence
        return evidence.loss / evidence.weight

    loss, factor = ("log loss", 1) if study.classes else ("mean squared error", 2)
    training = np.array(refits.contest.each(training_loss, kept.tolist()))
    return Complexity(
        "the linear model", "Freedom (1 / penalty)", loss, 1 / path.penalties[kept],
        factor * training, factor * path.losses[kept], int(np.searchsorted(kept, best)),
    )  # fmt: skip


def _by_steps(study: Study, refits: Refits) -> Complexity | None:
    """The curves of a model that the learning curve needs anyway, averaged over fewer ranges."""
    size = round(_full_size(refits.contest) * _SHARES[-1])
    [models], metric = refits.fitted(size), refits.contest.task.metric
    if not all(hasattr(model.model_, "terms") for model in models):  # it saw only one class
        return None
    axes = [term.axes[0] for model in models for term in model.model_.terms if len(term.axes) == 1]
    most = max((len(axis.cuts) + 1 for axis in axes), default=0)
    if most < _POINTS:
        return None
    counts, errors = np.unique(np.geomspace(2, most, _POINTS).round().astype(int)), []
    for count in counts:
        coarse = [_coarsened(model, count) for model in models]
        scored = (refits.outcomes(coarse, rows) for rows in (refits.pools(size), refits.tests))
        errors.append([metric.measure(own)[0] for own in scored])
    training, held_out = (np.array(errors) if metric.scale == "error" else 1 - np.array(errors)).T
    loss = metric.title if metric.scale == "error" else f"1 − {metric.title}"
    measure = f"Most steps in a curve, on {size:,} rows"
    return Complexity(
        "the additive model", measure, loss, counts, training, held_out, len(counts) - 1
    )


def _coarsened(fitted: Any, steps: int) -> Any:
    def coarse(term: Any) -> Any:
        if len(term.axes) > 1 or len(term.axes[0].cuts) < steps:
            return term
        shares, values = term.shares[1:] + 1e-12, term.values.copy()  # bin 0 is for missing
        step = (steps * (np.cumsum(shares) - shares / 2) / shares.sum()).astype(np.int64)
        for own in values[:, 1:]:
            own[:] = np.bincount(step, own * shares)[step] / np.bincount(step, shares)[step]
        return replace(term, values=values)

    model = copy(fitted)
    model.model_ = replace(fitted.model_, terms=tuple(map(coarse, fitted.model_.terms)))
    return model


_OWN_DIAL: dict[str, Callable[[Study, Refits], Complexity | None]] = {
    "linear": _by_penalty,
    "additive": _by_steps,
}


def _learning(study: Study, refits: Refits) -> Learning | None:
    """Every size is tested on the same rows. The largest is the cross-validation itself."""
    contest, full = refits.contest, _full_size(refits.contest)
    task, units = contest.task, contest.plan.units
    shares = _SHARES[len(refits.tests) - 1 :]  # two samples of each size leave time for fewer sizes
    sizes = [size for share in shares if refits.pools(size := round(full * share))]
    if study.winner == BASELINE or not sizes:
        return None
    fitted = dict(zip(sizes, refits.fitted(*sizes), strict=True))
    training = [refits.outcomes(fitted[size], refits.pools(size)) for size in sizes]
    training.append(refits.outcomes([study.model], [np.arange(len(task.y))], task.target))
    held_out = [refits.outcomes(fitted[size], refits.tests) for size in sizes]
    rows, place = np.concatenate(refits.tests), np.zeros(len(task.y), int)
    place[contest.tested_rows] = np.arange(len(contest.tested_rows))
    held_out.append(replace(study.trial.outcomes[study.winner][place[rows]], fold=held_out[0].fold))
    units = None if units is None else units[rows]
    scored = [estimate(task.metric, own, units, CROSS_VALIDATION_WIDENING) for own in held_out]
    half, whole = scored[-2:]
    if not all(np.isfinite(own.score) for own in scored):
        return None
    return Learning(
        study.metric,
        len(rows),
        np.array([*sizes, round(full * study.rows / len(task.y))]),
        np.array([task.metric.measure(own)[0] for own in training]),
        np.array([own.score for own in scored]),
        np.array([own.interval for own in scored]),
        task.metric.sign * (whole.score - half.score),
        whole.critical_value * whole.widening * spread_of(whole.influence - half.influence),
    )


def _full_size(contest: Contest) -> int:
    """The training rows of the last fold in time, or else of the average fold."""
    splits, n_rows = contest.plan.splits, len(contest.task.y)
    return len(splits[-1][0]) if contest.plan.forward else round(n_rows - n_rows / len(splits))
