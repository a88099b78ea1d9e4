"""The penalised loss over a list of blocks, in the form that ``optimize.newton`` minimises.

Σ weight × loss(θzᵀ, y)  +  penalty × Σ ridge θ² / 2
"""

from itertools import combinations

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.optimize.lbfgs import Solve
from clearlearn.optimize.losses import probabilities

_DEAR = 8  # gradients
_FEW_PRODUCTS = 2**20
_SHARED_WORTH = 0.25  # of one Hessian for all classes, which is only ever rough
LARGEST_HESSIAN = 2048  # parameters, over all classes


class PenalisedLoss:
    """``penalty`` may change between solves: the last gradient and Hessian of the loss are kept.

    With many classes, a *joint* Hessian covers all pairs of them. Where that is too large or too
    slow, one Hessian of their mean curvature serves each class.
    """

    def __init__(self, design: Design, blocks: list[Block], penalty: float) -> None:
        self.design, self.blocks, self.penalty = design, blocks, penalty
        self.n_classes = design.training.n_classes
        self.steadying = 0.0  # a further penalty on every standardised parameter
        self.gram: Gram | None = None
        self.kept: Floats | None = None  # directions to stay within, if some terms are collinear
        self.last: tuple[Floats, float, Floats] | None = None
        n_rows = sum(len(block.y) for block in blocks)
        self.floor = 1e-3 * design.training.total_weight / design.n_rows if self.n_classes else 0.0
        self.jointly = _can_be_joint(design)
        self.hessian_cost = (
            _hessian_cost(design, n_rows, self.jointly) if self.n_classes else np.inf
        )

    def loss_at(self, theta: Floats) -> tuple[Floats, float, Floats]:
        """θ, with the loss and its gradient there, penalty aside."""
        if self.last is None or self.last[0] is not theta:
            self.last = theta, *summed_loss(self.design, self.blocks, theta)
        return self.last

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        _, value, gradient = self.loss_at(theta)
        pull = self._ridge() * theta
        return value + float(np.vdot(pull, theta)) / 2, gradient + pull

    def inverse_hessian(self, theta: Floats, fresh: bool) -> Solve:
        if self.gram is None and not fresh and _DEAR < self.hessian_cost < np.inf:
            return self._diagonal_solver()
        if fresh or self.gram is None:
            self.gram = self.hessian(theta, self.jointly and (fresh or self.hessian_cost < 4))
        return self.solver(self.gram, self._ridge())

    def hessian(self, theta: Floats, jointly: bool) -> Gram:
        """The Hessian of the loss alone."""
        if not self.n_classes:
            return Gram(*summed(Block.gram, self.blocks))

        def of_block(block: Block) -> Gram:
            return log_loss_hessian(block, probabilities(block.scores(theta)), jointly)

        return Gram(*summed(of_block, self.blocks))

    def solver(self, gram: Gram, penalty: Floats) -> Solve:
        """Solve with a Hessian, within the directions that change the probabilities."""
        copies = len(gram.core) // self.design.n_core if self.design.n_core else 1
        size = gram.core.diagonal()
        if self.kept is not None:
            idle = np.eye(self.design.n_params) - self.kept.T @ self.kept
            gram = gram._replace(core=gram.core + size.mean() * np.kron(np.eye(copies), idle))
        if copies > 1:  # adding the same to every class's score changes nothing
            same = np.diag(size.reshape(copies, -1).mean(axis=0))
            gram = gram._replace(core=gram.core + np.tile(same, (copies, copies)))
            penalty = np.tile(penalty, copies)
        factor = Factor(gram, penalty)

        def solve(b: Floats) -> Floats:
            x = factor.solve(self._project(b).reshape(-1, copies * b.shape[1]))
            return self._project(x.reshape(b.shape))

        return solve

    def _diagonal_solver(self) -> Solve:
        """A start that costs no pass. It is often enough where the columns are not correlated."""
        curvature = total_weight(self.blocks) / (2 + self.n_classes)
        diagonal = curvature * self.design.mean_squares + self._ridge() + 1e-200
        return lambda b: self._project(self._project(b) / diagonal)

    def _ridge(self) -> Floats:
        return self.penalty * self.design.ridge + self.steadying

    def _project(self, x: Floats) -> Floats:
        x = x - x.sum(axis=0) / len(x) if len(x) > 1 else x
        return x if self.kept is None else x @ self.kept.T @ self.kept


def summed_loss(
    design: Design, blocks: list[Block], theta: Floats, with_gradient: bool = True
) -> tuple[float, Floats]:
    """The weighted loss of some rows, and its gradient."""
    loss = Block.log_loss if design.training.n_classes else Block.squared_error
    value, gradient = summed(lambda block: loss(block, theta, with_gradient), blocks)
    return value, gradient


def total_weight(blocks: list[Block]) -> float:
    return sum(block.weights.sum() for block in blocks)


def _can_be_joint(design: Design) -> bool:
    n_classes = design.training.n_classes
    small = design.n_core == design.n_params and n_classes * design.n_params <= LARGEST_HESSIAN
    return n_classes > 2 and small


def log_loss_hessian(block: Block, p: Floats, jointly: bool) -> Gram:
    """One block's Hessian, where ``p`` is classes × rows.

    Classes k and l are coupled by −Zᵀ diag(pₖ pₗ) Z, and each row of such blocks sums to zero.
    """
    n_classes = len(p)
    if not jointly:
        spread = p[0] * p[1] if n_classes == 2 else (p * (1 - p)).sum(axis=0) / (n_classes - 1)
        return block.gram(spread)
    width = block.layout.n_core
    if len(block.y) * width**2 <= _FEW_PRODUCTS:  # all pairs at once, where calls cost the most
        spread = (p * np.sqrt(block.weights))[:, None] * block.columns()
        spread = spread.reshape(-1, len(block.y))
        hessian = -np.dot(spread, spread.T).reshape(n_classes, width, n_classes, width)
    else:
        hessian = np.empty((n_classes, width, n_classes, width))
        for k, other in combinations(range(n_classes), 2):
            hessian[k, :, other] = hessian[other, :, k] = -block.gram(p[k] * p[other]).core
    own = np.arange(n_classes)
    hessian[own, :, own] = 0
    hessian[own, :, own] = -hessian.sum(axis=2)
    return Gram.whole(hessian.reshape(n_classes * width, -1))


def _hessian_cost(design: Design, n_rows: int, jointly: bool) -> float:
    """A Hessian's time over a gradient's, from rough counts of nanoseconds."""
    classes, dense, groups = design.training.n_classes, design.n_dense, design.per_row
    outputs, copies = 1 if classes == 2 else classes, classes if jointly else 1
    gradient = 6e4 + n_rows * (8 * outputs + (0.4 + 0.1 * outputs) * dense + (1 + outputs) * groups)
    gram = n_rows * (dense + dense**2 / 40 + groups * (groups + dense) / 2)
    factor = (copies * design.n_core) ** 2 * (4 + (copies * design.n_params) / 60)
    cost = (max(1, copies * (copies - 1) / 2) * gram + 2e4 * copies + factor) / gradient
    return cost / _SHARED_WORTH if outputs > copies else cost
