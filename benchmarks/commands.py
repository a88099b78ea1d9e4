"""Whole commands, in new processes. The tables are read from the public data beside the project."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import Case, Entrant

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"

GRID_SEARCH = """
import json, sys, pandas as pd
from sklearn.compose import make_column_selector as kinds, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
X = pd.read_csv(sys.argv[1], header=None).rename(columns=str)
y = X.pop("14")
encode = make_column_transformer(
    (StandardScaler(), kinds(dtype_include="number")),
    (OneHotEncoder(handle_unknown="ignore"), kinds(dtype_exclude="number")))
grids = [(DecisionTreeClassifier(), {"decisiontreeclassifier__max_depth": [2, 4, 6, 8, 12],
                                     "decisiontreeclassifier__min_samples_leaf": [1, 20]}),
         (LogisticRegression(max_iter=1000), {"logisticregression__C": [0.01, 0.1, 1, 10]})]
searches = [GridSearchCV(make_pipeline(encode, m), g, scoring="roc_auc") for m, g in grids]
print(json.dumps({"score": max(search.fit(X, y).best_score_ for search in searches)}))
"""


def python(*arguments, **environment):
    run = partial(
        subprocess.check_output,
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
    )
    return Entrant(run, lambda printed: json.loads(printed or "{}").get("score", float("nan")))


def cases():
    if not TABLES.is_dir():
        print("commands: skipped, since the public tables are absent")
        return
    importing = {"import sklearn": python("-c", "import sklearn.linear_model")}
    titanic, adult = TABLES / "titanic.csv", TABLES / "adult_train.csv.gz"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.clm")
        fit = ("-m", "clearlearn", "fit", "--json", "--out", model)
        yield Case(
            "fit on Titanic", python(*fit, titanic, "--target", "Survived"), importing, "AUC"
        )
        for name in ("tree", "linear"):
            python(*fit, titanic, "--target", "Survived", "--model", name).run()
            predict = python("-m", "clearlearn", "predict", model, titanic, "--json")
            yield Case(f"predict on Titanic, {name}", predict, importing, "AUC")
        peers = {"grid search": python("-c", GRID_SEARCH, adult)}
        yield Case("fit on adult", python(*fit, adult, "--target", "column_15"), peers, "AUC")

        def cold():
            cache = tempfile.mkdtemp(dir=folder)
            return python(*fit, titanic, "--target", "Survived", NUMBA_CACHE_DIR=cache).run()

        yield Case("first fit on Titanic, compiling", Entrant(cold, python().quality), {}, "AUC")
