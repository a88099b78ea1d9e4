from dataclasses import replace

import numpy as np

from clearlearn.anomaly.margins import learn_margins


def test_surprise_runs_straight_between_the_quantiles():
    random = np.random.default_rng(0)
    margins = learn_margins(np.c_[random.lognormal(size=500), random.poisson(1, 500)])
    values = np.r_[random.uniform(-3, 40, (200, 2)), margins.quantiles.T, [[np.nan, 0]]]
    for j, found in enumerate(margins.surprise(values).T):
        wanted = np.interp(values[:, j], margins.quantiles[j], margins.surprises[j])
        np.testing.assert_allclose(found, np.nan_to_num(wanted), atol=1e-12)


def test_the_warp_is_a_logarithm_to_the_last_digits():
    margins = replace(learn_margins(np.zeros((1, 1))), bends=np.c_[[0, 3.0]], scales=np.ones(1))
    x = np.r_[np.geomspace(1e-30, 1e90, 999), np.linspace(0, 2, 999), np.nan]
    np.testing.assert_allclose(margins.warped(x[:, None])[:, 0], np.log1p(3 * x) / 3, rtol=1e-15)
    np.testing.assert_array_equal(margins.warped(-x[:, None])[:, 0], -x)


def test_only_a_long_tail_is_bent():
    random = np.random.default_rng(0)
    long, even = random.lognormal(size=2000), random.random(2000)
    wild = np.where(np.arange(2000) < 100, 50 + long, even)
    bends = learn_margins(np.c_[long, -long, even, wild, even * np.nan]).bends
    assert (bends > 0).tolist() == [[0, 1, 0, 0, 0], [1, 0, 0, 0, 0]]
