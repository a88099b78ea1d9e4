"""From scores to probabilities whose largest is always the predicted class.

Platt's (1999) sigmoid has an offset, so it can contradict the score's sign. Here each side of zero
has a slope of its own instead: that allows for unequal classes, and keeps ½ at the boundary.
"""

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.kernel import kernel

_MOST_ROWS = 20_000
_PULL = 6.0  # the precision of a normal prior on the log of a slope


def two_slopes(scores: Floats, positive: Mask, weights: Floats) -> tuple[float, float]:
    """The log odds per unit of score, below zero and above."""

    def slope(side: Mask) -> float:
        rows = np.flatnonzero(side & (weights > 0))
        rows = rows[judged(len(rows), _MOST_ROWS)]
        pairs = np.zeros((len(rows), 2))
        pairs[:, 1] = scores[rows]
        return likeliest_slope(pairs, positive[rows].astype(np.int64), weights[rows])

    return slope(scores <= 0), slope(scores > 0)


def pooled_slopes(scores: Floats, positive: Mask, weights: Floats, contest: Indices) -> Floats:
    """Contests × 2. Each has too few rows to go by, so it is drawn to the slopes of them all."""
    shared = np.log(np.tile(two_slopes(scores, positive, weights), contest[-1] + 1))
    logs, side = shared, 2 * contest + (scores > 0)
    weights = weights / (weights.mean() or 1)
    for _ in range(3):  # Fisher scoring
        odds = np.exp(logs)[side] * scores
        p = 0.5 + np.tanh(odds / 2) / 2
        gradient = np.bincount(side, weights * odds * (p - positive), len(logs))
        curvature = np.bincount(side, weights * odds**2 * p * (1 - p), len(logs))
        logs = logs - ((gradient + _PULL * (logs - shared)) / (curvature + _PULL)).clip(-1, 1)
    return np.exp(logs).reshape(-1, 2)


def judged(n_rows: int, most: int) -> Indices | slice:
    """All the rows, or a sample that is enough to judge a slope by."""
    return np.random.default_rng(0).integers(n_rows, size=most) if n_rows > most else slice(None)


def log_odds(scores: Floats, slopes: Floats) -> Floats:
    """Of rows × contests scores, with contests × 2 slopes."""
    return scores * np.where(scores > 0, slopes[:, 1], slopes[:, 0])


def agreeing(probabilities: Floats, winners: Indices) -> Floats:
    """Where other classes reach the winner's probability, they all share it, the winner first."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != winners)
    if len(rows):
        p, own = probabilities[rows], (np.arange(len(rows)), winners[rows])
        rivals = p >= p[own][:, None]
        p = np.where(rivals, np.mean(p, axis=1, where=rivals, keepdims=True), p)
        p[own] *= 1 + 1e-9
        probabilities[rows] = p / p.sum(axis=1, keepdims=True)
    return probabilities


@kernel()
def likeliest_slope(scores: Floats, y: Indices, weights: Floats) -> float:
    """The a for which softmax(a × scores) is likeliest, by Newton's method in a bracket.

    Labels are doubted by Laplace's rule, to keep it finite.
    """
    n_classes, doubt = scores.shape[1], 2 / (len(y) + 2)
    slope, least, short, long = 0.0, 0.0, 0.0, np.inf
    for step in range(50):
        gradient, curvature, total = 0.0, 0.0, 0.0
        for i in range(len(y)):
            row, top, mean = scores[i], -np.inf, 0.0
            for score in row:
                top, mean = max(top, score), mean + score / n_classes
            mass, first, second = 0.0, 0.0, 0.0
            for score in row:
                gap = score - top
                odds = np.exp(slope * gap) if gap < 0 else 1.0
                mass, first, second = mass + odds, first + odds * gap, second + odds * gap * gap
            wanted = (1 - doubt) * row[y[i]] + doubt * mean - top
            gradient += weights[i] * (first / mass - wanted)
            curvature += weights[i] * (second / mass - (first / mass) ** 2)
            total += weights[i]
        if not curvature > 0:
            return slope if step else 1.0
        if step == 0:  # scores that rank worse than chance still keep their order
            least = 1e-3 * np.sqrt(total / curvature)
        short, long = (slope, long) if gradient < 0 else (short, slope)
        guess = slope - gradient / curvature
        if long == 0 or abs(guess - slope) <= 1e-4 * slope:
            return max(guess, least)
        slope = guess if short < guess < long else (short + long) / 2
    return max(slope, least)
