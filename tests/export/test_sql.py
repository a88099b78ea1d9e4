"""What is particular to databases: stored types, names and limits."""

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn import InputError, to_sql

DAYS = np.datetime64("2023-12-31T22:00", "ms") + np.arange(0, 2400, 61).astype("m8[h]")


def line(**columns):
    frame = pl.DataFrame(columns)
    return clearlearn.LinearRegression(penalty=0.1).fit(frame, np.arange(len(frame)) ** 1.5)


def test_cells_stored_as_text(database, agree):
    typed = pl.DataFrame({"x": np.sin(range(40)), "flag": np.arange(40) % 3 == 0, "at": DAYS})
    model = line(**typed.to_dict())
    typed = pl.concat([typed, typed.clear(1)])
    text = typed.with_columns(pl.col("at").dt.strftime("%FT%T-07:00")).cast(pl.String)
    agree(database, model, typed, stored=text.fill_null(""))


def test_nan_is_missing(database, agree):
    agree(database, line(x=[1.0, 2, 4]), pl.DataFrame({"x": [np.nan, -np.nan, None, 3.0]}))


def test_levels_stored_as_numbers_or_booleans(database, agree):
    model = line(grade=["1", "2", "2.5", "10"], member=["No", "Yes", "Yes", "No"])
    typed = pl.DataFrame(
        {"grade": [10.0, 2.5, 2, 7, None], "member": ["Yes", "No", None, "Yes", "No"]}
    )
    agree(database, model, typed, stored=typed.with_columns(pl.col("member") == "Yes"))


@pytest.mark.parametrize(("values", "cell"), [([1, 2, 4], "3750 g"), (DAYS, "03/04/2024")])
def test_a_cell_that_predict_refuses_stops_the_query(database, values, cell):
    with pytest.raises(Exception, match=cell):
        database.score(line(x=values), pl.DataFrame({"x": [cell]}))


def test_an_absent_column_stops_the_query(database):
    with pytest.raises(Exception, match="colour"):
        database.score(line(colour=["a", "b"]), pl.DataFrame({"x": [1]}))


@pytest.mark.parametrize("table", ["O'Brien\"; --", "step1_read"])
def test_table_names_and_kept_columns(database, table):
    model, frame = line(x=[1, 2, 4]), pl.DataFrame({"the\nkey": ["p", "q"], "x": [5, 6]})
    database.load(frame, table)
    sql = to_sql(model, table, database.dialect, keep=["the\nkey", "x"])
    assert sql.startswith("SELECT")
    assert database.query(f"SELECT * FROM ({sql}) AS wrapped") == {
        "the\nkey": ("p", "q"),
        "x": (5, 6),
        "prediction": pytest.approx(model.predict(frame)),
    }


def test_classes_that_differ_by_case(database, agree):
    frame = pl.DataFrame({"x": [1, 2, 3, 4]})
    agree(database, clearlearn.LogisticRegression().fit(frame, list("aaAA")), frame)


def test_a_columns_collation_is_ignored(database):
    collation = {"sqlite": "NOCASE", "duckdb": "NOCASE", "postgres": '"POSIX"'}[database.dialect]
    model = line(c=["a", "A", "b"])
    database.connection.execute(f"CREATE TEMP TABLE data (c TEXT COLLATE {collation})")
    database.connection.execute("INSERT INTO data VALUES ('a'), ('A'), ('B')")
    expected = model.predict(pl.DataFrame({"c": ["a", "A", None]}))
    result = database.query(to_sql(model, dialect=database.dialect))
    assert result["prediction"] == pytest.approx(expected)


def test_a_table_in_a_schema():
    assert 'FROM "sales"."orders" AS t' in to_sql(line(x=[1, 2, 4]), "sales.orders")


def test_what_a_database_cannot_hold_is_refused():
    with pytest.raises(InputError, match="cannot tell the columns 'a' and 'A' apart"):
        to_sql(line(a=[1, 2, 4], A=[3, 1, 2]))
    with pytest.raises(InputError, match="1,700 columns, and PostgreSQL allows 1,600"):
        to_sql(line(**{f"c{j}": [0, j + 1] for j in range(1700)}), dialect="postgres")
    with pytest.raises(InputError, match="name of an output column"):
        to_sql(line(x=[1, 2, 4]), keep="prediction")
    with pytest.raises(InputError, match="Did you mean 'duckdb'"):
        to_sql(line(x=[1, 2, 4]), dialect="duck")
    model = clearlearn.DecisionTreeClassifier().fit([[0], [1]], ["n" * 70, "n" * 71])
    with pytest.raises(InputError, match="PostgreSQL cannot tell"):
        to_sql(model, dialect="postgres")


def test_postgres_does_not_compile_a_long_query(database):
    if database.dialect != "postgres":
        pytest.skip("only PostgreSQL compiles queries")
    frame = pl.DataFrame({"x": np.arange(20_000) % 2_000})
    model = clearlearn.DecisionTreeRegressor().fit(frame, frame["x"])
    database.load(frame)
    database.connection.execute("ANALYZE data")
    sql = to_sql(model, dialect="postgres")
    (plan,) = database.query(f"EXPLAIN (FORMAT JSON) {sql}")["QUERY PLAN"][0]
    assert "JIT" not in plan
    assert plan["Plan"]["Plan Rows"] == pytest.approx(20_000, rel=0.1)


def test_codes_whose_zeros_a_loader_dropped(database):
    codes = ["00501", "01234", "90210"]
    model = clearlearn.LinearRegression().fit(pl.DataFrame({"zip": codes}), [1, 2, 6])
    for stored in (codes, [501, 1234, 90210], [501.0, 1234.0, 90210.0]):
        assert database.score(model, pl.DataFrame({"zip": stored}))[0] == pytest.approx([1, 2, 6])
    assert database.score(model, pl.DataFrame({"zip": ["501"]}))[0] == pytest.approx([3])
