"""Clusters and anomalies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from clearlearn.cluster.profiles import Profile, Trait, told_apart
from clearlearn.core.errors import counted
from clearlearn.core.text import percent
from clearlearn.plot.charts import Axis, Bar, Bars, Chart, Series, steps
from clearlearn.plot.style import BLUE, COLOURS, GREY, GREYS, INK, RED
from clearlearn.plot.weights import side_colour

if TYPE_CHECKING:
    from clearlearn.study.unlabelled.groupings import Anomalies, Clustering, Map

_MOST_TAGS, _MOST_TRAITS, _MOST_COLUMNS, _BINS = 30, 6, 12, 40


def size_bars(clusters: Sequence[Profile]) -> Bars:
    shown = clusters[:_MOST_TAGS]
    bars = tuple(
        Bar(
            f"Cluster {c.cluster}",
            c.size,
            f"{c.size:,.0f} ({percent(c.share)})",
            _colour(c.cluster),
        )
        for c in shown
    )
    note = f"Not shown: {len(clusters) - len(shown):,} more." * (len(clusters) > len(shown))
    return Bars("Rows in each cluster", note, "Rows", bars)


def trait_bars(cluster: Profile) -> Bars:
    title = f"Cluster {cluster.cluster}: {counted(round(cluster.size), 'row')}"
    note = "" if cluster.traits else "It is near the overall means."
    bars = tuple(map(_trait, cluster.traits[:_MOST_TRAITS]))
    return Bars(title, note, "Standard deviations from the overall mean", bars)


def cluster_chart(found: Clustering) -> Chart:
    """Each cluster's number is written on it, since colours repeat."""
    labels, points = found.labels[found.map.rows], found.map.points
    groups = {int(k): points[labels == k] for k in np.unique(labels)}
    series = [Series(own[:, 0], own[:, 1], "dots", colour=_colour(k)) for k, own in groups.items()]
    tags = [(*np.median(own, axis=0), str(k)) for k, own in groups.items() if k < _MOST_TAGS]
    return _map(found.map, "Clusters that overlap here may differ in other ways.", series, tags)


def silhouette_chart(found: Clustering) -> Chart:
    ks = sorted(found.tried)
    kept = [k for k in ks if k == found.k]
    return Chart(
        "How many clusters?",
        "The silhouette nears 1 when each row is far closer to its own cluster than to the next. "
        "A split along a real gap is kept even if it lowers the silhouette.",
        Axis("Clusters", "count"),
        Axis("Silhouette"),
        (
            Series(ks, [found.tried[k] for k in ks], "marked"),
            Series(kept, [found.tried[k] for k in kept], "ring", "kept" * len(kept), INK),
        ),
    )


def anomaly_chart(found: Anomalies) -> Chart:
    flagged, points = found.scores[found.map.rows] > found.threshold, found.map.points
    series = [
        Series(points[~flagged, 0], points[~flagged, 1], "dots", "usual", GREYS[1]),
        Series(points[flagged, 0], points[flagged, 1], "marks", "flagged", RED),
    ]
    return _map(found.map, "A flagged row may be strange in a way that is not seen here.", series)


def score_histogram(found: Anomalies) -> Chart:
    """On a logarithmic scale, or the few strange rows would not show."""
    top = min(found.scores.max(), max(np.quantile(found.scores, 0.999), 3 * found.threshold))
    counts, edges = np.histogram(found.scores.clip(max=top), _BINS)
    x, y = steps(edges, np.maximum(counts, 0.5))
    return Chart(
        "How strange the rows are",
        "The last bar includes all beyond it." * bool(top < found.scores.max()),
        Axis("Score (higher is stranger)"),
        Axis("Rows", "log", (0.5, 2.5 * counts.max())),
        (
            Series(x, np.full(len(x), 0.5), "area", upper=y),
            Series([found.threshold] * 2, [0.5, 2 * counts.max()], "dashed", "threshold", RED),
        ),
    )


def blame_bars(found: Anomalies) -> Bars:
    ranked = sorted(found.blamed.items(), key=lambda item: -item[1])[:_MOST_COLUMNS]
    bars = tuple(Bar(name, count, f"{count:,}", BLUE) for name, count in ranked)
    return Bars("What made them strange", "Flagged rows, by their first reason.", "Rows", bars)


def _map(where: Map, caution: str, series: list[Series], tags: Sequence = ()) -> Chart:
    x, y = (
        Axis(f"{which} direction: {percent(share)} of the variation")
        for which, share in zip(("Main", "Second"), where.shares, strict=True)
    )
    note = f"{counted(len(where.rows), 'row')}, flattened to two directions. {caution}"
    return Chart("A map of the rows", note, x, y, tuple(series), tuple(tags))


def _trait(trait: Trait) -> Bar:
    if trait.level is None:
        label, (own, overall) = trait.column, told_apart(trait.value, trait.overall)
    else:
        label = f"{trait.column}={trait.level}"
        own, overall = percent(trait.value), percent(trait.overall)
    return Bar(label, trait.effect, own, side_colour(trait.effect), text_note=f"all: {overall}")


def _colour(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)] if cluster < _MOST_TAGS else GREY
