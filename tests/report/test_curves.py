import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_squared_error

import clearlearn
from clearlearn.core import stream
from clearlearn.report.answer import more_rows
from clearlearn.study.fitting.curves import Learning
from clearlearn.study.fitting.refits import Refits
from clearlearn.study.large import scale


def noisy_plane(n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    y = X.sum(axis=1) / n_columns**0.5 + random.normal(size=n_rows) / 2
    return pl.DataFrame(X).with_columns(y=y)


@pytest.mark.parametrize(
    ("shape", "words"), [((300, 150), "would probably help"), ((5000, 2), "help this model little")]
)
def test_whether_more_rows_would_help(shape, words, quick_fit):
    study = quick_fit(noisy_plane(*shape), "y", model="linear", folds=5)
    assert words in more_rows(study.curves.learning)


def test_the_learning_curve_ends_at_the_cross_validated_score(quick_fit):
    study = quick_fit(noisy_plane(200, 5), "y", model="linear", folds=5)
    assert study.curves.learning.rows.tolist() == [40, 80, 160]
    assert study.curves.learning.validation[-1] == pytest.approx(study.score)


@pytest.mark.parametrize("model", ["tree", "linear"])
def test_training_error_is_the_models_own_and_falls_with_freedom(model, quick_fit):
    table = noisy_plane(300, 4)
    study = quick_fit(table, "y", model=model)
    curve = study.curves.complexity
    own = mean_squared_error(table["y"], study.model.predict(table.drop("y")))
    assert curve.training[curve.chosen] == pytest.approx(own)
    assert (np.diff(curve.training[np.argsort(curve.amounts)]) <= 1e-12).all()


def test_the_finest_additive_model_is_the_fitted_one(quick_fit):
    curves = quick_fit(noisy_plane(300, 2), "y", model="additive").curves
    assert curves.complexity.validation[-1] == pytest.approx(1 - curves.learning.validation[-2])
    assert curves.complexity.validation[0] > curves.complexity.validation[-1]


@pytest.mark.parametrize("option", ["group", "time"])
def test_refits_are_tested_on_other_groups_or_later_rows(option, quick_fit):
    key = np.arange(300) // 5
    table = noisy_plane(300, 2).with_columns(key=key)
    study = quick_fit(table, "y", model="linear", **{option: "key"})
    refits = Refits(study.trial.contest, clearlearn.LinearRegression)
    for pool, test in zip(refits.pools(60), refits.tests, strict=True):
        assert len(pool) == 60 and not set(key[pool]) & set(key[test])
        assert option == "group" or key[pool].max() < key[test].min()


def test_one_large_group_does_not_pass_a_small_sample_off_as_half(quick_fit):
    table = noisy_plane(300, 2).with_columns(key=np.arange(300).clip(max=60))
    study = quick_fit(table, "y", model="linear", group="key")
    assert Refits(study.trial.contest, clearlearn.LinearRegression).pools(75) == []


def test_a_streamed_study_speaks_of_all_its_rows(quick_fit, parse, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_SAMPLE_ROWS", 400)
    monkeypatch.setattr(scale, "_half_of_memory", lambda: 10**6)
    noisy_plane(8000, 3).write_csv(tmp_path / "plane.csv")
    study = quick_fit(tmp_path / "plane.csv", "y", model="linear", folds=4)
    curves, text = study.curves, parse(study.to_html(rows=True)).text
    assert curves.learning.rows[-2] < 200 and curves.learning.rows[-1] == pytest.approx(6000, 0.01)
    assert (np.diff(curves.complexity.training[np.argsort(curves.complexity.amounts)]) < 0).all()
    assert "unless you lower --memory" in text and "worst in a sample" in text


@pytest.mark.parametrize(
    ("rows", "gain", "words"),
    [(200, 0.1, "probably help"), (6400, 0.1, "come early"), (6400, 0.03, "little")],
)
def test_a_gain_over_many_doublings_is_not_the_last_ones(rows, gain, words):
    scores = np.array([0.8, 0.8 + gain])
    curve = Learning("r2", 100, np.array([100, rows]), scores, scores, scores, gain, 0.01)
    assert words in more_rows(curve)
