"""FastICA. Quality is the mean correlation of each true source with its best match."""

from functools import partial

import numpy as np
from sklearn import decomposition

import clearlearn
from benchmarks.timing import Case, Entrant, optional


def case(shape, sources, mixing=None, frame=None):
    n_rows, k = sources.shape
    mixing = np.random.default_rng(1).normal(size=(k, k)) if mixing is None else mixing
    X = sources @ mixing

    def recovered(found):
        return np.abs(np.corrcoef(sources.T, found.T)[:k, k:]).max(axis=1).mean()

    def fitting(kind):
        fit = partial(kind(k, random_state=0).fit, frame(X) if frame else X)
        return Entrant(fit, lambda model: recovered((X - model.mean_) @ model.components_.T))

    picard = optional("picard", "picard")
    peers = {
        "scikit-learn": fitting(decomposition.FastICA),
        "Picard": picard
        and Entrant(
            partial(picard, X.T, n_components=k, random_state=0), lambda out: recovered(out[2].T)
        ),
    }
    name = f"FastICA, {n_rows:,} x {X.shape[1]}{shape}"
    return Case(name, fitting(clearlearn.FastICA), peers, "correlation")


def cases():
    random = np.random.default_rng(0)
    peaked = random.laplace(size=(200_000, 16))
    yield case("", peaked)
    yield case(", pandas", peaked, frame=optional("pandas", "DataFrame"))
    yield case(", half uniform", np.c_[peaked[:, :8], random.uniform(size=(200_000, 8))])
    yield case(", skewed", random.exponential(size=(200_000, 16)))
    yield case(", badly scaled", peaked, random.normal(size=(16, 16)) * np.logspace(-3, 3, 16))
    yield case(", narrow", random.laplace(size=(1_000_000, 2)))
    yield case(", wide", random.laplace(size=(50_000, 64)))
    yield case(", 10 sources", peaked[:20_000, :10], random.normal(size=(10, 200)))
    yield case("", peaked[:10_000, :8])
    yield case("", peaked[:200, :4])
