"""Hyvärinen's symmetric FastICA: rotate white signals z until y = W z is least Gaussian.

With g the slope of a contrast G, each step is

    W ← the rotation nearest to E[g(y) zᵀ] − diag(E[g′(y)]) W,

and the search stops when no row of W turns by more than 1 − cos(angle) = tol. A long recording is
first solved on a sample of its rows. Signals are float32 blocks of signals × rows, whose rounding
is far below the sampling error; W and all sums over blocks are float64.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed

Block = NDArray[np.float32]

# For each contrast and a standard normal y: E[G(y)], and the deviation of y g(y) − g′(y) that
# remains once the variance is fixed.
CONTRASTS = {"logcosh": (0.3745672, 0.3535), "exp": (-0.7071068, 0.5721), "cube": (0.75, 4.899)}
_ROUGH_TOL, _ROUGH_STEPS = 1e-4, 50
_BETTER = 1.0001  # a smaller gain in negentropy may be rounding


@dataclass(frozen=True, eq=False)
class Solution:
    """``departures`` is each source's distance from a Gaussian, in standard errors."""

    rotation: Floats
    departures: Floats
    steps: int
    converged: bool


def solve(
    blocks: list[Block], start: Floats, contrast: str, tol: float, max_steps: int
) -> Solution:
    """Iterate from the rotation nearest to ``start``, and again from beside any saddle point."""
    sample, rotation = _sample(blocks), nearest_rotation(start)
    if sample is not blocks:
        rotation = iterate(sample, rotation, contrast, _ROUGH_TOL, _ROUGH_STEPS).rotation
    best = iterate(blocks, rotation, contrast, tol, max_steps)
    while best.steps < max_steps:
        rotation = _off_saddles(blocks, best.rotation, contrast)
        if rotation is best.rotation:
            break
        found = iterate(blocks, rotation, contrast, tol, max_steps - best.steps)
        before, after = (_negentropies(blocks, s.rotation, contrast).sum() for s in (best, found))
        if after < _BETTER * before:
            break
        best = replace(found, steps=best.steps + found.steps)
    return best


def iterate(
    blocks: list[Block], rotation: Floats, contrast: str, tol: float, max_steps: int
) -> Solution:
    """The fixed-point iteration, with a step length that is 1 unless progress is poor."""
    identity, n_rows = np.eye(len(rotation)), sum(block.shape[1] for block in blocks)
    length, before, steps, converged = 1.0, 0 * identity, 0, False
    while steps < max_steps and not converged:
        update = _update(blocks, rotation, contrast) / n_rows
        strengths = update.diagonal()
        turn = nearest_rotation(np.copysign(1.0, strengths)[:, None] * update)
        move = turn - identity
        steps, converged = steps + 1, -move.diagonal().min() < tol
        length, before = _next_length(length, move, before), move
        rotation = (turn if length == 1 else nearest_rotation(identity + length * move)) @ rotation
    departures = np.abs(strengths) * np.sqrt(n_rows) / CONTRASTS[contrast][1]
    return Solution(rotation, departures, steps, converged)


def _next_length(length: float, move: Floats, before: Floats) -> float:
    """Shorter after a swing back, and longer where small moves creep the same way."""
    overlap, size = np.vdot(move, before), np.vdot(before, before)
    if overlap < -0.5 * size:
        return max(min(length, 2) / 2, 1 / 16)
    if 0.5 * size < overlap < size < 1e-2:
        return min(length * size / (size - overlap), 2 * length, 8)
    return min(1.0, 1.1 * length)


