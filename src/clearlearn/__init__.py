"""Classical machine learning that people can read and trust.

Names are imported on first use, so that ``import clearlearn`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

_HOMES = {
    "AdditiveClassifier": "additive.estimators",
    "AdditiveRegressor": "additive.estimators",
    "AnomalyDetector": "anomaly.estimator",
    "DataWarning": "core.errors",
    "DecisionTreeClassifier": "tree.estimators",
    "DecisionTreeRegressor": "tree.estimators",
    "FastICA": "ica.estimator",
    "GaussianMixture": "cluster.mixture_estimator",
    "InputError": "core.errors",
    "KMeans": "cluster.kmeans_estimator",
    "LinearRegression": "linear.estimators",
    "LogisticRegression": "linear.estimators",
    "NaiveBayes": "bayes.estimator",
    "OptimalTreeClassifier": "tree.optimal.estimator",
    "Perceptron": "svm.perceptron_estimator",
    "SVC": "svm.estimators",
    "SVR": "svm.estimators",
    "Study": "study.fitting.results",
    "cluster_table": "study.unlabelled.clustering",
    "cross_validate": "evaluate.validation",
    "describe_table": "study.unlabelled.describing",
    "evaluate_table": "study.applying.evaluating",
    "explain_table": "study.applying.explaining",
    "find_anomalies": "study.unlabelled.anomalies",
    "fit": "study.fitting.job",
    "load": "store.files",
    "predict_file": "study.applying.predicting",
    "predict_table": "study.applying.predicting",
    "read_table": "tables.reader",
    "sample_table": "study.unlabelled.sampling",
    "save": "store.files",
    "separate_sounds": "study.sound.separating",
    "to_dot": "export.trees",
    "to_json": "export.trees",
    "to_onnx": "export.onnx",
    "to_sql": "export.sql",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from clearlearn.additive.estimators import AdditiveClassifier as AdditiveClassifier
    from clearlearn.additive.estimators import AdditiveRegressor as AdditiveRegressor
    from clearlearn.anomaly.estimator import AnomalyDetector as AnomalyDetector
    from clearlearn.bayes.estimator import NaiveBayes as NaiveBayes
    from clearlearn.cluster.kmeans_estimator import KMeans as KMeans
    from clearlearn.cluster.mixture_estimator import GaussianMixture as GaussianMixture
    from clearlearn.core.errors import DataWarning as DataWarning
    from clearlearn.core.errors import InputError as InputError
    from clearlearn.evaluate.validation import cross_validate as cross_validate
    from clearlearn.export.onnx import to_onnx as to_onnx
    from clearlearn.export.sql import to_sql as to_sql
    from clearlearn.export.trees import to_dot as to_dot
    from clearlearn.export.trees import to_json as to_json
    from clearlearn.ica.estimator import FastICA as FastICA
    from clearlearn.linear.estimators import LinearRegression as LinearRegression
    from clearlearn.linear.estimators import LogisticRegression as LogisticRegression
    from clearlearn.store.files import load as load
    from clearlearn.store.files import save as save
    from clearlearn.study.applying.evaluating import evaluate_table as evaluate_table
    from clearlearn.study.applying.explaining import explain_table as explain_table
    from clearlearn.study.applying.predicting import predict_file as predict_file
    from clearlearn.study.applying.predicting import predict_table as predict_table
    from clearlearn.study.fitting.job import fit as fit
    from clearlearn.study.fitting.results import Study as Study
    from clearlearn.study.sound.separating import separate_sounds as separate_sounds
    from clearlearn.study.unlabelled.anomalies import find_anomalies as find_anomalies
    from clearlearn.study.unlabelled.clustering import cluster_table as cluster_table
    from clearlearn.study.unlabelled.describing import describe_table as describe_table
    from clearlearn.study.unlabelled.sampling import sample_table as sample_table
    from clearlearn.svm.estimators import SVC as SVC
    from clearlearn.svm.estimators import SVR as SVR
    from clearlearn.svm.perceptron_estimator import Perceptron as Perceptron
    from clearlearn.tables.reader import read_table as read_table
    from clearlearn.tree.estimators import DecisionTreeClassifier as DecisionTreeClassifier
    from clearlearn.tree.estimators import DecisionTreeRegressor as DecisionTreeRegressor
    from clearlearn.tree.optimal.estimator import OptimalTreeClassifier as OptimalTreeClassifier
else:

    def __getattr__(name: str) -> Any:
        if name in ("optimize", "plot", "probability", "rl"):
            return import_module(f"clearlearn.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'clearlearn' has no attribute {name!r}")
        return getattr(import_module(f"clearlearn.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
