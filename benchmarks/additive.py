"""Additive models beside InterpretML's EBM with 2 bags. Quality is the score on test rows."""

from functools import partial

from sklearn.datasets import make_friedman1

import clearlearn
from benchmarks import accuracy
from benchmarks.timing import Case, Entrant, optional


def case(name, classify, X, y, *test):
    def fitting(model):
        return Entrant(
            partial(model.fit, X, y),
            lambda fitted: accuracy.measures(fitted, *test, classify)["score"],
        )

    kind = accuracy.kind_of(classify)
    ebm = optional("interpret.glassbox", f"ExplainableBoosting{kind}")
    return Case(
        f"additive, {name}, {len(X):,} x {X.shape[1]}",
        fitting(getattr(clearlearn, f"Additive{kind}")()),
        {"EBM": ebm and fitting(ebm(outer_bags=2, n_jobs=-1))},
        "AUC" if classify else "R²",
    )


def cases():
    test = make_friedman1(5000, noise=1, random_state=1)
    for n_rows in (200, 50_000):
        yield case("Friedman", False, *make_friedman1(n_rows, noise=1, random_state=0), *test)
    if accuracy.DATA.is_dir():
        yield case("adult", True, *accuracy.adult(), *accuracy.adult("test"))
        for name in ("titanic", "california"):
            classify, *source = accuracy.TABLES["develop"][name]
            yield case(name, classify, *next(accuracy.splits_of(classify, *source)))
