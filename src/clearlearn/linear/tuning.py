"""Choosing the penalty by cross-validation.

From a moderate penalty (for L1, the one that removes every term), walk up while the held-out loss
falls, and down until it has clearly turned upward. Then halve the step beside each dip.

Terms of very different sizes each have a dip of their own in the loss, so the walk never stops
before the smallest has had its turn.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import parallel_map
from clearlearn.evaluate.folds import Split, tuning_splits
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso.path import LassoPath
from clearlearn.linear.leave_one_out import LeftOutLoss
from clearlearn.linear.model import PenaltyPath
from clearlearn.linear.options import Options
from clearlearn.linear.paths import Path, exponent_range, fold_paths
from clearlearn.linear.ridge_folds import MeanLoss, ridge_loss
from clearlearn.linear.solvers.newton import ROUGH
from clearlearn.linear.solvers.objective import summed_loss, total_weight

_CLEARLY_WORSE = 1.003
_L1_STEP, _L1_PATIENCE = 0.125, 3  # a step is this power of 10
_WORTH_THREADS, _WORTH_ROUNDING = 2**18, 2**20  # rows × parameters
_RIDGE_OVERRUN = 6  # steps past the weakest penalty, for a loss that is still falling there
_ROUNDING, _USEFUL, _OVERFIT = 1e-12, 0.85, 1.5  # of the loss of predicting the mean
_FEW_FOLDS = 20
_MOST_COPIED = 2**24  # cells


def penalty_path(design: Design, blocks: list[Block], options: Options) -> PenaltyPath:
    """The mean held-out loss at each penalty that was tried, strongest first."""
    lasso = LassoPath(design, blocks, options) if options.sparsifies else None
    exponents = exponent_range(design, lasso)
    start = exponents.for_largest
    step, patience = (_L1_STEP, _L1_PATIENCE) if lasso else (1, 1)
    rough = replace(options, tolerance=ROUGH / 10 if lasso else ROUGH)
    mean_loss = _mean_loss(design, blocks, 10.0**start, rough)
    steps = [round((exponent - start) / step) for exponent in exponents]
    ridge = not lasso and not design.training.n_classes
    of_mean = design.total_squares / design.training.total_weight / 2 if ridge else None
    least = _ROUNDING * (of_mean or 0)  # below it, rounding would choose among exact fits

    def loss_at(k: float) -> float:
        return max(mean_loss(10.0 ** (start + step * k)), least)

    losses = _walk(loss_at, steps, patience, of_mean)
    tried, found = np.array(sorted(losses.items(), reverse=True)).T.copy()
    return PenaltyPath(10.0 ** (start + step * tried), found)


def best_penalty(path: PenaltyPath) -> float:
    return float(path.penalties[path.losses.argmin()])


def _walk(
    loss_at: MeanLoss, steps: list[int], patience: int, of_mean: float | None
) -> dict[float, float]:
    """The loss at each step tried. Weak penalties are the slowest to solve, so they come last.

    ``of_mean`` is the loss of predicting the mean. Ridge regression gives it, and walks further.
    """
    lowest, earliest_stop, _, highest = steps
    losses: dict[float, float] = {0: loss_at(0)}

    def best() -> float:
        return min(losses, key=losses.__getitem__)

    for k in range(1, highest + 1):
        losses[k] = loss_at(k)
        if losses[k] > losses[k - 1]:
            break
    for k in range(0, lowest, -1):
        worse = losses[k] > _CLEARLY_WORSE * losses[best()] and best() >= k + patience
        # If nothing beats the mean yet, the signal may lie in small differences between terms.
        hopeful = of_mean and _USEFUL * of_mean < losses[best()] and losses[k] < _OVERFIT * of_mean
        if worse and k <= earliest_stop and losses[k] >= losses[k + 1] and not hopeful:
            break
        losses[k - 1] = loss_at(k - 1)
    for k in range(lowest, lowest - (_RIDGE_OVERRUN if of_mean else 0), -1):
        if best() != k or _CLEARLY_WORSE * losses[k] >= losses[k + 1]:
            break
        losses[k - 1] = loss_at(k - 1)
    inner, winner = range(int(min(losses)) + 1, int(max(losses))), best()
    rims = {k: min(losses[k - 1], losses[k + 1]) for k in inner}
    for dip in [k for k in inner if k == winner or rims[k] > _CLEARLY_WORSE * losses[k]]:
        lower_side = 0.5 if losses[dip + 1] < losses[dip - 1] else -0.5
        for half in (dip + lower_side, dip - lower_side):
            losses[half] = loss_at(half)
            if losses[half] < losses[dip]:
                break
    return losses


def _mean_loss(design: Design, blocks: list[Block], first: float, options: Options) -> MeanLoss:
    training = design.training
    ridge = not training.n_classes and not options.sparsifies
    by_row = isinstance(options.cv, str) and options.cv == "loo" and training.groups is None
    if ridge and by_row and design.n_core == design.n_params:
        return LeftOutLoss(design)
    splits = tuning_splits(options.cv, training, options.seed)
    few = 0 < len(splits) <= _FEW_FOLDS
    splits = list(splits) if few else splits
    partition = few and (isinstance(options.cv, int) or _is_partition(splits, design.n_rows))
    if ridge and few and (direct := ridge_loss(design, splits, partition)):
        return direct
    blocks = blocks or design.blocks()
    trains, tests = _fold_blocks(design, blocks, splits, partition, options)
    folds = list(zip(tests, fold_paths(design, blocks, trains, first, options), strict=True))
    weight = sum(map(total_weight, tests)) or 1
    share_folds = len(blocks) <= 2 and design.n_rows * design.zeros().size >= _WORTH_THREADS
    each = parallel_map if share_folds else map

    def loss(penalty: float, fold: tuple[list[Block], Path]) -> float:
        return summed_loss(design, fold[0], fold[1](penalty), with_gradient=False)[0]

    return lambda penalty: sum(each(partial(loss, penalty), folds)) / weight


def _fold_blocks(
    design: Design, blocks: list[Block], splits: Sequence[Split], partition: bool, options: Options
) -> tuple[list[list[Block]], list[list[Block]]]:
    """Each fold's training rows, and its held-out rows.

    Where there is room, each fold is copied once, and the others train on that copy. Otherwise a
    fold is a set of row weights on the shared blocks.
    """
    large = design.n_rows * design.zeros().size >= _WORTH_ROUNDING
    rounds = large and design.training.n_classes > 2 and not options.sparsifies

    def rough(exact: list[Block]) -> list[Block]:
        return [block.rounded() for block in exact] if rounds else exact

    copies = len(blocks) > 1 and design.n_rows * design.n_dense <= _MOST_COPIED
    if copies and partition:
        tests = [rough(design.blocks(design.cut(test))) for _, test in splits]
        others = ([test for test in tests if test is not own] for own in tests)
        return [list(chain(*rest)) for rest in others], tests
    shared = rough(blocks)
    trains, tests = ([_only(design, shared, split[side]) for split in splits] for side in (0, 1))
    return trains, tests


def _is_partition(splits: Sequence[Split], n_rows: int) -> bool:
    """Whether each row is held out once, and each fold trains on all the others."""

    def covers(parts: Sequence[Indices]) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())

    return len(splits) > 1 and covers([test for _, test in splits]) and all(map(covers, splits))


def _only(design: Design, blocks: list[Block], rows: Indices) -> list[Block]:
    counts = np.bincount(rows, minlength=design.n_rows).astype(np.float64)
    pairs = zip(blocks, design.ranges, strict=True)
    return [block.reweighted(counts[own]) for block, own in pairs if counts[own].any()]
