"""A study, and an evaluation, as terminal text."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from clearlearn.core.errors import counted
from clearlearn.core.records import Finding
from clearlearn.core.text import aligned, inert
from clearlearn.evaluate.metrics import METRICS
from clearlearn.plot.charts import short
from clearlearn.report.columns import role_cells

if TYPE_CHECKING:
    from clearlearn.study.applying.evaluating import Evaluation
    from clearlearn.study.fitting.results import Entry, Study

_WIDTH = 96
_MOST_COLUMNS, _MOST_CLASSES, _MOST_PARTS = 30, 6, 12
_FEW_ALIKE, _LONGEST_NAME = 5, 40
_NOTES = {"baseline": "ignores every column", "boosting": "black box, for comparison"}
_PARTS = dict.fromkeys(["tree", "small-tree", "optimal"], "rule") | {"linear": "coefficient"}


def study_text(study: Study) -> str:
    """Leaks come first: they matter more than anything else that is said."""
    leaks = [finding for finding in study.findings if finding.kind == "leak"]
    others = [finding for finding in study.findings if finding.kind != "leak"]
    sections = [
        _bullets(leaks, "! "),
        _task(study),
        _columns(study),
        _bullets(others),
        _leaderboard(study),
        _wrapped(verdict(study)),
        [study.model.explain().words(_MOST_PARTS)],
        *_small_tree(study),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def evaluation_text(evaluation: Evaluation) -> str:
    heading = f"{evaluation.source}: {evaluation.target} in {counted(evaluation.rows, 'row')}."
    if evaluation.positive is not None:
        heading += f" The positive class is {evaluation.positive}."
    rows = []
    for own in evaluation.scores:
        metric = METRICS[own.metric]
        rows.append((metric.title, metric.show(own.score), metric.show(*own.interval)))
    return "\n".join([inert(heading), "", *aligned([("Metric", "Score", "95% interval"), *rows])])


def _task(study: Study) -> list[str]:
    metric = METRICS[study.metric]
    task = f"{study.task} of {study.target}"
    if study.classes:
        largest = Counter(study.classes).most_common(_MOST_CLASSES)
        hidden = len(study.classes) - len(largest)
        more = f", and {hidden} more" if hidden else ""
        task += f" ({', '.join(f'{label}: {count:,}' for label, count in largest)}{more})"
    if study.positive is not None:
        task += f"; the positive class is {study.positive}"
    return [
        *_wrapped(f"{study.source}: {counted(study.rows, 'row')} used", "Table   "),
        *_wrapped(task, "Task    "),
        *_wrapped(f"{metric.title} ({metric.meaning})", "Metric  "),
    ]


def _columns(study: Study) -> list[str]:
    """A wide table shows a few columns of each kind and fate, and counts the rest."""
    seen: Counter[tuple[str, str]] = Counter()
    rows = []
    for c in study.columns:
        seen[c.kind, c.reason] += 1
        if len(study.columns) <= _MOST_COLUMNS or seen[c.kind, c.reason] <= _FEW_ALIKE:
            rows.append((short(c.name, _LONGEST_NAME), c.kind, *role_cells(c)))
    lines = aligned([("Column", "Read as", "", "Values", "Missing"), *rows], left=3)
    if len(rows) < len(study.columns):
        used = sum(column.used for column in study.columns)
        lines.append(
            f"... {len(study.columns):,} columns in all, {used:,} used. --json lists each."
        )
    return lines


def _leaderboard(study: Study) -> list[str]:
    metric = METRICS[study.metric]
    rows = [("Model", metric.title, "95% interval", "")]
    rows += [
        (e.model, metric.show(e.score), metric.show(*e.interval), "") for e in study.leaderboard
    ]
    notes = ["", *(entry_note(entry, study.winner) for entry in study.leaderboard)]
    table = [f"{line}  {note}".rstrip() for line, note in zip(aligned(rows), notes, strict=True)]
    return [f"Scores by {study.validation}, with tuning inside each fold:", "", *table]


def entry_note(entry: Entry, winner: str) -> str:
    part = _PARTS.get(entry.model, "parameter")
    note = _NOTES.get(entry.model) or counted(entry.size or 0, part)
    return note + "  <- chosen" * (entry.model == winner)


def verdict(study: Study) -> str:
    metric = METRICS[study.metric]
    best = next(entry.model for entry in study.leaderboard if entry.model != "boosting")
    reason = (
        "the best readable model"
        if best == study.winner
        else f"it is simpler than {best}, and not measurably worse"
    )
    others = {entry.model for entry in study.leaderboard} - {study.winner, *_NOTES}
    if study.winner == "baseline":
        reason = "no readable model is measurably better"
    elif best == "baseline" or not others:
        reason = "as asked"
    score, interval = metric.show(study.score), metric.show(*study.interval)
    said = (
        f"Chosen: {study.winner} ({reason}). On new rows, expect {metric.title} {score} "
        f"(95% interval {interval}), which allows for the tuning and for this choice."
    )
    if all(entry.model != "boosting" for entry in study.leaderboard):
        return said
    lead = black_box_lead(study)
    return f"{said} The black box {f'scores {lead}' if lead else 'does no'} better."


def black_box_lead(study: Study) -> str:
    """By how much it beats the chosen model, or nothing if the printed scores would not show it."""
    metric, scores = METRICS[study.metric], {e.model: e.score for e in study.leaderboard}
    box, own = scores["boosting"], scores[study.winner]
    lead = metric.sign * (box - own)
    slight = lead < 5e-4 * (own if metric.scale == "error" else 1)
    return "" if slight or metric.show(box) == metric.show(own) else metric.show(lead)


def small_tree_cost(study: Study) -> str:
    """What it would cost to choose the small tree, if there is one."""
    if study.small_tree is None:
        return ""
    metric, entry = METRICS[study.metric], study.small_tree.entry
    best = next(other.score for other in study.leaderboard if other.model == study.winner)
    return (
        f"The best small tree has {counted(entry.size or 0, 'rule')} and scores {metric.title} "
        f"{metric.show(entry.score)}, so choosing it would cost "
        f"{metric.show(metric.sign * (best - entry.score))}. To choose it: --model {entry.model}"
    )


def _small_tree(study: Study) -> list[list[str]]:
    if study.small_tree is None:
        return []
    return [_wrapped(small_tree_cost(study)), [study.small_tree.model.explain().words(_MOST_PARTS)]]


def _bullets(findings: Iterable[Finding], bullet: str = "- ") -> list[str]:
    return [line for finding in findings for line in _wrapped(finding.message, bullet)]


def _wrapped(text: str, first: str = "") -> list[str]:
    return textwrap.wrap(
        inert(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
        break_long_words=False,
    )
