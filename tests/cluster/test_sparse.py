import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import clearlearn
from clearlearn import KMeans


def documents(n_rows, n_words, k=4):
    """Each topic has 20 words of its own, and every tenth row is empty."""
    random = np.random.default_rng(0)
    topics = random.integers(k, size=n_rows)
    own = 20 * topics[:, None] + random.integers(20, size=(n_rows, 12))
    words = np.c_[own, random.integers(n_words, size=(n_rows, 3))]
    values = random.uniform(0.8, 1, words.shape) * (np.arange(n_rows) % 10 > 0)[:, None]
    cells = values.ravel(), (np.arange(n_rows).repeat(15), words.ravel())
    return csr_array(cells, shape=(n_rows, n_words)), topics


@pytest.mark.parametrize("offset", [0, 1.8e9])
def test_sparse_rows_take_the_steps_of_dense_ones(offset):
    X = documents(400, 300)[0].toarray()
    X[:, -1] += offset
    weights = np.random.default_rng(1).uniform(0, 3, len(X))
    start = np.r_[X[1:5], X[1:2] + 50]  # the last is empty at first
    dense, sparse = (
        KMeans(5, init=start).fit(rows, sample_weight=weights) for rows in (X, csr_array(X))
    )
    assert_array_equal(sparse.labels_, dense.labels_)
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert sparse.inertia_ == pytest.approx(dense.inertia_, rel=1e-12)
    assert_array_equal(dense.predict(csr_array(X)), dense.labels_)
    assert_allclose(dense.transform(csr_array(X)), dense.transform(X), atol=1e-7)
    assert str(sparse.explain(csr_array(X[1:3]))) == str(dense.explain(X[1:3]))


def test_a_matrix_too_large_to_write_out_is_clustered_and_saved(tmp_path):
    X, topics = documents(20_000, 50_000)
    one, two = (KMeans(4, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2))
    filled = np.arange(len(topics)) % 10 > 0
    assert adjusted_rand_score(topics[filled], one.labels_[filled]) > 0.99
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    clearlearn.save(one, tmp_path / "model.clm")
    assert_array_equal(clearlearn.load(tmp_path / "model.clm").predict(X), one.labels_)


def test_fewer_distinct_rows_than_clusters_is_said():
    X = documents(3, 300)[0][np.arange(60) % 3]
    with pytest.warns(ConvergenceWarning, match="fill only 3 clusters"):
        assert KMeans(5).fit(X).inertia_ == pytest.approx(0, abs=1e-12)


def test_a_timestamp_in_some_rows_does_not_hide_the_other_columns():
    X = documents(400, 300)[0].toarray()
    X[::2, -1] = 1.8e9
    dense, sparse = (KMeans(6, init=X[1:7]).fit(rows) for rows in (X, csr_array(X)))
    assert_array_equal(sparse.labels_, dense.labels_)
    assert sparse.inertia_ == pytest.approx(dense.inertia_, rel=1e-12)
    assert_allclose(dense.transform(csr_array(X)), dense.transform(X), atol=1e-7)


def test_rows_with_no_entries_fill_one_cluster():
    with pytest.warns(ConvergenceWarning, match="fill only 1 cluster"):
        assert KMeans(2).fit(csr_array((30, 20))).inertia_ == 0


def test_sparse_and_dense_rows_draw_the_same_starts():
    X = documents(400, 300)[0]
    dense, sparse = (KMeans(6, n_init=1, max_iter=1).fit(rows) for rows in (X.toarray(), X))
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-12)


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("k", [1, 4])
def test_a_new_entry_that_is_not_finite_is_refused(k, bad):
    X = documents(100, 300)[0]
    model = KMeans(k).fit(X)
    X.data[-1] = bad
    with pytest.raises(clearlearn.InputError, match="infinity or NaN"):
        model.predict(X)
