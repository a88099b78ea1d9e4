"""Which models each format can hold."""

import re
from typing import Any

from clearlearn.core.errors import InputError, quoted, require
from clearlearn.core.model import Model

_SURROGATE = re.compile("[\ud800-\udfff]")
_FORMATS = {
    "TreeModel": ("SQL", "ONNX", "JSON", "Graphviz"),
    "LinearModel": ("SQL", "ONNX"),
    "AdditiveModel": ("SQL", "ONNX"),
    "BayesModel": ("SQL",),
}
_NAMES = {
    "LinearModel": "A linear model",
    "AdditiveModel": "An additive model",
    "BayesModel": "A naive Bayes model",
    "PerceptronModel": "A perceptron",
    "SupportVectorModel": "A support vector machine (SVM)",
    "AnomalyModel": "An anomaly detector",
    "UnmixingModel": "An ICA model",
    "MixtureModel": "A Gaussian mixture",
    "KMeansModel": "A k-means model",
    "CheckersModel": "A checkers player",
    "ActionValues": "A table of action values",
}
_HOLDS = {
    "SQL": "tree, linear, additive and naive Bayes models",
    "ONNX": "tree, linear and additive models",
    "JSON": "trees",
    "Graphviz": "trees",
}


def exportable(model: Any, to: str) -> Any:
    """The plain record of a study, an estimator or a record, if the format can hold it exactly."""
    model = model.model if hasattr(model, "leaderboard") else model
    record = getattr(model, "model_", model)
    kind = type(record).__name__
    require(
        isinstance(record, Model) or kind in _NAMES,
        "Pass a fitted clearlearn estimator or a study. For a saved model, call load first.",
    )
    formats = _FORMATS.get(kind, ())
    if to not in formats:
        remedy = f"Export it to {' or '.join(formats)}" if formats else "Fit one of those instead"
        raise InputError(
            f"{_NAMES.get(kind, kind)} cannot be exported to {to}, which holds {_HOLDS[to]}. "
            f"{remedy}."
        )
    texts = [feature.column for feature in record.schema.features if feature.kind == "text"]
    require(
        not texts,
        f"The model reads {quoted(texts)} as free text, which cannot be exported to {to}. "
        "Fit it again without the text.",
    )
    _refuse_broken_text(record, to)
    return record


def _refuse_broken_text(record: Model, to: str) -> None:
    """Python keeps bytes that it could not decode as lone surrogates, which UTF-8 cannot hold."""
    texts = [record.target.name, *map(str, record.target.labels), *record.schema.columns]
    texts += [level for feature in record.schema.features for level in feature.levels]
    texts += [marker for cells in record.schema.formats for marker in cells.missing]
    broken = list(filter(_SURROGATE.search, texts))
    remedy = "Read the table in its own encoding, and fit again."
    require(not broken, f"{to} cannot hold the undecoded text {quoted(broken)}. {remedy}")
