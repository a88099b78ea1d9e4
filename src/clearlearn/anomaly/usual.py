"""How far a row is from usual.

Three measures are taken of a row:

- whole-row: −log of its density under a mixture fitted to the usual rows, plus its numbers'
  surprises in their own columns;
- worst-cell: the largest half squared deviation of a number from what the other cells predict;
- loneliness: its distance from its neighbours.

Each is put on one scale, on which about e⁻ˢ of usual rows score above s.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clearlearn.anomaly.landmarks import Landmarks, offsets_from
from clearlearn.anomaly.margins import Margins, Runs
from clearlearn.cluster.mixture import Block, Mixture, normalise
from clearlearn.core.arrays import Floats, Indices, read_only
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.kernel import kernel
from clearlearn.probability.normal import LOG_TWO_PI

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
        mixed = len(numbers) < matrix.shape[1]
        values = np.asfortranarray(matrix[:, numbers] if mixed else matrix)
        points, own = margins.warped(values), margins.surprise(values).sum(axis=1)
        if mixed:
            points, warped = np.array(matrix, order="F"), points
            points[:, numbers] = warped
        return cls(points, own, landmarks.loneliness(matrix))


@dataclass(frozen=True, eq=False)
class Usual:
    """The density of usual rows. The mixture is over warped numbers."""

    margins: Margins
    landmarks: Landmarks
    mixture: Mixture

    @cached_property
    def takes_sparse(self) -> bool:
        """Whether a cell at its median adds nothing to any measure, so that it need not be read."""
        mixture, space = self.mixture, self.landmarks.space
        standard = np.array_equal(mixture.covariances, np.ones((1, len(mixture.counts))))
        return standard and not mixture.means.any() and (space.means == self.margins.medians).all()

    def measures(self, matrix: Any) -> Floats:
        """The three measures × rows. The rows may be CSR, if ``takes_sparse``."""

        def measure(rows: slice) -> Floats:
            if not isinstance(block := matrix[rows], np.ndarray):
                return self._of_entries(block)
            if self.takes_sparse:  # where the typical cell, for which a gap stands, is the median
                block = np.where(np.isnan(block), self.margins.medians, block)
            return self.completed(Surveyed.of(self.margins, self.landmarks, block))

        with one_blas_thread():
            return np.hstack(parallel_map(measure, cuts(matrix)))

    def _of_entries(self, rows: Any) -> Floats:
        """The measures of CSR rows, under a standard normal about the medians."""
        (n, width), margins = rows.shape, self.margins
        offsets = offsets_from(margins.medians, rows)
        columns, row_of = offsets.indices.astype(int), np.arange(n).repeat(np.diff(offsets.indptr))
        values = read_only(offsets.data + margins.medians[columns])
        entries = Runs(values, np.arange(len(values) + 1), columns)  # each is a run of its own
        half_squares, worst = margins.warped_runs(entries) ** 2 / 2, np.zeros(n)
        np.maximum.at(worst, row_of, half_squares)
        whole = np.bincount(
            row_of, half_squares + OWN_WEIGHT * margins.surprise_of_runs(entries), n
        )
        return np.array([whole + width * LOG_TWO_PI / 2, worst, self.landmarks.loneliness(rows)])

    def completed(self, rows: Surveyed) -> Floats:
        """The three measures × these rows."""
        block = self.mixture.block(rows.points)
        logs = self.mixture.log_joint(block)[0]
        labels = logs.argmax(axis=0)
        # A gap counts as a typical cell, or rows would be ranked by how many cells they have.
        whole = self._typical(block, labels) - normalise(logs)[1] + OWN_WEIGHT * rows.own
        return np.array([whole, self._worst(rows.points, block, labels) / 2, rows.loneliness])

    def _worst(self, points: Floats, block: Block, labels: Indices) -> Floats:
        """Each row's largest squared deviation from what its component and other cells predict."""
        mixture, worst = self.mixture, np.zeros(len(labels))
        if mixture.covariances.ndim == 2:
            means, precisions = mixture.means.T.copy(), 1 / mixture.covariances.T.copy()
            _worst_of_independent(
                points.ravel("F"), mixture.numbers, means, precisions, labels, worst
            )
            return worst
        for c in np.unique(labels) if len(mixture.numbers) else ():
            rows = np.flatnonzero(labels == c)
            numbers = block.numbers.only(rows)
            (errors,), (variances,) = mixture.components[c].residuals(numbers)
            errors *= errors / variances
            known = errors if numbers.missing is None else errors * ~numbers.missing
            worst[rows] = known.max(axis=0)
        return worst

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


def cuts(matrix: Any) -> list[slice]:
    """Blocks of rows that fit in the cache. A sparse matrix's ``size`` counts its entries."""
    n = matrix.shape[0]
    return row_blocks(n, min(max(_BLOCK_CELLS * n // (matrix.size or 1), 128), _BLOCK_ROWS))


def combined(measures: Floats, offsets: Floats, slopes: Floats) -> Floats:
    """The measures as one score above 0. One alone counts in full only once it stands out."""
    whole, worst, lonely = (measures - offsets[:, None]) / slopes[:, None]
    both = (whole + np.minimum(lonely, _MOST_LONELY)) / 2
    alone = np.maximum(whole, worst - 1)
    return np.logaddexp(0, np.logaddexp(both, np.minimum(alone, 2 * alone - _STANDS_OUT)))


@kernel()
def _worst_of_independent(
    cells: Floats, numbers: Indices, means: Floats, precisions: Floats, labels: Indices, out: Floats
) -> None:
    """Each row's largest squared deviation from its component. ``cells`` is in column order."""
    for j, column in enumerate(numbers):
        values, mean, precision = cells[column * len(out) :], means[j], precisions[j]
        for i in range(len(out)):
            c = np.uint64(labels[i])
            square = (values[i] - mean[c]) ** 2 * precision[c]
            out[i] = square if square > out[i] else out[i]  # false for a gap
