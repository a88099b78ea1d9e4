"""Held-out predictions against the truth. Only ``points`` lets a single row be seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.evaluate.intervals import wilson
from clearlearn.plot.charts import Axis, Chart, Grid, Series, some_of, steps
from clearlearn.plot.style import COLOURS, GREY, RED

if TYPE_CHECKING:
    from clearlearn.evaluate.outcomes import Outcomes

MOST_CLASSES = 30
_FEWEST_IN_BIN = 20
_MOST_CURVES, _MOST_CORNERS, _MOST_POINTS = 5, 200, 2000


def confusion_grid(outcomes: Outcomes, labels: Sequence[object]) -> Grid:
    """Past ``MOST_CLASSES``, the smallest classes share a row and a column."""
    names, place = [str(label) for label in labels], np.arange(len(labels))
    note = "Counts of held-out rows, shaded by their share of the true class."
    if len(labels) > MOST_CLASSES:
        kept = np.sort(_largest(outcomes, MOST_CLASSES - 1))
        place = np.full(len(labels), len(kept))
        place[kept] = np.arange(len(kept))
        names = [*(names[k] for k in kept), f"({len(labels) - len(kept):,} others)"]
        note += " The smallest classes are pooled, which hides the mistakes among them."
    cells = place[outcomes.truth] * len(names) + place[outcomes.predicted]
    counts = np.bincount(cells, minlength=len(names) ** 2).reshape(len(names), -1)
    shades = counts / counts.sum(axis=1, keepdims=True).clip(1)
    texts = [[f"{n:,}" if n or len(names) < 7 else "" for n in row] for row in counts.tolist()]
    shades = np.where(np.eye(len(names), dtype=bool), shades, -shades)
    heads = tuple(names)
    return Grid("Right and wrong", note, "Truth", "Predicted", heads, heads, shades, texts)


def roc_chart(outcomes: Outcomes, labels: Sequence[object]) -> Chart:
    """Each class against the rest. Past a few classes, the hardest one is picked out."""
    p, present = _probabilities(outcomes), np.unique(outcomes.truth)
    classes = [outcomes.positive] if len(labels) == 2 else _largest(outcomes, MOST_CLASSES)
    curves = {
        k: _roc(p[:, k], outcomes.truth == k)
        for k in sorted(classes)
        if k in present and len(present) > 1
    }
    series = [Series([0, 1], [0, 1], "guide", "chance", GREY)]
    if len(curves) > _MOST_CURVES:
        hardest = min(curves, key=lambda k: np.trapezoid(curves[k][1], curves[k][0]))
        series += [Series(*xy, "thin", "other classes") for k, xy in curves.items() if k != hardest]
        series.append(Series(*curves[hardest], "line", f"hardest: {labels[hardest]}", RED))
    else:
        for colour, (k, xy) in zip(COLOURS, curves.items(), strict=False):
            name = "class " * (len(labels) == 2) + str(labels[k])
            series.append(Series(*xy, "line", name, colour))
    return Chart(
        "Finding a class (ROC)",
        "Lowering the threshold finds more, with more false alarms. The top left is perfect.",
        Axis("Other rows flagged by mistake", "share", (0, 1)),
        Axis("Rows of the class found", "share", (0, 1)),
        tuple(series),
    )


def calibration_bins(outcomes: Outcomes) -> tuple[Floats, Floats, Floats]:
    """Per group of rows: the mean probability, how often it came true, and the number of rows."""
    p, two = _probabilities(outcomes), outcomes.n_classes == 2
    claimed = np.full(len(p), outcomes.positive) if two else outcomes.predicted
    said = p[np.arange(len(p)), claimed]
    tenths = np.minimum(said * 10, 9).astype(np.int64)
    group = _pooled(np.bincount(tenths), min(_FEWEST_IN_BIN, len(p) // 3))[tenths]
    count = np.bincount(group).astype(np.float64)
    return (
        np.bincount(group, said) / count,
        np.bincount(group, claimed == outcomes.truth) / count,
        count,
    )


def calibration_chart(outcomes: Outcomes, labels: Sequence[object]) -> Chart:
    said, happened, count = calibration_bins(outcomes)
    low, high = wilson(happened, count)
    what = f"class {labels[outcomes.positive]}" if len(labels) == 2 else "the predicted class"
    return Chart(
        "Are the probabilities honest?",
        "Rows are grouped by their probability. On the diagonal, 70% means 7 times in 10.",
        Axis(f"Probability given to {what}", "share", (0, 1)),
        Axis("How often it was so", "share", (0, 1)),
        (
            Series([0, 1], [0, 1], "guide", "perfect", GREY),
            Series(said, low, "whiskers", "95% interval", upper=high),
            Series(said, happened, "marked", "observed"),
        ),
    )


def residual_chart(outcomes: Outcomes, target: str, points: bool = False) -> Chart:
    predicted, miss = outcomes.predicted, outcomes.truth - outcomes.predicted
    groups = np.array_split(np.argsort(predicted, stable=True), np.clip(len(miss) // 20, 1, 20))
    x = np.array([predicted[rows].mean() for rows in groups])
    ends = np.array([np.quantile(miss[rows], [0.05, 0.25, 0.5, 0.75, 0.95]) for rows in groups]).T
    if len(groups) == 1:
        x, ends = np.quantile(predicted, [0.05, 0.95]), np.repeat(ends, 2, axis=1)
    series = [
        Series(x, ends[0], "band", "90% of rows", upper=ends[4]),
        Series(x, ends[1], "area", "half of rows", upper=ends[3]),
        Series(x[[0, -1]], [0, 0], "guide", colour=GREY),
        Series(x, ends[2], "line", "median"),
    ]
    if points:
        some = some_of(len(miss), _MOST_POINTS)
        series.insert(0, Series(predicted[some], miss[some], "dots", "rows", GREY))
    return Chart(
        "Where it misses (residuals)",
        "A median away from 0 is a bias. A widening band means that those predictions are looser.",
        Axis(f"Predicted {target}"),
        Axis("Truth minus prediction"),
        tuple(series),
    )


def miss_histogram(outcomes: Outcomes) -> Chart:
    miss = outcomes.truth - outcomes.predicted
    reach = float(np.quantile(np.abs(miss), 0.99)) or 1.0
    n_bins = 2 * int(np.clip(np.sqrt(len(miss)) / 2, 2, 20)) + 1
    counts, edges = np.histogram(miss.clip(-reach, reach), n_bins, (-reach, reach))
    x, y = steps(edges, counts / len(miss))
    return Chart(
        "How large the misses are",
        "To the right of 0, the prediction was too low. The end bars include all beyond them.",
        Axis("Truth minus prediction"),
        Axis("Held-out rows", "share"),
        (Series(x, 0 * y, "area", upper=y), Series([0, 0], [0, y.max()], "guide", colour=GREY)),
    )


def _pooled(counts: np.ndarray, fewest: int) -> np.ndarray:
    """A group for each count, such that neighbours join until they have ``fewest`` rows."""
    groups, group, held = np.zeros(len(counts), np.int64), 0, 0
    for k, count in enumerate(counts):
        if held >= max(1, fewest) and counts[k:].sum() >= fewest:
            group, held = group + 1, 0
        groups[k], held = group, held + count
    return groups


def _largest(outcomes: Outcomes, most: int) -> list[int]:
    counts = np.bincount(outcomes.truth, minlength=outcomes.n_classes)
    return np.argsort(-counts, stable=True)[:most].tolist()


def _probabilities(outcomes: Outcomes) -> Floats:
    require(outcomes.probabilities is not None, "This picture needs a model with probabilities.")
    return np.asarray(outcomes.probabilities)


def _roc(scores: Floats, actual: np.ndarray) -> tuple[Floats, Floats]:
    """Tied scores make one step. A long curve keeps evenly spaced corners."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    found = np.append(0, np.cumsum(actual[order])[ends])
    flagged = np.append(0, ends + 1) - found
    x, y = flagged / flagged[-1], found / found[-1]
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, _MOST_CORNERS)))
    return x[kept], y[kept]
