import numpy as np
import pytest
from numpy.testing import assert_allclose

from clearlearn import LinearRegression, LogisticRegression


@pytest.mark.parametrize("n_large", [1, 25])
@pytest.mark.parametrize("size", [1e5, 1e9])
def test_large_columns_of_a_wide_table_do_not_hide_the_small_ones(size, n_large):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 45))
    y = 2 * X[:, 0] + random.normal(size=30)
    X[:, -n_large:] *= size
    ridge = LinearRegression(1, standardize=False).fit(X, y)
    logistic = LogisticRegression(1, standardize=False).fit(X, y > 0)
    for coefficients, residuals in [
        (ridge.coef_, y - ridge.predict(X)),
        (logistic.coef_[0], (y > 0) - logistic.predict_proba(X)[:, 1]),
    ]:
        assert_allclose((residuals @ X - coefficients) / X.std(axis=0), 0, atol=1e-6)
