"""A tree as CASE expressions.

A split's deepest branch continues its parent's CASE, so a path of any length adds no nesting. What
nesting remains is cut at a fixed depth, and the subtrees below the cut are taken in a later step.
"""

import math

import numpy as np

from clearlearn.core.arrays import Indices
from clearlearn.export.dialects import Dialect
from clearlearn.export.sql_inputs import read_features
from clearlearn.export.sql_query import Query, case, one_of, steps
from clearlearn.tree.conditions import Condition, branch_conditions
from clearlearn.tree.model import TreeModel
from clearlearn.tree.structure import Splits

_DEEPEST = 9


def tree_outputs(query: Query, model: TreeModel) -> list[str]:
    """Add the steps, and return the prediction and then each class's probability."""
    tree, dialect = model.tree, query.dialect
    values, own = np.unique(
        tree.smoothed(model.smoothing)[tree.is_leaf], axis=0, return_inverse=True
    )
    answers = np.zeros(len(tree), np.int64)
    answers[tree.is_leaf] = own
    answer = _descend(query, model, answers)
    columns = [list(map(dialect.number, column)) for column in values.T]
    if labels := model.target.labels:
        columns.insert(0, [dialect.label(labels[k]) for k in values.argmax(axis=1)])
    edges = list(map(str, range(len(values) - 1)))
    return [steps(answer, edges, column) for column in columns]


def _descend(query: Query, model: TreeModel, answers: Indices) -> str:
    """The name of a column with each row's answer. Between steps, minus a node is on the way."""
    splits = model.tree.splits
    names = read_features(query, model.schema, splits.feature[splits.feature >= 0].tolist())
    answer, nesting, later = query.alias("answer"), _nesting(splits), []

    def subtree(node: int, depth: int) -> str:
        if depth == _DEEPEST and nesting[node]:
            later.append(node)
            return str(-node)
        branches = []
        while nesting[node]:
            x, children = names[splits.feature[node]], splits.children(node)
            conditions = branch_conditions(splits, model.schema, node)
            node = max(reversed(children), key=nesting.__getitem__)
            for child, condition in zip(children, conditions, strict=True):
                if child != node:
                    branches.append((_test(query.dialect, x, condition), subtree(child, depth + 1)))
        return case(branches, str(answers[node]))

    sql = subtree(0, 0)
    while later:
        query.step("tree", {name: name for name in names.values()} | {answer: sql})
        roots, later = later, []
        resumed = [(f"{answer} = {-root}", subtree(root, 1)) for root in roots]
        sql = case([(f"{answer} >= 0", answer), *resumed])
    query.step("tree", {answer: sql})
    return answer


def _nesting(splits: Splits) -> list[int]:
    """How deep each node's CASEs nest: its Strahler number."""
    nesting = [0] * len(splits)
    for node in np.flatnonzero(splits.n_children)[::-1].tolist():
        *_, second, first = sorted(nesting[child] for child in splits.children(node))
        nesting[node] = max(first, second + 1)
    return nesting


def _test(dialect: Dialect, x: str, condition: Condition) -> str:
    if condition.feature.levels:
        listed = [dialect.text(condition.feature.levels[code]) for code in sorted(condition.codes)]
        if not listed:
            return "1 = 1" if condition.missing else "1 = 0"
        test = f"{x} NOT IN ({', '.join(listed)})" if condition.missing else one_of(x, listed)
    elif condition.low >= condition.high:
        return f"{x} IS NULL" if condition.missing else "1 = 0"
    elif condition.low > -math.inf:
        test = f"{x} > {dialect.exact(condition.low)}"
    elif condition.high < math.inf:
        test = f"{x} <= {dialect.exact(condition.high)}"
    else:
        test = f"{x} IS NOT NULL"
    return f"{test} OR {x} IS NULL" if condition.missing else test
