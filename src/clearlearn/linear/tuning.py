"""Choosing the penalty by cross-validation.

All folds share one copy of the design: a fold is a set of row weights. From a moderate penalty they
walk down by factors of 10 until the held-out loss has clearly turned upward, and up while it falls.
Then the step is halved around the best.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks, summed, using_threads
from clearlearn.evaluate.folds import Split
from clearlearn.linear.blocks import Block
from clearlearn.linear.design import Design
from clearlearn.linear.least_squares import ridge_paths
from clearlearn.linear.logistic import logistic_paths
from clearlearn.linear.model import PenaltyPath
from clearlearn.linear.objective import loss_of, total_weight

_CLEARLY_WORSE = 1.003
_WORTH_THREADS = 2**16  # rows × parameters
_MOST_COPIED = 2**24  # held-out cells, over all folds


def penalty_path(
    design: Design, blocks: list[Block], splits: list[Split], most_steps: int
) -> PenaltyPath:
    """The mean held-out loss at each penalty that was tried, strongest first."""
    if not splits:
        return PenaltyPath(np.empty(0), np.empty(0))
    weakest, start, strongest = _exponents(design)
    paths_of = logistic_paths if design.training.n_classes else ridge_paths
    paths = paths_of(
        design,
        blocks,
        [_only(design, blocks, train) for train, _ in splits],
        10.0**start,
        most_steps,
    )
    tests = _held_out(design, blocks, [test for _, test in splits])
    losses: dict[float, float] = {}

    def loss_at(exponent: float) -> float:
        def of_fold(k: int) -> float:
            return _total_loss(design, tests[k], paths[k](10.0**exponent))

        with using_threads(None if design.n_rows * design.n_params >= _WORTH_THREADS else 1):
            each = (
                map(of_fold, range(len(tests)))
                if len(blocks) > 1
                else parallel_map(of_fold, range(len(tests)))
            )
            losses[exponent] = sum(each)
        return losses[exponent]

    for exponent in range(start, weakest - 1, -1):
        if loss_at(exponent) > _CLEARLY_WORSE * min(losses.values()):
            break
    for exponent in range(start + 1, strongest + 1):
        if losses[exponent - 1] > min(losses.values()) or loss_at(exponent) > losses[exponent - 1]:
            break
    best = min(losses, key=losses.__getitem__)
    for half in (-0.5, 0.5) if weakest < best < strongest else ():
        loss_at(best + half)
    tried = sorted(losses, reverse=True)
    weight = sum(map(total_weight, tests))
    return PenaltyPath(10.0 ** np.array(tried), np.array([losses[e] for e in tried]) / weight)


def best_penalty(path: PenaltyPath) -> float:
    """With a single row there is nothing to hold out, and any penalty gives the same model."""
    return float(path.penalties[path.losses.argmin()]) if len(path.losses) else 1.0


def _exponents(design: Design) -> tuple[int, int, int]:
    """Powers of 10: a penalty that no longer matters, a moderate one, and one that flattens all."""
    training, (least, most) = design.training, design.ridge_range
    weights = training.weights
    unit = 1 if weights is None or weights is training.repeats else weights.mean()
    total = design.n_rows if weights is None else weights.sum()
    weakest = (1e-4 if training.n_classes else 1e-6) * unit / most
    strongest = 10 * max(total, unit * len(design.columns)) / least
    low, start, high = np.ceil(np.log10([weakest, 10 * unit / least, strongest]) - 1e-9).astype(int)
    return low, start, high


def _only(design: Design, blocks: list[Block], rows: Indices) -> list[Block]:
    counts = np.bincount(rows, minlength=design.n_rows).astype(np.float64)
    pairs = zip(blocks, design.ranges, strict=True)
    return [block.reweighted(counts[own]) for block, own in pairs if counts[own].any()]


def _held_out(design: Design, blocks: list[Block], tests: list[Indices]) -> list[list[Block]]:
    """Copies of the rows are faster to score, where there is room for them."""
    if len(blocks) == 1 or sum(map(len, tests)) * design.n_dense > _MOST_COPIED:
        return [_only(design, blocks, test) for test in tests]
    size = design.ranges[0].stop
    return [design.blocks([test[part] for part in row_blocks(len(test), size)]) for test in tests]


def _total_loss(design: Design, blocks: list[Block], theta: Floats) -> float:
    loss = loss_of(design)
    return summed(
        lambda block: (block.weighted(loss(block.scores(theta), block.y)[0]).sum(),), blocks
    )[0]
