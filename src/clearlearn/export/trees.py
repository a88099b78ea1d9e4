"""A tree as JSON for programs, and as Graphviz source for drawing."""

import json
import math
import textwrap
from collections.abc import Iterator
from typing import Any

from clearlearn.core.errors import counted
from clearlearn.core.text import inert, rounded
from clearlearn.export.formats import exportable
from clearlearn.tree.conditions import Condition, branch_conditions
from clearlearn.tree.model import TreeModel

_WIDTH = 48  # characters
_LONGEST_STRING = 2000  # Graphviz reads 16 kB at most between two quotes
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def to_json(model: Any) -> str:
    """The tree as a flat list of nodes, the root first. No depth troubles a JSON parser."""
    tree = exportable(model, "JSON")
    features = [
        {"name": f.name, "column": f.column, "kind": f.kind, "part": f.part, "levels": f.levels}
        for f in tree.schema.features
    ]
    head = {"target": tree.target.name, "classes": tree.target.labels}
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    for key, items in (("features", features), ("nodes", _nodes(tree))):
        listed = ",\n".join(f"  {json.dumps(item, allow_nan=False)}" for item in items)
        lines.append(f' "{key}": [\n{listed}\n ]')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def to_dot(model: Any) -> str:
    """The tree in Graphviz's language. Draw it with ``dot -Tsvg``."""
    tree = exportable(model, "Graphviz")
    splits, lines = tree.tree.splits, []
    for node in _nodes(tree):
        at, rows = node["id"], counted(round(node["rows"]), "row")
        if "feature" in node:
            name = tree.schema.features[node["feature"]].name
            lines.append(f"{at} [label={_label(name, rows)}]")
            conditions = branch_conditions(splits, tree.schema, at)
            for child, condition in zip(splits.children(at), conditions, strict=True):
                lines.append(f"{at} -> {child} [label={_label(str(condition))}]")
        else:
            shares, answer = node.get("probabilities"), node["prediction"]
            answer = f"{answer} (p = {rounded(max(shares), 3)})" if shares else rounded(answer)
            lines.append(f'{at} [label={_label(answer, rows)}, style="rounded,filled"]')
    head = [
        f'graph [label={_label(tree.target.name)}, labelloc=t, ordering=out, fontname="Helvetica"]',
        'node [shape=box, fillcolor="#e3eef7", fontname="Helvetica"]',
        'edge [fontname="Helvetica", fontsize=11]',
    ]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in head + lines) + "}\n"


def _nodes(model: TreeModel) -> Iterator[dict[str, Any]]:
    tree, labels = model.tree, model.target.labels
    for at, value in enumerate(tree.smoothed(model.smoothing)):
        node: dict[str, Any] = {"id": at, "rows": float(tree.count[at])}
        if tree.splits.n_children[at]:
            conditions = branch_conditions(tree.splits, model.schema, at)
            branches = list(map(_branch, tree.splits.children(at), conditions))
            usual = branches[tree.splits.missing_branch[at]]["node"]
            tested = [b for b in branches if len(b) > 1]
            node |= {
                "feature": int(tree.splits.feature[at]),
                "branches": tested,
                "otherwise": usual,
            }
        elif labels:
            node |= {"prediction": labels[value.argmax()], "probabilities": value.tolist()}
        else:
            node["prediction"] = float(value[0])
        yield node


def _branch(child: int, condition: Condition) -> dict[str, Any]:
    """A branch has no test if only missing values and unlisted levels take it."""
    branch: dict[str, Any] = {"node": child}
    if condition.feature.levels:
        return branch if condition.missing else branch | {"levels": condition.levels}
    if condition.low == math.inf:
        return branch
    low, high = (None if math.isinf(end) else end for end in (condition.low, condition.high))
    return branch | {"above": low, "up_to": high}


def _label(*lines: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a quoted label."""
    text = "\n".join(map(_wrapped, map(inert, lines)))
    pieces = (text[at : at + _LONGEST_STRING] for at in range(0, len(text) or 1, _LONGEST_STRING))
    return " + ".join(f'"{piece.translate(_ESCAPES)}"' for piece in pieces)


def _wrapped(line: str) -> str:
    return line if len(line) <= _WIDTH else textwrap.fill(line, _WIDTH, break_on_hyphens=False)
