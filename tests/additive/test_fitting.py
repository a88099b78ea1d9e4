import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from clearlearn import AdditiveClassifier, AdditiveRegressor
from clearlearn.additive.grids import Column
from clearlearn.additive.samples import sample_of
from clearlearn.core.errors import InputError
from clearlearn.core.training import training_set
from clearlearn.evaluate.folds import Forward

LINE = np.linspace(-2, 2, 401)[:, None]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def test_one_curve_follows_a_wave_and_a_sharp_step():
    def truth(x):
        return np.sin(2 * x[:, 0]) + 2 * (x[:, 0] > 0.5)

    X = normal(5000, 1)
    model = AdditiveRegressor().fit(X, truth(X) + normal(5000) / 2)
    away = LINE[np.abs(LINE[:, 0] - 0.5) > 0.025]
    assert error(model, away, truth(away)) < 0.07
    assert np.diff(model.predict([[0.47], [0.53]])) > 0.8 * 2  # four fifths, within five bins


def test_one_exact_amount_can_stand_out():
    x = np.random.default_rng(0).integers(100, size=(8000, 1))
    model = AdditiveRegressor().fit(x, 3 * (x[:, 0] == 41) + normal(8000))
    np.testing.assert_allclose(model.predict([[40], [41], [42]]), [0, 3, 0], atol=0.45)


def test_a_trend_is_followed_into_a_long_tail():
    X, new = np.exp(normal(20_000, 1)), np.exp(normal(20_000, 1, seed=1)).clip(max=30)
    assert AdditiveRegressor().fit(X, X[:, 0]).score(new, new[:, 0]) > 0.998


@pytest.mark.parametrize("seed", range(4))
def test_200_rows_give_a_calm_curve_that_levels_off(seed):
    X = normal(200, 1, seed=seed)
    model = AdditiveRegressor().fit(X, X[:, 0] + normal(200, seed=seed))
    curve = model.predict(LINE)
    assert np.abs(np.diff(curve)).sum() < 1.15 * (curve[-1] - curve[0])
    assert error(model, LINE, LINE[:, 0]) < 0.3
    np.testing.assert_array_equal(
        model.predict([[-1e9], [1e9]]), model.predict([[X.min()], [X.max()]])
    )


def test_noise_gives_almost_nothing():
    models = [
        AdditiveRegressor().fit(normal(200, 10, seed=s), normal(200, seed=s)) for s in range(9)
    ]
    assert sum(not model.term_names_ for model in models) >= 6
    assert np.mean([model.predict(normal(500, 10)).var() for model in models]) < 0.01


def test_idle_columns_are_dropped_and_a_hidden_pair_is_found():
    X = normal(3000, 8)
    model = AdditiveRegressor().fit(X, X[:, 0] + 2 * X[:, 3] * X[:, 6] + normal(3000) / 2)
    assert model.term_names_[:2] == ["x3 × x6", "x0"]
    assert model.explain().unused == ("x1", "x2", "x4", "x5", "x7")
    of = model.explain().importances
    shares = model.feature_importances_ * sum(of.values())
    assert shares[[0, 1, 3]] == pytest.approx([of["x0"], 0, of["x3 × x6"] / 2 + of.get("x3", 0)])


@pytest.mark.parametrize("most", [0, 1, 2])
def test_pairs_are_capped(most):
    X = normal(1000, 4)
    model = AdditiveRegressor(most).fit(X, X[:, 0] * X[:, 1:].sum(axis=1))
    assert sum("×" in name for name in model.term_names_) == most


def test_rare_levels_are_shrunk_and_missing_has_its_own_effect():
    level = np.array(["a", "b", "c", None, "rare"]).repeat([500, 500, 500, 500, 1])
    y = np.array([0.5, -0.5, 0, 1, 2.25]).repeat([500, 500, 500, 500, 1]) + np.append(
        normal(2000), 0
    )
    X = pd.DataFrame({"level": level})
    effects = AdditiveRegressor().fit(X, y).predict(X[::500])
    np.testing.assert_allclose(effects[:4], [0.5, -0.5, 0, 1], atol=0.15)
    assert abs(effects[4] - y.mean()) < 0.5


def test_a_gap_that_training_never_saw_adds_nothing():
    X = normal(300, 1)
    model = AdditiveRegressor().fit(X, 5 + X[:, 0] ** 2)
    assert model.predict([[np.nan]]) == pytest.approx(model.predict(X).mean())


