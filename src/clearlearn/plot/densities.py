"""Pictures of likelihoods, and of fitted distributions over their data."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.text import rounded
from clearlearn.plot.charts import some_of
from clearlearn.plot.style import BLUE, RED, axes, label, literal
from clearlearn.probability import Bernoulli, Categorical, MultivariateNormal, Normal
from clearlearn.probability.distribution import numbers

_MOST_LEVELS, _MOST_POINTS = 30, 5_000


def likelihood_curve(
    fit: Any, parameter: str | None = None, *, log: bool = False, ax: Any = None
) -> Any:
    """The likelihood of one parameter relative to the best, with the others at their best.

    ``fit`` comes from ``maximum_likelihood`` or from the ``fit`` of a Bernoulli, Categorical or
    Normal. The estimate and its interval are marked. ``log`` draws the log-likelihood itself.
    """
    estimate = getattr(fit, "estimate", fit)
    require(hasattr(estimate, "profile"), "Give a fit, such as Bernoulli.fit(tosses).")
    name = estimate.names[0] if parameter is None else str(parameter)
    j = estimate.position(name)
    best, ends = estimate.parameters[j], estimate.intervals[j]
    low, high = np.where(np.isfinite(ends), ends, best + np.array([-3, 3]) * max(1, abs(best)))
    values = np.r_[np.linspace(2 * low - best, best, 60), np.linspace(best, 2 * high - best, 60)]
    logs = estimate.profile(name, values)
    values, logs = values[np.isfinite(logs)], logs[np.isfinite(logs)]
    ax = axes(ax)
    ax.plot(values, logs if log else np.exp(logs - estimate.log_likelihood), color=BLUE)
    ax.axvline(best, color=RED, linestyle="--", label=f"maximum at {rounded(best)}")
    span = f"{100 * estimate.level:g}% interval: {rounded(ends[0])} to {rounded(ends[1])}"
    ax.axvspan(low, high, color=BLUE, alpha=0.1, linewidth=0, label=span)
    if not log:
        ax.set_ylim(0, 1.3)
        ax.set_yticks(np.linspace(0, 1, 5))
    ax.legend(loc="lower center" if log else "upper right", framealpha=1)
    return label(ax, name, "log-likelihood" if log else "likelihood, relative to the best")


def distribution_fit(distribution: Any, data: Any, *, ax: Any = None) -> Any:
    """A distribution drawn over data: a histogram, bars of shares, or points in contours."""
    if isinstance(distribution, Normal):
        return _over_histogram(distribution, data, axes(ax))
    if isinstance(distribution, MultivariateNormal):
        return _over_points(distribution, data, axes(ax))
    require(
        isinstance(distribution, Bernoulli | Categorical), "Give a distribution, then the data."
    )
    return _over_bars(distribution, data, axes(ax))


def _over_histogram(normal: Normal, data: Any, ax: Any) -> Any:
    values = _complete(numbers(data, "The data").reshape(-1, 1))[:, 0]
    bins = min(60, int(2 * len(values) ** (1 / 3)) + 1)
    ax.hist(values, bins, density=True, color=BLUE, alpha=0.45, edgecolor="white", label="data")
    bell = normal.mu + normal.sigma * np.linspace(-3.5, 3.5, 200)
    grid = np.sort(np.r_[bell, np.linspace(values.min(), values.max(), 100)])
    text = f"normal: mean {rounded(normal.mu)}, sd {rounded(normal.sigma)}"
    ax.plot(grid, normal.pdf(grid), color=RED, label=text)
    ax.margins(y=0.22)
    ax.legend(frameon=False, loc="upper right")
    return label(ax, getattr(data, "name", None) or "value", "density")


def _over_bars(distribution: Bernoulli | Categorical, data: Any, ax: Any) -> Any:
    seen = Categorical.fit(data)
    levels = list(dict.fromkeys([*getattr(distribution, "levels", (0, 1)), *seen.levels]))
    shares = seen.pmf(levels)
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEVELS])
    places = np.arange(len(shown))
    ax.barh(places, shares[shown], color=BLUE, alpha=0.45, label="data")
    ax.plot(distribution.pmf(levels)[shown], places, "D", color=RED, label="distribution")
    ax.set_yticks(places, [literal(str(levels[j])[:40]) for j in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    name = getattr(data, "name", None) or "value"
    return label(ax, "share", name if len(shown) == len(levels) else f"{name} (the commonest)")


def _over_points(normal: MultivariateNormal, data: Any, ax: Any) -> Any:
    points = numbers(data, "The data")
    paired = points.shape[1:] == normal.mu.shape == (2,)
    require(paired, "The picture takes 2 columns. Choose them with .marginal([i, j]).")
    points = _complete(points)
    points = points[some_of(len(points), _MOST_POINTS)]
    ax.scatter(*points.T, s=12, color=BLUE, alpha=0.45, linewidths=0, label="data")
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.c_[np.cos(angles), np.sin(angles)] @ normal.factor.T
    for share, line in ((0.5, "-"), (0.95, "--")):
        ring = normal.mu + np.sqrt(-2 * np.log1p(-share)) * circle
        ax.plot(*ring.T, line, color=RED, label=f"holds {share:.0%}")
    ax.legend(frameon=False)
    return label(ax, *getattr(data, "column_names", getattr(data, "columns", ("x0", "x1"))))


def _complete(rows: Floats) -> Floats:
    kept = rows[np.isfinite(rows).all(axis=1)]
    require(len(kept), "The data hold no values to draw.")
    return kept
