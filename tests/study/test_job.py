import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.evaluate.intervals import Estimate
from clearlearn.evaluate.metrics import METRICS
from clearlearn.study.fitting.choice import choose


def test_the_winner_suits_the_data(people):
    additive = clearlearn.fit(people(1500), "y")
    boxes = people(1500).with_columns(y=(pl.col("a").abs() > 0.7) ^ (pl.col("c") > 1.5)).drop("c")
    assert (additive.winner, clearlearn.fit(boxes, "y").winner) == ("linear", "tree")
    assert {entry.model for entry in additive.leaderboard} == {
        "baseline",
        "tree",
        "linear",
        "additive",
        "bayes",
        "boosting",
    }
    assert additive.interval[0] < additive.model.score(people(5000, 1), people(5000, 1)["y"]) + 0.08


def estimates(scores, noise):
    influence = np.random.default_rng(0).normal(size=(len(scores), 400)) * noise / 20
    pairs = zip(scores.items(), influence, strict=True)
    return {
        name: Estimate(METRICS["accuracy"], None, score, own, 400) for (name, score), own in pairs
    }


def test_the_simplest_model_as_good_as_the_best_wins():
    scores = {"baseline": 0.5, "tree": 0.80, "linear": 0.82}
    assert choose(estimates(scores, noise=0.001))[:2] == ("linear", 0.82)
    assert choose(estimates(scores, noise=0.02))[0] == "tree"
    assert choose(estimates(scores, noise=0.2))[:2] == ("baseline", 0.5)


def test_a_lead_too_small_to_matter_needs_two_standard_errors():
    assert choose(estimates({"tree": 0.80, "linear": 0.802}, noise=0.001))[0] == "tree"
    assert choose(estimates({"tree": 0.80, "linear": 0.82}, noise=0.01))[0] == "linear"


def test_a_narrow_win_is_marked_down():
    winner, score, (low, high) = choose(estimates({"tree": 0.80, "linear": 0.82}, noise=0.01))
    assert winner == "linear"
    assert low < 0.81 < score < 0.817 < 0.82 < high


def test_where_the_additive_model_wins_a_small_tree_is_shown_with_its_cost():
    x = np.random.default_rng(0).normal(size=(3, 1500))
    table = pl.DataFrame({"a": x[0], "b": x[1], "y": np.sin(3 * x[0]) + x[1] ** 2 + x[2] / 4})
    study = clearlearn.fit(table, "y")
    assert study.winner == "additive"
    assert study.small_tree.model.get_n_leaves() == study.small_tree.entry.size <= 8
    chosen = clearlearn.fit(table, "y", model=study.small_tree.entry.model)
    assert chosen.score == study.small_tree.entry.score < study.score
    assert "choosing it would cost" in " ".join(str(study).split())


def test_a_textbook_table_is_too_small_to_prune():
    table = pl.DataFrame({"sky": list("aabbccaabbcc"), "wind": list("xyxyxyxyxyxy")})
    table = table.with_columns(y=(pl.col("sky") == "a") | (pl.col("sky") + pl.col("wind") == "by"))
    assert clearlearn.fit(table, "y", model="tree").model.score(table, table["y"]) == 1


def test_spam_is_told_by_its_words(data):
    path = data / "text" / "SMSSpamCollection.tsv"
    study = clearlearn.fit(path, "column_1", header=False, metric="accuracy")
    assert study.score >= 0.983
    assert "duplicates" in {finding.kind for finding in study.findings}


@pytest.mark.parametrize(
    ("y", "task", "metric", "positive"),
    [
        (np.arange(300) % 3 + 1, "classification", "accuracy", None),
        (np.arange(300) % 26, "classification", "accuracy", None),
        (np.arange(300) % 3 == 0, "classification", "auc", True),
        (np.where(np.arange(300) % 3, "Yes", "No"), "classification", "auc", "Yes"),
        (np.where(np.arange(300) % 3, "ham", "spam"), "classification", "auc", "spam"),
        (np.where(np.arange(300) % 3, 0.5, 1.5), "classification", "auc", "1.5"),
        (np.arange(300) % 3 / 2, "regression", "r2", None),
        (np.random.default_rng(0).poisson(20, 300), "regression", "r2", None),
    ],
)
def test_the_task_follows_the_target(people, y, task, metric, positive):
    study = clearlearn.fit(people(300).with_columns(y=y), "y", folds=2)
    assert (study.task, study.metric, study.positive) == (task, metric, positive)


