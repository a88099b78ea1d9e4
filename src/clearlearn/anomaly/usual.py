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
from clearlearn.core.blocks import parallel_map, row_blocks

OWN_WEIGHT = 0.5  # of a number's surprise in its own column, beside the density
_BLOCK_CELLS, _BLOCK_ROWS = 2**17, 2048
_STANDS_OUT = 11.0
_MOST_LONELY = 7.0  # loneliness ranks rows, but in a long tail it must not flag them


@dataclass(frozen=True, eq=False)
class Surveyed:
    """What is known of some rows without the mixture."""

    points: Floats  # the rows, with their numbers warped
    own: Floats  # the summed surprises of a row's numbers in their own columns
    loneliness: Floats

    @classmethod
    def of(cls, margins: Margins, landmarks: Landmarks, matrix: Floats) -> "Surveyed":
        numbers = landmarks.space.sources[landmarks.space.levels < 0]
        points = np.array(matrix, order="F")
        values = points[:, numbers]
        points[:, numbers] = margins.warped(values)
        return cls(points, margins.surprise(values).sum(axis=1), landmarks.loneliness(matrix))


@dataclass(frozen=True, eq=False)
class Usual:
    """The density of usual rows. The mixture is over warped numbers."""

    margins: Margins
    landmarks: Landmarks
    mixture: Mixture

    def measures(self, matrix: Floats) -> Floats:
        """The three measures × rows."""

        def measure(rows: slice) -> Floats:
            return self.completed(Surveyed.of(self.margins, self.landmarks, matrix[rows]))

        with one_blas_thread():
            return np.hstack(parallel_map(measure, cuts(matrix)))

    def completed(self, rows: Surveyed) -> Floats:
        """The three measures × these rows."""
        whole, worst = self._under_mixture(self.mixture.block(rows.points))
        return np.array([whole + OWN_WEIGHT * rows.own, worst, rows.loneliness])

    def _under_mixture(self, block: Block) -> tuple[Floats, Floats]:
        mixture = self.mixture
        logs = mixture.log_joint(block)[0]
        labels, worst = logs.argmax(axis=0), np.zeros(logs.shape[1])
        for c in np.unique(labels) if len(mixture.numbers) else ():
            rows = np.flatnonzero(labels == c)
            numbers = block.numbers.only(rows)
            (errors,), (variances,) = mixture.components[c].residuals(numbers)
            errors *= errors / variances
            known = errors if numbers.missing is None else errors * ~numbers.missing
            worst[rows] = known.max(axis=0) / 2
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


def cuts(matrix: Floats) -> list[slice]:
    return row_blocks(len(matrix), min(max(_BLOCK_CELLS // matrix.shape[1], 128), _BLOCK_ROWS))


def combined(measures: Floats, offsets: Floats, slopes: Floats) -> Floats:
    """The measures as one score above 0. One alone counts in full only once it stands out."""
    whole, worst, lonely = (measures - offsets[:, None]) / slopes[:, None]
    both = (whole + np.minimum(lonely, _MOST_LONELY)) / 2
    alone = np.maximum(whole, worst - 1)
    return np.logaddexp(0, np.logaddexp(both, np.minimum(alone, 2 * alone - _STANDS_OUT)))
