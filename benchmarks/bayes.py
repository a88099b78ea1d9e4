"""Naive Bayes. Quality is the accuracy on held-out rows."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks.timing import Case, Entrant
from benchmarks.trees import N_TEST, categories, classes, fitting
from clearlearn import NaiveBayes


def word_codes(n_rows, n_words, length=20):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, n_rows + N_TEST)
    codes = random.zipf(1.2, (len(y), length)) + y[:, None] * (
        random.random((len(y), length)) < 0.3
    )
    return codes % n_words, y


def word_counts(codes):
    rows = np.arange(len(codes)).repeat(codes.shape[1])
    return csr_array((np.ones(codes.size), (rows.astype("i4"), codes.ravel().astype("i4"))))


def compared(name, peer, X, y, theirs=None):
    theirs = X if theirs is None else theirs
    peers = {"scikit-learn": fitting(peer, theirs, y)}
    return Case(name, fitting(NaiveBayes(), X, y), peers, "accuracy")


def predicting(model, X, y):
    return Entrant(partial(model.fit(X, y).predict, X), lambda said: np.mean(said == y))


def cases():
    yield compared("naive Bayes, 200 × 10", GaussianNB(), *classes(200, 10))
    X, y = classes(500_000, 30, 3)
    yield compared("naive Bayes, 500k × 30", GaussianNB(), X, y)
    peers = {"scikit-learn": predicting(GaussianNB(), X, y)}
    yield Case("naive Bayes, predict the same", predicting(NaiveBayes(), X, y), peers, "accuracy")
    frame, codes, y = categories(200_000)
    yield compared("naive Bayes, 200k × 20 categories", CategoricalNB(), frame, y, codes)
    codes, y = word_codes(200_000, 50_000)
    yield compared("naive Bayes, 200k × 50k counts", MultinomialNB(), word_counts(codes), y)
    texts = [" ".join(f"w{code}" for code in row) for row in codes[-70_000:].tolist()]
    peer = make_pipeline(CountVectorizer(), MultinomialNB())
    yield compared("naive Bayes, 50k texts", peer, pd.DataFrame({"t": texts}), y[-70_000:], texts)
