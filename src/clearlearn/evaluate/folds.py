"""Which rows train and which rows test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heapreplace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.core.errors import require
from clearlearn.core.parameters import seed_of
from clearlearn.core.training import Training

Split = tuple[Indices, Indices]


@dataclass(frozen=True)
class Forward:
    """A splitter that tests each period with a model of the periods before it.

    ``groups`` holds each row's time. Rows of the same time stay together. The first third of the
    rows is never tested, since a model of less would say little about the final one.

    To keep entities apart as well, deal them into ``buckets`` and give ``groups`` as
    ``rank of time × buckets + bucket``. Each bucket is then tested by a model of the others.
    """

    n_splits: int = 5
    buckets: int = 1

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits * self.buckets

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        require(groups is not None, "Forward validation needs each row's time, as groups.")
        times, bucket = np.asarray(groups), np.zeros(len(groups))
        if self.buckets > 1:
            times, bucket = np.divmod(times, self.buckets)
        return self.by_period(np.searchsorted(self.starts(times), times, side="right"), bucket)

    def starts(self, times: np.ndarray) -> np.ndarray:
        """The first time of each period that is tested."""
        ordered = np.sort(times)
        shares = np.linspace(1 / 3, 1, self.n_splits + 1)[:-1]
        starts = np.unique(ordered[(shares * len(times)).astype(int)])
        if starts[0] == ordered[0]:
            starts = np.unique(np.append(starts[1:], ordered[ordered > ordered[0]][:1]))
        return starts

    def by_period(self, period: Indices, bucket: np.ndarray) -> Iterator[Split]:
        for k, b in product(range(1, period.max() + 1), range(self.buckets)):
            train = np.flatnonzero((period < k) & ((bucket != b) | (self.buckets == 1)))
            test = np.flatnonzero((period == k) & (bucket == b))
            if len(train) and len(test):
                yield train, test


class _Partition(Sequence[Split]):
    """Each split is made when it is asked for: all of leave-one-out's would not fit in memory."""

    def __init__(self, fold: Indices) -> None:
        names = np.bincount(fold).nonzero()[0].tolist()
        self.fold, self.names = fold, names if len(names) > 1 else []

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, k: Any) -> Any:
        tested = self.fold == self.names[k]
        return (~tested).nonzero()[0], tested.nonzero()[0]


def list_splits(
    cv: Any, X: Any, y: np.ndarray, classify: bool, groups: Any = None, random_state: Any = None
) -> Sequence[Split]:
    """The splits for ``cv``: a number of folds, "loo", a splitter, or (train, test) pairs.

    Folds are shuffled, keep groups whole, and are stratified if ``classify``. There are never
    more folds than rows or groups. ``y`` holds class codes or values.
    """
    if not isinstance(cv, str | Integral):
        require(hasattr(cv, "split") or hasattr(cv, "__iter__"), _CV_FORMS.format(cv))
        rows, pairs = np.arange(len(y)), cv.split(X, y, groups) if hasattr(cv, "split") else cv
        return [(rows[train], rows[test]) for train, test in pairs if len(train) and len(test)]
    require(cv == "loo" or (isinstance(cv, Integral) and int(cv) >= 2), _CV_FORMS.format(cv))
    if cv == "loo":
        return _Partition(np.arange(len(y)) if groups is None else group_codes(groups, len(y)))
    strata = y if classify else np.zeros(len(y), np.int64)
    return _Partition(assign_folds(int(cv), strata, groups, seed_of(random_state)))


_CV_FORMS = 'cv must be 2 or more folds, "loo", a splitter or a list of splits, not {!r}.'


def tuning_splits(cv: Any, training: Training, random_state: Any) -> Sequence[Split]:
    """The splits on which an estimator tunes itself. There are none for a single row."""
    X, classify = training.data.matrix, training.n_classes > 0
    kept = training.given_rows
    if isinstance(cv, list | tuple) and kept is not None:
        cv = [[np.flatnonzero(np.isin(kept, rows)) for rows in split] for split in cv]
    return list_splits(cv, X, training.y, classify, training.groups, random_state)


def group_codes(groups: Any, n_rows: int) -> Indices:
    """Number the groups from 0."""
    values = np.asarray(groups)
    require(values.shape == (n_rows,), "groups must hold one value for each row of X.")
    sortable = values.astype(str) if values.dtype == object else values
    return np.unique(sortable, return_inverse=True)[1]


def assign_folds(count: int, strata: Indices, groups: Any, seed: int) -> Indices:
    """Each row's fold: shuffled rows are dealt out like cards, one stratum after another."""
    random = np.random.default_rng(seed)
    if groups is not None:
        return _assign_groups(count, strata, group_codes(groups, len(strata)), random)
    shuffled = random.permutation(len(strata))
    order = shuffled[np.argsort(strata.astype(np.uint16)[shuffled], kind="stable")]
    fold = np.empty(len(strata), np.int64)
    fold[order] = np.arange(len(strata)) % count
    return fold


def _assign_groups(
    count: int, strata: Indices, group: Indices, random: np.random.Generator
) -> Indices:
    """Give each group, largest first, to the fold that has least of the group's rarest class."""
    sizes = np.bincount(group)
    count = min(count, len(sizes))
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum = np.full(len(sizes), len(rarity))
    np.minimum.at(stratum, group, rarity[strata])
    order = np.lexsort((random.permutation(len(sizes)), -sizes, stratum))
    fold, loads = np.empty(len(sizes), np.int64), [0] * count
    for members in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        lightest = sorted((0, load, k) for k, load in enumerate(loads))
        chosen = []
        for size in sizes[members].tolist():
            share, load, k = lightest[0]
            loads[k] = load + size
            heapreplace(lightest, (share + size, loads[k], k))
            chosen.append(k)
        fold[members] = chosen
    return fold[group]
