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
        first, shift, scale, _ = self.layout
        slopes = theta[:, first : first + len(scale)] / scale
        scores = _product(slopes, self.numbers.T)
        if first:
            scores += (theta[:, 0] - np.dot(slopes, shift))[:, None]
        if self.sparse is not None:
            scores += (self.sparse @ theta[:, first + len(scale) :].T).T
        return scores

    def gradient(self, slopes: Floats) -> Floats:
        """The sum of each row's terms times its slopes, which hold its weight: outputs × terms."""
        first, shift, scale, _ = self.layout
        total = np.add.reduce(slopes, axis=1, keepdims=True)
        parts = [total[:, :first], (_product(slopes, self.numbers) - total * shift) / scale]
        if self.sparse is not None:
            parts.append((self._transposed @ slopes.T).T)
        return np.concatenate(parts, axis=1)

    def squared_error(self, theta: Floats, with_gradient: bool = True) -> tuple[float, Any]:
        """The weighted sum of half the squared errors, and its gradient (or 0)."""
        errors = self.scores(theta) - self.y
        slopes = errors * self.weights
        return float(np.vdot(slopes, errors)) / 2, with_gradient and self.gradient(slopes)

    def log_loss(self, theta: Floats, with_gradient: bool = True) -> tuple[float, Any]:
        """The weighted sum of the log losses, and its gradient (or 0)."""
        if len(theta) > 1:
            slopes = self.scores(theta)
            loss = many_class_loss(slopes, self.y, self.weights, np.empty((2, len(self.y))))
            return loss, with_gradient and self.gradient(slopes)
        first, shift, scale, _ = self.layout
        n_dense, gradient = first + len(scale), np.zeros(theta.shape)
        slopes = np.zeros(len(self.y)) if self.sparse is None else self.sparse @ theta[0, n_dense:]
        loss = two_class_pass(
            *self._cells(), shift, scale, theta[0, :n_dense], self.y, self.weights, slopes,
            gradient[0, : n_dense * with_gradient], np.zeros((2, len(scale))),
        )  # fmt: skip
        if with_gradient and self.sparse is not None:
            gradient[0, n_dense:] = self._transposed @ slopes
        return loss, gradient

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

    def row_products(self, ridge: Floats) -> Floats:
        """Z diag(ridge)⁻¹ Zᵀ, without the intercept."""
        first, shift, scale, _ = self.layout
        units, numbers = ridge[first:] ** -0.5, self.numbers - shift
        numbers *= units[: len(scale)] / scale
        products = numbers @ numbers.T
        if self.sparse is not None:
            sparse = self.sparse.copy()
            sparse.data *= units[len(scale) + sparse.indices]
            products += (sparse @ sparse.T).toarray()
        return products

    def columns(self, with_sparse: bool = True) -> Floats:
        """Zᵀ itself, dense."""
        first, shift, scale, _ = self.layout
        n_dense = first + len(scale)
        n_sparse = self.sparse.shape[1] if with_sparse and self.sparse is not None else 0
        columns = np.empty((n_dense + n_sparse, len(self.y)))
        columns[:first], columns[first:n_dense] = 1, self.numbers.T
        columns[first:n_dense] -= shift[:, None]
        columns[first:n_dense] /= scale[:, None]
        if n_sparse:
            columns[n_dense:] = self.sparse.toarray().T
        return columns

    def reweighted(self, factors: Floats) -> "Block":
        """The same rows, sharing their memory, with each weight multiplied."""
        return replace(self, weights=self.weights * factors)

    def rounded(self) -> "Block":
        """In float32, which halves the time of a product with many classes' coefficients."""
        _, shift, scale, _ = self.layout
        layout = self.layout._replace(shift=np.zeros(len(shift)), scale=np.ones(len(scale)))
        numbers: np.ndarray = ((self.numbers - shift) / scale).astype(np.float32)
        return replace(self, layout=layout, numbers=numbers)

    def _dense_products(self, y: Floats, h: Floats) -> Floats:
        return dense_products(self._cells(), self.layout.shift, self.layout.scale, y, h)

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

    def _cells(self) -> Cells:
        """Some rows of a column-major array are not contiguous, but lie within one span of it."""
        numbers = np.asarray(self.numbers, np.float64)
        if numbers.flags.forc:
            return flat(numbers)
        (n_rows, width), step = numbers.shape, numbers.strides[1] // 8
        return as_strided(numbers, ((width - 1) * step + n_rows,), (8,), writeable=False), 1, step


def _product(a: Floats, b: np.ndarray) -> Floats:
    """``a @ b`` holds the GIL when its result is small; ``np.dot`` copies a strided operand."""
    a = a.astype(b.dtype, copy=False)
    return np.asarray(np.dot(a, b) if b.flags.forc else a @ b, np.float64)
