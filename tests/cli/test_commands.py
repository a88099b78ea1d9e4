import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clearlearn


def shop(n_rows=200):
    random = np.random.default_rng(0)
    spend, plan = random.gamma(2, 600, n_rows).round(2), random.choice(["NA", "ZA", "DE"], n_rows)
    churn = spend / 400 + 2 * (plan == "NA") + random.logistic(size=n_rows) > 3.5
    return pl.DataFrame(
        {
            "id": [f"{i:05}" for i in range(n_rows)],
            "joined": np.datetime64("2020-01-01") + random.integers(900, size=n_rows),
            "spend": spend,
            "country": plan,
            "churn": np.where(churn, "yes", "no"),
        }
    )


@pytest.fixture
def command(command):
    shop().write_csv("shop.csv")
    return command


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_fit_says_what_it_did(command):
    printed = command("fit shop.csv --target churn")
    for phrase in (
        "200 rows",
        "positive class is yes",
        "identifier: 'id'",
        "<- chosen",
        "spend",
        "Saved shop.clm",
    ):
        assert phrase in printed.out
    assert "Cross-validating tree" in printed.err


def test_json_is_one_object(command):
    printed = command("fit shop.csv --target churn --json --no-report --out m.clm")
    record = json.loads(printed.out)
    assert (record["task"], record["rows"], record["metric"], printed.err) == (
        "classification",
        200,
        "auc",
        "",
    )
    assert record["interval"][0] < record["score"] < record["interval"][1]
    assert {row["model"] for row in record["leaderboard"]} == {
        "additive",
        "bayes",
        "baseline",
        "boosting",
        "linear",
        "tree",
    }
    kinds = [(column["kind"], column["used"]) for column in record["columns"]]
    assert kinds == [("id", False), ("date", True), ("number", True), ("category", True)]
    assert len(json.loads(command("predict m.clm shop.csv --json").out)["predictions"]) == 200
    assert json.loads(command("evaluate m.clm shop.csv --json").out)["score"] > 0.8
    assert "balanced accuracy" in command("evaluate m.clm shop.csv").out


@pytest.mark.parametrize("model", ["tree", "linear", "additive", "bayes", "optimal"])
def test_predict_gives_the_librarys_answers_row_for_row(command, model):
    command(f"fit shop.csv --target churn --model {model} --folds 2 --drop joined --no-report")
    rows, loaded = (
        rows_of(command("predict shop.clm shop.csv --keep id").out),
        clearlearn.load("shop.clm"),
    )
    assert list(rows[0]) == ["id", "prediction", "p_no", "p_yes"]
    assert [row["id"] for row in rows] == shop()["id"].to_list()
    assert [row["prediction"] for row in rows] == list(loaded.predict(shop()))
    assert [float(row["p_yes"]) for row in rows] == list(loaded.predict_proba(shop())[:, 1])


