"""The forms in which the lasso sees the loss's curvature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from clearlearn.core.arrays import Floats, Indices
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.dense import Design
from clearlearn.linear.lasso.coordinate_descent import (
    column_moments,
    column_sweeps,
    joint_sweeps,
    matrix_sweeps,
)

_NO_ROWS = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class MatrixQuadratic:
    """For few terms: the Hessian itself, so that a sweep does not touch the rows."""

    hessian: Floats
    start: Floats
    gradient: Floats

    def sweeps(self, thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float) -> int:
        return matrix_sweeps(self.hessian, thetas, states, l1, l2, small)

    def value(self, theta: Floats, state: Floats) -> float:
        return float((theta - self.start) @ (self.gradient + state)) / 2


class Columns:
    """The columns of Z, for picking a working set from."""

    def __init__(self, design: Design, blocks: list[Block]) -> None:
        self.design, self.blocks = design, blocks
        parts = [block.sparse for block in blocks]
        self.sparse = None if parts[0] is None else sparse.vstack(parts, format="csr").tocsc()
        self.weights = np.concatenate([block.weights for block in blocks])
        self.n_rows = len(self.weights)

    def dense(self, chosen: Indices) -> Floats:
        """Parameters × rows, for the intercept and numbers (in rising order)."""
        first, shift, scale, _ = self.design.layout
        numbers, columns = chosen[chosen >= first] - first, np.ones((len(chosen), self.n_rows))
        own = columns[len(chosen) - len(numbers) :]
        np.concatenate([block.numbers[:, numbers].T for block in self.blocks], axis=1, out=own)
        own -= shift[numbers, None]
        own /= scale[numbers, None]
        return columns

    def pick(self, chosen: Indices) -> tuple[Any, Any, Floats]:
        """The chosen parameters' columns (in rising order), in compressed form."""
        n_dense = self.design.intercept + len(self.design.layout.scale)
        dense = self.dense(chosen[chosen < n_dense])
        starts = np.arange(len(dense) + 1) * self.n_rows
        if self.sparse is None:
            return starts, _NO_ROWS, dense.ravel()
        rest = self.sparse[:, chosen[chosen >= n_dense] - n_dense]
        rows = np.concatenate(
            [np.zeros(dense.size, np.int32), rest.indices.astype(np.int32, copy=False)]
        )
        return np.append(starts, dense.size + rest.indptr[1:]), rows, np.append(dense, rest.data)


class ColumnQuadratic:
    """For many terms: a working set of columns. The intercept is kept at its optimum."""

    def __init__(
        self,
        entries: tuple[Any, Any, Floats],
        h: Floats,
        start: Floats,
        gradient: Floats,
        intercept_slope: float | None,
    ) -> None:
        self.entries, self.h, self.start = entries, h, start
        self.slope = intercept_slope or 0.0
        self.per_weight = 0.0 if intercept_slope is None else 1 / h.sum()
        sums = np.empty((2, len(start)))
        column_moments(*entries, h, sums)
        means = sums[0] * self.per_weight
        self.columns = np.array(
            [gradient - means * self.slope, means, sums[1] - means * sums[0], sums[0]]
        )
        self.inverse_h = np.divide(1, h, out=np.zeros(len(h)), where=h > 0)

    def sweeps(self, thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float) -> int:
        return column_sweeps(*self.entries, self.h, self.columns, thetas, states, l1, l2, small)

    def value(self, theta: Floats, state: Floats) -> float:
        square = state[:-1] ** 2 @ self.inverse_h - state[-1] ** 2 * self.per_weight
        return float(self.columns[0] @ (theta - self.start) + square / 2)

    def intercept_step(self, state: Floats) -> float:
        return -(self.slope + state[-1]) * self.per_weight


def joint_hessian(columns: Floats, classes: Indices, p: Floats, weights: Floats) -> Floats:
    """``JointQuadratic`` written out, from each coordinate's column, which is overwritten."""
    hessian = np.zeros((len(classes), len(classes)))
    for k, chance in enumerate(p):
        own = np.flatnonzero(classes == k)
        rooted = columns[own] * np.sqrt(weights * chance)
        hessian[np.ix_(own, own)], columns[own] = rooted @ rooted.T, rooted * np.sqrt(chance)
    return hessian - columns @ columns.T


class JointQuadratic:
    """For many terms and classes. Each coordinate is one class's coefficient for one column.

    If a step changes a row's scores by s, the curvature is their variance under its probabilities.
    """

    def __init__(
        self, entries: tuple[Any, Any, Floats], places: Indices, classes: Indices, p: Floats,
        weights: Floats, start: Floats, gradient: Floats,
    ) -> None:  # fmt: skip
        self.start, self.gradient, self.weights = start, gradient, weights
        self.pulls = p * weights
        self.given = (*entries, places, classes, p, self.pulls, gradient, np.zeros(len(start)))

    def sweeps(self, thetas: Floats, states: Floats, l1: Floats, l2: Floats, small: float) -> int:
        return joint_sweeps(*self.given, thetas, states, l1, l2, small)

    def value(self, theta: Floats, state: Floats) -> float:
        scores, means = state[: self.pulls.size], state[self.pulls.size :]
        variance = scores**2 @ self.pulls.ravel() - means**2 @ self.weights
        return float(self.gradient @ (theta - self.start) + variance / 2)
