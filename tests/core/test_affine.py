import numpy as np
import pytest
from scipy.sparse import csr_array

from clearlearn import SVC, InputError, LogisticRegression, NaiveBayes, Perceptron
from clearlearn.core import gate
from clearlearn.core.affine import Affine
from clearlearn.core.arrays import first_best
from clearlearn.core.blocks import using_threads


def drawn(n_rows, n_outputs, offset):
    random = np.random.default_rng(0)
    shift = np.array([offset, 0, 1, 0])
    X = shift + random.normal(size=(n_rows, 4)) * (random.random((n_rows, 4)) < 0.5)
    weights, if_missing = random.normal(size=(2, n_outputs, 4))
    bias = random.normal(size=n_outputs)
    return X, Affine(gate.learn(X).schema, weights, bias, shift, np.ones(4), if_missing)


def by_definition(affine, X):
    parts = (X - affine.shift) * affine.weights[:, None]
    parts = np.where(np.isnan(X), affine.if_missing[:, None], parts)
    return parts.sum(axis=2) + affine.bias[:, None]


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, csr_array])
@pytest.mark.parametrize(("n_rows", "n_outputs"), [(7, 1), (7, 3), (150_001, 1), (60_001, 3)])
@pytest.mark.parametrize("offset", [0, 1e12])
def test_scores_are_the_sum_of_the_parts(form, n_rows, n_outputs, offset):
    X, affine = drawn(n_rows, n_outputs, offset)
    X[::5, 1] = 0 if form is csr_array else np.nan
    rows = form(X)
    expected = by_definition(affine, X if form is csr_array else rows)
    scores = affine.scores(rows)
    assert (np.abs(scores - expected) <= 1e-13 * (1 + np.abs(expected))).all()
    best = scores[0] > 0 if n_outputs == 1 else scores.argmax(axis=0)
    np.testing.assert_array_equal(affine.winners(rows), best)
    with using_threads(1):
        np.testing.assert_array_equal(affine.scores(rows), scores)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_infinity_is_named_in_any_block_and_whatever_its_weight(form):
    X, affine = drawn(150_001, 1, 0)
    affine.weights[:, 2], X[149_000, 2] = 0, np.inf
    with pytest.raises(InputError, match=r"'x2' holds infinity at row index 149000|Column 2 of"):
        affine.winners(form(X))


@pytest.mark.parametrize("count", [1, 3, 256, 300])
def test_the_first_of_equal_scores_is_best(count):
    scores = np.random.default_rng(0).integers(count, size=(count, 50)) * 1.0
    np.testing.assert_array_equal(first_best(scores), scores.argmax(axis=0))


@pytest.mark.parametrize(
    "model", [LogisticRegression(), NaiveBayes(), Perceptron(), SVC(kernel="linear")], ids=repr
)
def test_too_many_sparse_rows_are_not_explained(model):
    X = csr_array(np.random.default_rng(0).poisson(0.01, (40, 2000)))
    with pytest.raises(InputError, match=r"Explain at most [\d,]+ at a time"):
        model.fit(X, np.arange(40) % 2).explain(csr_array((1_000_000, 2000)))


def test_a_polars_frame_may_hold_128_bit_integers():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"a": pl.Series([1, 2**70, None], dtype=pl.Int128)})
    np.testing.assert_array_equal(gate.learn(frame).matrix[:, 0], [1, 2.0**70, np.nan])
