"""Support vector machines and the perceptron. Quality is accuracy, or R², on held-out rows."""

from functools import partial

import numpy as np
from sklearn import linear_model, svm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import normalize

import clearlearn
from benchmarks.bayes import word_codes, word_counts
from benchmarks.timing import Case, Entrant, optional


def classes(n_rows, n_columns, n_classes=2):
    X, y = make_classification(
        n_rows + 5000, n_columns, n_informative=min(n_columns // 2, 20), n_classes=n_classes,
        flip_y=0.03, random_state=0,
    )  # fmt: skip
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def pictures(n_rows):
    """Ten classes in 784 columns that vary along few directions, as scanned digits do."""
    X, y = classes(n_rows, 40, 10)
    random = np.random.default_rng(0)
    return (X @ random.normal(size=(40, 784)) + random.normal(size=(len(X), 784))).clip(0), y


def texts(n_rows):
    """Word counts, each row of length 1. The class shifts a third of the words."""
    codes, y = word_codes(n_rows + 5000, 20_000)
    return normalize(word_counts(codes[: n_rows + 5000])), y[: n_rows + 5000]


def values(n_rows, n_columns):
    X, y = make_friedman1(n_rows + 5000, n_columns, noise=1, random_state=0)
    return X, (y - y.mean()) / y.std()


def kinds(name):
    return getattr(clearlearn, name), getattr(svm, name), optional("sklearnex.svm", name)


def fitting(model, X, y):
    run = partial(model.fit, X[:-5000], y[:-5000])
    return Entrant(run, lambda fitted: fitted.score(X[-5000:], y[-5000:]))


def fit_case(title, name, data, **options):
    ours, theirs, intel = (kind and fitting(kind(**options), *data) for kind in kinds(name))
    return Case(title, ours, {"intelex": intel, "scikit-learn": theirs}, "score")


def predict_case(title, X, y):
    def entrant(kind):
        run = partial(kind().fit(X[:-5000], y[:-5000]).predict, X[-5000:])
        return Entrant(run, lambda predicted: np.mean(predicted == y[-5000:]))

    ours, _, intel = (kind and entrant(kind) for kind in kinds("SVC"))
    return Case(title, ours, {"intelex": intel}, "score")


def linear_case(n_rows, n_columns):
    data = classes(n_rows, n_columns)
    peers = {"liblinear": fitting(svm.LinearSVC(loss="hinge"), *data)}
    ours = fitting(clearlearn.SVC(kernel="linear"), *data)
    return Case(f"linear SVC, {n_rows:,} x {n_columns}", ours, peers, "score")


def cases():
    usual, small = classes(20_000, 30), classes(200, 10)
    yield fit_case("RBF SVC, 20,000 x 30", "SVC", usual)
    yield predict_case("RBF SVC, predict 5,000 rows", *usual)
    yield fit_case("RBF SVC, C = 100, 10,000 x 30", "SVC", classes(10_000, 30), C=100)
    yield fit_case("RBF SVC, C = 1,000, 5,000 x 6", "SVC", classes(5000, 6), C=1000)
    yield fit_case("RBF SVC, 10 classes, 5,000 x 784", "SVC", pictures(5000))
    X, y = pictures(8000)
    yield fit_case("RBF SVC, 2 classes, 8,000 x 784", "SVC", (X, y % 2))
    yield fit_case("RBF SVR, 10,000 x 10", "SVR", values(10_000, 10))
    yield fit_case("cubic SVC, 10,000 x 30", "SVC", classes(10_000, 30), kernel="poly", coef0=1)
    yield fit_case(
        "linear SVC, 10 classes, 5,000 x 784", "SVC", pictures(5000), kernel="linear", C=0.001
    )
    for n_rows in (50_000, 200_000):
        yield linear_case(n_rows, 30)
    yield fit_case("RBF SVC, sparse, 5,000 x 20,000", "SVC", texts(5000))
    yield fit_case("small: RBF SVC, 20 classes, 200 x 20", "SVC", classes(200, 20, 20))
    yield fit_case("small: RBF SVC, 200 x 10", "SVC", small)
    yield fit_case("small: RBF SVC, 3 classes, 200 x 10", "SVC", classes(200, 10, 3))
    yield fit_case("small: linear SVC, 200 x 10", "SVC", small, kernel="linear")
    yield fit_case("small: RBF SVR, 200 x 10", "SVR", values(200, 10))
    for title, data in (
        ("small: perceptron, 200 x 10", small),
        ("perceptron, 200,000 x 30", classes(200_000, 30)),
    ):
        peers = {"scikit-learn": fitting(linear_model.Perceptron(), *data)}
        yield Case(title, fitting(clearlearn.Perceptron(), *data), peers, "score")
