"""The optimal tree, against a search of every tree."""

import itertools
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

import clearlearn
from clearlearn import DecisionTreeClassifier, InputError, OptimalTreeClassifier
from clearlearn.tree.optimal import improving, search, solver
from clearlearn.tree.optimal.orderings import every_subset


def every_split(X):
    """Each test as the set of rows that pass it."""
    for name in X:
        column = X[name]
        missing = frozenset(np.flatnonzero(column.isna()))
        values = sorted(column.dropna().unique())
        if column.dtype.kind == "f":
            chosen = [values[:count] for count in range(len(values) + 1)]
        else:
            sizes = range(len(values) + 1)
            chosen = [some for size in sizes for some in itertools.combinations(values, size)]
        for some in chosen:
            rows = frozenset(np.flatnonzero(column.isin(some)))
            yield from (rows, rows | missing)


def exhaustive(X, y, weights, max_depth):
    """The least (errors, leaves) of any tree."""
    tests = set(every_split(X))

    @cache
    def best(rows, depth):
        counts = np.bincount(y[list(rows)], weights[list(rows)])
        options = [(counts.sum() - counts.max(), 1)]
        if depth != 0 and options[0][0]:
            for left in {rows & test for test in tests} - {rows, frozenset()}:
                a, b = (best(side, depth and depth - 1) for side in (left, rows - left))
                options.append((a[0] + b[0], a[1] + b[1]))
        return min(options)

    return best(frozenset(range(len(y))), max_depth)


def random_table(random, n_rows, n_columns):
    def column():
        kind = random.integers(3)
        if kind == 0:
            values = pd.Series(random.normal(size=n_rows))
        elif kind == 1:
            values = pd.Series(random.integers(random.integers(2, 6), size=n_rows), dtype=float)
        else:
            values = pd.Series(random.choice(list("abcdef")[: random.integers(2, 7)], n_rows))
        return values.mask(random.random(n_rows) < random.choice([0, 0.2]))

    X = pd.DataFrame({f"x{j}": column() for j in range(n_columns)})
    return X, random.integers(random.integers(2, 5), size=n_rows)


def outcome(model, X, y, weights=1):
    return ((model.predict(X) != y) * weights).sum(), model.get_n_leaves()


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    ("depth", "n_rows"), [(0, 9), (1, 40), (2, 40), (3, 22), (4, 15), (None, 13)]
)
def test_equals_exhaustive_search(depth, n_rows, seed):
    random = np.random.default_rng([seed, n_rows])
    X, y = random_table(random, n_rows, random.integers(1, 4))
    weights = random.integers(1, 6, n_rows) if seed % 3 else np.ones(n_rows, int)
    scale = 0.1 if seed % 3 == 2 else 1  # 0.1 + 0.2 has to tie with 0.3
    model = OptimalTreeClassifier(max_depth=depth).fit(X, y, sample_weight=weights * scale)
    assert outcome(model, X, y, weights) == exhaustive(X, y, weights, depth)
    assert model.is_optimal_
    assert depth is None or model.get_depth() <= depth
    model.model_.check()


@pytest.mark.parametrize("seed", range(6))
def test_a_search_of_depth_two_shared_by_threads_is_exact(seed, monkeypatch):
    monkeypatch.setattr(search, "_LARGE_NODE", 0)
    monkeypatch.setattr(improving, "_THREADED_CELLS", 0)
    X, y = random_table(np.random.default_rng(seed), 40, 4)
    model = OptimalTreeClassifier(max_depth=2, n_jobs=2).fit(X, y)
    assert outcome(model, X, y) == exhaustive(X, y, np.ones(40), 2)


@pytest.mark.parametrize("seed", range(12))
def test_columns_that_are_mostly_one_value_are_searched_exactly(seed):
    random = np.random.default_rng(seed)
    values = random.integers(-3, 4, size=(80, 4)) * (random.random((80, 4)) < [0.2, 0.5, 0.7, 1])
    X, y = (
        pd.DataFrame(values, columns=list("abcd"), dtype=float),
        random.integers(2 + seed % 3, size=80),
    )
    model = OptimalTreeClassifier(max_depth=2).fit(X, y)
    assert outcome(model, X, y) == exhaustive(X, y, np.ones(80), 2)


def test_a_long_search_of_depth_two_resumes_where_it_paused(monkeypatch):
    monkeypatch.setattr(search, "_LARGE_NODE", np.inf)
    X = np.random.default_rng(0).normal(size=(60_000, 40))
    y = (X[:, 38] > 0.3) ^ (X[:, 39] > -0.2)
    table = pd.DataFrame(X).rename(columns=str)
    model = OptimalTreeClassifier(max_depth=2).fit(table, y)
    assert outcome(model, table, y) == (0, 4)


def test_titanic_has_the_error_counts_that_contree_finds(data):
    table = pd.read_csv(data / "tables" / "titanic.csv")
    X, y = table[["Pclass", "SibSp", "Parch", "Fare"]], table["Survived"]
    models = [OptimalTreeClassifier(max_depth=depth).fit(X, y) for depth in (2, 3, 4)]
    assert [outcome(model, X, y)[0] for model in models] == [248, 231, 213]


