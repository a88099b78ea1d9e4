"""The fitted tree model: it predicts and explains, and knows nothing of how it was grown."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.matrices import dense_rows
from clearlearn.core.model import Model
from clearlearn.core.text import Listing
from clearlearn.tree.conditions import Condition, branch_conditions
from clearlearn.tree.explanations import Path, Rule, Step, TreeExplanation
from clearlearn.tree.structure import Tree
from clearlearn.tree.tables import PruningPath


@dataclass(frozen=True, eq=False)
class TreeModel(Model):
    tree: Tree
    smoothing: float = 0.0
    ccp_alpha: float = 0.0
    path: PruningPath | None = None  # where the price was chosen by cross-validation
    optimal: bool = False  # proved best by the exact search

    @property
    def size(self) -> int:
        return int(self.tree.is_leaf.sum())

    def outputs(self, matrix: Floats) -> Floats:
        return self._outputs.take(self.tree.splits.leaves_of(matrix), axis=0)

    def predict(self, matrix: Floats) -> np.ndarray:
        return self._predictions[self.tree.splits.leaves_of(matrix)]

    def importances(self) -> Floats:
        """Each feature's share of the impurity that the splits remove."""
        tree = self.tree
        gain = np.maximum(tree.improvement(tree.impurity * tree.weight), 0)
        totals = np.bincount(tree.splits.feature + 1, gain, len(self.schema.features) + 1)[1:]
        return totals / (totals.sum() or 1)

    def rules(self) -> Listing[Rule]:
        """One rule per leaf, from left to right."""
        splits, rules = self.tree.splits, []
        stack: list[tuple[int, dict[int, Condition]]] = [(0, {})]
        while stack:
            node, held = stack.pop()
            j = int(splits.feature[node])
            if j < 0:
                rules.append(Rule(**self._leaf(node), conditions=tuple(held.values())))
                continue
            branches = zip(
                splits.children(node), branch_conditions(splits, self.schema, node), strict=True
            )
            for child, new in reversed(list(branches)):
                stack.append((child, held | {j: held[j] & new if j in held else new}))
        return Listing(rules)

    def explain(self) -> TreeExplanation:
        shares = self.importances()
        ranked = {
            self.schema.features[j].name: float(shares[j]) for j in np.argsort(-shares, stable=True)
        }
        return TreeExplanation(
            self.target.name, int(self.tree.splits.depth[-1]), ranked, self.rules
        )

    def explain_rows(self, matrix: Any) -> Listing[Path]:
        splits, paths = self.tree.splits, []
        conditions = cache(lambda node: branch_conditions(splits, self.schema, node))
        for row, leaf in zip(dense_rows(matrix), splits.leaves_of(matrix).tolist(), strict=True):
            steps, child = [], leaf
            while child:
                node = int(splits.parent[child])
                condition = conditions(node)[child - splits.first_child[node]]
                steps.append(
                    Step(node, condition.feature.decode(row[splits.feature[node]]), condition)
                )
                child = node
            paths.append(Path(**self._leaf(leaf), steps=tuple(reversed(steps))))
        return Listing(paths)

    def check(self) -> None:
        super().check()
        require(0 <= self.smoothing < np.inf, "the smoothing is out of range")
        self.tree.check(self.schema.n_levels, len(self.target.labels) or 1)

    @cached_property
    def _outputs(self) -> Floats:
        values = self.tree.smoothed(self.smoothing)
        return values if self.target.labels else values[:, 0]

    @cached_property
    def _predictions(self) -> np.ndarray:
        return self.decide(self._outputs)

    def _leaf(self, node: int) -> dict[str, Any]:
        labels, output = self.target.labels, self._outputs[node]
        return {
            "node": node,
            "prediction": labels[output.argmax()] if labels else float(output),
            "support": float(self.tree.count[node]),
            "shares": dict(zip(labels, self.tree.value[node].tolist(), strict=False)),
            "probabilities": dict(zip(labels, np.ravel(output).tolist(), strict=False)),
        }