def test_options_override_the_task(people):
    table = people().with_columns(y=np.arange(400) % 3)
    assert clearlearn.fit(table, "y", metric="RMSE").task == "regression"
    assert clearlearn.fit(table, "y", task="regression").metric == "r2"
    study = clearlearn.fit(people(), "y", positive="NO", metric="f1", model="tree", drop="a")
    assert (study.positive, study.winner, list(study.model.feature_names_in_)) == (
        "no",
        "tree",
        ["b", "c", "plan"],
    )


def test_rows_without_a_target_are_left_out_and_said(people):
    study = clearlearn.fit(
        people().with_columns(y=pl.when(pl.int_range(400) % 10 > 0).then("y")), "y"
    )
    assert study.rows == 360
    assert "40 rows with no 'y'" in str(study)


def test_leave_one_out_gives_the_baseline_no_ranking(people):
    study = clearlearn.fit(people(24, signal=9), "y", folds="loo", model="linear")
    scores = {entry.model: entry.score for entry in study.leaderboard}
    assert scores["baseline"] == 0.5 < 0.8 < scores["linear"]


def test_the_same_seed_gives_the_same_study_on_any_threads(people):
    one, two = (clearlearn.fit(people(3000).to_pandas(), "y", jobs=jobs) for jobs in (1, 2))
    assert one.to_dict() == two.to_dict() != clearlearn.fit(people(3000), "y", seed=1).to_dict()


def test_predict_reports_strange_values_and_evaluate_agrees(people):
    table = people().with_columns(grams=pl.col("a") * 500 + 4000).drop("a")
    model = clearlearn.fit(table, "y").model
    assert not clearlearn.predict_table(model, table).findings
    strange = clearlearn.predict_table(
        model, table.with_columns(pl.col("grams") / 1000, plan=pl.lit("z"))
    )
    assert {(f.kind, *f.columns) for f in strange.findings} == {
        ("out_of_range", "grams"),
        ("unseen_level", "plan"),
    }
    evaluation = clearlearn.evaluate_table(
        model, table.with_columns(pl.col("y").str.to_uppercase() + ".")
    )
    scores = {score.metric: score.score for score in evaluation.scores}
    assert (evaluation.metric, scores["accuracy"]) == ("auc", model.score(table, table["y"]))


def test_a_class_never_seen_counts_as_wrong(people):
    model = clearlearn.fit(people(), "y").model
    answers = model.predict(people()).astype(object)
    answers[:40] = "maybe"
    evaluation = clearlearn.evaluate_table(
        model, people().with_columns(y=pl.Series(list(answers))), metric="accuracy"
    )
    assert (evaluation.score, evaluation.findings[0].kind) == (0.9, "unseen_class")


def test_the_tree_does_not_memorise_levels_of_a_row_or_two(people):
    cabin = [f"C{k // 2}" if k < 200 else None for k in range(600)]
    table = people(600).with_columns(cabin=pl.Series(cabin))
    tree = clearlearn.fit(table, "y", model="small-tree", keep="cabin").model
    assert "cabin" not in str(tree.rules())
    assert tree.get_n_leaves() > 2


@pytest.mark.parametrize("metric", ["auc", "balanced_accuracy"])
def test_the_black_box_finds_what_the_readable_models_cannot(metric):
    x = np.random.default_rng(0).normal(size=(3, 1500))
    sign = np.where(x[2] > -0.5, "up", "down")
    table = pl.DataFrame({"a": x[0], "b": x[1], "sign": sign, "once": np.arange(1500) == 7})
    table = table.with_columns(y=(x[0] > 0.5) ^ (x[1] > 0.5) ^ (sign == "up"))
    study = clearlearn.fit(table, "y", model="linear", metric=metric, folds=2)
    scores = {entry.model: entry.score for entry in study.leaderboard}
    assert scores["linear"] < 0.75 < 0.97 < scores["boosting"]


def test_a_near_perfect_model_wins_however_unsure_the_baselines_score_is():
    year = 2000 + np.arange(96) // 12
    x = np.arange(96) + np.random.default_rng(0).normal(size=(2, 96))
    study = clearlearn.fit(pl.DataFrame({"year": year, "x": x[0], "y": 3 * x[1]}), "y")
    assert study.winner == "linear"
    assert study.score == pytest.approx(study.leaderboard[0].score, abs=0.002)


def test_one_wild_target_does_not_make_a_signal(people):
    y = np.random.default_rng(1).normal(size=300)
    y[7] = -9999
    assert clearlearn.fit(people(300).with_columns(y=y), "y").winner == "baseline"


def test_the_choice_does_not_depend_on_the_targets_unit(people):
    table = people(120).with_columns(y=(pl.col("a") + pl.col("c") / 2) * 1e-19).drop("c")
    assert clearlearn.fit(table, "y", metric="rmse", folds=3).winner == "linear"
