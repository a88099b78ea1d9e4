import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score

from clearlearn import InputError, KMeans
from clearlearn.cluster.assignment import nearest
from clearlearn.cluster.choosing import Judge
from clearlearn.cluster.cloud import Cloud


def squares(X, centres):
    return np.nansum((X[:, None] - centres) ** 2, axis=2)


def textbook_lloyd(X, weights, centres, steps):
    for _ in range(steps):
        members = np.eye(len(centres))[squares(X, centres).argmin(axis=1)].T * weights
        centres = members @ np.nan_to_num(X) / (members @ ~np.isnan(X))
    return centres


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize(
    ("n", "width", "k"), [(300, 1, 3), (500, 7, 5), (301, 40, 6), (23_000, 4, 5)]
)
def test_every_step_is_the_textbook_one(n, width, k, gaps):
    random = np.random.default_rng(n)
    X, weights = random.normal(size=(n, width)), random.random(n) + 0.1
    start = X[:k].copy()
    X[random.random(X.shape) < gaps] = np.nan
    model = KMeans(k, init=start, max_iter=12, tol=0).fit(X, sample_weight=weights)
    centres = textbook_lloyd(X, weights, start, 12)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-10)
    np.testing.assert_array_equal(model.labels_, squares(X, centres).argmin(axis=1))
    assert model.inertia_ == pytest.approx(squares(X, centres).min(axis=1) @ weights)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 21), st.integers(-60, 60))
def test_float32_never_decides_a_near_tie(seed, width, k, power):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(k, width)) * 10.0 ** random.integers(-3, 4, (k, 1))
    a, b = centres[random.integers(k, size=(2, 100))]
    X = ((a + b) / 2 + (a - b) * random.normal(size=(100, 1)) * 1e-8) * 10.0**power
    exact = squares(X, centres * 10.0**power)
    chosen = exact[np.arange(100), nearest(X, centres * 10.0**power)]
    assert (chosen <= exact.min(axis=1) * (1 + 1e-13)).all()


def test_points_made_on_demand_give_the_fit_of_points_made_once(monkeypatch):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(5000, 2))).with_columns(
        shop=pl.Series(random.choice(list("abcdefgh"), 5000)).scatter(range(0, 5000, 9), None)
    )
    held = KMeans(5).fit(table)
    monkeypatch.setattr("clearlearn.cluster.space._HELD_CELLS", 0)
    on_demand = KMeans(5).fit(table)
    np.testing.assert_allclose(on_demand.cluster_centers_, held.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(on_demand.labels_, held.transform(table).argmin(axis=1))


def test_a_tied_row_keeps_the_label_that_predict_gives():
    X = [[0.0]] * 2 + [[4.0]] * 5 + [[np.nan]]
    for seed in range(6):
        assert KMeans(2, random_state=seed).fit(X).labels_.tolist() == [1] * 2 + [0] * 6


def test_seeding_sees_small_groups_beside_a_huge_value():
    X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    X[0], y[0] = 999_999_999_999, 4
    assert adjusted_rand_score(y, KMeans(5).fit_predict(X)) == 1


def test_distances_do_not_cancel_far_from_zero():
    X = 1.8e9 + np.array([[0.0], [1], [10], [11]])
    model = KMeans(2).fit(X)
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, 0, 1, 1]
    assert model.inertia_ == 1
    assert model.transform(X)[0].tolist() == [0.5, 10.5]


def test_iris_reaches_its_known_optimum():
    assert KMeans(3).fit(load_iris().data).inertia_ == pytest.approx(78.8514, abs=1e-4)


def test_an_empty_cluster_takes_the_worst_served_row():
    model = KMeans(3, init=[[0], [10], [1000]]).fit([[0], [1], [10], [11], [30]])
    assert model.cluster_centers_.ravel().tolist() == pytest.approx([0.5, 10.5, 30])


def test_too_few_distinct_rows_are_said():
    with pytest.warns(ConvergenceWarning, match="fill only 2 clusters"):
        model = KMeans(4).fit([[0.1], [0.7]] * 10)
    assert model.inertia_ == pytest.approx(0, abs=1e-25)
    assert model.n_iter_ < 5


def test_whole_weights_equal_repeats_and_zero_weights_keep_a_label():
    X = make_blobs(90, centers=3, random_state=1)[0]
    weights = np.arange(90) % 4
    weighted, repeated = KMeans(3).fit(X, None, weights), KMeans(3).fit(X.repeat(weights, 0))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(X))


def test_a_tiny_far_cluster_survives_the_sampled_starts():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    X[:3] += 1000
    assert np.bincount(KMeans(2).fit(X).labels_).tolist() == [59_997, 3]


def test_threads_and_memory_order_change_nothing():
    X = np.random.default_rng(0).normal(size=(40_000, 20))
    one = KMeans(8, max_iter=8, n_jobs=1).fit(X)
    three = KMeans(8, max_iter=8, n_jobs=3).fit(np.asfortranarray(X))
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)


