import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from clearlearn import InputError, LinearRegression, LogisticRegression


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression()])
@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(("column", "value"), [("x", np.inf), ("y", np.nan), ("weight", -1)])
def test_a_bad_value_is_named_by_its_row_in_the_whole_table(column, value, as_array, model):
    frame = pd.DataFrame({"x": np.arange(90.0), "y": np.arange(90.0) % 2, "weight": 1.0})
    frame.loc[77, column] = value
    lazy = dd.from_pandas(frame, npartitions=3)
    X = lazy[["x"]].to_dask_array() if as_array else lazy[["x"]]
    with pytest.raises(InputError, match=r"row index 77\b"):
        model.fit(X, lazy["y"], lazy["weight"])


@pytest.mark.parametrize("dtype", ["float32", "Float64"])
def test_a_partition_of_gaps_is_not_refused(dtype):
    x = pd.Series([None] * 30 + list(range(60)), dtype=dtype)
    X, y = x.to_frame("x"), np.arange(90.0) % 7
    streamed = LinearRegression().fit(dd.from_pandas(X, npartitions=3), y)
    np.testing.assert_allclose(streamed.coef_, LinearRegression().fit(X, y).coef_)
