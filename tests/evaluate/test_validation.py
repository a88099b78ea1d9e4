import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as sk
from sklearn import metrics
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clearlearn import (
    DecisionTreeClassifier,
    InputError,
    LinearRegression,
    LogisticRegression,
    cross_validate,
)
from clearlearn.evaluate.folds import Forward, assign_folds
from clearlearn.evaluate.intervals import estimate
from clearlearn.evaluate.metrics import METRICS
from clearlearn.evaluate.outcomes import Outcomes


def labelled(n_rows=120):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3))
    return X, np.where(X[:, 0] + random.normal(size=n_rows) > 0.5, "yes", "no")


def test_leave_one_out_pools_r2():
    result = cross_validate(
        LinearRegression(), [[1], [2], [3], [4], [5]], [2, 1, 4, 3, 5], cv="loo"
    )
    assert result.score == pytest.approx(0.09426, abs=5e-6)
    assert np.sum((result.predictions - [2, 1, 4, 3, 5]) ** 2) == pytest.approx(9.0574, abs=5e-5)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), make_pipeline(StandardScaler(), sk.LogisticRegression())]
)
@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), GroupKFold(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_predictions_are_out_of_fold_and_in_row_order(model, cv):
    (X, y), groups = labelled(), np.arange(120) % 17
    X = pd.DataFrame(X, index=np.arange(120)[::-1])
    result = cross_validate(model, X, y, cv=cv, groups=groups)
    np.testing.assert_array_equal(
        result.predictions, cross_val_predict(model, X, y, cv=cv, groups=groups)
    )
    expected = cross_val_predict(model, X, y, cv=cv, groups=groups, method="predict_proba")
    np.testing.assert_allclose(result.probabilities, expected)
    assert (
        result.interval[0] < result.score == np.mean(result.predictions == y) < result.interval[1]
    )
    assert len(result.fold_scores) == cv.get_n_splits()


def test_encoding_once_leaks_nothing_into_a_fold():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=60), "k": random.integers(25, size=60).astype(str)})
    X, y = X.mask(random.random(X.shape) < 0.03), random.integers(2, size=60)
    for model in (LogisticRegression(), DecisionTreeClassifier(max_depth=2)):
        with pytest.warns(UserWarning, match="not seen at fit"):
            expected = cross_val_predict(model, X, y, cv=KFold(5), method="predict_proba")
        np.testing.assert_allclose(cross_validate(model, X, y, cv=KFold(5)).probabilities, expected)


def test_splitters_that_skip_or_repeat_rows():
    X, _ = labelled()
    forward = cross_validate(LinearRegression(), X[:, :2], X.sum(axis=1), cv=TimeSeriesSplit(3))
    assert (
        list(np.isnan(forward.predictions)) == list(~forward.tested) == [True] * 30 + [False] * 90
    )
    once, often = (
        cross_validate(
            LinearRegression(),
            X[:, :2],
            X.sum(axis=1),
            cv=RepeatedKFold(n_repeats=n, random_state=0),
        )
        for n in (1, 9)
    )
    assert np.ptp(often.interval) == pytest.approx(np.ptp(once.interval), rel=0.15)


def test_folds_are_shuffled_stratified_and_keep_groups_whole():
    y = np.repeat([0, 1, 2], [50, 25, 5])
    fold = assign_folds(5, y, None, 0)
    assert (pd.crosstab(fold, y).to_numpy() == [10, 5, 1]).all()
    assert (fold != assign_folds(5, y, None, 1)).any()
    groups = np.arange(80) // 2
    fold = assign_folds(5, y, groups, 0)
    assert pd.Series(fold).groupby(groups).nunique().max() == 1
    assert (np.ptp(pd.crosstab(fold, y).to_numpy(), axis=0) <= 2).all()


@pytest.mark.parametrize("buckets", [1, 3])
def test_forward_folds_never_look_ahead(buckets):
    times, bucket = np.random.default_rng(0).integers([[40], [buckets]], size=(2, 500))
    splits = list(Forward(4, buckets).split(times, groups=times * buckets + bucket))
    assert len(splits) == 4 * buckets
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert buckets == 1 or not set(bucket[train]) & set(bucket[test])


def outcomes(n_classes, n_rows=300):
    random = np.random.default_rng(n_classes)
    if not n_classes:
        truth = random.normal(size=n_rows)
        return Outcomes(truth, truth + random.normal(size=n_rows) / 2, np.zeros(n_rows, int))
    p = random.dirichlet(np.arange(1, n_classes + 1), 20)[random.integers(20, size=n_rows)]
    truth = (np.log(p) + random.gumbel(size=p.shape)).argmax(axis=1)
    return Outcomes(truth, p.argmax(axis=1), np.zeros(n_rows, int), p, n_classes)


PEERS = {
    "accuracy": lambda o: metrics.accuracy_score(o.truth, o.predicted),
    "balanced_accuracy": lambda o: metrics.balanced_accuracy_score(o.truth, o.predicted),
    "f1": lambda o: metrics.f1_score(
        o.truth, o.predicted, average="binary" if o.n_classes == 2 else "macro"
    ),
    "auc": lambda o: metrics.roc_auc_score(np.eye(o.n_classes)[o.truth], o.probabilities),
    "log_loss": lambda o: metrics.log_loss(o.truth, o.probabilities),
    "r2": lambda o: metrics.r2_score(o.truth, o.predicted),
    "rmse": lambda o: metrics.root_mean_squared_error(o.truth, o.predicted),
    "mae": lambda o: metrics.mean_absolute_error(o.truth, o.predicted),
}


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [(m.name, k) for m in METRICS.values() for k in ((2, 3) if m.for_classes else (0,))],
)
def test_scores_equal_scikit_learns_and_errors_equal_the_jackknifes(name, n_classes):
    seen = outcomes(n_classes)
    scored = estimate(METRICS[name], seen)
    assert scored.score == pytest.approx(PEERS[name](seen))
    without = [METRICS[name].measure(seen[np.arange(300) != row])[0] for row in range(300)]
    assert scored.standard_error == pytest.approx(np.std(without) * np.sqrt(299), rel=0.03)


def test_leaving_out_one_group_compares_rows_across_groups():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(15), 4)
    X = random.normal(size=(15, 1))[patient]
    y = 2 * X[:, 0] + random.normal(size=60) > 0
    result = cross_validate(LogisticRegression(), X, y, "loo", patient, "auc")
    assert result.score == pytest.approx(metrics.roc_auc_score(y, result.probabilities[:, 1]))
    assert result.score > 0.7


def test_the_error_of_one_row_is_not_certain():
    low, high = estimate(
        METRICS["mae"], Outcomes(np.ones(1), np.zeros(1), np.zeros(1, int))
    ).interval
    assert low < 0.01 and high > 100


def test_a_perfect_score_still_has_an_interval():
    right = np.arange(20) % 2
    low, high = estimate(METRICS["accuracy"], Outcomes(right, right, right * 0, None, 2)).interval
    assert (low, high) == (pytest.approx(0.82, abs=0.01), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "2 or more"),
        ({"metric": "r2"}, "does not suit"),
        ({"metric": "acuracy"}, "mean 'accuracy'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        cross_validate(LogisticRegression(), *labelled(), **options)
