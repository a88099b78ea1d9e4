"""Finding the pairs of columns that explain most of what a model has left over.

Each pair's residuals are summed on a coarse grid, as in FAST (Lou, Caruana, Gehrke and Hooker).
"""

from itertools import combinations

import numpy as np

from clearlearn.additive.boosting import Tables, curvature_of, noise_of
from clearlearn.additive.grids import Column, Grid
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.kernel import kernel

_COARSE = 8
_MARGIN = 2
_ECHO = 0.1  # a pair with less than this share of the best one's evidence may only be its echo
_FEWEST_BINS, _MOST_BINS = 12, 62
_FEWEST_COLUMNS, _MOST_COLUMNS = 12, 100
_AFFORDABLE = 3e8  # columns² × rows × outputs
_ROWS_PER_LEVEL, _COMMON = 30, 0.05  # a level needs one or the other to stand alone in a pair
_ROWS_PER_BLOCK = 2**14


class PairSearch:
    """The pairs that are not yet in the model. In a wide table, only of the strongest columns."""

    def __init__(self, curves: Tables) -> None:
        problem, sample = curves.problem, curves.problem.sample
        n_outputs, columns, strengths = problem.n_outputs, [], []
        least = min(_ROWS_PER_LEVEL / sample.n_rows, _COMMON)
        for (column,), span in zip(curves.grids, curves.spans, strict=True):
            if column.axis.feature not in problem.directions:
                effects, shares = curves.model[:, span], column.weights / column.weights.sum()
                variances = effects**2 @ shares - (effects @ shares) ** 2
                columns.append((column, effects[variances.argmax()]))
                strengths.append(variances.sum())
        most = np.sqrt(min(_AFFORDABLE / len(sample.y), _MOST_COLUMNS**2) / n_outputs)
        strongest = np.argsort(-np.round(strengths, 12), stable=True)
        chosen = [columns[j] for j in sorted(strongest[: max(int(most), _FEWEST_COLUMNS)])]
        self.columns = [column.ordered(effects, least, _MOST_BINS) for column, effects in chosen]
        self.coarse = [column.coarse(_COARSE) for column in self.columns]
        self.pairs = np.array(list(combinations(range(len(chosen)), 2)), np.int64)
        self.n_bins = int(np.clip(np.sqrt(sample.n_rows) / 1.5, _FEWEST_BINS, _MOST_BINS))
        self.n_bins = max(_FEWEST_BINS, int(self.n_bins / max(1, n_outputs / 4) ** 0.5))

    def take(self, tables: Tables, count: int) -> list[Grid]:
        """The best few whose evidence is more than the best of so many would have by chance."""
        if not len(self.pairs):
            return []
        evidence = self._evidence(tables)
        best = np.argsort(-evidence.round(6), stable=True)[:count]
        chance = 2 * np.log(len(self.pairs)) + _MARGIN
        best = best[evidence[best] > max(chance, _ECHO * evidence.max())]
        taken, self.pairs = self.pairs[best], np.delete(self.pairs, best, axis=0)
        return [tuple(self.columns[j].coarse(self.n_bins) for j in pair) for pair in taken]

    def _evidence(self, tables: Tables) -> Floats:
        problem, sample = tables.problem, tables.problem.sample
        bins = np.array([column.bins for column in self.coarse])
        places = np.array([_padded_places(column) for column in self.coarse])
        product = places[self.pairs[:, 0], :, None] * places[self.pairs[:, 1], None, :]
        evidence = np.full(len(self.pairs), 1.0 - problem.n_outputs)
        for slopes in problem.slopes(tables.scores[sample.voters].mean(axis=0)):
            g, h = slopes * sample.weights, curvature_of(slopes, problem.n_classes) * sample.weights
            noise = noise_of(g, slopes * sample.importance, h)
            G, H = _grid_sums(bins, self.pairs, g / np.sqrt(noise), h)
            evidence += _interaction(G, H, product, problem.ridge)
        return evidence


def _padded_places(column: Column) -> Floats:
    return np.append(column.places[2], np.zeros(_COARSE + 1 - column.axis.n_bins))


def _grid_sums(bins: np.ndarray, pairs: Indices, g: Floats, h: Floats) -> Floats:
    def summarise(rows: slice) -> tuple[Floats]:
        sums = np.zeros((len(pairs), _COARSE + 1, _COARSE + 1, 2))
        _add_rows(bins, pairs, g, h, rows.start, rows.stop, sums)
        return (sums,)

    return np.moveaxis(summed(summarise, row_blocks(len(g), _ROWS_PER_BLOCK))[0], -1, 0).copy()


@kernel()
def _add_rows(
    bins: np.ndarray, pairs: Indices, g: Floats, h: Floats, start: int, end: int, sums: Floats
) -> None:
    for p in range(len(pairs)):
        first, second, grid = bins[pairs[p, 0]], bins[pairs[p, 1]], sums[p]
        for i in range(np.uint64(start), np.uint64(end)):
            grid[first[i], second[i], 0] += g[i]
            grid[first[i], second[i], 1] += h[i]


def without_margins(G: Floats, H: Floats) -> Floats:
    """Grids of summed slopes, less what either column's own curve could explain."""
    for axis in (1, 2):
        G = G - H * G.sum(axis, keepdims=True) / (H.sum(axis, keepdims=True) + 1e-9)
    return G


def _interaction(G: Floats, H: Floats, product: Floats, ridge: float) -> Floats:
    """Per pair, the strongest of three χ² tests, each less what chance would give it.

    They look for a product of two trends, for four quadrants, and for any pattern of cells.
    """
    grid, G = (1, 2), without_margins(G, H)
    margins = np.count_nonzero(H.sum(1), axis=1) + np.count_nonzero(H.sum(2), axis=1)
    free = np.maximum((H / (H + ridge)).sum(grid) - margins + 1, 1)
    ratio = np.maximum((G**2 / (H + ridge)).sum(grid) / free, 1)
    any_pattern = free * (ratio - 1 - np.log(ratio))

    gains = sum(g**2 / (h + ridge) for g, h in zip(_quadrants(G), _quadrants(H), strict=True))
    quadrants = np.max(gains, grid) - np.log(free) - 1

    spread = (H * product**2).sum(grid) - (H * product).sum(grid) ** 2 / H.sum(grid)
    trends = (G * product).sum(grid) ** 2 / (spread + ridge) - 1
    return np.max([any_pattern, quadrants, trends], axis=0)


def _quadrants(cells: Floats) -> tuple[Floats, ...]:
    corner = cells.cumsum(1).cumsum(2)
    below, beside = corner[:, -1:] - corner, corner[:, :, -1:] - corner
    return corner, below, beside, below[:, :, -1:] - below
