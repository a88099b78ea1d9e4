"""The solvers, by their optimality conditions, by naive solutions and by published values."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as sk
from sklearn.base import is_classifier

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
    """The largest entry of the objective's gradient, per row, for standardised terms."""
    Z, w = term_matrix(model, X), np.atleast_2d(model.coef_)
    scale = np.array(
        [X[t].std(ddof=0) if t in X and model.standardize else 1 for t in model.terms_]
    )
    if is_classifier(model):
        residual = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, -len(w) :]
    else:
        residual = (model.predict(X) - y)[:, None]
        np.testing.assert_allclose(Z @ w[0] + model.intercept_, model.predict(X), atol=1e-6)
    gradient = residual.T @ (Z - Z.mean(axis=0)) + model.penalty_ * w * scale**2
    return max(np.abs(gradient / Z.std(axis=0)).max(), np.abs(residual.sum(axis=0)).max()) / len(y)


def problem(n_rows, n_numbers, levels, n_classes, gaps=0.0):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(n_rows, n_numbers)) + random.normal(size=(n_rows, 1))
    scores = numbers[:, :3] @ random.normal(size=(min(3, n_numbers), n_classes or 1)) / 2
    X = pd.DataFrame(numbers * np.geomspace(1e-2, 1e2, n_numbers)).add_prefix("x")
    for j, count in enumerate(levels):
        codes = random.integers(count, size=n_rows)
        X[f"c{j}"], scores = (
            codes.astype(str),
            scores + random.normal(size=(count, n_classes or 1))[codes] / 2,
        )
    scores += random.gumbel(size=scores.shape)
    return X.mask(random.random(X.shape) < gaps), scores.argmax(axis=1) if n_classes else scores[
        :, 0
    ]


SHAPES = {
    "numbers": (500, 5, []),
    "mixed": (500, 4, [3, 8]),
    "sampled start": (40_000, 6, []),
    "more columns than rows": (40, 150, [3]),
    "many columns": (900, 400, []),
    "one large category": (3000, 2, [4, 700]),
    "two large categories": (3000, 2, [600, 700]),
}


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_vanishes(shape, n_classes, standardize):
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
def test_the_gradient_vanishes_without_a_penalty(shape, n_classes):
    X, y = problem(*SHAPES[shape], n_classes)
    X["twice"] = 2 * X["x0"] + 1 if shape == "mixed" else X["x0"] ** 2
    model = (LogisticRegression if n_classes else LinearRegression)(0).fit(X, y)
    assert optimality_gap(model, X, y) < 2e-6
    if shape == "mixed":  # collinear columns share their effect equally, in standardised units
        coefficients = dict(zip(model.terms_, np.atleast_2d(model.coef_)[0], strict=True))
        assert coefficients["x0"] == pytest.approx(2 * coefficients["twice"], rel=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_without_standardising_it_is_scikit_learns_model(intercept):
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
def test_units_and_offsets_do_not_matter(kind, penalty):
    X, y = problem(300, 3, [], 2)
    moved = X * [1e-9, 1e9, 1] + [0, 0, 1e9]
    plain, rescaled = kind(penalty).fit(X, y), kind(penalty).fit(moved, y)
    np.testing.assert_allclose(rescaled.coef_ * [1e-9, 1e9, 1], plain.coef_, rtol=1e-6)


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
@pytest.mark.parametrize("copies", [1, 30, 9000])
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
def test_thousands_of_levels_stay_sparse(n_classes):
    X, y = problem(40_000, 2, [8000], n_classes)
    model = (LogisticRegression if n_classes else LinearRegression)("cv").fit(X[:2000], y[:2000])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the one-hot matrix would take 2,500 MB, and its Gram matrix 500 MB


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_tuning_finds_the_penalty_that_refitting_finds(n_classes):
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
def test_a_rows_parts_add_up_to_its_score(n_classes):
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


@pytest.mark.parametrize(
    "name",
    ["lm_california", "lm_ex1data1", "lm_ex1data2", "lm_penguins", "glm_ex2data1", "glm_titanic"],
)
def test_coefficients_equal_rs(data, name):
    r = json.loads((data / "reference" / f"{name}.json").read_text())
    columns = [*r["predictors"], r["target"]]
    table = pd.read_csv(data / r["file"], names=columns if "ex" in name else None)[columns].dropna()
    model = (LinearRegression if r["model"] == "lm" else LogisticRegression)(0)
    model.fit(table[r["predictors"]], table[r["target"]])
    assert [term.replace("=", "") for term in model.terms_] == r["terms"][1:]
    np.testing.assert_allclose(
        np.append(model.intercept_, model.coef_), r["coefficients"], rtol=1e-8
    )


@pytest.mark.parametrize("name", ["Filip", "Longley", "Norris", "Pontius", "Wampler1"])
def test_nists_certified_coefficients(data, name):
    certified = json.loads((data / "nist" / "certified.json").read_text())[name]
    table = pd.read_csv(data / "nist" / f"{name}.csv", dtype=str).map(float)
    X = table.drop(columns="y").to_numpy(float)
    X = X if name == "Longley" else X ** np.arange(1, certified["degree"] + 1)
    model = LinearRegression().fit(X, table["y"])
    found = np.append(model.intercept_, model.coef_)
    np.testing.assert_allclose(
        found, certified["coefficients"], rtol=1e-7 if name == "Filip" else 1e-9
    )