def nearest_rotation(matrix: Floats) -> Floats:
    """(M Mᵀ)^(−1/2) M, which treats all rows alike."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _update(blocks: list[Block], rotation: Floats, contrast: str) -> Floats:
    """Σ g(y) yᵀ − diag(Σ g′(y))."""
    single = rotation.astype(np.float32)

    def summary(block: Block) -> tuple[Floats, Floats]:
        g, slopes = _slopes(single @ block, contrast)
        return (g @ block.T).astype(np.float64), slopes.astype(np.float64)

    products, slopes = summed(summary, blocks)
    return products @ rotation.T - np.diag(slopes)


def _slopes(y: Block, contrast: str) -> tuple[Block, Block]:
    """g(y), and each row's sum of g′(y). ``y`` is overwritten."""
    if contrast == "logcosh":
        g = _tanh(y)
        return g, y.shape[1] - np.vecdot(g, g)
    if contrast == "cube":
        return y * y * y, 3 * np.vecdot(y, y)
    bell = np.exp(-0.5 * y * y)
    g = y * bell
    return g, bell.sum(axis=1) - np.vecdot(g, y)


@np.errstate(over="ignore")
def _tanh(y: Block) -> Block:
    """In place, as 1 − 2 / (exp(2y) + 1), which takes two thirds of the time of NumPy's."""
    y += y
    np.exp(y, out=y)
    y += 1
    return np.subtract(1, np.divide(2, y, out=y), out=y)


def _negentropies(blocks: list[Block], rows: Floats, contrast: str) -> Floats:
    """(E[G(y)] − its value for a Gaussian)², which is what the search makes large."""

    def summary(block: Block) -> tuple[Floats, int]:
        y = np.abs(rows.astype(np.float32) @ block)
        if contrast == "logcosh":
            values = y + np.log(0.5 + 0.5 * np.exp(-2 * y))
        else:
            values = (y * y) ** 2 / 4 if contrast == "cube" else -np.exp(-0.5 * y * y)
        return values.sum(axis=1, dtype=np.float64), block.shape[1]

    totals, n_rows = summed(summary, blocks)
    return (totals / n_rows - CONTRASTS[contrast][0]) ** 2


def _off_saddles(blocks: list[Block], rotation: Floats, contrast: str) -> Floats:
    """Steps are also small where two outputs are the sum and the difference of two sources.

    Fourth moments name the suspect pairs cheaply; the contrast decides on each. The
    same array comes back if nothing was turned.
    """

    def summary(block: Block) -> tuple[Floats, Floats, int]:
        y = rotation.astype(np.float32) @ block
        squares = y * y
        even, odd = squares @ squares.T, (squares * y) @ y.T
        return even.astype(np.float64), odd.astype(np.float64), block.shape[1]

    even, odd, n_rows = summed(summary, blocks)
    own = even.diagonal() / n_rows - 3
    shared = (own + own[:, None] + 6 + 6 * even / n_rows) / 4 - 3
    after = 2 * shared**2 + 2 * ((odd + odd.T) / n_rows) ** 2
    suspects = np.argwhere(np.triu(after > own**2 + own[:, None] ** 2 + 1000 / n_rows, 1))
    turned, tried = rotation, set[int]()
    for pair in suspects[np.argsort(-after[tuple(suspects.T)], kind="stable")].tolist():
        if tried.isdisjoint(pair):
            tried.update(pair)
            halfway = np.array([[1, 1], [1, -1]]) @ rotation[pair] / np.sqrt(2)
            scores = _negentropies(blocks, np.r_[rotation[pair], halfway], contrast)
            if scores[2:].sum() > _BETTER * scores[:2].sum():
                turned = turned.copy()
                turned[pair] = halfway
    return turned


def _sample(blocks: list[Block]) -> list[Block]:
    """A few rows of each block, drawn at random: a fixed stride could beat against a tone."""
    n_rows, wanted = sum(block.shape[1] for block in blocks), max(4096, 400 * len(blocks[0]))
    if n_rows < 4 * wanted:
        return blocks
    random = np.random.default_rng(0)
    picks = np.sort(random.integers(n_rows, size=wanted))
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
    parts = np.split(picks, np.searchsorted(picks, starts[1:-1]))
    drawn = [b.take(p - s, axis=1) for b, p, s in zip(blocks, parts, starts, strict=False)]
    pieces = np.array_split(np.hstack(drawn), -(-wanted // blocks[0].shape[1]), axis=1)
    return [np.ascontiguousarray(piece) for piece in pieces]
