"""Batch gradient descent:  θ ← θ − rate × ∇cost(θ), all parameters at once."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.optimize.history import Minimum, Trail

Evaluate = Callable[[Floats], tuple[float, Floats]]

_RISES = 10  # steps in a row


class DivergenceError(InputError):
    """The learning rate is too large: the cost rises instead of falling."""


def gradient_descent(
    function: Callable[..., Any],
    start: Any,
    learning_rate: float | None = None,
    max_iter: int = 10_000,
    tol: float = 1e-9,
    *,
    args: tuple[Any, ...] = (),
    gradient: Callable[..., Any] | None = None,
) -> Minimum:
    """Minimise ``function(theta, *args)``, which returns the cost, or the cost and its gradient.

    Without a gradient, central differences stand in. With no ``learning_rate``, each step finds its
    own, and the cost never rises. It stops when the gradient is ``tol`` times its first size.

    >>> found = gradient_descent(lambda x: (x[0] - 3) ** 2 + 10 * (x[1] + 1) ** 2, [0, 0])
    >>> found.theta.round(6), found.converged
    (array([ 3., -1.]), True)
    """
    require(learning_rate is None or 0 < learning_rate < np.inf, "learning_rate must be above 0.")

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        cost = function(theta, *args)
        if isinstance(cost, tuple):
            cost, slope = cost
        else:
            slope = gradient(theta, *args) if gradient else _differences(function, theta, args)
        return float(np.asarray(cost).item()), np.asarray(slope, np.float64).reshape(theta.shape)

    return descend(evaluate, np.array(start, np.float64, ndmin=1), learning_rate, max_iter, tol)


def descend(
    evaluate: Evaluate, theta: Floats, rate: float | None, most_steps: int, tol: float,
    noise: float = 0.0,
) -> Minimum:  # fmt: skip
    """A gradient as small as ``noise`` is only rounding, even if it was no larger at the start."""
    cost, slope = evaluate(theta)
    require(
        np.isfinite(cost) and np.isfinite(slope).all(),
        "The cost or its gradient is not finite at the start.",
    )
    trail, small = Trail(theta, cost), max(noise, tol * float(np.linalg.norm(slope)))
    start, costs, trial = (theta, cost), deque([cost], _RISES + 1), 1 / (np.linalg.norm(slope) or 1)
    with np.errstate(all="ignore"):
        for _ in range(most_steps):
            if np.linalg.norm(slope) <= small:
                break
            if rate is not None:
                theta = theta - rate * slope
                cost, slope = evaluate(theta)
                costs.append(cost)
                rising = len(costs) > _RISES and (np.diff(costs) > 1e-12 * abs(cost)).all()
                if rising or not np.isfinite(cost):
                    raise diverged(rate, safe_rate(evaluate, start[0]))
            elif found := _own_step(evaluate, theta, cost, slope, trial):
                theta, cost, slope, trial = found
            else:
                break
            trail.add(theta, cost)
        if rate is not None and cost > start[1] + 1e-12 * abs(cost):
            raise diverged(rate, safe_rate(evaluate, start[0]))
    return trail.end(converged=bool(np.linalg.norm(slope) <= small))


def diverged(rate: float, safe: float) -> DivergenceError:
    safe = min(safe, rate / 2)
    power = 10.0 ** np.floor(np.log10(safe))
    return DivergenceError(
        f"Gradient descent diverged at learning_rate={rate:g}: the cost rose. "
        f"Try learning_rate={np.floor(safe / power) * power:.1g}, or None to have it chosen."
    )


def safe_rate(evaluate: Evaluate, theta: Floats) -> float:
    """1 over the steepest curvature at θ, by power iteration. Descent diverges past twice this."""
    slope = evaluate(theta)[1]
    direction, reach = (
        np.random.default_rng(0).normal(size=theta.shape),
        1e-7 * (1 + np.linalg.norm(theta)),
    )
    for _ in range(20):
        direction /= np.linalg.norm(direction)
        direction = (evaluate(theta + reach * direction)[1] - slope) / reach
    curvature = np.linalg.norm(direction)
    return float(1 / curvature) if 0 < curvature < np.inf else np.inf


def _own_step(
    evaluate: Evaluate, theta: Floats, cost: float, slope: Floats, rate: float
) -> tuple[Floats, float, Floats, float] | None:
    """Halve the rate until the cost falls. The next rate to try is Barzilai and Borwein's (1988).

    Near the minimum the fall is lost in rounding, so a slope that still points downhill counts too.
    """
    for _ in range(200):
        moved = theta - rate * slope
        if (moved == theta).all():
            return None
        new_cost, new_slope = evaluate(moved)
        downhill = new_cost <= cost + 1e-13 * abs(cost) and np.vdot(new_slope, slope) >= 0
        if np.isfinite(new_cost) and (
            new_cost < cost - 1e-4 * rate * np.vdot(slope, slope) or downhill
        ):
            change = new_slope - slope
            bend = np.vdot(moved - theta, change)
            return (
                moved,
                new_cost,
                new_slope,
                float(bend / np.vdot(change, change)) if bend > 0 else 2 * rate,
            )
        rate /= 2
    return None


def _differences(function: Callable[..., Any], theta: Floats, args: tuple[Any, ...]) -> Floats:
    slope = np.empty(theta.size)
    for j, value in enumerate(theta.ravel()):
        step = np.zeros(theta.shape)
        step.flat[j] = 6e-6 * max(1, abs(value))  # the cube root of float64's precision
        rise = function(theta + step, *args) - function(theta - step, *args)
        slope[j] = np.asarray(rise).item() / (2 * step.flat[j])
    return slope
