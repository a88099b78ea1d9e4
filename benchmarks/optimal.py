"""Optimal trees. Quality is the number of training errors, which both searches minimise."""

from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, make_classification

import clearlearn
from benchmarks.timing import Case, Entrant, optional


def classes(n_rows, n_columns, n_classes=2):
    return make_classification(
        n_rows, n_columns, n_informative=max(5, n_columns // 2), n_redundant=0,
        n_classes=n_classes, flip_y=0.05, random_state=0,
    )  # fmt: skip


def case(depth, shape, X, y):
    def fitting(kind):
        return kind and Entrant(
            partial(kind(max_depth=depth, time_limit=600).fit, X, y),
            lambda model: np.sum(model.predict(X) != y),
        )

    name = f"optimal tree, depth {depth}, {len(X):,} x {X.shape[1]}{shape}"
    peers = {"ConTree": fitting(optional("pycontree", "ConTree"))}
    return Case(name, fitting(clearlearn.OptimalTreeClassifier), peers, "errors")


def cases():
    X, y = classes(3000, 10)
    yield case(3, "", X, y)
    yield case(3, ", many ties", X.round(), y)
    yield case(3, ", 10 classes", *classes(1000, 10, 10))
    yield case(3, ", noise", X[:600], np.random.default_rng(0).integers(2, size=600))
    yield case(3, ", wide", *classes(200, 30))
    wide, labels = classes(2000, 50)
    yield case(3, ", binary", (wide > 0).astype(float), labels)
    yield case(3, "", *classes(200, 10))
    yield case(2, "", *classes(200, 10))
    yield case(2, "", *classes(50_000, 20))
    yield case(2, ", digits", *load_digits(return_X_y=True))
    yield case(2, ", breast cancer", *load_breast_cancer(return_X_y=True))
    yield case(4, "", *classes(200, 6))
    yield case(4, ", many ties", X[:1000, :8].round(), y[:1000])
