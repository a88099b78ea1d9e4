"""Distributions over two values and over a list of levels.

A fitted probability is its share of the counts, with the Clopper–Pearson interval, which covers
at least as often as it says and stays wide at a count of 0. The textbook standard error is 0
there, so it is worked out at half a count instead.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, quoted, require
from clearlearn.probability.distribution import (
    Distribution,
    Estimate,
    Seed,
    draw_shape,
    numbers,
    one_column,
    row_weights,
    shown,
    tail_share,
)
from clearlearn.probability.information import entropy_of_shares, levels_and_codes


class Discrete(Distribution):
    """Adds the usual names for probabilities of single values."""

    def logpmf(self, x: Any) -> Any:
        """log P(X = x)."""
        return self.logpdf(x)

    def pmf(self, x: Any) -> Any:
        """P(X = x)."""
        return self.pdf(x)


class Bernoulli(Discrete):
    """1 with probability ``p``, else 0. An array of ``p`` broadcasts against the values.

    >>> float(Bernoulli.fit([1, 0, 1, 1, 0]).p)
    0.6
    """

    def __init__(self, p: Any = 0.5) -> None:
        self.p: Any = numbers(p, "p")[()]
        if not np.all((self.p >= 0) & (self.p <= 1)):
            raise InputError(f"p must lie from 0 to 1, not {shown(p)}.")

    @classmethod
    def fit(cls, data: Any, weights: Any = None, level: float = 0.95) -> "Bernoulli":
        """The likeliest ``p`` for 0s and 1s, or booleans. Missing values are left out."""
        values = numbers(data, "Outcomes (for labels, use Categorical)")
        values = one_column(values, "Give one column of outcomes; from_counts takes counts.")
        others = values[(values != 0) & (values != 1) & ~np.isnan(values)]
        require(not len(others), f"Outcomes must be 0 or 1, not {quoted(np.unique(others))}.")
        counts = row_weights(weights, len(values))
        ones, zeros = counts[values == 1].sum(), counts[values == 0].sum()
        return cls.from_counts(ones, ones + zeros, level)

    @classmethod
    def from_counts(cls, successes: float, trials: float, level: float = 0.95) -> "Bernoulli":
        """The fit to ``successes`` 1s in ``trials`` outcomes."""
        require(0 <= successes <= trials, f"{successes} successes cannot come of {trials} trials.")
        both = _shares(("p", "q"), np.array([successes, trials - successes], float), level)
        p, error, interval = both.parameters[:1], both.std_errors[:1], both.intervals[:1]
        return cls(p[0]).with_estimate(
            replace(both, names=("p",), parameters=p, std_errors=error, intervals=interval)
        )

    def pdf(self, x: Any) -> Any:
        values = numbers(x, "Outcomes")
        return (values == 1) * self.p + (values == 0) * (1 - self.p) + _gaps(values)

    def logpdf(self, x: Any) -> Any:
        values = numbers(x, "Outcomes")
        with np.errstate(divide="ignore"):
            zero = np.where(values == 0, np.log1p(-self.p), -np.inf)
            return np.where(values == 1, np.log(self.p), zero) + _gaps(values)

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        values = numbers(x, "Outcomes")
        return np.where(values >= 1, 1.0, (values >= 0) * (1 - self.p)) + _gaps(values)

    def mean(self) -> Any:
        return self.p

    def var(self) -> Any:
        return self.p * (1 - self.p)

    def entropy(self) -> Any:
        """In bits."""
        return entropy_of_shares(np.stack([self.p, 1 - self.p], axis=-1))

    def sample(self, size: Any = None, random_state: Seed = None) -> Any:
        """``size`` draws, along new leading axes."""
        uniform = np.random.default_rng(random_state).random(draw_shape(size, np.shape(self.p)))
        return (uniform < self.p).astype(np.int64)

    def _formula(self) -> str:
        return f"Bernoulli(p={shown(self.p)})"


class Categorical(Discrete):
    """Level k with probability ``p[k]``. Levels are 0, 1, ... unless named, or ``p`` is a dict.

    Leading axes of ``p`` hold several distributions, and broadcast against the values.

    >>> float(Categorical.fit(["red", "blue", "red", "red"]).pmf("red"))
    0.75
    """

    def __init__(self, p: Any, levels: Any = None) -> None:
        if isinstance(p, Mapping):
            p, levels = list(p.values()), list(p)
        self.p = np.atleast_1d(numbers(p, "Probabilities"))
        whole = (self.p >= 0).all() and (abs(self.p.sum(axis=-1) - 1) < 1e-6).all()
        require(whole, "Probabilities must be 0 or more and sum to 1; from_counts takes counts.")
        k = self.p.shape[-1]
        self.levels = tuple(range(k) if levels is None else np.array(levels, object).tolist())
        require(len(set(self.levels)) == len(self.levels) == k, f"Give {k} distinct levels.")

    @classmethod
    def fit(
        cls, data: Any, weights: Any = None, level: float = 0.95, *, levels: Any = None
    ) -> "Categorical":
        """Each value's share. ``levels`` may list unseen ones too. Missing values are left out."""
        seen, codes = levels_and_codes(data)
        totals = np.bincount(codes, row_weights(weights, len(codes))).tolist()
        counts = {value: n for value, n in zip(seen, totals, strict=True) if value is not None}
        if levels is not None:
            listed = dict.fromkeys(levels, 0.0)
            others = [value for value in counts if value not in listed]
            require(not others, f"The data hold {quoted(others)}, which levels does not list.")
            counts = listed | counts
        return cls.from_counts(counts, level=level)

    @classmethod
    def from_counts(cls, counts: Any, levels: Any = None, level: float = 0.95) -> "Categorical":
        """The fit to a count for each level, given as a list or a dict."""
        if isinstance(counts, Mapping):
            counts, levels = list(counts.values()), list(counts)
        names = tuple(map(str, range(len(counts)) if levels is None else levels))
        estimate = _shares(names, row_weights(counts, len(names)), level)
        return cls(estimate.parameters, levels).with_estimate(estimate)

    def pdf(self, x: Any) -> Any:
        """A value that is no level has probability 0, and a missing one NaN."""
        k = len(self.levels)
        places = {level: code for code, level in enumerate(self.levels)} | {None: k + 1}
        cells = np.asarray(x, None if hasattr(x, "dtype") else object)
        if not cells.size:
            return np.zeros(cells.shape)
        seen, codes = levels_and_codes(cells.ravel())
        codes = np.array([places.get(value, k) for value in seen])[codes].reshape(cells.shape)
        table = np.concatenate([self.p, np.broadcast_to([0, np.nan], (*self.p.shape[:-1], 2))], -1)
        return table[(*np.indices(self.p.shape[:-1], sparse=True), codes)]

    def logpdf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x). Numbers compare by size, and other levels by their place in ``levels``."""
        if self._is_numeric():
            limits = numbers(x, "Values")
            return (self.p * (self._values() <= limits[..., None])).sum(axis=-1) + _gaps(limits)
        require(x in self.levels, f"{x!r} is not among the levels {quoted(self.levels)}.")
        return self.p[..., : self.levels.index(x) + 1].sum(axis=-1)

    def mean(self) -> Any:
        return self.p @ self._values()

    def var(self) -> Any:
        return (self.p * (self._values() - np.expand_dims(self.mean(), -1)) ** 2).sum(axis=-1)

    def entropy(self) -> Any:
        """In bits."""
        return entropy_of_shares(self.p)[()]

    def sample(self, size: Any = None, random_state: Seed = None) -> Any:
        """``size`` draws, along new leading axes."""
        uniform = np.random.default_rng(random_state).random(draw_shape(size, self.p.shape[:-1]))
        ends = np.cumsum(self.p, axis=-1)
        ends /= ends[..., -1:]
        codes: Indices = (
            np.searchsorted(ends, uniform, "right")
            if ends.ndim == 1
            else (ends <= uniform[..., None]).sum(axis=-1)
        )
        return np.array(self.levels, None if self._is_numeric() else object)[codes]

    def _is_numeric(self) -> bool:
        return all(isinstance(level, Real) for level in self.levels)

    def _values(self) -> Floats:
        require(self._is_numeric(), f"The levels {quoted(self.levels)} are not numbers.")
        return np.array(self.levels, np.float64)

    def _formula(self) -> str:
        return f"Categorical(p={shown(self.p)}, levels={shown(np.array(self.levels, object))})"


def _gaps(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, 0.0)


def _shares(names: tuple[str, ...], counts: Floats, level: float) -> Estimate:
    from scipy.special import betaincinv, xlogy

    n, tail = counts.sum(), tail_share(level)
    require(0 < n < np.inf, "A fit needs at least one value that is not missing.")
    p, rest = counts / n, n - counts
    low = np.where(counts > 0, betaincinv(counts, rest + 1, tail), 0.0)
    high = np.where(rest > 0, betaincinv(counts + 1, rest, 1 - tail), 1.0)
    inside = np.where((counts > 0) & (rest > 0), p, 0.5 / max(n, 1))
    errors = np.sqrt(inside * (1 - inside) / n)
    return Estimate(
        names,
        p,
        errors,
        np.c_[low, high],
        level,
        float(xlogy(counts, p).sum()),
        partial(_profile, counts),
    )


def _profile(counts: Floats, j: int, p: Floats) -> Floats:
    """The log-likelihood as one share varies, and the others divide what is left."""
    from scipy.special import xlogy

    others = np.delete(counts, j)
    among_others = xlogy(others, others / (others.sum() or 1)).sum()
    logs = xlogy(counts[j], p) + xlogy(others.sum(), 1 - p) + among_others
    return np.where((p >= 0) & (p <= 1), logs, -np.inf)
