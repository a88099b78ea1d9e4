"""The sweep's one table and one chart."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.sweep.features import SKLEARN
from benchmarks.sweep.results import SIZES


def times(ratio):
    return f"{ratio:.2f}" if ratio < 2 else f"{ratio:.1f}" if ratio < 10 else f"{ratio:.0f}"


def by_feature(results):
    """A command is marked with a $, since it may share its name with an estimator."""
    groups = {}
    for result in results:
        groups.setdefault("$ " * (result.step == "command") + result.feature, []).append(result)
    return groups


def ratios(results, peer=None):
    found = np.array([result.ratio(peer) for result in results])
    return found[~np.isnan(found)]


def median_and_worst(results, peer=None):
    found = ratios(results, peer)
    return f"{times(np.median(found))} ({times(found.min())})" if len(found) else ""


def table(results):
    """Markdown. Each cell is the median ratio and, in brackets, the worst."""
    lines = [
        "| Feature | Fit, scikit-learn | Fit, fastest peer | Predict, fastest peer | Worst fit |",
        "| --- | --- | --- | --- | --- |",
    ]
    for feature, own in by_feature(results).items():
        fits = [result for result in own if result.step != "predict"]
        worst = min(fits, key=lambda result: np.nan_to_num(result.ratio(), nan=np.inf))
        cells = (
            f"`{feature}`" if worst.step == "command" else feature,
            median_and_worst(fits, SKLEARN),
            median_and_worst(fits),
            median_and_worst([result for result in own if result.step == "predict"]),
            f"{worst.shape}, {worst.size}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    found = ratios(results, SKLEARN)
    return "\n".join(lines) + (
        f"\n\nOf {len(found):,} timings beside scikit-learn, {np.sum(found < 1)} are slower, "
        f"and {np.sum(found >= 2):,} are at least twice as fast."
    )


def chart(results):
    """A dot for each fit or command, coloured by its size."""
    groups = by_feature([result for result in results if result.step != "predict"])
    figure = Figure(figsize=(8, 1.2 + 0.27 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for k, (size, colour) in enumerate(zip(SIZES, ("#E69F00", "#56B4E9", "#003f7f"), strict=True)):
        dots = [
            (ratio, row + (k - 1) / 4.5)
            for row, own in enumerate(groups.values())
            for ratio in ratios([result for result in own if result.size == size])
        ]
        axes.scatter(*np.reshape(dots, (-1, 2)).T, s=12, c=colour, alpha=0.8, lw=0, label=size)
    axes.axvline(1, color="#b00020", lw=1)
    axes.axvline(2, color="grey", lw=1, ls=":")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set(xscale="log", ylim=(len(groups) - 0.5, -0.5))
    axes.set_xlabel("Times as fast as the fastest peer; a dot for each shape and interface")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(np.arange(len(groups)) + 0.5, minor=True)
    axes.grid(axis="y", which="minor", color="#eeeeee")
    axes.tick_params(axis="y", which="both", length=0)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, markerscale=2)
    return figure
