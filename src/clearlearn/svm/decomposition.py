"""Solving the dual for many rows: SMO on a block of the worst violators, round after round.

After a round, one product with the rows that moved brings every residual up to date. Rows that sit
at a bound and show no sign of leaving it are set aside, and checked again before the end.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.svm import tiles
from clearlearn.svm.cache import Cached, Recomputed
from clearlearn.svm.dual import Dual, Solution
from clearlearn.svm.kernels import Sample
from clearlearn.svm.smo import smo

BLOCK, _WHOLE = 512, 1024  # rows
_STEPS_AT_ONCE = 100_000  # between chances for Ctrl-C
_ROUND_GOAL, _ROUND_STEPS = 0.2, 4  # a share of the block's violation; steps per row
_KEPT = 0.5  # of a block, for the next
_SHRINK = 0.6  # rows are set aside once this share or less is active
_RECHECK = 0.03  # and checked when the violation has fallen to this share
_BEARABLE_NOISE = 10  # in tolerances
_OVERFLOW = "The kernel's values overflow. Use standardize=True, or a lower degree or gamma."


def solve(dual: Dual, sample: Sample, most_steps: int, K: np.ndarray | None = None) -> Solution:
    """Work in float32 while its rounding does not matter. ``K`` is the matrix, if known."""
    beta, residual = np.zeros(len(sample)), dual.y.copy()
    rough = sample if K is None and len(sample) <= BLOCK else sample.rough()
    if K is None and len(sample) <= _WHOLE:
        K = rough.whole()
    if K is None:
        steps = _by_blocks(dual, rough, beta, residual, most_steps, False)
    else:
        steps = _all_at_once(dual, rough, K, beta, residual, most_steps)
    if _too_noisy(dual, rough, beta):
        del rough, K
        support = np.flatnonzero(beta)
        residual = dual.y - sample.sums(sample[support], beta[support])
        steps += _by_blocks(dual, sample, beta, residual, most_steps - steps, False)
    objective = float(dual.objectives(beta, residual)[0])
    require(np.isfinite(objective), _OVERFLOW)
    intercept = float(dual.intercepts(beta, residual)[0])
    scores = dual.y - residual + intercept
    return Solution(beta, intercept, scores, objective, steps, steps < most_steps)


def _smo(dual: Dual, K: np.ndarray, beta: Floats, residual: Floats, tol: float, most: int) -> int:
    scratch = np.empty((3, len(beta)))
    return smo(K, beta, residual, dual.low, dual.high, dual.epsilon, tol, most, scratch)


def _all_at_once(
    dual: Dual, sample: Sample, K: np.ndarray, beta: Floats, residual: Floats, most_steps: int
) -> int:
    """SMO on every row, and if that is slow, by turns on the active ones."""
    steps, allowed = 0, 3 * len(beta)
    while steps < most_steps and not _too_noisy(dual, sample, beta):
        allowed = min(allowed, most_steps - steps)
        taken = _smo(dual, K, beta, residual, dual.tol, allowed)
        steps += taken
        if taken < allowed:
            break
        gain, cost = dual.rates(beta, residual)
        active, allowed = _active(gain, cost), len(beta) // 4 + 1
        goal = max(dual.tol, (gain.max() - cost.min()) * _RECHECK)
        most = min(_STEPS_AT_ONCE, steps, most_steps - steps)
        if len(active) > 1:
            rows, after = K[active], beta[active]
            steps += _smo(dual[active], rows.take(active, 1), after, residual[active], goal, most)
            tiles.add_rows(K, active, beta[active] - after, residual)
            beta[active] = after
    return steps


def _active(gain: Floats, cost: Floats) -> Indices:
    """The rows that could be in a violating pair."""
    return np.flatnonzero((gain >= cost.min()) | (cost <= gain.max()))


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
        active = _active(gain, cost)
        idle = len(beta) > 2 * BLOCK and len(active) < _SHRINK * len(beta) and rounds >= shrunk
        if idle and not (matrix and matrix.keeps(int(np.count_nonzero(gain == cost)))):
            matrix = None
            steps += _among(active, dual, sample, beta, residual, most_steps - steps)
            continue
        matrix = matrix or _matrix(sample, shrunk)
        block = _next_block(gain, cost, block, shuffled)
        part, before, left = dual[block], beta[block], residual[block]
        after, allowed = before.copy(), min(_ROUND_STEPS * BLOCK, most_steps - steps)
        enough = max(0.7 * dual.tol, _ROUND_GOAL * (top - bottom))
        steps += max(1, _smo(part, matrix.block(block), after, left, enough, allowed))
        moved = np.flatnonzero(after != before)
        residual -= matrix.times(block[moved], (after - before)[moved])
        beta[block], rounds = after, rounds + 1
        free = ((after > part.low) & (after < part.high) & (after != 0))[moved]
        matrix.release(block[moved[~free]])
        block = block[moved[free]]
    return steps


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


def _matrix(sample: Sample, shrunk: bool) -> Recomputed:
    """Narrow rows are nearly as quick to work out again as to fetch, unless they are used often."""
    room = Cached.room(sample)
    worth = (sample.is_wide and room >= BLOCK) or (shrunk and room == len(sample))
    return Cached(sample) if worth else Recomputed(sample)


def _too_noisy(dual: Dual, sample: Sample, beta: Floats) -> bool:
    """Whether float32's rounding has grown to matter in the residuals."""
    rough = sample.dtype == np.float32
    return rough and sample.rounding * float(np.sqrt(beta @ beta)) > _BEARABLE_NOISE * dual.tol
