import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def command(command):
    random = np.random.default_rng(0)
    prices = np.r_[random.normal(20, 1, 50), random.normal(60, 1, 30)]
    sizes = prices / 10 + random.normal(0, 0.1, 80)
    sizes[3] = 900
    lines = [f"{i:04},${p:.2f},{s:.2f}" for i, (p, s) in enumerate(zip(prices, sizes, strict=True))]
    Path("in.csv").write_text("\n".join(["id,price,size", *lines, ""]))
    return command


def test_cluster_adds_one_column_to_the_cells_as_typed(command):
    record = json.loads(command("cluster in.csv --out o.csv --save m.clm --json").out)
    lines = [line.rpartition(",") for line in Path("o.csv").read_text().splitlines()]
    assert [line[0] for line in lines] == Path("in.csv").read_text().splitlines()
    assert record["k"] == 2
    assert [line[2] for line in lines[5:]] == ["0"] * 46 + ["1"] * 30
    assert command("predict m.clm in.csv").out.split()[1:] == [line[2] for line in lines[1:]]


def test_anomalies_adds_a_score_a_flag_and_a_reason(command):
    printed = command("anomalies in.csv --out o.parquet --save m.clm").out
    assert "1 anomaly in 80 rows" in printed
    assert "row 5" in printed
    written = pl.read_parquet("o.parquet")
    assert written.columns == ["id", "price", "size", "score", "anomaly", "reason"]
    assert written["anomaly"].arg_true().to_list() == [3]
    predicted = pl.read_csv(command("predict m.clm in.csv").out.encode())
    assert (predicted["prediction"] == -1).equals(written["anomaly"])
    np.testing.assert_allclose(predicted["score"], written["score"])


@pytest.mark.parametrize("name", ["cluster", "anomalies"])
def test_a_page_is_written(command, name):
    command(f"{name} in.csv --report page.html")
    assert "price" in Path("page.html").read_text()


def test_sample_prints_or_saves_its_rows(command):
    printed = command("sample in.csv -n 7").out
    command("sample in.csv -n 7 --out o.csv")
    assert printed == Path("o.csv").read_text()
    assert len(printed.splitlines()) == 8
    assert len(json.loads(command("sample in.csv -n 7 --json").out)["sample"]) == 7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster in.csv --out in.csv", "also an input"),
        ("anomalies in.csv --out a --save a", "different files"),
        ("sample in.csv -n -1 --out a", "1 or more"),
    ],
)
def test_bad_input_writes_nothing(command, line, message):
    assert message in command(line, status=2).err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
