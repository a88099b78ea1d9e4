"""Wide rows that are mostly zeros, at a cost that goes by their entries and not by their cells.

Most such columns have too few entries to give a variance, let alone one for each group. So the
density is one standard normal about the medians, on scales that make a column's typical entry as
unlikely as it is rare. The landmarks alone tell groups apart.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clearlearn.anomaly.landmarks import offsets_from, sparse_landmarks
from clearlearn.anomaly.margins import Margins, own_margins
from clearlearn.anomaly.tails import learn_bends, rarity, steadied, typical_entries
from clearlearn.anomaly.tally import Tally
from clearlearn.anomaly.usual import Usual
from clearlearn.cluster.mixture import Mixture
from clearlearn.cluster.space import Scaling, Space
from clearlearn.core.arrays import Codes, Floats, Indices

_NARROWEST, _FULLEST = 100, 0.1


def mostly_zeros(rows: Any, counts: Codes) -> bool:
    """The values decide, so that a sparse matrix and its dense copy give one model."""
    n, width = rows.shape
    cells = rows if isinstance(rows, np.ndarray) else rows.data
    if width < _NARROWEST or counts.any() or np.count_nonzero(cells) > _FULLEST * n * width:
        return False
    return not np.isnan(cells).any()


def learn_sparse(rows: Any) -> tuple[Usual, float]:
    """From CSR rows. Also gives the half squared deviation of the rarest typical entry."""
    (n, width), tally = rows.shape, Tally.of_sparse(rows)
    entries, typical = typical_entries(tally)
    margins = _by_rarity(own_margins(tally), rows, entries, typical)
    zeros, columns = np.zeros(width), np.arange(width, dtype=np.int32)
    parts = np.ones(1), zeros[None], 1 + zeros[None], np.empty((1, 0))
    normal = Mixture(np.zeros_like(columns), zeros, *parts)
    medians, scales = margins.medians.copy(), margins.scales
    scaling = replace(Scaling.about(medians), factors=1 / scales)
    space = Space(columns, np.full_like(columns, -1), medians, scales, scaling)
    return Usual(margins, sparse_landmarks(space, rows), normal), float(rarity(entries, n).max())


def _by_rarity(margins: Margins, rows: Any, entries: Indices, typical: Floats) -> Margins:
    """New bends and scales for the columns that mostly sit on their medians."""
    seated = np.flatnonzero(2 * entries < rows.shape[0])
    bends, scales = margins.bends.copy(), margins.scales.copy()
    typical = steadied(entries[seated], typical[seated])
    # One column's entries are too few to show a long tail, so all are judged together as well.
    offsets = offsets_from(margins.medians, rows)[:, seated]
    sizes = np.abs(offsets.data) / typical[offsets.indices]
    pooled = learn_bends(Tally.of_lines(np.r_[sizes, np.zeros(len(sizes) + 1)][None]))[1]
    bend = np.maximum(bends[:, seated].max(axis=0) * typical, pooled)
    warped = typical * np.divide(np.log1p(bend), bend, out=np.ones(len(bend)), where=bend > 0)
    bends[:, seated] = bend / typical
    scales[seated] = warped / np.sqrt(2 * rarity(entries[seated], rows.shape[0]))
    return replace(margins, bends=bends, scales=scales)
