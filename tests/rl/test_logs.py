import numpy as np
import pandas as pd
import polars as pl
import pytest

from clearlearn import InputError
from clearlearn.rl import learn_from_log

COLUMNS = ["state", "action", "reward", "next_state", "done"]


def log(*rows):
    return pl.DataFrame(rows, COLUMNS, orient="row", strict=False, infer_schema_length=None)


def doubts(table, **options):
    return {choice.state: choice.doubt for choice in learn_from_log(table, **options).doubtful}


@pytest.mark.parametrize("convert", [lambda t: t, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_values_follow_from_the_counts(convert):
    table = log(
        *[("new", "sell", 4, None, True)] * 40,
        *[("new", "run", 3, "new", False)] * 30,
        *[("new", "run", 3, "worn", False)] * 10,
        *[("worn", "sell", 2, "worn", True)] * 40,
        *[("worn", "run", 0, "worn", False)] * 40,
    )
    found = learn_from_log(convert(table), 0.5)
    assert found.policy == {"new": "run", "worn": "sell"}
    assert found.values == pytest.approx({"new": 3.25 / 0.625, "worn": 2})
    assert found.counts.tolist() == [[40, 40], [40, 40]] and not found.doubtful


def test_each_kind_of_thin_evidence_is_named():
    noise = np.tile([-5.0, 5.0], 10)
    table = log(
        *[("lucky", "a", 9.0, None, True)] * 2,
        *[("lucky", "b", 1.0, None, True)] * 20,
        *[("untried", "a", -1.0, None, True)] * 20,
        *[("close", "a", r + 0.1, None, True) for r in noise],
        *[("close", "b", r, None, True) for r in noise],
        *[("clear", "a", r + 9, None, True) for r in noise],
        *[("clear", "b", r, None, True) for r in noise],
        *[("blind", "a", 5.0, "elsewhere", False)] * 20,
        *[("blind", "b", 0.0, None, True)] * 20,
    )
    assert doubts(table) == {
        "lucky": "rests on 2 rows",
        "untried": "under 10 rows for 'b'",
        "close": "too close to 'b'",
        "blind": "may lead to a state with no rows",
    }
    assert "lucky" not in doubts(table, min_rows=2)
    assert "4 of 5 choices" in str(learn_from_log(table))


def test_what_was_never_seen_is_not_taken_for_free():
    table = log((0, "a", -1, 1, False), (0, "b", -1, 2, False), (1, "b", -5, 1, True))
    found = learn_from_log(table, 1)
    assert found.policy == {0: "a", 1: "b"}
    assert found.values == {0: -6, 1: -5}


def test_columns_are_matched_across_types_and_names():
    table = pd.DataFrame(
        {
            "State": [1, 2, 3],
            "move": ["x", "x", "x"],
            "reward": [1, 1, 1],
            "Next state": ["2", "3", "end"],
            "done": ["no", "no", "Yes"],
        }
    )
    options = {"discount": 1, "columns": {"action": "move"}}
    assert learn_from_log(table, **options).values == {1: 3, 2: 2, 3: 1}
    table["Next state"] = [2, 3, np.nan]
    assert learn_from_log(table, **options).values == {1: 3, 2: 2, 3: 1}


def test_long_numbers_stay_different_states():
    first = 2**60
    table = log((first, 0, 1, first + 1, False), (first + 1, 0, 1, first, True))
    assert learn_from_log(table, 1).values == {first: 2, first + 1: 1}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("log.csv", "read_table"),
        (log(), "no rows"),
        (log(("s", "a", 1, "s", True)).drop("done"), "no column 'done'"),
        (log(("s", "a", 1, "s", True), ("s", "a", None, "s", True)), "'reward' is empty in row 2"),
        (log(("s", "a", np.inf, "s", True)), "'reward' holds inf in row 1"),
        (
            log(("s", "a", 1, "s", True), ("s", "a", 1, None, False)),
            "'next_state' is empty in row 2",
        ),
        (log(("s", "a", 1, "s", "maybe")), "'done' holds 'maybe'"),
        (log(("s", "a", 1, "s", False)), "state 's' has no finite value"),
    ],
)
def test_a_bad_log_is_named(table, message):
    with pytest.raises(InputError, match=message):
        learn_from_log(table, 1)
