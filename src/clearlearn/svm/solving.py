"""Choosing the solver for one dual problem, and keeping what matters of its solution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.svm import decomposition, primal
from clearlearn.svm.dual import Dual, Machine, Solution
from clearlearn.svm.kernels import Sample

_TRIAL_STEPS = 100  # per row
_MOST_SPARSE_ROWS = 8192  # past these, the linear kernel's own solver is quicker


@dataclass(frozen=True)
class Options:
    kernel: Any
    gamma: float | str
    degree: int
    coef0: float
    C: float
    tol: float
    most_steps: int | None
    standardize: bool
    epsilon: float = 0.0
    probability: bool = False
    seed: int = 0


def solved(dual: Dual, sample: Sample, options: Options, K: Any = None) -> Solution:
    n, limit = len(sample), options.most_steps
    if not (dual.high.any() and dual.low.any()):  # weights of zero have left one class, or none
        side = float(np.sign(dual.y.sum()))
        return Solution(np.zeros(n), side, np.full(n, side), 0.0, 0, True)
    if sample.kernel.name != "linear":
        return decomposition.solve(dual, sample, limit or max(10**7, 1000 * n), K)
    if suits_smo(sample, n):
        # With few rows SMO is quicker, unless a large C or unequal units make it crawl.
        found = decomposition.solve(dual, sample, min(limit or 2**62, _TRIAL_STEPS * n), K)
        if found.converged or found.steps == limit:
            return found
    return primal.solve(dual, sample.points, min(limit or 2**62, primal.MOST_STEPS))


def suits_smo(sample: Sample, n_rows: int) -> bool:
    points = sample.points
    few = n_rows <= max(
        decomposition.BLOCK, 2 * points.filled, min(points.width, _MOST_SPARSE_ROWS)
    )
    return few or sample.kernel.name != "linear"


def machine_of(
    found: Solution, rows: Indices, sample: Sample, slopes: tuple[float, float]
) -> Machine:
    support, weights = np.flatnonzero(found.beta), found.weights
    if weights is None:
        linear = sample.kernel.name == "linear"
        weights = sample.points.combined(found.beta) if linear else np.empty(0)
    return Machine(
        rows[support], found.beta[support], found.intercept, weights, slopes, found.objective,
        found.steps, found.converged,
    )  # fmt: skip
