"""What the learners share: scikit-learn's two methods for parameters, without its import time."""

from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeVar

from clearlearn.core.errors import require

Learnt = TypeVar("Learnt")


@dataclass(eq=False)
class Agent(Generic[Learnt]):
    """The fields of a subclass are its parameters. All that it learns is in ``model_``."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            require(name in self.get_params(), f"{type(self).__name__} has no parameter {name!r}.")
            setattr(self, name, value)
        return self

    def explain(self) -> Any:
        """What was learnt, as data that prints well."""
        return self._fitted.explain()  # type: ignore[attr-defined]

    @property
    def _fitted(self) -> Learnt:
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit.")
        return self.model_
