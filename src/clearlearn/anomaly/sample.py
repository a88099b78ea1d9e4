"""The rows that a detector learns from, drawn in a way that depends only on their values."""

from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map, row_blocks

_FEWEST_ROWS, _MOST_ROWS, _BLOCK_CELLS = 500, 5_000, 2**17


class Shuffled:
    """Weighted rows, dense or CSR, in the order of their hashes."""

    def __init__(self, matrix: Any, weights: Floats) -> None:
        n, width = matrix.shape
        factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | 1
        blocks = row_blocks(n, _BLOCK_CELLS * n // (matrix.size or 1))
        sums = parallel_map(lambda rows: _cell_hashes(matrix[rows]) @ factors, blocks)
        self.matrix, self.order = matrix, np.argsort(_scrambled(np.concatenate(sums)))
        self.ends = np.cumsum(weights[self.order])

    def sample(self, wanted: float) -> Any:
        """About so many rows, drawn evenly by weight."""
        total = self.ends[-1]
        size = max(1, min(round(total), int(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS))))
        at = np.searchsorted(self.ends[:-1], (np.arange(size) + 0.5) * total / size)
        return self.matrix[self.order[at]]


def _cell_hashes(rows: Any) -> Any:
    """The hash of 0 is 0, so a row's weighted sum is the same whether it is dense or sparse."""
    if isinstance(rows, np.ndarray):
        cells = np.fmin(rows, np.inf)  # NaN has many bit patterns; adding 0 turns −0 into 0
        return _scrambled(np.add(cells, 0.0, out=cells).view(np.uint64))
    return type(rows)((_cell_hashes(rows.data), rows.indices, rows.indptr), rows.shape)


def _scrambled(words: np.ndarray) -> np.ndarray:
    words ^= words >> 32
    words *= 0x9E3779B97F4A7C15
    return words
