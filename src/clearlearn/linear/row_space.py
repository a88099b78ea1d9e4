"""A penalised fit with more numbers than rows, in one parameter per row.

The penalised solution is a combination of the rows. So if LLᵀ is the rows' matrix of inner products,
L can stand in for the numbers: the scores and the penalty are the same.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.training import Training
from clearlearn.linear.design import Design
from clearlearn.linear.terms import Terms


class RowSpaceDesign(Design):
    def __init__(
        self, training: Training, terms: Terms, intercept: bool, standardize: bool
    ) -> None:
        super().__init__(training, terms, intercept, standardize)
        numbers = slice(self.intercept, self.n_dense)
        self._unit = self.ridge[numbers] ** -0.5
        self._numbers = super()._dense(np.arange(len(training)))[numbers]
        self._numbers *= self._unit[:, None]
        (products,) = summed(
            lambda some: (self._numbers[some].T @ self._numbers[some],),
            row_blocks(len(self._numbers), max(2048, len(self._numbers) // 4)),
        )
        products.flat[:: len(products) + 1] += 1e-14 * products.trace() + 1e-300
        self._factor = cholesky(products, lower=True, overwrite_a=True, check_finite=False)
        fewer = len(self._numbers) - len(training)
        self.n_dense, self.n_core, self.n_params = (
            count - fewer for count in (self.n_dense, self.n_core, self.n_params)
        )
        self.ridge = np.append(np.zeros(self.intercept), np.ones(self.n_params - self.intercept))

    def in_user_units(self, theta: Floats) -> tuple[Floats, Floats]:
        head, rows, tail = np.split(theta, [self.intercept, self.n_dense], axis=1)
        per_row = solve_triangular(self._factor, rows.T, lower=True, trans="T", check_finite=False)
        return super().in_user_units(
            np.hstack([head, (self._numbers @ per_row).T * self._unit, tail])
        )

    def _dense(self, ids: Indices) -> Floats:
        return np.vstack([np.ones((self.intercept, len(ids))), self._factor[ids].T.copy()])
