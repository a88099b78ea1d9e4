import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from clearlearn import GaussianMixture, InputError
from clearlearn.cluster.gaussians import Full, Numbers

both_kinds = pytest.mark.parametrize("kind", ["full", "diag"])


def cloud(n=600, gaps=0.0):
    random = np.random.default_rng(0)
    X = make_blobs(n, 4, centers=3, cluster_std=2.5, random_state=0)[0] @ random.normal(size=(4, 4))
    return np.where(random.random(X.shape) < gaps, np.nan, X)


def log_densities(X, weights, means, covariances):
    """From the definition: each row has the marginal density of the cells that it has."""
    logs = np.tile(np.log(weights), (len(X), 1))
    for known in np.unique(~np.isnan(X), axis=0):
        rows = (~np.isnan(X) == known).all(axis=1)
        for c, spread in enumerate(covariances if known.any() else ()):
            spread = spread if spread.ndim == 2 else np.diag(spread)
            law = multivariate_normal(means[c, known], spread[np.ix_(known, known)])
            logs[rows, c] += law.logpdf(X[np.ix_(rows, known)])
    return logsumexp(logs, axis=1)


@both_kinds
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_step_is_scikit_learns(kind):
    X = cloud(3000)
    options = {
        "covariance_type": kind, "max_iter": 6, "tol": 0, "reg_covar": 1e-3,
        "means_init": X[:3], "weights_init": [0.2, 0.3, 0.5],
        "precisions_init": np.array([np.eye(4) if kind == "full" else np.ones(4)] * 3) / 50,
    }  # fmt: skip
    ours, theirs = (m(3, **options).fit(X) for m in (GaussianMixture, mixture.GaussianMixture))
    for name in ("weights_", "means_", "covariances_", "precisions_", "lower_bounds_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7)
    for name in ("predict_proba", "score_samples", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-7, 1e-12)


@both_kinds
def test_with_gaps_the_fit_is_a_maximum_of_the_observed_likelihood(kind):
    X = cloud(gaps=0.25)
    model = GaussianMixture(3, covariance_type=kind, tol=1e-12, max_iter=2000).fit(X)
    fitted = model.weights_, model.means_, model.covariances_
    np.testing.assert_allclose(model.score_samples(X), log_densities(X, *fitted), atol=1e-9)
    assert np.diff(model.lower_bounds_).min() > -1e-12
    random = np.random.default_rng(1)
    shift, bend = random.normal(size=(3, 4)), random.normal(size=fitted[2].shape)
    bend = bend + bend.mT if kind == "full" else bend
    up, down = (
        log_densities(X, fitted[0], fitted[1] + h * shift, fitted[2] + h * bend).mean()
        for h in (1e-5, -1e-5)
    )
    assert abs(up - down) / 2e-5 < 1e-4


def test_each_cell_is_predicted_from_the_known_others():
    random = np.random.default_rng(0)
    root, X = random.normal(size=(6, 6)), random.normal(size=(40, 6))
    X[random.random(X.shape) < 0.45], spread = np.nan, root @ root.T + np.eye(6)
    (errors,), (variances,) = Full(np.zeros((1, 6)), spread[None]).residuals(
        Numbers.of(X.T, np.zeros(6))
    )
    for i, known in enumerate(~np.isnan(X)):
        precision = np.linalg.inv(spread[np.ix_(known, known)])
        np.testing.assert_allclose(variances[known, i], 1 / np.diag(precision))
        np.testing.assert_allclose(errors[known, i], precision @ X[i, known] / np.diag(precision))


def test_with_more_columns_than_rows_the_floor_fills_only_what_is_unseen():
    X = np.random.default_rng(0).normal(size=(12, 120))
    model, units = GaussianMixture().fit(X), np.outer(*[X.std(axis=0)] * 2)
    seen = np.linalg.eigvalsh(np.cov(X.T, bias=True) / units)
    fitted = np.linalg.eigvalsh(model.covariances_[0] / units)
    np.testing.assert_allclose(fitted, np.maximum(seen, 0.1), rtol=1e-6)
    wanted = log_densities(X, model.weights_, model.means_, model.covariances_)
    np.testing.assert_allclose(model.score_samples(X), wanted)


def test_iris_reaches_its_known_likelihood():
    X = load_iris().data
    assert GaussianMixture(3, tol=1e-8).fit(X).score(X) * 150 == pytest.approx(-180.186, abs=2e-3)


@both_kinds
def test_units_and_offsets_change_nothing(kind):
    X = cloud()
    near, far = (GaussianMixture(3, covariance_type=kind).fit(Z) for Z in (X, 1e-6 * (X + 1e6)))
    np.testing.assert_allclose(1e12 * far.covariances_, near.covariances_, 1e-5)


@both_kinds
def test_no_component_collapses_on_a_stray_row_or_on_repeats(kind):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=200), random.integers(3, size=200)]
    X[0, 0] = 40
    spreads = GaussianMixture(5, covariance_type=kind).fit(X).covariances_
    assert (np.linalg.eigvalsh(spreads) if kind == "full" else spreads).min() > 0.01


