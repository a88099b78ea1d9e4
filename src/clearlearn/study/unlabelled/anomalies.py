"""The ``anomalies`` command as a call."""

import logging
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from clearlearn.anomaly.fitting import fit_detector
from clearlearn.anomaly.model import AnomalyModel
from clearlearn.anomaly.reasons import Verdict
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, using_threads
from clearlearn.core.errors import counted
from clearlearn.core.parameters import generator, number
from clearlearn.core.records import Finding
from clearlearn.study.checks.names import Names
from clearlearn.study.unlabelled.groupings import Anomalies
from clearlearn.study.unlabelled.opening import map_of, open_unlabelled

_MOST_LISTED, _MOST_MAPPED, _AT_ONCE = 100, 500, 5_000


def find_anomalies(
    data: Any,
    *,
    contamination: float | None = None,
    drop: Names = (),
    keep: Names = (),
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> Anomalies:
    """Score each row of a file or a frame, flag the strange ones, and say why.

    ``contamination`` flags that share of the rows, instead of those that chance does not
    explain. ``reading`` takes the options of ``read_table``.
    """
    share = None if contamination is None else number("--contamination", contamination, 0, 0.5)
    opened = open_unlabelled(data, drop, keep, reading)
    rows = opened.encoded()
    logging.getLogger("clearlearn").info("Learning what is usual")
    with using_threads(jobs):
        fitted = fit_detector(rows, None, generator(seed), share)
        scores = fitted.outputs(rows.matrix)
    flagged = np.flatnonzero(scores > fitted.threshold)
    flagged = flagged[np.argsort(-scores[flagged], kind="stable")]
    reasons, blamed, first = _explained(fitted, rows.matrix, flagged)
    reason = pl.repeat(None, len(scores), dtype=pl.String, eager=True).alias("reason")
    order = np.argsort(flagged)
    fields = opened.with_columns(
        pl.Series("score", scores),
        pl.Series("anomaly", scores > fitted.threshold),
        reason.scatter(flagged[order], pl.Series(reasons, dtype=pl.String).gather(order)),
    )
    fields["findings"] += _crowds(blamed, len(scores)) if contamination is None else ()
    asked = "auto" if share is None else share
    return Anomalies(
        **fields,
        fitted=fitted,
        parameters={"contamination": asked, "random_state": seed, "n_jobs": jobs},
        map=map_of(fitted.usual.landmarks.space, rows.matrix, flagged[:_MOST_MAPPED]),
        scores=scores,
        threshold=fitted.threshold,
        strangest=dict(zip(map(opened.table.place, flagged[: len(first)]), first, strict=True)),
        blamed=dict(blamed.most_common()),
    )


def _explained(
    model: AnomalyModel, matrix: Floats, flagged: Indices
) -> tuple[list[str], Counter[str], list[Verdict]]:
    """Each flagged row's reason, how often each column comes first, and the first few verdicts."""
    reasons, blamed = [], Counter[str]()
    first: list[Verdict] = []
    for part in row_blocks(len(flagged), _AT_ONCE) if len(flagged) else ():
        verdicts = list(model.explain_rows(matrix[flagged[part]]))
        reasons += [verdict.reason for verdict in verdicts]
        blamed.update(verdict.parts[0].column for verdict in verdicts)
        first = first or verdicts[:_MOST_LISTED]
    return reasons, blamed, first


def _crowds(blamed: Counter[str], n_rows: int) -> tuple[Finding, ...]:
    """Nothing in a table tells a batch of bad rows from a small group of good ones."""
    return tuple(
        Finding(
            "crowd",
            (column,),
            f"{counted(count, 'row')} are flagged for {column!r}, so they may be a group of their "
            "own. If that is expected, --drop the column.",
        )
        for column, count in blamed.most_common(3)
        if count >= max(30, n_rows / 100)
    )
