import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.base import clone

from clearlearn import InputError, LinearRegression, LogisticRegression, cross_validate, load, save


def test_the_tables_equal_rs(from_r):
    r, X, y = from_r
    summary = (
        (LinearRegression if r["model"] == "lm" else LogisticRegression)(0).fit(X, y).summary()
    )
    assert [term.replace("=", "") for term in summary.terms] == r["terms"]
    names = [
        "coefficients",
        "std_errors",
        "statistics",
        "p_values",
        "log_likelihood",
        "aic",
        "df_residual",
    ]
    names += (
        ["sigma", "r_squared", "adj_r_squared", "f_statistic"]
        if r["model"] == "lm"
        else ["deviance", "null_deviance"]
    )
    for name in names:
        np.testing.assert_allclose(
            getattr(summary, name), r[name], rtol=1e-7, atol=1e-300, err_msg=name
        )


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("name", ["Filip", "Longley", "Norris", "Pontius", "Wampler1"])
def test_nists_certified_values(data, name, form):
    certified = json.loads((data / "nist" / "certified.json").read_text())[name]
    table = pd.read_csv(data / "nist" / f"{name}.csv", dtype=str).map(float)
    X = table.drop(columns="y").to_numpy()
    X = X if name == "Longley" else X ** np.arange(1, certified["degree"] + 1)
    summary, digits = (
        LinearRegression().fit(form(X), table["y"]).summary(),
        1e-7 if name == "Filip" else 1e-9,
    )
    for key in ("coefficients", "std_errors"):
        expected = np.array(certified[key])
        assert (
            np.abs(getattr(summary, key) - expected)
            <= digits * np.where(expected, np.abs(expected), 1)
        ).all()


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_errors_and_intervals_follow_the_formulas(problem, weighted):
    X, y = problem(60, 3, [], 0)
    w = np.random.default_rng(1).uniform(0.5, 2, 60) if weighted else np.ones(60)
    w, Z = w / w.mean(), with_ones(X)
    inverse = np.linalg.inv(Z.T * w @ Z)
    e, h = y - Z @ inverse @ (Z.T * w) @ y, np.einsum("ij,jk,ik->i", Z, inverse, Z)
    variance, t = w @ e**2 / 56, stats.t.ppf(0.95, 56)
    model = LinearRegression().fit(X, y, w)
    summary = model.summary(level=0.9)
    np.testing.assert_allclose(
        np.diff(summary.intervals)[:, 0], 2 * t * np.sqrt(variance * inverse.diagonal())
    )
    assert summary.log_likelihood == pytest.approx(
        stats.norm.logpdf(e, 0, np.sqrt(w @ e**2 / 60 / w)).sum()
    )
    for for_mean in (False, True):
        half = t * np.sqrt(variance * (h + (not for_mean)))
        np.testing.assert_allclose(
            model.predict_interval(X, 0.9, for_mean=for_mean), np.c_[y - e - half, y - e + half]
        )
    pulls = Z @ inverse * (w * e / (1 - w * h))[:, None]
    robust = LinearRegression(robust_errors=True).fit(X, y, w).summary()
    np.testing.assert_allclose(robust.std_errors, np.linalg.norm(pulls, axis=0))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("robust", [False, True])
def test_logistic_errors_follow_the_formulas(problem, n_classes, robust):
    X, y = problem(300, 2, [], n_classes)
    summary, Z = LogisticRegression(0, robust_errors=robust).fit(X, y).summary(), with_ones(X)
    p = softmax(np.c_[np.zeros(300), Z @ np.atleast_2d(summary.coefficients).T], axis=1)[:, 1:]
    inverse = np.linalg.inv(
        sum(np.kron(np.diag(q) - np.outer(q, q), np.outer(z, z)) for q, z in zip(p, Z, strict=True))
    )
    pulls = (
        np.array([np.kron(r, z) for r, z in zip(p - np.eye(n_classes)[y, 1:], Z, strict=True)])
        @ inverse
    )
    np.testing.assert_allclose(pulls.sum(axis=0), 0, atol=1e-7)
    expected = np.linalg.norm(pulls, axis=0) if robust else np.sqrt(inverse.diagonal())
    np.testing.assert_allclose(summary.std_errors.ravel(), expected, rtol=1e-7)
    np.testing.assert_allclose(summary.odds_ratios, np.exp(summary.coefficients))
    assert f"Log odds of {n_classes - 1} against 0" in str(summary)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_whole_weights_are_repeated_rows_and_survive_saving(problem, kind, robust, tmp_path):
    X, y = problem(100, 2, [3], 2)
    repeats = np.arange(100) % 3
    rows, model = np.repeat(np.arange(100), repeats), kind(0, robust_errors=robust)
    save(model.fit(X, y, repeats), tmp_path / "m.clm")
    assert str(load(tmp_path / "m.clm").summary()) == str(
        model.fit(X.iloc[rows], y[rows]).summary()
    )
    assert model.summary().references == {"c0": "0"}


