"""Climbing and measuring a log-likelihood that comes with no derivatives.

Every step is sized by the surface itself, in units over which it falls by about a half. That is
about one standard error, so the parameters' own units and offsets do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from clearlearn.core.arrays import Floats

SETTLED = 1e-9  # a gain in log-likelihood that is not worth another round
_ROUNDS = 30
_FAR_BELOW = 1e10  # stands for −∞ where a line search needs a number


@dataclass(frozen=True, eq=False)
class Surface:
    """A log-likelihood over a box of parameters."""

    function: Callable[[Floats], float]
    low: Floats
    high: Floats

    def __call__(self, point: Floats) -> float:
        """−∞ outside the box, and wherever the function is undefined."""
        if not ((self.low <= point) & (point <= self.high)).all():
            return -np.inf
        height = self.function(point)
        return -np.inf if np.isnan(height) else height

    def inside(self, point: Floats) -> Floats:
        return point.clip(self.low, self.high)

    def holding(self, j: int, value: float) -> "Surface":
        """The surface of the other parameters, with one held still."""
        low, high = np.delete(self.low, j), np.delete(self.high, j)
        return Surface(lambda others: self(np.insert(others, j, value)), low, high)

    def widths(self, point: Floats) -> Floats:
        """For each parameter, a step that changes the height by about a half."""
        height, widths = self(point), np.where(point != 0, np.abs(point), 1.0)
        for j, axis in enumerate(np.eye(len(point))):
            growing = None
            for _ in range(100):
                sides = [self(self.inside(point + sign * widths[j] * axis)) for sign in (1, -1)]
                changes = [abs(side - height) for side in sides if side > -np.inf]
                seen = len(changes) == 2 or any(changes)  # a step into a wall shows nothing
                short = seen and max(changes) < _unit(height)
                if growing is (not short) or (short and widths[j] > self.high[j] - self.low[j]):
                    break
                growing, widths[j] = short, widths[j] * (2 if short else 0.5)
        return widths

    def summit(self, point: Floats) -> tuple[Floats, bool]:
        """The top of the hill that the point is on, and whether the climb came to an end."""
        for _ in range(_ROUNDS):
            height = self(point)
            point = self.quasi_newton(point, self.widths(point))
            basis = self.whitening(point)
            if basis is None:
                point = self.simplex(point, np.diag(self.widths(point)))
            else:
                step = basis @ self._slopes(point, basis)
                point = max(point, *(point + step / 4**k for k in range(6)), key=self)
            if not self(point) - height > SETTLED + 1e-14 * abs(height):
                return point, bool(np.isfinite(self(point)))
        return point, False

    def nearby_summit(self, point: Floats, basis: Floats) -> Floats:
        """The same, in a few steps of Newton's method if a ``whitening`` from nearby still fits."""
        for _ in range(12):
            slopes = self._slopes(point, basis)
            if slopes @ slopes < 1e-6:
                return point
            better = point + basis @ slopes
            if not self(better) > self(point):
                break
            point = better
        return self.summit(point)[0]

    def quasi_newton(self, point: Floats, widths: Floats) -> Floats:
        """Quick where the surface is smooth, and stops exactly on a bound."""
        from scipy.optimize import minimize

        height = self(point)

        def depth(step: Floats) -> float:
            return min(
                _FAR_BELOW, (height - self(self.inside(point + widths * step))) / _unit(height)
            )

        box = np.c_[self.low - point, self.high - point] / widths[:, None]
        options = {"ftol": 1e-13, "gtol": 1e-7, "maxiter": 200, "maxcor": 30}
        found = minimize(depth, 0 * point, jac="3-point", bounds=box, options=options).x
        moved = np.where(found <= box[:, 0], self.low, self.inside(point + widths * found))
        return max(point, np.where(found >= box[:, 1], self.high, moved), key=self)

    def simplex(self, point: Floats, basis: Floats) -> Floats:
        """Nelder and Mead's search: slower, but untroubled by kinks and cliffs."""
        from scipy.optimize import minimize

        k = len(point)
        options = {"initial_simplex": np.eye(k + 1, k, -1) / 2, "adaptive": k > 2}
        found = minimize(
            lambda step: -self(self.inside(point + basis @ step)),
            0 * point,
            method="Nelder-Mead",
            options=options | {"xatol": 1e-9, "fatol": np.inf, "maxfev": 500 * k},
        )
        return max(point, self.inside(point + basis @ found.x), key=self)

    def whitening(self, point: Floats) -> Floats | None:
        """B with B Bᵀ the inverse of the observed information; None unless this is a smooth cap.

        Differences along the axes lose the long direction of a narrow ridge, so they are taken
        again along the directions found, until the curvature is 1 in each, at two step sizes.
        """
        basis = np.diag(self.widths(point))
        for _ in range(8):
            curvature = self._curvature(point, basis, 0.005)
            if not np.isfinite(curvature).all():
                return None
            values, directions = np.linalg.eigh(curvature)
            basis = basis @ directions / np.sqrt(np.abs(values).clip(1e-6))
            if np.abs(values - 1).max() < 0.1:
                wider = self._curvature(point, basis, 0.03)
                return basis if np.abs(wider - np.eye(len(point))).max() < 0.05 else None
        return None

    def _slopes(self, point: Floats, basis: Floats) -> Floats:
        return np.array([self(point + step) - self(point - step) for step in basis.T / 2e3]) * 1e3

    def _curvature(self, point: Floats, basis: Floats, size: float) -> Floats:
        k, height, steps = len(point), self(point), size * basis.T
        sums = np.empty((k, k))
        for i, j in combinations_with_replacement(range(k), 2):
            step = steps[i] + steps[j]
            sums[i, j] = sums[j, i] = (
                2 * height - self(point + step) - self(point - step)
            ) / size**2
        own = sums.diagonal() / 4
        return (sums - own - own[:, None]) / 2


def _unit(height: float) -> float:
    """A half, unless the height is so far from 0 that rounding would hide it."""
    return max(0.5, 1e-8 * abs(height))
