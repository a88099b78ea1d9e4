"""One column, summarised: a histogram or its commonest levels, and a fitted distribution."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.text import beside, exact, percent, rounded
from clearlearn.probability import Bernoulli, Categorical, Normal
from clearlearn.probability.moments import Moments
from clearlearn.study.checks.roles import CONSTANT, EMPTY, Kind, Role

FEW_VALUES = 10  # numbers that repeat, and take no more values, are counted as levels
MOST_LEVELS, MOST_BINS = 20, 30
POOR_FIT = 0.1  # the largest gap between the fitted and the observed share below a value
_CLEARLY_LIKELIER = 3.0  # in log-likelihood: a factor of 20


@dataclass(frozen=True)
class Fit:
    """A maximum-likelihood distribution, with a 95% interval for each parameter.

    ``family`` is normal, log-normal (``mu`` and ``sigma`` are those of the natural log), bernoulli
    or categorical (a parameter for each listed level). ``text`` says it in the column's units.
    """

    family: str
    text: str
    parameters: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    poor: bool = False


@dataclass(frozen=True)
class Profile:
    """``counts`` belong either to ``levels``, commonest first, or to the bins between ``edges``.

    ``expected`` is the fitted count in each bin. A date's edges and quartiles are ISO text.
    Identifiers and free text have neither levels nor bins, so none of their cells is held.
    """

    name: str
    kind: Kind
    missing: int
    distinct: int
    note: str = ""
    mean: float | None = None
    std: float | None = None  # divides by N
    quartiles: tuple[Any, ...] = ()  # least, 25%, median, 75%, greatest
    levels: tuple[str, ...] = ()
    edges: tuple[Any, ...] = ()
    counts: tuple[int, ...] = ()
    others: int = 0  # rows whose level is not listed
    expected: tuple[float, ...] = ()
    distribution: Fit | None = None
    information_gain: float | None = None  # bits about the target
    chance_gain: float | None = None  # the mean gain about a shuffled target

    @property
    def summary(self) -> str:
        """The distribution, or the reason for having none, in a few words."""
        parts = [self.distribution.text] if self.distribution else []
        if self.edges:
            low, high = self.quartiles[0], self.quartiles[-1]
            ends = [low, high]
            if self.kind == "number":
                ends = [beside(end, (high - low) / 10, 6) for end in ends]
            parts.append(" to ".join(dict.fromkeys(ends)))
        return "; ".join([*parts, self.note] if self.note else parts)


def profile(column: pl.Series, role: Role) -> Profile:
    """Summarise the cells that are not missing."""
    base = Profile(role.name, role.kind, role.missing, role.distinct, role.reason)
    known = column.drop_nulls()
    if role.kind in ("id", "text") or role.reason == EMPTY:
        return base
    if role.kind == "number":
        return _numbers(base, known)
    return _dates(base, known) if role.kind == "date" else _levels(base, known)


def _levels(base: Profile, known: pl.Series) -> Profile:
    tally = known.rename("level").value_counts().sort("count", "level", descending=[True, False])
    return _counted(base, tally["level"][:MOST_LEVELS].to_list(), tally["count"].to_numpy())


def _counted(base: Profile, values: list[Any], counts: np.ndarray) -> Profile:
    """``counts`` falls, and runs on past the listed values."""
    levels = tuple(exact(v) if isinstance(v, float) else str(v) for v in values)
    listed, others = counts[: len(levels)].tolist(), int(counts[len(levels) :].sum())
    fit = None if base.note == CONSTANT else _level_fit(levels, listed, others, len(counts))
    return replace(base, levels=levels, counts=tuple(listed), others=others, distribution=fit)


def _level_fit(levels: tuple[str, ...], counts: list[int], others: int, distinct: int) -> Fit:
    if set(levels) in ({"0", "1"}, {"False", "True"}):
        coin = Bernoulli.from_counts(counts[levels.index(max(levels))], sum(counts))
        return _fit("bernoulli", f"Bernoulli: p {rounded(coin.p, 3)}", ("p",), coin)
    die = Categorical.from_counts([*counts, others])
    shares = [
        f"{level if len(level) <= 24 else level[:21] + '...'} ({percent(p)})"
        for level, p in zip(levels[:3], die.p, strict=False)
    ]
    more = f" and {distinct - 3:,} more" if distinct > 3 else ""
    return _fit("categorical", f"categorical: {', '.join(shares)}{more}", levels, die)


def _fit(family: str, text: str, names: tuple[str, ...], fitted: Any, poor: bool = False) -> Fit:
    values, intervals = fitted.estimate.parameters.tolist(), map(tuple, fitted.intervals.tolist())
    parameters = dict(zip(names, values, strict=False))
    return Fit(family, text, parameters, dict(zip(names, intervals, strict=False)), poor)


def _numbers(base: Profile, known: pl.Series) -> Profile:
    cells = known.cast(pl.Float64).to_numpy()
    usable = np.abs(cells) < 1e150  # squares of anything larger overflow
    if not usable.all():
        base = replace(base, note=f"{counted(int((~usable).sum()), 'value')} past 1e150 left out")
    values, counts = np.unique(cells[usable], return_counts=True)
    if not len(values):
        return base
    moments = Moments.of(values, counts.astype(np.float64))
    quartiles = _quartiles(values, counts).tolist()
    base = replace(
        base, mean=float(moments.mean), std=float(moments.variance**0.5), quartiles=tuple(quartiles)
    )
    repeating = len(values) <= FEW_VALUES and 2 * len(values) <= counts.sum()
    if not base.std or repeating or values.tolist() == [0, 1]:
        order = np.argsort(-counts, kind="stable")
        return _counted(base, values[order[:MOST_LEVELS]].tolist(), counts[order])
    edges, binned = _histogram(values, counts)
    fit, cdf = _curve_fit(values, counts)
    expected = tuple((counts.sum() * np.diff(cdf(edges))).tolist())
    return replace(
        base, edges=tuple(edges.tolist()), counts=binned, expected=expected, distribution=fit
    )


def _quartiles(values: Floats, counts: np.ndarray) -> Floats:
    """As ``np.quantile`` gives them, from values that are already sorted."""
    places = np.arange(5) / 4 * (counts.sum() - 1)
    below, above = values[
        counts.cumsum().searchsorted([np.floor(places), np.ceil(places)], "right")
    ]
    return below + (above - below) * (places % 1)


def _histogram(values: Floats, counts: np.ndarray) -> tuple[Floats, tuple[int, ...]]:
    """Bins of one width. For whole numbers each spans as many of them, or the bars would comb."""
    bins, low, high = min(MOST_BINS, int(2 * counts.sum() ** (1 / 3)) + 1), values[0], values[-1]
    if (values == np.rint(values)).all() and max(-low, high) < 2**50:
        width = np.ceil((high - low + 1) / bins)
        edges = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    else:
        edges = np.unique(np.linspace(low, high, bins + 1))
    below = np.append(0, counts.cumsum())[values.searchsorted(edges[:-1])]
    return edges, tuple(np.diff(below, append=counts.sum()).tolist())


def _curve_fit(values: Floats, counts: np.ndarray) -> tuple[Fit, Any]:
    """A normal, or a log-normal where that is clearly likelier; and its CDF."""
    fitted, family = Normal.fit(values, counts), "normal"
    text, cdf = f"mean {beside(fitted.mu, fitted.sigma)}, sd {rounded(fitted.sigma)}", fitted.cdf
    if values[0] > 0 and values[-1] > 1.001 * values[0]:
        logs = Normal.fit(np.log(values), counts)
        lead = counts.sum() * (np.log(fitted.sigma) - np.log(logs.sigma) - logs.mu)
        if lead > _CLEARLY_LIKELIER:
            fitted, family, cdf = logs, "log-normal", lambda x: logs.cdf(np.log(x))
            text = f"median {rounded(np.exp(logs.mu))}, sd factor {rounded(np.exp(logs.sigma), 3)}"
    # Ties count half, so that rounding alone does not make a fit look poor. A value that holds a
    # third of the rows is no rounding. Small samples stray by chance: 1.36 / √N is the 5% point.
    n, shares = counts.sum(), counts / counts.sum()
    gap = np.abs(np.cumsum(shares) - shares / 2 - cdf(values)).max()
    poor = bool(gap > max(POOR_FIT, 1.36 / np.sqrt(n)) or (n > 30 and shares.max() > 1 / 3))
    text = f"{family}{' (poor fit)' if poor else ''}: {text}"
    return _fit(family, text, ("mu", "sigma"), fitted, poor), cdf


def _dates(base: Profile, known: pl.Series) -> Profile:
    ticks = known.to_physical().to_numpy()
    values, counts = np.unique(ticks - ticks.min(), return_counts=True)
    edges, binned = _histogram(values.astype(np.float64), counts)

    def written(points: np.ndarray) -> tuple[str, ...]:
        moments = pl.Series(points.astype(ticks.dtype)).cast(known.dtype)
        return tuple(map(str, moments))

    quartiles = np.quantile(ticks, np.linspace(0, 1, 5), method="lower")
    starts = np.minimum(ticks.min() + np.ceil(edges).astype(np.int64), ticks.max())
    return replace(base, quartiles=written(quartiles), edges=written(starts), counts=binned)
