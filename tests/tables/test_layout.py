"""Separators, quotes, headers and the rows that are not data."""

import gzip
from datetime import date
from random import Random

import pytest

from clearlearn.tables import delimited, scans

HEAD = "name,day,kg,count\n"
ROWS = "Ann,2024-01-31,1234.5,3\nBo,2024-02-01,-2.25,\nZoë,2024-12-25,7.5,12\nDi,2024-03-04,1,5\n"
CLEAN = HEAD + ROWS
EXPECTED = {
    "name": ["Ann", "Bo", "Zoë", "Di"],
    "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 12, 25), date(2024, 3, 4)],
    "kg": [1234.5, -2.25, 7.5, 1.0],
    "count": [3, None, 12, 5],
}
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
FORMS = {
    "clean": (CLEAN, None),
    "no last line end": (CLEAN.rstrip(), None),
    "CRLF": (CLEAN.replace("\n", "\r\n"), None),
    "CR": (CLEAN.replace("\n", "\r"), None),
    "byte-order mark": ("\ufeff" + CLEAN, None),
    "gzip": (gzip.compress(CLEAN.encode()), None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "bars": (CLEAN.replace(",", "|"), None),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), None),
    "quoted": (QUOTED, None),
    "quoted tabs": (QUOTED.replace(",", "\t"), None),
    "spaces": (CLEAN.replace(",", ", "), None),
    "spaces before quotes": (QUOTED.replace(",", ", "), None),
    "trailing separators": (CLEAN.replace("\n", ",\n"), None),
    "trailing separators below the header": (HEAD + ROWS.replace("\n", ",\n"), None),
    "trailing separator in the header": (HEAD.replace("\n", ",\n") + ROWS, None),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";"), None),
    "blank lines around": ("\n\n" + CLEAN + "\n\n", None),
    "bare separators": (CLEAN + ",,,\n,,,\n", None),
    "blank row": (CLEAN.replace("Bo", "\nBo"), "blank_rows"),
    "row of spaces": (CLEAN.replace("Ann", "  \nAnn"), "blank_rows"),
    "title": ("Sales in 2024\n\n" + CLEAN, "title"),
    "padded title": ("Sales,,,\n,,,\n" + CLEAN, "title"),
    "title with a comma": ("Sales, by person\n" + CLEAN, "title"),
    "export details": ("Exported:,2024-05-01\nBy:,Ann\n\n" + CLEAN, "title"),
    "group names": ("Who,,What,\n" + CLEAN, "title"),
    "repeated group names": ("Who,Who,What,What\n" + CLEAN, "title"),
    "units": (HEAD + ",,(kg),pcs\n" + ROWS, "units_row"),
    "dashes for units": (HEAD + ",,-,-\n" + ROWS, "units_row"),
    "totals": (CLEAN + "Total,,1240.75,20\n", "totals_row"),
    "totals first": (HEAD + "Total,,1240.75,20\n" + ROWS, "totals_row"),
    "unlabelled totals": (CLEAN + ",,1240.75,20\n", "totals_row"),
    "averages": (CLEAN + "Total,,1240.75,20\nAverage,,310.19,6.67\n", "totals_row"),
    "subtotals": (
        CLEAN.replace("Zoë", "Subtotal,,1232.25,3\nZoë") + "Grand total,,1240.75,20\n",
        "totals_row",
    ),
    "closing note": (CLEAN + "\nFigures are provisional\n", "notes"),
    "joined files": (CLEAN.replace("Zoë", HEAD + "Zoë"), "repeated_header"),
    "pandas index": (
        "," + HEAD + "".join(f"{at},{row}\n" for at, row in enumerate(ROWS.splitlines())),
        "index",
    ),
}


