"""Rosenblatt's perceptron: at each mistake, add the row to the weights of its own class and
subtract it from those of the class that won. Two classes share one plane.

A plane is its weights and then its bias. On separable rows the mistakes are finite in whatever
order the rows come (Novikoff, 1962); on other rows they never end, which ``overlap`` can prove.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.kernel import kernel, subkernel
from clearlearn.svm.overlap import overlap
from clearlearn.svm.points import Entries, Points

MOST_WORK = 1.5e10  # multiplications
_PLAIN_PASSES = 32
_ROW_OVERHEAD = 20  # multiplications
_CHEAP_PROOF, _PROOF_SPEED = 1e7, 16  # matrix products are so much quicker than the rule


@kernel(reorder_sums=True)
def _present(
    order: Indices, repeats: int, dense: Floats, sparse: Entries, y: Indices, rates: Floats,
    planes: Floats, lag: Floats, clock: float, tick: float, unit: float, tie: float,
    tally: Floats, rivals: Indices,
) -> tuple[int, int]:  # fmt: skip
    """Show the rows up to ``repeats`` times. Return the mistakes, and how many times it took.

    ``lag`` sums each change times the ``clock``, so the mean plane is planes − lag / clock.
    """
    mistakes, binary = 0, len(planes) == 1
    for repeat in range(repeats):
        before = mistakes
        for i in order:
            own, best, rival = 0.0, -np.inf, 0
            for k in range(len(planes)):
                score = _score(planes[k], dense, sparse, i)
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
                        _add_row(planes[k], step, dense, sparse, i, unit)
                        _add_row(lag[k], step * clock, dense, sparse, i, unit)
            clock += tick
        if mistakes == before:
            return mistakes, repeat + 1
    return mistakes, repeats


@kernel(reorder_sums=True)
def _score(plane: Floats, dense: Floats, sparse: Entries, i: int) -> float:
    (starts, columns, values), row, score = sparse, dense[i], plane[-1]
    for j in range(len(row)):
        score += plane[j] * row[j]
    for entry in range(starts[i], starts[i + 1] if len(values) else 0):
        score += plane[len(row) + columns[entry]] * values[entry]
    return score


@subkernel
def _add_row(
    plane: Floats, amount: float, dense: Floats, sparse: Entries, i: int, unit: float
) -> None:
    (starts, columns, values), row = sparse, dense[i]
    for j in range(len(row)):
        plane[j] += amount * row[j]
    for entry in range(starts[i], starts[i + 1] if len(values) else 0):
        plane[len(row) + columns[entry]] += amount * values[entry]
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

    def one_pass(self) -> bool:
        """Whether it went without a mistake."""
        n = len(self.y)
        order = np.arange(n) if self.shuffler is None else self.shuffler.permutation(n)
        clean = not self._show(order, 1, 1.0)
        self.clock, self.passes = self.clock + n, self.passes + 1
        return clean

    def run(self, passes: int) -> tuple[Floats, bool]:
        """The textbook's loop."""
        converged = any(self.one_pass() for _ in range(passes))
        return self._settled() if converged else self.answer, converged

    def run_to_the_end(self) -> tuple[Floats, bool | None]:
        """Until a clean pass (True), a proof that none can come (False), or the limit (None)."""
        check, attempts = min(8, 3 + 10_000 // len(self.y)), 0
        while not self.one_pass():
            if self.passes >= check:
                if self._overlap(attempts):
                    return self._best(), False
                check, attempts = check + 1 + check // 3, attempts + 1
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

    def _overlap(self, attempts: int) -> bool:
        """Seek a proof among the hard rows of the two most confused classes, more each time."""
        rows = np.flatnonzero(self.tally)
        own, rival = self.y[rows], self.rivals[rows]
        n_classes = max(2, len(self.planes))
        pairs = np.minimum(own, rival) * n_classes + np.maximum(own, rival)
        first, second = divmod(np.bincount(pairs, self.tally[rows]).argmax(), n_classes)
        rows = rows[(own == first) | (own == second)]
        rows = rows[np.argsort(-self._promise(rows))]
        budget = max(_CHEAP_PROOF, _PROOF_SPEED * self.visits * self.row_work)
        count = min(len(rows), int((4 * self.points.filled + 40) * 1.5 ** min(attempts, 40)))
        chosen = self.points[rows[:count]].narrowed()[0]
        while self._proof_work(chosen) > budget:
            if self.points.sparse is None or not (count := count // 2):
                return False
            chosen = self.points[rows[:count]].narrowed()[0]
        return overlap(chosen, (self.y[rows[:count]] == first) * 2.0 - 1, self.intercept)

    @staticmethod
    def _proof_work(points: Points) -> float:
        return len(points) * points.filled**2 + 2 * points.width**3

    def _promise(self, rows: Indices) -> Floats:
        """A proof is likeliest among rows that are often wrong and have no rare coordinate."""
        promise = self.tally[rows] / np.random.default_rng(self.passes).exponential(size=len(rows))
        if self.points.sparse is not None:
            starts, columns, _ = self.points[rows].by_row
            counts = np.append(np.bincount(columns)[columns], len(rows))
            promise *= np.minimum.reduceat(counts, starts[:-1]) ** 2.0
        return promise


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
