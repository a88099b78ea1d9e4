"""Saving and loading ``.clm`` files."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes

import clearlearn
from clearlearn.core.errors import InputError, require
from clearlearn.core.files import write_whole
from clearlearn.core.model import Model
from clearlearn.store.codec import Arrays, decode, decode_parameter, encode, encode_parameters

FORMAT = 1
_KEY = "clearlearn"
_LARGEST_HEADER = 90_000_000  # safetensors refuses 100 MB

# The only estimators that a file may name, and the record that each keeps as ``model_``.
_CLASSIFIERS = {
    "AdditiveClassifier": "additive.model.AdditiveModel",
    "DecisionTreeClassifier": "tree.model.TreeModel",
    "LogisticRegression": "linear.model.LinearModel",
    "NaiveBayes": "bayes.model.BayesModel",
    "OptimalTreeClassifier": "tree.model.TreeModel",
    "Perceptron": "svm.perceptron_model.PerceptronModel",
    "SVC": "svm.model.SupportVectorModel",
}
_RECORDS = _CLASSIFIERS | {
    "AdditiveRegressor": "additive.model.AdditiveModel",
    "AnomalyDetector": "anomaly.model.AnomalyModel",
    "DecisionTreeRegressor": "tree.model.TreeModel",
    "FastICA": "ica.model.UnmixingModel",
    "GaussianMixture": "cluster.mixture_model.MixtureModel",
    "KMeans": "cluster.kmeans_model.KMeansModel",
    "LinearRegression": "linear.model.LinearModel",
    "SVR": "svm.model.SupportVectorModel",
    "rl.CheckersPlayer": "rl.checkers.model.CheckersModel",
    "rl.QLearning": "rl.model.ActionValues",
    "rl.Sarsa": "rl.model.ActionValues",
}
_TEXT_READERS = ("LinearRegression", "LogisticRegression", "NaiveBayes")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file, whole or not at all."""
    name = type(model).__name__
    name = f"rl.{name}" if f"rl.{name}" in _RECORDS else name
    ours = name in _RECORDS and type(model) is attrgetter(name)(clearlearn)
    hint = " Save its .model." if name == "Study" else ""
    require(ours, f"Only clearlearn's own estimators can be saved, not a {name}.{hint}")
    require(hasattr(model, "model_"), f"This {name} is not fitted. Call fit before saving it.")
    arrays: Arrays = {}
    header = {
        "format": FORMAT,
        "written_by": clearlearn.__version__,
        "estimator": name,
        "parameters": encode_parameters(model.get_params()),
        "model": encode(model.model_, arrays, "model"),
    }
    write_whole(path, pack(header, arrays))


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator from a file. No code in the file is run, and every index is checked."""
    header, model = _read(Path(path))
    with _damage_reported(Path(path)):
        parameters = {name: decode_parameter(value) for name, value in header["parameters"].items()}
        estimator = attrgetter(header["estimator"])(clearlearn)(**parameters)
    estimator.model_ = model
    return estimator


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read only the plain model, which predicts without importing scikit-learn."""
    return _read(Path(path))[1]


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    text = json.dumps(header | {"checksum": _checksum(header, arrays)})
    require(len(text) < _LARGEST_HEADER, "The model's levels take over 90 MB. Drop such columns.")
    return to_bytes(arrays, metadata={_KEY: text})


def unpack(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays of a file whose format and checksum are right."""
    require(path.is_file(), f"There is no model file {path}. Check the path, or make one with fit.")
    try:
        with safe_open(path, framework="np") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            arrays = {name: np.array(file.get_tensor(name)) for name in file.offset_keys()}
        version, checksum = header["format"], header.pop("checksum")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (SafetensorError, *_MALFORMED):
        raise InputError(
            f"{path} is not a clearlearn model file, or it is cut short. Copy or fit it again."
        ) from None
    newer = isinstance(version, int) and version > FORMAT
    require(not newer, f"{path} has model format {version}, too new to read. Upgrade clearlearn.")
    with _damage_reported(path):
        require(checksum == _checksum(header, arrays), "its checksum does not match")
        require(version == FORMAT, "its format is unknown")
    return header, arrays


def _read(path: Path) -> tuple[dict[str, Any], Any]:
    header, arrays = unpack(path)
    with _damage_reported(path):
        name = header["estimator"]
        require(name in _RECORDS, "it names an unknown estimator")
        module, _, record = f"clearlearn.{_RECORDS[name]}".rpartition(".")
        model = decode(getattr(import_module(module), record), header["model"], arrays)
        model.check()
        if isinstance(model, Model):
            _check_columns(model, name)
    return header, model


def _check_columns(model: Model, estimator: str) -> None:
    schema, classify = model.schema, bool(model.target.labels)
    require(classify == (estimator in _CLASSIFIERS), "its classes do not suit its estimator")
    require(estimator in _TEXT_READERS or not schema.texts, "its estimator reads no free text")
    # Words and markers came through Polars, which holds only what UTF-8 can.
    texts = [word for j in schema.texts for word in schema.features[j].levels]
    "".join(texts + [marker for cells in schema.formats for marker in cells.missing]).encode()


_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        cause = error if isinstance(error, InputError) else "its header is malformed"
        raise InputError(
            f"{path} is damaged or was altered: {cause}. Copy or fit it again."
        ) from None


def _checksum(header: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
