"""What holds for every estimator. They are found automatically, and tried on seeded tables."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import clearlearn
from clearlearn.core.estimator import Estimator

PUBLIC = [getattr(clearlearn, name) for name in clearlearn.__all__ if name[0].isupper()]
DEFAULTS = [kind() for kind in PUBLIC if issubclass(kind, Estimator)]
OTHER_ROUTES = [
    clearlearn.DecisionTreeClassifier(prune="cv"),
    clearlearn.DecisionTreeClassifier(
        criterion="gain_ratio", splits="multiway", prune="pessimistic"
    ),
    clearlearn.DecisionTreeRegressor(prune="cv"),
    clearlearn.LinearRegression(penalty="cv"),
    clearlearn.LogisticRegression(penalty="cv"),
    clearlearn.LinearRegression(1, l1_ratio=0.5, tol=1e-10),
    clearlearn.LogisticRegression(1, l1_ratio=0.5, tol=1e-10),
    clearlearn.SVC(kernel="linear", standardize=True),
    clearlearn.GaussianMixture(2),
]


@dataclass(frozen=True)
class Subject:
    estimator: Estimator

    @property
    def name(self):
        return type(self.estimator).__name__

    @property
    def mixed(self):
        """Whether it takes categories, dates and gaps."""
        return self.name != "FastICA"

    @property
    def inexact_in_weights(self):
        """Why whole weights may differ a little from repeated rows."""
        return {
            "Perceptron": "depends on the order of rows",
            "SVC": "stops at a tolerance",
            "SVR": "stops at a tolerance",
            "KMeans": "draws its starts from the rows",
            "GaussianMixture": "draws its starts from the rows",
        }.get(self.name)

    def table(self, n_rows=120, seed=0):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.laplace(size=(n_rows, 3)).round(2), columns=list("abc"))
        y = X["a"] + X["c"].abs() + random.normal(size=n_rows) / 2
        if self.mixed:
            X["b"] = X["b"].mask(random.random(n_rows) < 0.1)
            X["colour"] = random.choice(np.array(["red", "green", "blue", None]), n_rows)
            X["member"] = random.random(n_rows) < 0.4
            X["day"] = np.datetime64("2020-01-01") + random.integers(7, size=n_rows)
            y += 2 * (X["colour"] == "red")
        labels = np.array(["low", "mid", "top"])[np.digitize(y, [0.8, 2.2])]
        return X, labels if is_classifier(self.estimator) else y.to_numpy()

    def numbers(self, n_rows, n_columns):
        random = np.random.default_rng(2)
        X = random.laplace(size=(n_rows, n_columns)).round(1)
        y = X[:, 0] + X[:, 1] * X[:, 2] / 4 + random.normal(size=n_rows)
        return X, y > 0 if is_classifier(self.estimator) else y

    def fit(self, X, y, *weights, **options):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return clone(self.estimator).set_params(**options).fit(X, y, *weights)

    @staticmethod
    def outputs(model, X):
        """The finest answer that the estimator gives."""
        names = ("decision_function", "score_samples", "predict_proba", "transform", "predict")
        return next(getattr(model, name) for name in names if hasattr(model, name))(X)

    def fitted_outputs(self, X, y):
        return self.outputs(self.fit(X, y), X)


@pytest.fixture(params=DEFAULTS + OTHER_ROUTES, ids=repr)
def subject(request):
    return Subject(request.param)


@pytest.fixture(params=DEFAULTS, ids=repr)
def default(request):
    return Subject(request.param)


@pytest.fixture
def defaults():
    return list(map(Subject, DEFAULTS))


def pytest_generate_tests(metafunc):
    """Gives scikit-learn's own checks to the test that asks for ``check``."""
    if "check" not in metafunc.fixturenames:
        return
    from sklearn.utils.estimator_checks import parametrize_with_checks

    def expected_failures(estimator):
        reason = Subject(estimator).inexact_in_weights
        names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
        return dict.fromkeys(names, reason) if reason else {}

    flagging = clearlearn.AnomalyDetector(contamination=0.1)  # its default may flag nothing
    estimators = [
        flagging if type(e) is type(flagging) else e for e in DEFAULTS + OTHER_ROUTES[:-2]
    ]
    mark = parametrize_with_checks(estimators, expected_failed_checks=expected_failures)
    names, cases = mark.args
    metafunc.parametrize(names, list(cases), **mark.kwargs)