@pytest.mark.parametrize(
    "model", [LinearRegression(1), LogisticRegression(), LinearRegression(1, l1_ratio=1)]
)
def test_a_penalised_fit_shows_no_p_values_and_says_why(problem, model):
    X, y = problem(100, 2, [], 2)
    summary = model.fit(X, y).summary()
    assert summary.p_values is summary.std_errors is summary.aic is None
    assert "penalty=0" in str(summary)
    np.testing.assert_array_equal(summary.coefficients, np.append(model.intercept_, model.coef_))
    if hasattr(model, "predict_proba"):
        assert summary.log_likelihood == pytest.approx(
            np.log(model.predict_proba(X)[np.arange(100), y]).sum()
        )
    else:
        assert summary.r_squared == pytest.approx(model.score(X, y))


@pytest.mark.parametrize(
    "model", [LinearRegression(), LogisticRegression(0), LogisticRegression(firth=True)]
)
def test_collinear_columns_are_named_and_the_rest_are_unharmed(problem, model):
    X, y = problem(100, 3, [], 2)
    plain = clone(model).fit(X, y).summary()
    summary = model.fit(X.assign(total=X["x0"] + X["x1"], same=4.0), y).summary()
    assert summary.collinear == ["x0", "x1", "total", "same"]
    assert np.isnan(summary.p_values).sum() == 4
    np.testing.assert_allclose(summary.std_errors[[0, 3]], plain.std_errors[[0, 3]], rtol=1e-6)
    assert summary.aic == pytest.approx(plain.aic)


def test_firths_estimate_is_finite_under_separation():
    model = LogisticRegression(0, firth=True).fit(
        [[0], [0], [0], [0], [1], [1], [1]], [0, 1, 0, 1, 1, 1, 1]
    )
    assert model.coef_[0, 0] == pytest.approx(np.log(7), rel=1e-7)

    X = np.random.default_rng(0).normal(size=(30, 2))
    y, Z = X[:, 0] > 0, with_ones(X)

    def objective(theta):
        p = expit(Z @ theta)
        return (
            -np.log(np.where(y, p, 1 - p)).sum() - np.linalg.slogdet(Z.T * p * (1 - p) @ Z)[1] / 2
        )

    expected = minimize(objective, np.zeros(3), method="Nelder-Mead", tol=1e-12).x
    np.testing.assert_allclose(model.fit(X, y).summary().coefficients, expected, atol=1e-5)


def test_intervals_are_refused_where_they_would_mislead():
    with pytest.raises(InputError, match="penalty=0"):
        LinearRegression(1).fit([[1], [2], [4]], [1, 2, 3]).predict_interval([[1]])


@pytest.mark.filterwarnings("ignore::clearlearn.DataWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"penalty": 7}, {"penalty": 7, "standardize": False}, {"fit_intercept": False}],
    ids=str,
)
@pytest.mark.parametrize("shape", ["plain", "levels", "gaps", "wide", "outlier"])
def test_leave_one_out_equals_refitting(problem, shape, options):
    X, y = problem(
        40,
        60 if shape == "wide" else 3,
        [15] * (shape == "levels"),
        0,
        gaps=0.05 * (shape == "gaps"),
    )
    X.iloc[0, 0] *= 1e4 if shape == "outlier" else 1
    model = LinearRegression(**options)
    refitted = [
        clone(model).fit(X.drop(index=i), np.delete(y, i)).predict(X[i : i + 1])[0]
        for i in range(40)
    ]
    np.testing.assert_allclose(
        cross_validate(model, X, y, cv="loo").predictions, refitted, rtol=1e-7
    )


@pytest.mark.parametrize("penalty", [0, 30])
def test_leave_one_out_needs_no_refit(problem, penalty, monkeypatch):
    monkeypatch.setattr(LinearRegression, "fit", None)
    X, y = problem(5000, 5, [4], 0)
    assert 0.1 < cross_validate(LinearRegression(penalty), X, y, cv="loo").score < 0.9


def test_leave_one_out_tunes_a_table_with_more_columns_than_rows(problem):
    X, y = problem(25, 60, [], 0)
    path = LinearRegression("cv", cv="loo", standardize=False).fit(X, y).penalty_path_
    refit = LinearRegression(path.penalties[0], standardize=False)
    misses = cross_validate(refit, X, y, cv=25).predictions - y
    assert path.losses[0] == pytest.approx(np.mean(misses**2) / 2)


def test_the_penalty_can_be_chosen_by_leave_one_out(problem):
    X, y = problem(50, 20, [], 0)
    path = LinearRegression("cv", cv="loo", standardize=False).fit(X, y).penalty_path_
    for penalty, loss in zip(path.penalties, path.losses, strict=True):
        result = cross_validate(
            LinearRegression(penalty, standardize=False), X, y, cv="loo", metric="rmse"
        )
        assert loss == pytest.approx(result.score**2 / 2)


def test_a_levels_only_row_keeps_its_noise_in_robust_errors():
    random = np.random.default_rng(0)
    X, y = np.eye(400)[:, :1], random.normal(size=400)
    classic, robust = (LinearRegression(robust_errors=r).fit(X, y).summary() for r in (False, True))
    assert robust.std_errors[1] == pytest.approx(classic.std_errors[1], rel=1e-3)
