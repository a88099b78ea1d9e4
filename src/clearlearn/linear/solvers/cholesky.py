"""Solving (ZᵀHZ + penalty) x = b."""

import numpy as np
from scipy.linalg import lapack

from clearlearn.core.arrays import Floats
from clearlearn.linear.design.gram import Gram

_LEAST_PIVOT = 1e-15  # of its diagonal entry


class Factor:
    """A Cholesky factor of the core, after the wide terms are eliminated (a Schur complement).

    A singular matrix gets the least addition to its diagonal that lets it factor. ``condition`` is
    then huge, and the result serves only as a preconditioner.
    """

    def __init__(self, gram: Gram, penalty: Floats) -> None:
        n_core = len(gram.core)
        self._matrix, self._cross = gram.core.copy(), gram.cross
        diagonal = self._matrix.ravel()[:: n_core + 1]
        diagonal += penalty[:n_core]
        self._size = _positive(diagonal)
        if len(self._cross):
            self._wide = _positive(gram.diagonal + penalty[n_core:])
            rooted = self._cross / np.sqrt(self._wide)[:, None]
            self._matrix -= rooted.T @ rooted
        addition = 10 * _LEAST_PIVOT
        while not self._factorise():
            if not addition < np.inf:
                raise FloatingPointError("The Hessian is not finite.")
            diagonal += addition * self._size
            addition *= 100

    @property
    def condition(self) -> float:
        """An estimate for the core, with its diagonal scaled to 1."""
        if not len(self._factor):
            return 1.0
        unit = self._size**-0.5
        norm = max(1, (np.abs(self._matrix) @ unit * unit).max())
        return 1 / max(lapack.dpocon(self._factor * unit[:, None], norm, uplo="L")[0], 1e-300)

    def root(self) -> Floats:
        """R such that RᵀR is the core's inverse."""
        return lapack.dtrtri(self._factor, lower=True)[0] if len(self._factor) else self._factor

    def solve(self, b: Floats) -> Floats:
        """Each row of ``b`` is one right-hand side."""
        n_core = len(self._factor)
        if not len(self._cross):
            return self._solve_core(b)
        wide = b[:, n_core:] / self._wide
        core = self._solve_core(b[:, :n_core] - wide @ self._cross)
        return np.hstack([core, wide - core @ self._cross.T / self._wide])

    def _factorise(self) -> bool:
        self._factor, failed = lapack.dpotrf(self._matrix.T, lower=True)
        weak = self._factor.diagonal() ** 2 < _LEAST_PIVOT * self._size
        return not (failed or np.count_nonzero(weak))

    def _solve_core(self, b: Floats) -> Floats:
        return lapack.dpotrs(self._factor, b.T, lower=True)[0].T if b.size else b.copy()


def _positive(diagonal: Floats) -> Floats:
    """A term that no row uses has no curvature and no gradient. Any divisor will do."""
    return np.where(diagonal > 1e-200, diagonal, 1.0)
