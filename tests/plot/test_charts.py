"""The numbers in the pictures, against scikit-learn or the model itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

from clearlearn import DecisionTreeClassifier, LogisticRegression
from clearlearn.evaluate.outcomes import Outcomes
from clearlearn.plot.charts import Axis
from clearlearn.plot.outcomes import calibration_bins, confusion_grid, roc_chart
from clearlearn.plot.scales import limits_of, ticks_of
from clearlearn.plot.trees import tree_diagram
from clearlearn.plot.weights import coefficient_bars


def guesses(n_classes, n_rows=2000, positive=1):
    random = np.random.default_rng(0)
    p = random.dirichlet(np.ones(n_classes), n_rows).round(3)
    truth = (random.uniform(size=(n_rows, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Outcomes(truth, p.argmax(axis=1), np.zeros(n_rows, int), p, n_classes, positive)


def test_the_confusion_matrix():
    outcomes = guesses(3)
    texts = confusion_grid(outcomes, "abc").texts
    expected = metrics.confusion_matrix(outcomes.truth, outcomes.predicted)
    assert [list(map(int, row)) for row in texts] == expected.tolist()


def test_small_classes_are_pooled_and_no_row_is_lost():
    grid = confusion_grid(guesses(100), range(100))
    assert len(grid.rows) == 30 and grid.rows[-1] == "(71 others)"
    assert sum(int(text.replace(",", "") or 0) for row in grid.texts for text in row) == 2000


@pytest.mark.parametrize("positive", [0, 1])
def test_the_area_under_the_roc_curve(positive):
    outcomes = guesses(2, positive=positive)
    curve = roc_chart(outcomes, "ab").series[-1]
    area = metrics.roc_auc_score(outcomes.truth == positive, outcomes.probabilities[:, positive])
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(area, abs=1e-3)
    assert curve.label == f"class {'ab'[positive]}"


def test_calibration():
    outcomes = guesses(2)
    outcomes.probabilities[:] = outcomes.probabilities * 0.9999 + 1e-6  # off the bins' edges
    said, happened, _ = calibration_bins(outcomes)
    expected = calibration_curve(outcomes.truth, outcomes.probabilities[:, 1], n_bins=10)
    np.testing.assert_allclose([happened, said], expected)
    assert calibration_bins(outcomes[:70])[2].min() >= 20


def test_a_diagram_holds_every_rule_and_a_cut_one_counts_the_rest():
    X = np.random.default_rng(0).normal(size=(400, 3))
    tree = DecisionTreeClassifier(max_leaf_nodes=40).fit(X, X.prod(axis=1) > 0)

    def ends(node):
        return [end for child in node.children for end in ends(child)] or [node]

    for end, rule in zip(ends(tree_diagram(tree.model_, 40).root), tree.rules(), strict=True):
        assert end.answer == str(rule.prediction) and f"of {rule.support:.0f} row" in end.detail
        assert [share for _, share in end.parts] == [s for s in rule.shares.values() if s]
    cut = ends(tree_diagram(tree.model_, 8).root)
    assert len(cut) == 8 and sum(end.leaves for end in cut) == tree.get_n_leaves()


def test_classes_with_intervals_are_set_against_the_first():
    outcomes = guesses(3, 300)
    X = outcomes.probabilities[:, :2] * [1, 1000]
    model = LogisticRegression(penalty=0).fit(X, outcomes.truth)
    summary = model.summary()
    for k, picture in enumerate(coefficient_bars(model.model_, 5)):
        assert picture.title == f"Log odds of {k + 1} against 0"
        for bar in picture.bars:
            j = summary.terms.index(bar.label)
            expected = np.array([summary.coefficients[k, j], *summary.intervals[k, j]])
            np.testing.assert_allclose([bar.value, *bar.interval], expected * X[:, j - 1].std())


@given(
    st.lists(st.floats(-1e100, 1e100, allow_subnormal=False), min_size=1, max_size=3),
    st.sampled_from([0, 2007, 1e12]),
)
def test_tick_labels_differ_and_lie_inside(values, offset):
    low, high = limits_of(Axis(""), np.array(values) + offset)
    ticks = ticks_of(Axis(""), low, high)
    assert 1 <= len(ticks) == len(set(ticks.values())) <= 7
    assert low - 1e-6 * (high - low) <= min(ticks) and max(ticks) <= high + 1e-6 * (high - low)
