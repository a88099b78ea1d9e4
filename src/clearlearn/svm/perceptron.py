"""Rosenblatt's perceptron: at each mistake, add the row to the weights of its own class and
subtract it from those of the class that won. Two classes share one plane.

A plane is its weights and then its bias. On separable rows the mistakes are finite in whatever
order the rows come (Novikoff, 1962); on other rows they never end, which ``overlap`` can prove.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Codes, Floats, Indices
from clearlearn.core.kernel import kernel
from clearlearn.svm.points import Points

MOST_WORK = 1.5e10  # multiplications
_PLAIN_PASSES = 32
_ROW_OVERHEAD = 20  # multiplications
_CHEAP_PROOF = 3e7


@kernel(reorder_sums=True)
def _present(
    order: Indices, repeats: int, dense: Floats, codes: Codes, y: Indices, rates: Floats,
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
            row, own, best, rival = dense[i], 0.0, -np.inf, 0
            for k in range(len(planes)):
                plane, score = planes[k], planes[k, -1]
                for j in range(len(row)):
                    score += plane[j] * row[j]
                for j in codes[i]:
                    score += plane[j] if j >= 0 else 0.0
                if binary:
                    own, best, rival = score if y[i] else -score, 0.0, 1 - y[i]
                elif k == y[i]:
                    own = score
                elif score > best + tie:
                    best, rival = score, k
            if own - best <= tie:
                mistakes += 1
                tally[i], rivals[i] = tally[i] + 1, rival
                for k, step in ((y[i], rates[i]), (rival, -rates[i])):
                    if k >= binary:
                        for into, amount in (
                            (planes[k - binary], step),
                            (lag[k - binary], step * clock),
                        ):
                            for j in range(len(row)):
                                into[j] += amount * row[j]
                            for j in codes[i]:
                                into[j] += amount if j >= 0 else 0.0
                            into[-1] += amount * unit
            clock += tick
        if mistakes == before:
            return mistakes, repeat + 1
    return mistakes, repeats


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
        n, dense = len(self.y), self.points.dense
        self.tally, self.rivals = np.zeros(n), np.zeros(n, np.int64)
        # A lead that rounding could undo counts as a mistake.
        self.tie = 1e-12 * float(np.vdot(dense, dense) / n + self.intercept) * self.rates.max()
        self.row_work = len(self.planes) * (
            dense.shape[1] + self.points.codes.shape[1] + _ROW_OVERHEAD
        )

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
        """Until a clean pass (True), a proof that none can come (False), or the limit (None).

        Short of a clean pass, the classic answer is the plane that ended a pass with the least
        weight of errors: Gallant's (1990) pocket.
        """
        pocket, least, check = self.planes, np.inf, min(7, 2 + 100_000 // len(self.y))
        while not self.one_pass():
            if self.averaged:
                pocket = self.answer
            elif (errors := self._errors()) < least:
                pocket, least = self.answer, errors
            if self.passes >= check:
                check = min(2 * self.passes, max(self.passes + 2, _PLAIN_PASSES))
                if self._overlap():
                    return pocket, False
            if self.visits * self.row_work >= MOST_WORK:
                return pocket, None
            if self.passes >= _PLAIN_PASSES:
                self._drill()
        return self._settled(), True

    def _errors(self) -> float:
        return float(self.rates @ (leads(self.points, self.y, self.planes) <= 0))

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
            order, repeats, self.points.dense, self.points.codes, self.y, self.rates, self.planes,
            self.lag, self.clock, tick, float(self.intercept), self.tie, self.tally, self.rivals,
        )  # fmt: skip
        self.mistakes += mistakes
        self.visits += taken * len(order)
        return mistakes

    def _overlap(self) -> bool:
        """Try the hard rows of the two most confused classes, if that costs little so far."""
        rows = np.flatnonzero(self.tally)
        own, rival = self.y[rows], self.rivals[rows]
        n_classes = max(2, len(self.planes))
        pairs = np.minimum(own, rival) * n_classes + np.maximum(own, rival)
        first, second = divmod(np.bincount(pairs, self.tally[rows]).argmax(), n_classes)
        rows = rows[(own == first) | (own == second)]
        width = int(self.planes.any(axis=0).sum())
        count = min(len(rows), 4 * width + 40)
        cost = count * width * min(count, width)
        if cost * max(1, self.passes - _PLAIN_PASSES) > max(
            _CHEAP_PROOF, self.visits * self.row_work
        ):
            return False
        luck = np.random.default_rng(self.passes).exponential(size=len(rows))
        rows = rows[np.argsort(luck / self.tally[rows])[:count]]
        return overlap(self.points[rows].written_out(), self.y[rows] == first, self.intercept)


def overlap(points: Floats, positive: np.ndarray, intercept: bool) -> bool:
    """No plane separates the rows if some mixture of them, signed by class, is 0 (Gordan, 1873)."""
    from scipy.optimize import nnls

    if intercept:
        points = np.column_stack([points - points.mean(axis=0), np.ones(len(points))])
    size = np.abs(points).max(axis=0)
    signed = (points[:, size > 0] / size[size > 0]).T * np.where(positive, 1, -1)
    wanted = np.append(np.zeros(len(signed)), 1)
    system = np.vstack([signed, np.ones(len(points))])
    shares = nnls(system, wanted, maxiter=100 * len(points))[0]
    return bool(np.abs(system @ shares - wanted).max() < 1e-12)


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
