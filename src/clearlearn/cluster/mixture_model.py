"""A fitted mixture as plain data."""

from dataclasses import dataclass

import numpy as np

from clearlearn.cluster.mixture import Mixture
from clearlearn.cluster.profiles import Coordinate, Membership, Profiles, profiles_of, pulls
from clearlearn.cluster.space import level_counts
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.model import Model
from clearlearn.core.text import Listing


@dataclass(frozen=True, eq=False)
class MixtureModel(Model):
    """``rows`` is the training weight, and ``history`` the mean log-likelihood before each step."""

    mixture: Mixture
    rows: float
    history: tuple[float, ...]
    converged: bool

    supervised = False

    @property
    def size(self) -> int:
        return len(self.mixture.weights)

    def outputs(self, matrix: Floats) -> Indices:  # type: ignore[override]
        """Each row's likeliest component."""
        return self.mixture.labels(matrix)

    def explain(self) -> Profiles:
        mixture, features = self.mixture, self.schema.features
        names: list[Coordinate] = [(features[j].name, None) for j in mixture.numbers]
        for j in mixture.categories:
            levels = range(mixture.counts[j])
            names += [(features[j].name, str(features[j].decode(level))) for level in levels]
        means = np.c_[mixture.means, mixture.shares]
        overall = mixture.weights @ means
        within = np.c_[mixture.variances, mixture.shares * (1 - mixture.shares)]
        spreads = np.sqrt(mixture.weights @ (within + (means - overall) ** 2))
        return profiles_of(names, self.rows * mixture.weights, means, overall, spreads)

    def explain_rows(self, matrix: Floats) -> Listing[Membership]:
        return Listing(map(self._membership, matrix))

    def check(self) -> None:
        super().check()
        self.mixture.check(level_counts(self.schema))
        require(0 < self.rows < np.inf, "the number of rows is malformed")

    def _membership(self, row: Floats) -> Membership:
        """By the chain rule: each number counts given those before it, and each category alone."""
        mixture, block = self.mixture, self.mixture.block(row[None])
        logs = mixture.log_joint(block)[0][:, 0]
        pair = np.argsort(-logs, kind="stable")[:2][[0, -1]]
        terms = np.zeros((2, len(row)))
        terms[:, mixture.categories] = mixture.log_shares[block.codes[:, 0]][:, pair].T
        known = ~np.isnan(row[mixture.numbers])
        columns = mixture.numbers[known]
        for line, c in zip(terms, pair, strict=True):
            offsets, spread = row[columns] - mixture.means[c, known], mixture.covariances[c]
            if spread.ndim == 2:
                factor = np.linalg.cholesky(spread[np.ix_(known, known)])
                white, scales = np.linalg.solve(factor, offsets), np.diag(factor)
            else:
                white, scales = offsets / np.sqrt(spread[known]), np.sqrt(spread[known])
            line[columns] = -0.5 * white**2 - np.log(scales)
        first, second = pair.tolist()
        base = float(np.log(mixture.weights[first] / mixture.weights[second]))
        parts = pulls(self.schema.features, row, terms[0] - terms[1])
        return Membership(first, second, float(logs[first] - logs[second]), "log odds", base, parts)
