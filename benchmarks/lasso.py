"""L1 paths and sparse input. Quality is the objective, summed over a path (lower is better).

Peers run at their default tolerance, so they reach an equal objective or a slightly worse one.
"""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model as sk
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss

import clearlearn
from benchmarks.timing import Case, Entrant, optional


def few_real_terms(n_rows, n_columns, correlation):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    for j in range(1, n_columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    slopes = np.zeros(n_columns)
    slopes[random.permutation(n_columns)[:20]] = random.normal(size=20)
    return X - X.mean(axis=0), X @ slopes + 2 * random.logistic(size=n_rows)


def words(n_rows, n_columns, per_row=60):
    """Zipf-distributed word counts, as tf-idf."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(10, n_columns + 10)
    columns = random.choice(n_columns, n_rows * per_row, p=chances / chances.sum()).astype(np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), per_row)
    X = TfidfTransformer().fit_transform(
        sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_rows, n_columns))
    )
    slopes = 15 * random.normal(size=n_columns) * (random.random(n_columns) < 0.05)
    return X, X @ slopes - np.mean(X @ slopes) + random.logistic(size=n_rows) > 0


def objective(X, y, penalties, l1_ratio):
    def of(fit):
        slopes, intercepts = np.reshape(fit[0], (len(penalties), -1)), np.ravel(fit[1])
        scores = (X @ slopes.T + intercepts).T
        losses = (
            np.logaddexp(0, np.where(y, -scores, scores))
            if y.dtype == bool
            else (scores - y) ** 2 / 2
        )
        prices = l1_ratio * np.abs(slopes) + (1 - l1_ratio) * slopes**2 / 2
        return losses.sum() + penalties @ prices.sum(axis=1)

    return of


def with_glum(X, y, penalties, l1_ratio):
    kind = optional("glum", "GeneralizedLinearRegressor")
    family, alphas = "binomial" if y.dtype == bool else "normal", penalties / len(y)

    def run():
        model = kind(family=family, l1_ratio=l1_ratio, alpha=list(alphas), alpha_search=True).fit(
            X, 1.0 * y
        )
        return model.coef_path_, model.intercept_path_

    return kind and Entrant(run, objective(X, y, penalties, l1_ratio))


def path_case(name, X, y, length):
    classify = y.dtype == bool
    ours = (clearlearn.LogisticRegression if classify else clearlearn.LinearRegression)(
        l1_ratio=1, standardize=False
    )
    strongest = np.abs(X.T @ (y - y.mean())).max()
    penalties = strongest * np.geomspace(1, 1e-3 if len(y) > X.shape[1] else 1e-2, length)

    def our_path():
        path = ours.coefficient_path(X, y, penalties)
        return path.coefficients, path.intercepts

    def their_path():
        if not classify:
            return sk.lasso_path(X, y - y.mean(), alphas=penalties / len(y))[1].T, np.full(
                length, y.mean()
            )
        fits = [liblinear(penalty, X, y) for penalty in penalties]
        return [np.array(part) for part in zip(*fits, strict=True)]

    quality = objective(X, y, penalties, 1)
    peers = {"scikit-learn": Entrant(their_path, quality)}
    if X.shape[1] <= 5000:
        peers["glum"] = with_glum(X, y, penalties, 1)
    return Case(name, Entrant(our_path, quality), peers, "objective")


def parameters(model, X, y):
    model.fit(X, y)
    return model.coef_, model.intercept_


def liblinear(penalty, X, y, l1_ratio=1):
    """A large intercept_scaling keeps the penalty off the intercept."""
    model = sk.LogisticRegression(
        C=1 / penalty, l1_ratio=l1_ratio, solver="liblinear", intercept_scaling=10
    )
    return parameters(model, X, y)


def sparse_case(name, X, y, penalty, l1_ratio):
    """glum is left out past 5,000 columns: it forms the dense Hessian."""
    quality = objective(X, y, np.array([penalty]), l1_ratio)
    ours = clearlearn.LogisticRegression(penalty, l1_ratio=l1_ratio, standardize=False)
    peers = {"liblinear": Entrant(partial(liblinear, penalty, X, y, l1_ratio), quality)}
    for solver in () if l1_ratio else ("lbfgs", "newton-cg"):
        model = sk.LogisticRegression(C=1 / penalty, solver=solver, tol=1e-7, max_iter=1000)
        peers[solver] = Entrant(partial(parameters, model, X, y), quality)
    if X.shape[1] <= 5000:
        peers["glum"] = with_glum(X, y, np.array([penalty]), l1_ratio)
    return Case(name, Entrant(partial(parameters, ours, X, y), quality), peers, "objective")


def multinomial_case(n_rows, n_columns, n_classes):
    X, random = words(n_rows, n_columns)[0], np.random.default_rng(0)
    shape = (n_columns, n_classes)
    slopes = 15 * random.normal(size=shape) * (random.random(shape) < 0.05)
    y = (X @ slopes + random.gumbel(size=(n_rows, n_classes))).argmax(axis=1)

    def quality(model):
        return log_loss(y, model.predict_proba(X), normalize=False) + np.abs(model.coef_).sum()

    ours = clearlearn.LogisticRegression(1, l1_ratio=1, standardize=False)
    saga = sk.LogisticRegression(l1_ratio=1, solver="saga", max_iter=1000)
    ours, saga = (Entrant(partial(model.fit, X, y), quality) for model in (ours, saga))
    name = f"sparse L1 logistic, {n_classes} classes, {n_rows:,} x {n_columns:,}"
    return Case(name, ours, {"saga": saga}, "objective")


def cases():
    yield multinomial_case(3000, 3000, 8)
    for rows, columns, correlation in (
        (50_000, 200, 0.5),
        (2000, 500, 0.9),
        (500, 5000, 0.5),
        (200, 20, 0.5),
    ):
        X, y = few_real_terms(rows, columns, correlation)
        shape = f"{rows:,} x {columns:,}, correlation {correlation}"
        yield path_case(f"lasso path of 100, {shape}", X, y, 100)
        yield path_case(f"L1 logistic path of 20, {shape}", X, y > 0, 20)
    for rows, columns in ((50_000, 50_000), (100_000, 2000)):
        X, y = words(rows, columns)
        for kind, l1_ratio in (("L2", 0), ("L1", 1)):
            yield sparse_case(
                f"sparse {kind} logistic, {rows:,} x {columns:,}", X, y, 1.0, l1_ratio
            )
