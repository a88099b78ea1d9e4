"""Months, quarters and clock readings, at fit and then with the saved formats."""

from datetime import date

import pytest


def table_of(cells):
    return "x;y\n" + "".join(f"{cell};1,5\n" for cell in cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-04", "2023-10"],
        ["2023/04", "2023M10"],
        ["Apr 2023", "October-2023"],
        ["2023 Apr", "2023-Oct"],
        ["2023 Q2", "2023q4"],
        ["Q2 2023", " Q4/2023"],
    ],
)
def test_months_and_quarters_are_their_first_days(read, cells):
    table = read(table_of([*cells, "NA"]))
    assert table.frame["x"].to_list() == [date(2023, 4, 1), date(2023, 10, 1), None]
    again = read(table_of(["2011-12", "2024-02-15"]), known=table.formats)
    assert again.frame["x"].to_list() == [date(2011, 12, 1), date(2024, 2, 15)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2005-06", "2006-07"],
        ["2020-11", "2020-12", "2020-13", "2020-14"],
        ["09:00", "10:30"] * 10,
        [f"59:{i:02}" for i in range(20)] + ["1:02:10"],
    ],
    ids=["seasons", "weeks", "slots", "two units"],
)
def test_look_alikes_stay_text(read, cells):
    assert read(table_of(cells)).frame["x"].to_list() == cells


def test_clock_readings_are_numbers(read, refusal):
    table = read(table_of([f"{hour}:30" for hour in range(40)] + ["n/a"]))
    assert table.frame["x"].to_list() == [hour + 0.5 for hour in range(40)] + [None]
    assert "clock" in [finding.kind for finding in table.findings]
    again = read(table_of(["13:30:00", "1:15 PM", "12:45 am", "2:00:36"]), known=table.formats)
    assert again.frame["x"].to_list() == pytest.approx([13.5, 13.25, 0.75, 2.01])
    assert "row 2, column 'x': '7:75'" in refusal(table_of(["7:75"]), known=table.formats)
