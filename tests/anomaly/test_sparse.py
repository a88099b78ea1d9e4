import numpy as np
import pytest
from scipy.sparse import csr_array

from clearlearn import AnomalyDetector, InputError, load, save


def documents(n, width, seed=0):
    """Word counts by Zipf's law, so that most words are in few rows or none."""
    chances = 1 / np.arange(1, width + 1)
    return np.random.default_rng(seed).multinomial(12, chances / chances.sum(), n).astype(float)


@pytest.mark.parametrize("width", [20, 300])
def test_a_sparse_matrix_and_its_dense_copy_give_the_same_scores(width, tmp_path):
    X = documents(400, width)
    X[:, 5] = np.random.default_rng(0).normal(2000, 3, 400)
    X[:, 6] *= -1
    X[0], X[1, 7] = 0, 1e120
    model = AnomalyDetector(contamination=0.1).fit(csr_array(X))
    assert model.model_.usual.takes_sparse == (width == 300)
    wanted = AnomalyDetector().fit(X).score_samples(X)
    np.testing.assert_allclose(model.score_samples(csr_array(X)), wanted, rtol=1e-7)
    save(model, tmp_path / "model.clm")
    verdicts = load(tmp_path / "model.clm").explain(csr_array(X[:3]))
    np.testing.assert_allclose([why.score for why in verdicts], -wanted[:3], rtol=1e-7)


def test_rare_and_unseen_words_are_ordinary_but_a_wild_count_is_named():
    model = AnomalyDetector().fit(csr_array(documents(600, 3000)))
    new = documents(300, 3000, seed=1)
    new[7, 2500] = 30
    assert np.flatnonzero(model.predict(csr_array(new)) < 0).tolist() == [7]
    assert model.explain(csr_array(new[7:8]))[0].reason.startswith("x2500 is 30, expected 0")


@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal"])
def test_clean_amounts_are_left_alone(law):
    random = np.random.default_rng(0)
    X = csr_array(random.random((1000, 2000)) < 0.008, dtype=float)
    X.data = getattr(random, law)(size=X.nnz)
    assert np.count_nonzero(AnomalyDetector().fit_predict(X) < 0) <= 1


def beside_flags(width):
    """Two correlated numbers, then flags that are set in 1% of the rows."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(1000, 1)) + 0.1 * random.normal(size=(1000, 2))
    return np.c_[numbers, random.random((1000, width)) < 0.01]


@pytest.mark.parametrize(("width", "cells"), [(110, [1.5, -1.5]), (300, [10, 0])])
def test_flags_do_not_drown_a_fault_in_the_numbers_beside_them(width, cells):
    X = beside_flags(width)
    X[7, :2] = cells
    model = AnomalyDetector().fit(csr_array(X))
    assert np.flatnonzero(model.predict(X) < 0).tolist() == [7]
    assert {part.column for part in model.explain(X[7:8])[0].causes} <= {"x0", "x1"}


def test_wild_entries_that_are_all_their_column_holds_do_not_hide_each_other():
    X = beside_flags(300)
    X[:, 9] = 100 * (np.arange(1000) < 6)
    assert np.flatnonzero(AnomalyDetector().fit_predict(X) < 0).tolist() == list(range(6))


@pytest.mark.parametrize("width", [110, 300])
def test_a_constant_beside_rare_flags_must_not_change(width):
    X = np.c_[np.full(1000, 5), np.random.default_rng(0).random((1000, width)) < 0.004].astype(
        float
    )
    X[7, 0] = 4
    assert np.flatnonzero(AnomalyDetector().fit_predict(X) < 0).tolist() == [7]


def test_an_entry_in_an_empty_column_is_strange_if_no_other_is_nearly_empty():
    X = np.c_[np.zeros(1000), np.random.default_rng(0).random((1000, 300)) < 0.03]
    model = AnomalyDetector().fit(csr_array(X))
    X[7, 0] = 1
    assert np.flatnonzero(model.predict(csr_array(X)) < 0).tolist() == [7]


def test_gaps_in_new_rows_are_not_strange():
    X = beside_flags(300)
    model = AnomalyDetector().fit(X)
    X[0], X[1, :200] = np.nan, np.nan
    assert (model.predict(X[:2]) > 0).all()


def test_columns_of_few_entries_may_differ_in_unit():
    random = np.random.default_rng(0)
    X = random.uniform(1, 2, (1000, 300)) * (random.random((1000, 300)) < 0.005)
    assert (AnomalyDetector().fit_predict(X * 10.0 ** random.integers(-2, 5, 300)) > 0).all()


def test_a_few_rare_words_outrank_more_common_ones():
    model, new = AnomalyDetector().fit(csr_array(documents(600, 300))), np.zeros((2, 300))
    new[0, 290:296], new[1, 5:17] = 1, 1
    rare, common = -model.score_samples(new)
    assert rare > common


def test_whole_weights_equal_repeated_rows():
    X, weights = csr_array(documents(200, 300)), np.arange(200) % 3
    weighted = AnomalyDetector().fit(X, sample_weight=weights)
    repeated = AnomalyDetector().fit(X[np.arange(200).repeat(weights)])
    np.testing.assert_array_equal(weighted.score_samples(X), repeated.score_samples(X))


@pytest.mark.parametrize("n", [1, 50])
def test_empty_rows_are_not_flagged(n):
    assert (AnomalyDetector().fit_predict(csr_array((n, 250))) > 0).all()


@pytest.mark.parametrize(("value", "message"), [(np.inf, "Column 1 of"), (1e300, "'x1' holds")])
def test_unusable_numbers_are_refused(value, message):
    with pytest.raises(InputError, match=message):
        AnomalyDetector().fit(csr_array(([value], ([0], [1])), (20, 250)))
