"""The normal distribution, in one dimension and in many.

Fits are maximum likelihood, so variances divide by N. Intervals are the exact ones for normal
data: Student's t for a mean, and chi-squared for a spread.
"""

from functools import partial
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, quoted, require
from clearlearn.core.parameters import option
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
from clearlearn.probability.moments import JointMoments, Moments

LOG_TWO_PI = float(np.log(2 * np.pi))
_SINGULAR = 1e-14  # a column with less of its variance unexplained by the others is their copy


class Normal(Distribution):
    """Mean ``mu`` and standard deviation ``sigma``. Arrays of them broadcast against the values.

    >>> fit = Normal.fit([2, 4, 4, 4, 5, 5, 7, 9])
    >>> float(fit.mu), float(fit.sigma)
    (5.0, 2.0)
    """

    def __init__(self, mu: Any = 0.0, sigma: Any = 1.0) -> None:
        self.mu: Any = numbers(mu, "mu")[()]
        self.sigma: Any = numbers(sigma, "sigma")[()]
        require(np.isfinite(self.mu).all(), "mu must be finite.")
        require(
            np.all((self.sigma > 0) & (self.sigma < np.inf)), "sigma must be finite and above 0."
        )

    @classmethod
    def fit(cls, data: Any, weights: Any = None, level: float = 0.95) -> "Normal":
        """The likeliest normal for one column of numbers. Missing values are left out."""
        remedy = "Give one column of numbers; MultivariateNormal takes several."
        values = one_column(numbers(data, "The data"), remedy)
        require(not np.isinf(values).any(), "The data hold infinity, which no normal can give.")
        moments = Moments.of(values, row_weights(weights, len(values)))
        n, mu, sigma = float(moments.weight), moments.mean, np.sqrt(moments.variance)
        require(n > 1 and sigma > 0, "A normal fit needs 2 or more values that are not all equal.")
        estimate = Estimate(
            ("mu", "sigma"),
            np.array([mu, sigma]),
            sigma / np.sqrt([n, 2 * n]),
            np.array([_mean_interval(mu, sigma, n, level), _spread_interval(sigma, n, level)]),
            level,
            float(_profile(mu, sigma, n, 0, mu)),
            partial(_profile, mu, sigma, n),
        )
        return cls(mu, sigma).with_estimate(estimate)

    def logpdf(self, x: Any) -> Any:
        """The log density. NaN gives NaN."""
        return -0.5 * self._standardised(x) ** 2 - (np.log(self.sigma) + LOG_TWO_PI / 2)

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        from scipy.special import ndtr

        return ndtr(self._standardised(x))

    def sf(self, x: Any) -> Any:
        """P(X > x), which keeps its digits far into the upper tail."""
        from scipy.special import ndtr

        return ndtr(-self._standardised(x))

    def ppf(self, share: Any) -> Any:
        """The quantile: the x with P(X ≤ x) = share."""
        from scipy.special import ndtri

        shares = numbers(share, "Shares")
        require(not ((shares < 0) | (shares > 1)).any(), "A share must lie from 0 to 1.")
        return self.mu + self.sigma * ndtri(shares)

    def mean(self) -> Any:
        return self.mu

    def var(self) -> Any:
        return self.sigma**2

    def sample(self, size: Any = None, random_state: Seed = None) -> Any:
        """``size`` draws, along new leading axes."""
        shape = draw_shape(size, np.broadcast(self.mu, self.sigma).shape)
        return self.mu + self.sigma * np.random.default_rng(random_state).standard_normal(shape)

    def _standardised(self, x: Any) -> Floats:
        return (numbers(x, "Values") - self.mu) / self.sigma

    def _formula(self) -> str:
        return f"Normal(mu={shown(self.mu)}, sigma={shown(self.sigma)})"


