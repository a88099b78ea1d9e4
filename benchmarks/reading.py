"""The time of `read_table` as a multiple of `polars.read_csv`, on clean synthetic files."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from clearlearn.tables.reader import read_table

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


def cases(folder: Path) -> Iterator[tuple[str, Path]]:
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


def _best_time(read: Callable[[Path], object], path: Path) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        read(path)
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case, file in cases(Path(scratch)):
            ours, theirs = _best_time(read_table, file), _best_time(pl.read_csv, file)
            print(f"{case:26} {ours:.3f} s, Polars {theirs:.3f} s, ratio {ours / theirs:.2f}")
