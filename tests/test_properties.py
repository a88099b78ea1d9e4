"""Seeded properties of every estimator, supervised or not. They are found automatically."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier

import clearlearn
from clearlearn import InputError
from clearlearn.core.estimator import Estimator
from clearlearn.store.files import pack, unpack

KINDS = [getattr(clearlearn, name) for name in clearlearn.__all__ if name[0].isupper()]
ESTIMATORS = [kind() for kind in KINDS if issubclass(kind, Estimator)]
# These measure distances or take steps in the units that they are given.
IN_UNITS = {"KMeans", "SVC", "SVR", "Perceptron", "FastICA", "GaussianMixture"}
each = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(estimator, n_rows=120, seed=0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(random.laplace(size=(3, n_rows)).round(3).T, list("abc"), orient="row")
    if not isinstance(estimator, clearlearn.FastICA):
        X = X.with_columns(kind=pl.Series(random.choice(["x", "y", "z"], n_rows)))
        X = X.with_columns(X["b"].set(pl.Series(random.random(n_rows) < 0.1), None))
    y = (X["a"] + X["c"].abs()).to_numpy() + random.normal(size=n_rows) / 2
    return X, np.digitize(y, [0.3, 1.5]) if is_classifier(estimator) else y


def outputs(model, X):
    """The finest answer that the estimator gives."""
    names = ("decision_function", "predict_proba", "score_samples", "transform", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def fitted_outputs(estimator):
    X, y = table(estimator)
    return outputs(clone(estimator).fit(X, y), X)


@each
def test_an_offset_changes_nothing_and_units_only_where_they_should(estimator):
    X, y = table(estimator)
    factor = 1 if type(estimator).__name__ in IN_UNITS else 1024
    moved = X.with_columns(pl.col("a") + 2**20, pl.col("c") * factor)
    found = outputs(clone(estimator).fit(moved, y), moved)
    np.testing.assert_allclose(found, fitted_outputs(estimator), atol=5e-3)


@each
def test_a_saved_model_comes_back_bit_for_bit(estimator, tmp_path):
    X, y = table(estimator)
    model, path = clone(estimator).fit(X, y), tmp_path / "model.clm"
    clearlearn.save(model, path)
    loaded, first = clearlearn.load(path), path.read_bytes()
    np.testing.assert_array_equal(outputs(loaded, X[X.columns[::-1]]), outputs(model, X))
    assert loaded.get_params() == model.get_params()
    assert str(loaded.explain()) == str(model.explain())
    assert str(loaded.explain(X[:2])) == str(model.explain(X[:2]))
    clearlearn.save(loaded, path)
    assert path.read_bytes() == first
    assert len(clearlearn.predict_table(path, X).frame) == len(X)


@each
def test_a_forged_array_is_refused_or_harmless(estimator, tmp_path):
    X, y = table(estimator)
    path, random, refused = tmp_path / "model.clm", np.random.default_rng(0), 0
    clearlearn.save(clone(estimator).fit(X, y), path)
    header, arrays = unpack(path)
    for name, array in arrays.items():
        wild = array.copy()
        wild.flat[random.integers(max(1, array.size)) :] = random.choice([-7, 10**9])
        for forged in (array[:-1], array[None], wild):
            path.write_bytes(pack(header, arrays | {name: forged}))
            try:
                loaded = clearlearn.load(path)
            except InputError:
                refused += 1
                continue
            with warnings.catch_warnings(action="ignore"):
                assert len(outputs(loaded, X)) == len(X), name
    assert refused


@each
def test_a_row_is_answered_alone_as_in_its_batch(estimator):
    X, y = table(estimator)
    model = clone(estimator).fit(X, y)
    alone = np.concatenate([outputs(model, X[i : i + 1]) for i in range(12)])
    np.testing.assert_allclose(alone, outputs(model, X)[:12], rtol=1e-9, atol=1e-12)


@each
@pytest.mark.parametrize("shape", ["one row", "constant", "all missing"])
def test_a_degenerate_table_gives_a_model_or_a_clear_error(estimator, shape):
    X, y = table(estimator, 1 if shape == "one row" else 30)
    fill = {"one row": pl.all(), "constant": pl.all().first(), "all missing": pl.all().shift(99)}
    X = X.with_columns(fill[shape])
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = clone(estimator).fit(X, y)
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert np.isfinite(np.asarray(outputs(model, X), float)).all()
    assert str(model.explain()) and str(model.explain(X[:1]))


def test_fits_at_once_in_threads_and_after_a_fork_change_nothing():
    expected = list(map(fitted_outputs, ESTIMATORS))
    with ThreadPoolExecutor(4) as pool:
        at_once = list(pool.map(fitted_outputs, ESTIMATORS * 2))
    np.testing.assert_equal(at_once, expected * 2)
    if "fork" not in multiprocessing.get_all_start_methods():
        return
    X = np.random.default_rng(0).normal(size=(60_000, 12))
    models = [clearlearn.DecisionTreeClassifier(max_depth=4), clearlearn.LogisticRegression()]
    jobs = [(model, X, X[:, 0] > X[:, 1]) for model in models]
    before = [model.fit(X, y).predict_proba(X) for model, X, y in jobs]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked = pool.starmap_async(clearlearn.LogisticRegression.fit, jobs[1:]).get(60)
        forked[:0] = pool.starmap_async(clearlearn.DecisionTreeClassifier.fit, jobs[:1]).get(60)
    np.testing.assert_equal([model.predict_proba(X) for model in forked], before)
