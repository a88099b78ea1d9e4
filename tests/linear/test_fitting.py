"""The solvers, by their optimality conditions, by naive solutions and by published values."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model as sk
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, cross_val_score

from clearlearn import InputError, LinearRegression, LogisticRegression


def term_matrix(model, X):
    """The design matrix, built from nothing but the terms' names."""

    def column(term):
        if term.endswith(" is missing"):
            return X[term.removesuffix(" is missing")].isna()
        name, _, level = term.partition("=")
        return X[name] == level if level else X[name].fillna(X[name].mean())

    return np.column_stack([column(term) for term in model.terms_]).astype(float)


def optimality_gap(model, X, y):
    """The largest entry of the objective's least subgradient, per row, for standardised terms."""
    Z, w = term_matrix(model, X), np.atleast_2d(model.coef_)
    scale = np.array(
        [X[t].std(ddof=0) if t in X and model.standardize else 1 for t in model.terms_]
    )
    if is_classifier(model):
        residual = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, -len(w) :]
    else:
        residual = (model.predict(X) - y)[:, None]
        np.testing.assert_allclose(Z @ w[0] + model.intercept_, model.predict(X), atol=1e-6)
    l1, l2 = (
        model.penalty_ * model.l1_ratio * scale,
        model.penalty_ * (1 - model.l1_ratio) * scale**2,
    )
    gradient = residual.T @ (Z - Z.mean(axis=0)) + l2 * w
    gradient = np.where(w, gradient + l1 * np.sign(w), np.maximum(np.abs(gradient) - l1, 0))
    return max(np.abs(gradient / Z.std(axis=0)).max(), np.abs(residual.sum(axis=0)).max()) / len(y)


SHAPES = {
    "numbers": (500, 5, []),
    "mixed": (500, 4, [3, 8]),
    "sampled start": (40_000, 6, []),
    "more columns than rows": (40, 150, [3]),
    "few rows, many levels": (40, 45, [200, 200]),
    "many columns": (900, 400, []),
    "one large category": (3000, 2, [4, 700]),
    "two large categories": (3000, 2, [600, 700]),
}


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_vanishes(problem, shape, n_classes, standardize):
    X, y = problem(*SHAPES[shape], n_classes, gaps=0.1 * (shape == "mixed"))
    model = (LogisticRegression if n_classes else LinearRegression)(2.0, standardize=standardize)
    assert optimality_gap(model.fit(X, y), X, y) < 2e-6


