"""What the solver asks of a kernel matrix, with or without keeping its rows."""

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.svm import tiles
from clearlearn.svm.kernels import Sample

CACHE_BYTES = 128 * 2**20
_WORTH_THREADS = 2**19  # cells


class Recomputed:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    def block(self, rows: Indices) -> np.ndarray:
        """K[rows][:, rows]"""
        chosen = self.sample[rows]
        return chosen.whole() if chosen.is_wide else chosen.against(chosen)

    def times(self, rows: Indices, amounts: Floats) -> Floats:
        """K[:, rows] @ amounts"""
        return self.sample.sums(self.sample[rows], amounts)


class Cached(Recomputed):
    """Keeps each row of K that is used, in place of the one that has gone longest unused."""

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        n, room = len(sample), self.room(sample)
        self.stored = np.empty((room, n), sample.dtype)
        self.slot, self.owner = np.full(n + 1, -1), np.full(room, n)
        self.used, self.clock = np.zeros(room, np.int64), 0

    @staticmethod
    def room(sample: Sample) -> int:
        return min(len(sample), CACHE_BYTES // (len(sample) * sample.dtype.itemsize))

    def block(self, rows: Indices) -> np.ndarray:
        slots = self.slot[rows]
        if slots.min() < 0:
            if len(self.sample) > 3 * len(rows):  # many of these will never move
                return super().block(rows)
            slots = self._slots(rows)
        block = np.empty((len(rows), len(rows)), self.stored.dtype)
        tiles.gather(self.stored, slots, rows, block)
        return block

    def times(self, rows: Indices, amounts: Floats) -> Floats:
        slots, n = self._slots(rows), len(self.sample)

        def add_up(some: slice) -> Floats:
            total = np.zeros(n)
            tiles.add_rows(self.stored, slots[some], amounts[some], total)
            return total

        parts = parallel_map(add_up, row_blocks(len(rows), max(64, _WORTH_THREADS // n)))
        return sum(parts[1:], parts[0])

    def _slots(self, rows: Indices) -> Indices:
        self.clock += 1
        slots = self.slot[rows]
        self.used[slots[slots >= 0]] = self.clock
        absent = rows[slots < 0]
        if not len(absent):
            return slots
        free = np.argsort(self.used, kind="stable")[: len(absent)]
        self.slot[self.owner[free]] = -1
        self.slot[absent], self.owner[free], self.used[free] = free, absent, self.clock
        new = self.sample[absent]

        def fill(columns: slice) -> None:
            self.stored[free, columns] = new.against(self.sample[columns])

        parallel_map(fill, row_blocks(len(self.sample), 1024))
        return self.slot[rows]


class PairMatrices:
    """Each class meets every other, so its own square of the kernel matrix is worked out once."""

    def __init__(self, sample: Sample, members: list[Indices]) -> None:
        self.samples = parallel_map(lambda rows: sample[rows].rough(), members)
        self.squares = parallel_map(Sample.whole, self.samples)

    def of(self, first: int, second: int) -> np.ndarray:
        across = self.samples[first].against(self.samples[second])
        return np.block([[self.squares[first], across], [across.T, self.squares[second]]])
