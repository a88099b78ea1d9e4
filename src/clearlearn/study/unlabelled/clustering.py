"""The ``cluster`` command as a call."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clearlearn.cluster.choosing import JUDGED_ROWS, Judge, parted_by_valleys
from clearlearn.cluster.cloud import Cloud, spread_out
from clearlearn.cluster.kmeans_fitting import Settings, cluster_rows, cluster_stream
from clearlearn.cluster.kmeans_model import KMeansModel
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blocks import using_threads
from clearlearn.core.errors import counted, require
from clearlearn.core.parameters import whole
from clearlearn.core.records import Finding
from clearlearn.core.training import training_set
from clearlearn.study.checks.names import Names, listed
from clearlearn.study.large.scale import Memory, pieces_if_large
from clearlearn.study.large.unlabelled_stream import labelled_pieces, stream_of
from clearlearn.study.unlabelled.groupings import Clustering
from clearlearn.study.unlabelled.opening import map_of, open_unlabelled, with_roles
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.streamed import sample_of

MOST_ASKED = 5_000
_SCALING: dict[str, Any] = {"standardize": True, "project": True}


def cluster_table(
    data: Any,
    k: int | None = None,
    *,
    drop: Names = (),
    keep: Names = (),
    seed: int = 0,
    jobs: int | None = None,
    memory: Memory = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Clustering:
    """Group the rows of a file or a frame, and say what sets each group apart.

    Columns are put on one scale first. With no ``k``, it is chosen, and is 1 if there are no
    groups to find. ``reading`` takes the options of ``read_table``.
    """
    k = None if k is None else whole("-k", k, 1, MOST_ASKED)
    settings = Settings(k, **_SCALING, random_state=seed)
    options, stream = ReadOptions(**reading), None
    with using_threads(jobs), pieces_if_large(data, options, [], memory, scheduler) as pieces:
        if pieces is None:
            opened = open_unlabelled(data, drop, keep, reading)
        else:
            sample = sample_of(pieces, options, listed(drop)).table
            opened = with_roles(replace(sample, verbatim=sample.frame), drop, keep, pieces.n_rows)
            stream = stream_of(opened, pieces, options)
        rows, source = stream.sample.data if stream else opened.encoded(), opened.table.source
        too_few = f"{source} has {counted(len(rows), 'row')}, too few for {k} clusters. Lower -k."
        require(k is None or k <= len(rows), too_few)
        logging.getLogger("clearlearn").info("Clustering")
        if stream:
            found = cluster_stream(stream, settings)
        else:
            found = cluster_rows(training_set(rows, np.zeros(len(rows)), classify=False), settings)
        fitted = found.model
        labels = fitted.predict(rows.matrix) if found.labels is None else found.labels
        silhouette, parted = _distinctness(fitted, rows.matrix, labels)
    fields = opened.with_columns(pl.Series("cluster", labels))
    fields["findings"] += _projection(len(fitted.space.sources), fitted.space.width)
    if stream:
        again = {"memory": memory, "scheduler": scheduler, **reading}
        fields["rows"] = int(fitted.sizes.sum())
        fields["findings"] += (_how_it_was_streamed(fields["rows"], len(rows)),)
        fields["every_row"] = partial(labelled_pieces, fitted, opened.roles, data, again)
    return Clustering(
        **fields,
        fitted=fitted,
        parameters=dict(n_clusters=k or "auto", **_SCALING, random_state=seed, n_jobs=jobs),
        map=map_of(fitted.space, rows.matrix),
        labels=labels,
        clusters=tuple(profile for profile in fitted.explain().clusters if profile.size),
        silhouette=silhouette,
        tried=found.silhouettes,
        verdict=_verdict(k, silhouette, parted) + _choice(fitted.size, found.silhouettes),
    )


def _distinctness(model: KMeansModel, matrix: Floats, labels: Codes) -> tuple[float | None, bool]:
    """The silhouette, and whether the rows thin out between the clusters."""
    if labels.min() == labels.max():
        return None, False
    rows = spread_out(len(matrix), JUDGED_ROWS)
    cloud = model.space.cloud(Cloud.of(matrix[rows]))
    judge = Judge(cloud)
    silhouette = judge.silhouette(labels[rows])
    parted = bool(silhouette) and parted_by_valleys(judge.points, model.centres - cloud.means)
    return silhouette, parted


def _how_it_was_streamed(n_rows: int, n_sampled: int) -> Finding:
    message = (
        f"The table was streamed, and the clusters are of all {n_rows:,} rows. A uniform sample of "
        f"{n_sampled:,} served for the checks, the start, any choice of k and the pictures."
    )
    return Finding("streamed", (), message)


def _projection(before: int, after: int) -> tuple[Finding, ...]:
    message = (
        f"With so many columns for its rows, distances would be mostly noise. They are taken "
        f"along the {after} directions in which the table varies most."
    )
    return (Finding("projected", (), message),) if after < before else ()


def _choice(k: int, tried: dict[int, float]) -> str:
    """Groups often hold smaller groups, so the best finer division is named too."""
    if k not in tried:
        return ""
    finer = max((more for more in tried if more > k), key=tried.__getitem__, default=None)
    hint = (
        f"-k {finer} is the best finer division, at {tried[finer]:.2f}" if finer else "-k sets it"
    )
    return f" k was chosen from 1 to {max(tried)}; {hint}."


def _verdict(k: int | None, silhouette: float | None, parted: bool) -> str:
    if silhouette is None:
        return "" if k else "No groups stand out from chance. To divide the rows anyway, give -k."
    if parted or silhouette >= 0.7:
        outcome = "the clusters are distinct"
    else:
        outcome = "some clusters run into each other, so take them as segments"
    return f"The silhouette is {silhouette:.2f}, and {outcome}."
