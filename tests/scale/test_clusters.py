import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs

import clearlearn
from clearlearn import GaussianMixture, KMeans
from clearlearn.cli.app import run

X, TRUTH, CENTRES = make_blobs(
    12_000, 3, centers=[[0, 0, 0], [4, 0, 0], [0, 5, 0], [3, 4, 3]], return_centers=True,
    random_state=0,
)  # fmt: skip


def mixed():
    frame = pd.DataFrame(X + 1e6, columns=list("abc")).mask(X > 6.5)
    return frame.assign(shop=[*np.array(["north", "south"])[TRUTH[:-5] % 2], *["east"] * 5])


@pytest.mark.parametrize("steps", [1, 5, 300])
def test_k_means_takes_the_steps_of_memory(steps, client):
    model, weights = KMeans(4, init=X[:4], max_iter=steps, tol=0), 1 + TRUTH / 3
    held = clone(model).fit(X, sample_weight=weights)
    streamed = clone(model).fit(da.from_array(X, (3500, 3)), sample_weight=weights)
    np.testing.assert_allclose(streamed.cluster_centers_, held.cluster_centers_, atol=1e-9)
    assert streamed.inertia_ == pytest.approx(held.inertia_, rel=1e-12)
    np.testing.assert_array_equal(streamed.labels_.compute(), held.labels_)


@pytest.mark.parametrize("k", [4, "auto"])
def test_mixed_columns_reach_the_same_clusters(k):
    frame = mixed()
    held, streamed = (KMeans(k, tol=0).fit(rows) for rows in (frame, dd.from_pandas(frame, 4)))
    assert streamed.coordinates_ == held.coordinates_
    np.testing.assert_allclose(streamed.cluster_centers_, held.cluster_centers_, rtol=0, atol=1e-6)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_mixture_reaches_the_same_maximum(covariance):
    frame, model = mixed(), GaussianMixture(4, covariance_type=covariance, tol=1e-14)
    held, streamed = (clone(model).fit(rows) for rows in (frame, dd.from_pandas(frame, 3)))
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(streamed, name), getattr(held, name), rtol=0, atol=1e-6)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_the_command_labels_every_row_of_a_streamed_file(out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mixed().rename_axis("id").to_csv("big.csv")
    assert (
        run(["cluster", "big.csv", "-k", "4", "--memory", "1MB", "--out", out, "--report", "p"])
        == 0
    )
    assert "4 clusters in 12,000 rows" in capsys.readouterr().out
    written, held = clearlearn.read_table(out), clearlearn.cluster_table("big.csv", 4)
    assert written.drop("cluster").equals(held.frame.drop("cluster"))
    assert (written["cluster"] == pl.Series(held.labels)).mean() > 0.998
