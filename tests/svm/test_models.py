"""Saving, explaining and tuning, for every kind of margin model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clearlearn
from clearlearn import SVC, SVR, InputError, Perceptron
from clearlearn.study.fitting import margin_candidates

MODELS = [SVC(), SVC(kernel="linear"), SVR(kernel="poly"), SVR(kernel="linear"), Perceptron()]


def fitted(model, n_classes=3):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=80), "kind": random.choice(list("abc"), 80)})
    y = X["size"] + (X["kind"] == "a")
    X.loc[::9, "size"] = np.nan
    labels = pd.qcut(y, n_classes, list("xyz")[:n_classes]).astype(str)
    return model.fit(X, y if isinstance(model, SVR) else labels), X


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_saved_model_answers_alike(model, tmp_path):
    model, X = fitted(model)
    clearlearn.save(model, tmp_path / "m.clm")
    loaded = clearlearn.load(tmp_path / "m.clm")
    method = "predict" if isinstance(model, SVR) else "predict_proba"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    assert str(loaded.explain()) == str(model.explain())


@pytest.mark.parametrize(
    ("model", "field", "damage"),
    [
        (SVC(), "vectors", lambda a: a + 9),
        (SVC(), "counts", lambda a: a + 1),
        (SVC(), "coefficients", lambda a: a[:, 1:]),
        (SVC(kernel="linear"), "weights", lambda a: a[:, 1:]),
        (Perceptron(), "latest", lambda a: a[:, 1:]),
        (Perceptron(), "planes", lambda a: a * np.nan),
    ],
)
def test_a_damaged_record_is_refused(model, field, damage):
    record = fitted(model)[0].model_
    with pytest.raises(InputError):
        replace(record, **{field: damage(getattr(record, field))}).check()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_rows_parts_add_up_to_its_answer(model, n_classes):
    model, X = fitted(model, n_classes)
    for row, predicted in zip(model.explain(X), model.predict(X), strict=True):
        assert row.base + row.parts.sum() == pytest.approx(row.score, abs=1e-9)
        assert row.prediction == predicted and str(row).startswith("Predicts")


def table(target):
    X = np.random.default_rng(0).uniform(-1, 1, (160, 2))
    return pd.DataFrame({"grams": 1e5 * X[:, 0], "km": 1e-3 * X[:, 1], "y": target(*X.T)})


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("svm", lambda a, b: a**2 + b**2 < 0.5),
        ("svm", lambda a, b: 1e6 * np.sin(4 * a) * b),
        ("perceptron", lambda a, b: a > b),
    ],
)
def test_the_main_job_scales_and_tunes(name, target):
    study = clearlearn.fit(table(target), target="y", model=[name], folds=2)
    assert study.score > 0.95


def test_a_long_table_is_sampled_for_the_rbf_kernel(monkeypatch):
    monkeypatch.setattr(margin_candidates, "MOST_KERNEL_ROWS", 70)
    frame = table(lambda a, b: a * b > 0)
    model = clearlearn.fit(frame, target="y", model=["svm"], folds=2).model
    assert len(model.support_) <= 70 and model.score(frame, frame["y"]) > 0.85
    np.testing.assert_array_equal(
        model.support_vectors_, frame[["grams", "km"]].iloc[model.support_]
    )
