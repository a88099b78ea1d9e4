"""A penalised fit with more numbers than rows, in one parameter per row.

The penalised solution is a combination of the rows. So if LLᵀ holds the rows' inner products,
L can stand in for the numbers: the scores and the penalty are the same.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.training import Training
from clearlearn.linear.design.blocks import Layout
from clearlearn.linear.design.dense import Design
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms


class RowSpaceDesign(Design):
    spells_out = False

    def __init__(self, training: Training, terms: Terms, options: Options) -> None:
        super().__init__(training, terms, options)
        self._unit = self.ridge[self.intercept : self.n_dense] ** -0.5
        self.in_place = False
        self._wide = super()._numbers(slice(None))
        self._wide *= self._unit / self.scale
        (products,) = summed(
            lambda some: (self._wide[:, some] @ self._wide[:, some].T,),
            row_blocks(len(self._unit), max(2048, len(self._unit) // 4)),
        )
        products.flat[:: self.n_rows + 1] += 1e-14 * products.trace() + 1e-100
        self._factor = cholesky(products, lower=True, overwrite_a=True, check_finite=False)
        fewer = len(self._unit) - self.n_rows
        self.n_dense, self.n_core, self.n_params = (
            count - fewer for count in (self.n_dense, self.n_core, self.n_params)
        )
        self.ridge = np.append(np.zeros(self.intercept), np.ones(self.n_params - self.intercept))
        self.layout = Layout(
            self.intercept, np.zeros(self.n_rows), np.ones(self.n_rows), self.n_core
        )
        self.offsets = np.zeros(self.n_rows)
        self.mean_squares[self.intercept : self.n_dense] = np.mean(self._factor**2)

    def in_user_units(self, theta: Floats, differences: bool = False) -> Floats:
        head, rows, tail = np.split(theta, [self.intercept, self.n_dense], axis=1)
        per_row = solve_triangular(self._factor, rows.T, lower=True, trans="T", check_finite=False)
        return super().in_user_units(
            np.hstack([head, per_row.T @ self._wide * self._unit, tail]), differences
        )

    def _numbers(self, rows: slice | Indices) -> Floats:
        return self._factor[rows]
