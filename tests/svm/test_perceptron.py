import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning

from clearlearn import InputError, Perceptron
from clearlearn.svm import perceptron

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
