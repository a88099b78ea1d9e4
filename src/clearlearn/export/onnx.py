"""A model as an ONNX graph over the raw columns.

The tree and linear operators of ai.onnx.ml answer in float32, which merges close values. These
graphs use plain tensor operators on doubles instead.
"""

import json
import math
from itertools import count
from typing import Any

import numpy as np

from clearlearn import __version__
from clearlearn.additive.terms import Axis
from clearlearn.core.model import Model
from clearlearn.export.formats import exportable
from clearlearn.export.onnx_graph import BOOL, DOUBLE, INT64, Graph, element_type
from clearlearn.export.onnx_inputs import read_features
from clearlearn.export.scorecard import scorecard
from clearlearn.tree.model import TreeModel
from clearlearn.tree.structure import Splits


def to_onnx(model: Any) -> Any:
    """An ``onnx.ModelProto`` that gives ``prediction`` and, for classes, ``probabilities``.

    ``model`` is a fitted tree, linear or additive estimator, or a study. Each column is an input of
    shape rows × 1: strings for a category, else doubles. A model fitted on an array takes one
    matrix, ``X``.
    """
    record = exportable(model, "ONNX")
    columns, target = set(record.schema.columns), record.target
    g = Graph(name for name in map("v{}".format, count()) if name not in columns)
    outputs = (
        _tree_outputs(g, record) if isinstance(record, TreeModel) else _score_outputs(g, record)
    )
    prediction, probabilities = (_apart(name, columns) for name in ("prediction", "probabilities"))
    if target.labels:
        labels = np.array(target.labels, object if isinstance(target.labels[0], str) else None)
        best = g("Gather", labels, g("ArgMax", outputs, axis=1, keepdims=0))
        g.output(prediction, best, element_type(labels), ["rows"])
        g.output(probabilities, outputs, DOUBLE, ["rows", len(labels)])
    else:
        g.output(prediction, g("Squeeze", outputs, [1]), DOUBLE, ["rows"])
    metadata = {"target": target.name, "classes": json.dumps(target.labels)}
    return g.model(metadata, producer_name="clearlearn", producer_version=__version__)


def _apart(name: str, taken: set[str]) -> str:
    return _apart(f"{name}_", taken) if name in taken else name


def _each_row(g: Graph, features: dict[int, str], value: np.ndarray) -> str:
    rows = g("Shape", next(iter(features.values())))
    return g("Expand", value, g("Concat", rows, [1] * value.ndim, axis=0))


def _tree_outputs(g: Graph, model: TreeModel) -> str:
    splits = model.tree.splits
    tested = np.where(splits.feature < 0, max(0, splits.feature[0]), splits.feature)
    used, column = np.unique(tested, return_inverse=True)
    features = read_features(g, model.schema, used.tolist())
    matrix = g("Concat", *(g("Unsqueeze", x, [1]) for x in features.values()), axis=1)
    root = _each_row(g, features, np.zeros(1, np.int64))
    step = _descent(Graph(g.names), splits, matrix, column)
    leaves = g("Loop", splits.depth[-1], True, root, body=step)
    return g("Gather", model.tree.smoothed(model.smoothing), g("Squeeze", leaves, [1]))


def _descent(g: Graph, splits: Splits, matrix: str, column: np.ndarray) -> Any:
    """The loop's body, which takes every row down one level. A leaf leads to itself."""
    g.input(next(g.names), INT64, [])
    g.output(next(g.names), g.input(next(g.names), BOOL, []), BOOL, [])
    node = g.input(next(g.names), INT64, ["rows", 1])
    is_leaf, first = splits.n_children == 0, splits.first_child
    usual = np.where(is_leaf, np.arange(len(splits)), first + splits.missing_branch)
    value = g("GatherElements", matrix, g("Gather", column, node), axis=1)
    threshold = g("Gather", splits.threshold, node)
    above = g("Greater", value, threshold)
    compared = g("Or", above, g("LessOrEqual", value, threshold))
    chosen = g("Add", g("Gather", first, node), g.whole(above))
    child = g("Where", compared, chosen, g("Gather", usual, node))
    if len(splits.level_node):
        by_level = g("Gather", ~is_leaf & np.isnan(splits.threshold), node)
        known = g("And", by_level, g("Not", g("IsNaN", value)))
        code = g.whole(g("Where", known, value, -1.0))
        listed = g(
            "LabelEncoder",
            g("Add", g("Mul", node, 2**32), code),
            keys_int64s=(splits.level_node.astype(np.int64) << 32 | splits.level_code).tolist(),
            values_int64s=(first[splits.level_node] + splits.level_branch).tolist(),
            default_int64=-1,
        )
        child = g("Where", g("Less", listed, 0), child, listed)
    g.output(next(g.names), child, INT64, ["rows", 1])
    return g.proto("descend")


def _score_outputs(g: Graph, model: Model) -> str:
    card, n_classes = scorecard(model), len(model.target.labels)
    features = read_features(g, model.schema, card.features or [0])
    scores = _each_row(g, features, card.base)
    if card.lines:
        used, centres, slopes = zip(*card.lines, strict=True)
        matrix = g("Concat", *(g("Unsqueeze", features[j], [1]) for j in used), axis=1)
        scores = g("Add", scores, g("MatMul", g.known_or_zero(g("Sub", matrix, centres)), slopes))
    for axes, values in card.lookups:
        cell = _bins(g, axes[0], features)
        for axis in axes[1:]:
            cell = g("Add", g("Mul", cell, axis.n_bins), _bins(g, axis, features))
        scores = g("Add", scores, g("Gather", values.reshape(len(values), -1).T, cell))
    if len(card.base) < n_classes:
        scores = g("Pad", scores, [0, 1, 0, 0])
    return g("Softmax", scores, axis=1) if n_classes else scores


def _bins(g: Graph, axis: Axis, features: dict[int, str]) -> str:
    x = features[axis.feature]
    if axis.is_category:
        slot = g.whole(g.known_or_zero(g("Add", x, 1.0)))
        return g("Gather", np.append(0, axis.level_bins), slot)
    # Two rounds of √n comparisons: which block of cuts, then where in it.
    size = math.isqrt(len(axis.cuts)) + 1
    cuts = np.append(axis.cuts, np.full(size**2 - len(axis.cuts), np.inf)).reshape(size, size)
    upright = g("Unsqueeze", x, [1])

    def passed(some: Any) -> str:
        return g("ReduceSum", g.whole(g("Greater", upright, some)), [1], keepdims=0)

    block = passed(cuts[:, -1])
    below = g("Add", g("Mul", block, size), passed(g("Gather", cuts, block)))
    return g("Where", g("IsNaN", x), 0, g("Add", below, 1))
