"""A fitted model as plain data: a schema, a target and flat arrays.

Estimators, the command line and the model file all use these records. They need no scikit-learn.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.schema import Encoded, Schema
from clearlearn.core.target import Target

Method = TypeVar("Method", bound=Callable[..., Any])


def takes_raw_rows(method: Method) -> Method:
    """Mark a method that reads new rows as they come, which spares it a copy and a scan.

    Its dense rows may be float32, and any rows may hold infinity. It must work in float64, and call
    ``Model.refuse_infinite`` if its own pass meets a value that is not finite.
    """
    method.takes_raw_rows = True  # type: ignore[attr-defined]
    return method


@dataclass(frozen=True, eq=False)
class Model(ABC):
    schema: Schema
    target: Target

    supervised = True

    @abstractmethod
    def outputs(self, matrix: Floats) -> Floats:
        """Per encoded row: the class probabilities (rows × classes), or the predicted value."""

    @abstractmethod
    def explain(self) -> Any:
        """The whole model, as data that prints well."""

    @abstractmethod
    def explain_rows(self, matrix: Floats) -> Any:
        """Why each encoded row gets its answer."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many parts a person has to read: leaves, or coefficients."""

    def predict(self, matrix: Floats) -> np.ndarray:
        """The likeliest class, or the predicted value."""
        return self.decide(self.outputs(matrix))

    def answers(self, matrix: Floats) -> dict[str, np.ndarray]:
        """The columns that the ``predict`` command writes, for a model with no classes."""
        return {"prediction": self.predict(matrix)}

    def decide(self, outputs: Floats) -> np.ndarray:
        """Turn outputs into predictions."""
        if len(self.target.labels) == 2:  # argmax is slow on short rows
            return self.target.classes.take(outputs[:, 1] > outputs[:, 0])
        return self.target.classes[outputs.argmax(axis=1)] if self.target.labels else outputs

    def refuse_infinite(self, matrix: Any) -> None:
        """Name the first infinite cell of raw rows, if there is one."""
        gate.refuse_infinite(Encoded(self.schema, matrix))

    def check(self) -> None:
        """Raise InputError unless every shape and index is safe to use."""
        self.schema.check()
        self.target.check()