def test_a_column_of_many_meaningless_levels_does_no_harm():
    X = pd.DataFrame({"id": np.random.default_rng(0).integers(1000, size=3000).astype(str)})
    X["x"] = normal(3000, seed=1)
    assert AdditiveRegressor().fit(X, X["x"] + normal(3000)).term_names_ == ["x"]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_close_to_the_true_ones(n_classes):
    X = normal(6000, 3)
    scores = np.column_stack([0 * X[:, 0], 2 * np.sin(X[:, 0]), X[:, 1] ** 2 - 1, X[:, 2]])
    scores = scores[:, :n_classes]
    y = (scores + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(axis=1)
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert np.abs(AdditiveClassifier().fit(X, y).predict_proba(X) - truth).mean() < 0.02


@pytest.mark.parametrize("x", [1_800_000_001.0 + np.arange(4), np.array([5, 5, np.nan, np.nan])])
def test_close_values_and_gaps_are_told_apart(x):
    assert AdditiveClassifier().fit(x[:, None], [0, 0, 1, 1]).score(x[:, None], [0, 0, 1, 1]) == 1


def test_units_offsets_and_the_order_of_rows_change_nothing():
    X = normal(400, 3).round(2)
    y = X[:, 0] * X[:, 1] + X[:, 2] + normal(400)
    moved = X * [1e-9, 1, 1e12] + [0, 1e6, 0]
    found = AdditiveRegressor().fit(moved[::-1], 1e7 * y[::-1] + 1e9).predict(moved)
    np.testing.assert_allclose(
        (found - 1e9) / 1e7, AdditiveRegressor().fit(X, y).predict(X), atol=1e-5
    )


@pytest.mark.parametrize("kind", [AdditiveRegressor, AdditiveClassifier])
def test_the_order_of_columns_changes_nothing(kind):
    X = normal(400, 4)
    y = (X[:, 0] * X[:, 1] + X[:, 2] + normal(400)).round().clip(-1, 1)
    first, second = kind().fit(X, y).model_, kind().fit(X[:, ::-1], y).model_
    np.testing.assert_allclose(first.scores(X), second.scores(X[:, ::-1].copy()), atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_one_wild_value_does_not_spoil_the_curves(seed):
    X = normal(2000, 2, seed=seed)
    y = X[:, 0] + np.sin(2 * X[:, 1])
    X[0, 0] = 100
    new = normal(500, 2).clip(-2, 2)
    assert error(AdditiveRegressor().fit(X, y), new, new[:, 0] + np.sin(2 * new[:, 1])) < 0.06


def test_a_few_columns_are_found_among_hundreds():
    X, new = normal(600, 200), normal(500, 200)
    model = AdditiveRegressor().fit(X, X[:, 7] + np.abs(X[:, 150]) + normal(600) / 4)
    assert model.term_names_[:2] == ["x7", "x150"]
    assert error(model, new, new[:, 7] + np.abs(new[:, 150])) < 0.2


def test_copies_of_rows_cannot_flatter_the_fit():
    X, y = normal(200, 5), normal(200)
    once = AdditiveRegressor().fit(X, y + X[:, 0]).predict(X)
    surveyed = AdditiveRegressor().fit(X, y + X[:, 0], sample_weight=np.full(200, 10**6))
    np.testing.assert_allclose(surveyed.predict(X), once, atol=1e-8)


def test_natural_repeats_count_as_evidence():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    assert AdditiveClassifier().fit(X, X[:, 0] != X[:, 1]).predict_proba(X).max(axis=1).min() > 0.95


def test_groups_stop_a_fit_from_learning_who_is_who():
    groups = np.arange(60).repeat(15)
    X, y = normal(60, 4)[groups] + normal(900, 4) / 1000, normal(60)[groups]
    assert AdditiveRegressor().fit(X, y).score(X, y) > 0.9
    assert AdditiveRegressor().fit(X, y, groups=groups).score(X, y) < 0.2


def test_a_forward_splitter_tunes_on_the_future_and_the_model_learns_from_every_row():
    times = np.arange(300)
    training = training_set(times[:, None], normal(300), False, groups=times)
    sample = sample_of(training, [Column.of(training, 0, 255)], Forward(), 0)
    for train, test in zip(sample.train[:-1], sample.test[:-1], strict=True):
        assert times[train > 0].max() < times[test > 0].min()
    np.testing.assert_array_equal(sample.train[sample.voters], np.ones((1, 300)))


@pytest.mark.parametrize("kind", [AdditiveRegressor, AdditiveClassifier])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_column_is_monotone_whatever_the_others_hold(kind, sign):
    X = pd.DataFrame(normal(1500, 3), columns=list("abc"))
    y = sign * (X["a"] + np.sin(4 * X["a"])) + X["a"] * X["b"] + X["b"] * X["c"] + normal(1500)
    model = kind(monotonic_cst={"a": sign}).fit(X, y if kind is AdditiveRegressor else y > 0)
    for b in (-2, 0, 2):
        rows = pd.DataFrame({"a": LINE[:, 0], "b": b, "c": 1})
        curve = sign * getattr(model, "decision_function", model.predict)(rows)
        assert np.diff(curve).min() >= -1e-12
        assert curve[-1] - curve[0] > 1.5
    assert "b × c" in model.term_names_


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"agee": 1}}, "Did you mean 'age'"),
        ({"monotonic_cst": {"town": 1}}, "'town' is not a number"),
        ({"monotonic_cst": [2, 0]}, "must be 1, -1 or 0"),
        ({"monotonic_cst": [1]}, "one value per column"),
        ({"monotonic_cst": [1, 0]}, "more classes have no order"),
        ({"max_pairs": -1}, "max_pairs must be"),
        ({"max_bins": 1}, "max_bins must be"),
        ({"cv": 1}, "cv must be"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    X = pd.DataFrame({"age": [1, 2, 3], "town": list("xyz")})
    with pytest.raises(InputError, match=message):
        AdditiveClassifier(**parameters).fit(X, [0, 1, 2])


def test_adult_is_as_accurate_as_boosting(data):
    train, test = (
        pd.read_csv(data / f"tables/adult_{part}.csv.gz", header=None) for part in ("train", "test")
    )
    model = AdditiveClassifier().fit(train.iloc[:, :14], train[14])
    scores = model.decision_function(test.iloc[:, :14])
    assert roc_auc_score(test[14].str.contains(">"), scores) >= 0.926
