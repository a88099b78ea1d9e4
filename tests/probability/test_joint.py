import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import stats

from clearlearn import InputError
from clearlearn.probability import JointTable, information_gain

NAMES = ["box", "colour"]
LEVELS = {"box": ["first", "second"], "colour": ["red", "blue"]}
COUNTED = {"box": ["first"] * 2 + ["second"] * 2, "colour": ["red", "blue"] * 2, "n": [6, 2, 1, 3]}
ROWS = {name: np.repeat(COUNTED[name], COUNTED["n"]).tolist() for name in NAMES}
BOXES = JointTable([[6, 2], [1, 3]], LEVELS)


@pytest.mark.parametrize(
    "table",
    [
        BOXES,
        JointTable(np.array([[6, 2], [1, 3]]) / 12, NAMES, list(LEVELS.values())),
        JointTable({"first": {"red": 6, "blue": 2}, "second": {"red": 1, "blue": 3}}, NAMES),
        JointTable({(b, c): n for b, c, n in zip(*COUNTED.values(), strict=True)}, NAMES),
        JointTable.from_counts(pd.crosstab(*(pd.Series(ROWS[n], name=n) for n in NAMES))),
        JointTable.from_frame(pl.DataFrame(COUNTED), weights="n"),
        *(JointTable.from_frame(form(ROWS)) for form in (dict, pd.DataFrame, pa.table)),
    ],
)
def test_two_boxes(table):
    assert table.probability(box="first", given={"colour": "red"}) == approx(6 / 7)
    assert table.conditional("box", colour="red")["first"] == approx(6 / 7)
    assert table.marginal("colour")["red"] == approx(7 / 12)
    rule = table.bayes({"box": "first"}, {"colour": "red"})
    assert rule.posterior == approx(rule.likelihood * rule.prior / rule.evidence) == 6 / 7
    assert table.mutual_information(*NAMES) == approx(information_gain(*ROWS.values()))
    assert not table.independent(*NAMES)


def test_two_dice():
    dice = JointTable(np.ones((6, 6)), {"a": range(1, 7), "b": range(1, 7)})
    assert dice.probability(lambda row: row["a"] + row["b"] == 7) == approx(1 / 6)
    assert dice.probability(a=[1, 2], b=lambda b: b > 3) == approx(1 / 6)
    assert dice.probability(a=7) == 0
    assert (dice.expectation("a"), dice.variance("a")) == approx((3.5, 35 / 12))
    assert dice.variance(lambda row: 1e9 + row["a"] + row["b"]) == approx(35 / 6)
    assert dice.entropy() == approx(np.log2(36))
    assert dice.independent("a", "b")
    assert dice.given(lambda row: row["a"] + row["b"] == 7).covariance("a", "b") == approx(-35 / 12)


def test_agrees_with_sums_over_the_full_array():
    counts = np.random.default_rng(0).integers(4, size=(3, 4, 5))
    table, p = JointTable(counts, list("abc")), counts / counts.sum()

    def h(*summed):
        return stats.entropy(p.sum(axis=summed).ravel(), base=2)

    assert table.marginal("c", "a").p == approx(p.sum(axis=1).T)
    assert table.conditional(["a", "b"], c=2).p == approx(p[..., 2] / p[..., 2].sum())
    assert table.entropy("a", given="b") == approx(h(2) - h(0, 2))
    assert table.mutual_information("a", "b", given="c") == approx(h(0) + h(1) - h() - h(0, 1))
    assert JointTable.from_frame(table.sample(50_000, 0)).p == approx(p, abs=0.004)


def test_independence_in_pairs_and_given_a_third():
    parity = JointTable({(a, b, a ^ b): 1 for a in (0, 1) for b in (0, 1)}, list("abc"))
    assert parity.independent("a", "c")
    assert not parity.independent("a", "b", given="c")
    assert not parity.independent(["a", "b"], "c")
    assert not JointTable([[1, 1e-12], [1e-12, 1e-12]]).independent("x0", "x1")


def test_the_test_suits_the_counts():
    tea = JointTable([[3, 1], [1, 3]]).independence_test("x0", "x1")
    assert (tea.method, tea.statistic, tea.p_value) == ("Fisher's exact", 2, approx(34 / 70))
    large = JointTable([[30, 10, 0], [10, 30, 0]]).independence_test("x0", "x1")
    assert (large.dof, large.p_value) == (1, approx(stats.chi2(1).sf(20)))
    thin = JointTable(2 * np.eye(3)).independence_test("x0", "x1")
    assert (thin.method, thin.p_value) == ("permutation", approx(6 / 90, abs=0.01))


def test_many_columns_take_the_room_of_their_rows():
    frame = pl.DataFrame(np.random.default_rng(0).integers(10, size=(256, 80)))
    table = JointTable.from_frame(frame)
    assert table.entropy() == approx(8)
    with pytest.raises(InputError, match="limit"):
        _ = table.p


def test_missing_is_a_level():
    table = JointTable.from_frame(pd.DataFrame({"x": [1, 3, None, None]}))
    assert table.probability(x=None) == 0.5
    assert table.given(x=lambda x: True).expectation("x") == 2
    with pytest.raises(InputError, match="gaps"):
        table.expectation("x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BOXES.probability(colour="Red"), "Did you mean 'red'"),
        (lambda: BOXES.marginal("color"), "Did you mean 'colour'"),
        (lambda: BOXES.given(colour=[]), "probability 0"),
        (lambda: BOXES.expectation("box"), "real numbers"),
        (lambda: JointTable([[1, -1], [1, 1]]), "not negative"),
        (lambda: JointTable([[1, np.nan]]), "finite"),
        (lambda: JointTable([1, 2], NAMES), "1 distinct names"),
        (lambda: JointTable(pd.DataFrame(ROWS)), "from_frame"),
        (lambda: JointTable(BOXES.p).independence_test("x0", "x1"), "whole counts"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