@pytest.mark.parametrize(
    ("shape", "n_classes"),
    [
        ("mixed", 0),
        ("mixed", 2),
        ("mixed", 3),
        ("sampled start", 2),
        ("one large category", 0),
        ("two large categories", 0),
    ],
)
def test_the_gradient_vanishes_without_a_penalty(problem, shape, n_classes):
    X, y = problem(*SHAPES[shape], n_classes)
    X["twice"] = 2 * X["x0"] + 1 if shape == "mixed" else X["x0"] ** 2
    model = (LogisticRegression if n_classes else LinearRegression)(0).fit(X, y)
    assert optimality_gap(model, X, y) < 2e-6
    if shape == "mixed":  # collinear columns share their effect equally, in standardised units
        coefficients = dict(zip(model.terms_, np.atleast_2d(model.coef_)[0], strict=True))
        assert coefficients["x0"] == pytest.approx(2 * coefficients["twice"], rel=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_without_standardising_it_is_scikit_learns_model(problem, intercept):
    X, y = problem(300, 4, [], 3)
    X, weights = X + 1, np.random.default_rng(1).random(300)
    newton = {"solver": "newton-cholesky", "tol": 1e-12}
    for ours, theirs, target in (
        (LinearRegression(3.0), sk.Ridge(3.0), y),
        (LinearRegression(), sk.LinearRegression(), y),
        (LogisticRegression(4.0), sk.LogisticRegression(C=0.25, **newton), y == 0),
        (LogisticRegression(4.0), sk.LogisticRegression(C=0.25, **newton), y),
    ):
        ours.set_params(standardize=False, fit_intercept=intercept).fit(X, target, weights)
        theirs.set_params(fit_intercept=intercept).fit(X, target, weights)
        np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
@pytest.mark.parametrize("penalty", [0, 5, "cv"])
def test_units_and_offsets_do_not_matter(problem, kind, penalty):
    X, y = problem(300, 3, [], 2)
    moved = X * [1e-9, 1e9, 1] + [0, 0, 1e9]
    plain, rescaled = kind(penalty).fit(X, y), kind(penalty).fit(moved, y)
    np.testing.assert_allclose(rescaled.coef_ * [1e-9, 1e9, 1], plain.coef_, rtol=1e-6)


@pytest.mark.parametrize(("unit", "size"), [(1e-200, "small"), (1e200, "large")])
def test_a_column_that_cannot_be_squared_is_refused(unit, size):
    with pytest.raises(InputError, match=f"'x0' holds numbers too {size}"):
        LinearRegression().fit(np.arange(4)[:, None] * unit, [0, 1, 2, 3])


def test_a_rank_cut_off_drops_no_real_column():
    a, b = np.arange(1, 7) * 1e7, np.array([0, 1, 1, 0, 1, 0])
    np.testing.assert_allclose(
        LinearRegression().fit(np.c_[a, b], a / 1e7 + 5 * b).coef_, [1e-7, 5]
    )


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_a_small_difference_of_large_columns_is_found(kind):
    random = np.random.default_rng(0)
    start, lasts = 1.8e9 + random.integers(10**8, size=2000), random.integers(10, size=2000)
    y = lasts + 2 * random.logistic(size=2000) > 5
    expected = np.ravel(kind(0).fit(np.c_[start, lasts], y).coef_)[1]
    assert np.ravel(kind(0).fit(np.c_[start, start + lasts], y).coef_)[1] == pytest.approx(
        expected, rel=1e-5
    )


def test_an_offset_does_not_stop_the_solver_early():
    model = LogisticRegression(0).fit(1e6 + np.arange(6.0)[:, None], [0, 0, 1, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(1.21403, abs=5e-6)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 1, 1, 1]),
        ([1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]),
        ([1, 2, 3, 3, 4, 5], [0, 0, 0, 1, 1, 1]),
        (list("aabbccc"), [0, 1, 0, 1, 1, 1, 1]),
        (list("aaabbcc"), [0, 0, 0, 0, 1, 0, 1]),
        (list("aaabbbcc"), [0, 1, 2, 0, 1, 2, 0, 1]),
        ([1, 2, 3, 4, 8, 9], [0, 1, 0, 1, 2, 2]),
    ],
)
@pytest.mark.parametrize("copies", [1, 30, 5000])
def test_separation_is_an_error_that_names_the_column(x, y, copies):
    X = pd.DataFrame({"x": x * copies})
    if copies > 1:
        X.insert(0, "other", np.random.default_rng(0).normal(size=len(X)))
    with pytest.raises(InputError, match=r"separated by 'x'.*no finite maximum"):
        LogisticRegression(0).fit(X, y * copies)


def test_confident_predictions_are_not_mistaken_for_separation():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.append(random.normal(size=3000), 500), "z": random.normal(size=3001)})
    y = (25 * X["x"] + random.logistic(size=3001) > 0).to_numpy()
    assert optimality_gap(LogisticRegression(0).fit(X, y), X, y) < 1e-8


def test_an_unseen_level_gets_the_mean_effect_and_not_the_references():
    X, y = pd.DataFrame({"town": list("aaabbc")}), [1, 1, 1, 4, 4, 13]
    model = LinearRegression().fit(X, y)
    assert model.terms_ == ["town=b", "town=c"]
    with pytest.warns(UserWarning, match="'z' not seen"):
        np.testing.assert_allclose(
            model.predict(pd.DataFrame({"town": ["a", "z", None]})), [1, 4, 4]
        )


@pytest.mark.parametrize("n_classes", [0, 2])
def test_thousands_of_levels_stay_sparse(problem, n_classes):
    X, y = problem(40_000, 2, [8000], n_classes)
    model = (LogisticRegression if n_classes else LinearRegression)("cv").fit(X[:2000], y[:2000])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the one-hot matrix would take 2,500 MB, and its Gram matrix 500 MB


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_tuning_finds_the_penalty_that_refitting_finds(problem, n_classes):
    X, y = problem(150, 30, [], n_classes)
    X = (X - X.mean()) / X.std(ddof=0)
    folds = [(np.flatnonzero(np.arange(150) % 3 != k), np.arange(k, 150, 3)) for k in range(3)]
    kind = LogisticRegression if n_classes else LinearRegression
    tuned = kind("cv", cv=folds).fit(X, y)

    def held_out(penalty):
        for train, test in folds:
            model, rows = (
                kind(penalty, standardize=False).fit(X.iloc[train], y[train]),
                X.iloc[test],
            )
            if n_classes:
                yield -np.log(model.predict_proba(rows)[np.arange(len(test)), y[test]]).mean()
            else:
                yield np.mean((model.predict(rows) - y[test]) ** 2) / 2

    path, grid = tuned.penalty_path_, 10.0 ** np.arange(-2, 4, 0.5)
    np.testing.assert_allclose(
        path.losses, [np.mean(list(held_out(p))) for p in path.penalties], rtol=2e-3
    )
    assert tuned.penalty_ == pytest.approx(min(grid, key=lambda p: sum(held_out(p))))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_rows_parts_add_up_to_its_score(problem, n_classes):
    X, y = problem(200, 3, [4], n_classes, gaps=0.1)
    model = (LogisticRegression() if n_classes else LinearRegression()).fit(X, y)
    scores = (model.decision_function(X) if n_classes else model.predict(X)).reshape(200, -1)
    rows = model.explain(X)
    np.testing.assert_allclose(
        [row.base + row.parts.sum(axis=1) for row in rows], scores, atol=1e-12
    )
    np.testing.assert_allclose(rows[0].base, scores.mean(axis=0), atol=1e-12)
    assert "c0 = " in str(rows[0])
    assert all(term in str(model.explain()) for term in model.terms_)


