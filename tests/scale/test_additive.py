import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, mean_squared_error

from clearlearn import AdditiveClassifier, AdditiveRegressor

N = 40_000


def rows(n_classes, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(N, 4))
    score = np.sin(3 * X[:, 0]) + (X[:, 1] > 0.4) + X[:, 2] * X[:, 3] + random.logistic(size=N) / 2
    X[random.random(N) < 0.05, 1] = np.nan
    return X, np.digitize(score, [0, 1][: n_classes - 1]) if n_classes else 1e6 + 50 * score


def loss(model, X, y):
    if is_classifier(model):
        return log_loss(y, model.predict_proba(X))
    return mean_squared_error(y, model.predict(X))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_all_rows_improve_on_the_sample(n_classes):
    model = AdditiveClassifier() if n_classes else AdditiveRegressor()
    (X, y), new = rows(n_classes, 0), rows(n_classes, 1)
    streamed = clone(model).fit(da.from_array(X, (10_000, 4)), y)
    sampled, held = (loss(clone(model).fit(X[:n], y[:n]), *new) for n in (2000, N))
    assert sampled - loss(streamed, *new) > (sampled - held) / 3
    for term in streamed.model_.terms:
        centre = term.parts(X).mean(axis=1)
        np.testing.assert_allclose(centre, 0, atol=1e-6)


def test_a_monotone_curve_stays_monotone():
    X, y = rows(0, 0)
    model = AdditiveRegressor(monotonic_cst=[1, 0, 0, 0]).fit(da.from_array(X, (10_000, 4)), y)
    line = np.column_stack([np.linspace(-3, 3, 200), np.zeros((200, 3))])
    assert (np.diff(model.predict(line)) >= -1e-9).all()
