import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def problem():
    """Makes a frame of correlated numbers in different units, and categories, with a target."""

    def make(n_rows, n_numbers, levels, n_classes, gaps=0.0):
        random = np.random.default_rng(0)
        numbers = random.normal(size=(n_rows, n_numbers)) + random.normal(size=(n_rows, 1))
        scores = numbers[:, :3] @ random.normal(size=(min(3, n_numbers), n_classes or 1)) / 2
        X = pd.DataFrame(numbers * np.geomspace(1e-2, 1e2, n_numbers)).add_prefix("x")
        for j, count in enumerate(levels):
            codes = random.integers(count, size=n_rows)
            X[f"c{j}"] = codes.astype(str)
            scores += random.normal(size=(count, n_classes or 1))[codes] / 2
        scores += random.gumbel(size=scores.shape)
        return X.mask(random.random(X.shape) < gaps), scores.argmax(
            axis=1
        ) if n_classes else scores[:, 0]

    return make


@pytest.fixture(
    params=[
        "lm_california",
        "lm_ex1data1",
        "lm_ex1data2",
        "lm_penguins",
        "glm_ex2data1",
        "glm_titanic",
    ]
)
def from_r(request, data):
    """R's output, with the X and y that it was fitted to."""
    r = json.loads((data / "reference" / f"{request.param}.json").read_text())
    columns = [*r["predictors"], r["target"]]
    table = pd.read_csv(data / r["file"], names=columns if "ex" in request.param else None)[
        columns
    ].dropna()
    return r, table[r["predictors"]], table[r["target"]]