@pytest.mark.parametrize(("l1_ratio", "standardize"), [(1, True), (0.5, False)])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_lassos_conditions_hold(problem, shape, n_classes, l1_ratio, standardize):
    X, y = problem(*SHAPES[shape], n_classes, gaps=0.1 * (shape == "mixed"))
    model = (LogisticRegression if n_classes else LinearRegression)(
        3.0, l1_ratio=l1_ratio, standardize=standardize
    )
    assert optimality_gap(model.fit(X, y), X, y) < 2e-5
    assert model.converged_
    assert len(model.terms_) < 20 or (model.coef_ == 0).any()


@pytest.mark.parametrize("shape", [(200, 20), (50, 300)])
@pytest.mark.parametrize("l1_ratio", [0, 0.7, 1])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_path_equals_separate_fits(problem, shape, l1_ratio, n_classes):
    X, y = problem(*shape, [3], n_classes)
    model = (LogisticRegression if n_classes else LinearRegression)(l1_ratio=l1_ratio, tol=1e-8)
    path = model.coefficient_path(X, y, 12)
    assert not l1_ratio or (not path.coefficients[0].any() and path.coefficients[1].any())
    for k in (0, 3, 8):
        model.set_params(penalty=path.penalties[k]).fit(X, y)
        scores = term_matrix(model, X) @ np.atleast_2d(path.coefficients[k]).T + path.intercepts[k]
        expected = (model.decision_function if n_classes else model.predict)(X).reshape(
            scores.shape
        )
        if n_classes > 2:  # adding the same to every class changes nothing
            scores, expected = np.diff(scores), np.diff(expected)
        np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_the_lasso_is_scikit_learns_and_tuning_finds_the_real_terms(problem):
    X, y = problem(300, 40, [], 0)
    theirs = sk.ElasticNet(20 / 300, l1_ratio=0.8, tol=1e-14, max_iter=10**5).fit(X, y)
    ours = LinearRegression(20, l1_ratio=0.8, standardize=False, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    y = y + 2 * X["x7"] / X["x7"].std()
    tuned = LinearRegression("cv", l1_ratio=1).fit(X, y)
    assert tuned.coef_[7] > 0
    assert np.count_nonzero(tuned.coef_) < 25


@pytest.mark.parametrize("width", [30, 700])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"standardize": False}, {"l1_ratio": 1}, {"fit_intercept": False}, {"penalty": "cv"}],
    ids=str,
)
def test_sparse_input_gives_the_dense_model(options, n_classes, width):
    random = np.random.default_rng(0)
    X = random.gamma(2, size=(800, width)) * (random.random((800, width)) < 0.05)
    X[:, 1], X[:, 2], X[:, 3] = 0, 7, 50 + random.normal(size=800)
    y = X[:, 3:20].sum(axis=1) + random.normal(size=800)
    y = np.digitize(y, [51, 53][: n_classes - 1]) if n_classes else y
    kind, weights = LogisticRegression if n_classes else LinearRegression, random.random(800)
    dense, thin = (
        kind(**{"penalty": 5, "tol": 1e-8} | options).fit(rows, y, weights)
        for rows in (X, sparse.csc_array(X))
    )
    scores = "predict_proba" if n_classes else "predict"
    np.testing.assert_allclose(
        getattr(thin, scores)(sparse.coo_array(X)), getattr(dense, scores)(X), atol=2e-5
    )


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_sparse_input_is_never_made_dense_or_changed(l1_ratio):
    X = sparse.random_array((20_000, 50_000), density=2e-4, format="csr", rng=0)
    model, y, before = (
        LogisticRegression(0.5, l1_ratio=l1_ratio, standardize=False),
        X[:, :9000].sum(axis=1) > 1,
        X.copy(),
    )
    model.fit(X[:500], y[:500])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # dense, it would take 8,000 MB
    assert model.score(X, y) > 0.8
    assert (before != X).nnz == 0


