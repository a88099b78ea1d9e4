"""Classical machine learning that people can read and trust.

Names are imported on first use, so that ``import clearlearn`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "DecisionTreeClassifier": "tree.estimators",
    "DecisionTreeRegressor": "tree.estimators",
    "InputError": "core.errors",
    "LinearRegression": "linear.estimators",
    "LogisticRegression": "linear.estimators",
    "Study": "study.results",
    "cross_validate": "evaluate.validation",
    "evaluate_table": "study.evaluating",
    "fit": "study.job",
    "load": "store.files",
    "predict_table": "study.predicting",
    "read_table": "tables.reader",
    "save": "store.files",
}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'clearlearn' has no attribute {name!r}")
        return getattr(import_module(f"clearlearn.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
