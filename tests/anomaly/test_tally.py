import numpy as np
import pytest
from scipy.sparse import csr_array

from clearlearn.anomaly.tally import Tally


@pytest.mark.parametrize("sparse", [False, True])
def test_ranks_sides_and_variances_are_those_of_the_sorted_columns(sparse):
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, (40, 6)) * (random.random((40, 6)) < [0, 0.1, 0.5, 0.9, 1, 1]) + 0.0
    X[:, 5] = random.normal(size=40)
    if not sparse:
        X[random.random(X.shape) < 0.2] = np.nan
    tally = Tally.of_sparse(csr_array(X)) if sparse else Tally.of_columns(X.T)
    np.testing.assert_allclose(tally.variances(tally.values), np.nanvar(X, axis=0))
    for rank in range(tally.sizes.min()):
        ranks, wanted = np.full(6, rank), np.sort(X, axis=0)[rank]
        np.testing.assert_array_equal(tally.at(ranks), wanted)
        np.testing.assert_array_equal(tally.mirrored().at(ranks)[::-1], np.sort(-X, axis=0)[rank])
        sides = (wanted > X).sum(axis=0), (wanted < X).sum(axis=0)
        np.testing.assert_array_equal(tally.sides(tally.places(ranks)), sides)
