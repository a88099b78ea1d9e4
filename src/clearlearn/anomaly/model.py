"""A fitted anomaly detector as plain data.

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
from clearlearn.anomaly.reasons import Normality, Oddity, Verdict
from clearlearn.anomaly.rules import Rule
from clearlearn.cluster.mixture import Block, Mixture, normalise
from clearlearn.cluster.profiles import told_apart
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map
from clearlearn.core.errors import require
from clearlearn.core.model import Model
from clearlearn.core.text import Listing

_OWN_WEIGHT = 0.5  # of a number's surprise in its own column, beside the density
_ORDINARY = -np.log(0.01)
_STANDS_OUT, _MOST_LONELY = 11.0, 7.0  # loneliness ranks rows; in long tails it must not flag them
_PARTS_LISTED = 20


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

    def measures(self, matrix: Floats) -> Floats:
        """Whole-row, worst-cell and loneliness, as 3 × rows."""
        with one_blas_thread():
            parts = parallel_map(
                lambda rows: self._measure(matrix[rows]), self.mixture.cuts(matrix, 4096)
            )
        return np.concatenate(parts, axis=1)

    def _measure(self, matrix: Floats) -> Floats:
        mixture = self.mixture
        block = mixture.block(self.warped(matrix))
        logs = mixture.log_joint(block)[0]
        labels = logs.argmax(axis=0)
        own = self.margins.surprise(matrix[:, mixture.numbers]).sum(axis=1)
        # A gap counts as a typical cell, or rows would be ranked by how many cells they have.
        whole = _OWN_WEIGHT * own - normalise(logs)[1] + self._typical(block, labels)
        worst = np.zeros(len(matrix))
        for c in np.unique(labels) if len(mixture.numbers) else ():
            rows = np.flatnonzero(labels == c)
            numbers = block.numbers.only(rows)
            (errors,), (variances,) = mixture.components[c].residuals(numbers)
            squares = errors**2 / variances
            worst[rows] = (squares if numbers.missing is None else squares * ~numbers.missing).max(
                0
            )
        return np.array([whole, worst / 2, self.landmarks.loneliness(matrix)])

    def _typical(self, block: Block, labels: Indices) -> Floats:
        mixture, total = self.mixture, np.zeros(len(labels))
        if block.numbers.missing is not None:
            entropies = mixture.gaussians.entropies + _OWN_WEIGHT
            total += np.einsum("mj,jm->m", entropies[labels], block.numbers.missing)
        for codes, span in zip(block.codes, mixture.spans, strict=True):
            if (gaps := codes == block.n_levels).any():
                shares = mixture.shares[:, span]
                total[gaps] -= (shares * np.log(shares)).sum(axis=1)[labels[gaps]]
        return total

    def expectations(self, matrix: Floats) -> Floats:
        """Per cell, given the rest of its row: surprise, likeliest value, and low and high ends."""
        from scipy.special import log_ndtr, log_softmax, logsumexp

        mixture, out = self.mixture, np.full((4, *matrix.shape), np.nan)
        points = self.warped(matrix)
        block, numbers = mixture.block(points), mixture.numbers
        logs = mixture.log_joint(block)[0]
        errors, variances = mixture.gaussians.residuals(block.numbers)
        squares = errors**2 / variances
        beliefs = log_softmax(logs[:, None] + (squares + np.log(variances)) / 2, axis=0)
        out[0][:, numbers] = -logsumexp(beliefs + log_ndtr(-np.sqrt(squares)), axis=0).T - np.log(2)
        errors, variances = (
            np.take_along_axis(np.broadcast_to(part, beliefs.shape), beliefs.argmax(0)[None], 0)[
                0
            ].T
            for part in (errors, variances)
        )
        least, most = self.margins.quantiles[:, [0, -1]].T
        for line, reach in zip(out[1:], (0, -2, 2), strict=True):
            at = points[:, numbers] - errors + reach * np.sqrt(variances)
            line[:, numbers] = np.clip(self.margins.unwarped(at), least, most)
        for j, codes, span in zip(mixture.categories, block.codes, mixture.spans, strict=True):
            chances = normalise(logs - mixture.log_shares[codes].T)[0].T @ mixture.shares[:, span]
            own = chances[np.arange(len(codes)), np.minimum(codes, span.stop - 1) - span.start]
            out[0][:, j], out[1][:, j] = np.log(chances.max(axis=1) / own), chances.argmax(axis=1)
        out[0] = np.where(np.isnan(matrix), 0, np.maximum(out[0], 0))
        return out

    def surprise_alone(self, matrix: Floats) -> Floats:
        """Per cell, with no regard to the rest of its row."""
        mixture, out = self.mixture, np.zeros(matrix.shape)
        out[:, mixture.numbers] = self.margins.surprise(matrix[:, mixture.numbers])
        overall = mixture.weights @ mixture.shares
        for j, span in zip(mixture.categories, mixture.spans, strict=True):
            heights = np.append(np.log(overall[span].max() / overall[span]), 0)
            out[:, j] = heights[np.nan_to_num(matrix[:, j], nan=-1).astype(int)]
        return out


@dataclass(frozen=True, eq=False)
class AnomalyModel(Model):
    """A measure's scale is (measure − offset) / slope. A broken rule adds ``penalty``."""

    usual: Usual
    offsets: Floats
    slopes: Floats
    rules: tuple[Rule, ...]
    penalty: float
    threshold: float

    @property
    def size(self) -> int:
        return len(self.usual.mixture.weights)

    def outputs(self, matrix: Floats) -> Floats:
        """Each row's score: higher is stranger."""
        scores = combined(self.usual.measures(matrix), self.offsets, self.slopes)
        return scores + self.penalty * self._breaches(matrix).any(axis=1) if self.rules else scores

    def decide(self, outputs: Floats) -> np.ndarray:
        """−1 for an anomaly, else 1."""
        return np.where(outputs > self.threshold, -1, 1)

    def explain(self) -> Normality:
        mixture, features = self.usual.mixture, self.schema.features
        ranges = self.usual.margins.quantiles[:, [8, 24]].tolist()
        usual = {
            j: " to ".join(told_apart(*r)) for j, r in zip(mixture.numbers, ranges, strict=True)
        }
        for j, span in zip(mixture.categories, mixture.spans, strict=True):
            shares = mixture.weights @ mixture.shares[:, span]
            usual[j] = f"{features[j].decode(shares.argmax())} ({shares.max():.0%})"
        named = {feature.name: usual[j] for j, feature in enumerate(features)}
        return Normality(self.threshold, self.size, named)

    def explain_rows(self, matrix: Floats) -> Listing[Verdict]:
        """The score is shared among the cells by their surprise, alone and in their row."""
        verdicts = []
        for rows in self.usual.mixture.cuts(matrix):
            part = matrix[rows]
            scores, alone = self.outputs(part), self.usual.surprise_alone(part)
            surprise, *expected = self.usual.expectations(part)
            blame = (surprise + _OWN_WEIGHT * alone) * (1 + 2 * self._breaches(part)) + 1e-12
            amounts = blame * (scores / blame.sum(axis=1))[:, None]
            cells = np.stack([part, amounts, *expected, alone], axis=2)
            verdicts += map(self._verdict, scores.tolist(), cells)
        return Listing(verdicts)

    def check(self) -> None:
        super().check()
        counts = level_counts(self.schema)
        self.usual.mixture.check(counts)
        self.usual.margins.check(len(self.usual.mixture.numbers))
        self.usual.landmarks.check(self.schema)
        for rule in self.rules:
            rule.check(counts)
        require(self.offsets.shape == self.slopes.shape == (3,), "the scales are misshapen")
        finite = np.isfinite([*self.offsets, *self.slopes, self.penalty, self.threshold]).all()
        require(finite and (self.slopes > 0).all(), "the scales are malformed")

    def _breaches(self, matrix: Floats) -> np.ndarray:
        cells = np.zeros(matrix.shape, bool, order="F")
        for rule in self.rules:
            cells[np.ix_(rule.broken(matrix), rule.features)] = True
        return cells

    def _verdict(self, score: float, cells: Floats) -> Verdict:
        order, parts = np.argsort(-cells[:, 1], kind="stable"), []
        for j in order[:_PARTS_LISTED]:
            feature, (value, amount, expected, low, high, alone) = (
                self.schema.features[j],
                cells[j].tolist(),
            )
            ends = (None, None) if np.isnan(low) else (low, high)
            values = feature.decode(value), amount, feature.decode(expected)
            parts.append(Oddity(feature.name, *values, *ends, alone < _ORDINARY))
        rest = float(cells[order[_PARTS_LISTED:], 1].sum())
        return Verdict(score, score > self.threshold, tuple(parts), rest)


def combined(measures: Floats, offsets: Floats, slopes: Floats) -> Floats:
    """The measures as one score above 0. One alone counts in full only once it stands out."""
    whole, worst, lonely = (measures - offsets[:, None]) / slopes[:, None]
    both = 0.4 * whole + 0.6 * np.minimum(lonely, _MOST_LONELY)
    alone = np.maximum(whole, worst - 1)
    return np.logaddexp(0, np.logaddexp(both, np.minimum(alone, 2 * alone - _STANDS_OUT)))
