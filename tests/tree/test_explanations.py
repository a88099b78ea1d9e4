import re

import numpy as np
import pandas as pd
import pytest

from clearlearn import DecisionTreeClassifier, DecisionTreeRegressor, load, read_table, save


def meets(X, text):
    """Apply one printed condition, knowing only the text."""
    if found := re.fullmatch(r"\((.*) or missing\)", text):
        return meets(X, found[1]) | X[re.search("[a-z]{4,}", found[1])[0]].isna()
    if found := re.fullmatch(r"(\w+) is (not )?missing", text):
        return X[found[1]].isna() ^ bool(found[2])
    if found := re.fullmatch(r"(\w+) (is not|not in|is|in) \{?(.*?)\}?", text):
        cells = X[found[1]].map(lambda value: str(value).lower())
        return (cells.isin(found[3].split(", ")) ^ ("not" in found[2])) & X[found[1]].notna()
    return X.eval(text)


def table(seed, n_rows, gaps):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "small": random.normal(size=n_rows) * 1e-5,
            "large": 1.8e9 + random.integers(20, size=n_rows),
            "kind": random.choice(list("abcdefgh"), n_rows),
            "flag": pd.array(random.random(n_rows) < 0.5, "boolean"),
        }
    )
    return X.mask(random.random(X.shape) < gaps), random.integers(3, size=n_rows)


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "options", [{}, {"splits": "multiway"}, {"splits": "multiway", "prune": "pessimistic"}], ids=str
)
def test_a_printed_rule_selects_exactly_the_rows_of_its_leaf(options, gaps):
    X, y = table(0, 120, gaps)
    tree = DecisionTreeClassifier(**options).fit(X, y)
    rows = pd.concat([X, table(1, 300, 0.3)[0]], ignore_index=True)
    leaves = tree.apply(rows)
    assert tree.get_n_leaves() > 10
    for rule in tree.rules():
        tests = str(rule).removeprefix("if ").split(" then ")[0].split(" and ")
        np.testing.assert_array_equal(
            np.all([meets(rows, t) for t in tests], axis=0), leaves == rule.node
        )
        assert rule.support == np.sum(leaves[:120] == rule.node)
        assert len({condition.feature for condition in rule.conditions}) == len(tests)


@pytest.mark.parametrize(
    ("x", "premise"),
    [
        ([5, 5, np.nan, np.nan], "if x is missing"),
        ([0.001, 0.002, 0.003, 0.004], "if x > 0.0025"),
        ([1800000001, 1800000002, 1800000003, 1800000004], "if x > 1800000002.5"),
        (np.float32([1, 1.9, 3.0, 4]), "if x > 2.45"),
        (["a", "a", "missing", "missing"], "if x is 'missing'"),
        (["a", "a", "b, c\n", "b, c\n"], "if x is 'b, c\\n'"),
    ],
)
def test_rules_are_in_the_users_terms(x, premise):
    rules = DecisionTreeClassifier().fit(pd.DataFrame({"x": x}), [0, 0, 1, 1]).rules()
    assert [rule.premise() for rule in rules if rule.prediction == 1] == [premise]


def test_dates_split_on_parts_that_a_person_can_read():
    days = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=800)})
    tree = DecisionTreeClassifier().fit(days, days["day"].dt.day_of_week >= 5)
    assert [r.premise() for r in tree.rules() if r.prediction] == ["if weekday(day) in {Sat, Sun}"]
    assert list(tree.predict(pd.DataFrame({"day": ["2024-03-01", "2024-03-02"]}))) == [False, True]


def test_a_rows_path_reproduces_its_prediction():
    X, y = table(2, 80, 0.2)
    tree = DecisionTreeClassifier(smoothing=1).fit(X, y)
    paths = tree.explain(X)
    assert [path.prediction for path in paths] == list(tree.predict(X))
    np.testing.assert_array_equal(
        [list(p.probabilities.values()) for p in paths], tree.predict_proba(X)
    )
    for row, path in enumerate(paths[:10]):
        assert path.steps[0].node == 0
        assert all(meets(X, str(step.condition))[row] for step in path.steps)


def test_play_tennis_gives_quinlans_tree(data):
    days = read_table(data / "textbook" / "play_tennis.csv")
    X, y = days.drop("play"), days["play"]
    for criterion in ("entropy", "gain_ratio"):
        tree = DecisionTreeClassifier(criterion=criterion, splits="multiway").fit(X, y)
        workings = tree.explain(X, y, node=0)
        assert (workings.chosen, tree.get_n_leaves(), round(workings.entropy, 3)) == (
            "outlook",
            5,
            0.940,
        )
        gains = {c.feature: round(c.gain, 3) for c in workings.candidates}
        assert gains == {"outlook": 0.247, "humidity": 0.152, "windy": 0.048, "temperature": 0.029}
    sunny = tree.explain(X, y, node=3)
    assert (sunny.chosen, sunny.support, round(sunny.candidates[0].gain, 3)) == (
        "humidity",
        5,
        0.971,
    )


def test_the_restaurant_gains(data):
    visits = read_table(data / "textbook" / "restaurant.csv")
    X, y = visits.drop("WillWait"), visits["WillWait"]
    workings = (
        DecisionTreeClassifier(criterion="entropy", splits="multiway").fit(X, y).explain(X, y)
    )
    gains = {c.feature: round(c.gain, 3) for c in workings.candidates}
    assert (workings.chosen, gains["Patrons"], gains["Type"]) == ("Patrons", 0.541, 0)


def test_a_regression_node_is_worked_in_variances():
    X, y = [[1], [2], [3], [4]], [0, 2, 10, 12]
    workings = DecisionTreeRegressor().fit(X, y).explain(X, y)
    assert (workings.measure, workings.entropy, workings.candidates[0].gain) == ("variance", 26, 25)


def test_a_tree_thousands_of_levels_deep_fits_prints_and_saves(tmp_path):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    save(DecisionTreeClassifier().fit(X, y), tmp_path / "deep.clm")
    tree = load(tmp_path / "deep.clm")
    assert tree.get_depth() == 2999
    assert str(tree.explain()).count("then") == 3000
    assert len(tree.explain(X[-1:])[0].steps) == 2999
    np.testing.assert_array_equal(tree.predict(X), y)
    assert tree.cost_complexity_pruning_path(X, y).n_leaves[[0, -1]].tolist() == [3000, 1]
