"""SVC and SVR against their optimality conditions and against LIBSVM."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, eye_array
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from clearlearn import SVC, SVR, InputError, cross_validate, load, save
from clearlearn.svm import batches, cache

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def problem(n_rows, n_columns, n_classes=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    y = X[:, 0] + np.sin(2 * X[:, -1]) + random.normal(size=n_rows) / 2
    cuts = np.quantile(y, np.arange(1, n_classes) / max(1, n_classes))
    return X, np.digitize(y, cuts) if n_classes else y


def gram(X, kernel, gamma):
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    return X @ X.T if kernel == "linear" else (gamma * X @ X.T + 1) ** 3


def beta_of(model, n_rows):
    return np.bincount(model.support_, model.dual_coef_[0], n_rows)


def dual_objective(model, K, y, epsilon=0.0):
    beta = beta_of(model, len(y))
    return beta @ K @ beta / 2 - beta @ y + epsilon * np.abs(beta).sum()


# The shapes reach each solver: whole matrix, blocks, cached rows, float64 after float32, primal.
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize(
    ("kernel", "n_rows", "n_columns", "C"),
    [
        ("rbf", 150, 4, 1), ("rbf", 1500, 5, 1), ("rbf", 1200, 100, 10), ("rbf", 520, 1, 1000),
        ("rbf", 1100, 3, 0.001), ("poly", 100, 3, 1), ("poly", 1100, 6, 0.1),
        ("linear", 150, 5, 1), ("linear", 900, 8, 0.5), ("linear", 60, 200, 10),
    ],
)  # fmt: skip
def test_optimal_and_equal_to_libsvm(kernel, n_rows, n_columns, C, regress):
    X, y = problem(n_rows, n_columns, 0 if regress else 2)
    y, epsilon = (y, 0.1) if regress else (2 * y - 1, 0.0)
    weights, gamma = np.random.default_rng(1).uniform(0.2, 2, n_rows), 1 / n_columns
    options = {"kernel": kernel, "C": C, "gamma": gamma, "coef0": 1}
    ours = (SVR if regress else SVC)(**options).fit(X, y, weights)
    theirs = (svm.SVR if regress else svm.SVC)(**options).fit(X, y, weights)
    K, beta = gram(X, kernel, gamma), beta_of(ours, n_rows)
    objective = dual_objective(ours, K, y, epsilon)
    assert objective == pytest.approx(dual_objective(theirs, K, y, epsilon), rel=1e-4)
    assert ours.objective_[0] == pytest.approx(objective, rel=1e-4)

    high, low = C * weights * (regress | (y > 0)), -C * weights * (regress | (y < 0))
    assert ((low <= beta) & (beta <= high)).all()
    assert abs(beta.sum()) < 1e-5 * np.abs(beta).sum()
    residual = y - (ours.predict if regress else ours.decision_function)(X)
    gain = residual + np.where(beta < 0, epsilon, -epsilon)
    cost = residual + np.where(beta > 0, -epsilon, epsilon)
    assert gain[beta < high].max() < 3e-3 and cost[beta > low].min() > -3e-3


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_columns", [4, 100])
@pytest.mark.parametrize("n_classes", [4, 12])
def test_many_classes_follow_libsvm(kernel, n_columns, n_classes, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL_CLASS", 40)  # four classes go one by one
    monkeypatch.setattr(batches, "_GROUP", 100)
    X, y = problem(300, n_columns, n_classes)
    y = y.clip(max=9)  # and so do the contests of this larger class
    options = {"kernel": kernel, "tol": 1e-6, "class_weight": {0: 2.0, 3: 0.5}}
    for shape in ("ovo", "ovr"):
        ours, theirs = (
            kind(decision_function_shape=shape, **options).fit(X, y) for kind in (SVC, svm.SVC)
        )
        np.testing.assert_allclose(
            ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1), atol=2e-3
        )
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    if kernel == "linear":  # on few columns, several sets of β can give one plane
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    else:
        np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=5e-3)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_whole_weights_equal_repeated_rows(kind, kernel):
    X, y = problem(120, 3, 3 * (kind is SVC))
    weights, model = np.random.default_rng(0).integers(0, 4, 120), kind(kernel=kernel, tol=1e-8)
    scores = model.decision_function if kind is SVC else model.predict
    model.set_params(standardize=True).fit(X.repeat(weights, axis=0), y.repeat(weights))
    repeated = scores(X)
    assert weights[model.fit(X, y, weights).support_].all()
    np.testing.assert_allclose(scores(X), repeated, atol=1e-5)


@pytest.mark.parametrize("n_rows", [100, 1600])
def test_a_precomputed_kernel_equals_the_named_one(n_rows):
    X, y = problem(n_rows, 3, 3)
    K, weights = gram(X, "rbf", 0.5), np.arange(n_rows) % 3
    given = SVC(kernel="precomputed", tol=1e-7).fit(K, y, weights)
    named = SVC(gamma=0.5, tol=1e-7).fit(X, y, weights)
    np.testing.assert_allclose(given.decision_function(K), named.decision_function(X), atol=1e-5)
    with pytest.raises(InputError, match="must be square"):
        given.fit(K[:, 1:], y)


def test_cross_validate_slices_both_axes_of_a_precomputed_kernel():
    X, y = problem(90, 3)
    given = cross_validate(SVC(kernel="precomputed"), gram(X, "rbf", 0.5), y, cv=3)
    named = cross_validate(SVC(gamma=0.5), X, y, cv=3)
    np.testing.assert_array_equal(given.predictions, named.predictions)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_categories_equal_their_indicators(kernel):
    X, y = problem(600, 2)
    frame = pd.DataFrame({"a": X[:, 0], "few": (X[:, 1] > 0).astype(str)})
    frame["many"] = (X[:, 1] * 30).round().astype(str)
    model, written = SVC(kernel=kernel, gamma=0.3, tol=1e-7), pd.get_dummies(frame, dtype=float)
    expected = model.fit(written, y).decision_function(written)
    np.testing.assert_allclose(model.fit(frame, y).decision_function(frame), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_offset_changes_nothing(kernel):
    X, y = problem(600, 2)
    model = SVC(kernel=kernel, gamma=1)
    expected = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(
        model.fit(X + 1.8e9, y).decision_function(X + 1.8e9), expected, atol=5e-3
    )


def test_close_rows_stay_apart_among_distant_ones():
    X = np.array([[0], [1], [1.8e9], [1.8e9 + 1]])
    assert SVC(gamma=1, C=10).fit(X, [0, 1, 0, 1]).predict(X).tolist() == [0, 1, 0, 1]


def test_standardizing_makes_units_irrelevant():
    X, y = problem(200, 2, 0)
    expected, units = SVR(standardize=True, tol=1e-8).fit(X, y).predict(X), [1e6, 1e-6]
    model = SVR(standardize=True, tol=1e-8).fit(X * units, 1e5 * y)
    np.testing.assert_allclose(model.predict(X * units) / 1e5, expected, atol=1e-5)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_agree_with_predict(probability, n_classes):
    X, y = problem(3000, 3, n_classes)
    y = np.where(np.arange(3000) % 3, y, 0)
    model = SVC(probability=probability).fit(X[:800], y[:800])
    p = model.predict_proba(X)
    np.testing.assert_array_equal(model.classes_[p.argmax(axis=1)], model.predict(X))
    np.testing.assert_allclose(p.sum(axis=1), 1)
    platt = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[:800], y[:800])
    assert log_loss(y[800:], p[800:]) < 1.03 * log_loss(y[800:], platt.predict_proba(X[800:]))


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_machine_that_memorises_noise_is_not_confident(probability, kernel):
    X, y = problem(1200, 150)
    y = np.random.default_rng(1).permutation(y)
    model = SVC(kernel=kernel, C=3, probability=probability).fit(X[:120], y[:120])
    assert model.score(X[:120], y[:120]) == 1
    assert log_loss(y[120:], model.predict_proba(X[120:])) < np.log(2) + 0.06


@pytest.mark.parametrize("probability", [False, True])
def test_small_classes_are_calibrated_as_well_as_by_platt(probability):
    X, y = load_digits(return_X_y=True)
    p = SVC(probability=probability).fit(X[::4], y[::4]).predict_proba(X[1::4])
    platt = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[::4], y[::4])
    assert log_loss(y[1::4], p) < log_loss(y[1::4], platt.predict_proba(X[1::4]))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(1100, 0), (600, 2), (90, 3)])
def test_sparse_rows_equal_dense_ones(kernel, n_rows, n_classes, tmp_path):
    X, y = problem(n_rows, 60, n_classes)
    X[np.abs(X) < 2] = 0
    model = (SVC if n_classes else SVR)(kernel=kernel, coef0=1, tol=1e-6)
    method = "decision_function" if n_classes else "predict"
    expected = getattr(model.fit(X, y), method)(csr_array(X))
    save(model.fit(csr_array(X), y), tmp_path / "m.clm")
    for rows in (X, csr_array(X)):
        scores = getattr(load(tmp_path / "m.clm"), method)(rows)
        np.testing.assert_allclose(scores, expected, atol=1e-3)
    row = model.explain(csr_array(X[:5]))[4]
    assert row.base + row.parts.sum() == pytest.approx(row.score)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_sparse_matrix_may_hold_a_column_far_from_zero(kernel, standardize):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 40)) * (random.random((150, 40)) < 0.05)
    X[:, 0] = 1e8 + random.normal(size=150)
    y, rows = X[:, 0] + X[:, 1] > 1e8, csr_array(X)
    settings = {"kernel": kernel, "gamma": 0.05, "standardize": standardize, "tol": 1e-8}
    sparse, dense = SVC(**settings).fit(rows, y), SVC(**settings).fit(X, y)
    assert sparse.model_.space.keeps_sparse(rows)
    for form in (rows, X):
        assert np.allclose(sparse.decision_function(form), dense.decision_function(X), atol=1e-5)


def test_sparse_support_vectors_stay_sparse_until_asked_for():
    X = csr_array(np.random.default_rng(0).poisson(0.02, (60, 300)) * 1.0)
    model = SVC().fit(X, np.arange(60) % 2)
    assert model.model_.vectors.nnz <= X.nnz
    np.testing.assert_array_equal(model.support_vectors_, X.toarray()[model.support_])
    assert f"{len(model.support_)} support vectors" in str(model.explain())


def test_only_the_linear_kernel_takes_sparse_rows_of_any_size():
    X, y = eye_array(30_000, format="csr"), np.arange(30_000) % 2
    assert SVC(kernel="linear").fit(X, y).score(X, y) == 1
    with pytest.raises(InputError, match='Use kernel="linear"'):
        SVC().fit(X, y)


def test_a_small_cache_changes_nothing_and_bounds_memory(monkeypatch):
    X, y = problem(3000, 100)
    expected = SVC().fit(X, y).objective_
    monkeypatch.setattr(cache, "CACHE_BYTES", 7 * 2**20)
    monkeypatch.setattr(cache, "_WORTH_COPYING", 100)
    tracemalloc.start()
    model = SVC(n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.objective_ == pytest.approx(expected, rel=1e-6)
    assert peak < 2 * X.nbytes + 16 * 2**20  # the kernel matrix takes 69 MB


def test_the_linear_kernel_takes_few_passes_whatever_the_rows_and_units():
    for n_rows in (2000, 64_000):
        X, y = problem(n_rows, 4)
        X *= [1e4, 1, 1e-3, 1]
        model = SVC(kernel="linear", C=100).fit(X, y)
        hinge = np.maximum(0, 1 - (2 * y - 1) * (X @ model.coef_[0] + model.intercept_))
        primal = model.coef_[0] @ model.coef_[0] / 2 + 100 * hinge.sum()
        assert primal == pytest.approx(-model.objective_[0], rel=1e-5)
        assert model.n_iter_[0] < 150


def test_the_linear_kernel_takes_thousands_of_levels():
    random = np.random.default_rng(0)
    codes = random.integers(1000, size=(3000, 2))
    y = random.normal(size=1000)[codes].sum(axis=1) + random.normal(size=3000) > 0
    X = pd.DataFrame(codes.astype(str), columns=["shop", "item"])
    model = SVC(kernel="linear").fit(X, y)
    hinge = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    primal = model.coef_[0] @ model.coef_[0] / 2 + hinge.sum()
    assert primal == pytest.approx(-model.objective_[0], rel=1e-5)


@pytest.mark.parametrize(("kernel", "n_rows"), [("rbf", 100), ("rbf", 1100), ("linear", 900)])
def test_a_fit_that_is_cut_short_says_so(kernel, n_rows):
    with pytest.warns(ConvergenceWarning, match="after 3 steps"):
        assert not SVC(kernel=kernel, max_iter=3).fit(*problem(n_rows, 3)).converged_


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_rows", [4, 1200])
def test_twin_rows_with_opposite_labels_stop(kernel, n_rows):
    X, y = np.ones((n_rows, 2)), np.arange(n_rows) % 2
    assert SVC(kernel=kernel, C=1e6).fit(X, y).objective_[0] == pytest.approx(-1e6 * n_rows)


def test_a_matrix_that_is_no_kernel_stops():
    K = np.random.default_rng(0).normal(size=(60, 60))
    assert SVC(kernel="precomputed").fit(K + K.T, np.arange(60) % 2).converged_


def test_overflow_is_refused():
    X, y = problem(30, 2)
    with pytest.raises(InputError, match="overflow"):
        SVC(kernel="poly", degree=90, gamma=1e9).fit(X, y)


def test_mnist(data):
    table = pd.read_csv(data / "tables/mnist_5k.csv.gz", header=None).to_numpy()
    assert cross_validate(SVC(), table[:, :-1], table[:, -1], cv=3).score >= 0.945  # 95%, rounded