def test_a_tight_cluster_beside_a_wide_one_keeps_its_own_spread():
    random = np.random.default_rng(0)
    wide, tight = random.normal(size=(600, 2)), 1e4 + random.normal(size=(400, 2)) / 1000
    model = GaussianMixture(2).fit(np.r_[wide, tight / 1000])
    np.testing.assert_allclose(model.covariances_[0], np.cov(wide.T, bias=True), 1e-6)
    model = GaussianMixture(2).fit(np.r_[wide, tight - 9990])
    np.testing.assert_allclose(model.covariances_[1], np.cov(tight.T, bias=True), 1e-6)


def test_whole_weights_equal_repeats():
    X, weights = cloud(), np.arange(600) % 3
    model = GaussianMixture(3, means_init=X[:3], tol=1e-10)
    weighted = model.fit(X, sample_weight=weights).covariances_
    np.testing.assert_allclose(model.fit(X.repeat(weights, axis=0)).covariances_, weighted, 1e-6)


def test_threads_change_nothing():
    X = cloud(30_000, gaps=0.02)
    one, three = (GaussianMixture(3, max_iter=2, tol=0, n_jobs=n).fit(X) for n in (1, 3))
    np.testing.assert_array_equal(one.covariances_, three.covariances_)


@pytest.mark.parametrize("k", [1, 4])
def test_k_is_chosen_by_bic(k):
    X = make_blobs(150 * k, 3, centers=k, random_state=3)[0]
    model = GaussianMixture("auto").fit(X)
    assert model.n_components_ == k
    assert model.bics_[k] == pytest.approx(model.bic(X))


def test_categories_alone_reveal_hidden_classes():
    random = np.random.default_rng(0)
    y = random.random(500) < 0.3
    answers = np.where(y[:, None] ^ (random.random((500, 8)) < 0.1), "yes", "no")
    table = pl.DataFrame(answers)
    assert adjusted_rand_score(y, GaussianMixture("auto").fit_predict(table)) > 0.95


@both_kinds
def test_a_rows_parts_add_up_to_its_log_odds(kind):
    X = cloud(200, gaps=0.2)
    table = pl.DataFrame(X).with_columns(side=pl.Series(np.where(X[:, 0] > 0, "l", "r")))
    model = GaussianMixture(2, covariance_type=kind).fit(table)
    for why, p in zip(model.explain(table), model.predict_proba(table), strict=True):
        odds = why.base + sum(part.amount for part in why.parts)
        assert 1 / (1 + np.exp(odds)) == pytest.approx(p[why.runner_up], abs=1e-12)


def test_samples_follow_the_components():
    table = pl.DataFrame(cloud()).with_columns(side=pl.col("column_0") > 0)
    model = GaussianMixture(2).fit(table)
    rows, labels = model.sample(40_000)
    first = rows.drop("side").to_numpy()[labels == 0]
    assert np.mean(labels == 0) == pytest.approx(model.weights_[0], abs=0.01)
    scale = np.sqrt(np.outer(*[np.diag(model.covariances_[0])] * 2))
    np.testing.assert_allclose(np.cov(first.T) / scale, model.covariances_[0] / scale, atol=0.04)
    assert rows["side"].mean() == pytest.approx(table["side"].mean(), abs=0.01)


