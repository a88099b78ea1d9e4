"""Solving (ZᵀHZ + penalty) x = b."""

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats
from clearlearn.linear.design.blocks import Gram


class Factor:
    """A Cholesky factor of the core, after the wide terms are eliminated (a Schur complement).

    A singular matrix gets the least addition to its diagonal that lets it factor. ``condition`` is
    then huge, and the result serves only as a preconditioner.
    """

    def __init__(self, gram: Gram, penalty: Floats) -> None:
        n_core = len(gram.core)
        matrix = gram.core.copy()
        matrix.flat[:: n_core + 1] += penalty[:n_core]
        self._unit = _positive(matrix.diagonal()) ** -0.5
        self._cross, self._diagonal = gram.cross, _positive(gram.diagonal + penalty[n_core:])
        if len(self._cross):
            rooted = self._cross / np.sqrt(self._diagonal)[:, None]
            matrix -= rooted.T @ rooted
        matrix *= self._unit
        matrix *= self._unit[:, None]
        self._factor: Floats
        self._factor, failed = lapack.dpotrf(matrix.T, lower=True) if n_core else (matrix, 0)
        self._norm, addition = np.abs(matrix).sum(axis=0).max(initial=1), 1e-14
        while failed or self._factor.diagonal().min(initial=1) < 3e-8:
            if not addition < np.inf:
                raise FloatingPointError("The Hessian is not finite.")
            self._factor, failed = lapack.dpotrf(matrix + addition * np.eye(n_core), lower=True)
            addition *= 100

    @property
    def condition(self) -> float:
        """An estimate for the core, with its diagonal scaled to 1."""
        if not len(self._factor):
            return 1.0
        return 1 / max(lapack.dpocon(self._factor, self._norm, uplo="L")[0], 1e-300)

    def root(self) -> Floats:
        """R such that RᵀR is the core's inverse."""
        return (
            lapack.dtrtri(self._factor, lower=True)[0] if len(self._factor) else self._factor
        ) * self._unit

    def solve(self, b: Floats) -> Floats:
        """Each row of ``b`` is one right-hand side."""
        n_core = len(self._factor)
        if not len(self._cross):
            return self._solve_core(b)
        wide = b[:, n_core:] / self._diagonal
        core = self._solve_core(b[:, :n_core] - wide @ self._cross)
        return np.hstack([core, wide - core @ self._cross.T / self._diagonal])

    def _solve_core(self, b: Floats) -> Floats:
        if not b.size:
            return b.copy()
        return lapack.dpotrs(self._factor, (b * self._unit).T, lower=True)[0].T * self._unit


def _positive(diagonal: Floats) -> Floats:
    """A term that no row uses has no curvature and no gradient. Any divisor will do."""
    return np.where(diagonal > 1e-200, diagonal, 1.0)
