from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clearlearn
from clearlearn.additive.model import AdditiveModel
from clearlearn.additive.terms import Axis, Term
from clearlearn.core.errors import InputError
from clearlearn.core.schema import Feature, Schema
from clearlearn.core.target import Target

AGE = Axis(0, np.array([30.0, 50.0]), np.zeros(0, np.int32))
TOWN = Axis(1, np.zeros(0), np.array([2, 1, 0], np.int32))
CURVE = Term((AGE,), np.array([[0.0, -2, 0, 2]]), np.array([0, 0.25, 0.5, 0.25]))
PAIR = Term((AGE, TOWN), np.arange(12.0).reshape(1, 4, 3) / 10, np.full((4, 3), 1 / 12))
SCHEMA = Schema((Feature("age"), Feature("town", "category", ("a\x1b", "b", "c"))), True)
MODEL = AdditiveModel(SCHEMA, Target(), np.array([10.0]), (CURVE, PAIR))


@pytest.fixture(scope="module", params=[0, 2, 3])
def fitted(request):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=900), "kind": random.choice(list("abc"), 900)})
    X["flag"] = random.random(900) < 0.5
    y = X["x"] * np.where(X["kind"] == "a", 2, -1) + X["flag"] + random.normal(size=900) / 2
    X.loc[::9, "x"] = np.nan
    if not request.param:
        return clearlearn.AdditiveRegressor().fit(X, y), X
    return clearlearn.AdditiveClassifier().fit(X, np.digitize(y, [0, 1][: request.param - 1])), X


def test_values_are_looked_up_as_documented():
    rows = np.array([[30, 0], [30.01, 1], [99, 2], [np.nan, np.nan]])
    np.testing.assert_allclose(MODEL.predict(rows), [8.5, 10.7, 12.9, 10])


def test_a_table_prints_its_ranges_and_levels_inertly():
    text = str(MODEL.explain())
    assert "age (importance 1.41)" in text
    assert [line.split() for line in text.splitlines()[6:9]] == [
        ["up", "to", "30", "-2.0", "25.0%"],
        ["30", "to", "50", "+0.0", "50.0%"],
        ["over", "50", "+2.0", "25.0%"],
    ]
    assert "a\\x1b" in text and "\x1b" not in text
    assert "1 weaker term: age × town" in MODEL.explain().words(3)


def test_parts_add_up_to_the_score_and_importance_is_their_spread(fitted):
    model, X = fitted
    rows, effects = model.explain(X), model.explain().effects
    scores = getattr(model, "decision_function", model.predict)(X).reshape(len(X), -1)
    parts = np.array([row.parts for row in rows])
    np.testing.assert_allclose(model.intercept_ + parts.sum(axis=2), scores, atol=1e-12)
    np.testing.assert_allclose(parts.mean(axis=0), 0, atol=1e-12)
    importances = [effect.importance for effect in effects]
    np.testing.assert_allclose(parts.std(axis=0).max(axis=0), importances)
    assert importances == sorted(importances, reverse=True)
    assert "x × kind = missing, " in str(rows[0])


def test_a_printed_table_is_short_and_keeps_every_row(fitted):
    for effect in fitted[0].explain().effects:
        labels, values, shares = effect.digest()
        assert max(map(len, labels)) <= 9
        assert shares.sum() == pytest.approx(1)
        assert np.nansum(values * shares) == pytest.approx(0, abs=1e-12)


def test_a_saved_model_answers_the_same(fitted, tmp_path):
    model, X = fitted
    clearlearn.save(model, tmp_path / "m.clm")
    loaded = clearlearn.load(tmp_path / "m.clm")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert str(loaded.explain()) == str(model.explain())


@pytest.mark.parametrize(
    "term",
    [
        replace(CURVE, axes=()),
        replace(CURVE, axes=(replace(AGE, feature=2),)),
        replace(CURVE, axes=(replace(AGE, feature=1),)),
        replace(CURVE, axes=(replace(AGE, cuts=np.array([50.0, 30])),)),
        replace(CURVE, values=np.zeros((1, 3))),
        replace(CURVE, values=np.full((1, 4), np.nan)),
        replace(CURVE, shares=np.zeros(4)),
        replace(PAIR, axes=(AGE, replace(TOWN, level_bins=np.array([2, -1, 0], np.int32)))),
        replace(PAIR, axes=(AGE, replace(TOWN, level_bins=np.array([3, 1, 0], np.int32)))),
    ],
)
def test_a_damaged_term_is_refused(term):
    MODEL.check()
    with pytest.raises(InputError):
        replace(MODEL, terms=(term,)).check()
