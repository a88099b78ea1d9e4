"""Gradient descent on the mean cost:  θ ← θ − rate × gradient.

In batch, the gradient is of all rows, and the loop is ``optimize.descent``. Online (stochastic)
descent takes a step for each row.
"""

from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import kernel
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import refuse_if_separable
from clearlearn.linear.solvers.objective import PenalisedLoss, summed_loss
from clearlearn.optimize.descent import descend, diverged
from clearlearn.optimize.history import Minimum, Trail

_ROWS_PER_TRIAL = 3000  # a rate is judged over at least this many updates
_SLOWEST = 1e-4
_STALLED = 1e-5


def batch_descent(design: Design, blocks: list[Block], penalty: float, options: Options) -> Minimum:
    objective, weight = PenalisedLoss(design, blocks, penalty), design.training.total_weight
    # With no rate given, each parameter's step is scaled to its own curvature.
    unit = np.sqrt(design.mean_squares + penalty * design.ridge / weight).clip(1e-100)
    unit = unit if options.learning_rate is None else np.ones(design.n_params)

    def mean_cost(theta: Floats) -> tuple[float, Floats]:
        value, gradient = objective.evaluate(theta / unit)
        return value / weight, gradient / (weight * unit)

    noise = 1e-15 * (1 if design.training.n_classes else np.sqrt(design.total_squares / weight))
    stop = options.most_steps, options.tolerance / 100, noise * (not options.raw_steps)
    found = descend(mean_cost, design.zeros(), options.learning_rate, *stop)
    if not penalty and options.learning_rate is None:
        refuse_if_separable(design, blocks)
    trail = tuple((step, cost * weight, theta / unit) for step, cost, theta in found.trail)
    return replace(found, theta=trail[-1][2], cost=trail[-1][1], trail=trail)


def online_descent(
    design: Design, blocks: list[Block], penalty: float, options: Options
) -> Minimum:
    """A step of the history is one pass over the rows.

    A given rate is kept, and rows come in order. Otherwise rows are shuffled, and the rate is
    halved whenever the cost stops falling, until it is too small to matter.
    """
    objective, rate = PenalisedLoss(design, blocks, penalty), options.learning_rate
    if not penalty and rate is None:
        refuse_if_separable(design, blocks)
    theta, random = design.zeros(), np.random.default_rng(options.seed)
    first = best = objective.evaluate(theta)[0]
    trail, share, best_at = Trail(theta, first), 1.0, 0
    patience = 1 + _ROWS_PER_TRIAL // design.n_rows
    online = Online(design, blocks, penalty / design.training.total_weight)
    for epoch in range(1, options.most_steps + 1):
        before, theta = theta, online.sweep(theta, rate, np.full(design.n_rows, share), random)
        cost = online.checked_cost(objective, theta, rate)
        trail.add(theta, cost)
        if cost < best * (1 - _STALLED):
            best, best_at = cost, epoch
        elif epoch - best_at >= patience:
            share, best_at = share / 2, epoch
        still = np.abs(theta - before).max() <= options.tolerance * np.abs(theta).max()
        if converged := bool(still if rate else share < _SLOWEST or cost <= 1e-24 * first):
            break
    if rate and cost > first:
        raise diverged(rate, online.safe_rate)
    return trail.end(converged)


