"""A forged model file is refused, or gives a model that answers or refuses each use clearly.

The checksum is no secret, so each forgery has its checksum mended.
"""

import copy
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn import InputError
from clearlearn.store.files import pack, unpack

FOLDER = Path(__file__).with_name("format_1")
FILES = sorted(FOLDER.glob("*.clm"))
WHOLE = [-(2**31), -2, -1, 0, 1, 2, 7, 10**6, 2**31 - 1]
REAL = [np.nan, np.inf, -np.inf, -1e308, -1.0, 0.0, 5e-324, 0.5, 1e-200, 1e200, 1e308]
TEXT = ["", "a", "\0", "\ud800", "x" * 5000, "number", "flag", "category", "text", "date", "hour"]
ODD = [*WHOLE, *REAL, *TEXT, 2**64, 10**400, None, True, [], {}]


def pick(options, random):
    return options[random.integers(len(options))]


def places(value):
    """Each (container, key) inside a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def forge_header(header, random):
    every = list(places(header))
    holder, key = pick(every, random)
    old = holder[key]
    alike = [other[at] for other, at in every if type(other[at]) is type(old)]
    options = [pick(ODD, random), pick(alike, random)]
    if isinstance(old, list):
        options += [old[:-1], old[1:], old[::-1], old * 2, [], [pick(ODD, random)]]
    elif type(old) in (int, float, str):
        options += [pick({int: WHOLE, float: REAL, str: TEXT}[type(old)], random)] * 2
    holder[key] = copy.deepcopy(pick(options, random))


def forge_array(array, random):
    array = np.atleast_1d(array)
    if array.size and random.random() < 0.7:
        forged, odd = array.copy(), pick(REAL if array.dtype.kind == "f" else WHOLE, random)
        forged.flat[pick([random.integers(array.size), slice(None)], random)] = odd
        return forged
    empty = np.empty(pick([(0,), (0, 10**9), (10**9, 0)], random), array.dtype)
    shapes = [array[1:], array[..., :-1], array[None], array.T, array.ravel(), array[::-1], empty]
    return pick([*shapes, np.repeat(array, 2, -1), array.astype(np.float32), -array], random).copy()


def forged(path, random):
    header, arrays = unpack(path)
    for _ in range(pick([1, 1, 2], random)):
        if random.random() < 0.5:
            forge_header(header, random)
        else:
            name = pick(sorted(arrays), random)
            with np.errstate(all="ignore"):
                arrays[name] = forge_array(arrays[name], random)
    return pack(header, arrays)


def uses(model, rows):
    """All that the commands and a notebook do with a loaded model."""
    yield lambda: clearlearn.explain_table(model).to_dict()["text"].encode()
    yield lambda: clearlearn.explain_table(model, rows).to_dict()
    yield partial(clearlearn.predict_table, model, rows)
    for export in (clearlearn.to_sql, clearlearn.to_onnx, clearlearn.to_json, clearlearn.to_dot):
        yield partial(export, model)
    for name in ("predict", "predict_proba", "predict_interval", "transform", "score_samples"):
        if hasattr(model, "n_features_in_") and hasattr(model, name):
            yield partial(getattr(model, name), rows)
    for name in ("_repr_html_", "summary"):
        if hasattr(model, name):
            yield getattr(model, name)


def count_refusals(forgeries, path):
    rows, refused = pl.read_csv(FOLDER / "rows.csv", try_parse_dates=True), 0
    warnings.simplefilter("ignore")
    for content in forgeries:
        path.write_bytes(content)
        try:
            model = clearlearn.load(path)
        except InputError as error:
            assert path.name in str(error) and "\n" not in str(error)
            refused += 1
            continue
        for use in uses(model, rows):
            with suppress(InputError):
                use()
    return refused


@pytest.mark.parametrize("name", ["mixture", "tree", "bayes"])
def test_text_that_no_fit_could_have_read_is_refused(name, tmp_path):
    header, arrays = unpack(FOLDER / f"{name}.clm")
    feature = [own for own in header["model"]["schema"]["features"] if own["levels"]][-1]
    if feature["kind"] == "text":
        feature["levels"][0] = "\ud800"
    feature["kind"] = "text"
    (tmp_path / "forged.clm").write_bytes(pack(header, arrays))
    with pytest.raises(InputError, match="damaged"):
        clearlearn.load(tmp_path / "forged.clm")


def test_forged_files_are_refused_or_usable(capped, tmp_path):
    random = np.random.default_rng(0)
    forgeries = [forged(path, random) for path in FILES for _ in range(20)]
    refused = capped(count_refusals, forgeries, tmp_path / "forged.clm")
    assert 0.3 < refused / len(forgeries) < 0.9
