"""One objective solved at penalty after penalty."""

import math

from clearlearn.core.arrays import Floats
from clearlearn.linear.options import Options
from clearlearn.linear.solvers.conjugate_gradients import minimum
from clearlearn.linear.solvers.objective import PenalisedLoss

ROUGH = 1e-3  # the tolerance for a fit that only ranks penalties or gives a start


class WarmPath:
    """Each solve starts where the nearest penalty's last looked at the rows.

    The loss and gradient there are known, so a penalty that changes little costs no pass at all.
    """

    def __init__(self, objective: PenalisedLoss, start: Floats, options: Options) -> None:
        self.objective, self.options = objective, options
        self.known = {objective.penalty: objective.loss_at(start)}

    def __call__(self, penalty: float) -> Floats:
        objective = self.objective
        nearest = min(self.known, key=lambda other: abs(math.log(other / penalty)))
        objective.penalty, objective.last = penalty, self.known[nearest]
        theta = minimum(
            objective, objective.last[0], self.options.tolerance, self.options.most_steps
        ).theta
        self.known[penalty] = objective.last
        return theta
