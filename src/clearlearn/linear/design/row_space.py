"""A penalised fit with more terms than rows, in one parameter per row.

The penalised solution is a combination of the rows. So if LLᵀ holds the rows' inner products,
L can stand in for the terms: the scores and the penalty are the same. Indicators that outnumber
the numbers stay out of it, and sparse.
"""

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Layout
from clearlearn.linear.design.dense import Design
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms

_MOST_UNEVEN = 1e6  # all the terms' squares, over those of the terms too small to lead a direction


def replaced_terms(terms: Terms) -> int:
    """How many terms L would stand in for."""
    return len(terms) if len(terms) <= 2 * len(terms.numbers) else len(terms.numbers)


class RowSpaceDesign(Design):
    spells_out = False

    def __init__(self, training: Training, terms: Terms, options: Options) -> None:
        super().__init__(training, terms, options)
        self.in_place, width, n_rows = False, replaced_terms(terms), self.n_rows
        self._unit = self.ridge[self.intercept :][:width] ** -0.5  # in which the penalty is even
        self._wide = super()._numbers(slice(None))
        self._wide *= self._unit[: len(self.scale)] / self.scale
        if width > len(self.scale):
            self._wide = np.hstack([self._wide, self._spelt_out(slice(None)).T])
            self.groups, self.per_row, self.n_core = [], 0, self.n_params
        self._by_qr = self._is_uneven()
        if self._by_qr:
            self._factor, self._wide = _factor_and_basis(self._wide)
            squares = np.mean(self._factor**2, axis=0)
        else:
            self._factor = _root_of_products(self._wide)
            squares = np.full(n_rows, np.mean(self._factor**2))

        head, _, tail = np.split(self.mean_squares, [self.intercept, self.intercept + width])
        self.mean_squares = np.concatenate([head, squares, tail])
        self.n_dense = self.intercept + n_rows
        self.n_core, self.n_params = self.n_core - width + n_rows, self.n_params - width + n_rows
        self.ridge = np.append(np.zeros(self.intercept), np.ones(self.n_params - self.intercept))
        self.layout = Layout(self.intercept, np.zeros(n_rows), np.ones(n_rows), self.n_core)
        self.offsets = np.zeros(n_rows)

    def in_user_units(self, theta: Floats, differences: bool = False) -> Floats:
        head, rows, tail = np.split(theta, [self.intercept, self.n_dense], axis=1)
        if not self._by_qr:
            rows = solve_triangular(self._factor, rows.T, "T", lower=True, check_finite=False).T
        return super().in_user_units(
            np.hstack([head, rows @ self._wide * self._unit, tail]), differences
        )

    def _is_uneven(self) -> bool:
        """Whether a few large terms would round the others out of the rows' inner products."""
        spreads = self._unit.copy()
        spreads[: len(self.scale)] *= self.spread / self.scale
        varying = np.sort(spreads[spreads > 0])
        least = varying[: max(1, len(varying) - self.n_rows + 1)]
        return bool(self._unit @ self._unit > _MOST_UNEVEN * (least @ least) > 0)

    def _numbers(self, rows: slice | Indices) -> Floats:
        return self._factor[rows]


def _root_of_products(rows: Floats) -> Floats:
    width = rows.shape[1]
    parts = row_blocks(width, max(2048, width // 4))
    (products,) = summed(lambda some: (rows[:, some] @ rows[:, some].T,), parts)
    products.flat[:: len(rows) + 1] += 1e-14 * products.trace() + 1e-100
    return cholesky(products, lower=True, overwrite_a=True, check_finite=False)


def _factor_and_basis(rows: Floats) -> tuple[Floats, Floats]:
    """L and an orthonormal B, with rows = LB. Pivoted QR, largest first, keeps the small terms."""
    order = np.argsort(-np.abs(rows).max(axis=0), kind="stable")
    q, r, pivots = qr(rows.T[order], mode="economic", pivoting=True, check_finite=False)
    return r.T[pivots.argsort()], q[order.argsort()].T
