"""What the distributions share: likelihoods, the record of a fit, and the reading of a sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, require, suggestion
from clearlearn.core.text import Printable, aligned, beside, rounded

Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Printable):
    """Maximum-likelihood values of named parameters, and how far to trust them."""

    names: tuple[str, ...]
    parameters: Floats
    std_errors: Floats
    intervals: Floats  # parameters × (low, high)
    level: float
    log_likelihood: float
    curve: Callable[[int, Floats], Floats] | None = None  # the profile of the jth parameter

    def __getitem__(self, name: str) -> float:
        return float(self.parameters[self.position(name)])

    def position(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"No parameter is named {name!r}. {suggestion(str(name), self.names)}")
        return self.names.index(name)

    def profile(self, name: str, values: Any) -> Floats:
        """The log-likelihood at each value of one parameter, with the others at their best."""
        if self.curve is None:
            raise InputError("This fit has no likelihood curves. Fit a Normal to one column.")
        with np.errstate(all="ignore"):
            logs = self.curve(self.position(name), np.atleast_1d(numbers(values, "Values")))
        return np.where(np.isnan(logs), -np.inf, logs)

    def __str__(self) -> str:
        rows = [["parameter", "estimate", "std error", f"{100 * self.level:g}% interval"]]
        for name, value, error, (low, high) in zip(
            self.names, self.parameters, self.std_errors, self.intervals, strict=True
        ):
            ends = " to ".join(beside(end, error) for end in (low, high))
            rows.append([name, beside(value, error), rounded(error), ends])
        return "\n".join([*aligned(rows), f"log-likelihood {rounded(self.log_likelihood, 6)}"])


class Distribution(Printable, ABC):
    """``estimate`` is set on a distribution that ``fit`` made."""

    estimate: Estimate | None = None

    @abstractmethod
    def logpdf(self, x: Any) -> Any:
        """The log of the density, or of the probability where values are discrete."""

    @abstractmethod
    def var(self) -> Any:
        """The variance."""

    @abstractmethod
    def _formula(self) -> str:
        """The name and parameters."""

    def pdf(self, x: Any) -> Any:
        """The density, or the probability where values are discrete."""
        return np.exp(self.logpdf(x))

    def std(self) -> Any:
        """The standard deviation."""
        return np.sqrt(self.var())

    def log_likelihood(self, data: Any, weights: Any = None) -> float:
        """Σ weight × log density. Missing values are left out, as in ``fit``."""
        logs = np.ravel(self.logpdf(data))
        counts = row_weights(weights, len(logs))
        used = (counts > 0) & ~np.isnan(logs)
        return float((counts[used] * logs[used]).sum())

    def likelihood(self, data: Any, weights: Any = None) -> float:
        """The product of the densities. It underflows on long samples; its log does not."""
        return float(np.exp(self.log_likelihood(data, weights)))

    @property
    def std_errors(self) -> Floats:
        """The fit's standard errors, in the order of ``estimate.names``."""
        return self._estimate().std_errors

    @property
    def intervals(self) -> Floats:
        """The fit's confidence intervals: one row of (low, high) for each parameter."""
        return self._estimate().intervals

    def _estimate(self) -> Estimate:
        if self.estimate is None:
            raise AttributeError(
                f"Only {type(self).__name__}.fit(data) gives errors and intervals."
            )
        return self.estimate

    def with_estimate(self, estimate: Estimate) -> Self:
        """Record the fit that gave these parameters."""
        self.estimate = estimate
        return self

    def __str__(self) -> str:
        return self._formula() + ("" if self.estimate is None else f"\n{self.estimate}")


def numbers(values: Any, what: str) -> Floats:
    """Values as floats, with None as NaN."""
    try:
        require(not np.iscomplexobj(values), "Complex numbers have no order.")
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers: {error}") from error


def one_column(values: Floats, remedy: str) -> Floats:
    """A vector, from a vector or from a table of one column."""
    require(values.ndim == 1 or values.shape[1:] == (1,), remedy)
    return values.ravel()


def row_weights(weights: Any, n_rows: int) -> Floats:
    """Weights count repeats of a row. None is 1 for each."""
    if weights is None:
        return np.ones(n_rows)
    counts = numbers(weights, "Weights")
    require(counts.shape == (n_rows,), f"Give one weight for each of the {n_rows:,} values.")
    require(((counts >= 0) & (counts < np.inf)).all(), "Weights must be finite and not negative.")
    return counts


def tail_share(level: float) -> float:
    """The probability beyond each end of a central interval."""
    require(0 < level < 1, f"level must lie between 0 and 1, such as 0.95; it is {level}.")
    return (1 - level) / 2


def draw_shape(size: Any, parameters: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The shape of ``size`` draws from each of an array of distributions."""
    counts: Indices = np.atleast_1d(np.zeros(0, int) if size is None else size)
    whole = counts.dtype.kind in "iu" and (counts >= 0).all()
    require(whole, f"The sample size must be a whole number, 0 or more; it is {size!r}.")
    return (*counts.tolist(), *parameters)


def shown(values: Any) -> str:
    """A parameter, short enough to read."""
    return np.array2string(
        np.asarray(values), separator=", ", threshold=20, formatter={"float": "{:.6g}".format}
    ).replace("\n", "")