def test_a_large_table_with_categories_gets_its_coefficients_to_six_digits():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=200_000), random.integers(40, size=200_000)
    X = pd.DataFrame(
        {"x": x, "shop": pd.Categorical(shop), "plan": pd.Categorical(shop % 3 + (x > 1))}
    )
    y = x + shop % 3 / 2 + 1 + random.logistic(size=len(x)) > 0
    exact = LogisticRegression(tol=1e-11).fit(X, y)
    np.testing.assert_allclose(LogisticRegression().fit(X, y).coef_, exact.coef_, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(10_000, 100), (30, 100)])
@pytest.mark.parametrize("gap", [0, 1e-7])
def test_exact_twins_share_an_effect_and_near_twins_do_not(shape, gap):
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    X[:, 1], X[:, 2] = X[:, 0] + gap * random.normal(size=len(X)), 7
    X[1] = X[0] + gap * random.normal(size=100) * (np.arange(100) > 2)
    y, spread = X[:, 0] + random.normal(size=len(X)), np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
    shortest = np.linalg.lstsq((X - X.mean(axis=0)) / spread, y - y.mean(), rcond=1e-12)[0]
    found = LinearRegression().fit(X, y).coef_ * spread
    np.testing.assert_allclose(found, shortest, rtol=0, atol=1e-6 * np.abs(shortest).max())


def test_tuning_on_copied_folds_gives_the_held_out_loss_of_refitting(problem):
    X, y = problem(9000, 70, [], 4)
    X, folds = (X - X.mean()) / X.std(ddof=0), list(KFold(3).split(X))
    path = LogisticRegression("cv", cv=folds).fit(X * 1e40, y).penalty_path_
    refit = LogisticRegression(path.penalties[1], standardize=False)
    losses = cross_val_score(refit, X, y, cv=folds, scoring="neg_log_loss")
    assert path.losses[1] == pytest.approx(-losses.mean(), rel=1e-4)


def test_collinear_sparse_terms_of_any_size_need_no_qr(monkeypatch):
    monkeypatch.setattr("clearlearn.linear.solvers.normal_equations.decompose", None)
    random = np.random.default_rng(0)
    levels = np.eye(30)[(random.random(3000) ** 4 * 29).astype(int)]  # the last is never seen
    numbers = random.normal(size=(3000, 2)) * (random.random((3000, 2)) < 0.1)
    X = np.c_[levels, numbers]
    y = X @ random.normal(size=32) + random.normal(size=3000)
    units = np.append(np.ones(30), [1e-7, 1e7])
    model = LinearRegression().fit(sparse.csr_array(X * units), y)
    np.testing.assert_allclose(model.predict(X * units), X @ np.linalg.lstsq(X, y)[0], atol=1e-9)
    errors = model.summary().std_errors
    full_rank = LinearRegression().fit(np.c_[levels[:, 1:29], numbers], y).summary().std_errors
    assert np.isnan(errors[:-2]).all()
    np.testing.assert_allclose(errors[-2:] * units[-2:], full_rank[-2:])


@pytest.mark.parametrize("method", ["predict", "explain", "predict_interval"])
@pytest.mark.parametrize("order", "CF")
def test_infinity_is_refused_in_a_column_that_has_no_effect(method, order):
    X = np.c_[np.random.default_rng(0).normal(size=(100_000, 2)), np.ones(100_000)].copy(order)
    model = LinearRegression().fit(X, X[:, 0] + np.sin(X[:, 1]))
    X[99_000, 2] = np.inf
    with pytest.raises(InputError, match="'x2' holds infinity at row index 99000"):
        getattr(model, method)(X)


def test_a_weak_penalty_on_a_wide_sparse_matrix_takes_few_steps():
    X = sparse.random_array((200, 5000), density=0.01, format="csr", rng=0)
    y = np.random.default_rng(0).normal(size=200)
    model = LinearRegression(1e-6, standardize=False, max_iter=40).fit(X, y)
    assert model.converged_
    np.testing.assert_allclose(model.coef_, sk.Ridge(1e-6).fit(X.toarray(), y).coef_, atol=1e-6)


def test_nearly_collinear_sparse_columns_are_kept_whatever_their_units():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 5)) * (random.random((200, 5)) < 0.3)
    y = X.sum(axis=1) + random.normal(size=200) / 10
    expected = sk.LinearRegression().fit(X, y).predict(X)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    X = sparse.csr_array(np.column_stack([X, 2 * X[:, 2]]) * [1e-5, 1e-5, 1e5, 1, 1, 1e5])
    model = LinearRegression().fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
