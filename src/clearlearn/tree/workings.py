"""One node's choice of split, worked as a textbook works it."""

from dataclasses import dataclass, replace

import numpy as np

from clearlearn.core.errors import counted, require
from clearlearn.core.text import Printable, aligned, inert, rounded
from clearlearn.core.training import Training
from clearlearn.probability.information import entropy_of_shares
from clearlearn.tree.conditions import Condition, branch_conditions
from clearlearn.tree.growing import Growth, grow
from clearlearn.tree.model import TreeModel
from clearlearn.tree.structure import Tree


@dataclass(frozen=True)
class Branch:
    condition: Condition
    support: float
    entropy: float


@dataclass(frozen=True)
class Candidate:
    """A feature's best split. ``entropy`` is what remains: the branches' weighted mean."""

    feature: str
    branches: tuple[Branch, ...]
    entropy: float
    gain: float
    gain_ratio: float
    impurity_decrease: float  # by the tree's own criterion


@dataclass(frozen=True, repr=False)
class Workings(Printable):
    """Entropies and gains are in bits. For regression they are variances."""

    node: int
    support: float
    measure: str
    entropy: float
    chosen: str | None
    candidates: tuple[Candidate, ...]

    def __str__(self) -> str:
        show = "{:.3f}".format if self.measure == "entropy" else rounded
        outcome = f"splits on {inert(self.chosen)}" if self.chosen else "is a leaf"
        rows = [("Split", "rows", self.measure, "gain", "gain ratio")]
        for c in self.candidates:
            rows.append((c.feature, "", show(c.entropy), show(c.gain), show(c.gain_ratio)))
            for b in c.branches:
                rows.append(
                    (f"  {b.condition.words(6)}", rounded(b.support), show(b.entropy), "", "")
                )
        held = f"{counted(round(self.support), 'row')} with {self.measure} {show(self.entropy)}"
        return "\n".join([f"Node {self.node} holds {held}, and {outcome}.", "", *aligned(rows)])


def work_through(model: TreeModel, training: Training, growth: Growth, node: int) -> Workings:
    """Split the rows that reach a node on each feature in turn."""
    splits = model.tree.splits
    require(node in range(len(splits)), f"node must be from 0 to {len(splits) - 1}, not {node!r}.")
    above = splits.leaves_of(training.data.matrix)
    for _ in range(splits.depth[-1] - splits.depth[node]):
        above = np.where(above > node, splits.parent[above], above)
    rows = np.flatnonzero(above == node)
    require(len(rows), f"None of these rows reaches node {node}. Pass the training rows.")
    here, one_split = training[rows], replace(growth, max_depth=1, max_leaves=None, min_gain=0.0)
    candidates = []
    for j in range(len(model.schema.features)):
        alone = replace(here, data=here.data.only([j]))
        stump = grow(alone, one_split)
        candidates += [_candidate(stump, alone)] if len(stump) > 1 else []
    return Workings(
        node,
        float(stump.count[0]),
        "entropy" if training.n_classes else "variance",
        float(_disorder(stump, here)[0]),
        model.schema.features[splits.feature[node]].name if splits.n_children[node] else None,
        tuple(sorted(candidates, key=lambda candidate: -candidate.impurity_decrease)),
    )


def _disorder(tree: Tree, training: Training) -> np.ndarray:
    return entropy_of_shares(tree.value) if training.n_classes else tree.impurity


def _candidate(stump: Tree, training: Training) -> Candidate:
    shares, disorder = stump.weight[1:] / stump.weight[0], _disorder(stump, training)
    conditions = branch_conditions(stump.splits, training.data.schema, 0)
    remainder = float(shares @ disorder[1:])
    gain = max(0.0, float(disorder[0]) - remainder)
    return Candidate(
        conditions[0].feature.name,
        tuple(map(Branch, conditions, stump.count[1:].tolist(), disorder[1:].tolist())),
        remainder,
        gain,
        gain / float(entropy_of_shares(shares)),
        max(0.0, float(stump.impurity[0] - shares @ stump.impurity[1:])),
    )
