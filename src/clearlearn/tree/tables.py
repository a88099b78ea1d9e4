"""Tables of training against validation loss, as a tree grows."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.text import Printable, aligned, rounded


@dataclass(frozen=True, eq=False, repr=False)
class PruningPath(Printable):
    """Every cost-complexity pruning, from the whole tree to a single leaf.

    ``impurities`` is the training cost. The validation arrays are empty unless folds were grown.
    """

    ccp_alphas: Floats
    n_leaves: Indices
    impurities: Floats
    validation_loss: Floats
    standard_error: Floats

    def __getitem__(self, name: str) -> np.ndarray:
        return getattr(self, name)

    def __str__(self) -> str:
        return _table(
            alpha=self.ccp_alphas,
            leaves=self.n_leaves,
            training=self.impurities,
            validation=self.validation_loss,
            se=self.standard_error,
        )


@dataclass(frozen=True, eq=False, repr=False)
class DepthCurve(Printable):
    """The error rate, or mean squared error, of the tree cut at each depth."""

    depths: Indices
    training_error: Floats
    validation_error: Floats
    standard_error: Floats

    def __str__(self) -> str:
        return _table(
            depth=self.depths,
            training=self.training_error,
            validation=self.validation_error,
            se=self.standard_error,
        )


def _table(**columns: np.ndarray) -> str:
    shown = {name: values for name, values in columns.items() if len(values)}
    rows = [[rounded(value) for value in row] for row in zip(*shown.values(), strict=True)]
    return "\n".join(aligned([list(shown), *rows], left=0))
