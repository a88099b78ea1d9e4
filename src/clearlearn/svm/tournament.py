"""Fitting and calibrating a machine for each pair of classes."""

from functools import cached_property

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.blocks import parallel_map, thread_count, using_threads
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import assign_folds
from clearlearn.svm import calibration, contests
from clearlearn.svm.batches import Batch, batches
from clearlearn.svm.cache import CACHE_BYTES, PairMatrices
from clearlearn.svm.dual import Dual, Machine
from clearlearn.svm.kernels import Sample
from clearlearn.svm.left_out import fair_scores
from clearlearn.svm.smo import LARGEST_BLOCK
from clearlearn.svm.solving import Options, machine_of, solved, suits_smo

_CALIBRATION_FOLDS = 5
_WORTH_THREADS = 300  # rows in a contest


class Tournament:
    """Contest c is between the classes ``first[c]`` and ``second[c]``: see ``contests``."""

    def __init__(self, training: Training, sample: Sample, options: Options) -> None:
        self.y, self.sample, self.options = training.y, sample, options
        self.fold = None
        weights = 1.0 if training.weights is None else training.weights
        self.weights = np.broadcast_to(weights, len(self.y))
        self.first, self.second = contests.pairs(training.n_classes)
        self.sizes = np.bincount(self.y, minlength=training.n_classes)
        if options.probability:
            self.fold = assign_folds(_CALIBRATION_FOLDS, self.y, training.groups, options.seed)

    @cached_property
    def members(self) -> list[Indices]:
        return np.split(np.argsort(self.y, kind="stable"), self.sizes.cumsum()[:-1])

    def machines(self) -> list[Machine]:
        """Small contests are solved in batches, and the rest one by one."""
        if len(self.first) == 1:
            return [self._alone(0, None)]
        found: dict[int, Machine] = {}
        small = batches(self.sizes, self.first, self.second)
        for some, batch in zip(small, parallel_map(self._together, small), strict=True):
            found |= {c: one for c, one in zip(some.tolist(), batch, strict=True) if one.converged}
        if left := [c for c in range(len(self.first)) if c not in found]:
            found |= zip(left, self._one_by_one(left), strict=True)
        return [found[c] for c in range(len(self.first))]

    def _together(self, some: Indices) -> list[Machine]:
        sides = np.column_stack([self.first[some], self.second[some]])
        rows = np.concatenate([self.members[side] for side in sides.ravel().tolist()])
        sizes = self.sizes[sides].sum(axis=1)
        batch = Batch(self._dual(rows, self.first[some].repeat(sizes)), rows, sizes, self.sample)
        return batch.machines(self.options.most_steps, self.fold)

    def _one_by_one(self, left: list[int]) -> list[Machine]:
        """They run side by side, as many as their caches allow. Large ones share the threads."""
        largest, matrices = int(np.sort(self.sizes)[-2:].sum()), None
        room = largest <= LARGEST_BLOCK and 16 * self.sizes @ self.sizes <= CACHE_BYTES
        if room and self.sample.is_wide and suits_smo(self.sample, largest):
            matrices = PairMatrices(self.sample, self.members)
        at_once = min(thread_count(), CACHE_BYTES // (8 * largest * (largest // 2 + 512)))
        if at_once < 2 or largest < _WORTH_THREADS:
            return [self._alone(c, matrices) for c in left]
        with using_threads(at_once):
            return parallel_map(lambda c: self._alone(c, matrices), left)

    def _alone(self, c: int, matrices: PairMatrices | None) -> Machine:
        rows: Indices | slice = slice(None)
        sides, own = (self.first[c], self.second[c]), self.sample
        if len(self.sizes) > 2:
            rows = np.concatenate([self.members[side] for side in sides])
            own = self.sample[rows]
        dual, fold = self._dual(rows, sides[0]), None if self.fold is None else self.fold[rows]
        found = solved(dual, own, self.options, matrices and matrices.of(*sides))
        scores, counted = fair_scores(dual, own, found, fold, self.options)
        slopes = calibration.two_slopes(scores, dual.y > 0, counted * self.weights[rows])
        return machine_of(found, np.arange(len(self.y))[rows], own, slopes)

    def _dual(self, rows: Indices | slice, positive: Indices) -> Dual:
        costs = self.options.C * self.weights[rows]
        return Dual.of_classes(self.y[rows] == positive, costs, self.options.tol)
