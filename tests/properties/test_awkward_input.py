import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import clearlearn
from clearlearn import DataWarning, InputError


def test_an_unseen_level_is_reported_and_read_as_missing(subject):
    if not subject.mixed:
        pytest.skip("takes no categories")
    X, y = subject.table()
    model = subject.fit(X, y)
    with pytest.warns(DataWarning, match="'colour': 'pink' not seen at fit"):
        unseen = subject.outputs(model, X.assign(colour="pink"))
    assert_array_equal(unseen, subject.outputs(model, X.assign(colour=None)))
    with pytest.warns(DataWarning, match="ignoring case"):
        respelt = subject.outputs(model, X.assign(colour=" RED "))
    assert_array_equal(respelt, subject.outputs(model, X.assign(colour="red")))


def test_infinity_and_absent_columns_are_named(subject):
    X, y = subject.table()
    broken = X.copy()
    broken.loc[7, "c"] = -np.inf
    with pytest.raises(InputError, match="'c' holds infinity at row index 7"):
        subject.fit(broken, y)
    model = subject.fit(X.rename(columns={"a": "amount"}), y)
    with pytest.raises(InputError, match="'c' holds infinity at row index 7"):
        subject.outputs(model, broken.rename(columns={"a": "amount"}))
    with pytest.raises(InputError, match=r"'amount'\. Did you mean 'amont'"):
        subject.outputs(model, X.rename(columns={"a": "amont"}))


DEGENERATE = {
    "one row": lambda X: X[:1],
    "two rows": lambda X: X[:2],
    "constant": lambda X: X.iloc[[0] * len(X)],
    "all missing": lambda X: X.shift(len(X)),
    "huge": lambda X: X.assign(a=X["a"] * 1e300),
    "tiny": lambda X: X.assign(a=X["a"] * 1e-300),
}


@pytest.mark.parametrize("shape", DEGENERATE)
def test_a_degenerate_table_gives_a_model_or_a_clear_error(subject, shape):
    X, y = subject.table(30)
    X = DEGENERATE[shape](X)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = subject.fit(X, y[: len(X)])
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert np.isfinite(np.asarray(subject.outputs(model, X), float)).all()
    assert str(model.explain()) and str(model.explain(X[:1]))


def test_a_parameter_of_the_wrong_kind_is_named(default):
    X, y = default.table(30)
    for name in default.estimator.get_params():
        try:
            default.fit(X, y, **{name: "nonsense"})
        except InputError as error:
            assert "nonsense" in str(error) or name in str(error), name


def test_a_sparse_matrix_too_large_to_write_out_is_refused():
    with pytest.raises(InputError, match="100,000 × 10,000 cells; the limit is"):
        clearlearn.OptimalTreeClassifier().fit(csr_array((100_000, 10_000)), np.arange(100_000) % 2)


@pytest.mark.parametrize("order", "CF")
def test_float32_rows_are_read_as_their_float64_copy(default, order):
    X, y = default.numbers(150, 4)
    model, single = default.fit(X + 3, y), np.array(X + 3, np.float32, order=order)
    double, broken = single.astype(np.float64), single.copy(order)
    broken[140, 3], broken[20, 3] = -np.inf, np.nan if default.mixed else 0
    assert str(model.explain(single[:2])) == str(model.explain(double[:2]))
    names = ("decision_function", "score_samples", "predict_proba", "transform", "predict")
    for method in (getattr(model, name) for name in names if hasattr(model, name)):
        np.testing.assert_allclose(method(single), method(double), rtol=1e-12, atol=1e-13)
        with pytest.raises(InputError, match="'x3' holds infinity at row index 140"):
            method(broken)
