"""A fitted k-means model as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.cluster.assignment import nearest
from clearlearn.cluster.cloud import Points
from clearlearn.cluster.profiles import Membership, Profiles, profiles_of, pulls
from clearlearn.cluster.space import Space
from clearlearn.cluster.sparse import SparseCloud, keeps_digits
from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.errors import require
from clearlearn.core.matrices import dense_rows
from clearlearn.core.model import Model, takes_raw_rows
from clearlearn.core.schema import Encoded
from clearlearn.core.text import Listing


@dataclass(frozen=True, eq=False)
class KMeansModel(Model):
    """``centres`` are points of the space, and ``means`` the same in the user's units."""

    space: Space
    centres: Floats
    means: Floats
    sizes: Floats
    inertia: float
    steps: int

    supervised = False

    @property
    def size(self) -> int:
        return len(self.centres)

    def outputs(self, matrix: Floats) -> Codes:  # type: ignore[override]
        """Each row's cluster."""
        return nearest(self._points(matrix), self.centres)

    @takes_raw_rows
    def predict(self, matrix: Any) -> Codes:
        """Unscaled rows are read where they lie, and their distances show any infinity."""
        if self.space.recipe:
            self.refuse_infinite(matrix)
            matrix = matrix.astype(np.float64, copy=False)
        return nearest(self._points(matrix), self.centres, lambda: self.refuse_infinite(matrix))

    def squared_distances(self, matrix: Floats) -> Floats:
        """Rows × clusters."""
        return self._points(matrix).squared_distances(self.centres)

    def costs(self, matrix: Floats) -> Floats:
        """Each row's squared distance to its nearest centre."""
        points = self._points(matrix)
        return points.own_distances(self.centres, nearest(points, self.centres))

    def explain(self) -> Profiles:
        space = self.space
        names = space.names(self.schema)
        return profiles_of(names, self.sizes, self.means, space.means, space.spreads)

    def explain_rows(self, matrix: Floats) -> Listing[Membership]:
        orders = np.argsort(self.squared_distances(matrix), axis=1, kind="stable")[:, :2].tolist()
        return Listing(
            self._membership(row, order[0], order[-1])
            for row, order in zip(dense_rows(matrix), orders, strict=True)
        )

    def check(self) -> None:
        super().check()
        self.space.check(self.schema)
        k = self.sizes.size
        shapes = self.sizes.shape, self.centres.shape, self.means.shape
        wanted = (k,), (k, self.space.width), (k, len(self.space.sources))
        require(k > 0 and shapes == wanted, "the centres are misshapen")
        finite = all(np.isfinite(part).all() for part in (self.centres, self.means, self.sizes))
        require(finite and self.sizes.sum() > 0, "the centres are not finite")

    def _points(self, matrix: Any) -> Points:
        space = self.space
        if isinstance(matrix, np.ndarray):
            return space.points(matrix)
        if space.recipe is None and keeps_digits(self.centres, self.sizes, self.inertia):
            return SparseCloud.unmeasured(matrix)
        self.refuse_infinite(matrix)  # written out, a NaN would pass for a gap
        return space.points(Encoded(self.schema, matrix).dense().matrix)

    def _membership(self, row: Floats, first: int, second: int) -> Membership:
        """The lead in squared distance, |x − b|² − |x − a|², is 2 (x − midpoint) · (a − b)."""
        space, a, b = self.space, self.centres[first], self.centres[second]
        amounts = 2 * (space.points(row[None])[:][0] - (a + b) / 2) * (a - b)
        margin = float(np.nansum(amounts))
        if space.axes is not None:
            midpoint = np.linalg.pinv(space.axes.T) @ (a + b) / 2
            amounts = 2 * (space.scaled(row[None])[:][0] - midpoint) * (space.axes @ (a - b))
        parts = np.bincount(space.sources, np.nan_to_num(amounts))
        rest = margin - float(parts.sum())
        base = rest if abs(rest) > 1e-9 * margin else 0.0
        listed = pulls(self.schema.features, row, parts)
        return Membership(first, second, margin, "squared distance", base, listed)
