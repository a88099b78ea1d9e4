"""Rosenblatt's perceptron: at each mistake, add the row to the weights of its own class and
subtract it from those of the class that won. Two classes share one plane.

A plane is its weights and then its bias. On separable rows the mistakes are finite in whatever
order the rows come (Novikoff, 1962); on other rows they never end, which ``overlap`` can prove.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import kernel, subkernel
from clearlearn.svm.overlap import overlap, promising
from clearlearn.svm.points import Entries, Points

MOST_WORK = 1.5e10  # multiplications
_PLAIN_PASSES = 32
_ROW_OVERHEAD = 50  # multiplications
_CHEAP_PROOF = 1e7
_PROOF_SPEED, _HOPEFUL = 16, 8  # multiples of the rule's work that a proof may take


@kernel(reorder_sums=True)
def _present(
    order: Indices, repeats: int, dense: Floats, sparse: Entries, y: Indices, rates: Floats,
    planes: Floats, lag: Floats, clock: float, tick: float, unit: float, tie: float,
    tally: Floats, rivals: Indices,
) -> tuple[int, int]:  # fmt: skip
    """Show the rows up to ``repeats`` times. Return the mistakes, and how many times it took.

    ``lag`` sums each change times the ``clock``, so the mean plane is planes − lag / clock.
    """
    mistakes, binary, (starts, columns, values) = 0, len(planes) == 1, sparse
    for repeat in range(repeats):
        before = mistakes
        for i in order:
            entries = slice(starts[i], starts[i + 1]) if len(values) else slice(0, 0)
            row, places, rest = dense[i], columns[entries], values[entries]
            own, best, rival = 0.0, -np.inf, 0
            for k in range(len(planes)):
                plane, score = planes[k], planes[k, -1]
                for j in range(len(row)):
                    score += plane[j] * row[j]
                for j in range(len(rest)):
                    score += plane[np.uint32(len(row) + places[j])] * rest[j]
                if binary:
                    own, best, rival = score if y[i] else -score, 0.0, 1 - y[i]
                elif k == y[i]:
                    own = score
                elif score > best + tie:
                    best, rival = score, k
            if own - best <= tie:
                mistakes += 1
                tally[i], rivals[i] = tally[i] + 1, rival
                for k, step in ((y[i] - binary, rates[i]), (rival - binary, -rates[i])):
                    if k >= 0:
                        _add_row(planes[k], step, row, places, rest, unit)
                        _add_row(lag[k], step * clock, row, places, rest, unit)
            clock += tick
        if mistakes == before:
            return mistakes, repeat + 1
    return mistakes, repeats


@subkernel
def _add_row(
    plane: Floats, amount: float, row: Floats, places: Codes, rest: Floats, unit: float
) -> None:
    for j in range(len(row)):
        plane[j] += amount * row[j]
    for j in range(len(rest)):
        plane[np.uint32(len(row) + places[j])] += amount * rest[j]
    plane[-1] += amount * unit


@dataclass(eq=False)
class Learner:
    """The state of the rule on one set of rows. ``planes`` changes in place."""

    points: Points
    y: Indices
    rates: Floats
    planes: Floats
    lag: Floats
    intercept: bool
    averaged: bool
    shuffler: np.random.Generator | None
    clock: float = 0.0  # rows shown in whole passes
    mistakes: int = 0
    passes: int = 0
    visits: int = 0

    def __post_init__(self) -> None:
        n, dense, values = len(self.y), self.points.dense, self.points.by_row[2]
        self.tally, self.rivals = np.zeros(n), np.zeros(n, np.int64)
        # A lead that rounding could undo counts as a mistake.
        square = float(np.vdot(dense, dense) + values @ values) / n + self.intercept
        self.tie = 1e-12 * square * self.rates.max()
        self.row_work = len(self.planes) * (self.points.filled + _ROW_OVERHEAD)

    @property
    def answer(self) -> Floats:
        return self.planes - self.lag / self.clock if self.averaged else self.planes.copy()

    def one_pass(self) -> int:
        """Show every row once, and count the mistakes."""
        n = len(self.y)
        order = np.arange(n) if self.shuffler is None else self.shuffler.permutation(n)
        mistakes = self._show(order, 1, 1.0)
        self.clock, self.passes = self.clock + n, self.passes + 1
        return mistakes

    def run(self, passes: int) -> tuple[Floats, bool]:
        """The textbook's loop."""
        converged = not all(self.one_pass() for _ in range(passes))
        return self._settled() if converged else self.answer, converged

    def run_to_the_end(self) -> tuple[Floats, bool | None]:
        """Until a clean pass (True), a proof that none can come (False), or the limit (None)."""
        check, attempts = min(5, 3 + 4000 // len(self.y)), 0
        few = min(self.points.width / 2, 50)  # with so few mistakes, a clean pass may be near
        while mistakes := self.one_pass():
            doubtful = mistakes > few or self.passes >= _PLAIN_PASSES // 2
            if self.passes >= check and doubtful:
                if self._overlap(attempts, mistakes):
                    return self._best(), False
                check, attempts = self.passes * 4 // 3 + 1, attempts + 1
            if self.visits * self.row_work >= MOST_WORK:
                return self._best(), None
            if self.passes >= _PLAIN_PASSES:
                self._drill()
        return self._settled(), True

    def _best(self) -> Floats:
        """On classes that overlap, the last plane is a matter of luck: the mean mostly beats it."""

        def errors(planes: Floats) -> float:
            return float(self.rates @ (leads(self.points, self.y, planes) <= 0))

        mean = self.planes - self.lag / self.clock
        return mean if self.averaged else min(self.planes.copy(), mean, key=errors)

    def _drill(self) -> None:
        """A narrow margin takes many mistakes on a few rows, so show those rows alone."""
        hard = np.flatnonzero(self.tally > 0.05)
        self.tally /= 2
        visits = min(self.visits // 4, 4 * len(self.y) + 400_000)
        self._show(hard, 1 + visits // len(hard), 0.0)

    def _settled(self) -> Floats:
        """More clean passes change no plane, but draw the mean to it until that is right too."""
        while self.averaged and leads(self.points, self.y, self.answer).min() <= self.tie / 2:
            self.clock *= 2
        return self.answer

    def _show(self, order: Indices, repeats: int, tick: float) -> int:
        mistakes, taken = _present(
            order, repeats, self.points.dense, self.points.by_row, self.y, self.rates, self.planes,
            self.lag, self.clock, tick, float(self.intercept), self.tie, self.tally, self.rivals,
        )  # fmt: skip
        self.mistakes += mistakes
        self.visits += taken * len(order)
        return mistakes

    def _overlap(self, attempts: int, mistakes: int) -> bool:
        """Seek a proof among the hard rows of the two most confused classes, more each time."""
        rows = np.flatnonzero(self.tally)
        own, rival = self.y[rows], self.rivals[rows]
        n_classes = max(2, len(self.planes))
        pairs = np.minimum(own, rival) * n_classes + np.maximum(own, rival)
        first, second = divmod(np.bincount(pairs, self.tally[rows]).argmax(), n_classes)
        rows = rows[(own == first) | (own == second)]
        # On separable rows, a pass soon makes fewer mistakes than there are coordinates.
        speed = _PROOF_SPEED * (_HOPEFUL if mistakes > self.points.width else 1)
        budget = max(_CHEAP_PROOF, speed * self.visits * self.row_work)
        rows = promising(self.points, rows, self.tally[rows], attempts, budget)
        signs = (self.y[rows] == first) * 2.0 - 1
        return len(rows) > 0 and overlap(self.points[rows].narrowed()[0], signs, self.intercept)


def scores_of(points: Points, planes: Floats) -> Floats:
    """Rows × planes."""
    return points.times(planes[:, :-1].T) + planes[:, -1]


def leads(points: Points, y: Indices, planes: Floats) -> Floats:
    """How far each row's own class is ahead of its best rival."""
    scores = scores_of(points, planes)
    if len(planes) == 1:
        return scores[:, 0] * (2 * y - 1)
    place = np.arange(len(y)), y
    own, scores[place] = scores[place], -np.inf
    return own - scores.max(axis=1)
