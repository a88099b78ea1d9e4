"""The L1 and sparse solvers on the inputs that are hardest for them."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import enet_path

from clearlearn import LinearRegression, LogisticRegression
from clearlearn.linear.lasso import squares

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def correlated(n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)).cumsum(axis=1)
    return X, X[:, ::7].sum(axis=1) / 10 + random.normal(size=n_rows)


def words(n_rows, n_columns, n_classes):
    """Rare words with large effects, whose rows have next to no curvature."""
    random = np.random.default_rng(0)
    cells = np.repeat(np.arange(n_rows), 12), random.zipf(1.2, 12 * n_rows) % n_columns
    X = sparse.csr_array((random.random(12 * n_rows), cells), (n_rows, n_columns))
    shape = (n_columns, n_classes or 1)
    scores = X @ (9 * random.normal(size=shape) * (random.random(shape) < 0.1))
    scores += random.gumbel(size=scores.shape)
    return X, scores.argmax(axis=1) if n_classes else scores[:, 0]


def violation(X, errors, coefficients, l1, l2):
    """How far the slopes are from the optimum's. Both arrays have a column for each output."""
    slopes = X.T @ errors + l2 * coefficients
    excess = np.where(
        coefficients, np.abs(slopes + l1 * np.sign(coefficients)), np.abs(slopes) - l1
    )
    return max(excess.max(), np.abs(errors.sum(axis=0)).max())


def assert_optimal_path(X, y, l1_ratio, weights=1.0):
    model = LinearRegression(l1_ratio=l1_ratio, standardize=False)
    path = model.coefficient_path(X, y, 40, weights)
    for penalty, slopes, bias in zip(
        path.penalties, path.coefficients, path.intercepts, strict=True
    ):
        errors, l1 = weights * (X @ slopes + bias - y), penalty * l1_ratio
        assert violation(X, errors, slopes, l1, penalty - l1) < 1e-6 * path.penalties[0]
    return path


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("shape", [(200, 60), (40, 100), (40, 600)])
@pytest.mark.parametrize("flaw", ["none", "twins", "weights"])
def test_every_point_of_a_path_is_optimal(shape, l1_ratio, flaw):
    X, y = correlated(*shape)
    if flaw == "twins":
        X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 5, (X[:, 7] + X[:, 14]) / 2
    assert_optimal_path(X, y, l1_ratio, np.arange(len(y)) % 3 if flaw == "weights" else 1.0)


def test_a_path_equals_scikit_learns():
    X, y = correlated(100, 20)
    path = assert_optimal_path(X, y, 0.8)
    theirs = enet_path(
        X - X.mean(axis=0), y - y.mean(), l1_ratio=0.8, alphas=path.penalties / 100, tol=1e-13,
        max_iter=10**6,
    )  # fmt: skip
    np.testing.assert_allclose(path.coefficients, theirs[1].T, atol=1e-5)


def test_a_path_goes_on_when_its_matrix_is_full(monkeypatch):
    monkeypatch.setattr(squares, "_MOST_MEMBERS", 40)
    random = np.random.default_rng(0)
    path = assert_optimal_path(random.normal(size=(60, 400)), random.normal(size=60), 1)
    assert np.count_nonzero(path.coefficients[-1]) > 40


def test_a_tiny_penalty_on_few_rows_keeps_no_more_terms_than_rows():
    X, y = correlated(30, 300)
    model = LinearRegression(1e-4, l1_ratio=1, standardize=False).fit(X, y)
    assert violation(X, model.predict(X) - y, model.coef_, 1e-4, 0) < 1e-6
    assert np.count_nonzero(model.coef_) < 30


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("l1_ratio", "penalty"), [(0, 1), (0, 0.01), (1, 0.2)])
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_logistic_regression_is_optimal_in_few_steps(
    n_classes, l1_ratio, penalty, intercept
):
    X, y = words(600, 900, n_classes)
    weights = np.arange(600) % 3
    model = LogisticRegression(
        penalty, l1_ratio=l1_ratio, standardize=False, fit_intercept=intercept
    )
    scores = X @ model.fit(X, y, weights).coef_.T + model.intercept_
    p = softmax(scores if n_classes > 2 else np.hstack([0 * scores, scores]), axis=1)
    errors = (weights * (p - np.eye(n_classes)[y]).T)[-len(model.coef_) :].T
    if not intercept:  # a row of zeros that balances the errors asks nothing of the intercept
        X, errors = sparse.vstack([X, 0 * X[:1]]), np.vstack([errors, -errors.sum(axis=0)])
    l1 = penalty * l1_ratio
    assert violation(X, errors, model.coef_.T, l1, penalty - l1) < 1e-3
    assert model.n_iter_ < 40


@pytest.mark.parametrize("shape", [(1, 3), (30, 3), (7, 300)])
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_target_stops(shape, value):
    model = LinearRegression(1, l1_ratio=0.5).fit(correlated(*shape)[0], np.full(shape[0], value))
    assert not model.coef_.any() and model.intercept_ == pytest.approx(value)
