"""What holds for every estimator. They are found automatically."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import clearlearn
from clearlearn.core.errors import DataWarning, InputError
from clearlearn.core.estimator import Supervised, Unsupervised

PUBLIC = [getattr(clearlearn, name) for name in clearlearn.__all__ if name[0].isupper()]
ESTIMATORS = [kind() for kind in PUBLIC if issubclass(kind, Supervised)]
UNSUPERVISED = [
    kind(**{"contamination": 0.1} if kind.__name__ == "AnomalyDetector" else {})
    for kind in PUBLIC
    if issubclass(kind, Unsupervised)
]
TUNED = [
    clearlearn.DecisionTreeClassifier(prune="cv"),
    clearlearn.DecisionTreeClassifier(
        criterion="gain_ratio", splits="multiway", prune="pessimistic"
    ),
    clearlearn.DecisionTreeRegressor(prune="cv"),
    clearlearn.LinearRegression(penalty="cv"),
    clearlearn.LogisticRegression(penalty="cv"),
    clearlearn.LinearRegression(1, l1_ratio=0.5, tol=1e-10),
    clearlearn.LogisticRegression(1, l1_ratio=0.5, tol=1e-10),
]
INEXACT_IN_WEIGHTS = {
    "Perceptron": "depends on the order of rows",
    "SVC": "stops at a tolerance",
    "SVR": "stops at a tolerance",
    "KMeans": "draws its starts from the rows",
    "GaussianMixture": "draws its starts from the rows",
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS + TUNED, ids=repr)


def expected_failures(estimator):
    """Only a learner that depends on row order, or stops at a tolerance, may list these."""
    reason = INEXACT_IN_WEIGHTS.get(type(estimator).__name__)
    checks = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    return dict.fromkeys(checks, reason) if reason else {}


@parametrize_with_checks(
    ESTIMATORS + TUNED + UNSUPERVISED, expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def table(estimator, n_rows=150):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.where(
                random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows).round(1)
            ),
            "colour": random.choice(np.array(["red", "green", "blue", None]), n_rows),
            "member": random.random(n_rows) < 0.4,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 7, n_rows), "D"),
        }
    )
    y = X["size"].fillna(1) + 2 * (X["colour"] == "red") + random.normal(size=n_rows) / 2
    return X, np.array(["low", "mid", "top"])[np.digitize(y, [0, 1.5])] if is_classifier(
        estimator
    ) else y


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@every_estimator
def test_pandas_polars_and_arrow_agree_in_any_column_order(estimator):
    X, y = table(estimator)
    expected = outputs(clone(estimator).fit(X, y), X)
    for convert in (
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.astype({"colour": "category"}),
    ):
        model = clone(estimator).fit(convert(X), y)
        np.testing.assert_array_equal(outputs(model, convert(X[X.columns[::-1]])), expected)
    assert list(model.feature_names_in_) == list(X.columns)


@every_estimator
def test_a_row_does_not_depend_on_its_batch(estimator):
    X, y = table(estimator)
    model = clone(estimator).fit(X, y)
    alone = np.concatenate(
        [outputs(model, pd.DataFrame([row])) for row in X[:30].to_dict("records")]
    )
    np.testing.assert_allclose(alone, outputs(model, X)[:30], rtol=1e-12, atol=1e-14)


@every_estimator
def test_an_unseen_level_is_reported_and_read_as_missing(estimator):
    X, y = table(estimator)
    model = clone(estimator).fit(X, y)
    with pytest.warns(DataWarning, match="'colour': 'pink' not seen at fit"):
        unseen = outputs(model, X.assign(colour="pink"))
    np.testing.assert_array_equal(unseen, outputs(model, X.assign(colour=None)))
    with pytest.warns(DataWarning, match="ignoring case"):
        respelt = outputs(model, X.assign(colour=" RED "))
    np.testing.assert_array_equal(respelt, outputs(model, X.assign(colour="red")))


@pytest.mark.parametrize("estimator", ESTIMATORS + TUNED[1:2], ids=repr)
def test_whole_weights_equal_repeated_rows(estimator):
    if expected_failures(estimator):
        pytest.skip("its own tests compare objectives instead")
    X, y = table(estimator)
    if "min_samples_leaf" in estimator.get_params():
        estimator = clone(estimator).set_params(min_samples_leaf=4)
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weights)
    repeated = clone(estimator).fit(X.iloc[rows], np.asarray(y)[rows])
    weighted = clone(estimator).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-7)


@every_estimator
def test_the_number_of_threads_changes_nothing(estimator):
    random = np.random.default_rng(2)
    X = random.normal(size=(4000 if "kernel" in estimator.get_params() else 40_000, 8)).round(1)
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X))
    y = y > 0 if is_classifier(estimator) else y
    if "time_limit" in estimator.get_params():
        estimator = clone(estimator).set_params(max_depth=2)
    one, three = (
        outputs(clone(estimator).set_params(n_jobs=n).fit(X, y), X + 0.03) for n in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


@every_estimator
def test_infinity_and_absent_columns_are_named(estimator):
    X, y = table(estimator)
    broken = X.copy()
    broken.loc[7, "size"] = -np.inf
    with pytest.raises(InputError, match="'size' holds infinity at row index 7"):
        clone(estimator).fit(broken, y)
    model = clone(estimator).fit(X, y)
    with pytest.raises(InputError, match="'size' holds infinity at row index 7"):
        model.predict(broken)
    with pytest.raises(InputError, match=r"'colour'\. Did you mean 'color'"):
        model.predict(X.rename(columns={"colour": "color"}))


@every_estimator
def test_constant_and_empty_columns_change_nothing(estimator):
    X, y = table(estimator)
    padded = X.assign(same=0.1, empty=np.nan, word="a")
    expected = outputs(clone(estimator).fit(X, y), X)
    np.testing.assert_allclose(
        outputs(clone(estimator).fit(padded, y), padded), expected, atol=1e-5
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_works_in_a_pipeline_and_a_grid_search(estimator):
    X = np.random.default_rng(3).normal(size=(120, 3))
    y = X[:, 0] > 0 if is_classifier(estimator) else X[:, 0]
    pipeline = make_pipeline(StandardScaler(), estimator)
    scalers = [FunctionTransformer(np.zeros_like), StandardScaler()]
    search = GridSearchCV(pipeline, {"standardscaler": scalers}).fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.8
