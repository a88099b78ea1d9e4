"""Leave-one-out predictions of least squares and ridge, without refitting.

Removing row i changes the normal equations by one outer product, so its held-out residual is
eᵢ / (1 − hᵢ), where hᵢ is its leverage. Under a standardised penalty it also shifts each column's
variance a little, and so the penalty. A short iteration allows for that, to rounding error.
"""

import math

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.normal_equations import solve_directly
from clearlearn.optimize.history import Minimum

_LEAST_FREEDOM = 1e-6  # 1 − leverage
_MOST_ROUNDS, _TRIFLE = 40, 1e-10  # of a typical residual
_HALVES_AROUND = 8  # half powers of 10 on each side of a penalty, scored in the same pass
_CELLS_PER_BLOCK = 2**15


def has_closed_form(design: Design, penalty: float, standardize: bool) -> bool:
    """A penalised fit is changed by the mean that fills a gap, or by scaling without centring."""
    restated = design.has_gaps or (
        standardize and (not design.intercept or design.training.data.is_sparse)
    )
    return design.n_core == design.n_params <= 4096 and not (penalty and restated)


def held_out_predictions(design: Design, penalty: float) -> Floats:
    """NaN for a row that needs a real refit: one that alone fixes a level or a direction."""
    found, root = solve_directly(design, penalty)
    rescaling = (
        _Rescaling(design, penalty, found, root.matrix) if penalty and design.scaled.any() else None
    )

    def predict(rows: slice) -> Floats:
        block = design.block(rows)
        z = block.columns()
        whitened = root.matrix @ z
        free = 1 - block.weights * _dots(whitened, whitened)
        free[free < _LEAST_FREEDOM] = np.nan
        residual = (block.y - found.theta[0] @ z) / free
        if penalty and design.groups:
            alone = design.mean_squares * design.n_rows < 1.5
            residual[z[design.n_dense :][alone[design.n_dense :]].any(axis=0)] = np.nan
        if rescaling:
            residual += rescaling.gain(z, root.matrix.T @ whitened, residual, free)
        return design.training.y[rows] - residual

    size = max(128, _CELLS_PER_BLOCK // max(1, design.n_params))
    return np.concatenate(parallel_map(predict, row_blocks(design.n_rows, size)))


class _Rescaling:
    """Without a row, the variances and so the penalty change by a little ``extra``.

    That moves θ, and ``extra`` acts on the move in turn, and so on: a series that soon dies out.
    """

    def __init__(self, design: Design, penalty: float, found: Minimum, root: Floats) -> None:
        self.theta, self.inverse, self.n = found.theta.T, root.T @ root, design.n_rows
        self.penalty = np.zeros((design.n_params, 1))
        self.penalty[design.intercept : design.n_dense, 0] = penalty * (
            design.scaled & (design.spread > 0)
        )
        self.trifle = _TRIFLE**2 * found.cost / self.n
        self.stretch = np.vdot(self.inverse, self.inverse)  # bounds its squared norm

    def gain(self, z: Floats, pull: Floats, residual: Floats, free: Floats) -> Floats:
        """What each held-out residual gains. ``z``, which is used up, has a column for each row."""
        n, gain, going = self.n, np.zeros(len(free)), np.arange(len(free))
        extra = np.square(z, out=z)
        extra -= (n - 1) / n
        extra *= self.penalty * n / (n - 1) ** 2
        move = pull * residual
        move -= self.theta
        # The next term, squared, is at most this times the force's squared length.
        reach = _dots(pull, pull) * _dots(extra, extra) * self.stretch / free**4
        with np.errstate(all="ignore"):
            for _ in range(_MOST_ROUNDS):
                force = np.multiply(extra, move, out=move)
                step = _dots(pull, force) / free
                gain[going] += step
                left = reach * _dots(force, force) > self.trifle
                if not left.any():
                    return gain
                if not left.all():
                    going, free, reach, step, extra, pull, force = (
                        part.compress(left, axis=-1)
                        for part in (going, free, reach, step, extra, pull, force)
                    )
                move = self.inverse @ force + pull * step
        gain[going] = np.nan
        return gain


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ji,ji->i", a, b)


class LeftOutLoss:
    """The mean leave-one-out loss at any half power of 10. Terms and scales are those of all rows.

    On axes that make both ZᵀWZ and the penalty diagonal, one pass gives the loss at many penalties.
    Those axes are found at one penalty, and keep their digits only within some powers of it.
    """

    def __init__(self, design: Design) -> None:
        self.design, self.known = design, dict[int, float]()

    def __call__(self, penalty: float) -> float:
        halves = round(2 * math.log10(penalty))
        if halves not in self.known:
            near = range(halves - _HALVES_AROUND, halves + _HALVES_AROUND + 1)
            losses = self._losses(10.0 ** (np.array(near) / 2), penalty)
            self.known = dict(zip(near, losses.tolist(), strict=True)) | self.known
        return self.known[halves]

    def _losses(self, penalties: Floats, middle: float) -> Floats:
        design = self.design
        gram, moment, _ = design.normal_equations()
        root = Factor(Gram.whole(gram), middle * design.ridge).root()
        rooted = root * np.sqrt(middle * design.ridge)
        shares, turn = np.linalg.eigh(rooted @ rooted.T)  # of each axis's curvature: the penalty's
        axes, kept = turn.T @ root, 1 / (1 + np.outer(penalties / middle - 1, shares.clip(0, 1)))
        thetas = kept * (moment @ axes.T)

        def squares(rows: slice) -> tuple[Floats]:
            block = design.block(rows)
            along = block.scores(axes)
            free = 1 - block.weights * (kept @ along**2)
            misses = np.full(free.shape, 1e100)  # where rounding hides the residual
            np.divide(thetas @ along - block.y, free, out=misses, where=free >= _LEAST_FREEDOM)
            return (misses**2 @ block.weights,)

        size = max(128, _CELLS_PER_BLOCK // max(len(penalties), design.n_params))
        return (
            summed(squares, row_blocks(design.n_rows, size))[0] / design.training.total_weight / 2
        )
