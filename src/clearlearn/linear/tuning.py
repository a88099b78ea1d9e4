"""Choosing the penalty by cross-validation.

All folds share one copy of the design: a fold is a set of row weights. From a moderate penalty (for
L1, the one that removes every term) they walk down until the held-out loss has clearly turned
upward, and up while it falls. Then the step is halved around the best.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks, using_threads
from clearlearn.evaluate.folds import tuning_splits
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso.proximal_newton import LassoPath
from clearlearn.linear.leave_one_out import held_out_predictions
from clearlearn.linear.model import PenaltyPath
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import logistic_paths
from clearlearn.linear.solvers.normal_equations import ridge_paths
from clearlearn.linear.solvers.objective import summed_loss, total_weight
from clearlearn.linear.solvers.warm_path import ROUGH

_CLEARLY_WORSE = 1.003
_L1_STEP, _L1_PATIENCE = 0.125, 3  # a step is this power of 10
_WORTH_THREADS = 2**16  # rows × parameters
_MOST_COPIED = 2**24  # held-out cells, over all folds


def penalty_path(design: Design, blocks: list[Block], options: Options) -> PenaltyPath:
    """The mean held-out loss at each penalty that was tried, strongest first."""
    lasso = LassoPath(design, blocks, options) if options.sparsifies else None
    weakest, start, strongest = exponent_range(design, lasso)
    step, patience = (_L1_STEP, _L1_PATIENCE) if lasso else (1, 1)
    mean_loss = _scorer(
        design, blocks, 10.0**start, replace(options, tolerance=ROUGH / (10 if lasso else 1))
    )
    losses: dict[float, float] = {}

    def loss_at(steps: float) -> float:
        losses[steps] = mean_loss(10.0 ** (start + step * steps))
        return losses[steps]

    lowest, highest = round((weakest - start) / step), round((strongest - start) / step)
    for k in range(0, lowest - 1, -1):
        worse = loss_at(k) > _CLEARLY_WORSE * min(losses.values())
        if worse and min(losses, key=losses.__getitem__) >= k + patience:
            break
    for k in range(1, highest + 1):
        if losses[k - 1] > min(losses.values()) or loss_at(k) > losses[k - 1]:
            break
    best = min(losses, key=losses.__getitem__)
    for half in (-0.5, 0.5) if lowest < best < highest else ():
        loss_at(best + half)
    tried = sorted(losses, reverse=True)
    return PenaltyPath(
        10.0 ** (start + step * np.array(tried)), np.array([losses[k] for k in tried])
    )


def best_penalty(path: PenaltyPath) -> float:
    return float(path.penalties[path.losses.argmin()])


def exponent_range(design: Design, lasso: LassoPath | None) -> tuple[float, float, float]:
    """Powers of 10: a penalty too weak to matter, one to start at, and one that flattens all."""
    if lasso is not None:
        top = float(np.log10(lasso.strongest * (1 + 1e-9) or 1))
        return top - (4 if design.n_rows > design.n_params else 2), top, top
    training, (least, most) = design.training, design.ridge_range
    unit = 1 if training.weights is training.repeats else training.total_weight / len(training)
    weakest = (1e-4 if training.n_classes else 1e-6) * unit / most
    strongest = 10 * max(training.total_weight, unit * len(design.terms.numbers)) / least
    low, start, high = np.ceil(np.log10([weakest, 10 * unit / least, strongest]) - 1e-9)
    return low, start, high


def _scorer(
    design: Design, blocks: list[Block], first: float, options: Options
) -> Callable[[float], float]:
    """From a penalty to the mean held-out loss. With nothing to hold out, that is 0."""
    training, closed = design.training, design.n_core == design.n_params and not options.sparsifies
    if (
        isinstance(options.cv, str)
        and options.cv == "loo"
        and closed
        and not training.n_classes
        and training.groups is None
    ):

        def left_out(penalty: float) -> float:
            misses = held_out_predictions(design, penalty, as_refitted=False) - training.y
            return (
                float(np.average(np.nan_to_num(misses, nan=1e100) ** 2, weights=training.weights))
                / 2
            )

        return left_out
    splits = tuning_splits(options.cv, training, options.seed)
    folds = [_only(design, blocks, train) for train, _ in splits]
    paths_of = (
        _lasso_paths
        if options.sparsifies
        else logistic_paths
        if training.n_classes
        else ridge_paths
    )
    paths = paths_of(design, blocks, folds, first, options)
    tests = _held_out(design, blocks, [test for _, test in splits])
    weight, run = sum(map(total_weight, tests)) or 1, map if len(blocks) > 1 else parallel_map

    def mean_loss(penalty: float) -> float:
        def of_fold(k: int) -> float:
            return summed_loss(design, tests[k], paths[k](penalty))[0]

        with using_threads(None if design.n_rows * design.n_params >= _WORTH_THREADS else 1):
            return sum(run(of_fold, range(len(tests)))) / weight

    return mean_loss


def _lasso_paths(
    design: Design, blocks: list[Block], folds: list[list[Block]], first: float, options: Options
) -> list[Callable[[float], Floats]]:
    """A fold's penalty is cut to its share of the weight, so that it drops the same terms."""

    def path(fold: list[Block]) -> Callable[[float], Floats]:
        solve, share = LassoPath(design, fold, options), total_weight(fold) / total_weight(blocks)
        return lambda penalty: solve(penalty * share)

    return [path(fold) for fold in folds]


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