@pytest.mark.parametrize("wild", [1e4, 1e15])
def test_neither_units_nor_a_wild_value_hide_scaled_clusters(wild):
    X, y = make_blobs(300, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    X[5, 0] = wild
    assert adjusted_rand_score(y, KMeans(3, standardize=True).fit_predict(X * [1, 1e6])) > 0.97


def test_a_row_with_gaps_goes_by_the_cells_that_it_has():
    X = np.array([[0.0, 0], [5, 5], [10, 10]]).repeat(10, axis=0)
    model = KMeans(3).fit(X)
    assert model.predict([[10, np.nan]]) == model.labels_[-1]


def test_categories_have_shares_for_centres():
    table = pl.DataFrame({"g": [10.0, 12, 14, 900, 1100], "kind": ["a", "a", "b", "b", "b"]})
    model = KMeans(2, init=[[12, 0.6, 0.4], [1000, 0, 1]]).fit(table)
    assert model.coordinates_ == ["g", "kind=a", "kind=b"]
    np.testing.assert_allclose(model.cluster_centers_, [[12, 2 / 3, 1 / 3], [1000, 0, 1]], 0, 1e-9)
    assert "g is high: mean 1000 (overall 407.2)" in str(model.explain())


@pytest.mark.parametrize("width", [4, 200])
def test_a_rows_parts_add_up_to_its_lead(width):
    X = make_blobs(60, width, centers=3, random_state=0)[0]
    X[0, 1] = np.nan
    model = KMeans(3, standardize=True, project=True).fit(X)
    rows = zip(model.explain(X), np.sort(model.transform(X) ** 2), model.labels_, strict=True)
    for index, (why, (best, second, _), label) in enumerate(rows):
        assert why.cluster == label
        assert why.base + sum(part.amount for part in why.parts) == pytest.approx(second - best)
        assert index == 0 or why.base == 0


def test_faint_clusters_are_found_among_far_more_columns_than_rows():
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = random.normal(size=(90, 3000)) + 0.25 * random.normal(size=(3, 3000))[y]
    model = KMeans("auto", standardize=True, project=True).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("k", [2, 5, 12])
def test_k_is_chosen(k):
    X = make_blobs(80 * k, 8, centers=k, random_state=k)[0]
    assert KMeans("auto").fit(X).n_clusters_ == k


def test_clusters_within_clusters_are_counted():
    centres = [[0, 0], [7, 0], [24, 0], [31, 0]]
    model = KMeans("auto").fit(make_blobs(600, centers=centres, random_state=0)[0])
    assert model.silhouettes_[2] > model.silhouettes_[4]
    assert model.n_clusters_ == 4


@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("shape", [(400, 1), (400, 3), (60, 500)])
def test_noise_is_one_cluster(draw, shape):
    X = getattr(np.random.default_rng(0), draw)(size=shape)
    assert KMeans("auto", project=True).fit(X).n_clusters_ == 1


def test_the_silhouette_is_scikit_learns():
    X, y = make_blobs(200, centers=4, random_state=0)
    y[0] = 9
    assert Judge(Cloud.of(X)).silhouette(y) == pytest.approx(silhouette_score(X, y))


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_clusters": 3}, [[0], [1]], "more than the rows"),
        ({"n_clusters": 0}, [[0], [1]], "whole number"),
        ({"n_clusters": "best"}, [[0], [1]], "one of"),
        ({"n_clusters": 2, "init": [[0, 0]]}, [[0], [1]], "shape"),
        ({"n_clusters": 1}, [[0], [np.inf]], "infinity at row index 1"),
        ({"n_clusters": 1}, [[-np.inf], [0]], "infinity at row index 0"),
        ({"n_clusters": 1}, [[0], [1e200]], "too large"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        KMeans(**options).fit(X)


def test_an_unrelated_category_does_not_multiply_the_clusters():
    X, y = make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    table = pl.DataFrame(X).with_columns(
        side=np.random.default_rng(0).choice(["l", "r"], 300, p=[0.8, 0.2])
    )
    table = table.with_columns(day=np.random.default_rng(1).choice(list("abcdefg"), 300))
    assert adjusted_rand_score(y, KMeans("auto").fit_predict(table)) == 1


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize(("kind", "order"), [(np.float32, "C"), (np.float64, "F")])
def test_new_rows_are_read_as_they_lie_and_infinity_is_still_refused(kind, order, gaps):
    random = np.random.default_rng(0)
    X = random.normal(size=(1001, 7)) + 100
    X = np.array(np.where(random.random(X.shape) < gaps, np.nan, X), kind, order=order)
    model = KMeans(5, n_init=1).fit(X)
    assert (model.predict(X) == squares(X, model.cluster_centers_).argmin(axis=1)).all()
    X[997, 6] = -np.inf
    with pytest.raises(InputError, match="'x6' holds infinity at row index 997"):
        model.predict(X)


@pytest.mark.parametrize("width", [3, 30, 700])
def test_float32_never_decides_a_tie_between_centres_near_the_middle(width):
    random = np.random.default_rng(width)
    a, b = centres = random.normal(size=(2, width)) / 100
    X = random.normal(size=(2000, width))
    across = random.normal(size=2000) * 10.0 ** random.uniform(-9, -3, 2000)
    X += np.outer(across - (X - (a + b) / 2) @ (b - a) / ((b - a) @ (b - a)), b - a)
    sure = abs(across) > 1e-9
    np.testing.assert_array_equal(nearest(X, centres)[sure], across[sure] > 0)


def test_a_fill_value_costs_the_other_centres_no_digits():
    X, y = make_blobs(300, 3, centers=3, center_box=(-50, 50), random_state=0)
    model = KMeans(4).fit(np.r_[X, [[1e20, 0, 0]]])
    means = np.array([X[y == c].mean(axis=0) for c in range(3)])
    np.testing.assert_allclose(model.cluster_centers_[model.labels_[:-1]], means[y])
