"""The compiled products of a block, against the same formulas on the whole matrix."""

import numpy as np
import pytest
from scipy import sparse

from clearlearn.linear.design.blocks import Block, Layout
from clearlearn.optimize.losses import negative_log_likelihood

ORDERS = {
    "by row": lambda X: X,
    "by column": np.asfortranarray,
    "part of columns": lambda X: np.asfortranarray(np.vstack([X, X]))[: len(X)],
}


def block_of(shape, order, n_indicators, intercept, n_classes):
    random, (n_rows, width) = np.random.default_rng(0), shape
    numbers, shift, scale = (
        random.normal(size=shape),
        random.random(width),
        1 + random.random(width),
    )
    indicators = sparse.random_array((n_rows, n_indicators), density=0.5, format="csr", rng=0)
    shift *= intercept
    Z = np.hstack([np.ones((n_rows, intercept)), (numbers - shift) / scale, indicators.toarray()])
    y = random.integers(n_classes, size=n_rows) if n_classes else random.normal(size=n_rows)
    rows = ORDERS[order](numbers), indicators if n_indicators else None
    return Block(Layout(intercept, shift, scale, Z.shape[1]), *rows, y, random.random(n_rows)), Z


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(1, 3), (9, 0), (601, 1), (2103, 14), (2103, 101)])
@pytest.mark.parametrize(("n_indicators", "intercept"), [(0, 1), (3, 0)])
def test_products_equal_those_of_the_matrix(shape, order, n_indicators, intercept):
    block, Z = block_of(shape, order, n_indicators, intercept, 0)
    gram, _, _, moment, squares = block.normal_equations()
    np.testing.assert_allclose(gram, Z.T * block.weights @ Z, atol=1e-10)
    np.testing.assert_allclose(moment[0], block.weights * block.y @ Z, atol=1e-10)
    assert squares == pytest.approx(block.weights @ block.y**2)
    for n_classes, n_outputs in ((2, 1), (5, 5)):
        block, Z = block_of(shape, order, n_indicators, intercept, n_classes)
        theta = np.random.default_rng(1).normal(size=(n_outputs, Z.shape[1]))
        losses, slopes = negative_log_likelihood(theta @ Z.T, block.y)
        loss, gradient = block.log_loss(theta)
        assert loss == block.log_loss(theta, with_gradient=False)[0]
        assert loss == pytest.approx(block.weights @ losses, rel=1e-13)
        np.testing.assert_allclose(gradient, slopes * block.weights @ Z, atol=1e-10)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("score", [-1e6, -40, -0.3, 0, 1e-9, 0.35, 40, 250])
def test_the_log_loss_keeps_its_digits_near_certainty(score, n_outputs):
    y, theta = (
        np.array([1]),
        np.array([[score]] if n_outputs == 1 else [[0], [score], [-1.0]], float),
    )
    block = Block(Layout(1, np.empty(0), np.empty(0), 1), np.empty((1, 0)), None, y, np.ones(1))
    for ours, exact in zip(block.log_loss(theta), negative_log_likelihood(theta, y), strict=True):
        np.testing.assert_allclose(ours, exact, rtol=1e-13, atol=1e-125)
