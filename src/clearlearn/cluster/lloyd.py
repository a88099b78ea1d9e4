"""k-means: minimise Σ weight · |row − its centre|², over the cells that are present.

Lloyd's algorithm gives each row to its nearest centre, then moves each centre to the mean of its
rows. Neither step raises the objective. It stops when no row moves, or when the centres' squared
moves add up to less than ``tol`` times the mean variance of the coordinates.
"""

from dataclasses import dataclass, replace

import numpy as np

from clearlearn.cluster.assignment import Assignment, nearest
from clearlearn.cluster.cloud import Cloud
from clearlearn.core.arrays import Codes, Floats, Indices


@dataclass(frozen=True, eq=False)
class Partition:
    centres: Floats
    labels: Codes  # each row's nearest centre
    tied: Indices  # the rows that may be as near to another
    inertia: float
    steps: int


def lloyd(state: Assignment, max_iter: int = 300, tol: float = 1e-4) -> Partition:
    """Lloyd's algorithm, from the centres that ``state`` holds."""
    least_move = tol * state.cloud.variance
    steps, converged = state.begin(max_iter, least_move)
    while steps < max_iter and not converged:
        moves, empty = state.move_centres()
        refilled = empty and state.refill()
        moved = state.reassign()
        steps += 1
        converged = not refilled and (not moved or moves <= least_move)
    tied = (state.slack <= 0).nonzero()[0]
    return Partition(state.centres.copy(), state.labels.copy(), tied, state.inertia(), steps)


def renumbered(cloud: Cloud, found: Partition, order: Indices) -> Partition:
    """The clusters in another order. A tie still goes to the first."""
    centres, labels = found.centres[order], np.argsort(order).astype(np.int32)[found.labels]
    if len(found.tied):
        labels[found.tied] = nearest(cloud.subset(found.tied, cloud.weights[found.tied]), centres)
    return replace(found, centres=centres, labels=labels)
