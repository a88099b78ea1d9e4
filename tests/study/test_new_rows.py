"""New files that spell flags and gaps otherwise than the training file did."""

import polars as pl
import pytest

import clearlearn


@pytest.fixture
def flagged(people):
    table = people().with_columns(a=(pl.col("a") > 0).cast(pl.String))
    return table, clearlearn.fit(table, "y", model="linear", folds=2).model


@pytest.mark.parametrize("spelling", [("0", "1"), ("No", "Yes"), ("FALSE", "TRUE")])
def test_a_flag_matches_in_any_usual_spelling(flagged, spelling):
    table, model = flagged
    respelt = table.with_columns(pl.col("a").replace_strict(["false", "true"], spelling))
    assert clearlearn.predict_table(model, respelt).frame.equals(
        clearlearn.predict_table(model, table).frame
    )


def test_a_marked_gap_among_the_answers_is_no_wrong_answer(flagged):
    table, model = flagged
    gaps = pl.concat([table, table.head(50).with_columns(y=pl.lit("N/A"))])
    scored = clearlearn.evaluate_table(model, gaps, metric="accuracy")
    assert (scored.rows, scored.score) == (400, model.score(table.drop("y"), table["y"]))
