"""The records of k-means, the mixture and the anomaly detector, through a model file."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn import InputError, load, save
from clearlearn.store.files import pack, unpack

MODELS = {
    "k-means": clearlearn.KMeans(3),
    "projected": clearlearn.KMeans(2, project=True),
    "full": clearlearn.GaussianMixture(2),
    "diagonal": clearlearn.GaussianMixture(2, covariance_type="diag"),
    "detector": clearlearn.AnomalyDetector(contamination=0.1),
}


def table():
    random = np.random.default_rng(0)
    side = random.choice(["left", "right"], 150)
    numbers = random.normal(size=(150, 16)) + (side == "left")[:, None]
    numbers[random.random(numbers.shape) < 0.02] = np.nan
    return pl.DataFrame(numbers).with_columns(side=side, left=side == "left")


@pytest.fixture(scope="module", params=MODELS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.clm"
    save(MODELS[request.param].fit(table()), path)
    return MODELS[request.param], path


def test_a_model_comes_back_whole(saved):
    model, path = saved
    loaded, rows = load(path), table()
    method = "transform" if hasattr(model, "transform") else "score_samples"
    np.testing.assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))
    assert str(loaded.explain()) + str(loaded.explain(rows[:3])) == (
        str(model.explain()) + str(model.explain(rows[:3]))
    )


def test_a_row_does_not_depend_on_its_batch(saved):
    model, rows = saved[0], table()
    method = getattr(model, "transform", None) or model.score_samples
    alone = np.concatenate([method(rows[i]) for i in range(20)])
    np.testing.assert_allclose(alone, method(rows)[:20], 1e-10)


def test_every_array_is_checked(saved, tmp_path):
    header, arrays = unpack(saved[1])
    for name, array in arrays.items():
        wrong = [array.ravel()[:0], array[None, None]]
        if array.dtype.kind == "f" or not name.endswith("table"):
            wrong.append(np.full_like(array, np.nan if array.dtype.kind == "f" else 10**6))
        for altered in wrong:
            (tmp_path / "bad.clm").write_bytes(pack(header, arrays | {name: altered}))
            with pytest.raises(InputError, match="damaged"):
                load(tmp_path / "bad.clm")


def test_the_records_need_no_scikit_learn():
    modules = "cluster.kmeans_model", "cluster.mixture_model", "anomaly.model"
    script = f"import sys, {', '.join('clearlearn.' + m for m in modules)}; print(*sys.modules)"
    assert "sklearn" not in subprocess.check_output([sys.executable, "-c", script], text=True)
