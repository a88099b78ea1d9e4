"""Newton's method where the Hessian is too large to factor: many sparse terms that share rows.

Each step is found by conjugate gradients, which need only the product Hv: one pass over the rows.
The preconditioner is exact among the dense terms, and diagonal among the sparse ones once their
overlap with the dense ones (for an intercept, their mean) is taken out.
"""

import numpy as np

from clearlearn.core.arrays import Codes, Floats
from clearlearn.core.blocks import parallel_map, row_blocks, summed
from clearlearn.core.kernel import kernel
from clearlearn.linear.design.blocks import Block
from clearlearn.linear.design.gram import Gram
from clearlearn.linear.solvers.cholesky import Factor
from clearlearn.linear.solvers.objective import PenalisedLoss
from clearlearn.optimize.history import Minimum
from clearlearn.optimize.lbfgs import Solve
from clearlearn.optimize.losses import probabilities
from clearlearn.optimize.newton import FASTEST, minimize

_MOST_ITERATIONS = 1000
_FAR = 0.05  # a decrement, over the objective, after which the preconditioner is out of date
_ENTRIES_PER_TASK, _MOST_TASKS = 2**17, 8
_ROUGHEST = 0.05  # of the decrement, left by a step


def minimum(
    objective: PenalisedLoss, theta: Floats, tolerance: float, most_steps: int, pure: bool = False
) -> Minimum:
    """By whichever form of Newton's method suits the design."""
    design = objective.design
    if design.gram_is_exact or design.stream or not objective.penalty:
        return minimize(objective, theta, tolerance, most_steps, pure and design.gram_is_exact)
    return minimize(_Truncated(objective, tolerance), theta, tolerance, most_steps, pure=True)


class _Truncated:
    """The same objective, with each Newton step found only as precisely as it deserves.

    A step is rough far from the minimum, where the quadratic is too (Nash and Sofer, 1990).
    """

    hessian_cost = np.inf

    def __init__(self, objective: PenalisedLoss, tolerance: float) -> None:
        self.evaluate, self.floor, self.tolerance = objective.evaluate, objective.floor, tolerance
        self.hessian, self.value, self.decrement = _Hessian(objective), 0.0, np.inf

    def inverse_hessian(self, theta: Floats, fresh: bool) -> Solve:
        self.value = self.evaluate(theta)[0] + self.floor
        self.hessian.move_to(theta)
        if not self.decrement < _FAR * self.value:
            self.hessian.precondition()
        return self._conjugate_gradients

    def _conjugate_gradients(self, gradient: Floats) -> Floats:
        hessian, residual, self.decrement = self.hessian, gradient.T.copy(), 0.0
        step, direction = np.zeros_like(residual), hessian.roughly_solve(residual)
        size = float(np.vdot(residual, direction))
        for count in range(1, _MOST_ITERATIONS):
            if not size > 0:
                break
            image = hessian.times(direction)
            length = size / float(np.vdot(direction, image))
            step += length * direction
            residual -= length * image
            self.decrement += length * size
            if length * size * min(count, 5) <= self._may_be_left():
                break
            rough, before = hessian.roughly_solve(residual), size
            size = float(np.vdot(residual, rough))
            direction *= size / before
            direction += rough
        return step.T

    def _may_be_left(self) -> float:
        """Of the decrement. A step that could be the last must meet the tolerance."""
        small = self.tolerance**2 * self.value
        if self.decrement * FASTEST <= small:
            return small
        return max(small, min(_ROUGHEST, np.sqrt(self.decrement / self.value)) * self.decrement)


def _arrays(block: Block) -> tuple[Floats, Codes, Codes, Floats]:
    sparse = block.sparse
    return block.columns(with_sparse=False).T.copy(), sparse.indptr, sparse.indices, sparse.data


