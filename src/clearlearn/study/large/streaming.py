"""The main job's contest on a table that is not in memory.

Models learn from every row of their fold, and all models and folds share each pass. They tune on
the sample, and are scored on its held-out rows.
"""

import ctypes
import logging
import platform
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from clearlearn.core import gate
from clearlearn.core.arrays import Indices
from clearlearn.core.errors import InputError, counted
from clearlearn.core.parts import Summary
from clearlearn.core.records import Finding
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream, Summarise
from clearlearn.core.together import Ask, together
from clearlearn.core.training import Training
from clearlearn.study.checks.roles import Role
from clearlearn.study.checks.task import with_counts
from clearlearn.study.fitting.candidates import IN_MEMORY_ONLY, YARDSTICK, Learner, Lesson
from clearlearn.study.fitting.contest import Contest
from clearlearn.study.fitting.preparation import Prepared, Wishes, prepare, with_spans
from clearlearn.study.large.dealing import deal
from clearlearn.study.large.spool import EVERY_CELL, Encoder, Facts, Request, Spool, whole_schema
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.pieces import Pieces
from clearlearn.tables.streamed import sample_of

_log = logging.getLogger("clearlearn")
_OF_THE_SAMPLE = ("missing", "spelling", "missing_target")  # findings that the whole table redoes


@dataclass(frozen=True, eq=False)
class StreamedContest(Contest):
    """``data`` is the sample, and ``cells`` holds the cell of each of its rows."""

    spool: Spool
    cells: Indices
    fits: dict[tuple[str, tuple[int, ...]], Any] = field(default_factory=dict)

    def prepare(self, learners: dict[str, Learner]) -> None:
        every = [*(train for train, _ in self.plan.splits), None]
        lessons = {self._cells_of(rows): self.lesson(rows) for rows in every}
        keys = [(name, cells) for name in learners for cells in lessons]
        fits = [partial(self._teach, learners[name], lessons[cells], cells) for name, cells in keys]
        passes = count(1)

        def one_pass(requests: list[Request]) -> list[Any]:
            _log.debug("Pass %d, for %s", next(passes), counted(len(requests), "model"))
            return self.spool.one_pass(self.data.schema, self.task.coded, requests)

        _log.info("Fitting %s, with all folds in each pass", ", ".join(learners))
        self.fits.update(zip(keys, together(fits, one_pass), strict=True))
        _log.info("That took %d passes", next(passes) - 1)

    def fit(self, name: str, learner: Learner, rows: Indices | None) -> Any:
        if name == YARDSTICK:
            return super().fit(name, learner, rows)
        return self.fits[name, self._cells_of(rows)]

    def _cells_of(self, rows: Indices | None) -> tuple[int, ...]:
        return EVERY_CELL if rows is None else tuple(np.unique(self.cells[rows]).tolist())

    def _teach(self, learner: Learner, lesson: Lesson, cells: tuple[int, ...], ask: Ask) -> Any:
        sample = Training(lesson.X, self.task.coded, lesson.y, groups=lesson.groups)

        def summed(work: Summarise) -> Summary:
            _release_freed_memory()
            return ask((cells, work))

        fitted = learner(replace(lesson, stream=Stream(sample, summed)))
        _release_freed_memory()
        return fitted


def _release_freed_memory() -> None:
    """Each fit has a thread, and glibc would keep each thread's own peak: a gigabyte in all."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def prepare_stream(pieces: Pieces, reading: ReadOptions, wishes: Wishes) -> Prepared:
    """Make the main job's choices on a sample, and carry them over to the whole table."""
    if unstreamed := set(wishes.models) & IN_MEMORY_ONLY:
        raise InputError(
            f"--model {min(unstreamed)} needs the whole table in memory, and {pieces.source} is "
            "streamed. Choose another model, or raise --memory and give no --scheduler."
        )
    _log.info("Streaming %s: drawing a sample", pieces.source)
    sample = sample_of(pieces, reading, wishes.drop, wishes.target)
    sampled = prepare(sample.table, wishes, pieces.n_rows)
    positions = sample.positions[sampled.positions]
    contest, features, roles = sampled.contest, sampled.features, sampled.roles
    _log.info("Reading every row")
    schema = whole_schema(pieces, reading, contest.data.schema, roles)
    dealer, cells, plan = deal(contest.plan, sampled.frame, features, positions, contest.seed)
    spool = Spool.of(pieces, reading, Encoder(schema, contest.task.target, roles, dealer))
    facts = spool.facts
    data = with_spans(gate.apply(schema, features), facts.low, facts.high)
    task = with_counts(contest.task, facts.by_class)
    return replace(
        sampled,
        contest=StreamedContest(data, task, plan, contest.seed, spool, cells),
        roles=_recounted(roles, schema, facts),
        counts=facts.by_class,
        findings=tuple(_findings(sampled, facts)),
    )


def _recounted(roles: list[Role], schema: Schema, facts: Facts) -> list[Role]:
    """The sample's roles, with the gaps and levels of the whole table."""
    missing = dict(zip(schema.columns, facts.missing.tolist(), strict=True))
    levels = {
        f.column: len(f.levels) for f in schema.features if f.kind == "category" and not f.part
    }
    return [
        replace(r, missing=missing.get(r.name, r.missing), distinct=levels.get(r.name, r.distinct))
        for r in roles
    ]


def _findings(sampled: Prepared, facts: Facts) -> Iterator[Finding]:
    yield _how_it_was_streamed(int(facts.by_class.sum()), len(sampled.contest.data))
    yield from (f for f in sampled.findings if f.kind not in _OF_THE_SAMPLE)
    yield from (f for f in facts.notes.findings if f.kind in _OF_THE_SAMPLE or not f.columns)
    if facts.unlabelled:
        target = sampled.contest.task.target.name
        message = f"Left out {counted(facts.unlabelled, 'row')} with no {target!r}."
        yield Finding("missing_target", (target,), message)


def _how_it_was_streamed(n_rows: int, n_sampled: int) -> Finding:
    message = (
        f"The table was streamed, and the readable models learnt from all {n_rows:,} rows. A "
        f"uniform sample of {n_sampled:,} served for the checks, the counts of values, the tuning, "
        "the scores, the pictures and boosting. Past a few million rows, a tree chooses its deep "
        "splits on a larger sample."
    )
    return Finding("streamed", (), message)
