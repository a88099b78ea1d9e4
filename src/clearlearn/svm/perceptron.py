"""Rosenblatt's perceptron: at each mistake, add the row to the weights of its own class and
subtract it from those of the class that won. Two classes share one plane.

A plane is its weights and then its bias. On separable rows the mistakes are finite in whatever
order the rows come (Novikoff, 1962); on other rows they never end, which ``overlap`` can prove.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import inlined, kernel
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
    tally: Floats, rivals: Indices, scores: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Show the rows up to ``repeats`` times. Return the mistakes, and how many times it took.

    ``lag`` sums each change times the ``clock``, so the mean plane is planes − lag / clock.
    """
    mistakes, binary = 0, len(planes) == 1
    (starts, columns, values), width = sparse, np.uint64(dense.shape[1])
    for repeat in range(repeats):
        before = mistakes
        for i in order:
            for k in range(len(planes)):  # each plane's score: dense part, then sparse
                plane, score = planes[k], planes[k, -1]
                for j in range(width):
                    score += plane[j] * dense[np.uint64(i), j]
                scores[k] = score
            for k in range(len(planes) if len(values) else 0):
                plane, score = planes[k, width:], scores[k]
                for j in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    score += plane[np.uint32(columns[j])] * values[j]
                scores[k] = score
            label, best, rival = y[i], -np.inf, 0
            if binary:
                own, best, rival = scores[0] * (2 * label - 1), 0.0, 1 - label
            else:
                own, scores[label] = scores[label], -np.inf
                for k, score in enumerate(scores):
                    best, rival = (score, k) if score > best + tie else (best, rival)
            if own - best <= tie:
                mistakes += 1
                tally[i], rivals[i] = tally[i] + 1, rival
                for k, step in ((label - binary, rates[i]), (rival - binary, -rates[i])):
                    if k >= 0:
                        _add_row(planes[k], lag[k], step, clock, dense[i], sparse, i, unit)
            clock += tick
        if mistakes == before:
            return mistakes, repeat + 1
    return mistakes, repeats


@inlined
def _add_row(
    plane: Floats, lag: Floats, step: float, clock: float, row: Floats, sparse: Entries, i: int,
    unit: float,
) -> None:  # fmt: skip
    (starts, columns, values), late = sparse, step * clock
    for j in range(len(row)):
        plane[j], lag[j] = plane[j] + step * row[j], lag[j] + late * row[j]
    for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
        place, value = np.uint32(len(row) + columns[entry]), values[entry]
        plane[place], lag[place] = plane[place] + step * value, lag[place] + late * value
    plane[-1], lag[-1] = plane[-1] + step * unit, lag[-1] + late * unit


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
            return float(self.rates @ (self._leads(planes) <= 0))

        mean = self.planes - self.lag / self.clock
        return mean if self.averaged else min(self.planes.copy(), mean, key=errors)

    def _leads(self, planes: Floats) -> Floats:
        return leads(scores_of(self.points, planes), self.y)

    def _drill(self) -> None:
        """A narrow margin takes many mistakes on a few rows, so show those rows alone."""
        hard = np.flatnonzero(self.tally > 0.05)
        self.tally /= 2
        visits = min(self.visits // 4, 4 * len(self.y) + 400_000)
        self._show(hard, 1 + visits // len(hard), 0.0)

    def _settled(self) -> Floats:
        """More clean passes change no plane, but draw the mean to it until that is right too."""
        while self.averaged and self._leads(self.answer).min() <= self.tie / 2:
            self.clock *= 2
        return self.answer

    def _show(self, order: Indices, repeats: int, tick: float) -> int:
        mistakes, taken = _present(
            order, repeats, self.points.dense, self.points.by_row, self.y, self.rates, self.planes,
            self.lag, self.clock, tick, float(self.intercept), self.tie, self.tally, self.rivals,
            np.empty(len(self.planes)),
        )  # fmt: skip
        self.mistakes += mistakes
        self.visits += taken * len(order)
        return mistakes

    def _overlap(self, attempts: int, mistakes: int) -> bool:
        """Seek a proof among the hard rows of the two most confused classes, more each time."""
        rows = np.flatnonzero(self.tally > 0)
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
        return len(rows) > 0 and overlap(self.points[rows], signs, self.intercept)


def scores_of(points: Points, planes: Floats) -> Floats:
    """Planes × rows."""
    return np.add(points.times(planes[:, :-1].T).T, planes[:, -1:], order="C")


def leads(scores: Floats, y: Indices, lengths: Floats | None = None) -> Floats:
    """How far each row's own class is ahead of its nearest rival.

    That is in scores or, given the lengths between the classes' weights, as a distance.
    """
    if len(scores) == 1:
        return scores[0] * (2 * y - 1) / (1 if lengths is None else lengths[0, 1])
    place = y, np.arange(len(y))
    ahead = scores[place] - scores
    if lengths is not None:
        ahead /= lengths.take(y, axis=1)
    ahead[place] = np.inf
    return ahead.min(axis=0)
