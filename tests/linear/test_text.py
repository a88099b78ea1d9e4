import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import clearlearn
from clearlearn import LinearRegression, LogisticRegression


def reviews(n_words, n_rows=200):
    random = np.random.default_rng(0)
    codes = random.integers(0, n_words, (n_rows, 9))
    shop = random.choice(["north", "south"], n_rows)
    X = pl.DataFrame({
        "review": [" ".join(f"W{code}" for code in row) + "!" for row in codes],
        "price": random.normal(size=n_rows),
        "shop": shop,
    })  # fmt: skip
    return X, (codes % 2).sum(axis=1) + X["price"].to_numpy() + (shop == "north")


@pytest.mark.parametrize("n_words", [30, 2000])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_text_equals_its_word_counts(kind, l1_ratio, n_words, tmp_path):
    X, y = reviews(n_words)
    y = y > 5 if kind is LogisticRegression else y
    counts = CountVectorizer().fit_transform(X["review"]).toarray()
    by_hand = np.column_stack([counts, X["price"], X["shop"] == "north", X["shop"] == "south"])
    options = {"penalty": 1, "l1_ratio": l1_ratio, "standardize": False, "tol": 1e-10}
    clearlearn.save(kind(**options).fit(X, y), tmp_path / "m.clm")
    model, expected = clearlearn.load(tmp_path / "m.clm"), kind(**options).fit(by_hand, y)
    scores = expected.model_.scores(by_hand)[0]
    np.testing.assert_allclose([row.score[0] for row in model.explain(X)], scores, atol=1e-5)
    np.testing.assert_array_almost_equal(model.predict(X), expected.predict(by_hand), 5)
    assert f'"{X["review"][0].split()[0].lower()}" in review' in model.terms_


def test_words_of_held_out_rows_change_nothing():
    X, y = reviews(2000)
    train, test = np.arange(150), np.arange(150, 200)
    for model, answers in ((LinearRegression(1), y), (clearlearn.NaiveBayes(), y > 5)):
        held_out = clearlearn.cross_validate(model, X, answers, cv=[(train, test)])
        model.fit(X[train], answers[train])
        if held_out.probabilities is None:
            np.testing.assert_allclose(held_out.predictions[test], model.predict(X[test]))
        else:
            np.testing.assert_allclose(held_out.probabilities[test], model.predict_proba(X[test]))
