"""Files that a release has written must open, whole, in every later one. Never rewrite them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn.store import files

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_every_estimator_has_a_file():
    named = {files.unpack(path)[0]["estimator"] for path in FOLDER.glob("*.clm")}
    assert named == set(files._RECORDS)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_gives_the_answers_that_it_gave_when_it_was_saved(name):
    model, expected = clearlearn.load(FOLDER / f"{name}.clm"), EXPECTED[name]
    assert str(model.model_.explain())
    if "attribute" in expected:
        found = getattr(model, expected["attribute"])
        found = list(found.values()) if isinstance(found, dict) else found
    else:
        rows = pl.read_csv(FOLDER / "rows.csv", try_parse_dates=True)
        found = getattr(model, expected["method"])(rows)
    np.testing.assert_allclose(found, expected["values"], rtol=1e-9, atol=1e-12)
