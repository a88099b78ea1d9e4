"""What a solver found, and the way that it took."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.text import Printable, aligned, rounded

_MOST_CELLS = 2**19
_SHOWN_STEPS, _SHOWN_PARAMETERS = 12, 4


@dataclass(frozen=True, eq=False, repr=False)
class History(Printable):
    """The cost and the parameters after each step. Step 0 is the start.

    Past half a million numbers, only every 2nd, 4th, ... step and the last are kept.
    """

    steps: Indices
    cost: Floats
    parameters: Floats

    def __len__(self) -> int:
        return len(self.steps)

    def __str__(self) -> str:
        shown = np.unique(np.geomspace(1, len(self), _SHOWN_STEPS).round().astype(int) - 1)
        values = self.parameters.reshape(len(self), -1)[:, :_SHOWN_PARAMETERS]
        rows = [
            (str(self.steps[i]), rounded(self.cost[i], 6), *map(rounded, values[i]))
            for i in shown.tolist()
        ]
        heads = ("step", "cost", *(f"theta{j}" for j in range(values.shape[1])))
        return "\n".join(aligned([heads, *rows], left=0))


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a solver stopped, and whether its stopping test was met there."""

    theta: Floats
    cost: float
    n_steps: int
    converged: bool
    trail: tuple[tuple[int, float, Floats], ...]

    @classmethod
    def direct(cls, theta: Floats, cost: float) -> "Minimum":
        """The result of a formula, which takes one step."""
        return cls(theta, cost, 1, True, ((1, cost, theta),))

    @property
    def history(self) -> History:
        steps, costs, thetas = zip(*self.trail, strict=True)
        return History(np.array(steps, np.int64), np.array(costs), np.array(thetas))


class Trail:
    """Records a solver's steps in bounded memory."""

    def __init__(self, theta: Floats, cost: float) -> None:
        self.last = (0, cost, theta)
        self.kept, self.stride = [self.last], 1

    @property
    def cost(self) -> float:
        return self.last[1]

    def add(self, theta: Floats, cost: float) -> None:
        self.last = (self.last[0] + 1, cost, theta)
        if self.last[0] % self.stride == 0:
            self.kept.append(self.last)
        if len(self.kept) > max(2, _MOST_CELLS // (theta.size + 2)):
            self.kept, self.stride = self.kept[::2], 2 * self.stride

    def end(self, converged: bool) -> Minimum:
        steps, cost, theta = self.last
        ending = [] if self.kept[-1] is self.last else [self.last]
        return Minimum(theta, float(cost), steps, converged, (*self.kept, *ending))
