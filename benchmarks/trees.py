"""Greedy trees. Quality is the score on held-out rows."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import tree as sk
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import clearlearn
from benchmarks.timing import Case, Entrant, optional

N_TEST = 20_000


def classes(n_rows, n_columns, n_classes=2):
    return make_classification(
        n_rows + N_TEST, n_columns, n_informative=n_columns // 2, n_classes=n_classes,
        flip_y=0.05, random_state=0,
    )  # fmt: skip


def categories(n_rows, n_classes=2):
    random = np.random.default_rng(0)
    levels = [2, 3, 5, 8, 12, 12, 20, 50, 4, 6] * 2
    codes = np.column_stack([random.integers(count, size=n_rows + N_TEST) for count in levels])
    scores = sum(random.normal(size=(levels[j], n_classes))[codes[:, j]] for j in range(8))
    frame = pd.DataFrame({f"c{j}": pd.Categorical(codes[:, j]) for j in range(len(levels))})
    return (
        frame,
        codes.astype(float),
        (scores + random.gumbel(size=scores.shape) / 2).argmax(axis=1),
    )


def fitting(model, X, y, weights=None):
    if model is None:
        return None
    train, test = slice(None, -N_TEST), slice(-N_TEST, None)
    extra = {} if weights is None else {"sample_weight": weights[train]}
    return Entrant(
        partial(model.fit, X[train], y[train], **extra), lambda m: m.score(X[test], y[test])
    )


def one_tree_case(name, X, y, weights=None, as_numbers=None, regression=False, **options):
    """intelex and LightGBM have no single exact tree, so they grow a forest of one binned tree."""
    kind = "Regressor" if regression else "Classifier"
    numbers = X if as_numbers is None else as_numbers
    peer = getattr(sk, f"DecisionTree{kind}")(**options)
    if as_numbers is not None:
        peer = make_pipeline(OneHotEncoder(sparse_output=False, dtype=np.float32), peer)
    peers = {"scikit-learn": fitting(peer, X, y, weights)}
    if "criterion" not in options:
        forest = optional("sklearnex.ensemble", f"RandomForest{kind}")
        model = forest and forest(1, bootstrap=False, max_features=None, **options)
        peers["intelex"] = fitting(model, numbers, y, weights)
    if "max_depth" in options and (regression or y.max() == 1):
        booster = optional("lightgbm", f"LGBM{kind}")
        depth = options["max_depth"]
        model = booster and booster(
            n_estimators=1, learning_rate=1, max_depth=depth, num_leaves=2**depth,
            min_child_samples=1, verbose=-1,
        )  # fmt: skip
        peers["LightGBM"] = fitting(model, X, y, weights)
    ours = getattr(clearlearn, f"DecisionTree{kind}")(**options)
    return Case(name, fitting(ours, X, y, weights), peers, "R²" if regression else "accuracy")


def pruned_case():
    X, y = classes(20_000, 20)
    grid = {"ccp_alpha": np.geomspace(1e-5, 1e-2, 20)}
    peer = GridSearchCV(sk.DecisionTreeClassifier(), grid, cv=5)
    ours = clearlearn.DecisionTreeClassifier(prune="cv", cv=5)
    peers = {"scikit-learn": fitting(peer, X, y)}
    return Case("tree pruned by 5-fold CV, 20k x 20", fitting(ours, X, y), peers, "accuracy")


def predict_cases():
    X, y = classes(20_000, 30)
    models = [
        kind().fit(X[:20_000], y[:20_000])
        for kind in (clearlearn.DecisionTreeClassifier, sk.DecisionTreeClassifier)
    ]
    rows = [X[i : i + 1] for i in range(-2000, -1000)]

    def one_by_one(model):
        return Entrant(
            lambda: [model.predict(row)[0] for row in rows],
            lambda p: np.mean(p == y[-2000:-1000]),
            1000,
        )

    def at_once(model):
        return Entrant(lambda: model.predict(X), lambda p: np.mean((p == y)[20_000:]))

    for name, entrant in (("predict one row", one_by_one), ("predict 40k rows", at_once)):
        yield Case(name, entrant(models[0]), {"scikit-learn": entrant(models[1])}, "accuracy")


def cases():
    X, y = classes(200_000, 30)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    frame, codes, labels = categories(200_000)
    shapes = {
        "": ((X, y), {}),
        ", entropy": ((X, y), {"criterion": "entropy"}),
        ", weights": ((X, y, weights), {}),
        ", regression": (make_friedman1(len(y), 30, noise=1, random_state=0), {"regression": True}),
        ", 26 classes": (classes(200_000, 30, 26), {}),
        ", many ties": ((X.round(), y), {}),
    }
    for depth, limit in (("full tree", {}), ("depth-8 tree", {"max_depth": 8})):
        for shape, (data, options) in shapes.items():
            yield one_tree_case(f"{depth}, 200k x 30{shape}", *data, **options, **limit)
        yield one_tree_case(
            f"{depth}, 200k x 20 categories", frame, labels, as_numbers=codes, **limit
        )
    frame, codes, labels = categories(200_000, 26)
    yield one_tree_case(
        "full tree, 200k x 20 categories, 26 classes", frame, labels, as_numbers=codes
    )
    yield one_tree_case("full tree, 3k x 1,000", *classes(3000, 1000))
    yield one_tree_case("full tree, 200 x 10", *classes(200, 10))
    yield pruned_case()
    yield from predict_cases()
