import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import OneHotEncoder

from clearlearn import InputError, Perceptron
from clearlearn.svm import perceptron
from clearlearn.svm.overlap import overlap
from clearlearn.svm.points import Points

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def separable(n_rows, n_classes=2):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3))
    return X, (X @ random.normal(size=(3, n_classes))).argmax(axis=1)


def textbook(X, y, passes):
    """The last planes, their mean after each row, and the mistakes."""
    planes, every, mistakes = np.zeros((y.max() + 1, X.shape[1] + 1)), [], 0
    for row, own in list(zip(np.column_stack([X, np.ones(len(X))]), y, strict=True)) * passes:
        scores = planes @ row
        rival = np.where(np.arange(len(planes)) == own, -np.inf, scores).argmax()
        if scores[own] <= scores[rival]:
            planes[own] += row
            planes[rival] -= row
            mistakes += 1
        every.append(planes.copy())
    kept = slice(len(planes) == 2, None)
    return planes[kept], np.mean(every, axis=0)[kept], mistakes


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_takes_the_textbooks_steps_at_once_or_online(average, n_classes):
    X, y = separable(90)[0], np.arange(90) % n_classes
    last, mean, mistakes = textbook(X, y, 3)
    whole = Perceptron(average=average, max_iter=3, shuffle=False, standardize=False).fit(X, y)
    online = Perceptron(average=average, standardize=False)
    for rows in np.array_split(np.arange(90), 40) * 3:
        online.partial_fit(X[rows], y[rows], classes=range(n_classes))
    for model in (whole, online):
        planes = np.column_stack([model.coef_, model.intercept_])
        np.testing.assert_allclose(planes, mean if average else last, atol=1e-9)
        assert model.mistakes_ == mistakes
    assert not whole.converged_


SEPARABLE = {
    "last of six": lambda: (np.arange(1.0, 7)[:, None], np.arange(6) == 5),
    "last of 2,000, offset": lambda: (1.8e9 + np.arange(2000)[:, None], np.arange(2000) == 1999),
    "no gap": lambda: separable(3000),
    "five classes": lambda: separable(500, 5),
    "breast cancer": lambda: load_breast_cancer(return_X_y=True),
    "digits": lambda: load_digits(return_X_y=True),
}


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("name", SEPARABLE)
def test_separable_rows_end_with_no_mistakes(name, average):
    X, y = SEPARABLE[name]()
    model = Perceptron(average=average).fit(X, y)
    assert model.converged_ and model.margin_ > 0 and model.score(X, y) == 1
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], y)


def test_the_margin_is_the_distance_to_the_nearest_row():
    X, y = separable(100)
    model = Perceptron(standardize=False).fit(X, y)
    nearest = np.abs(model.decision_function(X)).min() / np.linalg.norm(model.coef_)
    assert model.margin_ == pytest.approx(nearest)


@pytest.mark.parametrize(
    "rows", [([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]), load_iris(return_X_y=True)]
)
def test_overlap_is_proved_in_a_few_passes(rows):
    model = Perceptron().fit(*rows)
    assert not model.converged_ and model.margin_ <= 0 and model.n_iter_ <= 20
    assert "did not separate" in str(model.explain())


@pytest.mark.parametrize("form", ["wide", "levels", "words"])
def test_overlap_is_proved_early_among_many_coordinates(form):
    random = np.random.default_rng(0)
    codes = random.zipf(1.3, (3000, 3)) % 2000
    if form == "wide":
        X = random.normal(size=(3000, 200))
        y = X[:, 0] > 0
    else:
        X, y = pd.DataFrame(codes.astype(str)), codes[:, 0] % 2 > 0
        X = OneHotEncoder().fit_transform(X) if form == "words" else X
    model = Perceptron().fit(X, y ^ (random.random(3000) < 0.05))
    assert not model.converged_ and model.n_iter_ <= 10 and model.score(X, y) > 0.9


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_proof_of_overlap_agrees_with_a_linear_programme(intercept, sparse):
    random, found, truth = np.random.default_rng(0), [], []
    for _ in range(40):
        X, signs = random.normal(size=(12, 5)) * np.logspace(-4, 4, 5), random.choice([-1, 1], 12)
        X[:, 2:] *= random.random((12, 3)) < (0.3 if sparse else 1)
        points = Points(X[:, :2].copy(), csr_array(X[:, 2:])) if sparse else Points(X)
        signed = (np.c_[X, np.ones(12)] if intercept else X) * signs[:, None]
        truth.append(not linprog(0 * signed[0], -signed, -np.ones(12), bounds=(None, None)).success)
        found.append(overlap(points, signs * 1.0, intercept))
    assert not np.greater(found, truth).any() and sum(found) >= 0.8 * sum(truth) > 0


def test_sparse_rows_take_the_same_steps():
    X = np.random.default_rng(0).poisson(0.05, (200, 50)) * 1.0
    y = X[:, :10].sum(axis=1).clip(max=2)
    expected = Perceptron(standardize=False).fit(X, y).decision_function(X)
    model = Perceptron().fit(csr_array(X), y)
    np.testing.assert_allclose(model.decision_function(csr_array(X)), expected)
    assert model.explain(csr_array(X))[0].prediction == model.predict(X)[0]


@pytest.mark.parametrize(("mean", "spread"), [(2020, 5), (1.7e9, 1e6), (0, 1e6)])
def test_a_large_column_in_a_sparse_matrix_is_standardized(mean, spread):
    random = np.random.default_rng(0)
    X, z = 1.0 * (random.random((200, 40)) < 0.05), random.normal(size=200)
    X[:, 0], y = mean + spread * z, z + X[:, 1] > 0
    rows = csr_array(X)
    model = Perceptron().fit(rows, y)
    assert model.converged_
    assert model.score(rows, y) == model.score(X, y) == 1
    assert model.partial_fit(rows, y).converged_
    assert model.model_.space.keeps_sparse(rows)


def test_it_warns_at_the_limit_of_work(monkeypatch):
    monkeypatch.setattr(perceptron, "MOST_WORK", 1e5)
    with pytest.warns(ConvergenceWarning, match="too narrow"):
        assert not Perceptron().fit(*separable(3000)).converged_


def test_a_stream_of_single_unscaled_rows_is_learnt():
    X, y = separable(600)
    X, model = X * [1e4, 1, 1e-4] + 1e3, Perceptron(average=True)
    for row in range(600):
        model.partial_fit(X[row : row + 1], y[row : row + 1], classes=[0, 1])
    assert model.score(X, y) > 0.95
    with pytest.raises(InputError, match="unlike the first batch"):
        model.partial_fit(X[:1], [7])


def test_weights_tip_a_contested_row():
    X, y = [[0], [1], [1], [2]], [0, 0, 1, 1]
    for favoured in (0, 1):
        model = Perceptron(average=True, max_iter=50, class_weight={favoured: 5}).fit(X, y)
        assert model.predict([[1]]) == favoured