class _Hessian:
    """Vectors are terms × outputs here, so that one term's outputs lie together."""

    def __init__(self, objective: PenalisedLoss) -> None:
        design, self.blocks = objective.design, objective.blocks
        self.n_classes, self.n_dense = objective.n_classes, design.n_dense
        self.ridge = (objective.penalty * design.ridge)[:, None]
        self.rows = list(map(_arrays, self.blocks))
        entries = sum(block.sparse.nnz for block in self.blocks)
        count = (
            min(_MOST_TASKS, entries // max(_ENTRIES_PER_TASK, 16 * design.n_params) // 2 * 2) or 1
        )
        self.tasks = row_blocks(len(self.blocks), -(-len(self.blocks) // count))

    def move_to(self, theta: Floats) -> None:
        def curvature(block: Block) -> tuple[Floats, Floats, Floats]:
            """Each row's typical curvature; for many classes, its weight and probabilities too."""
            weights = block.weights
            if not self.n_classes:
                return weights, weights, np.empty((0, 0))
            p = probabilities(block.scores(theta))
            if len(p) == 2:
                return (h := weights * p[0] * p[1]), h, np.empty((0, 0))
            return weights * (p * (1 - p)).sum(axis=0) / (len(p) - 1), weights, p.T.copy()

        self.curvatures = parallel_map(curvature, self.blocks)

    def precondition(self) -> None:
        def moments(task: slice) -> tuple[Floats]:
            sums = np.zeros((len(self.ridge), self.n_dense + 1))
            for rows, (h, _, _) in zip(self.rows[task], self.curvatures[task], strict=True):
                sums[: self.n_dense, :-1] += rows[0].T @ (rows[0] * h[:, None])
                _add_moments(*rows, h, sums[self.n_dense :])
            return (sums,)

        core, sums = np.split(summed(moments, self.tasks)[0], [self.n_dense])
        factor = Factor(Gram.whole(core[:, :-1]), self.ridge[: self.n_dense, 0])
        self.inverse, self.overlap = factor.solve(np.eye(self.n_dense)), factor.solve(sums[:, :-1])
        own = np.maximum(
            sums[:, -1] - np.einsum("ij,ij->i", self.overlap, sums[:, :-1]), 1e-10 * sums[:, -1]
        )
        ridge, n_rows = self.ridge[self.n_dense :, 0], sum(len(b.y) for b in self.blocks)
        if len(own) > n_rows:
            # Most directions then change no score, and only the penalty curves them. Scaling all
            # but the leading terms in proportion to it keeps those directions alike.
            own = np.maximum(
                own, ridge * np.partition(own / ridge, -1 - n_rows // 8)[-1 - n_rows // 8]
            )
        self.scale = 1 / (own + ridge)[:, None]
        self.overlap = np.ascontiguousarray(self.overlap.T)

    def times(self, vector: Floats) -> Floats:
        def of_task(task: slice) -> tuple[Floats]:
            total, scores = np.zeros_like(vector), np.empty(vector.shape[1])
            for rows, (_, h, p) in zip(self.rows[task], self.curvatures[task], strict=True):
                if len(scores) == 1:
                    _add_product(*rows, h, vector.ravel(), total.ravel())
                else:
                    _add_joint_product(*rows, h, p, vector, total, scores)
            return (total,)

        return summed(of_task, self.tasks)[0] + self.ridge * vector

    def roughly_solve(self, b: Floats) -> Floats:
        x, dense = np.empty_like(b), b[: self.n_dense]
        sparse = np.subtract(
            b[self.n_dense :], np.dot(self.overlap.T, dense), out=x[self.n_dense :]
        )
        sparse *= self.scale
        x[: self.n_dense] = self.inverse @ dense - self.overlap @ sparse
        return x if b.shape[1] == 1 else x - x.mean(axis=1, keepdims=True)


@kernel(reorder_sums=True)
def _add_product(
    dense: Floats, starts: Codes, terms: Codes, data: Floats, h: Floats, vector: Floats,
    total: Floats,
) -> None:  # fmt: skip
    """total += Zᵀ diag(h) Z vector. Each row is read once, and used twice while it is at hand."""
    n_dense = dense.shape[1]
    wide, into = vector[n_dense:], total[n_dense:]
    for i in range(len(h)):
        score, first, stop = 0.0, np.uint64(starts[i]), np.uint64(starts[i + 1])
        for j in range(n_dense):
            score += dense[i, j] * vector[j]
        for entry in range(first, stop):
            score += data[entry] * wide[np.uint32(terms[entry])]
        score *= h[i]
        for j in range(n_dense):
            total[j] += score * dense[i, j]
        for entry in range(first, stop):
            into[np.uint32(terms[entry])] += score * data[entry]


@kernel(reorder_sums=True)
def _add_joint_product(
    dense: Floats, starts: Codes, terms: Codes, data: Floats, weights: Floats, p: Floats,
    vector: Floats, total: Floats, scores: Floats,
) -> None:  # fmt: skip
    """The same for many classes, where a row's curvature is diag(p) − ppᵀ."""
    n_dense, n_classes = dense.shape[1], len(scores)
    for i in range(len(weights)):
        first, mean = starts[i] - n_dense, 0.0
        for k in range(n_classes):
            scores[k] = 0
        for back in (False, True):
            for j in range(starts[i + 1] - first):
                value = dense[i, j] if j < n_dense else data[first + j]
                term = np.uint32(j if j < n_dense else n_dense + terms[first + j])
                for k in range(n_classes):
                    if back:
                        total[term, k] += value * scores[k]
                    else:
                        scores[k] += value * vector[term, k]
            for k in range(0 if back else n_classes):
                mean += p[i, k] * scores[k]
            for k in range(0 if back else n_classes):
                scores[k] = weights[i] * p[i, k] * (scores[k] - mean)


@kernel()
def _add_moments(
    dense: Floats, starts: Codes, terms: Codes, data: Floats, h: Floats, sums: Floats
) -> None:
    """For each sparse term x: Σ h x z for each dense term z, and then Σ h x²."""
    n_dense = dense.shape[1]
    for i in range(len(h)):
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            term, weighted = np.uint32(terms[entry]), h[i] * data[entry]
            for j in range(n_dense):
                sums[term, j] += weighted * dense[i, j]
            sums[term, n_dense] += weighted * data[entry]
