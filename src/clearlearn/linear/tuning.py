"""Choosing the penalty by cross-validation.

All folds share one copy of the design: a fold is a set of row weights. They walk down the penalties
side by side, each warm-started, and stop once the held-out loss has clearly turned upward.
"""

from collections.abc import Iterator

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, summed
from clearlearn.evaluate.folds import Split
from clearlearn.linear.blocks import Block
from clearlearn.linear.design import Design
from clearlearn.linear.least_squares import ridge_path
from clearlearn.linear.logistic import logistic_path
from clearlearn.linear.model import PenaltyPath
from clearlearn.optimize.losses import half_squared_error, negative_log_likelihood

_CLEARLY_WORSE = 1.01
_WORTH_THREADS = 2**15  # cells


def penalty_path(
    design: Design, blocks: list[Block], splits: list[Split], most_steps: int
) -> PenaltyPath:
    """The mean held-out loss at falling penalties."""
    classify = design.training.n_classes > 0
    penalties = _candidates(design, per_decade=1 if classify else 2)
    path, loss = (
        (logistic_path, negative_log_likelihood) if classify else (ridge_path, half_squared_error)
    )

    def held_out(train: Indices, test: Indices) -> Iterator[float]:
        tested = _only(design, blocks, test)
        for theta in path(design, _only(design, blocks, train), penalties, most_steps):
            yield summed(
                lambda b, at=theta: (b.weighted(loss(b.scores(at), b.y)[0]).sum(),), tested
            )[0]  # type: ignore[misc]

    folds = [held_out(*split) for split in splits]
    weights = design.training.weights
    total = sum(len(test) if weights is None else weights[test].sum() for _, test in splits)
    threaded = len(blocks) < len(folds) and len(design.y) * design.n_params >= _WORTH_THREADS
    losses: list[float] = []
    for _ in penalties if folds else ():
        losses.append(sum(parallel_map(next, folds) if threaded else map(next, folds)) / total)
        if losses[-1] > _CLEARLY_WORSE * min(losses):
            break
    return PenaltyPath(penalties[: len(losses)], np.array(losses))


def best_penalty(path: PenaltyPath) -> float:
    """The bottom of a parabola through the best penalty and its neighbours, to a quarter step."""
    if not len(path.losses):
        return 1.0
    best = int(path.losses.argmin())
    if not 0 < best < len(path.losses) - 1:
        return float(path.penalties[best])
    before, at, after = path.losses[best - 1 : best + 2]
    offset = round(2 * (before - after) / ((before - at) + (after - at))) / 4
    return float(path.penalties[best] * (path.penalties[best + 1] / path.penalties[best]) ** offset)


def _candidates(design: Design, per_decade: int) -> Floats:
    """From a penalty that flattens every coefficient down to one that no longer matters."""
    weights, n_rows = design.training.weights, len(design.y)
    least, most = design.ridge_range
    unit = 1 if weights is None or weights is design.training.repeats else weights.mean()
    total = n_rows if weights is None else weights.sum()
    strongest = 10 * max(total, unit * len(design.columns)) / least
    weakest = (1e-4 if design.training.n_classes else 1e-6) * unit / most
    top, bottom = (int(np.ceil(np.log10(value) * per_decade)) for value in (strongest, weakest))
    return 10.0 ** (np.arange(top, bottom - 1, -1) / per_decade)


def _only(design: Design, blocks: list[Block], rows: Indices) -> list[Block]:
    counts = np.bincount(rows, minlength=len(design.y)).astype(np.float64)
    pairs = zip(blocks, design.ranges, strict=True)
    return [block.reweighted(counts[own]) for block, own in pairs if counts[own].any()]
