import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from clearlearn import (
    SVC,
    AdditiveClassifier,
    GaussianMixture,
    InputError,
    KMeans,
    LinearRegression,
    LogisticRegression,
    NaiveBayes,
)

N = 12_000


def table():
    """The last rows bring a new level, the first gaps, and a new word."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({
        "far": 1e6 + random.normal(size=N),
        "gappy": np.append(random.normal(size=N - 150), [np.nan] * 150),
        "shop": [*random.choice(["north", "south", "west"], N - 40), *["east"] * 40],
        "member": random.random(N) < 0.3,
    })  # fmt: skip
    score = X["far"] - 1e6 + X["gappy"].fillna(1) / 2 + (X["shop"] == "north")
    return X, (score + 2 * random.logistic(size=N)).rename("score")


def answers(model, y, n_classes=2):
    return pd.Series(np.digitize(y, [0, 2][: n_classes - 1])) if is_classifier(model) else y


LINEAR = [
    (LinearRegression(), 0),
    (LinearRegression(3, fit_intercept=False), 0),
    (LinearRegression(robust_errors=True), 0),
    (LogisticRegression(), 2),
    (LogisticRegression(0), 2),
    (LogisticRegression(0, class_weight="balanced"), 2),
    (LogisticRegression(0), 3),
]


@pytest.mark.parametrize(("model", "n_classes"), LINEAR, ids=repr)
def test_a_dask_frame_gives_the_same_coefficients_and_summary(model, n_classes):
    X, y = table()
    y = answers(model, y, n_classes)
    expected = clone(model).fit(X, y)
    fitted = clone(model).fit(dd.from_pandas(X, 5), dd.from_pandas(y, 3))
    assert fitted.terms_ == expected.terms_
    np.testing.assert_allclose(fitted.coef_, expected.coef_, rtol=0, atol=1e-6)
    ours, theirs = fitted.summary(), expected.summary()
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, rel=1e-9)
    if not model.penalty:
        np.testing.assert_allclose(ours.std_errors, theirs.std_errors, rtol=1e-6)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(0)], ids=repr)
def test_collinear_columns_are_named_as_in_memory(model):
    X, y = table()
    X, y = X.assign(twice=2 * X["far"]), answers(model, y)
    expected, fitted = clone(model).fit(X, y), clone(model).fit(dd.from_pandas(X, 4), y)
    assert fitted.model_.evidence.collinear.tolist() == expected.model_.evidence.collinear.tolist()
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-6)


def test_separation_outside_the_sample_is_found():
    X, y = table()
    with pytest.raises(InputError, match="separated by 'shop'"):
        LogisticRegression(0).fit(dd.from_pandas(X, 4), (y > 0) | (X["shop"] == "east"))


@pytest.mark.parametrize(
    "model", [LinearRegression(1), LogisticRegression(), NaiveBayes()], ids=repr
)
def test_on_a_cluster_with_words_and_weights(model, client):
    X, y = table()
    words = np.random.default_rng(1).integers(0, 40, (N, 7)) + 5 * (y > 0).to_numpy()[:, None]
    X["note"] = [" ".join(f"w{code}" for code in row) for row in words[:-1]] + ["last word"]
    y, weights = answers(model, y), np.random.default_rng(2).integers(0, 3, N)
    expected = clone(model).fit(X, y, weights)
    fitted = clone(model).fit(dd.from_pandas(X, 4), y, da.from_array(weights, 5000))
    method = "predict_proba" if is_classifier(model) else "predict"
    lazy = getattr(fitted, method)(dd.from_pandas(X, 3))
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), getattr(expected, method)(X), atol=1e-6)


def test_predictions_wait_until_they_are_asked_for():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y, read = np.where(X[:, 0] > X[:, 1], "yes", "no"), []
    model = NaiveBayes().fit(da.from_array(X, (700, 2)), da.from_array(y, 900))
    watched = da.from_array(X, 1000).map_blocks(lambda block: read.append(1) or block, meta=X[:0])
    lazy = model.predict(watched)
    assert lazy.shape == (5000,)
    assert not read
    np.testing.assert_array_equal(lazy.compute(), NaiveBayes().fit(X, y).predict(X))


def test_what_cannot_stream_is_refused_by_name():
    X, y = da.ones((10, 2)), np.arange(10) % 2
    with pytest.raises(InputError, match="SVC needs all its rows in memory"):
        SVC().fit(X, y)
    with pytest.raises(InputError, match="L1 penalty"):
        LogisticRegression(l1_ratio=1).fit(X, y)
    with pytest.raises(InputError, match="X has 10 rows, but y has 9"):
        NaiveBayes().fit(X, y[:9])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_additive_scores_are_lazy_rows(n_classes):
    X, y = (part[:600] for part in table())
    model = AdditiveClassifier(0)
    model.fit(X, answers(model, y, n_classes))
    lazy = model.decision_function(dd.from_pandas(X, npartitions=3))
    np.testing.assert_allclose(lazy.compute(), model.decision_function(X))


@pytest.mark.parametrize("model", [LinearRegression(), NaiveBayes(), KMeans(2), GaussianMixture(2)])
def test_a_dask_frame_is_scored(model):
    X, y = (part[:600] for part in table())
    y = answers(model, y)
    lazy = [dd.from_pandas(part, npartitions=3) for part in (X, y)]
    assert model.fit(X, y).score(*lazy) == pytest.approx(model.score(X, y))
    if hasattr(model, "bic"):
        assert model.bic(lazy[0]) == pytest.approx(model.bic(X))
