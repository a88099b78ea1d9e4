"""Classical machine learning that people can read and trust.

Names are imported on first use, so that ``import clearlearn`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "DataWarning": "core.errors",
    "DecisionTreeClassifier": "tree.estimators",
    "DecisionTreeRegressor": "tree.estimators",
    "InputError": "core.errors",
    "LinearRegression": "linear.estimators",
    "LogisticRegression": "linear.estimators",
    "OptimalTreeClassifier": "tree.optimal.estimator",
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

if TYPE_CHECKING:
    from clearlearn.core.errors import DataWarning as DataWarning
    from clearlearn.core.errors import InputError as InputError
    from clearlearn.evaluate.validation import cross_validate as cross_validate
    from clearlearn.linear.estimators import LinearRegression as LinearRegression
    from clearlearn.linear.estimators import LogisticRegression as LogisticRegression
    from clearlearn.store.files import load as load
    from clearlearn.store.files import save as save
    from clearlearn.study.evaluating import evaluate_table as evaluate_table
    from clearlearn.study.job import fit as fit
    from clearlearn.study.predicting import predict_table as predict_table
    from clearlearn.study.results import Study as Study
    from clearlearn.tables.reader import read_table as read_table
    from clearlearn.tree.estimators import DecisionTreeClassifier as DecisionTreeClassifier
    from clearlearn.tree.estimators import DecisionTreeRegressor as DecisionTreeRegressor
    from clearlearn.tree.optimal.estimator import OptimalTreeClassifier as OptimalTreeClassifier
else:

    def __getattr__(name: str) -> Any:
        if name in ("optimize", "plot", "probability"):
            return import_module(f"clearlearn.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'clearlearn' has no attribute {name!r}")
        return getattr(import_module(f"clearlearn.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
