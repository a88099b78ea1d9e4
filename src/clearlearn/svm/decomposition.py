"""Solving the dual for many rows: SMO on a block of the worst violators, round after round.

After a round, one product with the rows that moved brings every residual up to date. Rows that sit
at a bound and show no sign of leaving it are set aside, and checked again before the end.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.svm.cache import Cached, Recomputed
from clearlearn.svm.dual import Dual, Solution
from clearlearn.svm.kernels import Sample
from clearlearn.svm.smo import smo

BLOCK = 512
_STEPS_AT_ONCE = 100_000  # between chances for Ctrl-C
_ROUND_GOAL, _ROUND_STEPS = 0.2, 4  # a share of the block's violation; steps per row
_WORTH_CACHING = 96  # coordinates
_SHRINK, _PATIENCE = 0.6, 60
_BEARABLE_NOISE = 30  # in tolerances
_OVERFLOW = "The kernel's values overflow. Use standardize=True, or a lower degree or gamma."


def solve(dual: Dual, sample: Sample, most_steps: int) -> Solution:
    beta, residual = np.zeros(len(sample)), dual.y.copy()
    if len(sample) <= BLOCK:
        steps = _all_at_once(dual, sample.against(sample), beta, residual, most_steps)
    else:
        rough = sample.rough()
        steps = _by_blocks(dual, rough, beta, residual, most_steps, False)
        if _too_noisy(dual, rough, beta):
            del rough
            support = np.flatnonzero(beta)
            residual = dual.y - sample.sums(sample[support], beta[support])
            steps += _by_blocks(dual, sample, beta, residual, most_steps - steps, False)
    objective = dual.objective(beta, residual)
    require(np.isfinite(objective), _OVERFLOW)
    intercept = dual.intercept(beta, residual)
    scores = dual.y - residual + intercept
    return Solution(beta, intercept, scores, objective, steps, steps < most_steps)


def _all_at_once(dual: Dual, K: Floats, beta: Floats, residual: Floats, most_steps: int) -> int:
    steps, scratch = 0, np.empty((3, len(beta)))
    while steps < most_steps:
        allowed = min(_STEPS_AT_ONCE, most_steps - steps)
        taken = smo(K, beta, residual, dual.low, dual.high, dual.epsilon, dual.tol, allowed, scratch)
        steps += taken
        if taken < allowed:
            break
    return steps


def _by_blocks(
    dual: Dual, sample: Sample, beta: Floats, residual: Floats, most_steps: int, shrunk: bool
) -> int:
    """Improve β and its residuals in place. A shrunk problem returns early for a check."""
    steps, rounds, block, goal = 0, 0, np.empty(0, np.int64), None
    matrix: Recomputed | None = None
    shuffled = np.random.default_rng(0).permutation(len(beta))  # ties must not follow row order
    while steps < most_steps and not _too_noisy(dual, sample, beta):
        gain, cost = dual.rates(beta, residual)
        top, bottom = gain.max(), cost.min()
        goal = goal or max(dual.tol, (top - bottom) * _RECHECK * shrunk)
        if not top - bottom > goal * (1 + 1e-6):
            break
        active = np.flatnonzero((gain >= bottom) | (cost <= top))
        if len(beta) > 2 * BLOCK and len(active) < _SHRINK * len(beta) and rounds >= shrunk:
            matrix = None
            steps += _among(active, dual, sample, beta, residual, most_steps - steps)
            continue
        matrix = matrix or _matrix(sample, shrunk)
        block = _next_block(gain, cost, block, shuffled)
        part, before, left = dual[block], beta[block], residual[block]
        after, allowed = before.copy(), min(_ROUND_STEPS * BLOCK, most_steps - steps)
        enough = max(0.7 * dual.tol, _ROUND_GOAL * (top - bottom))
        steps += max(1, smo(
            matrix.block(block), after, left, part.low, part.high, dual.epsilon, enough, allowed,
            np.empty((3, len(block))),
        ))  # fmt: skip
        moved = np.flatnonzero(after != before)
        residual -= matrix.times(block[moved], (after - before)[moved])
        beta[block], rounds = after, rounds + 1
        free = (after > part.low) & (after < part.high) & (after != 0)
        block = block[free & (after != before)]
    return steps


_RECHECK = 0.03


def _among(
    active: Indices, dual: Dual, sample: Sample, beta: Floats, residual: Floats, most_steps: int
) -> int:
    """Work on some rows alone, then tell the others of the net change."""
    after, left = beta[active], residual[active]
    steps = _by_blocks(dual[active], sample[active], after, left, most_steps, True)
    moved = np.flatnonzero(after != beta[active])
    others = np.delete(np.arange(len(beta)), active)
    residual[others] -= sample[others].sums(sample[active[moved]], (after - beta[active])[moved])
    beta[active], residual[active] = after, left
    return max(1, steps)


def _next_block(gain: Floats, cost: Floats, moving: Indices, shuffled: Indices) -> Indices:
    """The worst violators on each side, and some rows of the last block, which stops zigzags."""
    if len(gain) <= BLOCK:
        return np.arange(len(gain))
    kept = moving[shuffled[moving].argsort()[: int(BLOCK * _KEPT)]]
    count = (BLOCK - len(kept)) // 2
    chosen = np.zeros(len(gain), bool)
    chosen[kept] = True
    for rates in (-gain, cost):
        rates = np.where(chosen, np.inf, rates)[shuffled]
        candidates = np.flatnonzero(rates < np.inf)
        if len(candidates) > count:
            candidates = candidates[np.argpartition(rates[candidates], count)[:count]]
        chosen[shuffled[candidates]] = True
    return np.flatnonzero(chosen)


_KEPT = 0.5


def _matrix(sample: Sample, shrunk: bool) -> Recomputed:
    """Narrow rows are nearly as quick to work out again as to fetch, unless they are used often."""
    room, wide = Cached.room(sample), sample.points.dense.shape[1] >= _WORTH_CACHING
    worth = (wide and room >= BLOCK) or (shrunk and room == len(sample) and _CACHE_SHRUNK)
    return Cached(sample) if worth else Recomputed(sample)


_CACHE_SHRUNK = True


def _too_noisy(dual: Dual, sample: Sample, beta: Floats) -> bool:
    """Whether float32's rounding has grown to matter in the residuals."""
    rough = sample.dtype == np.float32
    return rough and sample.rounding * float(np.sqrt(beta @ beta)) > _BEARABLE_NOISE * dual.tol