class Online:
    """Passes of  θ ← θ − rate × (one row's gradient + its share of the penalty's)."""

    def __init__(self, design: Design, blocks: list[Block], penalty_per_weight: float) -> None:
        self.design, self.blocks, self.pull = design, blocks, penalty_per_weight * design.ridge
        self.dense = [block.columns(with_sparse=False).T.copy() for block in blocks]
        self.n_classes = design.training.n_classes
        steepest = {0: 1, 2: 0.25}.get(self.n_classes, 0.5)  # second derivative of the loss
        self.mean_weight = design.training.total_weight / design.n_rows
        self.curvatures = []
        for block, dense in zip(blocks, self.dense, strict=True):
            squares = np.einsum("ij,ij->i", dense, dense)
            squares += 0 if block.sparse is None else block.sparse.power(2).sum(axis=1)
            self.curvatures.append(block.weights * steepest * squares / self.mean_weight)

    @property
    def safe_rate(self) -> float:
        return 1 / max(curvature.max() for curvature in self.curvatures)

    def sweep(
        self, theta: Floats, rate: float | None, shares: Floats, random: np.random.Generator | None
    ) -> Floats:
        """With no rate, a row's is its share over the usual curvature, but never overshoots."""
        theta, shuffle = theta.copy(), random.permutation if random and not rate else np.arange
        usual = np.mean(np.concatenate(self.curvatures)) + 1e-300
        for b in shuffle(len(self.blocks)):
            block, share = self.blocks[b], shares[self.design.ranges[b]]
            rates = rate or share / np.maximum(usual, share * self.curvatures[b])
            _update(
                theta, self.dense[b], *_entries(block), block.y.astype(np.float64), self.n_classes,
                block.weights * rates / self.mean_weight, shuffle(len(block.y)), self.pull,
                not rate, np.empty(len(theta)),
            )  # fmt: skip
        return theta

    def checked_cost(self, objective: PenalisedLoss, theta: Floats, rate: float | None) -> float:
        """The objective at θ, unless a given rate has sent it far above that of predicting 0."""
        with np.errstate(all="ignore"):
            cost = objective.evaluate(theta)[0]
            if rate and rate > 2 * self.safe_rate:
                idle = summed_loss(self.design, self.blocks, self.design.zeros())[0]
                if not cost <= 100 * idle + 1e-300 and (idle or not np.isfinite(cost)):
                    raise diverged(rate, self.safe_rate)
        return cost


def _entries(block: Block) -> tuple[Codes, Codes, Floats]:
    if block.sparse is None:
        return np.zeros(len(block.y) + 1, np.int32), np.zeros(0, np.int32), np.zeros(0)
    return block.sparse.indptr, block.sparse.indices, block.sparse.data


@kernel()
def _update(
    theta: Floats, dense: Floats, starts: Codes, indices: Codes, data: Floats, y: Floats,
    n_classes: int, steps: Floats, order: Indices, pull: Floats, implicit: bool, slopes: Floats,
) -> None:  # fmt: skip
    """The slopes are those of ``optimize.losses``. With thousands of sparse terms the penalty is
    applied every so many rows, so that a row costs no more than its own entries."""
    width, owed = dense.shape[1], 0.0
    every = 1 + (theta.shape[1] - width) // 256
    for count in range(len(order)):
        row = order[count]
        first, stop = starts[row], starts[row + 1]
        top, total = 0.0, 0.0
        for k in range(len(theta)):
            score = 0.0
            for j in range(width):
                score += theta[k, j] * dense[row, j]
            for entry in range(first, stop):
                score += theta[k, width + indices[entry]] * data[entry]
            slopes[k], top = score, score if score > top or k == 0 else top
        for k in range(len(theta) if n_classes > 2 else 0):
            slopes[k] = np.exp(slopes[k] - top)
            total += slopes[k]
        owed += steps[row]
        if (count + 1) % every == 0 or count + 1 == len(order):
            for k in range(len(theta)):
                for j in range(theta.shape[1]):
                    theta[k, j] *= 1 / (1 + owed * pull[j]) if implicit else 1 - owed * pull[j]
            owed = 0.0
        for k in range(len(theta)):
            if n_classes > 2:
                slope = slopes[k] / total - (y[row] == k)
            else:
                slope = (1 / (1 + np.exp(-slopes[k])) if n_classes else slopes[k]) - y[row]
            for j in range(width):
                theta[k, j] -= steps[row] * slope * dense[row, j]
            for entry in range(first, stop):
                theta[k, width + indices[entry]] -= steps[row] * slope * data[entry]
