"""`read_table` beside `polars.read_csv`, on clean synthetic files."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Case, Entrant
from clearlearn import read_table

ROWS = 1_000_000


def _numbers(random: np.random.Generator) -> pl.DataFrame:
    floats = {f"x{at}": random.normal(size=ROWS).round(4) for at in range(7)}
    return pl.DataFrame(floats | {f"n{at}": random.integers(1000, size=ROWS) for at in range(3)})


def _mixed(random: np.random.Generator) -> pl.DataFrame:
    def levels(names: list[str]) -> pl.Series:
        return pl.Series(names).gather(random.integers(len(names), size=ROWS))

    income = random.lognormal(10, 1, ROWS).round(2)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "day": np.datetime64("2020-01-01") + random.integers(1500, size=ROWS),
            "plan": levels(["basic", "plus", "family", "business"]),
            "city": levels([f"City {at}" for at in range(500)]),
            "age": random.integers(18, 90, ROWS),
            "income": pl.Series(np.where(random.random(ROWS) < 0.05, np.nan, income)).fill_nan(
                None
            ),
            **{f"x{at}": random.normal(size=ROWS).round(4) for at in range(3)},
            "churn": levels(["yes", "no"]),
        }
    )


def _levels(random: np.random.Generator, count: int, height: int, width: int) -> pl.DataFrame:
    names = pl.Series([f"level {at}" for at in range(count)])
    return pl.DataFrame(
        {f"x{at}": names.gather(random.integers(count, size=height)) for at in range(width)}
    )


def _gappy(random: np.random.Generator) -> pl.DataFrame:
    values = random.normal(size=(ROWS // 3, 30)).round(3)
    values[1:][random.random(values[1:].shape) < 0.95] = np.nan
    return _frame(values).fill_nan(None).with_row_index()


def _frame(values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(values, [f"x{at}" for at in range(values.shape[1])], orient="row")


COMMAS = {"separator": ";", "decimal_comma": True}
# Each table, with how it is written.
TABLES = {
    "1,000,000 x 10, numbers": (_numbers, {}),
    "1,000,000 x 10, decimal commas": (_numbers, COMMAS),
    "1,000,000 x 10, mixed": (_mixed, {}),
    "1,000,000 x 10, mixed, day first": (_mixed, {"date_format": "%d/%m/%Y"}),
    "1,000,000 x 10, mixed, text quoted": (_mixed, {"quote_style": "non_numeric"}),
    "1,000,000 x 10, 8 levels": (partial(_levels, count=8, height=ROWS, width=10), {}),
    "1,000,000 x 5, 50,000 levels": (partial(_levels, count=50_000, height=ROWS, width=5), {}),
    "333,333 x 31, 95% missing": (_gappy, {}),
    "5,000 x 800, integers": (lambda random: _frame(random.integers(256, size=(5000, 800))), {}),
    "200 x 20,000, floats": (lambda random: _frame(random.normal(size=(200, 20_000)).round(4)), {}),
    "200 x 20,000, text": (partial(_levels, count=3, height=200, width=20_000), {}),
}


def cases():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (make, form) in TABLES.items():
            make(np.random.default_rng(0)).write_csv(path, **form)
            told = COMMAS if form is COMMAS else {}
            yield Case(
                f"read {name}",
                Entrant(partial(read_table, path), len),
                {"Polars": Entrant(partial(pl.read_csv, path, **told), len)},
                "rows",
            )