@pytest.fixture(autouse=True, params=["small", "large"])
def size(request, monkeypatch):
    """Every case also takes the way that large files take, with scans that cross blocks."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
        monkeypatch.setattr(scans, "BLOCK", 7)


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_as_the_clean_file(read, form):
    content, said = FORMS[form]
    table = read(content)
    assert table.frame.to_dict(as_series=False) == EXPECTED
    assert [finding.kind for finding in table.findings] == ([said] if said else [])
    again = read(content, known=read(CLEAN).formats)
    assert again.frame.to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        ("1,2\n3,4\n5,7\n", None, 3),
        ("0,1,2\n1,1,0\n2,0,1\n", None, 3),
        ("1,2,3,4,5,6\n7,8,9,10,11,12\n", None, 2),
        ("1.5  2  3\n 4.5  5  6\n", None, 2),
        ("Ann,31\nBo,45\n", None, 2),
        ("2001,5\n1999,7\n2004,9\n", None, 3),
        ("a,x\nb,y\na,y\nb,x\n", None, 4),
        ("Survey,,\n,,\n1.5,2,3\n4.5,5,6\n", None, 2),
        ("colour,size\nred,big\nred,small\n", ["colour", "size"], 2),
        (
            "spam,text\n" + "spam,Claim your prize now by calling this number\n" * 2,
            ["spam", "text"],
            2,
        ),
        ("country,2019,2020\nChad,5.5,6\nPeru,7,8\n", ["country", "2019", "2020"], 2),
        ("2019,2020\n55,61\n70,82\n", ["2019", "2020"], 2),
        ("0,1,2\n0.5,1.5,2\n3.1,4,5\n", ["0", "1", "2"], 2),
        ("label,1,2\n1,0.5,0.7\n0,0.1,0.3\n", ["label", "1", "2"], 2),
        ("x,x,,y\n1,2,3,4\n", ["x", "x_2", "column_3", "y"], 1),
        (",x\nAnn,1\nBo,2\n", ["column_1", "x"], 2),
        ("# id,x\n1,2\n3,4\n", ["# id", "x"], 2),
        ("x\n1\n\n3\n", ["x"], 3),
        ("kg\n1,5\n2,25\n", ["kg"], 2),
        ("city\nNew York\nSan Diego\n", ["city"], 2),
        ("address\n12 High\n14 Low\n", ["address"], 2),
    ],
)
def test_header_is_told_from_data(read, text, names, height):
    frame = read(text).frame
    assert frame.columns == (names or [f"column_{at + 1}" for at in range(frame.width)])
    assert frame.height == height


def test_header_can_be_stated(read):
    assert read("1,2\n3,4\n", header=True).frame.to_dicts() == [{"1": 3, "2": 4}]
    assert read("a,b\nc,d\n", header=False).frame.rows() == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,oil,10\nBP,oil,20\nEni,gas,5\nTotal,oil,17\n",
        "Total,oil,17\nShell,oil,10\nBP,oil,20\nEni,gas,5\n",
        "Up,film,10\nJaws,film,20\nAlien,film,5\nTotal Recall,,7\n",
        "a,x,1\nb,x,2\nc,y,3\nd,y,4\ne,x,10\n",
        "kg,m,5\ng,cm,6\nlb,ft,7\n",
        "kg,m,NA\ng,cm,6\nlb,ft,7\n",
        "a,,\nb,x,6\nc,y,7\nd,,\n",
        "a,x,1\nCall me,,\nNote: I am late,,\n",
    ],
)
def test_data_that_resembles_totals_or_units_stays(read, rows):
    assert read("name,kind,value\n" + rows).frame.height == rows.count("\n")


@pytest.mark.parametrize("level", ["Average", "Total", "Total knee"])
@pytest.mark.parametrize("height", [8, 300])
def test_a_level_that_is_named_like_a_total_stays(read, level, height):
    for seed in range(5):
        random = Random(seed)
        kinds = [*random.choices(["Good", "Poor", "Fair", level], k=height - 1), level]
        rows = (f"{kind},2024,{random.randint(1, 3)},{random.randint(0, 1)}\n" for kind in kinds)
        assert read("kind,year,rooms,y\n" + "".join(rows)).frame.height == height


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("Total,7\na,1\nb,2\nTotal,9\nc,4\nd,5\nTotal,28\n", [7, 1, 2, 9, 4, 5]),
        ("a,1\nb,2\nSubtotal,3\nc,4\nSubtotal,4\nd,5\ne,6\nSubtotal,11\n", [1, 2, 4, 5, 6]),
        ("a,1\nb,2\nc,3\n" * 5 + "Average,2\n", [1, 2, 3] * 5),
    ],
    ids=["beside a company", "of one row", "a usual value"],
)
def test_totals_are_told_by_their_numbers(read, rows, kept):
    assert read("name,value\n" + rows).frame["value"].to_list() == kept


def test_quotes(read):
    assert read('a,b\n1,"x\n""y"", z"\n2,w\n').frame["b"].to_list() == ['x\n"y", z', "w"]
    assert read('a,b\n1,5" nail\n2,6" nail\n').frame["b"].to_list() == ['5" nail', '6" nail']
    assert read('a\tb\n1\t"Hi\n2\tno\n3\tbye"\n').frame["b"].to_list() == ['"Hi', "no", 'bye"']


def test_places_count_the_rows_of_the_file(read):
    table = read("Title\n\na,b\n1,2\n\n3,4\n")
    assert [table.place(0), table.place(1)] == ["row 4", "row 6"]


LONG = "a,b,c\n" + "1,x,2\n" * 300


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["is empty"]),
        (" \n,,\n", ["is empty"]),
        ("a,b\n", ["no rows"]),
        ("a,b\n,\n\n", ["no rows"]),
        ("a,b\n1,2\n3,4,5\n6,7\n", ["row 3", "3 cells", "2 columns"]),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n10,11,12\n", ["row 2", "3 cells"]),
        ("a,b,c\n1,2\n4,5,6\n", ["row 2", "2 cells"]),
        (LONG + "1,x,2,3\n", ["row 302", "4 cells"]),
        (LONG + "1,x\n\n1,x,\n", ["row 302", "2 cells"]),
        (LONG + "1", ["row 302", "1 cell"]),
        (LONG + '1,"x,2\n1,x,2\n', ["row 302", "quote"]),
        (LONG + '1,x,"2', ["row 302", "quote"]),
        ('a,b\n1,"x\n2,"y"\n3,z\n', ["row 2", "quote"]),
        ("a,b\nlow,high\n1,2\n3,4\n", ["row 2", "second header"]),
        ("about 1.5,2.5\n" + "".join(f"{n}.5,1.5\n" for n in range(20)), ["row 1", "column_1"]),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_broken_layouts_are_refused_with_the_row(refusal, text, parts):
    message = refusal(text)
    assert all(part in message for part in ["table.csv", *parts]), message


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("007,1.5", ("007", 1.5)),
        ('"007",1.5', ("007", 1.5)),
        ("0.5,1.5", (0.5, 1.5)),
        ("NA,NaN", (None, None)),
        ("12345678901234567890,(2)", ("12345678901234567890", -2)),
    ],
)
def test_a_late_cell_decides_the_type(read, last, expected):
    rows = "".join(f"{at},{at}.25\n" for at in range(3000))
    assert read(f"a,b\n{rows}{last}\n1,1\n").frame.row(-2) == expected
