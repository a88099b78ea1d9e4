"""How far a row is from usual.

Three measures are taken of a row:

- whole-row: −log of its density under a mixture fitted to the usual rows, plus its numbers'
  surprises in their own columns;
- worst-cell: the largest half squared deviation of a number from what the other cells predict;
- loneliness: its distance from its neighbours.

Each is put on one scale, on which about e⁻ˢ of usual rows score above s.
"""

from dataclasses import dataclass

import numpy as np

from clearlearn.anomaly.landmarks import Landmarks
from clearlearn.anomaly.margins import Margins
from clearlearn.cluster.mixture import Block, Mixture, normalise
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map

OWN_WEIGHT = 0.5  # of a number's surprise in its own column, beside the density
_STANDS_OUT = 11.0
_MOST_LONELY = 7.0  # loneliness ranks rows, but in a long tail it must not flag them


@dataclass(frozen=True, eq=False)
class Usual:
    """The density of usual rows. The mixture is over warped numbers."""

    margins: Margins
    landmarks: Landmarks
    mixture: Mixture

    def warped(self, matrix: Floats) -> Floats:
        points, numbers = matrix.copy(), self.mixture.numbers
        points[:, numbers] = self.margins.warped(matrix[:, numbers])
        return points

    def measures(self, matrix: Floats, alone: Floats | None = None) -> Floats:
        """The three measures × rows. ``alone`` is what ``without_mixture`` gave, if known."""

        def measure(rows: slice) -> Floats:
            part = matrix[rows]
            own, lonely = (
                without_mixture(self.margins, self.landmarks, part)
                if alone is None
                else alone[:, rows]
            )
            whole, worst = self._under_mixture(part)
            return np.array([whole + OWN_WEIGHT * own, worst, lonely])

        with one_blas_thread():
            return np.concatenate(parallel_map(measure, self.mixture.cuts(matrix, 2048)), axis=1)

    def _under_mixture(self, matrix: Floats) -> tuple[Floats, Floats]:
        mixture = self.mixture
        block = mixture.block(self.warped(matrix))
        logs = mixture.log_joint(block)[0]
        labels, worst = logs.argmax(axis=0), np.zeros(len(matrix))
        for c in np.unique(labels) if len(mixture.numbers) else ():
            rows = np.flatnonzero(labels == c)
            numbers = block.numbers.only(rows)
            (errors,), (variances,) = mixture.components[c].residuals(numbers)
            known = True if numbers.missing is None else ~numbers.missing
            worst[rows] = np.max(errors**2 / variances, axis=0, where=known, initial=0) / 2
        # A gap counts as a typical cell, or rows would be ranked by how many cells they have.
        return self._typical(block, labels) - normalise(logs)[1], worst

    def _typical(self, block: Block, labels: Indices) -> Floats:
        mixture, total = self.mixture, np.zeros(len(labels))
        if block.numbers.missing is not None:
            entropies = mixture.gaussians.entropies + OWN_WEIGHT
            total += np.einsum("mj,jm->m", entropies[labels], block.numbers.missing)
        for codes, span in zip(block.codes, mixture.spans, strict=True):
            if (gaps := codes == block.n_levels).any():
                shares = mixture.shares[:, span]
                total[gaps] -= (shares * np.log(shares)).sum(axis=1)[labels[gaps]]
        return total


def without_mixture(margins: Margins, landmarks: Landmarks, matrix: Floats) -> Floats:
    """Each row's summed surprises in its own columns, and its loneliness."""
    numbers = landmarks.space.sources[landmarks.space.levels < 0]
    own = margins.surprise(matrix.T[numbers].T).sum(axis=1)
    return np.array([own, landmarks.loneliness(matrix)])


def combined(measures: Floats, offsets: Floats, slopes: Floats) -> Floats:
    """The measures as one score above 0. One alone counts in full only once it stands out."""
    whole, worst, lonely = (measures - offsets[:, None]) / slopes[:, None]
    both = (whole + np.minimum(lonely, _MOST_LONELY)) / 2
    alone = np.maximum(whole, worst - 1)
    return np.logaddexp(0, np.logaddexp(both, np.minimum(alone, 2 * alone - _STANDS_OUT)))
