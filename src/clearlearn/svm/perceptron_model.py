"""The fitted perceptron: it predicts and explains without scikit-learn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearlearn.core.affine import Affine
from clearlearn.core.arrays import Floats
from clearlearn.core.contributions import written_out
from clearlearn.core.errors import counted, require
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.text import Listing, inert, rounded
from clearlearn.optimize.losses import probabilities
from clearlearn.svm import calibration
from clearlearn.svm.explanations import PlaneExplanation, ScoreParts, feature_values
from clearlearn.svm.space import Space


@dataclass(frozen=True, eq=False)
class PerceptronModel(Model):
    """One plane for two classes, else one a class. A plane is its weights, then its bias."""

    space: Space
    planes: Floats
    latest: Floats  # the planes that the rule goes on from, which ``planes`` may be the mean of
    slope: float  # log odds per unit of score
    seen: float  # the weight of the rows behind the means and spreads
    shown: float  # rows, over all passes
    passes: int
    mistakes: int
    margin: float
    converged: bool

    @property
    def size(self) -> int:
        return self.planes.size

    @takes_raw_rows
    def scores(self, matrix: Floats) -> Floats:
        """Rows × planes."""
        return self._affine.scores(matrix).T

    @takes_raw_rows
    def outputs(self, matrix: Floats) -> Floats:
        scores = self.scores(matrix)
        p = probabilities(self.slope * scores.T).T
        return calibration.agreeing(p, by_class(scores).argmax(axis=1))

    @takes_raw_rows
    def predict(self, matrix: Floats) -> np.ndarray:
        return self.target.classes.take(self._affine.winners(matrix))

    def explain(self) -> PlaneExplanation:
        labels, binary = self.target.labels, len(self.planes) == 1
        end = "did not separate the classes"
        if self.converged:
            end = f"its last pass had none, with a margin of {rounded(self.margin, 3)}"
        goal = "each class's score, and the highest score wins"
        if binary:
            goal = f"the score, which predicts {inert(labels[1])} above 0"
        heading = (
            f"A perceptron for {inert(self.target.name)}. It made "
            f"{counted(self.mistakes, 'mistake')} while learning, and {end}.\n"
            f"Each unit or level adds its coefficient to {goal}."
        )
        return PlaneExplanation.of(
            heading, self.schema, self.target.name, labels[binary:], self.space,
            self.planes[:, :-1], self.planes[:, -1],
        )  # fmt: skip

    def explain_rows(self, matrix: Floats) -> Listing[ScoreParts]:
        rows = written_out(matrix, 1)
        return Listing(map(self._explain_row, rows, by_class(self.scores(matrix))))

    def check(self) -> None:
        super().check()
        self.space.check(self.schema)
        n_classes = len(self.target.labels)
        require(n_classes > 1, "it has under two classes")
        for planes in (self.planes, self.latest):
            shape = (n_classes if n_classes > 2 else 1, len(self.space.order) + 1)
            require(planes.shape == shape, "an array is misshapen")
            require(np.isfinite(planes).all(), "a coefficient is not finite")
        require(
            all(0 < n < np.inf for n in (self.slope, self.seen, self.shown)), "a count is wrong"
        )

    @cached_property
    def _affine(self) -> Affine:
        return self.space.affine(self.schema, self.planes[:, :-1], self.planes[:, -1])

    def _explain_row(self, row: Floats, scores: Floats) -> ScoreParts:
        winner, rival = np.argsort(-scores, stable=True)[:2]
        planes, labels = by_class(self.planes.T).T, self.target.labels
        plane, point = planes[winner] - planes[rival], self.space.points(row[None], self.schema)
        return ScoreParts(
            labels[winner], labels[rival], float(scores[winner] - scores[rival]), float(plane[-1]),
            feature_values(self.schema, row), self.space.parts(point, plane[:-1], len(row)),
        )  # fmt: skip


def by_class(scores: Floats) -> Floats:
    """Of two classes, the first scores 0."""
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])
