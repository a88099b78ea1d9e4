"""File formats, data frames, limits and junk."""

import gzip
import io
import subprocess
import sys
import warnings
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from clearlearn.core import limits
from clearlearn.core.errors import DataWarning, InputError
from clearlearn.tables.reader import open_table, read_table

FRAME = pl.DataFrame(
    {
        "zip": ["01234", "7", None],
        "x": [1.234, 1.234e-12, None],
        "n": [1, 2, 3],
        "day": [date(2024, 1, 31), None, date(2024, 3, 4)],
        "at": [datetime(2024, 1, 31, 10, 5), datetime(2024, 2, 1), None],
    }
)
WRITERS = {
    "parquet": FRAME.write_parquet,
    "jsonl": FRAME.write_ndjson,
    "json": FRAME.write_json,
    "xlsx": FRAME.write_excel,
    "ods": lambda path: FRAME.to_pandas().to_excel(path, index=False, engine="odf"),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, read, ending):
    path = tmp_path / f"table.{ending}"
    WRITERS[ending](path)
    assert open_table(path).frame.equals(FRAME)
    assert open_table(path, known=read(FRAME.write_csv()).formats).frame.equals(FRAME)


@pytest.mark.parametrize("frame", [FRAME, FRAME.to_pandas(), FRAME.to_arrow()], ids=type)
def test_every_kind_of_frame_gives_the_same_table(frame):
    assert open_table(frame).frame.equals(FRAME)


def test_frames_are_typed_as_files_are():
    frame = pd.DataFrame(
        {
            0: ["1.5", "NA"],
            "code": pd.Categorical([1, None]),
            "n": pd.array([None, 2], dtype="Int64"),
            "flag": [True, False],
            "price": [Decimal("1.10"), 2],
            "at": pd.to_datetime(["2024-01-31 10:00", None]).tz_localize("Europe/Paris"),
            "wait": pd.to_timedelta([90, None], unit="s"),
        }
    )
    table = open_table(frame)
    assert table.frame.columns[0] == "0"
    assert table.frame.rows() == [
        (1.5, "1", None, True, 1.1, datetime(2024, 1, 31, 10), 90.0),
        (None, None, 2, False, 2.0, None, None),
    ]


def test_saved_text_stays_text_in_a_frame(read):
    known = read("zip,y\n01234,a\n7,b\n").formats
    assert open_table(pa.table({"zip": [7.0, None]}), known=known).frame["zip"].to_list() == [
        "7",
        None,
    ]


def test_pandas_needs_no_arrow_and_files_need_no_pandas():
    script = """
import sys
from clearlearn.tables.reader import open_table
assert open_table("-").frame.rows() == [(1, "a")]
assert not {"pandas", "pyarrow", "fastexcel", "sklearn", "numba"} & set(sys.modules)
sys.modules["pyarrow"] = None
import pandas
assert open_table(pandas.DataFrame({"x": ["a", None]})).frame.rows() == [("a",), (None,)]
"""
    subprocess.run([sys.executable, "-c", script], input=b"x,y\n1,a\n", check=True)


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in rows.items():
                sheet.write_row(at - 1, 1, row)
    return content.getvalue()


def test_the_sheet_with_the_table_is_chosen(read, refusal):
    sales = {2: ["Sales"], 4: ["a", "b"], 5: [1, "x"], 6: [2, "y"]}
    book = workbook(Notes={1: ["Read me"], 2: ["Made in May"]}, Sales=sales, Empty={})
    table = read(book)
    assert table.frame.to_dict(as_series=False) == {"a": [1, 2], "b": ["x", "y"]}
    assert table.place(1) == "row 6"
    assert read(book, sheet="notes").frame.rows() == [("Made in May",)]
    assert "Did you mean 'Sales'?" in refusal(book, sheet="Sale")
    assert "is empty" in refusal(book, sheet="Empty")


