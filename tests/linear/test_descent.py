import re

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.preprocessing import PolynomialFeatures

from clearlearn import InputError, LinearRegression, LogisticRegression
from clearlearn.optimize import DivergenceError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def kind_for(n_classes):
    return LogisticRegression if n_classes else LinearRegression


def textbook_step(theta, Z, y, n_classes, rate, penalty_per_row):
    scores = Z @ theta.T
    errors = (
        softmax(scores, axis=1) - np.eye(3)[y]
        if n_classes == 3
        else (expit(scores) if n_classes else scores) - y[:, None]
    )
    return theta - rate * (
        errors.T @ Z / len(y) + penalty_per_row * theta * (np.arange(Z.shape[1]) > 0)
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_given_rate_takes_the_textbooks_steps(n_classes, solver, convert):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20, 3)) + np.array([0, 2, 0]), np.arange(20) % (n_classes or 7)
    model = kind_for(n_classes)(
        2, solver=solver, learning_rate=0.02, standardize=False, max_iter=5
    ).fit(convert(X), y)
    Z, theta = np.c_[np.ones(20), X], np.zeros((3 if n_classes == 3 else 1, 4))
    for recorded in model.history_.parameters:
        np.testing.assert_allclose(recorded.reshape(theta.shape), theta, atol=1e-13)
        for rows in np.split(np.arange(20), 1 if solver == "gd" else 20):
            theta = textbook_step(theta, Z[rows], y[rows], n_classes, 0.02, 2 / 20)
    assert list(model.history_.steps) == list(range(6))
    streamed = clone(model).set_params(max_iter=1).partial_fit(convert(X), y)
    assert solver == "gd" or np.allclose(streamed.coef_, model.history_.parameters[1][..., 1:])


@pytest.mark.parametrize(("solver", "accuracy"), [("newton", 1e-8), ("gd", 1e-5), ("sgd", 0.02)])
@pytest.mark.parametrize("penalty", [0, 3])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_every_solver_converges_on_unscaled_data(problem, n_classes, penalty, solver, accuracy):
    X, y = problem(400, 4, [3], n_classes)
    X["x0"] += 1e6
    exact = kind_for(n_classes)(penalty, standardize=False).fit(X, y)
    model = clone(exact).set_params(solver=solver).fit(X, y)
    outputs = "predict_proba" if n_classes else "predict"
    np.testing.assert_allclose(
        getattr(model, outputs)(X), getattr(exact, outputs)(X), atol=accuracy
    )
    assert model.converged_
    assert model.history_.cost[-1] == pytest.approx(exact.history_.cost[-1], rel=accuracy / 100)
    assert solver == "sgd" or (np.diff(model.history_.cost) < 1e-12).all()


X, Y = np.array([[1000.0], [1500], [2000], [2500]]), np.array([200.0, 300, 400, 500])


def test_descent_that_starts_at_the_minimum_has_converged():
    assert LinearRegression(solver="gd").fit(np.ones((60, 1)), np.sin(np.arange(60))).converged_


def test_online_descent_does_not_diverge_silently():
    assert LinearRegression(solver="sgd").fit(X, Y).coef_[0] == pytest.approx(0.2, rel=1e-6)
    streamed = LinearRegression()
    for row in list(range(4)) * 50:
        streamed.partial_fit(X[row : row + 1], Y[row : row + 1])
    assert streamed.coef_[0] == pytest.approx(0.2, rel=1e-6)
    assert streamed.n_iter_ == 200


@pytest.mark.parametrize("rate", [1, 0.01, 2e-6])
@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_divergence_is_an_error_that_suggests_a_working_rate(solver, rate):
    model = LinearRegression(solver=solver, learning_rate=rate, standardize=False, max_iter=200)
    with pytest.raises(DivergenceError) as raised:
        model.fit(X, Y)
    suggested = float(re.search(r"Try learning_rate=(\S+),", str(raised.value))[1])
    assert model.set_params(learning_rate=suggested).fit(X, Y).coef_[0] == pytest.approx(
        0.2, rel=1e-4
    )


def test_a_diverging_batch_leaves_the_model_as_it_was():
    model = LinearRegression(learning_rate=1e-7, standardize=False).partial_fit(X, Y)
    before = model.coef_.copy()
    with pytest.raises(DivergenceError):
        model.partial_fit(X * 1000, Y)
    assert model.coef_ == before


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_stream_approaches_the_batch_fit(problem, n_classes):
    X, y = problem(30_000, 3, [3], n_classes, gaps=0.05)
    model, exact = kind_for(n_classes)(1), kind_for(n_classes)(1).fit(X, y)
    for start in range(0, 30_000, 500):
        model.partial_fit(X[start : start + 500], y[start : start + 500])
    outputs = "predict_proba" if n_classes else "predict"
    assert np.std(getattr(model, outputs)(X) - getattr(exact, outputs)(X)) < (
        0.03 if n_classes else 0.12
    )
    np.testing.assert_allclose(model.model_.terms.spread, exact.model_.terms.spread, rtol=0.01)


def test_classes_are_fixed_by_the_first_batch():
    with pytest.raises(InputError, match="classes="):
        LogisticRegression().partial_fit([[1]], ["a"])
    model = (
        LogisticRegression().partial_fit([[1]], ["b"], classes=["b", "a"]).partial_fit([[2]], ["a"])
    )
    assert list(model.classes_) == ["a", "b"]
    with pytest.raises(InputError, match="'c'"):
        model.partial_fit([[3]], ["c"])


def test_the_courses_published_answers(data):
    trucks, houses, exams, chips = (
        np.loadtxt(data / "ng" / f"ex{n}.txt", delimiter=",")
        for n in ("1data1", "1data2", "2data1", "2data2")
    )
    model = LinearRegression(solver="gd", learning_rate=0.01, max_iter=1500, standardize=False).fit(
        trucks[:, :1], trucks[:, 1]
    )
    assert list(model.history_.parameters[-1].round(4)) == [-3.6303, 1.1664]
    assert model.history_.cost[0].round(2) == 32.07
    for solver in ("normal", "gd"):
        model = LinearRegression(solver=solver).fit(houses[:, :2], houses[:, 2])
        assert model.predict([[1650, 3]])[0] == pytest.approx(293081.464335, rel=1e-7)
    for solver in ("newton", "gd"):
        model = LogisticRegression(0, solver=solver).fit(exams[:, :2], exams[:, 2])
        assert list(model.history_.parameters[-1].round(3)) == [-25.161, 0.206, 0.201]
        assert (model.history_.cost[-1].round(3), model.score(exams[:, :2], exams[:, 2])) == (
            0.203,
            0.89,
        )
        assert model.predict_proba([[45, 85]])[0, 1] == pytest.approx(0.775, abs=0.002)
    terms = PolynomialFeatures(6, include_bias=False).fit_transform(chips[:, :2])
    assert (
        round(
            LogisticRegression(1, standardize=False)
            .fit(terms, chips[:, 2])
            .score(terms, chips[:, 2]),
            3,
        )
        == 0.831
    )
