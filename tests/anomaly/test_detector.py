import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs

from clearlearn import AnomalyDetector, InputError

N = 1500
CLEAN = {
    "normal": lambda r: r.normal(size=(N, 5)),
    "few rows": lambda r: r.normal(size=(25, 3)),
    "wide": lambda r: r.normal(size=(80, 300)),
    "uniform": lambda r: r.random((N, 3)),
    "skewed": lambda r: r.lognormal(size=(N, 4)),
    "counts": lambda r: r.poisson([0.05, 0.5, 3, 20], (N, 4)),
    "mostly zero": lambda r: r.exponential(size=(N, 3)) * (r.random((N, 3)) < 0.1),
    "many rare": lambda r: np.c_[r.normal(size=(N, 3)), r.random((N, 40)) < 0.002],
    "rare amounts": lambda r: r.lognormal(size=(N, 40)) * (r.random((N, 40)) < 0.004),
    "many amounts": lambda r: r.lognormal(size=(N, 146)) * (r.random((N, 146)) < 0.05),
    "groups": lambda r: make_blobs([800, 450, 250], cluster_std=[0.3, 1, 2], random_state=1)[0],
    "gaps": lambda r: np.where(r.random((N, 5)) < 0.2, np.nan, r.normal(size=(N, 5)).cumsum(1)),
    "levels": lambda r: pl.DataFrame(r.choice(list("abcd"), (N, 5), p=[0.7, 0.2, 0.08, 0.02])),
}


def people():
    random = np.random.default_rng(0)
    height, city = random.normal(172, 9, N), random.integers(12, size=N)
    return pl.DataFrame(
        {
            "height": height.round(1),
            "weight": (height - 100 + random.normal(0, 3, N)).round(1),
            "income": random.lognormal(10, 1, N).round(),
            "city": [f"city {c}" for c in city],
            "country": [f"country {c // 4}" for c in city],
        }
    )


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_rows_are_left_alone(kind):
    X = CLEAN[kind](np.random.default_rng(0))
    assert np.count_nonzero(AnomalyDetector().fit_predict(X) < 0) <= len(X) // 1000


def test_identical_rows_are_not_flagged_but_one_that_differs_is():
    for contamination in ("auto", 0.1):
        assert (AnomalyDetector(contamination=contamination).fit_predict([[3, 1]] * 20) > 0).all()
    assert AnomalyDetector().fit_predict([[3, 1]] * 20 + [[3, 2]]).tolist() == [1] * 20 + [-1]


@pytest.mark.parametrize(
    ("cells", "column", "reason"),
    [
        ({"height": 1720}, "height", "height is 1720, expected 1"),
        ({"height": 1e15}, "height", "height is 1e+15"),
        ({"height": 158, "weight": 88}, "height weight", "(given the rest of the row)"),
        ({"income": 5e9}, "income", "income is 5,000,000,000"),
        ({"city": "city 0", "country": "country 2"}, "city country", "expected country 0"),
        ({"country": "cuontry 1"}, "country", "country is cuontry 1, expected country"),
    ],
)
def test_a_planted_fault_is_the_one_flag_and_is_named(cells, column, reason):
    table = people()
    for name, value in cells.items():
        table[7, name] = value
    model = AnomalyDetector().fit(table)
    assert np.flatnonzero(model.predict(table) < 0).tolist() == [7]
    (verdict,) = model.explain(table[7])
    assert {part.column for part in verdict.causes} <= set(column.split())
    assert reason in verdict.reason


def test_what_was_expected_follows_from_the_rest_of_the_row():
    table = people()
    (verdict,) = AnomalyDetector().fit(table).explain(table[0].with_columns(height=185, weight=50))
    weight = next(part for part in verdict.parts if part.column == "weight")
    assert weight.expected == pytest.approx(85, abs=1.5)
    assert weight.high - weight.low == pytest.approx(4 * 3, rel=0.2)


def test_a_batch_of_like_anomalies_does_not_hide_itself():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    X[:60] = 7 + X[:60] / 5
    assert np.flatnonzero(AnomalyDetector().fit_predict(X) < 0).tolist() == list(range(60))


@pytest.mark.parametrize("width", [100, 300])
def test_one_bad_cell_is_seen_among_many_columns(width):
    X = np.random.default_rng(0).uniform(-2, 2, (500, width))
    X[3, :5] = np.nan
    X[3, 40] = 10
    assert np.flatnonzero(AnomalyDetector().fit_predict(X) < 0).tolist() == [3]


def test_the_parts_add_up_to_the_score():
    X = np.random.default_rng(0).normal(size=(100, 30))
    X[0], X[1, :5] = np.nan, np.nan
    model = AnomalyDetector().fit(X)
    totals = [why.rest + sum(part.amount for part in why.parts) for why in model.explain(X)]
    np.testing.assert_allclose(totals, -model.score_samples(X))


def test_a_given_share_is_flagged():
    assert np.mean(AnomalyDetector(contamination=0.04).fit_predict(people()) < 0) == 0.04
    with pytest.raises(InputError, match=r"from 0 to 0\.5"):
        AnomalyDetector(contamination=0.9).fit(people())


def test_row_order_and_threads_change_nothing():
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    one, three = AnomalyDetector(n_jobs=1).fit(X), AnomalyDetector(n_jobs=3).fit(X[::-1])
    np.testing.assert_array_equal(one.score_samples(X), three.score_samples(X))
