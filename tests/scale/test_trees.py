from dataclasses import fields, replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import clearlearn
from clearlearn import DecisionTreeClassifier, DecisionTreeRegressor, InputError
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.stream import Stream, is_sampled
from clearlearn.core.training import training_set
from clearlearn.evaluate.folds import Forward
from clearlearn.tree.binned import fitting
from clearlearn.tree.binned.histograms import histograms, quantile_bins
from clearlearn.tree.structure import Splits

N = 12_000


def streamed(model, X, y, weights=None, groups=None, sample=2000, in_blocks=True):
    """The fitted model, and the name of the work in each pass."""
    rows, passes = training_set(X, y, is_classifier(model), weights, groups=groups), []
    blocks = [rows[np.arange(block.start, block.stop)] for block in row_blocks(len(rows), 3500)]
    blocks = blocks if in_blocks else [replace(block, groups=None) for block in blocks]

    def one_pass(work):
        passes.append(work.func.__name__)
        return summed(work, blocks)

    picked = np.flatnonzero(is_sampled(np.arange(len(rows)), sample / len(rows)))
    fitted = clone(model).fit(Stream(rows[picked], one_pass), None)
    fitted.model_.check()
    return fitted, passes


def coarse(model, n_classes=2, n=N, seed=0):
    """Every value has a bin of its own, so histograms lose nothing."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({
        "far": 1.8e9 + random.integers(0, 40, n),
        "gappy": np.where(random.random(n) < 0.1, np.nan, random.integers(-9, 9, n) / 8),
        "shop": random.choice(["north", "south", "west", "east", None], n),
        "town": random.integers(0, 30, n).astype(str),
        "member": random.random(n) < 0.3,
    })  # fmt: skip
    y = (X["far"] - 1.8e9) / 20 + X["gappy"].fillna(2) * (X["shop"] != "west") + X["member"]
    y = (y + X["town"].astype(int) % 3 / 2 + random.normal(size=n)).to_numpy()
    edges = np.linspace(1, 3, n_classes + 1)[1:-1]
    return X, np.digitize(y, edges) if is_classifier(model) else y + 1e6


def smooth(model, n, seed):
    random = np.random.default_rng(seed)
    X = random.random((n, 4))
    y = np.sin(3 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0.3137) + random.normal(size=n) / 4
    return X, y > 1 if is_classifier(model) else y


def assert_same_tree(fitted, expected, X):
    """Thresholds may lie elsewhere in the same gap, so it is the rows' leaves that are compared."""
    ours, theirs = fitted.model_.tree, expected.model_.tree
    np.testing.assert_array_equal(ours.splits.feature, theirs.splits.feature)
    np.testing.assert_array_equal(fitted.apply(X), expected.apply(X))
    for name in ("count", "weight", "value", "impurity"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9)


SAME = [
    (DecisionTreeClassifier(max_depth=4), 2),
    (DecisionTreeClassifier(max_depth=3, criterion="entropy", class_weight="balanced"), 5),
    (DecisionTreeClassifier(max_depth=3, criterion="gain_ratio", splits="multiway"), 3),
    (DecisionTreeClassifier(max_depth=2, criterion="error"), 3),
    (DecisionTreeClassifier(max_leaf_nodes=8), 2),
    (DecisionTreeClassifier(max_leaf_nodes=40), 3),
    (DecisionTreeClassifier(min_samples_leaf=30, prune="pessimistic", splits="multiway"), 2),
    (DecisionTreeClassifier(min_samples_leaf=20, ccp_alpha=5e-4), 2),
    (DecisionTreeRegressor(max_depth=4, min_samples_leaf=0.05), 0),
    (DecisionTreeRegressor(max_depth=9, min_samples_split=200), 0),
    (DecisionTreeRegressor(min_weight_fraction_leaf=0.013), 0),
    (DecisionTreeRegressor(min_impurity_decrease=0.002), 0),
]


@pytest.mark.parametrize("weights", ["equal", "counts", "fractions"])
@pytest.mark.parametrize(("model", "n_classes"), SAME, ids=repr)
def test_bins_that_lose_nothing_give_the_exact_tree(model, n_classes, weights):
    X, y = coarse(model, n_classes)
    drawn = np.random.default_rng(1).random(N)
    weights = {"equal": None, "counts": np.floor(4 * drawn), "fractions": drawn}[weights]
    fitted, passes = streamed(model, X, y, weights)
    assert len(passes) > 3
    kept = slice(None) if weights is None else weights > 0
    assert_same_tree(fitted, clone(model).fit(X, y, weights), X[kept])


