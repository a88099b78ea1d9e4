"""Changes that must not change the answer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

# These measure distances, densities or loudness in the units that they are given.
IN_UNITS = {"SVC", "SVR", "GaussianMixture", "FastICA"}


def test_an_offset_changes_nothing_and_units_only_where_they_should(subject):
    X, y = subject.table()
    scaled = subject.name not in IN_UNITS or getattr(subject.estimator, "standardize", False)
    moved = X.assign(a=X["a"] + 2**20, c=X["c"] * (1024 if scaled else 1))
    assert_allclose(subject.fitted_outputs(moved, y), subject.fitted_outputs(X, y), atol=5e-3)


def test_the_order_of_columns_at_fit_changes_nothing(subject):
    X, y = subject.table()
    found = subject.fitted_outputs(X[X.columns[::-1]], y)
    assert_allclose(found, subject.fitted_outputs(X, y), atol=5e-3)


def test_pandas_polars_and_arrow_agree_in_any_column_order(subject):
    X, y = subject.table()
    expected = subject.fitted_outputs(X, y)

    def categorical(X):
        return X.astype({"colour": "category"} if subject.mixed else {})

    for convert in (pl.from_pandas, pa.Table.from_pandas, categorical):
        model = subject.fit(convert(X), y)
        found = subject.outputs(model, convert(X[X.columns[::-1]]))
        assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
    assert list(model.feature_names_in_) == list(X.columns)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, np.ndarray.tolist, csr_array])
def test_the_form_of_an_array_changes_nothing(default, form):
    X, y = default.numbers(150, 4)
    X = np.rint(X * 2)
    if form is csr_array and default.name == "NaiveBayes":
        pytest.skip("reads a sparse matrix as counts")
    if form is csr_array and not get_tags(default.estimator).input_tags.sparse:
        pytest.skip("takes no sparse input")
    assert_allclose(default.fitted_outputs(form(X), y), default.fitted_outputs(X, y), atol=1e-4)


def test_a_row_is_answered_alone_as_in_its_batch(subject):
    X, y = subject.table()
    model = subject.fit(X, y)
    alone = [subject.outputs(model, pd.DataFrame([row])) for row in X[:20].to_dict("records")]
    assert_allclose(np.concatenate(alone), subject.outputs(model, X)[:20], rtol=1e-12, atol=1e-12)


def test_whole_weights_equal_repeated_rows(subject):
    if subject.inexact_in_weights:
        pytest.skip(f"it {subject.inexact_in_weights}, so its own tests compare objectives")
    if not has_fit_parameter(subject.estimator, "sample_weight"):
        pytest.skip("takes no weights")
    X, y = subject.table()
    options = {"min_samples_leaf": 4} if hasattr(subject.estimator, "min_samples_leaf") else {}
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weights)
    if "cv" in repr(subject.estimator):  # copies of a row must share a fold
        folds = np.arange(len(X)) % 3
        cuts = [[(np.flatnonzero(f != k), np.flatnonzero(f == k)) for k in range(3)]
                for f in (folds[rows], folds)]  # fmt: skip
        repeated = subject.fit(X.iloc[rows], y[rows], cv=cuts[0], **options)
        weighted = subject.fit(X, y, weights, cv=cuts[1], **options)
    else:
        repeated = subject.fit(X.iloc[rows], y[rows], **options)
        weighted = subject.fit(X, y, weights, **options)
    assert_allclose(subject.outputs(weighted, X), subject.outputs(repeated, X), atol=1e-7)


def test_the_number_of_threads_changes_nothing(subject):
    X, y = subject.numbers(4000 if hasattr(subject.estimator, "kernel") else 40_000, 8)
    options = {"max_depth": 2} if hasattr(subject.estimator, "time_limit") else {}
    one, three = (subject.fit(X, y, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    assert_array_equal(subject.outputs(one, X + 0.03), subject.outputs(three, X + 0.03))


def test_constant_and_empty_columns_change_no_prediction(subject):
    X, y = subject.table()
    padded = X.assign(same=0.1, empty=np.nan, word="a") if subject.mixed else X.assign(same=0.1)
    if subject.name == "GaussianMixture":  # a density gains a factor with each column
        found, expected = (subject.fit(rows, y).predict_proba(rows) for rows in (padded, X))
    else:
        found, expected = (subject.fitted_outputs(rows, y) for rows in (padded, X))
    assert_allclose(found, expected, atol=1e-5)
