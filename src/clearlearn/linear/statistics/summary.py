"""The statistician's table for a fitted linear model: errors, tests, intervals and fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import quoted, require
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, inert, rounded

NO_TESTS = {
    "penalised": "The penalty pulls coefficients towards 0, so standard errors and p-values would "
    "mislead and are not shown. Fit with penalty=0 to get them.",
    "descent": "Descent stops short of the exact optimum, which standard errors and p-values "
    "assume. Fit with solver='auto' to get them.",
    "unconverged": "The fit did not converge, so there are no standard errors or p-values.",
    "too_many": "There are too many terms or levels for standard errors and p-values.",
}
METHODS = {
    "classic": "",
    "robust": "Standard errors are robust: they assume neither equal variances nor a right model.",
    "firth": "Coefficients are Firth's bias-reduced estimates, with Wald tests.",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a fit keeps for its summary.

    ``root.T @ root`` is the covariance of the centre and the coefficients, for each contrast in
    turn. For classic least squares it is per unit of residual variance.
    """

    method: str  # a key of METHODS, or of NO_TESTS
    rows: float
    weight: float
    log_weights: float
    loss: float
    null_loss: float
    rank: int
    root: Floats
    collinear: Indices  # 0 is the intercept

    @property
    def has_tests(self) -> bool:
        return self.method in METHODS

    @property
    def freedom(self) -> float:
        return self.rows - self.rank

    @property
    def variance(self) -> float:
        """Of the residuals of least squares."""
        return 2 * self.loss / self.freedom if self.freedom > 0 else np.nan

    def check(self, contrasts: int, n_terms: int) -> None:
        require(self.method in METHODS | NO_TESTS, "its method is unknown")
        shape = (self.rank, contrasts * (n_terms + 1)) if self.has_tests else (0, 0)
        require(
            self.root.shape == shape and self.rows > 0 < self.weight, "the covariance is misshapen"
        )
        inside = (self.collinear >= 0) & (self.collinear <= n_terms)
        require(inside.ndim == 1 and inside.all(), "no such term")


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """Arrays run over ``terms``, intercept first. Whatever does not apply to the fit is None.

    With more than two classes, each array has a row per class in ``outputs``, against ``base``.
    A collinear term has no error of its own, and gets NaN.
    """

    target: str
    outputs: tuple[Label, ...]
    base: Label | None
    terms: list[str]
    coefficients: Floats
    references: dict[str, str]
    collinear: list[str]
    rows: float
    level: float
    log_likelihood: float
    r_squared: float  # McFadden's, for logistic regression
    notes: tuple[str, ...]
    std_errors: Floats | None = None
    statistics: Floats | None = None  # t, or for logistic regression z
    p_values: Floats | None = None
    intervals: Floats | None = None
    df_residual: float | None = None
    aic: float | None = None
    bic: float | None = None
    model_p_value: float | None = None  # the F test, or the likelihood-ratio test
    sigma: float | None = None
    adj_r_squared: float | None = None
    f_statistic: float | None = None
    deviance: float | None = None
    null_deviance: float | None = None

    @property
    def odds_ratios(self) -> Floats | None:
        return _odds(self.coefficients) if self.outputs else None

    @property
    def odds_ratio_intervals(self) -> Floats | None:
        return _odds(self.intervals) if self.outputs and self.intervals is not None else None

    def __str__(self) -> str:
        kind = "Logistic" if self.outputs else "Linear"
        lines = [f"{kind} regression of {inert(self.target)} on {self.rows:,.0f} rows"]
        for k in range(len(self.outputs) or 1):
            if self.outputs:
                lines += ["", inert(f"Log odds of {self.outputs[k]} against {self.base}")]
            lines += ["", *self._table(k)]
        figures = {
            "residual standard error": self.sigma,
            "McFadden's R²" if self.outputs else "R²": self.r_squared,
            "adjusted R²": self.adj_r_squared,
            "F": self.f_statistic,
            "p of the whole model": self.model_p_value,
            "residual degrees of freedom": self.df_residual,
            "log-likelihood": self.log_likelihood,
            "AIC": self.aic,
        }
        rows = [(name, rounded(value, 5)) for name, value in figures.items() if value is not None]
        notes = list(self.notes)
        if self.references:
            bases = ", ".join(f"{name}={level}" for name, level in self.references.items())
            notes.append(f"Reference levels: {bases}.")
        if self.collinear:
            notes.append(
                f"Collinear, so their separate effects are unknown: {quoted(self.collinear, 20)}."
            )
        return "\n".join([*lines, "", *aligned(rows), *[""] * bool(notes), *map(inert, notes)])

    def _table(self, k: int) -> list[str]:
        columns: dict[str, Any] = {"Estimate": self.coefficients}
        if self.intervals is not None:
            columns |= {
                "Std. error": self.std_errors,
                "z" if self.outputs else "t": self.statistics,
                "p": self.p_values,
                f"{(1 - self.level) * 50:g}%": self.intervals[..., 0],
                f"{(1 + self.level) * 50:g}%": self.intervals[..., 1],
            }
        if self.odds_ratios is not None:
            columns["Odds ratio"] = self.odds_ratios
        cells = [
            ["-" if np.isnan(v) else rounded(v) for v in np.atleast_2d(c)[k]]
            for c in columns.values()
        ]
        return aligned([("Term", *columns), *zip(self.terms, *cells, strict=True)])


def _odds(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(log_odds)
