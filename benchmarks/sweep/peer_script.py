"""What someone would write with pandas and scikit-learn in place of each command.

python peer_script.py COMMAND DATA MODEL_FILE OUT [LEARNER ...]
"""

import json
import pickle
import sys
from pathlib import Path

import pandas as pd

command, data, model_file, out, *learners = sys.argv[1:]
table = pd.read_csv(data)


def encoded(model, dense=False):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=not dense)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    return Pipeline([("encode", encoder), ("m", model)])


def grid(learner):
    """The estimator, and the settings to try."""
    from sklearn import ensemble, linear_model, naive_bayes, svm, tree

    return {
        "tree": (tree.DecisionTreeClassifier(min_samples_leaf=10), {"max_depth": [2, 4, 8, 12]}),
        "linear": (linear_model.LogisticRegression(max_iter=1000), {"C": [0.01, 0.1, 1, 10]}),
        "additive": (ensemble.HistGradientBoostingClassifier(interaction_cst="pairwise"), {}),
        "bayes": (naive_bayes.GaussianNB(), {}),
        "perceptron": (linear_model.Perceptron(), {}),
        "svm": (svm.SVC(), {"C": [0.1, 1, 10]}),
    }[learner]


def fit():
    """Like the command, it scores gradient boosting too, as a yardstick."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import GridSearchCV, cross_val_score

    y, searches = table.pop("y"), []
    for learner in learners:
        model, settings = grid(learner)
        named = {f"m__{name}": values for name, values in settings.items()}
        searches.append(GridSearchCV(encoded(model, learner in ("additive", "bayes")), named))
    best = max((search.fit(table, y) for search in searches), key=lambda found: found.best_score_)
    categories = dict.fromkeys(table.select_dtypes(exclude="number"), "category")
    codes = table.astype(categories).apply(lambda c: c.cat.codes if c.name in categories else c)
    cross_val_score(HistGradientBoostingClassifier(), codes, y)
    Path(model_file).write_bytes(pickle.dumps(best.best_estimator_))
    print(json.dumps({"score": best.best_score_}))


def predict():
    model = pickle.loads(Path(model_file).read_bytes())
    answers = pd.DataFrame(model.predict_proba(table)).assign(prediction=model.predict(table))
    answers.to_csv(out, index=False)


def evaluate():
    model = pickle.loads(Path(model_file).read_bytes())
    print(json.dumps({"score": model.score(table, table["y"])}))


def cluster():
    """The command reports a silhouette too."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    model = encoded(KMeans(4)).fit(table.drop(columns="y"))
    labels = model[-1].labels_
    silhouette_score(model[0].transform(table), labels, sample_size=2000)
    table.assign(cluster=labels).to_csv(out, index=False)


def anomalies():
    from sklearn.ensemble import IsolationForest

    model = encoded(IsolationForest(n_jobs=-1)).fit(table.drop(columns="y"))
    table.assign(score=-model.score_samples(table)).to_csv(out, index=False)


def sample():
    from sklearn.mixture import GaussianMixture

    model = encoded(GaussianMixture(4), dense=True).fit(table.drop(columns="y"))
    pd.DataFrame(model[-1].sample(10_000)[0]).to_csv(out, index=False)


def describe():
    from sklearn.feature_selection import mutual_info_classif

    y = table.pop("y")
    table.describe(include="all")
    mutual_info_classif(encoded("passthrough")[0].fit_transform(table), y)


globals()[command]()
