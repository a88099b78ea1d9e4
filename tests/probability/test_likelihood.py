import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import xlogy

from clearlearn import InputError
from clearlearn.probability import Normal, maximum_likelihood

X = np.random.default_rng(0).normal(size=101)
HALF_CHI2 = 1.959964**2 / 2


def normal(theta, x):
    return -np.log(theta[1]) - 0.5 * ((x - theta[0]) / theta[1]) ** 2


def logistic(theta, data):
    score = theta[0] + theta[1] * data[0]
    return data[1] * score - np.logaddexp(0, score)


def test_a_coin_with_no_bounds_given():
    def coin(p):
        return 3 * math.log(p) + 2 * math.log(1 - p)

    fit = maximum_likelihood(coin, 0.01, names="p")
    assert fit["p"] == approx(0.6, abs=1e-7)
    assert fit.std_errors[0] == approx(math.sqrt(0.24 / 5), rel=1e-4)
    assert [coin(0.6) - coin(end) for end in fit.intervals[0]] == approx([HALF_CHI2] * 2, rel=1e-4)


def test_a_maximum_on_its_bound():
    fit = maximum_likelihood(lambda p: xlogy(10, 1 - p), 0.5, bounds=(0, 1))
    assert fit.parameters[0] == 0
    assert fit.intervals[0] == approx([0, 1 - math.exp(-HALF_CHI2 / 10)], rel=1e-4)
    assert fit.covariance is None
    assert fit.std_errors[0] > 0


@pytest.mark.parametrize(("mean", "spread"), [(5, 2), (1e9, 3), (1e-6, 1e-8)])
def test_units_do_not_matter(mean, spread):
    x = mean + spread * X
    fit, exact = maximum_likelihood(normal, [0, 1], x), Normal.fit(x).estimate
    assert abs((fit.parameters - exact.parameters) / exact.std_errors).max() < 1e-4
    assert fit.std_errors / exact.std_errors == approx(1, rel=1e-3)
    for name, ends in zip(exact.names, fit.intervals, strict=True):
        assert exact.log_likelihood - exact.profile(name, ends) == approx(HALF_CHI2, rel=1e-3)


def test_a_narrow_ridge():
    fit = maximum_likelihood(logistic, [0, 0], (1e6 + np.arange(6), np.array([0, 0, 1, 0, 1, 1])))
    assert (fit.parameters[1], fit.std_errors[1]) == approx((1.21403, 0.91258), rel=1e-4)


def test_kinks_and_cliffs():
    def laplace(theta):
        return -np.log(theta["scale"]) - abs(X - theta["centre"]) / theta["scale"]

    fit = maximum_likelihood(laplace, {"centre": 3, "scale": 5}, bounds={"scale": (0, None)})
    assert fit.parameters == approx([np.median(X), abs(X - np.median(X)).mean()], abs=1e-6)
    uniform = maximum_likelihood(lambda top: np.where(abs(X) <= top, -np.log(top), -np.inf), 20)
    assert uniform.parameters[0] == approx(abs(X).max())


def test_many_parameters_match_least_squares():
    A = np.random.default_rng(1).normal(size=(101, 12)) * np.logspace(-3, 3, 12)
    fit = maximum_likelihood(lambda w: -0.5 * (X - A @ w) ** 2, np.zeros(12))
    assert fit.parameters == approx(np.linalg.lstsq(A, X)[0], rel=1e-4)
    assert fit.covariance == approx(np.linalg.inv(A.T @ A), rel=1e-3)


@pytest.mark.parametrize(
    ("function", "start", "data"),
    [
        (lambda t, x: -((x - t[0] - t[1]) ** 2), [0, 1], X),
        (lambda t, x: -((x - 3 - t[0] * t[1]) ** 2), [1, 2], X),
        (lambda t, x: (x - t) ** 2, 1, X),
        (logistic, [0, 0], (np.array([0, 0, 0, 0, 1, 1, 1]), np.array([0, 1, 0, 1, 1, 1, 1]))),
    ],
)
def test_no_single_maximum_is_an_error(function, start, data):
    with pytest.raises(InputError, match=r"no single maximum|still rising"):
        maximum_likelihood(function, start, data)


def test_a_bad_start_and_a_faulty_function():
    with pytest.raises(InputError, match="no finite likelihood"):
        maximum_likelihood(normal, [0, -1], X)
    with pytest.raises(ValueError, match="broadcast"):
        maximum_likelihood(lambda theta: X - theta, [0, 1])


def test_a_level_top_between_two_middle_values_is_a_maximum():
    fit = maximum_likelihood(lambda centre: -np.abs(np.array([1, 2, 3, 9]) - centre), 5)
    assert 2 <= fit.parameters[0] <= 3
    assert fit.intervals[0] == approx([2 - HALF_CHI2 / 2, 3 + HALF_CHI2 / 2], abs=0.01)
