"""Linear models. Quality is the training objective (lower is better), or the held-out log loss."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import linear_model as sk
from sklearn.metrics import log_loss

import clearlearn
from benchmarks.timing import Case, Entrant, optional


def columns(n_rows, n_columns, correlated=False):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    if correlated:
        X = (X + 3 * random.normal(size=(n_rows, 1))) * np.geomspace(0.1, 100, n_columns)
    return X, random


def labelled(n_rows, n_columns, n_classes=2, correlated=False, offset=0.0):
    X, random = columns(n_rows, n_columns, correlated)
    slopes = (
        2 * random.normal(size=(n_columns, n_classes)) / np.sqrt(n_columns) / X.std(axis=0)[:, None]
    )
    scores = X @ slopes + random.gumbel(size=(n_rows, n_classes))
    scores[:, 0] += offset
    return X, scores.argmax(axis=1)


def logistic_case(name, X, y):
    def objective(model):
        return log_loss(y, model.predict_proba(X), normalize=False) + np.sum(model.coef_**2) / 2

    def glum_objective(model):
        return log_loss(y, model.predict(X), normalize=False) + np.sum(model.coef_**2) / 2

    def fitting(model, quality=objective):
        return None if model is None else Entrant(partial(model.fit, X, y), quality)

    intelex = optional("sklearnex.linear_model", "LogisticRegression")
    peers = {
        "scikit-learn": fitting(sk.LogisticRegression(max_iter=1000)),
        "intelex": fitting(intelex and intelex(max_iter=1000)),
    }
    if y.max() == 1:
        glum = optional("glum", "GeneralizedLinearRegressor")
        peers["glum"] = fitting(glum and glum(family="binomial", alpha=1 / len(y)), glum_objective)
    return Case(name, fitting(clearlearn.LogisticRegression(standardize=False)), peers, "objective")


def tuned_case(name, n_rows, n_columns):
    X, y = labelled(n_rows + 20_000, n_columns)

    def fitting(model):
        run = partial(model.fit, X[:n_rows], y[:n_rows])
        return Entrant(run, lambda m: log_loss(y[n_rows:], m.predict_proba(X[n_rows:])))

    peers = {"scikit-learn": fitting(sk.LogisticRegressionCV(cv=5, scoring="neg_log_loss"))}
    return Case(name, fitting(clearlearn.LogisticRegression("cv")), peers, "log loss")


def least_squares_case(name, n_rows, n_columns, correlated=False, convert=np.asarray, penalty=0):
    X, random = columns(n_rows, n_columns, correlated)
    y = X @ random.normal(size=n_columns) + random.normal(size=n_rows)
    X = convert(X)

    def objective(model):
        return (np.sum((model.predict(X) - y) ** 2) + penalty * np.sum(model.coef_**2)) / 2

    def fitting(kind, *arguments, **options):
        return kind and Entrant(partial(kind(*arguments, **options).fit, X, y), objective)

    peer, strength = ("Ridge", [penalty]) if penalty else ("LinearRegression", [])
    peers = {
        "scikit-learn": fitting(getattr(sk, peer), *strength),
        "intelex": fitting(optional("sklearnex.linear_model", peer), *strength),
    }
    return Case(
        name, fitting(clearlearn.LinearRegression, penalty, standardize=False), peers, "objective"
    )


def cases():
    yield logistic_case("logistic, 500k x 50", *labelled(500_000, 50))
    yield logistic_case(
        "logistic, 200k x 30, correlated and unscaled", *labelled(200_000, 30, correlated=True)
    )
    yield logistic_case("logistic, 500k x 20, rare class", *labelled(500_000, 20, offset=9))
    yield logistic_case("logistic, 50k x 40, 10 classes", *labelled(50_000, 40, 10))
    yield logistic_case("logistic, 10k x 1,000", *labelled(10_000, 1000))
    yield logistic_case("logistic, 200 x 10", *labelled(200, 10))
    yield logistic_case("logistic, 200 x 10, 3 classes", *labelled(200, 10, 3))
    yield tuned_case("tuned logistic, 100k x 50", 100_000, 50)
    yield tuned_case("tuned logistic, 5k x 200", 5000, 200)
    yield least_squares_case("least squares, 1M x 50", 1_000_000, 50)
    yield least_squares_case("least squares, 1M x 50, pandas", 1_000_000, 50, convert=pd.DataFrame)
    yield least_squares_case("least squares, 2M x 10, correlated and unscaled", 2_000_000, 10, True)
    yield least_squares_case("least squares, 30k x 600", 30_000, 600)
    yield least_squares_case("least squares, 200 x 10", 200, 10)
    yield least_squares_case("ridge, 300 x 10,000", 300, 10_000, penalty=1)
