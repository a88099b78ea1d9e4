import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sk
from sklearn.model_selection import KFold

from clearlearn import DecisionTreeClassifier, DecisionTreeRegressor, read_table
from clearlearn.tree import pruning


def noisy(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, ((X[:, 0] > 0) & (X[:, 1] > -0.5)) ^ (random.random(n_rows) < 0.12)


def all_prunings(splits, node=0):
    """The leaves of every subtree that keeps the root."""
    below = product(*(all_prunings(splits, child) for child in splits.children(node)))
    return [[node]] + [sum(parts, []) for parts in below if parts]  # noqa: RUF017


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("by_error", [False, True])
def test_each_price_gives_the_smallest_of_the_cheapest_subtrees(seed, by_error):
    X, y = noisy(120, seed)
    frame = pd.DataFrame({"x": X[:, 0], "k": np.digitize(X[:, 1], [-0.5, 0.5]).astype(str)})
    tree = DecisionTreeClassifier(max_depth=4, splits="multiway").fit(frame, y).model_.tree
    cost, options = pruning.training_cost(tree, by_error), all_prunings(tree.splits)
    strength = pruning.strengths(tree, cost)
    for price in np.geomspace(1e-4, 0.3, 25):
        best = min(options, key=lambda leaves: cost[leaves].sum() + price * len(leaves))
        assert tree.cut(strength > price).is_leaf.sum() == len(best)
        assert tree.cut(pruning.cheapest_subtree(tree, cost + price)).is_leaf.sum() == len(best)


def test_the_path_is_scikit_learns():
    X, y = noisy()
    X, y = X.astype(np.float32), y + X[:, 2]
    ours, theirs = (
        kind(min_samples_leaf=8).cost_complexity_pruning_path(X, y)
        for kind in (DecisionTreeRegressor, sk.DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)
    refitted = (
        DecisionTreeRegressor(min_samples_leaf=8, ccp_alpha=a).fit(X, y) for a in ours.ccp_alphas
    )
    assert [tree.get_n_leaves() for tree in refitted] == list(ours.n_leaves)


def test_validation_losses_equal_refitting_at_each_price():
    X, y = noisy(150)
    folds = list(KFold(3).split(X))
    path = DecisionTreeClassifier(prune="cv", cv=folds).fit(X, y).pruning_path_
    middles = np.append(np.sqrt(path.ccp_alphas[:-1] * path.ccp_alphas[1:]), 9)
    for price, loss, error in zip(middles, path.validation_loss, path.standard_error, strict=True):
        p = np.concatenate(
            [
                DecisionTreeClassifier(ccp_alpha=price).fit(X[a], y[a]).predict_proba(X[b])
                for a, b in folds
            ]
        )
        brier = ((p - np.eye(2)[y * 1]) ** 2).sum(axis=1)
        assert (loss, error) == pytest.approx((brier.mean(), brier.std() / np.sqrt(150)))


def test_the_depth_curve_equals_refitting_at_each_depth():
    X, y = noisy(150)
    folds = list(KFold(3).split(X))
    curve = DecisionTreeClassifier(cv=folds).depth_curve(X, y)
    assert curve.training_error[-1] == pytest.approx(0)
    for depth in curve.depths:
        tree = DecisionTreeClassifier(max_depth=depth)
        assert curve.training_error[depth] == pytest.approx(1 - tree.fit(X, y).score(X, y))
        held_out = np.mean([1 - tree.fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds])
        assert curve.validation_error[depth] == pytest.approx(held_out)


def test_the_one_standard_error_rule():
    X, y = noisy(300)
    y = y + X[:, 2]
    least, simple = (DecisionTreeRegressor(prune="cv", se_rule=se).fit(X, y) for se in (0, 1))
    path = least.pruning_path_
    best = path.validation_loss.argmin()
    within = path.validation_loss <= path.validation_loss[best] + path.standard_error[best]
    assert (
        least.get_n_leaves()
        == path.n_leaves[best]
        > simple.get_n_leaves()
        == path.n_leaves[within].min()
    )


@pytest.mark.parametrize("prune", ["cv", "pessimistic", "reduced_error"])
def test_pruning_removes_noise(prune):
    (X, y), (new_X, new_y) = noisy(2000), noisy(5000, seed=1)
    full, pruned = (DecisionTreeClassifier(prune=p).fit(X, y) for p in (None, prune))
    assert pruned.get_n_leaves() < full.get_n_leaves() / 2
    assert pruned.score(new_X, new_y) > full.score(new_X, new_y) + 0.03
    assert sum(rule.support for rule in pruned.rules()) == 2000


def test_pessimistic_pruning_of_quinlans_example():
    """Leaves of 6, 9 and 1 rows without error are charged 3.273 errors, more than one leaf is."""
    X, y = pd.DataFrame({"vote": ["n"] * 6 + ["y"] * 9 + ["u"]}), [0] * 15 + [1]
    tree = DecisionTreeClassifier(splits="multiway").fit(X, y).model_.tree
    assert pruning.pessimistic_cost(tree, 0.25)[1:].sum() == pytest.approx(3.273, abs=1e-3)
    assert (
        DecisionTreeClassifier(splits="multiway", prune="pessimistic").fit(X, y).get_n_leaves() == 1
    )


@pytest.mark.parametrize("prune", ["cv", "pessimistic", "reduced_error"])
def test_sibling_leaves_that_agree_are_merged(prune):
    X = pd.DataFrame({"kind": np.repeat(["a", "b", "c", "d", "e", None], 20)})
    y = np.repeat([0, 1, 0, 2, 1, 2], 20)
    tree = DecisionTreeClassifier(splits="multiway", prune=prune).fit(X, y)
    premises = [rule.premise() for rule in tree.rules()]
    assert premises == ["if kind in {a, c}", "if kind in {b, e}", "if (kind is d or missing)"]
    np.testing.assert_array_equal(tree.predict(X), y)


def test_smoothing_keeps_log_loss_finite_and_labels_unchanged():
    X, y = noisy()
    plain, smooth = (DecisionTreeClassifier(smoothing=s).fit(X, y) for s in (0, 1))
    assert plain.predict_proba(X).min() == 0 < smooth.predict_proba(X).min()
    np.testing.assert_allclose(smooth.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(smooth.predict(X), plain.predict(X))


@pytest.mark.parametrize("name", ["titanic", "penguins", "california"])
def test_rparts_trees_and_complexity_tables(data, name):
    r = json.loads((data / "reference" / f"rpart_{name}.json").read_text())
    table = pd.read_csv(data / r["file"])[[r["target"], *r["predictors"]]].dropna()
    X, y = table[r["predictors"]], table[r["target"]]
    tree = (
        DecisionTreeRegressor()
        if name == "california"
        else DecisionTreeClassifier(prune_cost="error")
    )
    path = tree.set_params(min_samples_split=20, min_samples_leaf=7).cost_complexity_pruning_path(
        X, y
    )
    root = path.impurities[-1]
    for row, k in zip(r["cptable"], range(-1, -99, -1), strict=False):
        ours = max(0.01, path.ccp_alphas[k] / root), path.n_leaves[k] - 1, path.impurities[k] / root
        assert ours == pytest.approx((row["cp"], row["nsplit"], row["rel_error"]), rel=1e-9)

    fitted = tree.set_params(ccp_alpha=0.01 * root).fit(X, y).model_.tree
    columns = np.array([*r["predictors"], "<leaf>"])[fitted.splits.feature]
    assert sorted(zip(fitted.count, columns, strict=True)) == sorted(
        (n["n"], n["var"]) for n in r["nodes"]
    )
    cuts = {float(n["split"].split("< ")[1]) for n in r["nodes"] if "< " in n["split"]}
    thresholds = fitted.splits.threshold
    assert sorted(set(thresholds[~np.isnan(thresholds)])) == pytest.approx(sorted(cuts), rel=1e-6)


@pytest.mark.filterwarnings("ignore::clearlearn.core.errors.DataWarning")
@pytest.mark.parametrize(
    "options",
    [{"criterion": "gain_ratio", "splits": "multiway", "prune": "pessimistic"}, {"prune": "cv"}],
    ids=str,
)
def test_adult_error_is_at_most_that_published_for_c45(data, options):
    train, test = (
        read_table(data / "tables" / f"adult_{part}.csv.gz").drop_nulls()
        for part in ("train", "test")
    )
    tree = DecisionTreeClassifier(**options).fit(train[:, :14], train[:, 14])
    assert (len(train), len(test)) == (30162, 15060)
    assert 1 - tree.score(test[:, :14], test[:, 14].str.strip_suffix(".")) <= 0.1554


def test_many_weak_classes_are_not_pruned_to_one_leaf():
    random = np.random.default_rng(0)
    y = np.arange(2200) % 20
    X = random.normal(size=(20, 10))[y] + 1.5 * random.normal(size=(2200, 10))
    tree = DecisionTreeClassifier(prune="cv").fit(X[:200], y[:200])
    assert tree.pruning_path_.n_leaves[tree.pruning_path_.validation_loss.argmin()] <= 2
    assert tree.score(X[200:], y[200:]) > 0.15


@pytest.mark.parametrize(("seed", "flipped"), [(1, 0.1), (2, 0.1), (0, 0.5)])
def test_the_error_rate_chooses_among_larger_trees_of_similar_loss(seed, flipped):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 3))
    y = (X.sum(axis=1) > 0) ^ (random.random(300) < flipped)
    folds = list(KFold(3).split(X))
    tree = DecisionTreeClassifier(prune="cv", cv=folds).fit(X, y)
    path, loss = tree.pruning_path_, tree.pruning_path_.validation_loss
    best = np.flatnonzero(loss <= loss.min() + 1e-12)[-1]
    middles = np.append(np.sqrt(path.ccp_alphas[:-1] * path.ccp_alphas[1:]), 1)

    def errors(k):
        fit = DecisionTreeClassifier(ccp_alpha=middles[k]).fit
        return sum((fit(X[a], y[a]).predict(X[b]) != y[b]).sum() for a, b in folds)

    close = [
        k for k in range(best, -1, -1) if loss[k] <= loss[best] + 2 * path.standard_error[best]
    ]
    chosen = min(close, key=errors)
    assert tree.ccp_alpha_ == path.ccp_alphas[chosen]


def test_huge_weights_prune_a_regression_tree_as_equal_ones_do():
    X, y = noisy()
    tree = DecisionTreeRegressor(prune="cv")
    expected = tree.fit(X, 1.0 * y).apply(X)
    np.testing.assert_array_equal(tree.fit(X, 1.0 * y, np.full(400, 1e200)).apply(X), expected)
