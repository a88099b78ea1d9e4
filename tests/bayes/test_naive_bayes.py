import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from clearlearn import InputError, NaiveBayes, load, save


def mixed(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(0, 3, n_rows)
    words = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"])
    X = pl.DataFrame({
        "size": pl.Series(random.normal(y)).set(pl.Series(random.random(n_rows) < 0.1), None),
        "colour": [["red", "green", "blue", None][(k + random.integers(2)) % 4] for k in y],
        "member": random.random(n_rows) < 0.2 + 0.2 * y,
        "note": [" ".join(words[random.integers(k, k + 6, 8)]) for k in y],
    })  # fmt: skip
    return X, y


def test_play_tennis_by_hand():
    """Mitchell's worked example: 0.0206 against 0.0053 for a sunny, cool, humid, windy day."""
    X = pl.DataFrame({
        "outlook": list("SSORRROSSRSOOR"), "heat": list("HHHMCCCMCMMMHM"),
        "humidity": list("HHHHNNNHNNNHNH"), "wind": list("WSWWWSSWWWSSWS"),
    })  # fmt: skip
    model = NaiveBayes(alpha=0).fit(X, list("NNYYYNYNYYYYYN"))
    day = pl.DataFrame({"outlook": ["S"], "heat": ["C"], "humidity": ["H"], "wind": ["S"]})
    no, yes = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * (3 / 9) ** 3
    assert model.predict_proba(day)[0, 0] == pytest.approx(no / (no + yes))
    assert round(no / (no + yes), 3) == 0.795


def test_numbers_equal_gaussian_naive_bayes():
    X, y = load_wine(return_X_y=True)
    ours, theirs = (kind(var_smoothing=0).fit(X, y) for kind in (NaiveBayes, GaussianNB))
    np.testing.assert_allclose(ours.theta_, theirs.theta_)
    np.testing.assert_allclose(ours.var_, theirs.var_)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)


def test_counts_and_two_valued_numbers_equal_their_textbook_models():
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 200)
    counts = random.poisson(0.5 + 0.5 * random.random((3, 20))[y]).astype(float)
    expected = MultinomialNB(alpha=0.5).fit(counts, y).predict_proba(counts)
    for model, X in (
        (NaiveBayes(0.5), csr_array(counts)),
        (NaiveBayes(0.5, numbers="counts"), counts),
    ):
        np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected)
    coded = 7 + 3 * np.sign(counts)
    expected = BernoulliNB().fit(counts, y).predict_proba(counts)
    np.testing.assert_allclose(NaiveBayes().fit(coded, y).predict_proba(coded), expected)
    with pytest.raises(InputError, match="cannot be counts"):
        NaiveBayes().fit(csr_array(-counts), y)


def test_units_and_offsets_do_not_matter():
    X, y = load_wine(return_X_y=True)
    moved = X * 10.0 ** np.arange(-6, 7)
    moved[:, 6] += 1e7
    expected = NaiveBayes().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(NaiveBayes().fit(moved, y).predict_proba(moved), expected, atol=1e-7)


def test_classes_that_lie_far_apart_lose_no_digits():
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = (random.normal(size=300) + np.array([0, 1, 1e8])[y])[:, None]
    ours, theirs = (kind(var_smoothing=0).fit(X, y) for kind in (NaiveBayes, GaussianNB))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_two_values_far_from_zero_are_still_bernoulli():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, (200, 12)), random.integers(0, 2, 200)
    expected, far = BernoulliNB().fit(X, y).predict_proba(X), X + 1.8e9
    np.testing.assert_allclose(NaiveBayes().fit(far, y).predict_proba(far), expected, atol=1e-5)


def test_a_missing_value_is_as_if_the_column_were_not_there():
    X, y = mixed()
    model = NaiveBayes().fit(X, y)
    for name in X.columns:
        gaps = X.with_columns(pl.lit(None, X[name].dtype).alias(name))
        expected = NaiveBayes().fit(X.drop(name), y).predict_proba(X.drop(name))
        np.testing.assert_allclose(model.predict_proba(gaps), expected)


def test_a_class_of_one_value_does_not_become_a_spike():
    model = NaiveBayes().fit([[0.0], [0.0], [0.0], [5.0], [6.0], [7.0]], list("aaabbb"))
    assert model.predict([[0.1], [5.5]]).tolist() == ["a", "b"]
    assert np.isfinite(model.predict_proba([[1e200]])).all()


def test_batches_with_new_levels_and_words_equal_one_fit():
    X, y = mixed()
    order = np.argsort(y, stable=True)
    X, y = X[order], y[order]
    model = NaiveBayes()
    for start in range(0, len(y), 60):
        model.partial_fit(X[start : start + 60], y[start : start + 60], classes=[0, 1, 2])
    np.testing.assert_allclose(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_rows_parts_name_its_words_and_give_its_probabilities(n_classes, tmp_path):
    X, y = mixed()
    save(NaiveBayes("cv", calibrate=True).fit(X, y % n_classes), tmp_path / "m.clm")
    model = load(tmp_path / "m.clm")
    for row, p in zip(model.explain(X[:20]), model.predict_proba(X[:20]), strict=True):
        score = row.base + row.parts.sum(axis=1)
        np.testing.assert_allclose(softmax(np.append([0] * (n_classes == 2), score)), p)
    assert f'"{X["note"][0][:3]}" in note' in str(model.explain(X[:1]))
    assert '"ant" in note' in str(model.explain())


def test_calibration_undoes_repeated_columns():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 4000)
    x = random.normal(y)[:, None]
    once = log_loss(y, NaiveBayes().fit(x, y).predict_proba(x))
    tempered = NaiveBayes(calibrate=True).fit(x.repeat(10, axis=1), y)
    assert tempered.model_.sharpness == pytest.approx(0.1, rel=0.1)
    assert log_loss(y, tempered.predict_proba(x.repeat(10, axis=1))) < once + 0.002


def test_a_fit_to_a_large_sample_is_the_same_model():
    X, y = mixed()
    model = NaiveBayes(random_state=1).fit(X, y)
    rows, classes = model.sample(20_000)
    assert rows.schema == X.schema
    again = NaiveBayes().fit(rows, classes)
    np.testing.assert_allclose(again.model_.tally.moments.mean, model.theta_, atol=0.05)
    np.testing.assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=0.1)