@pytest.mark.parametrize(("depth", "n_rows", "n_classes"), [(2, 3000, 5), (3, 400, 2), (4, 70, 3)])
def test_makes_as_few_errors_as_contree(depth, n_rows, n_classes):
    peer = pytest.importorskip("pycontree").ConTree(max_depth=depth)
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=0)
    X = X.round(2)
    ours = OptimalTreeClassifier(max_depth=depth).fit(X, y)
    assert outcome(ours, X, y)[0] == (peer.fit(X, y).predict(X) != y).sum()


@pytest.mark.parametrize("n_levels", range(2, 10))
def test_the_orderings_cut_off_each_subset_once(n_levels):
    cuts = [tuple(own <= place) for own in every_subset(n_levels) for place in np.unique(own)[:-1]]
    assert len(cuts) == len(set(cuts)) == 2 ** (n_levels - 1) - 1
    assert not any(cut[-1] for cut in cuts)


def test_too_many_levels_are_not_called_optimal_unless_that_is_proved():
    random = np.random.default_rng(0)
    codes = random.integers(30, size=600)
    X = pd.DataFrame({"level": [f"l{code}" for code in codes], "x": random.normal(size=600)})
    noise = random.integers(3, size=600)
    assert not OptimalTreeClassifier(max_depth=2).fit(X, noise).is_optimal_
    assert OptimalTreeClassifier(max_depth=1).fit(X, noise).is_optimal_
    model = OptimalTreeClassifier().fit(X, codes % 3)
    assert (*outcome(model, X, codes % 3), model.is_optimal_) == (0, 3, True)


@pytest.mark.parametrize("depth", [2, 5, None])
def test_more_time_gives_a_better_tree_and_none_gives_the_greedy_one(depth, monkeypatch):
    """The clock here ticks once each time it is read."""
    ticks = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr(solver, "time", ticks)
    monkeypatch.setattr(improving, "time", ticks)
    X, y = random_table(np.random.default_rng(1), 4000 if depth == 2 else 500, 9)
    models = [
        OptimalTreeClassifier(max_depth=depth, time_limit=limit, n_jobs=1).fit(X, y)
        for limit in (0, 3, 8, 12, *([] if depth == 2 else [300, 3000]))
    ]
    outcomes = [outcome(model, X, y) for model in models]
    assert outcomes[0] == outcome(DecisionTreeClassifier(max_depth=depth).fit(X, y), X, y)
    assert outcomes == sorted(outcomes, reverse=True)
    assert outcomes[-1] < outcomes[0]
    assert not any(model.is_optimal_ for model in models)


@pytest.mark.parametrize(("depth", "n_rows"), [(2, 5000), (3, 700), (4, 80), (None, 25)])
def test_ties_break_the_same_way_on_any_number_of_threads(depth, n_rows, monkeypatch):
    monkeypatch.setattr(improving, "_THREADED_CELLS", 0)
    random = np.random.default_rng(0)
    X, y = np.tile(random.integers(6, size=(n_rows, 4)), 2), random.integers(2, size=n_rows)
    one, three = (OptimalTreeClassifier(max_depth=depth, n_jobs=n).fit(X, y) for n in (1, 3))
    assert one.is_optimal_
    assert str(one.rules()) == str(three.rules())


def test_a_greedy_tree_thousands_of_levels_deep_is_a_usable_start():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = OptimalTreeClassifier(max_depth=None, time_limit=0.2).fit(X, y)
    assert outcome(model, X, y) == (0, 3000)


def test_close_values_and_missing_values_print_as_they_are_tested():
    y = [0, 0, 1, 1]
    close = OptimalTreeClassifier().fit(1800000001.0 + np.arange(4)[:, None], y)
    assert "x0 > 1800000002.5" in str(close.rules())
    gaps = OptimalTreeClassifier().fit([[5], [5], [np.nan], [np.nan]], y)
    assert "if x0 is missing then 1" in str(gaps.rules())


def test_class_weights_count_in_the_errors():
    X, y = random_table(np.random.default_rng(3), 40, 3)
    y = y % 2
    model = OptimalTreeClassifier(max_depth=2, class_weight={0: 1, 1: 4}).fit(X, y)
    assert outcome(model, X, y, 1 + 3 * y) == exhaustive(X, y, 1 + 3 * y, 2)


def test_a_saved_tree_keeps_its_proof(tmp_path):
    X, y = random_table(np.random.default_rng(4), 60, 3)
    model = OptimalTreeClassifier().fit(X, y)
    clearlearn.save(model, tmp_path / "tree.clm")
    loaded = clearlearn.load(tmp_path / "tree.clm")
    assert loaded.is_optimal_
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("bad", [{"max_depth": -1}, {"time_limit": -1}, {"time_limit": "1"}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        OptimalTreeClassifier(**bad).fit([[0], [1]], [0, 1])


def test_a_floor_on_leaf_weight_is_kept_and_forfeits_the_proof():
    X, y = np.arange(20.0)[:, None], [1] + [0] * 9 + [1] * 10
    free, floored = (
        OptimalTreeClassifier(min_weight_fraction_leaf=f).fit(X, y) for f in (0.05, 0.2)
    )
    assert (free.get_n_leaves(), free.is_optimal_) == (3, True)
    assert ([rule.support for rule in floored.rules()], floored.is_optimal_) == ([10, 10], False)
