from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from clearlearn import InputError
from clearlearn.probability import Bernoulli, Categorical, MultivariateNormal, Normal
from clearlearn.probability.moments import JointMoments, Moments

COV = np.array([[4, 1.2, 0], [1.2, 1, -0.3], [0, -0.3, 2]])


def test_three_heads_in_five_tosses():
    coin = Bernoulli.fit([True, False, None, True, True, False])
    assert coin.p == 0.6
    assert_allclose(coin.std_errors, np.sqrt(0.6 * 0.4 / 5))
    assert_allclose(coin.intervals[0], stats.binomtest(3, 5).proportion_ci())
    assert_allclose(coin.likelihood([1, 0, 1, 1, 0]), 0.6**3 * 0.4**2)
    assert_allclose(coin.estimate.log_likelihood, np.log(0.6**3 * 0.4**2))


def test_no_successes_leave_doubt():
    none, every = Bernoulli.from_counts(0, 10), Bernoulli.from_counts(10, 10)
    assert_allclose(none.intervals, [[0, 1 - 0.025**0.1]])
    assert_allclose(every.intervals, [[0.025**0.1, 1]])
    assert 0 < none.std_errors == every.std_errors < Bernoulli.from_counts(1, 10).std_errors
    assert none.log_likelihood([0] * 10) == 0


@pytest.mark.parametrize("p", [0.01, 0.2, 0.5])
def test_the_share_interval_covers(p):
    ends = np.array([Bernoulli.from_counts(k, 20).intervals[0] for k in range(21)])
    assert stats.binom(20, p).pmf(range(21))[(ends[:, 0] <= p) & (p <= ends[:, 1])].sum() >= 0.95


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Bernoulli(0.3), stats.bernoulli(0.3)),
        (
            Categorical({2: 0.5, -1: 0.2, 1: 0.3}),
            stats.rv_discrete(values=([2, -1, 1], [0.5, 0.2, 0.3])),
        ),
        (Normal(1, 2), stats.norm(1, 2)),
    ],
)
def test_agrees_with_scipy(ours, theirs):
    x = np.array([-1, 0, 0.5, 1, 2, np.nan])
    assert_allclose(ours.pdf(x), theirs.pdf(x) if isinstance(ours, Normal) else theirs.pmf(x))
    assert_allclose(np.exp(ours.logpdf(x)), ours.pdf(x))
    assert_allclose(ours.cdf(x), theirs.cdf(x))
    assert_allclose([ours.mean(), ours.var()], [theirs.mean(), theirs.var()])
    draws = ours.sample(40_000, random_state=0)
    assert_allclose([draws.mean(), draws.std()], [ours.mean(), ours.std()], atol=0.03)
    assert (draws == ours.sample(40_000, random_state=0)).all()
    assert np.ndim(ours.sample()) == np.ndim(ours.pdf(1)) == 0


def test_parameters_broadcast():
    x = np.array([[0], [1]])
    assert_allclose(Bernoulli([0.2, 0.9]).pmf(x), [[0.8, 0.1], [0.2, 0.9]])
    assert_allclose(Categorical([[0.8, 0.2], [0.1, 0.9]]).pmf(x), [[0.8, 0.1], [0.2, 0.9]])
    assert_allclose(Normal([0, 1], [1, 3]).logpdf(x), stats.norm([0, 1], [1, 3]).logpdf(x))
    assert Categorical([[1, 0], [0, 1]]).sample(3).tolist() == [[0, 1]] * 3


@pytest.mark.parametrize("column", [list, pl.Series, lambda v: pd.Series(v, dtype="string")])
def test_levels_and_gaps(column):
    die = Categorical.fit(column(["b", "a", None, "b", "b"]), levels=["a", "b", "c"])
    assert_allclose(die.pmf(["a", "b", "c", "other", None]), [0.25, 0.75, 0, 0, np.nan])
    assert die.intervals[2, 1] > 0.5
    assert die.cdf("a") == 0.25
    assert set(die.sample(100, 0)) == {"a", "b"}


@pytest.mark.parametrize("offset", [0, 1.8e9])
def test_the_normal_fit_divides_by_n(offset):
    x = offset + np.array([2, 4, 4, 4, 5, 5, 7, 9.0])
    fit = Normal.fit([*x, np.nan])
    assert (fit.mu, fit.sigma) == (offset + 5, 2)
    assert_allclose(fit.std_errors, [2 / np.sqrt(8), 0.5])
    assert_allclose(fit.intervals[0], stats.ttest_1samp(x, 0).confidence_interval(), rtol=1e-12)
    assert_allclose(fit.intervals[1], np.sqrt(32 / stats.chi2(7).ppf([0.975, 0.025])))
    assert_allclose(fit.estimate.log_likelihood, fit.log_likelihood(x))
    assert_allclose(fit.estimate.profile("sigma", 3), Normal(fit.mu, 3).log_likelihood(x))


