"""Every split is checked against a brute-force search written from the definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import tree as sk

from clearlearn import DecisionTreeClassifier, DecisionTreeRegressor, InputError
from clearlearn.probability import information_gain


def summed_impurity(y, w, criterion):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    p = np.bincount(y, w) / w.sum()
    p = p[p > 0]
    return (
        w.sum() * {"gini": 1 - p @ p, "entropy": -p @ np.log2(p), "error": 1 - p.max()}[criterion]
    )


def two_way_splits(column):
    """Every left side that a threshold or a set of levels can make, with gaps on either side."""
    missing, values = column.isna().to_numpy(), column.dropna().unique()
    if column.dtype.kind == "f":
        sides = [(column <= value).to_numpy() for value in values]
    else:
        subsets = (s for size in range(len(values) + 1) for s in combinations(values, size))
        cells = column.to_numpy(object, na_value="")
        sides = [np.isin(cells, subset) for subset in subsets]
    return sides + [side | missing for side in sides]


def least_impurity(X, y, w, criterion, min_leaf):
    sides = (
        s for name in X for s in two_way_splits(X[name]) if min_leaf <= s.sum() <= len(s) - min_leaf
    )
    costs = (sum(summed_impurity(y[s], w[s], criterion) for s in (left, ~left)) for left in sides)
    return min(costs, default=None)


def random_table(seed, n_classes, n_rows=45):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": random.normal(size=n_rows),
            "tied": random.integers(4, size=n_rows) / 2,
            "count": random.integers(-3, 3, size=n_rows) * 1.0,
            "kind": random.choice(list("abcdef"), n_rows),
        }
    )
    X["sparse"] = random.normal(size=n_rows).clip(0.6)
    X = X.mask(random.random(X.shape) < 0.2 * (seed % 2))
    y = random.integers(n_classes, size=n_rows) if n_classes else random.normal(size=n_rows) + 1e4
    return X, y, random.uniform(0.1, 2, n_rows) if seed % 3 == 0 else None


def rows_by_node(model, X):
    splits, reached = model.model_.tree.splits, {}
    for row, node in enumerate(model.apply(X)):
        while node >= 0:
            reached.setdefault(node, []).append(row)
            node = splits.parent[node]
    return splits, reached


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("min_leaf", [1, 6])
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [(c, k) for c in ("gini", "entropy", "error") for k in (2, 4)] + [("squared_error", 0)],
)
def test_every_split_is_the_best_one(criterion, n_classes, min_leaf, seed):
    X, y, weights = random_table(seed, n_classes)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    model = kind(criterion=criterion, min_samples_leaf=min_leaf).fit(X, y, weights)
    w = np.ones(len(y)) if weights is None else weights
    splits, reached = rows_by_node(model, X)
    assert len(reached) == len(splits) > 1
    for node, rows in reached.items():
        best = least_impurity(X.iloc[rows], y[rows], w[rows], criterion, min_leaf)
        children = [reached[child] for child in splits.children(node)]
        if children:
            found = sum(summed_impurity(y[side], w[side], criterion) for side in children)
            assert found == pytest.approx(best, abs=1e-8)
            assert min(map(len, children)) >= min_leaf
        else:
            assert best is None or len(set(y[rows])) == 1
        assert model.model_.tree.count[node] == len(rows)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n_classes", [0, 2])
def test_passing_over_blocks_of_rows_misses_no_cut(n_classes, seed):
    X, y, weights = random_table(seed, n_classes, n_rows=400)
    X, w = X[["smooth", "sparse"]], np.ones(400)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    w, criterion = w if weights is None else weights, kind().criterion
    leaf = kind(max_depth=1).fit(X, y, weights).apply(X)
    found = sum(summed_impurity(y[leaf == k], w[leaf == k], criterion) for k in (1, 2))
    assert found == pytest.approx(least_impurity(X, y, w, criterion, 1), abs=1e-8)


def test_sparse_rows_reach_the_leaves_of_their_dense_twins():
    X = sparse.random_array((600, 300), density=0.05, format="csr", rng=0)
    tree = DecisionTreeRegressor().fit(X, X.sum(axis=1))
    np.testing.assert_allclose(tree.predict(X), X.sum(axis=1))
    np.testing.assert_array_equal(tree.apply(X), tree.apply(X.toarray()))
    assert tree.explain(X[:2]) == tree.explain(X[:2].toarray())
    signed = sparse.csr_array(X - sparse.random_array(X.shape, density=0.05, rng=1))
    for depth in (0, 1, 30):  # zeros go either way, and the last columns are never tested
        tree = DecisionTreeRegressor(max_depth=depth).fit(signed, signed[:, :40].sum(axis=1))
        np.testing.assert_array_equal(tree.apply(signed), tree.apply(signed.toarray()))


@pytest.mark.parametrize("order", [["x", "kind"], ["kind", "x"]])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_column_that_gains_too_little_hides_no_other(order, n_jobs):
    random = np.random.default_rng(0)
    code, x = random.integers(5000, size=70_000), random.integers(2, size=70_000)
    y = 0.3 * x + 0.1 * random.normal(size=5000)[code] + random.normal(size=70_000)
    X = pd.DataFrame({"x": x, "kind": pd.Categorical(code)})[order]
    tree = DecisionTreeRegressor(max_depth=1, n_jobs=n_jobs)
    assert tree.fit(X, y).feature_importances_[order.index("x")] == 1
    tree.set_params(min_impurity_decrease=0.035)
    assert tree.fit(X, y).feature_importances_[order.index("kind")] == 1


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_weights_is_ignored_and_a_wild_target_is_refused(scale):
    X, y, weights = random_table(0, 3)
    expected = DecisionTreeClassifier().fit(X, y, weights).apply(X)
    found = DecisionTreeClassifier().fit(X, y, weights * scale).apply(X)
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(InputError, match="Change its units"):
        DecisionTreeRegressor().fit(X, y * scale)


@pytest.mark.parametrize(
    ("n_levels", "n_classes", "slack"), [(12, 5, 0), (14, 2, 0), (14, 5, 0.01)]
)
def test_many_levels_are_exact_or_close(n_levels, n_classes, slack):
    random = np.random.default_rng(n_levels)
    X = pd.DataFrame({"kind": random.integers(n_levels, size=300).astype(str)})
    y, w = random.integers(n_classes, size=300), np.ones(300)
    table = pd.crosstab(X["kind"], y).to_numpy()
    left = (np.arange(1, 2**n_levels - 1)[:, None] >> np.arange(n_levels) & 1) @ table
    purity = sum(
        (side**2).sum(axis=1) / side.sum(axis=1) for side in (left, table.sum(axis=0) - left)
    )
    leaf = DecisionTreeClassifier(max_depth=1).fit(X, y).apply(X)
    found = sum(summed_impurity(y[leaf == k], w[leaf == k], "gini") for k in (1, 2))
    whole = summed_impurity(y, w, "gini")
    assert whole - found == pytest.approx(whole - (300 - purity.max()), rel=slack + 1e-9)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.02},
        {"min_samples_split": 150},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"min_weight_fraction_leaf": 0.03},
        {"ccp_alpha": 0.005},
    ],
    ids=str,
)
def test_size_limits_mean_what_they_do_in_scikit_learn(limits):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 4)).astype(np.float32)
    y, w = (
        X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + random.normal(size=1500) / 4,
        random.random(1500),
    )
    ours, theirs = (
        kind(**limits).fit(X, y, w) for kind in (DecisionTreeRegressor, sk.DecisionTreeRegressor)
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_.sum(), 1)


@pytest.mark.parametrize("step", [1, 0.25, 2.0**-22])
def test_close_values_are_not_merged(step):
    X = 1800000000 + step * np.arange(1, 5)[:, None]
    tree = DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert tree.get_n_leaves() == 2
    assert list(tree.predict(X)) == [0, 0, 1, 1]
    assert tree.rules()[0].conditions[0].high == pytest.approx(
        1800000000 + 2.5 * step, abs=2.0**-22
    )


def test_sorting_survives_values_that_differ_only_in_their_last_bits():
    random = np.random.default_rng(0)
    x = np.append(1 + random.permutation(3000) * 2.0**-52, [-1e300, 1e300, -0.0, 0.0, np.nan])
    y = (x > 1 + 1234 * 2.0**-52).astype(int)
    tree = DecisionTreeClassifier().fit(x[:, None], y)
    assert tree.get_n_leaves() == 2
    np.testing.assert_array_equal(tree.predict(x[:, None]), y)


@pytest.mark.parametrize("splits", ["binary", "multiway"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "error"])
@pytest.mark.parametrize("n_levels", [60, 400, 10**6])
def test_many_levels_do_not_win_by_number_alone(n_levels, criterion, splits):
    random = np.random.default_rng(1)
    real = random.integers(2, size=600)
    X = pd.DataFrame(
        {"noise": random.integers(n_levels, size=600).astype(str), "real": real.astype(str)}
    )
    y = real ^ (random.random(600) < 0.36)
    tree = DecisionTreeClassifier(criterion=criterion, splits=splits, max_depth=1).fit(X, y)
    assert list(tree.feature_importances_) == [0, 1]


def test_many_levels_win_when_they_matter():
    random = np.random.default_rng(2)
    town, weak = random.integers(200, size=3000), random.random(3000)
    y = random.random(3000) < 0.1 + 0.6 * (town % 2) + 0.2 * weak
    tree = DecisionTreeClassifier(max_depth=1).fit(
        pd.DataFrame({"weak": weak, "town": town.astype(str)}), y
    )
    assert list(tree.feature_importances_) == [0, 1]


@pytest.mark.parametrize("seed", range(8))
def test_multiway_roots_follow_gain_and_gain_ratio(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({f"c{k}": random.integers(k, size=80).astype(str) for k in (2, 3, 4, 7, 9)})
    y = random.integers(3, size=80)
    gains = pd.Series({name: information_gain(y, X[name]) for name in X})
    ratios = (gains / [information_gain(X[name], X[name]) for name in X])[gains >= gains.mean()]
    for criterion, expected in (("entropy", gains.idxmax()), ("gain_ratio", ratios.idxmax())):
        tree = DecisionTreeClassifier(criterion=criterion, splits="multiway", max_depth=1).fit(X, y)
        assert X.columns[tree.feature_importances_.argmax()] == expected
        assert tree.get_n_leaves() == X[expected].nunique()


def test_multiway_splits_respect_the_limits():
    X, y, _ = random_table(1, 3, n_rows=300)
    assert (
        min(
            r.support
            for r in DecisionTreeClassifier(splits="multiway", min_samples_leaf=9).fit(X, y).rules()
        )
        >= 9
    )
    assert (
        DecisionTreeClassifier(splits="multiway", max_leaf_nodes=12).fit(X, y).get_n_leaves() == 12
    )


def test_the_random_criterion_follows_its_seed_and_still_fits():
    X, y, _ = random_table(2, 2, n_rows=200)
    trees = [
        DecisionTreeClassifier(criterion="random", random_state=seed).fit(X, y)
        for seed in (0, *range(30))
    ]
    assert trees[0].rules() == trees[1].rules()
    assert {tree.model_.tree.splits.feature[0] for tree in trees} == {0, 1, 2, 3, 4}
    assert all(tree.score(X, y) == 1 for tree in trees)


@pytest.mark.parametrize("offset", [2.0**30, -(2.0**30)])
def test_an_offset_in_the_target_does_not_decide_ties(offset):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 5)), random.integers(2**20, size=300) / 2**20
    plain, shifted = (DecisionTreeRegressor().fit(X, y + more) for more in (0, offset))
    np.testing.assert_array_equal(*(t.model_.tree.splits.feature for t in (plain, shifted)))
