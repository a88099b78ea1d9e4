"""Orderings of a category's levels. A split is a cut in one: the first levels go left.

An ordering gives each level a place. No cut comes between levels that share a place.
"""

from functools import cache

import numpy as np

from clearlearn.core.arrays import Floats, Indices

MOST_LEVELS = 13  # for every subset to be tried; "missing" counts as a level
_MOST_CLASSES = 8


@cache
def every_subset(n_levels: int) -> Indices:
    """The fewest orderings (× levels) whose cuts are all the ways to split the levels in two.

    The last level stays on the right. The subsets of the others fall into symmetric chains, in
    which each subset is the one before and one more level.

    >>> every_subset(3)
    array([[1, 2, 3],
           [1, 0, 1]])
    """
    chains: list[tuple[list[int], list[int]]] = [([], [])]  # the first subset; what is then added
    for level in range(n_levels - 1):
        longer = [(first, [*added, level]) for first, added in chains]
        chains = longer + [([*first, level], added[:-1]) for first, added in chains if added]
    places = np.empty((len(chains), n_levels), np.int64)
    for own, (first, added) in zip(places, chains, strict=True):
        own[:], own[first], own[added] = len(added) + 1, 0, range(1, len(added) + 1)
    return places


def by_class_share(counts: Floats) -> Indices:
    """For each of the heaviest classes, the levels in order of its share of their weight.

    ``counts`` is levels × classes. With two classes, one ordering is the other reversed.
    """
    heaviest = np.argsort(-counts.sum(axis=0), stable=True)
    chosen = heaviest[: _MOST_CLASSES if len(heaviest) > 2 else 1]
    shares = counts.T[chosen] / counts.sum(axis=1)
    return shares.argsort(axis=1, stable=True).argsort(axis=1)
