import polars as pl
import pytest

from clearlearn import DataWarning, DecisionTreeClassifier


def fitted(codes):
    return DecisionTreeClassifier().fit(pl.DataFrame({"zip": codes}), codes)


def test_a_code_that_lost_its_leading_zeros_is_matched():
    with pytest.warns(DataWarning, match="'501', '7030' matched ignoring .* leading zeros"):
        found = fitted(["00501", "90210", "07030"]).predict(pl.DataFrame({"zip": [501, 7030]}))
    assert list(found) == ["00501", "07030"]


def test_a_number_that_could_be_either_of_two_codes_is_unseen():
    with pytest.warns(DataWarning, match="'7' not seen at fit"):
        fitted(["07", "007", "1"]).predict(pl.DataFrame({"zip": [7]}))
