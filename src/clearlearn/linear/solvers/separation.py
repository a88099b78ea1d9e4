"""Separation: where an unpenalised logistic likelihood has no finite maximum.

Along a separating direction the solver runs on until the rows that it separates are predicted with
certainty. So: set those rows aside, and see whether the rest still pin down every parameter.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import summed
from clearlearn.core.errors import InputError, quoted
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.objective import PenalisedLoss, log_loss_hessian
from clearlearn.optimize.losses import probabilities

_IMPOSSIBLE = 1e-6
_TINY = 1e-10


class SeparationError(InputError):
    """Some columns predict a class perfectly, so their coefficients would be infinite."""


def refuse_separation(objective: PenalisedLoss, theta: Floats) -> None:
    """Raise SeparationError, naming the columns, if the fit ran off towards infinity."""
    blocks, design = objective.blocks, objective.design
    if not summed(lambda block: (np.count_nonzero(~_possible(block, theta)),), blocks)[0]:
        return

    def in_doubt(block: Block) -> Gram:
        possible = _possible(block, theta)
        return log_loss_hessian(block, possible / possible.sum(axis=0), objective.jointly)

    everyone = Gram(*summed(Block.gram, blocks))
    size = np.append(everyone.core.diagonal(), everyone.diagonal)
    solve = objective.solver(Gram(*summed(in_doubt, blocks)), _TINY * size)
    free = theta
    for _ in range(3):  # each round shrinks the part of theta that the doubtful rows hold in place
        free = solve(_TINY * size * free)

    def moved(block: Block) -> tuple[int, int]:
        """Rows that the free direction moves far, and rows in doubt that it moves at all."""
        sizes, unsettled = np.abs(block.scores(free)), _possible(block, theta).all(axis=0)
        return int(np.sum(sizes >= 1)), int(np.sum(sizes[:, unsettled] > 1e-2))

    far, doubtful = summed(moved, blocks)
    if doubtful or not far:
        return
    pull = (np.abs(free).max(axis=0) * np.sqrt(size))[design.intercept :]
    strongest = [i for i in np.argsort(-pull) if pull[i] >= 0.25 * pull.max()]
    features = design.training.data.schema.features
    names = dict.fromkeys(features[design.terms.feature[design.order[i]]].name for i in strongest)
    raise SeparationError(
        f"The classes are separated by {quoted(names)}: some rows are predicted perfectly, so the "
        "likelihood has no finite maximum. Give a penalty above 0, or firth=True."
    )


def _possible(block: Block, theta: Floats) -> np.ndarray:
    """Classes × rows: each row's own class, and those that the model has not ruled out."""
    possible = probabilities(block.scores(theta)) > _IMPOSSIBLE
    possible[block.y, np.arange(len(block.y))] = True
    return possible
