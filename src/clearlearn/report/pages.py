"""The pages of ``describe``, ``cluster`` and ``anomalies``."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from clearlearn.core.errors import counted, quoted
from clearlearn.core.text import percent, rounded
from clearlearn.plot.columns import column_picture, gain_bars
from clearlearn.report.blocks import Page, Row, Section, Table, Tile, Tiles, folded_table, panels
from clearlearn.report.columns import byline, finding_notes, reading_section
from clearlearn.report.html import render
from clearlearn.report.models import cluster_panels, model_blocks

if TYPE_CHECKING:
    from clearlearn.study.unlabelled.describing import Description
    from clearlearn.study.unlabelled.groupings import Anomalies, Clustering

_OPEN_COLUMNS = 24
_EXAMPLES, _MOST_CLUSTERS, _MOST_COLUMNS = 3, 30, 8


def description_page(found: Description, embedded: bool = False) -> str:
    columns, gaps = found.columns, sum(column.missing for column in found.columns)
    gappy = counted(sum(column.missing > 0 for column in columns), "column")
    kinds = [column.kind for column in columns]
    tally = ", ".join(f"{kind}: {kinds.count(kind):,}" for kind in dict.fromkeys(kinds))
    tiles = [
        Tile("Rows", f"{found.rows:,}", ""),
        Tile("Columns", f"{len(columns):,}", tally),
        Tile("Missing cells", percent(gaps / found.rows / len(columns)), f"{gaps:,}, in {gappy}"),
    ]
    table = [(c.name, c.kind, c.summary, f"{c.distinct:,}", f"{c.missing:,}") for c in columns]
    heads = ("Column", "Read as", "Distribution", "Values", "Missing")
    drawn = [column for column in columns if column.counts and column.distinct > 1]
    sections = [
        Section("Each column", panels(drawn, column_picture, "column", _OPEN_COLUMNS)),
        Section(
            "How the table was read",
            [finding_notes(found.findings), *folded_table(heads, table, 3, "column")],
        ),
    ]
    opening = [Tiles(tiles), found.ranking and gain_bars(found)]
    return render(
        Page(f"What is in {PurePath(found.source).name}", "", opening, sections), embedded
    )


def clustering_page(found: Clustering, rows: bool = False, embedded: bool = False) -> str:
    from clearlearn.plot import groups

    outcome = f"fall into {found.k:,} clusters" if found.k > 1 else "form a single cluster"
    choice = found.tried and groups.silhouette_chart(found)
    opening = [
        f"The {found.rows:,} rows {outcome}.",
        found.verdict,
        Row([groups.cluster_chart(found), groups.size_bars(found.clusters), choice]),
    ]
    sections = [
        Section("What sets each apart", cluster_panels(found.clusters) if found.k > 1 else []),
        Section("Some rows of each", [_examples(found)] if rows else []),
        reading_section(found.columns, found.findings),
    ]
    subtitle = byline(found.source, found.rows, found.columns)
    return render(Page(counted(found.k, "cluster"), subtitle, opening, sections), embedded)


def anomalies_page(found: Anomalies, rows: bool = False, embedded: bool = False) -> str:
    from clearlearn.plot import groups

    lede = f"None of the {found.rows:,} rows is strange enough to flag."
    if found.flagged:
        blamed = max(found.blamed, key=found.blamed.__getitem__, default=None)
        lede = (
            f"{found.flagged:,} of the {found.rows:,} rows ({found.flagged / found.rows:.2%}) "
            f"{'is' if found.flagged == 1 else 'are'} unlike the rest."
        ) + f" The commonest reason is {quoted([blamed])}." * (blamed is not None)
    pictures = [groups.score_histogram(found), groups.anomaly_chart(found)]
    opening = [
        lede,
        "A strange row need not be a wrong one: look at it before you remove it.",
        Row([*pictures, found.blamed and groups.blame_bars(found)]),
    ]
    sections = [
        Section("The strangest rows", _strangest(found, rows) if found.strangest else []),
        Section("What counts as usual", model_blocks(found.fitted, rows)),
        reading_section(found.columns, found.findings),
    ]
    title = "1 anomaly" if found.flagged == 1 else f"{found.flagged or 'No'} anomalies"
    subtitle = byline(found.source, found.rows, found.columns)
    return render(Page(title, subtitle, opening, sections), embedded)


def _examples(found: Clustering) -> Table:
    names = [role.name for role in found.columns if role.used][:_MOST_COLUMNS]
    table = [
        (str(k), *("" if cell is None else str(cell) for cell in found.cells[row, names].row(0)))
        for k in range(min(found.k, _MOST_CLUSTERS))
        for row in np.flatnonzero(found.labels == k)[:_EXAMPLES].tolist()
    ]
    return Table(("Cluster", *names), table, 1 + len(names))


def _strangest(found: Anomalies, rows: bool) -> list[Any]:
    """A reason quotes the row's cells, so without ``rows`` only its columns are named."""
    table = [
        (
            place,
            verdict.reason if rows else ", ".join(part.column for part in verdict.causes),
            rounded(verdict.score, 3),
        )
        for place, verdict in found.strangest.items()
    ]
    return [
        not rows and "Their values are not on this page. --show-rows adds them.",
        *folded_table(("Where", "Reason" if rows else "Strange in", "Score"), table, 2, "row"),
    ]
