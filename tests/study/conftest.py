import numpy as np
import polars as pl
import pytest


@pytest.fixture
def people():
    """Makes a table whose y depends on a and b, about as well as AUC 0.85."""

    def make(n_rows=400, seed=0, signal=1.3):
        random = np.random.default_rng(seed)
        a, b, c = random.normal(size=(3, n_rows)).round(3)
        y = np.where(signal * (a + b) + random.logistic(size=n_rows) > 0, "yes", "no")
        return pl.DataFrame(
            {"a": a, "b": b, "c": c, "plan": random.choice(list("pqr"), n_rows), "y": y}
        )

    return make
