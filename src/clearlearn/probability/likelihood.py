"""Maximum likelihood for a model that the user writes down.

An interval holds the values whose profile log-likelihood, with the other parameters at their best,
is within z²/2 of the maximum. Unlike estimate ± z × error, it respects bounds and skew.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.probability.distribution import Estimate, numbers, shown, tail_share
from clearlearn.probability.normal import Normal
from clearlearn.probability.surface import Surface

MAX_PARAMETERS = 50
_MOST_PROFILED = 10
_FLAT = 1e-7
_PLATEAU = 8  # usual widths. A level top that ends sooner, as a median's does, is still a peak


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Estimate):
    """``covariance`` is None where the maximum is on a bound or a kink."""

    covariance: Floats | None = None


@dataclass(frozen=True, eq=False)
class Peak:
    """A surface's highest point. Each column of ``basis`` is a step of about a standard error."""

    surface: Surface
    point: Floats
    height: float
    basis: Floats

    def curve(self, j: int, values: Floats) -> Floats:
        return np.array([self.profile(j, value) for value in values])

    def profile(self, j: int, value: float) -> float:
        if len(self.point) == 1:
            return self.surface(np.array([value]))
        held, free = self.basis[j], np.delete(self.basis, j, axis=0)
        rest, still = self.surface.holding(j, value), np.delete(self.point, j)
        along = free @ held / (held @ held) * (value - self.point[j])
        start = max(rest.inside(still + along), still, key=rest)
        across = free @ np.linalg.svd(held[None])[2][1:].T  # the steps that leave j alone
        return rest(rest.nearby_summit(start, across)) if rest(start) > -np.inf else -np.inf

    def interval_end(self, j: int, side: int, z: float, name: str) -> float:
        """Where the profile has fallen by z²/2, or the bound if it never does."""
        from scipy.optimize import brentq

        centre, bound = self.point[j], (self.surface.high if side > 0 else self.surface.low)[j]
        room, usual = abs(bound - centre), z * np.linalg.norm(self.basis[j])

        @cache
        def excess(distance: float) -> float:
            """Linear in the distance where the likelihood is normal, so roots come quickly."""
            value = bound if distance >= room else centre + side * distance
            fall = self.height - self.profile(j, value) if distance else 0.0
            if fall < -1e-4 or (fall < _FLAT and distance >= _PLATEAU * usual):
                raise InputError(
                    f"The likelihood has no single maximum: it stays level or rises as {name} "
                    f"moves from {centre:.6g}. Bound or remove {name}, or try another start."
                )
            return min(np.sqrt(2 * max(fall, 0)) - z, 1e3)

        near = 0.0
        for far in np.minimum(room, usual * 2.0 ** np.arange(30)):
            if abs(excess(far)) < 1e-3 * z:
                return centre + side * min(room, far * z / (z + excess(far)))
            if excess(far) > 0:
                return centre + side * brentq(excess, near, far, xtol=1e-6 * far)
            near = far
        return float(bound)


def maximum_likelihood(
    log_likelihood: Callable[..., Any],
    start: Any,
    data: Any = None,
    *,
    bounds: Any = None,
    names: Any = None,
    level: float = 0.95,
) -> MaximumLikelihood:
    """Climb from ``start`` to the maximum of ``log_likelihood(theta)``, or of ``(theta, data)``.

    ``theta`` has the form of ``start``: a number, an array or a dict. The function may return the
    total or a term for each row. ``bounds`` holds a (low, high) for each parameter, in a list or a
    dict; None is no bound.

    >>> fit = maximum_likelihood(lambda p: 3 * np.log(p) + 2 * np.log(1 - p), 0.5, bounds=(0, 1))
    >>> fit.parameters.round(6)
    array([0.6])
    """
    keyed = isinstance(start, Mapping)
    point = np.atleast_1d(numbers(list(start.values()) if keyed else start, "start"))
    k, z = len(point), -float(Normal().ppf(tail_share(level)))
    require(
        point.ndim == 1 and 0 < k <= MAX_PARAMETERS, f"Give 1 to {MAX_PARAMETERS} start values."
    )
    usual = (
        list(start) if keyed else [f"theta[{j}]" for j in range(k)] if np.ndim(start) else ["theta"]
    )
    names = tuple(usual if names is None or keyed else [names] if isinstance(names, str) else names)
    require(len(set(names)) == len(names) == k, f"Give {k} distinct names, one for each parameter.")

    def height(point: Floats) -> float:
        theta = (
            dict(zip(names, point, strict=True))
            if keyed
            else point.copy().reshape(np.shape(start))[()]
        )
        try:
            return float(np.sum(log_likelihood(*((theta,) if data is None else (theta, data)))))
        except (ValueError, ArithmeticError):  # math.log(-1) says what NumPy says with NaN
            if np.array_equal(point, origin):
                raise
            return -np.inf

    origin, surface = point, Surface(height, *_box(bounds, names))
    with np.errstate(all="ignore"):
        finite = np.isfinite(surface(point))
        require(finite, f"The start, {shown(point)}, is out of bounds or has no finite likelihood.")
        return _fit(surface, point, names, z, level)


def _fit(
    surface: Surface, start: Floats, names: tuple[str, ...], z: float, level: float
) -> MaximumLikelihood:
    point, ended = surface.summit(start)
    require(
        ended, f"The likelihood was still rising at {shown(point)}. Set bounds, or start nearer."
    )
    basis = surface.whitening(point)
    covariance = None if basis is None else basis @ basis.T
    basis = np.diag(surface.widths(point)) if basis is None else basis
    peak, errors = Peak(surface, point, surface(point), basis), np.linalg.norm(basis, axis=1)
    if covariance is None or len(point) <= _MOST_PROFILED:
        ends = [[peak.interval_end(j, s, z, name) for s in (-1, 1)] for j, name in enumerate(names)]
        intervals = np.array(ends)
    else:
        intervals = np.c_[surface.inside(point - z * errors), surface.inside(point + z * errors)]
    if covariance is None:  # curvature means nothing here, so the interval gives the error
        errors = np.ptp(intervals, axis=1) / (2 * z)
    return MaximumLikelihood(
        names, point, errors, intervals, level, peak.height, peak.curve, covariance
    )


def _box(bounds: Any, names: tuple[str, ...]) -> tuple[Floats, Floats]:
    if bounds is None or isinstance(bounds, Mapping):
        require(set(bounds or ()) <= set(names), f"bounds may name only {', '.join(names)}.")
        bounds = [(bounds or {}).get(name, (None, None)) for name in names]
    box = np.atleast_2d(numbers(bounds, "bounds"))
    require(box.shape == (len(names), 2), f"Give {len(names)} pairs of (low, high) as bounds.")
    low, high = np.where(np.isnan(box), [-np.inf, np.inf], box).T
    require((low < high).all(), "Each lower bound must be below its upper bound.")
    return low, high
