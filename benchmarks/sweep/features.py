"""Each feature with its default settings, and the peers that do the same job."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn import cluster, decomposition, ensemble, linear_model, mixture, svm, tree
from sklearn.metrics import accuracy_score, adjusted_rand_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import clearlearn
from benchmarks.sweep.shapes import N_TEST
from benchmarks.timing import optional

OURS, SKLEARN = "clearlearn", "scikit-learn"


@dataclass(frozen=True)
class Task:
    target: str | None
    method: str
    quality: Callable  # of the table and the method's result on the held-out rows; more is better


def matched_sources(table, found):
    k = found.shape[1]
    return np.abs(np.corrcoef(found.T, table.sources[-N_TEST:].T)[:k, k:]).max(axis=1).mean()


def ranks_far_rows_low(table, scores):
    distances = np.linalg.norm(table.sources[-N_TEST:] - table.sources.mean(axis=0), axis=1)
    return -np.corrcoef(distances.argsort().argsort(), scores.argsort().argsort())[0, 1]


CLASSIFY = Task("labels", "predict", lambda t, said: accuracy_score(t.labels[-N_TEST:], said))
REGRESS = Task("values", "predict", lambda t, said: r2_score(t.values[-N_TEST:], said))
GROUP = Task(None, "predict", lambda t, said: adjusted_rand_score(t.labels[-N_TEST:], said))
UNMIX = Task(None, "transform", matched_sources)
RANK = Task(None, "score_samples", ranks_far_rows_low)


@dataclass(frozen=True)
class Feature:
    """``models`` takes the table, and gives each entrant's estimator; None if not installed."""

    task: Task
    models: Callable
    usual_rows: int = 10_000
    peers_take: set[str] = field(default_factory=lambda: {"sparse"})  # or "gaps", or "codes"


def intelex(module, name, *arguments, **options):
    kind = optional(f"sklearnex.{module}", name)
    return kind and kind(*arguments, **options)


def namesakes(module, name, accelerated=False, **options):
    """Everyone's estimator of one name. An option that is a function is asked of the table."""

    def models(table):
        given = {key: v(table) if callable(v) else v for key, v in options.items()}
        found = {OURS: getattr(clearlearn, name)(**given), SKLEARN: getattr(module, name)(**given)}
        short = module.__name__.removeprefix("sklearn.")
        return found | ({"intelex": intelex(short, name, **given)} if accelerated else {})

    return models


def beside(ours, theirs, name=SKLEARN):
    return lambda table: {OURS: ours, name: theirs}


def lasso(table):
    n_rows = len(table.values) - N_TEST
    ours = clearlearn.LinearRegression(0.01 * n_rows, l1_ratio=1, standardize=False)
    return {OURS: ours, SKLEARN: linear_model.Lasso(0.01)}


def bayes(table):
    peer = MultinomialNB() if hasattr(table.X, "tocsr") else GaussianNB()
    return {OURS: clearlearn.NaiveBayes(), SKLEARN: peer}


def n_groups(table):
    return max(4, table.n_classes)


_TREES = {"sparse", "gaps", "codes"}
_CONTREE = optional("pycontree", "ConTree")
FEATURES = {
    "tree": Feature(CLASSIFY, namesakes(tree, "DecisionTreeClassifier"), peers_take=_TREES),
    "regression tree": Feature(REGRESS, namesakes(tree, "DecisionTreeRegressor"), 5_000, _TREES),
    "pruned tree": Feature(
        CLASSIFY,
        beside(
            clearlearn.DecisionTreeClassifier(prune="cv"),
            GridSearchCV(tree.DecisionTreeClassifier(), {"ccp_alpha": [0.001, 0.01]}),
        ),
        1_000,
        _TREES,
    ),
    "optimal tree": Feature(
        CLASSIFY,
        beside(
            clearlearn.OptimalTreeClassifier(max_depth=2),
            _CONTREE and _CONTREE(max_depth=2),
            "ConTree",
        ),
        500,
        {"codes"},
    ),
    "least squares": Feature(REGRESS, namesakes(linear_model, "LinearRegression", True)),
    "tuned ridge": Feature(
        REGRESS, beside(clearlearn.LinearRegression("cv"), linear_model.RidgeCV()), 5_000
    ),
    "lasso": Feature(REGRESS, lasso),
    "logistic": Feature(CLASSIFY, namesakes(linear_model, "LogisticRegression", True)),
    "tuned logistic": Feature(
        CLASSIFY,
        beside(clearlearn.LogisticRegression("cv"), linear_model.LogisticRegressionCV()),
        2_000,
    ),
    "perceptron": Feature(CLASSIFY, namesakes(linear_model, "Perceptron")),
    "linear SVC": Feature(
        CLASSIFY, beside(clearlearn.SVC(kernel="linear"), svm.SVC(kernel="linear")), 500
    ),
    "RBF SVC": Feature(CLASSIFY, namesakes(svm, "SVC", True), 1_000),
    "RBF SVR": Feature(REGRESS, namesakes(svm, "SVR", True), 1_000),
    "additive": Feature(
        CLASSIFY,
        beside(
            clearlearn.AdditiveClassifier(),
            ensemble.HistGradientBoostingClassifier(interaction_cst="pairwise"),
        ),
        2_000,
        {"gaps", "codes"},
    ),
    "naive Bayes": Feature(CLASSIFY, bayes, peers_take={"codes", "sparse"}),
    "k-means": Feature(
        GROUP, namesakes(cluster, "KMeans", True, n_clusters=n_groups, random_state=0)
    ),
    "mixture": Feature(
        GROUP,
        namesakes(mixture, "GaussianMixture", n_components=n_groups, random_state=0),
        2_000,
        {"codes"},
    ),
    "ICA": Feature(
        UNMIX, namesakes(decomposition, "FastICA", n_components=10, random_state=0), 5_000, set()
    ),
    "anomalies": Feature(
        RANK,
        beside(clearlearn.AnomalyDetector(), ensemble.IsolationForest(random_state=0, n_jobs=-1)),
        peers_take=_TREES,
    ),
}
