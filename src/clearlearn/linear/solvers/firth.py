"""Firth's (1993) logistic regression: minimises log loss − ½ log det H, where H is the Hessian.

The estimate is finite even where the classes are separated. The gradient of the added term makes
each row count as if it had ``leverage / 2`` more rows of each class.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.core.errors import require
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.newton import independent_directions
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.linear.statistics.evidence import MOST_TESTED, Root, inverse_root
from clearlearn.optimize.history import Minimum
from clearlearn.optimize.lbfgs import Solve
from clearlearn.optimize.losses import probabilities
from clearlearn.optimize.newton import minimize


def fit_firth(design: Design, blocks: list[Block], options: Options) -> tuple[Minimum, Root]:
    require(design.training.n_classes == 2, "firth=True needs two classes. Give a penalty instead.")
    small = design.n_core == design.n_params <= MOST_TESTED
    require(small, "There are too many terms or levels for firth=True. Give a penalty instead.")
    objective = _Firth(PenalisedLoss(design, blocks, 0.0), independent_directions(design, blocks))
    start = np.zeros((1, design.n_params))
    found = minimize(objective, start, options.tolerance / 1000, options.most_steps)
    loss = objective.plain.loss_at(found.theta)[1]
    return found, Root(objective.root_at(found.theta)[0], objective.kept, float(loss))


class _Firth:
    hessian_cost, floor = 3.0, 1.0

    def __init__(self, plain: PenalisedLoss, kept: Floats | None) -> None:
        self.plain, self.kept = plain, kept
        # The determinant is largest at θ = 0. Measuring from there keeps the objective above 0.
        self.largest = self.root_at(np.zeros((1, plain.design.n_params)))[1]

    def root_at(self, theta: Floats) -> tuple[Floats, float]:
        """A root of H⁻¹, and ½ log det H."""
        root = inverse_root(self.plain.hessian(theta, jointly=False).core, self.kept)
        return root, -float(np.linalg.slogdet(root if self.kept is None else root @ self.kept.T)[1])

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        root, half_log_determinant = self.root_at(theta)

        def correction(block: Block) -> tuple[Floats]:
            q, p = probabilities(block.scores(theta))
            slopes = block.weights * p * q * block.leverages(root) * (p - 0.5)
            return (block.gradient(slopes[None]),)

        _, loss, gradient = self.plain.loss_at(theta)
        (pull,) = summed(correction, self.plain.blocks)
        return loss + self.largest - half_log_determinant, gradient + pull

    def inverse_hessian(self, theta: Floats, fresh: bool) -> Solve:
        root = self.root_at(theta)[0]
        return lambda b: b @ root.T @ root
