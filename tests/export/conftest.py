"""Engines that run an export, and the comparison with predict."""

import json
import os
import sqlite3
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest

import clearlearn


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, table="data"):
        """Each column gets the database's type for its own."""
        run, name = self.connection.execute, quoted(table)
        run(f"DROP TABLE IF EXISTS {name}")
        if self.dialect == "duckdb":
            self.connection.register("given", frame.to_arrow())
            run(f"CREATE TABLE {name} AS FROM given")
            return
        kinds = {
            pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN",
            pl.Date: "DATE", pl.Datetime: "TIMESTAMP",
        }  # fmt: skip
        columns = (f"{quoted(c.name)} {kinds.get(c.dtype.base_type(), 'TEXT')}" for c in frame)
        run(f"CREATE TEMP TABLE {name} ({', '.join(columns)})")
        if self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                copy.write(frame.write_csv(include_header=False))
        else:
            rows = ([str(v) if isinstance(v, date) else v for v in row] for row in frame.rows())
            marks = ", ".join("?" * frame.width)
            self.connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)

    def query(self, sql):
        cursor = self.connection.execute(sql)
        rows = cursor.fetchall()
        return dict(zip((d[0] for d in cursor.description), zip(*rows, strict=True), strict=True))

    def score(self, model, frame):
        self.load(frame.with_columns(row=pl.int_range(len(frame))))
        sql = clearlearn.to_sql(model, dialect=self.dialect, keep="row")
        result = self.query(f"{sql} ORDER BY 1")
        assert result.pop("row") == tuple(range(len(frame)))
        classes = getattr(model, "classes_", ())
        assert list(result) == ["prediction", *(f"p_{label}" for label in classes)]
        prediction, *chances = result.values()
        return prediction, np.array(chances).T


class Runtime:
    dialect = "onnx"

    def score(self, model, frame):
        import onnx
        import onnxruntime

        graph, options = clearlearn.to_onnx(model), onnxruntime.SessionOptions()
        onnx.checker.check_model(graph, full_check=True)
        assert json.loads(graph.metadata_props[1].value) == list(getattr(model, "classes_", ()))
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
        feed = {i.name: self.cells(frame[i.name], i.type)[:, None] for i in session.get_inputs()}
        prediction, *chances = session.run(None, feed)
        return prediction, chances[0] if chances else None

    @staticmethod
    def cells(column, kind):
        if kind == "tensor(string)":
            return column.cast(pl.String).fill_null("").to_numpy()
        seconds = column.dt.epoch("ms") / 1000 if column.dtype.is_temporal() else column
        return seconds.cast(pl.Float64).to_numpy()


def connect(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        return pytest.importorskip("duckdb").connect(config={"threads": 1})
    address = os.environ.get("CLEARLEARN_TEST_POSTGRES") or pytest.skip("no PostgreSQL server")
    return pytest.importorskip("psycopg").connect(address, autocommit=True)


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    connection = connect(request.param)
    yield Database(request.param, connection)
    connection.close()


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "onnx"])
def engine(request):
    if request.param == "onnx":
        yield Runtime()
        return
    connection = connect(request.param)
    yield Database(request.param, connection)
    connection.close()


@pytest.fixture
def agree():
    """Assert that an engine answers as predict does. ``stored`` is another form of the rows."""

    def check(engine, model, frame, stored=None):
        prediction, chances = engine.score(model, frame if stored is None else stored)
        with warnings.catch_warnings(action="ignore", category=clearlearn.DataWarning):
            if hasattr(model, "classes_"):
                assert list(prediction) == model.predict(frame).tolist()
                np.testing.assert_allclose(chances, model.predict_proba(frame), 0, 1e-9)
            else:
                np.testing.assert_allclose(prediction, model.predict(frame), 0, 1e-9)

    return check
