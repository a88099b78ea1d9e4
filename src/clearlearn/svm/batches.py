"""Many small contests at once.

Twenty classes make 190 machines, and on a few rows each, the work around SMO would outweigh it.
So their problems are laid end to end, and share one kernel matrix and one calibration.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.svm import calibration, tiles
from clearlearn.svm.dual import Dual, Machine
from clearlearn.svm.kernels import Sample
from clearlearn.svm.left_out import squared_span
from clearlearn.svm.smo import smo

_SMALL_CLASS, _GROUP = 128, 640  # rows
_FEWEST, _SPANS = 3, 3  # contests
_MOST_STEPS = 20_000


def batches(sizes: Indices, first: Indices, second: Indices) -> list[Indices]:
    """The contests between small classes, in sets that involve few rows."""
    small = (sizes > 0) & (sizes <= _SMALL_CLASS)
    group = np.cumsum(sizes * small) // _GROUP
    chosen = np.flatnonzero(small[first] & small[second])
    if len(chosen) < _FEWEST:
        return []
    keys = group[first[chosen]] * len(sizes) + group[second[chosen]]
    return [chosen[keys == key] for key in np.unique(keys)]


class Batch:
    """Contest c is ``dual[ends[c] : ends[c + 1]]``, on those ``rows`` of the sample."""

    def __init__(self, dual: Dual, rows: Indices, sizes: Indices, sample: Sample) -> None:
        self.dual, self.rows, self.sample = dual, rows, sample
        self.ends, self._contest = np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)
        used = np.bincount(rows) > 0
        self._K, self._places = sample[np.flatnonzero(used)].whole(), (used.cumsum() - 1)[rows]

    def machines(self, most_steps: int | None, fold: Indices | None) -> list[Machine]:
        """One that has not converged in a few steps is left for the usual solver to do again."""
        most = min(most_steps or _MOST_STEPS, _MOST_STEPS)
        beta, residual, steps = self._solved(self.dual, most)
        objectives = self.dual.objectives(beta, residual, self.ends[:-1])
        converged = (steps < most) & np.isfinite(objectives)
        scores, bias = self._scores(self.dual, beta, residual)
        scores -= self._squared_span(beta) * beta
        if fold is not None:
            for k in np.unique(fold):
                self._hold_out(fold[self.rows] == k, scores, most)
        weights = (self.dual.high - self.dual.low) * converged[self._contest]
        slopes = calibration.pooled_slopes(scores, self.dual.y > 0, weights, self._contest)
        support = np.flatnonzero(beta)
        cuts = [slice(*cut) for cut in pairwise(np.searchsorted(support, self.ends).tolist())]
        rows, betas = (map(kept[support].__getitem__, cuts) for kept in (self.rows, beta))
        planes = self._planes(beta)
        return list(map(Machine, rows, betas, bias, planes, slopes, objectives, steps, converged))

    def _solved(self, dual: Dual, most: int) -> tuple[Floats, Floats, Indices]:
        """β, the residuals, and each contest's steps."""
        K, places, scratch = self._K, self._places, np.empty((3, 2 * _SMALL_CLASS))
        beta, residual, steps = np.zeros(len(places)), dual.y.copy(), []
        for start, stop in pairwise(self.ends.tolist()):
            own, block = slice(start, stop), np.empty((stop - start, stop - start))
            tiles.gather(K, places[own], places[own], block)
            state = beta[own], residual[own], dual.low[own], dual.high[own]
            steps.append(smo(block, *state, 0.0, dual.tol, most, scratch))
        return beta, residual, np.array(steps)

    def _scores(self, dual: Dual, beta: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and each contest's intercept."""
        bias = dual.intercepts(beta, residual, self.ends[:-1])
        return dual.y - residual + bias[self._contest], bias

    def _hold_out(self, tested: Mask, scores: Floats, most: int) -> None:
        """A row with no room for its β is scored, but not learnt from."""
        dual = replace(self.dual, low=self.dual.low * ~tested, high=self.dual.high * ~tested)
        found = self._scores(dual, *self._solved(dual, most)[:2])[0]
        np.copyto(scores, found, where=tested & np.isfinite(found))

    def _squared_span(self, beta: Floats) -> float:
        """The mean of a few contests'."""
        count, spans = len(self.ends) - 1, []
        for c in range(0, count, -(-count // _SPANS)):
            own = slice(self.ends[c], self.ends[c + 1])
            spans.append(squared_span(self.dual[own], self.sample[self.rows[own]], beta[own]))
        return sum(spans) / len(spans)

    def _planes(self, beta: Floats) -> Floats:
        if self.sample.kernel.name != "linear":
            return np.empty((len(self.ends) - 1, 0))
        shape = len(self.ends) - 1, len(self.sample)
        return self.sample.points.combined(csr_array((beta, self.rows, self.ends), shape=shape))