@pytest.mark.parametrize("kind", [Bernoulli, Categorical, Normal, MultivariateNormal])
def test_weights_are_repeats(kind):
    random = np.random.default_rng(0)
    x = random.integers(2, size=(30, 2) if kind is MultivariateNormal else 30)
    weights = random.integers(4, size=30)
    weighted, repeated = kind.fit(x, weights), kind.fit(np.repeat(x, weights, axis=0))
    assert_allclose(weighted.intervals, repeated.intervals)
    assert_allclose(weighted.log_likelihood(x, weights), repeated.estimate.log_likelihood)


def test_multivariate_normal_in_any_units():
    ours, theirs = MultivariateNormal([1, 2, 3], COV), stats.multivariate_normal([1, 2, 3], COV)
    x, units = ours.sample(20_000, 0), np.array([1e-9, 1, 1e9])
    assert_allclose(ours.logpdf(x), theirs.logpdf(x))
    fit = MultivariateNormal.fit(x * units)
    assert_allclose(fit.cov / np.outer(units, units), np.cov(x.T, bias=True))
    assert_allclose(fit.log_likelihood(x * units), MultivariateNormal.fit(x).log_likelihood(x))
    truth = np.r_[ours.mu, COV[np.triu_indices(3)]]
    plain = MultivariateNormal.fit(x).estimate
    assert (abs(plain.parameters - truth) < 3.5 * plain.std_errors).all()
    assert_allclose(np.ptp(plain.intervals, axis=1), 3.92 * plain.std_errors, rtol=1e-3)


def test_marginals_conditionals_and_orthants():
    joint = MultivariateNormal([1, 2, 3], COV)
    parts = joint.marginal([1]).logpdf([5]) + joint.conditional([np.nan, 5, np.nan]).logpdf([0, 1])
    assert_allclose(parts, joint.logpdf([0, 5, 1]))
    assert_allclose(
        joint.marginal([0, 1]).cdf([1, 2]), 0.25 + np.arcsin(0.6) / 2 / np.pi, atol=1e-5
    )


def test_a_marginal_by_name():
    both = MultivariateNormal([1, 2], [[1, 0], [0, 4]], names=["a", "b"])
    assert both.marginal("b").cov.tolist() == [[4]]
    with pytest.raises(InputError, match="not 'c'"):
        both.marginal(["a", "c"])


def test_moments_merge():
    random = np.random.default_rng(0)
    x, weights = 1e9 + random.normal(size=(50, 2)), random.random(50)
    weights[:5] = 0
    expected = np.cov((x - 1e9).T, aweights=weights, bias=True)
    parts = [slice(0, 0), slice(0, 5), slice(5, 30), slice(30, 50)]
    apart = reduce(add, (Moments.of(x[rows], weights[rows]) for rows in parts))
    assert_allclose(apart.variance, np.diag(expected), atol=1e-6)
    assert_allclose(JointMoments.of(x, weights).covariance, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Bernoulli(1.2), "from 0 to 1"),
        (lambda: Bernoulli.fit([0, 2]), "0 or 1"),
        (lambda: Bernoulli.fit(["H", "T"]), "use Categorical"),
        (lambda: Bernoulli.fit([]), "at least one"),
        (lambda: Bernoulli.fit([1], [-1]), "not negative"),
        (lambda: Bernoulli.fit([1], level=95), "between 0 and 1"),
        (lambda: Categorical([6, 2]), "from_counts"),
        (lambda: Categorical({"a": 1}).mean(), "not numbers"),
        (lambda: Normal(0, 0), "above 0"),
        (lambda: Normal().sample(-1), "whole number"),
        (lambda: Normal.fit([0.1] * 7), "not all equal"),
        (lambda: Normal.fit([1, np.inf]), "infinity"),
        (lambda: MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: MultivariateNormal.fit(np.outer(np.arange(9), [0.1, 0.7])), "follows from"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frames_columns_are_matched_by_name(library):
    a, b = np.random.default_rng(0).normal([0, 50], [1, 9], (40, 2)).T
    frame = library.DataFrame({"a": a, "b": b})
    fit = MultivariateNormal.fit(frame)
    assert_allclose(fit.logpdf(frame[["b", "a"]]), fit.logpdf(np.c_[a, b]))
    assert_allclose(fit.marginal(1).logpdf(frame), Normal.fit(b).logpdf(b))
    with pytest.raises(InputError, match="lacks 'b'"):
        fit.logpdf(frame[["a"]])


def test_a_narrow_interval_far_from_zero_shows_its_digits():
    assert "100.00093 to 100.00117" in str(Normal.fit([100.001, 100.0011, 100.00105]))