def test_stopping_early_and_oversized_covariances_are_said():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        GaussianMixture(3, max_iter=1).fit(cloud())
    with pytest.raises(InputError, match='covariance_type="diag"'):
        GaussianMixture().fit(np.ones((2, 8000)))


def test_a_step_on_every_pattern_of_gaps_is_the_textbook_one():
    random = np.random.default_rng(0)
    roots, means = random.normal(size=(3, 12, 12)), random.normal(size=(3, 12))
    spreads, X = roots @ roots.mT + np.eye(12), random.normal(size=(150, 12))
    X[random.random(X.shape) < random.random((150, 1))] = np.nan
    X, shares = np.r_[X, X[:30] + 1], random.random((3, 180))
    normals, block = Full(means, spreads), Numbers.of(X.T, np.zeros(12))
    logs, work = normals.log_densities(block)
    np.testing.assert_allclose(logsumexp(logs, 0), log_densities(X, [1] * 3, means, spreads))
    first, second = np.zeros((3, 12)), np.zeros((3, 12, 12))
    for i, known in enumerate(~np.isnan(X)):
        slopes = spreads[:, :, known] @ np.linalg.inv(spreads[:, known][:, :, known])
        filled = slopes @ (X[i] - means)[:, known, None]
        first += shares[:, [i]] * filled[:, :, 0]
        unsure = spreads - slopes @ spreads[:, known]
        second += shares[:, i, None, None] * (filled @ filled.mT + unsure)
    for found, wanted in zip(normals.moments(block, work, shares), (first, second), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_a_mostly_missing_table_predicts_new_rows_as_well_as_independent_columns_do():
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 3)) @ random.normal(size=(3, 20)) + random.normal(size=(1200, 20))
    X[random.random(X.shape) < 0.8] = np.nan
    full, diagonal = (GaussianMixture(4, covariance_type=t).fit(X[:200]) for t in ("full", "diag"))
    assert full.n_iter_ < 60
    assert full.score(X[200:]) > diagonal.score(X[200:])


def test_momentum_reaches_the_maximum_of_plain_steps_sooner():
    X = cloud(gaps=0.4)
    quick = GaussianMixture(3, tol=1e-7).fit(X)
    plain = GaussianMixture(3, tol=0, max_iter=2 * quick.n_iter_).fit(X)
    assert plain.lower_bound_ < quick.lower_bound_ < plain.lower_bound_ + 0.01
    assert np.diff(quick.lower_bounds_).min() >= 0


@both_kinds
@pytest.mark.parametrize("wild", [1e9, 1e15])
def test_a_wild_row_costs_the_others_no_digits(kind, wild):
    X = np.random.default_rng(0).normal(size=(500, 2))
    model = GaussianMixture(2, covariance_type=kind).fit(np.r_[X, [[wild, wild]]])
    spread = np.cov(X.T, bias=True) if kind == "full" else X.var(axis=0)
    wanted = log_densities(X, [500 / 501], X.mean(axis=0)[None], [spread])
    np.testing.assert_allclose(model.score_samples(X), wanted, 1e-10)
    assert np.isfinite(GaussianMixture(covariance_type=kind).fit(np.r_[X, [[wild] * 2]]).score(X))


@both_kinds
@pytest.mark.parametrize(("wild", "k"), [(1e20, 4), (9.97e36, 2)])
def test_a_fill_value_widens_no_other_component(kind, wild, k):
    X = make_blobs(300, 3, centers=k - 1, center_box=(-50, 50), random_state=0)[0]
    clean = GaussianMixture(k - 1, covariance_type=kind).fit(X)
    model = GaussianMixture(k, covariance_type=kind).fit(np.r_[X, [[wild, 0, 0]]])
    assert model.score(X) == pytest.approx(clean.score(X) + np.log(300 / 301))


def test_weights_equal_repeats_where_the_prior_acts():
    X = cloud(60, gaps=0.6)
    weights = 1 + (np.isnan(X).sum(axis=1) > 2)
    model = GaussianMixture(3, means_init=cloud(60)[:3], tol=0, max_iter=5)
    weighted = model.fit(X, sample_weight=weights).covariances_
    np.testing.assert_allclose(model.fit(X.repeat(weights, axis=0)).covariances_, weighted, 1e-8)
