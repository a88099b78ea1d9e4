"""A study's leaderboard and its two curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clearlearn.core.arrays import Floats
from clearlearn.evaluate.metrics import METRICS
from clearlearn.plot.charts import Axis, Bar, Bars, Chart, Series
from clearlearn.plot.style import BLUE, GREY, INK, ORANGE

if TYPE_CHECKING:
    from clearlearn.study.fitting.curves import Complexity, Learning
    from clearlearn.study.fitting.results import Study

_FEW = 12  # points, up to which each is marked


def leaderboard_bars(study: Study, notes: Sequence[str] = ()) -> Bars:
    metric = METRICS[study.metric]
    bars = tuple(
        Bar(
            entry.model + " (chosen)" * (entry.model == study.winner),
            entry.score,
            metric.show(entry.score),
            BLUE if entry.model == study.winner else GREY,
            entry.interval,
            note,
            metric.show(*entry.interval),
        )
        for entry, note in zip(
            study.leaderboard, notes or [""] * len(study.leaderboard), strict=True
        )
    )
    note = f"Scores by {study.validation}, with tuning inside each fold. Lines are 95% intervals."
    return Bars(f"{capital(metric.title)}: {metric.meaning}", note, metric.title, bars, dots=True)


def complexity_chart(curve: Complexity) -> Chart:
    at = slice(curve.chosen, curve.chosen + 1)
    return Chart(
        f"Error by complexity: {curve.model}",
        "Where the held-out error stops falling, more detail only memorises the training rows.",
        Axis(curve.measure, "log"),
        Axis(capital(curve.loss)),
        (
            *_pair(curve.amounts, curve.training, curve.validation),
            Series(curve.amounts[at], curve.validation[at], "ring", "kept", INK),
        ),
    )


def learning_chart(curve: Learning) -> Chart:
    return Chart(
        "Score by number of rows",
        f"Refitted on fewer rows, and tested on the same {curve.tested:,}, with 95% intervals.",
        Axis("Rows learnt from", "log", ticks=tuple((n, f"{n:,}") for n in curve.rows.tolist())),
        Axis(capital(METRICS[curve.metric].title)),
        (
            Series(curve.rows, curve.intervals[:, 0], "whiskers", upper=curve.intervals[:, 1]),
            *_pair(curve.rows, curve.training, curve.validation),
        ),
    )


def capital(text: str) -> str:
    """Unlike ``str.capitalize``, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def _pair(x: Floats, training: Floats, held_out: Floats) -> tuple:
    return (
        Series(x, training, "dashed", "training rows", ORANGE),
        Series(x, held_out, "marked" if len(x) <= _FEW else "line", "held-out rows"),
    )
