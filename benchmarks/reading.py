"""`read_table` beside `polars.read_csv`, on clean synthetic files."""

import tempfile
from collections.abc import Callable, Iterator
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


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Write each file into the folder, and yield its description and path."""
    random = np.random.default_rng(0)
    tables: dict[str, Callable[[], pl.DataFrame]] = {
        "1,000,000 x 10, numbers": lambda: _numbers(random),
        "1,000,000 x 10, mixed": lambda: _mixed(random),
        "5,000 x 800, integers": lambda: pl.DataFrame(random.integers(256, size=(5000, 800))),
        "200 x 20,000, floats": lambda: pl.DataFrame(random.normal(size=(200, 20_000)).round(4)),
    }
    for index, (name, make) in enumerate(tables.items()):
        path = folder / f"reading_{index}.csv"
        make().rename(lambda column: column.replace("column_", "x")).write_csv(path)
        yield name, path


def cases():
    with tempfile.TemporaryDirectory() as folder:
        for name, path in _files(Path(folder)):
            yield Case(
                f"read {name}",
                Entrant(partial(read_table, path), len),
                {"Polars": Entrant(partial(pl.read_csv, path), len)},
                "rows",
            )