class MultivariateNormal(Distribution):
    """Mean ``mu`` and covariance ``cov`` = ``factor`` ``factor``ᵀ. Points run along the last axis.

    >>> round(float(MultivariateNormal([0, 0], [[1, 0], [0, 1]]).pdf([0, 0])), 4)
    0.1592
    """

    def __init__(self, mean: Any, cov: Any, names: Any = ()) -> None:
        """``names``, which a fit takes from its frame, pick the columns of later frames."""
        self.names = tuple(names)
        self.mu = np.atleast_1d(numbers(mean, "The mean"))
        self.cov = np.atleast_2d(numbers(cov, "The covariance"))
        d = len(self.mu)
        fits = d and self.mu.ndim == 1 and self.cov.shape == (d, d)
        require(fits, f"A mean of {d} values needs a {d} × {d} covariance, not {self.cov.shape}.")
        require(len(self.names) in (0, d), f"Give a name for each of the {d} coordinates.")
        finite = np.isfinite(self.mu).all() and np.isfinite(self.cov).all()
        require(finite, "The mean and the covariance must be finite.")
        self.factor = _cholesky(self.cov)
        scales = self.std()
        # Inverted on the scale of correlations, so that the columns' units do not matter.
        self.whitener = (np.linalg.inv(self.factor / scales[:, None]) / scales).T
        self.log_normaliser = float(np.log(np.diag(self.factor)).sum() + d * LOG_TWO_PI / 2)

    @classmethod
    def fit(cls, data: Any, weights: Any = None, level: float = 0.95) -> "MultivariateNormal":
        """The likeliest normal for rows × columns of numbers. Rows with gaps are left out."""
        rows = numbers(data, "The data")
        require(rows.ndim == 2, "Give rows × columns of numbers; Normal takes a single column.")
        require(not np.isinf(rows).any(), "The data hold infinity, which no normal can give.")
        whole, d = ~np.isnan(rows).any(axis=1), rows.shape[1]
        moments = JointMoments.of(rows[whole], row_weights(weights, len(rows))[whole])
        require(moments.weight > d, f"{d} columns need more than {d} rows with no gaps.")
        fitted = cls(moments.mean, moments.covariance, _column_names(data))
        return fitted.with_estimate(fitted._uncertainty(moments.weight, level))

    def squared_distance(self, x: Any) -> Any:
        """The squared Mahalanobis distance of each point from the mean."""
        white = (self._points(x) - self.mu) @ self.whitener
        return np.einsum("...j,...j->...", white, white)

    def logpdf(self, x: Any) -> Any:
        """The log density. A point with a gap gives NaN."""
        return -0.5 * self.squared_distance(x) - self.log_normaliser

    def cdf(self, x: Any) -> Any:
        """P(every coordinate ≤ x's), by SciPy's quadrature with a fixed seed, to about 1e-5."""
        from scipy.stats import multivariate_normal

        scales = self.std()
        standard = multivariate_normal(cov=self.cov / np.outer(scales, scales), seed=0)
        return standard.cdf((self._points(x) - self.mu) / scales)

    def mean(self) -> Floats:
        return self.mu

    def var(self) -> Floats:
        """The variance of each coordinate."""
        return np.diag(self.cov)

    def marginal(self, kept: Any) -> "MultivariateNormal":
        """The distribution of the coordinates with these names or positions, or under this mask."""
        if np.asarray(kept).dtype.kind in "UO":
            kept = [
                self.names.index(option("A name", n, self.names)) for n in np.ravel(kept).tolist()
            ]
        kept = np.arange(len(self.mu))[np.atleast_1d(kept)]
        return MultivariateNormal(self.mu[kept], self.cov[np.ix_(kept, kept)], self._names_at(kept))

    def conditional(self, point: Any) -> "MultivariateNormal":
        """The distribution of the coordinates that are NaN in ``point``, given the others."""
        values = self._points(point)
        free = np.isnan(values)
        mixed = values.ndim == 1 and free.any() and not free.all()
        require(mixed, "Give one point, with some coordinates known and the others NaN.")
        known = self.marginal(~free)
        links = self.cov[np.ix_(free, ~free)] @ known.whitener
        shift = links @ ((values[~free] - known.mu) @ known.whitener)
        left = self.cov[np.ix_(free, free)] - links @ links.T
        return MultivariateNormal(self.mu[free] + shift, left, self._names_at(np.flatnonzero(free)))

    def sample(self, size: Any = None, random_state: Seed = None) -> Floats:
        """``size`` points."""
        noise = np.random.default_rng(random_state).standard_normal(draw_shape(size, self.mu.shape))
        return self.mu + noise @ self.factor.T

    def _names_at(self, positions: Indices) -> list[Any]:
        return [self.names[j] for j in positions if self.names]

    def _points(self, x: Any) -> Floats:
        if self.names and (given := _column_names(x)):
            absent = [name for name in self.names if name not in given]
            require(not absent, f"The frame lacks {quoted(absent)}. Add it, or give an array.")
            x = np.column_stack([numbers(x[name], "Values") for name in self.names])
        points, d = np.atleast_1d(numbers(x, "Values")), len(self.mu)
        require(points.shape[-1] == d, f"A point needs {d} coordinates, not {points.shape[-1]}.")
        return points

    def _uncertainty(self, n: float, level: float) -> Estimate:
        """For the means, then the covariances' upper triangle. Those between columns are Wald's."""
        d, scales = len(self.mu), self.std()
        i, j = np.triu_indices(d)
        entries = self.cov[i, j]
        errors = np.hypot(entries, scales[i] * scales[j]) / np.sqrt(n)
        spans = entries[:, None] + np.outer(errors, [1, -1]) * Normal().ppf(tail_share(level))
        spans[i == j] = _spread_interval(scales, n, level) ** 2
        names = [f"mu[{k}]" for k in range(d)] + [f"cov[{a},{b}]" for a, b in np.c_[i, j].tolist()]
        return Estimate(
            tuple(names),
            np.r_[self.mu, entries],
            np.r_[scales / np.sqrt(n), errors],
            np.r_[_mean_interval(self.mu, scales, n, level), spans],
            level,
            -n * (self.log_normaliser + d / 2),
        )

    def _formula(self) -> str:
        return f"MultivariateNormal(mean={shown(self.mu)}, cov={shown(self.cov)})"


