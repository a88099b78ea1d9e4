"""Numbers, dates and levels, at fit and then with the saved formats."""

import json
from dataclasses import asdict
from datetime import date, datetime

import polars as pl
import pytest

from clearlearn.core.records import CellFormat
from clearlearn.tables import delimited
from clearlearn.tables.reader import open_table


def table_of(cells, sep=","):
    return f"x{sep}y\n" + "".join(f'"{cell}"{sep}k\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "2"], [1234.5, 2]),
        (["1.234,50", "2"], [1234.5, 2]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["1,234", "12,34,567"], [1234, 1234567]),
        (["$12", "-$3.5", "$(4)", "5"], [12, -3.5, -4, 5]),
        (["12%", "0.5 %", "0"], [12, 0.5, 0]),
        (["(5)", "−3", "2-", "+1", "1e-3", ".5"], [-5, -3, -2, 1, 0.001, 0.5]),
        (["3750 g", "3800g"], [3750, 3800]),
        (["1", "NA", "n/a", "?", "#N/A", " ", "nan", "2"], [1, *[None] * 6, 2]),
        (["82.937", "1.000"], [82.937, 1]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["01234", "7"], ["01234", "7"]),
        (["12345678901234567890", "7"], ["12345678901234567890", "7"]),
        (["0", "1", "2", "3+"] * 5, ["0", "1", "2", "3+"] * 5),
        (["9th", "11th"], ["9th", "11th"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["40-47-84", "20-33-51"], ["40-47-84", "20-33-51"]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["NA", "ZA"], ["NA", "ZA"]),
        (["NA", "male", "None", ""], [None, "male", "None", None]),
        (["NA", ""], [None, None]),
        (["Yes", "yes", " YES ", "Yes", "Yes.", "No"], ["Yes"] * 5 + ["No"]),
        (["a", "A", "b", "B"], ["a", "A", "b", "B"]),
        (["Y", "y", "Y", "N", "n", "N"], list("YYYNNN")),
        (["Zoe\u0308", "Zoë"], ["Zoë", "Zoë"]),
        (["31/01/2024", "3/4/24", "NA"], [date(2024, 1, 31), date(2024, 4, 3), None]),
        (["1/31/2024", "03/04/2024"], [date(2024, 1, 31), date(2024, 3, 4)]),
        (["31.01.2024", "2024/1/31", "31-Jan-24", "January 31, 2024"], [date(2024, 1, 31)] * 4),
        (
            ["31/01/2024 9:05", "1/2/24 10:00"],
            [datetime(2024, 1, 31, 9, 5), datetime(2024, 2, 1, 10)],
        ),
        (["2024-01-31T10:05:00Z"], [datetime(2024, 1, 31, 10, 5)]),
        (
            ["2024-01-31 13:05:00.000+02:00", "1/31/2024 1:05 pm"],
            [datetime(2024, 1, 31, 13, 5)] * 2,
        ),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_cells_read_the_same_in_a_batch_and_alone(read, cells, expected):
    table = read(table_of(cells), header=True)
    assert table.frame["x"].to_list() == expected
    saved = [CellFormat(**json.loads(json.dumps(asdict(cell)))) for cell in table.formats]
    merged = any(finding.kind == "spelling" for finding in table.findings)
    for cell, value in dict(zip(cells, expected, strict=True)).items():
        alone = read(table_of([cell]), known=saved).frame["x"].to_list()
        assert alone == [value] or (merged and alone == [cell.strip()])


MASSES = [str(3000 + 7 * at) for at in range(300)]
DAYS = [f"2024-01-{day:02}" for day in range(1, 30)]


@pytest.mark.parametrize(
    ("cells", "sep", "parts"),
    [
        ([*MASSES, "3750 g"], ",", ["row 302", "'3750 g'", "--drop"]),
        ([*MASSES, *["refused"] * 60], ",", ["row 302", "'refused'"]),
        (["1", "inf"], ",", ["row 3", "infinite"]),
        (["1.5", "1e999"], ",", ["row 3", "infinite"]),
        (["82.937", "5"], ";", ["row 2", "--decimal"]),
        (["5", "1,234"], "\t", ["row 3", "--decimal"]),
        (["1.5", "2.5", "3,5"], ";", ["row 4", "decimal mark"]),
        (["$5", "€6"], ",", ["row 3", "not in $"]),
        (["5%", "0.06"], ",", ["row 3", "% sign"]),
        (["01/01/2024", "03/04/2024"], ",", ["row 3", "--date-format"]),
        ([*DAYS, "2024-02-30"], ",", ["row 31", "not a date"]),
        (["13/01/2024", "14/01/2024", "15/01/2024", "01/16/2024"], ",", ["row 5", "not a date"]),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_doubtful_cells_are_refused_with_row_and_column(refusal, cells, sep, parts):
    message = refusal(table_of(cells, sep))
    assert all(part in message for part in ["column 'x'", *parts]), message


def test_other_columns_settle_the_decimal_mark_and_date_order(read):
    assert read("a;b\n82.937;1,5\n").frame.row(0) == (82937, 1.5)
    assert read("a;b\n82.937;1.5\n").frame.row(0) == (82.937, 1.5)
    assert read("a,b\n03/04/2024,04/30/2024\n").frame["a"][0] == date(2024, 3, 4)


def test_options_settle_them_too(read):
    assert read("a;b\n82.937;x\n", decimal=",").frame["a"][0] == 82937
    assert read("a,b\n03/04/2024,1\n", date_format="%m/%d/%Y").frame["a"][0] == date(2024, 3, 4)
    compact = read("a,b\n20240304,1\n", date_format="%Y%m%d")
    assert compact.frame.row(0) == (date(2024, 3, 4), 1)
    assert read("a,b\n20240305,1\n", known=compact.formats).frame["a"][0] == date(2024, 3, 5)


def test_each_kind_of_change_is_said_once(read):
    table = read("a,b,c\n1,NA,Yes\n?,2,yes\nNA,3,Yes\n")
    assert [(finding.columns, finding.message) for finding in table.findings] == [
        (("a", "b"), "Read as missing: 'NA' (2 cells), '?' (1 cell), in 'a', 'b'."),
        (("c",), "Merged spellings in 'c': read 'yes' as 'Yes'."),
    ]


def test_saved_formats_read_another_layout(read):
    known = read("kg,Day,zip\n1.5,31/01/2024 10:00,01234\n").formats
    table = read("junk;ZIP; day ;kg\ninf;7;2024-03-04;2,5\n", known=known)
    assert table.frame.to_dicts() == [{"kg": 2.5, "Day": datetime(2024, 3, 4), "zip": "7"}]
    empty = read("kg,Day,other\n,,1\n", known=known).frame
    assert empty.rows() == [(None, None)]
    assert [empty["kg"].dtype.is_numeric(), empty["Day"].dtype] == [True, pl.Datetime("us")]


def test_saved_formats_refuse_what_they_cannot_settle(read, refusal):
    known = read("kg,day\n1.5,2024-01-31\n").formats
    assert "row 2, column 'kg'" in refusal("kg,day\nheavy,2024-01-31\n", known=known)
    assert "--decimal" in refusal("kg;day\n1,234;2024-01-31\n", known=known)
    assert "--date-format" in refusal("kg,day\n1,03/04/2024\n", known=known)


def test_a_headerless_model_reads_a_headerless_row(read):
    known = read("a,x\nb,y\na,y\nb,x\n").formats
    assert read("b,y\n", known=known).frame.to_dicts() == [{"column_1": "b", "column_2": "y"}]


def test_verbatim_and_skipped_columns_are_not_read(read, refusal):
    table = read("id,x\n1.50,inf\nNA,2\n", verbatim=["id"], skip=["x"])
    assert table.verbatim["id"].to_list() == ["1.50", "NA"]
    assert table.frame.rows() == [(1.5, "inf"), (None, "2")]
    assert "Did you mean 'name'?" in refusal("name,x\na,1\n", verbatim=["nmae"])


@pytest.mark.parametrize(
    ("name", "first", "expected"),
    [
        ("Order date", 45322, date(2024, 1, 31)),
        ("shipDate", 45322.75, datetime(2024, 1, 31, 18)),
        ("date", 19753, 19753),  # days since 1970
        ("sales_to_date", 45322, 45322),
        ("update", 45322, 45322),
        ("salary_at_hire_date", 45322, 45322),
        ("Balance on due date", 45322, 45322),
        ("balanceAsOfDate", 45322, 45322),
        ("date_count", 45322, 45322),
        ("date", '"45,322.50"', 45322.5),
        ("Date of birth", 45322, date(2024, 1, 31)),
    ],
)
def test_serial_numbers_are_dates_only_under_a_name_that_says_so(read, name, first, expected):
    content = f"{name},y\n{first},a\n45323,b\n"
    table = read(content)
    assert table.frame[name][0] == expected
    assert bool(table.findings) == isinstance(expected, date)
    assert read(content, known=table.formats).frame.equals(table.frame)


def test_a_known_date_column_takes_serial_numbers(read, refusal):
    known = read("day\n2024-01-31\n").formats
    assert read("day\n45322\n", known=known).frame["day"][0] == date(2024, 1, 31)
    assert "not a date" in refusal("day\n2024\n", known=known)


@pytest.mark.parametrize(
    ("separator", "large", "small"),
    [(";", "1.234.567 €", "2.345"), ("\t", "$1,234,567", "2,345"), (",", "€1.234.567", "2.345")],
)
def test_millions_show_a_thousands_mark_in_a_large_file(read, monkeypatch, separator, large, small):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    content = f"sales{separator}units\n" + f"{large}{separator}{small}\n" * 20
    assert read(content).frame.row(0) == (1_234_567, 2_345)


def test_a_text_column_settles_no_decimal_mark_in_a_large_file(refusal, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    content = "edition;units\n" + "basic;2.345\n" * 20 + "2.1;2.345\n"
    assert "decimal mark or a thousands mark" in refusal(content)


def test_a_dropped_column_settles_no_decimal_mark_in_a_large_file(read, refusal, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    content = "version;units\n" + "2.1;2.345\n" * 20
    assert "decimal mark or a thousands mark" in refusal(content, skip=["version"])
    content = "version,units,rate\n" + "2.1,2.000,1e0\n" * 150 + '2.1,2.000,"1,5"\n'
    assert read(content, skip=["version"]).frame["units"][0] == 2000


@pytest.mark.parametrize(
    ("name", "years", "expected"),
    [
        ("joined", "55 65 72 01", [1955, 1965, 1972, 2001]),
        ("DOB", "55 41", [1955, 1941]),
        ("matures", "55 41 24", [2055, 2041, 2024]),
    ],
)
def test_two_digit_years_keep_their_century(read, name, years, expected):
    fitted = read(f"{name},y\n" + "".join(f"13/01/{year},a\n" for year in years.split()))
    assert fitted.frame[name].dt.year().to_list() == expected
    later = read(f"{name},y\n13/01/55,a\n13/01/2055,a\n,a\n", known=fitted.formats)
    assert later.frame[name].dt.year().to_list() == [expected[0], 2055, None]


def test_a_two_digit_year_that_may_come_first_is_not_guessed(read, refusal):
    content = "day,y\n" + "".join(f"24-01-{day:02},a\n" for day in range(1, 31))
    assert "year first or last" in refusal(content)
    assert read(content, date_format="%y-%m-%d").frame["day"][-1] == date(2024, 1, 30)


@pytest.mark.parametrize("last", ["7,5", "1.234", "1.234,5", "NA", "007"])
@pytest.mark.parametrize("other", ["a", "a.b", "1.234"])
def test_decimal_commas_read_the_same_by_the_quick_parser(read, monkeypatch, last, other):
    content = "x;n;other\n" + f"1,5;3;{other}\n" * 150 + f"{last};4;{other}\n"
    as_text = read(content)
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    parsed = read(content)
    assert parsed.frame.equals(as_text.frame)
    assert parsed.formats == as_text.formats


def test_text_columns_read_the_same_together_and_alone():
    columns = [
        ["a", "b", "a"],
        ["A", "?", ""],
        ["NA", "ZA", "ZA"],
        ["NA", "c", "d"],
        ["e", "e", "E"],
    ]
    frame = pl.DataFrame(columns, orient="col")
    alone = [open_table(column.to_frame()) for column in frame]
    together = open_table(frame)
    assert together.frame.get_columns()[2].to_list() == ["NA", "ZA", "ZA"]
    assert together.frame.equals(pl.DataFrame([table.frame.to_series() for table in alone]))
    assert together.formats == tuple(table.formats[0] for table in alone)
