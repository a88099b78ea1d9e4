"""Generated tables of awkward shapes, and the forms in which they are handed over."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array

N_TEST = 2000


@dataclass(frozen=True)
class Table:
    """The last N_TEST rows are held out. ``sources`` are what ICA should find."""

    X: Any
    labels: np.ndarray
    values: np.ndarray
    sources: np.ndarray

    @property
    def n_classes(self):
        return self.labels.max() + 1


def plain(n_rows, n_columns=20, n_classes=2):
    """Overlapping classes in correlated, heavy-tailed columns, with 3% of labels drawn anew."""
    random, n_rows = np.random.default_rng(7), n_rows + N_TEST
    labels = np.arange(n_rows) % n_classes
    random.shuffle(labels[:-N_TEST])
    sources = random.laplace(size=(n_rows, 10)) + random.normal(size=(n_classes, 10))[labels]
    X = (
        sources @ random.normal(size=(10, n_columns)) / 4
        + random.normal(size=(n_rows, n_columns)) / 2
    )
    values = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 3 + random.normal(size=n_rows) / 2
    labels = np.where(random.random(n_rows) < 0.03, random.permutation(labels), labels)
    return Table(X, labels, values, sources)


def many_levels(n_rows):
    """Three of the columns become categories, of 5, 50 and up to 1,000 levels."""
    table = plain(n_rows)
    frame = named(table.X)
    for name, n_levels in (("x0", 5), ("x1", 50), ("x2", 1000)):
        shares = frame[name].rank(pct=True).to_numpy() ** 3
        order = np.random.default_rng(0).permutation(n_levels + 1)
        frame[name] = [f"level {code}" for code in order[np.ceil(shares * n_levels).astype(int)]]
    return replace(table, X=frame)


def sparse(n_rows):
    """The largest 2% of the cells of 500 columns."""
    table = plain(n_rows, 500)
    scaled = table.X / np.linalg.norm(table.X, axis=1, keepdims=True)
    return replace(table, X=csr_array(table.X * (scaled > np.quantile(scaled[:1000], 0.98))))


def mostly_missing(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.8, np.nan, X)


def named(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")


def changed(change):
    def make(n_rows):
        table = plain(n_rows)
        return replace(table, X=change(table.X))

    return make


SHAPES = {
    "plain": plain,
    "wide": lambda n_rows: plain(max(200, n_rows // 10), 500),
    "many classes": lambda n_rows: plain(n_rows, n_classes=20),
    "many levels": many_levels,
    "many ties": changed(lambda X: X.round().clip(-2, 2)),
    "mostly missing": changed(mostly_missing),
    "sparse": sparse,
    "float32": changed(np.float32),
    "column-major": plain,
}
INTERFACES = {"arrays": lambda X: X, "pandas": named, "Polars": lambda X: pl.from_pandas(named(X))}


def forms(everything):
    """Each (shape, interface). Unless asked for all, frames hold only two of the shapes."""
    for shape in SHAPES:
        if shape != "many levels":
            yield shape, "arrays"
        in_frames = shape not in ("sparse", "column-major")
        if shape in ("plain", "many levels") or (everything and in_frames):
            yield from ((shape, "pandas"), (shape, "Polars"))


@lru_cache(maxsize=6)
def table_of(shape, n_rows):
    return SHAPES[shape](n_rows)


def parts(table, shape, interface):
    """The training rows and the held-out rows, as the interface holds them."""
    hand_over = np.asfortranarray if shape == "column-major" else INTERFACES[interface]
    return hand_over(table.X[:-N_TEST]), hand_over(table.X[-N_TEST:])
