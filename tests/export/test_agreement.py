"""Every engine answers as predict does."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.additive.model import AdditiveModel
from clearlearn.additive.terms import Axis, Term
from clearlearn.core.target import Target
from clearlearn.study.applying.predicting import predict_table

ODD = ["<script>", "O'Brien\"; --", "[bold]", "$x_1$", "=1+1", "a\\", "%s {x} ?", "\x1b[2J\n", "v1"]
FAMILIES = {
    "tree": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "linear": ("LogisticRegression", "LinearRegression"),
    "additive": ("AdditiveClassifier", "AdditiveRegressor"),
    "bayes": ("NaiveBayes", None),
}
KINDS = [(f, n) for f in FAMILIES for n in (2, 4, 0) if n or f != "bayes"]


def learner(family, classify, **parameters):
    return getattr(clearlearn, FAMILIES[family][not classify])(**parameters)


def mixed(seed, gaps, n_rows=400):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "x": random.normal(size=n_rows),
            "count": random.integers(5, size=n_rows),
            "two": random.choice([3.0, 8.0], n_rows),
            "flag": random.random(n_rows) < 0.4,
            "colour": random.choice(["red", "Light blue", "green", "NA"], n_rows),
            "seen": (random.uniform(-2.4e12, 4.3e12, n_rows)).astype("M8[ms]"),
        }
    )
    signal = frame.select(
        pl.col("x") * (1 + 2 * pl.col("flag"))
        + (pl.col("colour") == "red") * 2
        + (pl.col("count") + pl.col("two")) / 3
        + (pl.col("seen").dt.year() - 1990) / 50
        + (pl.col("seen").dt.month() + pl.col("seen").dt.hour()) / 5
        + pl.col("seen").dt.weekday() / 2
    ).to_series()
    holed = (column.set(pl.Series(random.random(n_rows) < gaps), None) for column in frame)
    return pl.DataFrame(holed), signal.to_numpy()


@cache
def fitted(family, n_classes, gaps):
    frame, y = mixed(0, gaps)
    classes = np.array(list("abcd"))[y.argsort().argsort() * n_classes // len(y)]
    return learner(family, n_classes > 0).fit(frame, classes if n_classes else y)


@pytest.mark.parametrize(("family", "n_classes"), KINDS)
def test_gaps_unseen_levels_flags_and_dates(engine, agree, family, n_classes):
    if (family, engine.dialect) == ("bayes", "onnx"):
        with pytest.raises(clearlearn.InputError, match="naive Bayes"):
            engine.score(fitted(family, n_classes, 0), None)
        return
    frame = mixed(1, 0.15)[0]
    frame = frame.with_columns(pl.col("colour").replace({"green": "mauve", "red": " RED"}))
    for gaps in (0, 0.1):
        agree(engine, fitted(family, n_classes, gaps), pl.concat([frame, mixed(0, gaps)[0]]))


def test_every_day_of_leap_years_and_centuries(engine, agree):
    days = np.concatenate(
        [np.datetime64(f"{y}-12-25") + np.arange(440) for y in (1899, 1969, 1999)]
    )
    frame = pl.DataFrame({"day": days})
    y = np.random.default_rng(0).normal(size=len(days))
    agree(engine, clearlearn.LinearRegression(penalty=1).fit(frame, y), frame)


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (
            ["Yes", "no way", "U.S.", "3.", "Dr"],
            [" YES ", "yes.", "yes..", "No \t Way", "no\u00a0way", "noway", "u.s", "3", "dr.", "."],
        ),
        (["a", "A", "b", " b", "c "], [" a", "A\t", "B", "b ", " b ", "c", "a."]),
        (
            ["Été", "Straße", "οδός", "съешь же ещё этих мягких булок", "東京", "ﬁn", "is", "Ａ"],
            [
                "ÉTÉ", "e\u0301te\u0301", "ete", "STRASSE", "ΟΔΌΣ", "FIN", "İS", "ıs", "a", "ａ",
                "СЪЕШЬ ЖЕ  ЕЩЁ ЭТИХ МЯГКИХ БУЛОК.", "東京\u3000", "東",
            ],
        ),
        ([f"town {i}" for i in range(300)], [f"TOWN {i}" for i in range(310)]),
    ],
)  # fmt: skip
def test_levels_in_other_spellings(engine, agree, levels, cells):
    y = np.arange(len(levels)) ** 1.5
    model = clearlearn.LinearRegression(penalty=0.1).fit(pl.DataFrame({"c": levels}), y)
    agree(engine, model, pl.DataFrame({"c": [*levels, *cells, "", None]}))


def test_a_missing_marker_is_not_respelt_as_a_level(engine, tmp_path):
    (tmp_path / "t.csv").write_text("c,y\n" + "Null,1\nfull,5\nNULL,9\n" * 30)
    model = clearlearn.fit(tmp_path / "t.csv", "y", model="tree", task="regression").model
    frame = pl.DataFrame({"c": ["Null", "NULL", "null"]})
    expected = predict_table(model, frame).frame["prediction"].to_list()
    assert expected[0] != expected[1]
    assert list(engine.score(model, frame)[0]) == expected


@pytest.mark.parametrize("family", ["tree", "linear"])
def test_odd_names_stay_text(engine, agree, family):
    random = np.random.default_rng(0)
    names = [*ODD, "true", "t", "answer", "top", "prediction", "é" * 30]
    frame = pl.DataFrame(
        {
            name: random.choice(ODD, 200) if j % 2 else random.random(200)
            for j, name in enumerate(names)
        }
    )
    agree(engine, learner(family, True).fit(frame, random.choice(ODD, 200)), frame)


def test_additive_pairs_and_values_on_a_cut(engine, agree):
    random, frame = np.random.default_rng(0), mixed(0, 0.1)[0].select("x", "colour", "flag")
    model = clearlearn.AdditiveClassifier()
    schema = clearlearn.LinearRegression(penalty=1).fit(frame, np.arange(len(frame))).model_.schema
    none = np.zeros(0, np.int32)
    x = Axis(0, np.unique(frame["x"].drop_nulls())[:299], none)
    colour = Axis(1, np.zeros(0), np.array([2, 0, 1, 2], np.int32))
    flag, known = Axis(2, np.array([0.5]), none), Axis(0, np.zeros(0), none)
    terms = []
    for axes in ([x], [known], [colour, x], [flag, colour], [known, flag]):
        shape = [axis.n_bins for axis in axes]
        terms.append(Term(tuple(axes), random.normal(size=(3, *shape)), np.ones(shape)))
    model.model_ = AdditiveModel(schema, Target("y", (5, 6, 7), "int64"), np.ones(3), tuple(terms))
    agree(engine, model, frame)


def test_bayes_of_word_counts_and_of_one_class(database, agree):
    counts = pl.DataFrame(np.random.default_rng(0).poisson(2, (40, 5)))
    agree(database, clearlearn.NaiveBayes(numbers="counts").fit(counts, np.arange(40) % 3), counts)
    agree(database, clearlearn.NaiveBayes().fit(counts, ["only"] * 40), counts)


def test_thresholds_hold_to_the_last_bit(engine, agree):
    random = np.random.default_rng(0)
    x = random.normal(size=300) * 10.0 ** random.integers(-30, 30, 300)
    # SQLite 3.40 misreads the first two.
    x = np.append(x, [6.40422650443282e-09, 1.661181719037759e-07, 1e300, -1e-300, 1800000002])
    x = np.concatenate([x, np.nextafter(x, np.inf)])
    model = clearlearn.DecisionTreeRegressor().fit(pl.DataFrame({"x": x}), x.argsort().argsort())
    cuts = model.model_.tree.splits.threshold
    cuts = cuts[np.isfinite(cuts)]
    assert len(cuts) == len(x) - 1
    agree(engine, model, pl.DataFrame({"x": np.concatenate([cuts, np.nextafter(cuts, np.inf)])}))


def test_a_chain_of_a_thousand_splits(engine, agree):
    frame = pl.DataFrame({"x": np.arange(1200)})
    model = clearlearn.DecisionTreeClassifier().fit(frame, np.arange(1200) % 2)
    assert model.get_depth() > 1000
    agree(engine, model, frame)


def test_a_bushy_tree_takes_several_steps(engine, agree):
    frame = pl.DataFrame({"x": np.arange(4096)})
    model = clearlearn.DecisionTreeRegressor().fit(frame, np.arange(4096))
    assert clearlearn.to_sql(model).count("_tree AS") == 2
    agree(engine, model, frame)


def test_over_a_thousand_terms(engine, agree):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.integers(9, size=(12, 600)).astype(float)).select(
        pl.all().replace(0, None)
    )
    model = clearlearn.LogisticRegression().fit(frame, np.arange(12) % 2 == 0)
    assert model.model_.size > 1000
    agree(engine, model, frame)


def test_many_classes_and_scores_that_underflow(engine, agree):
    frame = pl.DataFrame({"x": np.arange(260.0)})
    model = clearlearn.LogisticRegression().fit(frame, np.arange(260) // 2)
    agree(engine, model, pl.DataFrame({"x": [-1e6, 1e6, 3.3, 17.1]}))


def test_multiway_optimal_smoothed_and_constant_models(engine, agree):
    frame, y = mixed(0, 0.1, 80)
    for model in (
        clearlearn.DecisionTreeClassifier(splits="multiway", smoothing=3.0),
        clearlearn.OptimalTreeClassifier(max_depth=2),
        clearlearn.DecisionTreeClassifier(max_depth=0),
        clearlearn.LogisticRegression(penalty=1e9, l1_ratio=1),
    ):
        agree(engine, model.fit(frame, y > np.quantile(y, 0.3)), mixed(1, 0.2)[0])


read_once = cache(clearlearn.read_table)


@cache
def public(path, target, family):
    frame = read_once(path).drop("PassengerId", "Name", "Ticket", strict=False)
    limit = {"max_depth": 10} if family == "tree" else {}
    model = learner(family, "housing" not in path.name, **limit)
    return model.fit(frame.drop(target), frame[target]), frame.drop(target)


@pytest.mark.filterwarnings("ignore::clearlearn.DataWarning")
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("titanic.csv", "Survived"),
        ("adult_train.csv.gz", "column_15"),
        ("california_housing.csv.gz", "median_house_value"),
    ],
)
def test_every_row_of_public_tables(engine, agree, data, name, target):
    for family in FAMILIES:
        if family != "bayes" or not ("housing" in name or engine.dialect == "onnx"):
            agree(engine, *public(data / "tables" / name, target, family))


@pytest.mark.parametrize("levels", [["No", "Yes"], ["FALSE", "TRUE"], ["0", "1"]])
def test_a_flag_in_another_programs_words(levels, engine, agree):
    model = clearlearn.LinearRegression().fit(pl.DataFrame({"x": levels * 2}), [1, 5, 1, 5])
    agree(engine, model, pl.DataFrame({"x": ["no", "Yes", "True", "false", "0", "1", "maybe"]}))