@pytest.mark.parametrize("order", "CF")
def test_histograms_match_a_plain_search(order):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 7))
    X[:, 0], X[:, 1], X[:, 2] = np.exp(20 * X[:, 0]), np.tanh(X[:, 1]) * 1.7e308, X[:, 2] * 1e-320
    X[:, 3], X[:, 4], X[::7, 5], X[:, 6] = X[:, 3] > 0, 5, np.nan, np.rint(X[:, 6])
    y = random.integers(0, 3, 3000)
    bins = quantile_bins(training_set(X[:1000], y[:1000], True), Splits.none(), 256)
    X[-255:] = np.where(np.isinf(bins.cuts[:, :255]), -0.0, bins.cuts[:, :255]).T
    rows = training_set(np.asarray(X, order=order), y, True)
    (table,), _ = histograms(bins, Splits.none(), np.zeros(1, int), np.zeros(1), rows)
    expected = np.zeros_like(table)
    for j, column in enumerate(X.T):
        at = bins.starts[j] + np.searchsorted(bins.cuts[j], column)
        at[np.isnan(column)] = bins.starts[j + 1] - 1
        np.add.at(expected, (at, 0), 1)
        np.add.at(expected, (at, 1 + y), 1)
    np.testing.assert_array_equal(table, expected)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "options",
    [{"max_depth": 6}, {"prune": "cv", "max_leaf_nodes": 8}, {"prune": "cv", "se_rule": 0.25}],
    ids=repr,
)
def test_the_score_is_within_two_thousandths(kind, options):
    model = kind(min_samples_leaf=10, cv=3, **options)
    train, test = smooth(model, 100_000, 0), smooth(model, 100_000, 1)
    fitted, passes = streamed(model, *train, sample=20_000)
    assert "histograms" in passes
    assert fitted.score(*test) == pytest.approx(model.fit(*train).score(*test), abs=0.002)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(min_samples_leaf=300),
        DecisionTreeRegressor(min_weight_fraction_leaf=0.01, min_samples_split=900),
        DecisionTreeClassifier(prune="cv"),
        DecisionTreeClassifier(criterion="random", max_depth=12),
    ],
    ids=repr,
)
def test_a_thinned_tree_has_the_totals_and_limits_of_all_rows(model):
    X, y = smooth(model, 40_000, 0)
    fitted, passes = streamed(model, X, y, sample=1000)
    assert passes[-2:] == ["_picked", "_leaf_sums"]
    tree, leaves = fitted.model_.tree, fitted.apply(X)
    counts = np.bincount(leaves, minlength=len(tree))[tree.is_leaf]
    np.testing.assert_array_equal(tree.count[tree.is_leaf], counts)
    means = np.bincount(leaves, y, len(tree))[tree.is_leaf] / counts
    np.testing.assert_allclose(tree.value[tree.is_leaf, -1], means, atol=1e-12)
    assert len(counts) > 20
    assert counts.min() >= max(model.min_samples_leaf, model.min_weight_fraction_leaf * len(y))
    assert tree.count[~tree.is_leaf].min() >= model.min_samples_split
    assert fitted.get_depth() <= (model.max_depth or np.inf)


def test_one_fold_per_subtree_estimates_the_same_loss(monkeypatch):
    model = DecisionTreeRegressor(prune="cv", cv=3, min_samples_leaf=10)
    X, y = smooth(model, 50_000, 0)
    monkeypatch.setattr(fitting, "_ROWS_FOR_EVERY_FOLD", 0)
    ours, exact = streamed(model, X, y, sample=5000)[0].pruning_path_, model.fit(X, y).pruning_path_
    for summary in (np.min, np.max):
        assert summary(ours.validation_loss) == pytest.approx(summary(exact.validation_loss), 0.05)


@pytest.mark.parametrize("options", [{}, {"max_depth": 5}])
def test_pure_nodes_are_left_alone(options):
    X = np.random.default_rng(0).integers(0, 50, (N, 3))
    y = np.where(X[:, 0] > 30, 0.1, 0.7) + 1e6 * (X[:, 1] > 10)
    fitted, _ = streamed(DecisionTreeRegressor(**options), X, y, np.linspace(0.1, 1, N))
    assert fitted.get_n_leaves() == 4
    np.testing.assert_allclose(fitted.predict(X), y, rtol=1e-12)


