import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from clearlearn import InputError, cluster_table, find_anomalies, sample_table
from clearlearn.tables.reader import open_table

ANCESTRY = {"ASW": "YRI", "LWK": "YRI", "MKK": "YRI", "TSI": "CEU", "CHD": "CHB", "JPT": "CHB"}


def customers(n=600):
    random = np.random.default_rng(0)
    firm, city = random.random(n) < 0.3, random.integers(8, size=n)
    spend = np.where(firm, random.normal(9000, 500, n), random.normal(300, 40, n)).round(2)
    return pl.DataFrame(
        {
            "customer_id": 1000 + np.arange(n),
            "note": [f"called about order {i} and asked for a refund" for i in range(n)],
            "kind": np.where(firm, "firm", "home"),
            "spend": spend,
            "tax": (spend / 5 + random.normal(0, 3, n)).round(1),
            "staff": pl.Series(np.where(firm, random.integers(5, 90, n), np.nan)).fill_nan(None),
            "refunds": random.poisson(0.3, n),
            "joined": np.datetime64("2020-01-01") + random.integers(900, size=n),
            "city": [f"city {c}" for c in city],
            "country": [f"country {c // 4}" for c in city],
        }
    )


def test_hapmap_falls_into_its_ancestry_groups(data):
    table = open_table(data / "tables" / "hapmap3_chr1.csv.gz").frame
    groups, genotypes = table["population"].replace(ANCESTRY), table.drop("population")
    assert adjusted_rand_score(groups, cluster_table(genotypes, 4).labels) >= 0.95
    assert 3 <= cluster_table(genotypes).k <= 6


def test_mammography_calcifications_rank_high(data):
    found = find_anomalies(data / "tables" / "mammography.csv", drop="column_7")
    calcified = (found.frame["column_7"] == "'1'").to_numpy()
    assert roc_auc_score(calcified, found.scores) >= 0.87
    assert calcified[found.frame["anomaly"].to_numpy()].mean() > 10 * calcified.mean()


def test_clusters_are_told_in_the_tables_units():
    table = customers()
    found = cluster_table(table)
    assert (found.frame["cluster"] == (table["kind"] == "firm").cast(int)).all()
    spend = next(trait for trait in found.clusters[1].traits if trait.column == "spend")
    assert spend.value == pytest.approx(table.filter(kind="firm")["spend"].mean())
    assert spend.overall == pytest.approx(table["spend"].mean())
    assert [role.name for role in found.columns if not role.used] == ["customer_id", "note"]


def test_a_table_with_no_groups_says_so():
    found = cluster_table(pl.DataFrame(np.random.default_rng(0).normal(size=(300, 3))))
    assert found.k == 1
    assert "give -k" in str(found)


def test_reasons_stand_beside_their_own_rows():
    table = customers()
    table[400, "tax"], table[9, "refunds"] = 1e7, 40
    found = find_anomalies(table)
    assert found.frame["anomaly"].arg_true().to_list() == [9, 400]
    assert found.frame["reason"].null_count() == len(table) - 2
    assert found.frame[9, "reason"].startswith("refunds is 40")
    assert list(found.strangest) == ["row 401", "row 10"]


def test_identical_rows_hold_no_anomaly():
    assert find_anomalies(pl.DataFrame({"a": [1.5] * 20, "b": ["x"] * 20})).flagged == 0


def test_an_input_column_is_never_overwritten():
    found = find_anomalies(pl.DataFrame({"score": [1.5, 2.5, 2.0]}))
    assert found.frame["score_input"].to_list() == [1.5, 2.5, 2.0]
    assert [finding.kind for finding in found.findings] == ["renamed"]


@pytest.fixture(scope="module")
def drawn():
    return sample_table(customers(), 5000).frame


def test_a_sample_keeps_columns_levels_ranges_and_precision(drawn):
    table = customers()
    assert drawn.schema == open_table(table).frame.schema
    for name in ("spend", "tax", "staff", "refunds", "joined"):
        assert table[name].min() <= drawn[name].min() < drawn[name].max() <= table[name].max()
    assert set(drawn.select("city", "country").rows()) == set(table["city", "country"].rows())
    assert (drawn["tax"].round(1) == drawn["tax"]).all()
    assert (drawn["refunds"] == 0).mean() == pytest.approx((table["refunds"] == 0).mean(), abs=0.02)


def test_a_sample_keeps_groups_gaps_and_correlations(drawn):
    homes, real = drawn.filter(kind="home"), customers().filter(kind="home")
    assert (homes["spend"] < 1000).mean() > 0.98
    assert homes["staff"].is_null().mean() > 0.98
    wanted = np.corrcoef(real["spend"], real["tax"])[0, 1]
    cheap = homes.filter(pl.col("spend") < 1000, pl.col("tax") < 200)
    assert np.corrcoef(cheap["spend"], cheap["tax"])[0, 1] == pytest.approx(wanted, abs=0.05)


def test_a_sample_copies_no_identifier_text_or_row(drawn):
    assert drawn["customer_id"].count() == drawn["note"].count() == 0
    assert drawn.join(customers(), ["spend", "tax", "joined", "city"]).is_empty()
    sparse = customers().with_columns(
        cabin=pl.when(pl.col("refunds") > 1).then(pl.col("note").str.slice(19, 3) + "B")
    )
    assert sample_table(sparse.select("spend", "cabin"), 200).frame["cabin"].count() == 0


def test_the_seed_fixes_a_sample():
    table = customers(100)
    first, again, other = (sample_table(table, 20, seed=seed).frame for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (cluster_table, {"k": 0}, "-k must be"),
        (cluster_table, {"k": 51}, "50 rows, too few"),
        (cluster_table, {"drop": "spnd"}, "Did you mean 'spend'"),
        (find_anomalies, {"contamination": 5}, "from 0 to 0.5"),
        (sample_table, {"n": 0}, "-n must be"),
        (sample_table, {"n": 10**12}, "the limit"),
    ],
)
def test_bad_options_are_named(call, options, message):
    with pytest.raises(InputError, match=message):
        call(customers(50), **options)


def test_a_results_model_is_the_estimator_that_gives_its_answers():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(80, 3)).round(3))
    groups, strange = cluster_table(table, 3), find_anomalies(table, contamination=0.1)
    for model in (groups.model, clone(groups.model).fit(table)):
        assert model.predict(table).tolist() == model.labels_.tolist() == groups.labels.tolist()
    for model in (strange.model, clone(strange.model).fit(table)):
        assert -model.score_samples(table) == pytest.approx(strange.scores)
        assert -model.offset_ == pytest.approx(strange.threshold)