FORMS = {
    "german.csv": lambda t, p: t.write_csv(
        p, separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    ),
    "windows.csv": lambda t, p: t.write_csv(
        p, include_bom=True, line_terminator="\r\n", quote_style="always"
    ),
    "titled.csv": lambda t, p: p.write_text(f"Customers of 2023\n\n{t.write_csv()}\n,,,,\n"),
    "tabs.tsv": lambda t, p: t.write_csv(p, separator="\t"),
    "book.xlsx": lambda t, p: t.write_excel(p),
    "columns.parquet": lambda t, p: t.write_parquet(p),
    "lines.jsonl": lambda t, p: t.write_ndjson(p),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_fits_and_predicts_as_the_clean_file(command, name):
    FORMS[name](shop(), Path(name))
    scores = [
        json.loads(command(f"fit {file} --target churn --json --out {file}.clm").out)["leaderboard"]
        for file in ("shop.csv", name)
    ]
    assert scores[0] == scores[1]
    expected = command("predict shop.csv.clm shop.csv").out
    assert (
        command(f"predict shop.csv.clm {name}").out
        == command(f"predict {name}.clm shop.csv").out
        == expected
    )


def test_a_model_fitted_in_python_predicts_from_files(command):
    X = pl.DataFrame({"on": [True, False, True, False], "size": [1, 2, 3, 5]})
    clearlearn.save(clearlearn.LinearRegression().fit(X, [11, 2, 13, 5]), "named.clm")
    clearlearn.save(clearlearn.LinearRegression().fit(X.to_numpy(), [11, 2, 13, 5]), "bare.clm")
    Path("named.csv").write_text("size,on\n7,TRUE\n7,false\n")
    Path("bare.csv").write_text("1,7\n0,7\n")
    for name in ("named", "bare"):
        rows = rows_of(command(f"predict {name}.clm {name}.csv").out)
        assert [float(row["prediction"]) for row in rows] == pytest.approx([17, 7])


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (None, "fit nowhere.csv --target y", "nowhere.csv"),
        ("", "fit t.csv --target y", "t.csv"),
        ("x,y\n", "fit t.csv --target y", "no rows"),
        (None, "fit shop.csv --target Chrun", "Did you mean 'churn'?"),
        ("x,y\n1,a\n2,a\n3,a\n4,a\n", "fit t.csv --target y", "only one value, 'a'"),
        ("x,y\n1,a\ninf,b\n3,a\n4,b\n", "fit t.csv --target y", "row 3"),
        ("x,y\n1,1\n2,-inf\n3,2\n4,7\n", "fit t.csv --target y", "row 3"),
        ("x,y\n1,a\n1,b\n1,a\n1,b\n", "fit t.csv --target y", "no columns to learn from"),
        (None, "fit shop.csv --target id", "too few repeat"),
        (None, "fit shop.csv --target joined", "holds dates"),
        (None, "fit shop.csv --target churn --out shop.csv", "also an input"),
        (None, "fit shop.csv --target churn --out no/m.clm", "does not exist"),
        (None, "fit shop.csv --target churn --model trees", "Did you mean 'tree'?"),
        (None, "fit shop.csv --target churn --metric r2", "does not suit"),
        (None, "fit shop.csv --target churn --positive maybe", "no class 'maybe'"),
        (None, "fit shop.csv --target churn --folds 1", "--folds"),
        (None, "fit shop.csv --target churn --jobs 0", "jobs"),
        (None, "fit shop.csv --target churn --seed -1", "seed"),
        (None, "fit shop.csv --target churn --time country", "holds text"),
        (None, "fit shop.csv --target churn --drop spnd", "Did you mean 'spend'?"),
        (None, "fit shop.csv --target spend --model optimal", "classes"),
        (None, "fit shop.csv", "--target"),
        (None, "predict shop.csv shop.csv", "not a clearlearn model"),
        (None, "predict none.clm shop.csv", "no model file"),
        ("id,other\n1,2\n", "predict m.clm t.csv", "no column 'spend'"),
        ("spend\n1\nlots\n", "predict m.clm t.csv", "row 3"),
        (None, "predict m.clm shop.csv --out m.clm", "also an input"),
        ("spend\n1\n", "evaluate m.clm t.csv", "no column 'churn'"),
        ("spend,churn\n1,a\n2,b\n", "evaluate m.clm t.csv", "classes are 'no', 'yes'"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(command, content, line, message):
    clearlearn.save(
        clearlearn.DecisionTreeClassifier().fit(shop()[["spend"]], shop()["churn"]), "m.clm"
    )
    if content is not None:
        Path("t.csv").write_text(content)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = command(line, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_users_text_stays_text(command):
    labels = pl.col("churn").replace({"yes": "=1+1", "no": "-"})
    table = shop().with_columns(labels, note=pl.Series(["-5", "@cmd", "+A1", "a=b"] * 50))
    table.rename({"spend": "[bold]\x1b[2J"}).write_csv("odd.csv")
    printed = command("fit odd.csv --target churn").out
    assert "[bold]\\x1b[2J" in printed
    assert "\x1b" not in printed
    printed = command("predict odd.clm odd.csv --keep note")
    assert {row["prediction"] for row in rows_of(printed.out)} == {"'=1+1", "-"}
    assert [row["note"] for row in rows_of(printed.out)[:4]] == ["-5", "'@cmd", "'+A1", "a=b"]
    assert "apostrophe" in printed.err
    command("predict odd.clm odd.csv --out out.parquet")
    assert set(pl.read_parquet("out.parquet")["prediction"]) == {"=1+1", "-"}


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "polars"}),
        ("predict shop.clm -", {"sklearn", "numba", "pandas", "scipy"}),
        ("cluster - -k 2", {"sklearn", "pandas"}),
        ("anomalies -", {"sklearn", "pandas"}),
        ("fit - --target churn --model linear", {"pandas.core", "matplotlib"}),
    ],
)
def test_a_command_loads_only_what_it_needs(command, line, unwanted):
    command("fit shop.csv --target churn --model linear")
    arguments = [sys.executable, "-X", "importtime", "-m", "clearlearn", *line.split()]
    done = subprocess.run(
        arguments, input=shop().write_csv(), capture_output=True, text=True, check=True
    )
    loaded = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted
