"""Wide rows that are mostly zeros, at a cost that goes by their entries and not by their cells.

Most such columns have too few entries to give a variance, let alone one for each group. So the
density is one standard normal about the medians, and only the landmarks tell groups apart.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clearlearn.anomaly.entries import Entries
from clearlearn.anomaly.landmarks import sparse_landmarks
from clearlearn.anomaly.margins import Margins, own_margins
from clearlearn.anomaly.tally import Tally
from clearlearn.anomaly.usual import Usual
from clearlearn.cluster.mixture import Mixture
from clearlearn.cluster.space import Scaling, Space
from clearlearn.core.arrays import Floats, Indices

_MOST_FILLED = 0.1  # of the cells
_RAREST = 0.05  # of the entries


def mostly_zeros(rows: Any) -> bool:
    """The values decide, so that a sparse matrix and its dense copy give one model."""
    cells = rows if isinstance(rows, np.ndarray) else rows.data
    few = np.count_nonzero(cells) <= _MOST_FILLED * np.prod(rows.shape)
    return few and not np.isnan(cells).any()


def learn_sparse(rows: Any) -> Usual:
    """From CSR rows."""
    width, tally = rows.shape[1], Tally.of_sparse(rows)
    margins = _scaled_by_rarity(own_margins(tally), Entries.of(tally))
    normal = Mixture(
        counts=np.zeros(width, np.int32),
        origin=np.zeros(width),
        weights=np.ones(1),
        means=np.zeros((1, width)),
        covariances=np.ones((1, width)),
        shares=np.empty((1, 0)),
    )
    medians, columns = margins.medians.copy(), np.arange(width, dtype=np.int32)
    scaling = replace(Scaling.about(medians), factors=1 / margins.scales)
    space = Space(columns, np.full_like(columns, -1), medians, margins.scales, scaling)
    return Usual(margins, sparse_landmarks(space, rows), normal)


def _scaled_by_rarity(margins: Margins, entries: Entries) -> Margins:
    """In a thin column, half the square of a typical entry becomes the column's rarity."""
    typical, bends = entries.steadied(), margins.bends.max(axis=0)
    warped = np.divide(np.log1p(bends * typical), bends, out=typical, where=bends > 0)
    scales = warped / np.sqrt(2 * _rarity(entries.counts))
    return replace(margins, scales=np.where(entries.thin, scales, margins.scales))


def _rarity(counts: Indices) -> Floats:
    """Inversely as each column's entries, as in a standardised column, but never above 2.

    It levels off among the rarest columns. Together they hold a twentieth of all entries, so to
    have an entry in one of them is nothing strange.
    """
    few = np.quantile(counts, _RAREST, weights=counts + 1e-9, method="inverted_cdf")
    return 2 / (1 + counts / max(1, few))
