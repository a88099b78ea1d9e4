import datetime
import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from clearlearn import InputError, describe_table
from clearlearn.cli.app import run
from clearlearn.probability import information_gain


def customers(n_rows=600):
    random = np.random.default_rng(0)
    plan = random.choice(["basic", "plus"], n_rows)
    return pl.DataFrame(
        {
            "customer_id": [f"secret{i}" for i in range(n_rows)],
            "height": pl.Series(random.normal(170, 8, n_rows)).scatter(range(5), None),
            "income": random.lognormal(10, 0.8, n_rows),
            "refund": random.exponential(50, n_rows) * (random.random(n_rows) < 0.2),
            "age": random.integers(18, 80, n_rows),
            "member": random.random(n_rows) < 0.3,
            "town": [f"town {i}" for i in random.integers(150, size=n_rows)],
            "joined": np.datetime64("2020-01-01") + np.arange(n_rows),
            "plan": plan,
            "churn": random.random(n_rows) < np.where(plan == "plus", 0.3, 0.6),
        }
    )


def test_each_column_gets_its_distribution():
    frame = customers()
    found = describe_table(frame)
    families = {c.name: (c.distribution.family, c.distribution.poor) for c in found.columns[1:4]}
    assert families == {
        "height": ("normal", False),
        "income": ("log-normal", False),
        "refund": ("normal", True),
    }
    height = frame["height"]
    assert found["height"].distribution.parameters == approx(
        {"mu": height.mean(), "sigma": height.std(ddof=0)}
    )
    assert found["member"].distribution.parameters == {"p": frame["member"].mean()}
    assert found["plan"].distribution.parameters["plus"] == (frame["plan"] == "plus").mean()
    assert found["joined"].quartiles[::4] == ("2020-01-01", "2021-08-22")
    assert len(set(np.diff(found["age"].edges))) == 1
    for column in found.columns[1:]:
        assert sum(column.counts) + column.others + column.missing == len(frame)
    assert "secret" not in json.dumps(found.to_dict()) + found.to_html()


def test_many_levels_do_not_win_by_chance():
    frame = customers()
    found = describe_table(frame, "churn")
    assert found["plan"].information_gain == approx(information_gain(frame["churn"], frame["plan"]))
    assert found["town"].information_gain > found["plan"].information_gain
    assert found["town"].chance_gain == approx(found["town"].information_gain, rel=0.2)
    assert found.ranking[0].name == "plan"
    assert found["income"].information_gain < 0.03
    assert found["customer_id"].information_gain is None


def test_a_numeric_target_with_gaps():
    found = describe_table(customers().with_columns(inches=pl.col("height") / 2.54), "height")
    assert found["inches"].information_gain == approx(found.target_entropy)
    assert found.target_entropy == approx(np.log2(10), abs=1e-3)
    assert "5 rows" in found.findings[-1].message


def test_published_gains(data):
    restaurant = describe_table(data / "textbook/restaurant.csv", "WillWait")
    assert restaurant["Patrons"].information_gain == approx(0.541, abs=5e-4)
    assert restaurant["Type"].information_gain == approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "values",
    [
        [None, None, None],
        [0.1, 0.1, 0.1],
        [None, 0.1, 0.1],
        [1.0, 1 + 2e-16, 1 + 4e-16],
        [1e-300, 2e-300, 4e-300],
        [-1e300, 1.5, 1e300],
        [2**62, 2**62 + 1, 2**62 + 5],
        [datetime.datetime(2020, 1, 1), None, None],
        [datetime.date.min, datetime.date(2020, 1, 1), datetime.date.max],
        [datetime.timedelta(1), datetime.timedelta(3), None],
        [datetime.time(1), datetime.time(23, 59), None],
        ["\x1b[31m", "a", "a"],
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_columns(values):
    found = describe_table(pl.DataFrame({"x": values, "y": ["a", "b", "a"]}), "y")
    assert found["x"].missing == values.count(None)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"] == 3
    assert "\x1b" not in str(found)


def test_bad_targets():
    with pytest.raises(InputError, match="Did you mean 'churn'"):
        describe_table(customers(), "Churn")
    with pytest.raises(InputError, match="never varies"):
        describe_table(customers().with_columns(churn=1), "churn")
    with pytest.raises(InputError, match="identifier"):
        describe_table(customers(), "customer_id")


def test_the_command(tmp_path, capsys):
    table, page = str(tmp_path / "t.csv"), tmp_path / "t.html"
    customers().write_csv(table, separator=";")
    assert run(["describe", table, "--target", "churn", "--json", "--report", str(page)]) == 0
    columns = json.loads(capsys.readouterr().out)["columns"]
    assert [(c["kind"], c["missing"]) for c in columns[:2]] == [("id", 0), ("number", 5)]
    assert "income" in page.read_text()
    assert run(["describe", table]) == 0
    assert "log-normal" in capsys.readouterr().out
    assert run(["describe", table, "--report", table]) == 2


def test_wide_letters_line_up_and_close_ends_are_told_apart():
    close = np.linspace(100.0007, 100.0013, 30)
    lines = str(describe_table(pl.DataFrame({"都市名": close, "abcdef": close}))).split("\n")
    assert lines[-2].replace("都市名", "abcdef") == lines[-1]
    assert lines[-1].endswith("100.0007 to 100.0013")
