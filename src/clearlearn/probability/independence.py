"""A test of whether two variables of a sample depend on each other."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.text import Printable, rounded

MAX_SHUFFLED_CELLS = 10_000
_SHUFFLES = 9_999


@dataclass(frozen=True, repr=False)
class IndependenceTest(Printable):
    """Pearson's χ², with no continuity correction. A small ``p_value`` shows dependence."""

    statistic: float
    dof: int
    p_value: float
    method: str

    def __str__(self) -> str:
        figures = f"χ² = {rounded(self.statistic)}, degrees of freedom = {self.dof}"
        return f"{figures}, p = {rounded(self.p_value, 3)} ({self.method})"


def pearson_test(counts: Floats) -> IndependenceTest:
    """The χ² curve gives p only where Cochran's rule allows: expected counts are mostly 5 or more.

    Otherwise a 2 × 2 table gets Fisher's exact test, and a larger one a seeded permutation test.
    """
    from scipy import stats

    require((counts == np.rint(counts)).all(), "The test needs whole counts, not probabilities.")
    observed = counts.astype(np.int64)
    statistic, p_value, dof, expected = stats.chi2_contingency(counts, correction=False)
    if dof == 0 or (expected.min() >= 1 and np.mean(expected >= 5) >= 0.8):
        method = "chi-squared"
    elif dof == 1:
        method, p_value = "Fisher's exact", stats.fisher_exact(observed).pvalue
    else:
        require(
            counts.size <= MAX_SHUFFLED_CELLS,
            f"The counts are spread thinly over {counts.size:,} cells. Group the rare levels.",
        )
        shuffles = stats.MonteCarloMethod(_SHUFFLES, batch=500, rng=np.random.default_rng(0))
        method = "permutation"
        p_value = stats.chi2_contingency(observed, correction=False, method=shuffles).pvalue
    return IndependenceTest(float(statistic), int(dof), float(p_value), method)
