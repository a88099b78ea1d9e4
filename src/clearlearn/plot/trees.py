"""A tree as a diagram. A large one is cut where the fewest rows go."""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING

import numpy as np

from clearlearn.core.errors import counted
from clearlearn.core.text import inert, percent, rounded
from clearlearn.plot.charts import Diagram, Node, short
from clearlearn.plot.style import BLUE, COLOURS, GREYS
from clearlearn.tree.conditions import Condition, branch_conditions

if TYPE_CHECKING:
    from clearlearn.tree.model import TreeModel

_MOST_LEVELS, _MOST_SHARES, _LONGEST_NAME = 8, 3, 42
_WIDEST_ROOT = 40
_DEEPEST = 40  # indentation leaves no room for text past this


def tree_diagram(model: TreeModel, most_leaves: int, most_open: int | None = None) -> Diagram:
    """Branches past ``most_open`` leaves start folded, where the medium can fold."""
    tree, labels = model.tree, [str(label) for label in model.target.labels]
    splits, values = tree.splits, tree.smoothed(model.smoothing)
    drawn = _largest_splits(model, most_leaves)
    unfolded = _largest_splits(model, most_open) if most_open else drawn
    leaves = splits.subtree_sums(tree.is_leaf)
    key = dict(zip(labels, COLOURS, strict=False)) if len(labels) <= len(COLOURS) else {}
    low, high = min(0.0, values.min()), max(0.0, values.max())

    def node(at: int, test: Condition | None) -> Node:
        children: tuple[Node, ...] = ()
        if at in drawn:
            tests = branch_conditions(splits, model.schema, at)
            children = tuple(map(node, splits.children(at), tests))
        rows, value = counted(round(tree.count[at]), "row"), values[at, 0]
        if labels:
            answer, detail, parts = _shares(tree.value[at], int(values[at].argmax()), labels, key)
        else:
            ends = (np.sort([0, value]) - low) / (high - low or 1)
            answer, detail = rounded(value), ""
            parts = (("", ends[0]), (BLUE, ends[1] - ends[0]))
        detail = f"{detail} of {rows}" if detail else rows
        return Node(*_words(test), answer, detail, parts, children, int(leaves[at]), at in unfolded)

    root = node(0, None)
    title = f"The tree: {model.size:,} {'leaf' if model.size == 1 else 'leaves'}"
    title = title if root.width == model.size else f"The top of a tree of {model.size:,} leaves"
    bar = "the mean of its rows" if not labels else "how its rows divide among the classes"
    shades = ", with the predicted one in blue" * bool(labels and not key)
    note = f"Follow the tests that a row passes. Each bar shows {bar}{shades}."
    note += " Click a line to open or close its branch." * (most_open is not None)
    return Diagram(title, note, root, key)


def _largest_splits(model: TreeModel, most_leaves: int) -> set[int]:
    splits, count = model.tree.splits, model.tree.count
    chosen, leaves, waiting = set(), 1, [(0.0, 0)]
    while waiting:
        node = heapq.heappop(waiting)[1]
        more = int(splits.n_children[node]) - 1
        room = most_leaves if node else max(most_leaves, _WIDEST_ROOT)
        if more > 0 and leaves + more <= room and splits.depth[node] < _DEEPEST:
            chosen.add(node)
            leaves += more
            for child in splits.children(node):
                heapq.heappush(waiting, (-count[child], child))
    return chosen


def _shares(
    shares: np.ndarray, predicted: int, labels: list[str], key: dict[str, str]
) -> tuple[str, str, tuple[tuple[str, float], ...]]:
    """Past eight classes, colours cannot be told apart. Then they mark rank and not class."""
    if key:
        parts = list(zip(key.values(), shares.tolist(), strict=False))
    else:
        others = np.sort(np.delete(shares, predicted))[::-1][:_MOST_SHARES]
        parts = [(BLUE, shares[predicted]), *zip(GREYS, others.tolist(), strict=False)]
    return labels[predicted], percent(shares[predicted]), tuple(p for p in parts if p[1])


def _words(test: Condition | None) -> tuple[str, bool]:
    if test is None:
        return "All rows", False
    name = inert(test.feature.name)
    words = test.words(_MOST_LEVELS).replace(name, short(name, _LONGEST_NAME), 1)
    or_missing = test.missing and words.endswith(" or missing)")
    words = words[1:].removesuffix(" or missing)") if or_missing else words
    if test.feature.kind == "number" and test.high < np.inf:
        words = " ≤ ".join(words.rsplit(" <= ", 1))
    return words, or_missing
