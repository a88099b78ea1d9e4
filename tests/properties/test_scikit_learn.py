import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from clearlearn.core.estimator import Supervised


def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_works_in_a_pipeline_and_a_grid_search(default):
    if not isinstance(default.estimator, Supervised):
        pytest.skip("has no target to be scored on")
    X = np.random.default_rng(3).normal(size=(120, 3))
    y = X[:, 0] > 0 if is_classifier(default.estimator) else X[:, 0]
    pipeline = make_pipeline(StandardScaler(), default.estimator)
    scalers = [FunctionTransformer(np.zeros_like), StandardScaler()]
    search = GridSearchCV(pipeline, {"standardscaler": scalers}).fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.8
