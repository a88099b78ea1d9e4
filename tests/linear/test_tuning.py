from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

from clearlearn import LinearRegression, LogisticRegression


def refitted_loss(Z, y, weights, splits, penalty, intercept=True):
    ridge, total = Ridge(penalty, fit_intercept=intercept), np.zeros(2)
    for train, test in splits:
        misses = ridge.fit(Z[train], y[train], weights[train]).predict(Z[test]) - y[test]
        total += weights[test] @ misses**2 / 2, weights[test].sum()
    return total[0] / total[1]


@pytest.mark.parametrize(
    ("shape", "cv", "intercept"),
    [
        *product(
            [(100, 3, [20]), (41, 60, [9]), (70, 2, [60, 60])],
            [KFold(3), TimeSeriesSplit(3)],
            [True, False],
        ),
        ((400, 290, []), KFold(3), True),  # Lanczos, by rows
        ((600, 260, []), KFold(2), True),  # and by terms
    ],
    ids=str,
)
def test_ridge_is_tuned_on_the_held_out_loss_of_refitting(problem, shape, cv, intercept):
    X, y = problem(*shape, 0)
    numbers = X.filter(like="x").columns
    X[numbers] = 1 + X[numbers] / X[numbers].std() * np.linspace(1, 2, len(numbers))
    Z, weights = pd.get_dummies(X).to_numpy(float), 1 + np.arange(len(y)) % 3 / 2
    model = LinearRegression("cv", cv=cv, standardize=False, fit_intercept=intercept)
    path, splits = model.fit(X, y, weights).penalty_path_, list(cv.split(Z))
    for k in (0, -1):
        expected = refitted_loss(Z, y, weights, splits, path.penalties[k], intercept)
        assert path.losses[k] == pytest.approx(expected, rel=1e-6)
    final = Ridge(model.penalty_, fit_intercept=intercept).fit(Z, y, weights)
    assert_allclose(model.predict(X), final.predict(Z), atol=1e-8)


def test_a_fold_may_repeat_rows_of_a_wide_sparse_matrix():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 5000)) * (random.random((60, 5000)) < 0.1)
    y, splits = X[:, :500].sum(axis=1), [(random.integers(40, size=50), np.arange(40, 60))]
    path = LinearRegression("cv", cv=splits, standardize=False).fit(csr_array(X), y).penalty_path_
    expected = refitted_loss(X, y, np.ones(60), splits, path.penalties[-1])
    assert path.losses[-1] == pytest.approx(expected)


@pytest.mark.parametrize(("n_rows", "width"), [(60, 90), (150, 20)])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression("cv"),
        LinearRegression("cv", cv="loo"),
        LinearRegression("cv", l1_ratio=1),
        LogisticRegression("cv"),
    ],
    ids=str,
)
def test_large_columns_of_noise_do_not_stop_the_search_early(model, n_rows, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + 500, width)) + random.normal(size=(n_rows + 500, 1))
    y = X[:, :10].sum(axis=1) + random.normal(size=len(X))
    y = y > 0 if isinstance(model, LogisticRegression) else y
    X[:, -5:] = 1e5 * random.normal(size=(len(X), 5))
    model.set_params(standardize=False).fit(X[:n_rows], y[:n_rows])
    assert model.score(X[n_rows:], y[n_rows:]) > 0.8


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_search_follows_the_size_of_sparse_entries(unit):
    random = np.random.default_rng(0)
    X = csr_array(random.normal(size=(200, 30)) * (random.random((200, 30)) < 0.2))
    y = X.sum(axis=1) + random.normal(size=200)
    plain, scaled = (LinearRegression("cv", standardize=False).fit(X * u, y) for u in (1, unit))
    assert scaled.penalty_ == pytest.approx(plain.penalty_ * unit**2, abs=0, rel=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_search_reaches_the_weak_penalty_that_nearly_exact_rows_need(intercept):
    random = np.random.default_rng(0)
    shared = 30 * random.normal(size=(130, 1)) if intercept else 1e5
    X = random.normal(size=(130, 20)) + shared
    y = X[:, 0] - X[:, 1] + 1e-6 * random.normal(size=130)
    model = LinearRegression("cv", standardize=False, fit_intercept=intercept).fit(X[:30], y[:30])
    assert_allclose(model.predict(X[30:]), y[30:], atol=1e-4)


def test_each_dip_gets_its_half_steps():
    random = np.random.default_rng(138)  # on whole powers, the dip of the large columns is lower
    X = random.normal(size=(40, 30))
    y = X[:, ::3].sum(axis=1) + 2 * random.normal(size=40)
    X[:, :15] *= 1000
    assert LinearRegression("cv", standardize=False).fit(X, y).penalty_ == pytest.approx(10**0.5)


def test_ridge_finds_a_signal_in_the_small_difference_of_correlated_columns():
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(60, 10)) + 300 * random.normal(size=(60, 1))
        y = X[:, 0] - X[:, 1] + 0.3 * random.normal(size=60)
        assert LinearRegression("cv").fit(X, y).score(X, y) > 0.9
