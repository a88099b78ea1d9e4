"""Tables on which plain cross-validation lies, and their innocent look-alikes."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import clearlearn


def found(study):
    return {finding.kind: finding for finding in study.findings}


def left_out(study):
    return {column.name for column in study.columns if not column.used}


@pytest.mark.parametrize(
    ("name", "first"), [("row", 1), ("", 0), ("whatever", 1), ("ref", 5001), ("PersonID", 7)]
)
def test_a_row_number_in_a_sorted_file_is_left_out(people, name, first):
    table = people(signal=0).sort("y").with_row_index(name or "Unnamed: 0", first)
    study = clearlearn.fit(table, "y")
    assert (study.winner, study.score, found(study)["id"].columns) == (
        "baseline",
        0.5,
        (table.columns[0],),
    )
    assert clearlearn.fit(table, "y", keep=table.columns[0]).score > 0.98


@pytest.mark.parametrize(
    "values",
    [
        np.arange(1, 401),
        np.arange(1600, 2000),
        np.sort(np.random.default_rng(0).permutation(9000)[:400]),
        np.arange(400) * 0.37,
    ],
    ids=["dose", "years", "sorted prices", "fractions"],
)
def test_a_sorted_or_unique_measurement_is_kept(people, values):
    y = (values - values.mean()) / values.std() + np.random.default_rng(1).normal(size=400) / 2
    study = clearlearn.fit(people().with_columns(amount=values, y=y), "y")
    assert not left_out(study)
    assert study.score > 0.7


def test_text_and_codes_are_told_from_categories(people):
    table = people().with_columns(
        name=np.array([f"Person {i}" for i in range(400)]),
        note=np.array([f"called on day {i} and asked about the price" for i in range(400)]),
        store_id=np.arange(400) % 4 * 10,
        paid=np.arange(400) % 50,
    )
    kinds = {column.name: column.kind for column in clearlearn.fit(table, "y").columns}
    assert [kinds[name] for name in table.columns[5:]] == ["id", "text", "category", "number"]


YES = pl.col("y") == "yes"


@pytest.mark.parametrize(
    "leak",
    [
        pl.when(YES).then(pl.col("c")),
        pl.when(YES & (pl.col("plan") != "p")).then(pl.lit("moved")),
        pl.when(~YES).then(pl.col("c")),
        pl.when(YES).then(pl.lit("gone")).otherwise(pl.col("plan")),
        YES * (1 + pl.col("c").abs()),
        YES ^ (pl.int_range(400) % 150 == 0),
    ],
    ids=["filled", "partly filled", "empty", "recoded", "amount", "nearly"],
)
def test_a_column_that_restates_the_class_is_left_out(people, leak):
    table = people().with_columns(later=leak)
    study = clearlearn.fit(table, "y")
    assert study.findings[0].kind == "leak"
    assert study.findings[0].columns == ("later",)
    assert "later" not in study.model.feature_names_in_
    assert study.score == clearlearn.fit(people(), "y").score
    restored = clearlearn.fit(table, "y", keep="later")
    best = max(entry.score for entry in restored.leaderboard if entry.model != "boosting")
    assert f"AUC would be {best:.3f}" in study.findings[0].message
    assert restored.score > 0.93


@pytest.mark.parametrize(
    "leaks",
    [
        {"cents": pl.col("y") * 100},
        {"log": (pl.col("y") + 50).log()},
        {"band": (pl.col("y") // 3).cast(pl.String) + " band"},
        {"net": pl.col("y") - pl.col("c").abs() * 3, "tax": pl.col("c").abs() * 3},
        {"end": pl.col("y") + pl.col("c").exp() * 1e4, "start": pl.col("c").exp() * 1e4},
    ],
    ids=lambda leaks: " ".join(leaks),
)
def test_columns_that_restate_a_quantity_are_left_out(people, leaks):
    noise = np.random.default_rng(5).normal(size=400)
    table = people().with_columns(y=(2 * pl.col("a") + noise).round(2)).with_columns(**leaks)
    study = clearlearn.fit(table, "y")
    assert set(found(study)["leak"].columns) == left_out(study) == set(leaks)
    assert 0.7 < study.score < 0.87


def test_strong_predictors_and_lone_formulas_stay(people):
    flips = np.random.default_rng(2).random(400) < 0.04
    assert not left_out(clearlearn.fit(people().with_columns(strong=YES ^ flips), "y"))
    for formula, columns in (
        (pl.col("a") + pl.col("b"), "ab"),
        (3 * pl.col("a"), "a"),
        (3 * pl.col("a") - 2 * pl.col("b"), "abc"),
    ):
        study = clearlearn.fit(people().select(*columns, y=formula), "y")
        assert not left_out(study)
        assert study.score > 0.9999


@pytest.mark.parametrize("copied", [400, 100])
def test_copied_rows_share_a_fold(people, copied):
    table = pl.concat([people(), people().head(copied)]).with_row_index("id")
    study, naive = clearlearn.fit(table, "y"), clearlearn.fit(table, "y", group="none")
    scores = [{e.model: e.score for e in s.leaderboard}["boosting"] for s in (study, naive)]
    assert f"{copied} rows repeat" in found(study)["duplicates"].message
    assert scores[0] < 0.84
    assert scores[1] > scores[0] + 0.03


def test_copies_are_grouped_by_features_and_not_by_target(people):
    flipped = people(signal=0).with_columns(
        y=pl.when(YES).then(pl.lit("no")).otherwise(pl.lit("yes"))
    )
    study = clearlearn.fit(pl.concat([people(signal=0), flipped]), "y")
    assert "400 rows repeat" in found(study)["duplicates"].message
    assert {entry.score for entry in study.leaderboard} == {0.5}


@pytest.mark.parametrize("precision", [2, 0.5])
def test_natural_repeats_are_left_alone(people, precision):
    table = people(900).select(
        pl.col("a", "b") // precision, "plan", "y", twin=pl.col("a") // precision * 2
    )
    study = clearlearn.fit(table, "y")
    assert "duplicates" not in found(study)
    assert study.score > 0.7


@pytest.mark.parametrize(
    ("name", "as_text"), [("customer_id", False), ("Patient", True), ("zz", True), ("zz", False)]
)
def test_repeated_entities_become_groups(people, name, as_text):
    keys = np.random.default_rng(3).permutation(80) + 100
    table = pl.concat(
        [
            people(80, signal=0).with_columns(
                **{name: np.char.add("k", keys.astype(str)) if as_text else keys}
            )
        ]
        * 8
    )
    table = table.with_columns(
        pl.col("a", "b", "c") + np.random.default_rng(4).normal(size=640) / 100
    )
    study = clearlearn.fit(table, "y")
    assert (study.winner, found(study)["groups"].columns) == ("baseline", (name,))
    assert clearlearn.fit(table, "y", group="none").score > 0.8


def random_walks(n_rows=600):
    a, b, y = np.random.default_rng(0).normal(size=(3, n_rows)).cumsum(axis=1)
    return pl.DataFrame(
        {"day": [date(2020, 1, 1) + timedelta(i) for i in range(n_rows)], "a": a, "b": b, "y": y}
    )


@pytest.mark.parametrize(
    "arrange",
    [
        lambda t: t,
        lambda t: t.reverse(),
        lambda t: t.sort(pl.int_range(600) % 4, "day"),
        lambda t: t.with_columns(day=pl.int_range(600)),
    ],
    ids=["rising", "falling", "by shop", "numbered"],
)
def test_rows_in_time_order_are_validated_forward(arrange):
    table = arrange(random_walks())
    study = clearlearn.fit(table, "y")
    assert found(study)["time"].columns == ("day",)
    assert study.score < 0.3 < 0.8 < clearlearn.fit(table, "y", time="none").score


def test_shuffling_a_series_does_not_raise_its_score():
    table = random_walks().sample(fraction=1, shuffle=True, seed=0)
    study = clearlearn.fit(table, "y")
    assert "time" in found(study) and study.score < 0.3


def test_entities_stay_apart_when_going_forward_too(people):
    table = pl.concat([people(100, signal=0).with_row_index("user_id")] * 6).with_columns(
        day=random_walks()["day"]
    )
    study = clearlearn.fit(table, "y")
    assert {"time", "groups"} <= found(study).keys()
    assert max(entry.score for entry in study.leaderboard) < 0.7


def test_pure_noise_yields_the_baseline(people):
    winners = [
        clearlearn.fit(people(100, seed, signal=0), "y", seed=seed).winner for seed in range(20)
    ]
    assert winners.count("baseline") >= 18


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auc", "log_loss", "f1"])
@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_rare_class_is_said_and_scored(people, metric, n_rare):
    table = people(200).with_columns(
        y=pl.when(pl.int_range(200) < n_rare).then(pl.lit("odd")).otherwise("y")
    )
    study = clearlearn.fit(table, "y", metric=metric)
    assert "'odd'" in found(study)["rare_class"].message
    assert np.isfinite([[entry.score, *entry.interval] for entry in study.leaderboard]).all()
    assert list(study.model.classes_) == ["no", "odd", "yes"]


def test_a_rare_positive_class_is_found_when_the_metric_asks(people):
    table = people(2000).with_columns(y=pl.col("a") + pl.col("c") / 3 > 2).drop("c")
    assert "imbalance" in found(clearlearn.fit(table, "y"))
    assert clearlearn.fit(table, "y", metric="balanced_accuracy").score > 0.9


def test_the_real_tables(data):
    titanic = data / "tables" / "titanic.csv"
    study = clearlearn.fit(titanic, "Survived")
    assert left_out(study) == {"PassengerId", "Name", "Ticket"}
    assert not {"duplicates", "groups", "leak"} & found(study).keys()
    assert 0.83 < study.score < 0.88
    few = pl.read_csv(titanic).select("Sex", "Pclass", "Survived")
    assert clearlearn.fit(few, "Survived", metric="accuracy").score == pytest.approx(
        0.78, abs=0.015
    )
    study = clearlearn.fit(data / "tables" / "mushrooms.csv", "type")
    assert left_out(study) == {"veil_type"}
    assert study.score > 0.999


def test_a_mostly_zero_measurement_in_a_sorted_file_is_no_identifier():
    random = np.random.default_rng(0)
    ink = random.integers(1, 256, 4000) * (random.random(4000) < 0.04)
    frame = pl.DataFrame({"ink": ink, "digit": np.arange(4000) // 400})
    assert clearlearn.fit(frame, "digit", model="tree", folds=2).columns[0].used
