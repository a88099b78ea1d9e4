"""What every tree estimator offers once it is fitted."""

from dataclasses import replace
from typing import Any

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.estimator import Estimator
from clearlearn.core.text import Listing
from clearlearn.core.training import Training
from clearlearn.tree.explanations import Rule
from clearlearn.tree.growing import Growth
from clearlearn.tree.model import TreeModel
from clearlearn.tree.workings import work_through


class TreeEstimator(Estimator[TreeModel]):
    _TAKES_SPARSE = True

    def rules(self) -> Listing[Rule]:
        """One rule per leaf, in the user's names and units. Each row meets exactly one."""
        return self._fitted.rules()

    def explain(
        self, X: Any = None, y: Any = None, *, node: int | None = None, sample_weight: Any = None
    ) -> Any:
        """The rules and importances; given rows, each one's path.

        Given the training rows and their ``y``: every feature's entropy and gain at ``node`` (the
        root by default). The model keeps no rows, so they have to be passed again.
        """
        if y is None:
            require(
                node is None, "To explain a node, pass the training rows: explain(X, y, node=0)."
            )
            return super().explain(X)
        training = self._training(self._encode(X), y, sample_weight)
        return work_through(self._fitted, training, self._growth(training), node or 0)

    def apply(self, X: Any) -> Indices:
        """The number of the leaf that each row reaches, as in ``Rule.node``."""
        return self._run(self._fitted.tree.splits.leaves_of, X)

    def get_depth(self) -> int:
        return int(self._fitted.tree.splits.depth[-1])

    def get_n_leaves(self) -> int:
        return self._fitted.size

    @property
    def feature_importances_(self) -> Floats:
        """Each input column's share of the impurity removed. A date's parts are added up."""
        return self._fitted.schema.per_column(self._fitted.importances())

    def _training(self, *arguments: Any, **named: Any) -> Training:
        """Only predicting reads sparse rows as they are."""
        training = super()._training(*arguments, **named)
        return (
            replace(training, data=training.data.dense()) if training.data.is_sparse else training
        )

    def _growth(self, training: Training) -> Growth:
        raise NotImplementedError
