from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

import clearlearn
from clearlearn import DataWarning, FastICA, InputError
from clearlearn.ica import fixed_point

pytestmark = pytest.mark.filterwarnings("error")
MIXING = np.array([[3, 1, -1], [1, -2, 0.5], [0.3, 0.5, 1]])


def sources(n_rows=5000):
    random = np.random.default_rng(0)
    found = np.c_[random.laplace(size=n_rows), random.random(n_rows), np.sin(np.arange(n_rows) / 7)]
    return found / found.std(axis=0)


def worst_match(true, found):
    k = true.shape[1]
    return np.abs(np.corrcoef(true.T, found.T)[:k, k:]).max(axis=1).min()


@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
def test_reaches_the_fixed_point_of_the_plain_algorithm(fun):
    X = sources(30_000) @ MIXING
    ours = FastICA(fun=fun, tol=1e-12).fit_transform(X)
    theirs = decomposition.FastICA(fun=fun, tol=1e-12, random_state=0).fit_transform(X)
    assert worst_match(theirs, ours) > 1 - 1e-9
    assert_allclose(np.cov(ours.T, bias=True), np.eye(3), atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_order_and_sign_do_not_depend_on_the_seed(seed):
    assert_allclose(
        FastICA(random_state=seed).fit(sources() @ MIXING).mixing_.T,
        MIXING * [[1], [-1], [1]],
        atol=0.1,
    )


def test_units_and_offsets_do_not_matter():
    X = (sources() @ MIXING) * [1e-8, 1, 1e8] + [0, 1.8e9, 0]
    assert worst_match(sources(), FastICA().fit_transform(X)) > 0.999


@pytest.mark.parametrize("asked", [None, 3])
def test_three_channels_of_two_sources(asked):
    a, b, _ = sources().T
    X = np.c_[a + b, a - 2 * b, 2 * a - b, np.full(len(a), 0.1)]
    with pytest.warns(DataWarning, match="only 2 independent signals"):
        model = FastICA(asked).fit(X)
    assert worst_match(np.c_[a, b], model.transform(X)) > 0.999
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)


@pytest.mark.parametrize("channels", [8, 40, 700])
def test_fewer_sources_span_the_leading_principal_components(channels):
    random = np.random.default_rng(1)
    X = sources(600) @ random.normal(size=(3, channels)) + random.normal(size=(600, channels)) / 20
    model, pca = FastICA(3).fit(X), decomposition.PCA(3, svd_solver="full").fit(X)
    assert_allclose(*(m.inverse_transform(m.transform(X)) for m in (model, pca)), atol=1e-8)
    assert worst_match(sources(600), model.transform(X)) > 0.99


def test_fewer_sources_among_channels_in_very_different_units():
    X = sources() @ np.random.default_rng(1).normal(size=(3, 16)) * np.r_[1e9, np.ones(15)]
    assert worst_match(sources(), FastICA(3).fit_transform(X)) > 0.999


def test_a_start_on_a_saddle_point_is_left():
    half = np.random.default_rng(0).laplace(size=(2, 2000)) / np.sqrt(2)
    white = np.hstack([half, half[::-1]]).astype(np.float32)
    saddle = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    assert abs(fixed_point.iterate([white], saddle, "logcosh", 1e-6, 99).rotation).max() < 0.72
    assert abs(fixed_point.solve([white], saddle, "logcosh", 1e-6, 99).rotation).max() > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_rare_spikes(seed):
    random = np.random.default_rng(seed)
    spikes = random.normal(size=(20_000, 3)) * (random.random((20_000, 3)) < 0.002)
    assert worst_match(spikes, FastICA().fit_transform(spikes @ MIXING)) > 0.999


def test_doubts_are_said():
    noisy = np.c_[sources()[:, 0], np.random.default_rng(1).normal(size=(5000, 2))]
    with pytest.warns(DataWarning, match="'source_2', 'source_3' are too near to Gaussian"):
        FastICA().fit(noisy @ MIXING)
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        FastICA(max_iter=2, tol=0).fit(sources() @ MIXING)


def test_threads_change_nothing():
    X = sources(100_000) @ MIXING
    assert_array_equal(*(FastICA(n_jobs=n).fit_transform(X) for n in (1, 3)))


def test_saves_loads_and_explains(tmp_path):
    frame = pd.DataFrame(sources() @ MIXING, columns=["left", "right", "back"])
    model = FastICA().fit(frame)
    clearlearn.save(model, tmp_path / "ica.clm")
    loaded = clearlearn.load(tmp_path / "ica.clm")
    assert_allclose(loaded.transform(frame[["back", "left", "right"]]), model.transform(frame))
    rows = loaded.explain(frame[:3])
    assert_allclose([row.parts.sum(axis=1) for row in rows], model.transform(frame[:3]))
    assert "from right" in str(rows)
    assert_allclose(loaded.explain().shares, (MIXING**2).sum(axis=1) / (MIXING**2).sum(), atol=0.02)
    with pytest.raises(InputError, match="shapes"):
        replace(model.model_, mixing=model.mixing_[:2]).check()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, np.nan, 3], r"'b' is missing \(NaN\) at row index 1"),
        ([1, 2, np.inf], "'b' holds infinity at row index 2"),
        (["x", "y", "z"], "Drop the column 'b'"),
        ([1e200, 0, -1e200], "too large"),
        ([2, 2, 2], "Every channel is constant"),
    ],
)
def test_bad_input(column, message):
    with pytest.raises(InputError, match=message):
        FastICA().fit(pd.DataFrame({"a": [0.1] * 3, "b": column}))
