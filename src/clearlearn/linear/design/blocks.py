"""A block of rows of the design matrix Z, and the products with it that every solver needs.

Z holds the intercept, the standardised numbers and the indicators, in that order; θ is outputs ×
terms. Z itself is never formed: the numbers stay where they are, often in the user's own
array, the indicators are sparse, and standardising is applied to the small side of each product.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from clearlearn.core.arrays import Floats, flat
from clearlearn.linear.design.gram import Cells, Gram, dense_products, with_sparse
from clearlearn.linear.design.log_loss import many_class_loss, two_class_pass


class Layout(NamedTuple):
    """What all blocks of a design share. Z's numbers are (numbers − shift) / scale."""

    intercept: int  # 1 or 0
    shift: Floats
    scale: Floats
    n_core: int  # see ``Gram``


@dataclass(frozen=True, eq=False)
class Block:
    layout: Layout
    numbers: Floats  # rows × numbers
    sparse: Any  # rows × indicators, in CSR form; None if there are none
    y: np.ndarray
    weights: Floats

    def scores(self, theta: Floats) -> Floats:
        """θZᵀ: outputs × rows."""
        slopes, scores = self._split(theta)
        scores += _product(slopes, self.numbers.T)
        return scores

    def gradient(self, slopes: Floats) -> Floats:
        """The weighted sum of each row's terms times its slopes: outputs × terms."""
        slopes = slopes * self.weights
        return self._joined(slopes, _product(slopes, self.numbers))

    def squared_error(self, theta: Floats) -> tuple[float, Floats]:
        """The weighted sum of half the squared errors, and its gradient."""
        errors = self.scores(theta) - self.y
        return float(np.vdot(errors * self.weights, errors)) / 2, self.gradient(errors)

    def log_loss(self, theta: Floats) -> tuple[float, Floats]:
        """The weighted sum of the log losses, and its gradient."""
        if len(theta) > 1:
            slopes = self.scores(theta)
            loss = many_class_loss(slopes, self.y, self.weights, np.empty((2, len(self.y))))
            return loss, self._joined(slopes, _product(slopes, self.numbers))
        own, slopes = self._split(theta)
        sums = np.zeros(own.shape)
        loss = two_class_pass(*self._cells, own[0], slopes[0], self.y, self.weights, sums[0])
        return loss, self._joined(slopes, sums)

    def gram(self, curvature: Floats | None = None) -> Gram:
        """ZᵀHZ, where H is each row's weight times its curvature."""
        h = self.weights if curvature is None else self.weights * curvature
        return self._gram(self._dense_products(h, h), h)

    def normal_equations(self) -> tuple[Any, ...]:
        """The parts of ZᵀWZ, then ZᵀWy and yᵀWy."""
        products = self._dense_products(self.y, self.weights)
        moment = products[-1, 1 - self.layout.intercept : -1]
        if self.sparse is not None:
            moment = np.append(moment, (self.weights * self.y) @ self.sparse)
        return *self._gram(products, self.weights), moment[None], products[-1, -1]

    def leverages(self, root: Floats) -> Floats:
        """zᵀAz for each row, where A = rootᵀ root."""
        whitened = self.scores(root)
        return np.einsum("ri,ri->i", whitened, whitened)

    def matrix(self, with_sparse: bool = True) -> Floats:
        """Z itself, dense."""
        first, shift, scale, _ = self.layout
        parts = [np.ones((len(self.y), first)), (self.numbers - shift) / scale]
        if with_sparse and self.sparse is not None:
            parts.append(self.sparse.toarray())
        return np.ascontiguousarray(np.hstack(parts))

    def reweighted(self, factors: Floats) -> "Block":
        """The same rows, sharing their memory, with each weight multiplied."""
        return replace(self, weights=self.weights * factors)

    def _split(self, theta: Floats) -> tuple[Floats, Floats]:
        """The slopes of the numbers as they are stored, and the scores from all other terms."""
        first, shift, scale, _ = self.layout
        slopes = np.divide(theta[:, first : first + len(scale)], scale, order="C")
        scores = np.empty((len(theta), len(self.y)))
        scores.T[:] = theta[:, 0] - np.dot(slopes, shift) if first else 0
        if self.sparse is not None:
            scores += (self.sparse @ theta[:, first + len(scale) :].T).T
        return slopes, scores

    def _joined(self, slopes: Floats, sums: Floats) -> Floats:
        """The gradient, from weighted slopes and their product with the numbers as stored."""
        first, shift, scale, _ = self.layout
        total = np.add.reduce(slopes, axis=1, keepdims=True)
        parts = [total[:, :first], (sums - total * shift) / scale]
        if self.sparse is not None:
            parts.append((self._transposed @ slopes.T).T)
        return np.concatenate(parts, axis=1)

    def _dense_products(self, y: Floats, h: Floats) -> Floats:
        return dense_products(self._cells, self.layout.shift, self.layout.scale, y, h)

    def _gram(self, products: Floats, h: Floats) -> Gram:
        first, shift, scale, n_core = self.layout
        skip = 1 - first
        if self.sparse is None:
            return Gram.whole(products[skip:-1, skip:-1])
        numbers = np.divide(self.numbers - shift, scale, order="C")
        gram = with_sparse(products[:-1, :-1], numbers, self.sparse, h, n_core + skip)
        return Gram(gram.core[skip:, skip:], gram.cross[:, skip:], gram.diagonal)

    @cached_property
    def _transposed(self) -> Any:
        return self.sparse.T

    @cached_property
    def _cells(self) -> Cells:
        """Some rows of a column-major array are not contiguous, but lie within one span of it."""
        if self.numbers.flags.forc:
            return flat(self.numbers)
        (n_rows, width), step = self.numbers.shape, self.numbers.strides[1] // 8
        span = (width - 1) * step + n_rows
        return as_strided(self.numbers, (span,), (8,), writeable=False), 1, step


def _product(a: Floats, b: Floats) -> Floats:
    """``a @ b`` holds the GIL when its result is small; ``np.dot`` copies a strided operand."""
    return np.dot(a, b) if b.flags.forc else a @ b