def test_a_sharp_step_is_found_between_quantiles():
    X = np.random.default_rng(0).random((50_000, 1))
    for step in np.linspace(0.3, 0.7, 5):
        model = DecisionTreeClassifier(max_depth=1)
        fitted, _ = streamed(model, X, X[:, 0] > step, sample=20_000)
        assert fitted.model_.tree.splits.threshold[0] == pytest.approx(step, abs=2e-4)


@pytest.mark.parametrize("leaves", [None, 8])
def test_noise_is_pruned_away(leaves):
    X, _ = smooth(DecisionTreeRegressor(), N, 0)
    model = DecisionTreeRegressor(prune="cv", se_rule=0.25, max_leaf_nodes=leaves)
    assert streamed(model, X, np.random.default_rng(5).normal(size=N))[0].get_n_leaves() == 1


@pytest.mark.parametrize("cv", [3, Forward(3)], ids=repr)
@pytest.mark.parametrize("in_blocks", [True, False])
def test_pruning_respects_groups_and_time(cv, in_blocks):
    """Each day has its own level, which says nothing about any other day."""
    random, day = np.random.default_rng(0), np.arange(N) // 20
    X = np.column_stack([random.random(N // 20)[day], random.random(N) < 0.5])
    y = random.normal(size=N // 20)[day] + 2 * X[:, 1]
    model = DecisionTreeRegressor(prune="cv", se_rule=0.25, min_samples_leaf=3)
    assert streamed(model, X, y)[0].get_n_leaves() > 500
    fitted, _ = streamed(model.set_params(cv=cv), X, y, groups=day, in_blocks=in_blocks)
    assert fitted.get_n_leaves() == 2


def test_a_level_outside_the_sample_gets_its_split():
    outside = np.flatnonzero(~is_sampled(np.arange(N), 2000 / N))[-30:]
    shop = np.random.default_rng(0).integers(0, 3000, N).astype(str)
    shop[outside] = "new"
    X, y = pd.DataFrame({"shop": shop}), shop == "new"
    assert streamed(DecisionTreeClassifier(max_depth=1), X, y)[0].score(X, y) == 1


def test_with_too_many_cells_for_histograms_the_sample_gives_the_trunk():
    X = np.random.default_rng(0).integers(0, 40, (N, 12))
    y = X[:, 0] * 10 + X[:, 1] // 4
    fitted, passes = streamed(DecisionTreeClassifier(), X, y)
    assert "histograms" not in passes
    assert fitted.score(X, y) == 1


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_one_leaf_takes_one_pass(kind):
    model = kind(max_depth=0)
    X, y = coarse(model)
    fitted, passes = streamed(model, X, y)
    assert len(passes) == 1
    assert_same_tree(fitted, model.fit(X, y), X)


def test_a_table_within_the_allowance_gives_the_exact_tree():
    model = DecisionTreeRegressor(prune="cv")
    X, y = smooth(model, 3000, 0)
    for sample in (2000, 3000):
        assert_same_tree(streamed(model, X, y, sample=sample)[0], model.fit(X, y), X)


def test_threads_and_workers_change_nothing(client, tmp_path):
    model = DecisionTreeRegressor(prune="cv", min_samples_leaf=5)
    X, y = coarse(model, n=8000)
    lazy = dd.from_pandas(X, 3)
    there = clone(model).fit(lazy, y)
    with pytest.importorskip("dask").config.set(scheduler="sync"):
        here = model.set_params(n_jobs=1).fit(lazy, y)
    assert here.get_n_leaves() > 20
    for field in fields(Splits):
        np.testing.assert_array_equal(
            *(getattr(each.model_.tree.splits, field.name) for each in (here, there))
        )
    clearlearn.save(there, tmp_path / "tree.clm")
    np.testing.assert_array_equal(
        clearlearn.load(tmp_path / "tree.clm").predict(X), here.predict(X)
    )


@pytest.mark.parametrize(
    ("options", "named"),
    [({"prune": "reduced_error"}, "reduced_error"), ({"prune": "cv", "cv": [([0], [1])]}, "cv")],
)
def test_what_cannot_stream_is_refused_by_name(options, named):
    model = DecisionTreeClassifier(**options)
    with pytest.raises(InputError, match=f"{named}.* needs all its rows in memory"):
        streamed(model, *coarse(model))
