"""Leave-one-out predictions of least squares and ridge, without refitting.

Removing row i changes the normal equations by one outer product, so its held-out residual is
eᵢ / (1 − hᵢ), where hᵢ is its leverage. Under a standardised penalty it also shifts each column's
variance a little, and so the penalty. A short iteration allows for that, to rounding error.
"""

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.solvers.normal_equations import solve_directly

_LEAST_FREEDOM = 1e-6  # 1 − leverage
_MOST_ROUNDS = 40
_CELLS_PER_BLOCK = 2**15


def has_closed_form(design: Design, penalty: float, standardize: bool) -> bool:
    """A penalised fit is changed by the mean that fills a gap, or by scaling without centring."""
    restated = design.has_gaps or (
        standardize and (not design.intercept or design.training.data.is_sparse)
    )
    return design.n_core == design.n_params <= 4096 and not (penalty and restated)


def held_out_predictions(design: Design, penalty: float, as_refitted: bool) -> Floats:
    """NaN for a row that needs a real refit: one that alone fixes a level or a direction.

    Unless ``as_refitted``, the terms and their scales stay those of all the rows.
    """
    found, root = solve_directly(design, penalty)
    scaled = np.zeros(design.n_params, bool)
    if as_refitted:
        scaled[design.intercept : design.n_dense] = design.scaled & (design.spread > 0)

    def predict(rows: slice) -> Floats:
        block = design.block(rows)
        free = 1 - block.weights * block.leverages(root.matrix)
        free[free < _LEAST_FREEDOM] = np.nan
        residual = (block.y - block.scores(found.theta)[0]) / free
        if penalty and scaled.any():
            residual += _rescaling(
                block, found.theta[0], root.matrix, residual, free, penalty * scaled, design.n_rows
            )
        if as_refitted and penalty and design.groups:
            alone = design.mean_squares * design.n_rows < 1.5
            alone[: design.n_dense] = False
            residual[block.scores(alone[None].astype(np.float64))[0] > 0] = np.nan
        return design.training.y[rows] - residual

    size = max(256, _CELLS_PER_BLOCK // max(1, design.n_params))
    return np.concatenate(parallel_map(predict, row_blocks(design.n_rows, size)))


def _rescaling(
    block: Block,
    theta: Floats,
    root: Floats,
    residual: Floats,
    free: Floats,
    penalty: Floats,
    n: int,
) -> Floats:
    """What each held-out residual gains when the penalty uses the other rows' variances."""
    z, inverse = block.matrix().T.copy(), root.T @ root  # a column for each row left out
    pull = inverse @ z
    extra = penalty[:, None] * (1 / (n - 1) - n / (n - 1) ** 2 * z**2)
    moved = plain = theta[:, None] - pull * residual
    trifle = 1e-26 * np.einsum("ji,ji->i", plain, plain)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ROUNDS):
            force = extra * moved
            gain = np.einsum("ji,ji->i", pull, force) / free
            earlier, moved = moved, plain - inverse @ force - pull * gain
            change = moved - earlier
            unsettled = np.einsum("ji,ji->i", change, change) > trifle
            if not unsettled.any():
                break
    return np.where(unsettled, np.nan, gain)
