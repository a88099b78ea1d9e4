"""Solving (S + penalty) x = b for a few matrices S at once, at penalty after penalty.

The space of b, Sb, S²b, ... does not depend on the penalty, and S is tridiagonal in its orthonormal
basis (Lanczos, 1950). So for large matrices one basis serves every penalty. Where it would have to
be long, a Cholesky factor for each penalty is cheaper.
"""

import numpy as np
from scipy.linalg import blas, lapack

from clearlearn.core.arrays import Floats
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.cholesky import Factor

_LARGE = 256  # unknowns
_UNKNOWNS_PER_STEP, _STEPS_AT_ONCE = 5, 8
_TOLERANCE = 1e-6


class ShiftedSystems:
    """``matrices`` are positive semi-definite, and ``targets`` holds the b of each."""

    def __init__(self, matrices: Floats, targets: Floats) -> None:
        self.matrices, self.targets = matrices, targets
        self.diagonals = np.einsum("kii->ki", matrices)  # a view
        self.lanczos = _Lanczos(matrices, targets) if targets.shape[1] >= _LARGE else None

    def solve(self, penalty: float) -> Floats:
        while self.lanczos:
            x = self.lanczos.solve(penalty)
            residuals = _times(self.matrices, x) + penalty * x - self.targets
            # No eigenvalue is below the penalty, so this bounds the relative error (energy norm).
            allowed = _TOLERANCE**2 * penalty * np.vecdot(x, self.targets)
            if (np.vecdot(residuals, residuals) <= allowed).all():
                return x
            if not self.lanczos.grow():
                break
        return self._by_cholesky(penalty)

    def _by_cholesky(self, penalty: float) -> Floats:
        """A ``Factor`` copes with a singular matrix, but is slow to set up for a small one."""
        solutions, unshifted = self.targets.copy(), self.diagonals.copy()
        self.diagonals += penalty
        for matrix, x in zip(self.matrices.mT, solutions, strict=True):
            if lapack.dposv(matrix, x, lower=True, overwrite_b=True)[2]:
                x[:] = Factor(Gram.whole(matrix), np.zeros(len(x))).solve(x[None])
        self.diagonals[:] = unshifted
        return solutions


class _Lanczos:
    """Each system's basis so far, and the two diagonals of its matrix in that basis."""

    def __init__(self, matrices: Floats, targets: Floats) -> None:
        count, size = targets.shape
        self.matrices, self.room, self.steps = matrices, size // _UNKNOWNS_PER_STEP, 0
        self.basis = np.empty((count, self.room + 1, size))
        self.diagonal, self.beside = np.empty((2, count, self.room))
        self.start = self._keep(0, targets)
        self.grow()

    def grow(self) -> bool:
        """Whether there was room for more steps."""
        steps = range(self.steps, min(self.steps + _STEPS_AT_ONCE, self.room))
        for k in steps:
            earlier = self.basis[:, : k + 1]
            new = _times(self.matrices, earlier[:, k])[:, None]
            overlaps = new @ earlier.mT  # all but the last two are only rounding
            new -= overlaps @ earlier
            self.diagonal[:, k] = overlaps[:, 0, k]
            self.beside[:, k] = self._keep(k + 1, new[:, 0])
        self.steps = steps.stop
        return bool(steps)

    def solve(self, penalty: float) -> Floats:
        """The best x within each basis. End to end, the small systems are one tridiagonal one."""
        diagonal, beside = self.diagonal[:, : self.steps], self.beside[:, : self.steps].copy()
        b = np.zeros(diagonal.shape)
        b[:, 0], beside[:, -1] = self.start, 0
        shares = lapack.dptsv(diagonal.ravel() + penalty, beside.ravel()[:-1], b.ravel())[2]
        return (shares.reshape(len(b), 1, -1) @ self.basis[:, : self.steps])[:, 0]

    def _keep(self, k: int, vectors: Floats) -> Floats:
        lengths = np.sqrt(np.vecdot(vectors, vectors))
        np.divide(vectors, lengths[:, None] + 1e-300, out=self.basis[:, k])
        return lengths


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Only half of each symmetric matrix is read."""
    pairs = zip(matrices.mT, vectors, strict=True)
    return np.array([blas.dsymv(1.0, matrix, vector, lower=True) for matrix, vector in pairs])
