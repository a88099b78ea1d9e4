import csv
import io
import json
import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.report.sheets import table_bytes

ODD = ["<script>", "O'Brien\"; --", "[bold]", "$x_1$", "=1+1", "\x1b[2Jgone"]
RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame({"[red]x\x1b[0m": RANDOM.normal(size=90), "=2+2": RANDOM.choice(ODD, 90)})
Y = np.where(FRAME[:, 0] + FRAME[:, 1].is_in(ODD[:3]) > 0.5, ODD[4], ODD[5])
CLASSIFIERS = [
    "DecisionTreeClassifier", "LogisticRegression", "AdditiveClassifier", "NaiveBayes", "SVC",
    "Perceptron",
]  # fmt: skip
REGRESSORS = ["DecisionTreeRegressor", "LinearRegression", "AdditiveRegressor", "SVR"]
UNSUPERVISED = ["KMeans", "GaussianMixture", "AnomalyDetector", "FastICA"]


@pytest.fixture
def command(command):
    FRAME.write_csv("t.csv")
    clearlearn.save(clearlearn.DecisionTreeClassifier(max_depth=3).fit(FRAME, Y), "m.clm")

    def call(line, status=0):
        printed = command(line, status)
        return printed.err if status else printed.out

    return call


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CLASSIFIERS + REGRESSORS + UNSUPERVISED)
def test_every_model_explains_itself_and_a_row(command, name):
    frame = FRAME.with_columns(pl.col("=2+2").str.len_chars()) if name == "FastICA" else FRAME
    frame.write_csv("t.csv")
    model = getattr(clearlearn, name)().fit(frame, Y if name in CLASSIFIERS else FRAME[:, 0] ** 3)
    clearlearn.save(model, "m.clm")
    whole, one = command("explain m.clm"), command("explain m.clm t.csv --row 7")
    assert whole == f"{model.explain()}\n"
    assert one.startswith(f"Row 7\n{model.explain(frame[6])[0]}")
    assert "\x1b" not in whole + one
    record = json.loads(command("explain m.clm --json"))
    assert record["model"] and record["text"] == whole[:-1]
    rows = json.loads(command("explain m.clm t.csv --row 90 --row 1 --json"))["rows"]
    assert [row["row"] for row in rows] == [90, 1]
    if name not in UNSUPERVISED:
        assert [row["prediction"] for row in rows] == pytest.approx(
            model.predict(frame[[89, 0]]).tolist()
        )


def test_a_text_is_explained_by_its_words(command):
    notes = [f"please {'refund' if i % 2 else 'send'} my order number {i} today" for i in range(30)]
    pl.DataFrame({"note": notes}).write_csv("t.csv")
    model = clearlearn.NaiveBayes().fit(pl.read_csv("t.csv"), np.arange(30) % 2)
    clearlearn.save(model, "m.clm")
    (row,) = json.loads(command("explain m.clm t.csv --row 2 --json"))["rows"]
    assert "refund" in row["features"][np.argmax(row["parts"][0])]


def test_an_agent_is_explained_whole_only(command):
    from clearlearn.rl import MDP, QLearning

    mdp = MDP(np.ones((1, 1)), np.ones((1, 1)), 0.9)
    agent = QLearning(discount=0.9, random_state=0).fit(mdp, steps=200)
    clearlearn.save(agent, "m.clm")
    assert json.loads(command("explain m.clm --json"))["text"] == str(agent.explain())
    assert "reads no table" in command("explain m.clm t.csv", status=2)
    assert "action values cannot be exported" in command("export m.clm --to sql", status=2)


def test_a_rows_parts_add_up_to_its_probability(command):
    clearlearn.save(clearlearn.LogisticRegression().fit(FRAME, Y), "m.clm")
    rows = json.loads(command("explain m.clm t.csv --json"))["rows"]
    assert len(rows) == 90
    for row in rows:
        odds = np.exp(row["base"][0] + sum(row["parts"][0]))
        assert row["probabilities"][row["outputs"][0]] == pytest.approx(odds / (1 + odds))


def test_a_trees_json_names_levels(command):
    rules = json.loads(command("explain m.clm --json"))["model"]["rules"]
    tests = [test for rule in rules for test in rule["conditions"] if test["feature"] == "=2+2"]
    assert tests and all(set(ODD) > set(test["levels"]) > set() for test in tests)


def test_exported_sql_answers_as_the_predict_command(command):
    command("predict m.clm t.csv --out p.parquet")
    command("export m.clm --out m.sql --table rows")
    database = sqlite3.connect(":memory:")
    names = ", ".join(f'"{name}"' for name in FRAME.columns)
    database.execute(f"CREATE TABLE rows ({names})")
    database.executemany("INSERT INTO rows VALUES (?, ?)", FRAME.rows())
    cursor, expected = database.execute(Path("m.sql").read_text()), pl.read_parquet("p.parquet")
    assert [column[0] for column in cursor.description] == expected.columns
    assert cursor.fetchall() == expected.rows()


def test_each_format_goes_to_its_place(command):
    model = clearlearn.load("m.clm")
    assert command("export m.clm --to sql --dialect postgres") == clearlearn.to_sql(
        model, dialect="postgres"
    )
    assert command("export m.clm --to json") == clearlearn.to_json(model)
    assert json.loads(command("export m.clm --to dot --json"))["text"] == clearlearn.to_dot(model)
    assert command("export m.clm --to onnx") == ""
    assert Path("m.onnx").read_bytes() == clearlearn.to_onnx(model).SerializeToString()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain m.clm --row 1", "--row needs a table"),
        ("explain m.clm t.csv --row 0", "no row 0: t.csv has 90 rows of data, and the first is 1"),
        ("explain m.clm t.csv --row 91", "no row 91"),
        ("explain t.csv", "not a clearlearn model"),
        ("predict m.clm t.csv --out p.xlsx", "End its name with .csv"),
        ("export m.clm", "Give --to"),
        ("export m.clm --to pmml", "no format 'pmml'"),
        ("export m.clm --to sql --dialect oracle --out o.sql", "no dialect 'oracle'"),
        ("export m.clm --to dot --table x", "--table is for --to sql"),
        ("export m.clm --to sql --out m.clm", "also an input"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(command, line, message):
    printed = command(line, status=2)
    assert message in printed and printed.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["m.clm", "t.csv"]


def test_csv_escapes_only_formulas_and_parquet_nothing():
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =1+1", "\t=1+1", "-cmd|' /C calc'!A0"]
    harmless = [
        *ODD[:4],
        "-",
        "--",
        "-5",
        "-1.5e-07",
        "+3",
        "-12%",
        "-$5",
        "-1 234,50 €",
        "a=1",
        "<=50K",
    ]
    frame = pl.DataFrame({"=2+2": formulas + harmless, "n": -1.5})
    content, (finding,) = table_bytes(frame, "o.csv")
    cells, numbers = zip(*csv.reader(io.StringIO(content.decode())), strict=True)
    assert list(cells) == [f"'{cell}" for cell in ("=2+2", *formulas)] + harmless
    assert set(numbers) == {"n", "-1.5"} and "8 cells" in finding.message
    content, findings = table_bytes(frame, "o.parquet")
    assert pl.read_parquet(content).equals(frame) and not findings