def _column_names(data: Any) -> list[str]:
    """None for an array, or for a frame whose columns are only numbered."""
    names = list(getattr(data, "column_names", getattr(data, "columns", ())))
    return names if all(isinstance(name, str) for name in names) else []


def _cholesky(cov: Floats) -> Floats:
    flat = "The covariance is not positive definite: a column is constant, or follows from others."
    require((np.diag(cov) > 0).all(), flat)
    scales = np.sqrt(np.diag(cov))
    correlations = cov / np.outer(scales, scales)
    require(np.abs(correlations - correlations.T).max() < 1e-6, "The covariance is not symmetric.")
    try:
        factor = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError as error:
        raise InputError(flat) from error
    require(np.diag(factor).min() ** 2 > _SINGULAR, flat)
    return factor * scales[:, None]


def _profile(mu: Floats, sigma: Floats, n: float, j: int, values: Floats) -> Floats:
    """The log-likelihood of a sample with these moments, as mu (j = 0) or sigma varies."""
    if j == 0:
        return -n * (np.log(np.hypot(sigma, values - mu)) + (LOG_TWO_PI + 1) / 2)
    return -n * (np.log(values) + (LOG_TWO_PI + (sigma / values) ** 2) / 2)


def _mean_interval(mu: Any, sigma: Any, n: float, level: float) -> Floats:
    from scipy.special import stdtrit

    reach = -stdtrit(n - 1, tail_share(level)) * sigma / np.sqrt(n - 1)
    return np.stack([mu - reach, mu + reach], axis=-1)


def _spread_interval(sigma: Any, n: float, level: float) -> Floats:
    from scipy.special import chdtri

    tail = tail_share(level)
    return np.multiply.outer(sigma, np.sqrt(n / chdtri(n - 1, [tail, 1 - tail])))
