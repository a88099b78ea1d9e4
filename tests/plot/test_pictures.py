import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from sklearn.neighbors import KNeighborsClassifier

from clearlearn import (
    DecisionTreeClassifier,
    InputError,
    LinearRegression,
    LogisticRegression,
    plot,
)
from clearlearn.optimize import gradient_descent


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "$a_$": random.normal(size=60),
            "kind": random.choice(["p", "q", "q"], 60),
            "b": random.normal(size=60),
        }
    )
    return X, 2 * X["$a_$"] + random.normal(size=60)


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_the_path_lies_on_the_cost_that_was_minimised(kind):
    X, y = rows()
    X, y = X[["$a_$"]], y > 0
    model = kind(2, solver="gd").fit(X, y)
    np.testing.assert_array_equal(plot.cost_curve(model).lines[0].get_ydata(), model.history_.cost)
    np.testing.assert_array_equal(
        plot.cost_contours(model, X, y).lines[0].get_xydata(), model.history_.parameters
    )
    surface = plot.cost_surface(model, X, y)
    np.testing.assert_allclose(surface.lines[0].get_data_3d()[2], model.history_.cost)
    surface.figure.canvas.draw()  # "$a_$" would fail here if it were read as a formula


def test_a_users_function_is_drawn_on_the_given_axes():
    def bowl(x):
        return (x[0] - 1) ** 2 + 5 * x[1] ** 2

    ax, found = pyplot.subplots()[1], gradient_descent(bowl, [3, 2])
    assert plot.cost_contours(found, function=bowl, ax=ax) is ax
    assert ax.lines[0].get_xydata()[-1] == pytest.approx([1, 0], abs=1e-6)
    with pytest.raises(InputError, match="function="):
        plot.cost_contours(found)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_fitted_line_holds_other_columns_typical(convert):
    X, y = rows()
    model = LinearRegression().fit(convert(X), y)
    x, drawn = plot.fitted_line(model, convert(X), y, "b").lines[0].get_data()
    typical = pd.DataFrame({"$a_$": np.sort(X["$a_$"])[30], "kind": "q", "b": x})
    np.testing.assert_allclose(drawn, model.predict(typical))


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), KNeighborsClassifier(1)])
def test_the_boundary_colours_each_side(model):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["_low", "_low", "high", "high"]
    ax = plot.decision_boundary(model.fit(X, y), X, y)
    regions = ax.images[0].get_array()
    assert (regions[:, :120].max(), regions[:, 130:].min()) == (0, 1)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_low", "high"]