def test_far_cells_that_only_have_a_colour_do_not_count(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write_blank(1_000_000, 16_000, None, book.add_format({"bg_color": "red"}))
    assert read(content.getvalue()).frame["x"].to_list() == [1, 2]


def test_another_encoding_must_be_named(read, refusal):
    content = "a,b\n1,x\n2,é\n".encode("cp1252")
    assert "row 3" in refusal(content)
    assert "--encoding" in refusal(content)
    assert read(content, encoding="cp1252").frame["b"][1] == "é"
    assert read("a\tb\n1\té\n".encode("utf-16"), encoding="utf-16").frame["b"][0] == "é"


@pytest.mark.parametrize(
    ("content", "options", "part"),
    [
        (gzip.compress(b"a,b\n1,2\n")[:-6], {}, "gzip"),
        (b"PAR1\0\0\0", {}, "Parquet"),
        (workbook(A={1: ["a"]})[:-40], {}, "workbook"),
        (b"\0\1\2", {}, "binary"),
        (b'{"a": 1}\n{"a": \n', {}, "row 2"),
        (b'{"a": null}\n\n{"a": [1]}\n', {}, "row 3, column 'a'"),
        (b"a,b\n1," + b"x" * 1_000_001, {}, "row 2"),
        (b"a,b\n" + b"1,x\n" * 200 + b"1," + b"x" * 1_000_001, {}, "row 202"),
        (b"a," * 100_001, {}, "limit is 100,000"),
        (b"a\n1\n", {"encoding": "klingon"}, "--encoding"),
        (b"a\n1\n", {"sep": "::"}, "--sep"),
        (b"a\n1\n", {"sheet": "x"}, "--sheet"),
        (b"a\n1\n", {"date_format": "dd/mm"}, "--date-format"),
        (b"a\n1\n", {"date_format": "%H"}, "--date-format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_input_is_refused(refusal, content, options, part):
    assert part in refusal(content, **options)


def test_bombs_are_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_RATIOS", {1000: 200})
    assert "200 times" in refusal(gzip.compress(b"0\n" * 1_000_000))
    rows = {at + 1: [f"{at}" + "x" * 30_000] for at in range(300)}
    assert "200 times" in refusal(workbook(A=rows))


def test_bad_paths_and_frames_are_refused(tmp_path):
    (tmp_path / "sales.csv").touch()
    for source, part in [
        (tmp_path / "sale.csv", "Did you mean 'sales.csv'"),
        (tmp_path, "holds no Parquet file"),
        (pl.DataFrame({"x": [1.0, float("inf")]}), "the data frame, row 2, column 'x'"),
        (pl.DataFrame({"x": [[1], [2]]}), "Flatten"),
        (pd.DataFrame(), "no rows"),
        ([1, 2], "from a list"),
    ]:
        with pytest.raises(InputError, match=part):
            open_table(source)


def test_read_table_warns_of_changes_but_not_of_empty_cells(tmp_path):
    path = tmp_path / "table.txt"
    path.write_text("a\tb\n1\t\n2\tx\n")
    with warnings.catch_warnings(action="error"):
        assert read_table(path, sep="tab").rows() == [(1, None), (2, "x")]
    path.write_text("a,b\n1,x\nNA,y\n")
    with pytest.warns(DataWarning, match="'NA'"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "shape", "first", "numbers"),
    [
        ("tables/titanic.csv", (891, 12), "PassengerId", 7),
        ("tables/penguins.csv", (344, 8), "species", 5),
        ("tables/mushrooms.csv", (8124, 23), "type", 0),
        ("tables/adult_train.csv.gz", (32561, 15), "column_1", 6),
        ("tables/mammography.csv", (11183, 7), "column_1", 6),
        ("tables/mnist_5k.csv.gz", (5000, 785), "column_1", 785),
        ("tables/hapmap3_chr1.csv.gz", (957, 1131), "sample", 1129),
        ("tables/flights.csv.gz", (336776, 19), "year", 14),
        ("text/SMSSpamCollection.tsv", (5574, 2), "column_1", 0),
        ("textbook/restaurant.csv", (12, 11), "Alternate", 0),
        ("ng/ex1data2.txt", (47, 3), "column_1", 3),
        ("nist/Pontius.csv", (40, 2), "y", 2),
    ],
)
def test_public_tables(data, name, shape, first, numbers):
    table = open_table(data / name)
    assert (table.frame.shape, table.frame.columns[0]) == (shape, first)
    assert sum(cell.holds == "number" for cell in table.formats) == numbers
    assert open_table(data / name, known=table.formats).frame.equals(table.frame)
