"""From training rows to a fitted machine: pose each dual problem, solve it, keep the support."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import parallel_map, thread_count, using_threads
from clearlearn.core.errors import require
from clearlearn.core.limits import MAX_DENSIFIED_CELLS
from clearlearn.core.schema import Encoded
from clearlearn.core.training import Training
from clearlearn.evaluate.folds import assign_folds
from clearlearn.linear.census import learn_terms
from clearlearn.svm import calibration, contests, decomposition, primal
from clearlearn.svm.batches import Batch, batches
from clearlearn.svm.cache import CACHE_BYTES, PairMatrices
from clearlearn.svm.dual import Dual, Machine, Solution
from clearlearn.svm.kernels import Kernel, Sample
from clearlearn.svm.left_out import squared_span
from clearlearn.svm.model import SupportVectorModel
from clearlearn.svm.smo import LARGEST_BLOCK
from clearlearn.svm.space import Space

_CALIBRATION_FOLDS, _ENOUGH_HELD_OUT = 5, 1000  # rows of each class
_TRIAL_STEPS = 100  # per row


@dataclass(frozen=True)
class Options:
    kernel: Any
    gamma: float | str
    degree: int
    coef0: float
    C: float
    tol: float
    most_steps: int | None
    standardize: bool
    epsilon: float = 0.0
    probability: bool = False
    seed: int = 0


def fit(training: Training, options: Options) -> SupportVectorModel:
    space, sample = _prepared(training, options)
    kernel, weights = sample.kernel, training.weights_or_ones
    learn = _classifiers if training.n_classes else _regressor
    machines = learn(training, sample, weights, options)
    del sample
    classes = training.y if training.n_classes else np.zeros(len(training), np.int64)
    support, coefficients = _gathered(machines, classes, training.n_classes)
    _, _, bias, planes, slopes, objective, steps, converged = zip(*machines, strict=True)
    return SupportVectorModel(
        training.data.schema, training.target, space, kernel, options.C,
        support if training.given_rows is None else training.given_rows[support],
        np.bincount(classes[support], minlength=training.n_classes or 1),
        _vectors(training.data, support, kernel), coefficients,
        *map(np.array, (bias, planes, slopes, objective, steps)), all(converged),
    )  # fmt: skip


def _prepared(training: Training, options: Options) -> tuple[Space, Sample]:
    """Centring changes no answer of a linear or RBF machine, and saves an offset's digits."""
    counted = replace(training, weights=training.repeats)
    terms, matrix = learn_terms(counted, drop_reference=False, intercept=True), training.data.matrix
    centred = (options.standardize or options.kernel != "poly") and not training.data.is_sparse
    if training.data.is_sparse and options.kernel != "linear":  # it keeps dense support vectors
        require(
            np.prod(matrix.shape) <= MAX_DENSIFIED_CELLS,
            f"With this kernel, the limit on a sparse X is {MAX_DENSIFIED_CELLS:,} cells, and its "
            f'shape is {matrix.shape}. Use kernel="linear", or keep fewer columns.',
        )
    space = Space.for_rows(terms, len(training), centred, options.standardize)
    gamma = _gamma(space, options) if options.kernel in ("rbf", "poly") else 1.0
    kernel = Kernel(options.kernel, gamma, options.degree, options.coef0)
    if kernel.name != "precomputed":
        return space, Sample.of(kernel, space.points(matrix, training.data.schema))
    require(len(terms.numbers) == len(terms), "A precomputed kernel cannot hold NaN or text.")
    table = matrix if training.given_rows is None else matrix[:, training.given_rows]
    return space, Sample.listed(kernel, np.arange(len(training)), table)


def _vectors(data: Encoded, support: Indices, kernel: Kernel) -> Floats:
    if kernel.name == "precomputed" or (kernel.name == "linear" and data.is_sparse):
        return np.empty((len(support), 0))
    return data.matrix[support].toarray() if data.is_sparse else data.matrix[support]


def _gamma(space: Space, options: Options) -> float:
    """For plain numbers, "scale" is 1 / (columns × the variance of all cells together)."""
    if not isinstance(options.gamma, str):
        return options.gamma
    if options.gamma == "auto":
        return 1 / max(1, len(space.order))
    variance, terms = space.variance, space.terms
    if not space.scaled and len(terms.numbers) == len(terms):
        apart = terms.mean - terms.mean.sum() / len(terms)
        variance += float(apart @ apart)
    return 1 / variance if variance > 1e-300 else 1.0


def _regressor(
    training: Training, sample: Sample, weights: Floats, options: Options
) -> list[Machine]:
    """Scaling C, ε and the tolerance together is the same as standardising the target."""
    shares = weights / weights.sum()
    mean = float(shares @ training.y)
    y = training.y - mean
    spread = float(np.sqrt(shares @ y**2))
    require(np.isfinite(spread), "y holds numbers too large to square. Rescale it.")
    unit = spread if options.standardize and spread else 1.0
    tol = max(options.tol * min(unit, spread or 1.0), 1e-12 * spread)
    high = options.C * unit * weights
    found = _solved(Dual(y, -high, high, options.epsilon * unit, tol), sample, options)
    found = replace(found, intercept=found.intercept + mean)
    return [_machine(found, np.arange(len(y)), sample, (1.0, 1.0))]


def _classifiers(
    training: Training, sample: Sample, weights: Floats, options: Options
) -> list[Machine]:
    sizes = np.bincount(training.y, minlength=training.n_classes)
    members = np.split(np.argsort(training.y, kind="stable"), sizes.cumsum()[:-1])
    (first, second), fold = contests.pairs(training.n_classes), None
    if options.probability:
        fold = assign_folds(_CALIBRATION_FOLDS, training.y, training.groups, options.seed)

    def together(some: Indices) -> list[Machine]:
        sides = np.column_stack([first[some], second[some]])
        rows = np.concatenate([members[side] for side in sides.ravel().tolist()])
        counts = sizes[sides].sum(axis=1)
        positive = training.y[rows] == first[some].repeat(counts)
        dual = Dual.of_classes(positive, options.C * weights[rows], options.tol)
        return Batch(dual, rows, np.append(0, counts.cumsum()), sample).machines(
            options.most_steps, fold
        )

    def alone(c: int) -> Machine:
        rows, own = np.arange(len(training)), sample
        if training.n_classes > 2:
            rows = np.concatenate([members[first[c]], members[second[c]]])
            own = sample[rows]
        positive = training.y[rows] == first[c]
        dual = Dual.of_classes(positive, options.C * weights[rows], options.tol)
        found = _solved(dual, own, options, matrices and matrices.of(first[c], second[c]))
        scores, counted = _calibration_scores(
            dual, own, found, None if fold is None else fold[rows], options
        )
        slopes = calibration.two_slopes(scores, positive, counted * weights[rows])
        return _machine(found, rows, own, slopes)

    machines, small = {}, batches(sizes, first, second)
    for some, found in zip(small, parallel_map(together, small), strict=True):
        machines |= {c: one for c, one in zip(some.tolist(), found, strict=True) if one.converged}
    if left := [c for c in range(len(first)) if c not in machines]:
        largest = int(np.sort(sizes)[-2:].sum())
        shared = len(left) > 1 and largest <= LARGEST_BLOCK and 16 * sizes @ sizes <= CACHE_BYTES
        shared = shared and sample.is_wide and _suits_smo(sample, largest)
        matrices = PairMatrices(sample, members) if shared else None
        machines |= zip(left, _each(alone, left, largest), strict=True)
    return [machines[c] for c in range(len(first))]


def _each(solve: Callable[[int], Machine], left: list[int], largest: int) -> list[Machine]:
    """Small contests run side by side, as many as their caches allow. Large ones share threads."""
    at_once = min(thread_count(), CACHE_BYTES // (8 * largest * (largest // 2 + 512)))
    if at_once < 2 or len(left) == 1 or largest < 300:
        return list(map(solve, left))
    with using_threads(at_once):
        return parallel_map(solve, left)


def _solved(dual: Dual, sample: Sample, options: Options, K: Any = None) -> Solution:
    n, limit = len(sample), options.most_steps
    if not (dual.high.any() and dual.low.any()):  # weights of zero have left one class, or none
        side = float(np.sign(dual.y.sum()))
        return Solution(np.zeros(n), side, np.full(n, side), 0.0, 0, True)
    if sample.kernel.name != "linear":
        return decomposition.solve(dual, sample, limit or max(10**7, 1000 * n), K)
    if _suits_smo(sample, n):
        # With few rows SMO is quicker, unless a large C or unequal units make it crawl.
        found = decomposition.solve(dual, sample, min(limit or 2**62, _TRIAL_STEPS * n), K)
        if found.converged or found.steps == limit:
            return found
    return primal.solve(dual, sample.points, min(limit or 2**62, primal.MOST_STEPS))


def _suits_smo(sample: Sample, n_rows: int) -> bool:
    points = sample.points
    few = n_rows <= max(decomposition.BLOCK, 2 * points.filled, min(points.width, 8192))
    return few or sample.kernel.name != "linear"


def _calibration_scores(
    dual: Dual, sample: Sample, found: Solution, fold: Indices | None, options: Options
) -> tuple[Floats, Mask]:
    """Training scores flatter the machine. Return fairer ones, and which rows have them."""
    if fold is not None:
        scores, tested = _held_out(dual, sample, fold, options)
        if tested.any():
            return scores, tested
    scores = found.scores - squared_span(dual, sample, found.beta) * found.beta
    return scores, np.ones(len(sample), bool)


def _held_out(dual: Dual, sample: Sample, fold: Indices, options: Options) -> tuple[Floats, Mask]:
    """Scores from machines that did not see the rows, fold by fold until there are enough."""
    scores, tested = np.zeros(len(fold)), np.zeros(len(fold), bool)
    for k in np.unique(fold):
        train, test = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        rarer = min(np.count_nonzero(tested & (dual.y == side)) for side in (-1, 1))
        if len(train) and np.ptp(dual.y[train]) and rarer < _ENOUGH_HELD_OUT:
            found = _solved(dual[train], sample[train], options)
            if found.weights is None:
                support = np.flatnonzero(found.beta)
                scores[test] = sample[test].sums(sample[train[support]], found.beta[support])
            else:
                scores[test] = sample.points[test].times(found.weights)
            scores[test] += found.intercept
            tested[test] = True
    return scores, tested


def _machine(
    found: Solution, rows: Indices, sample: Sample, slopes: tuple[float, float]
) -> Machine:
    support, weights = np.flatnonzero(found.beta), found.weights
    if weights is None:
        linear = sample.kernel.name == "linear"
        weights = sample.points.combined(found.beta) if linear else np.empty(0)
    return Machine(
        rows[support], found.beta[support], found.intercept, weights, slopes, found.objective,
        found.steps, found.converged,
    )  # fmt: skip


def _gathered(machines: list[Machine], classes: Indices, count: int) -> tuple[Indices, Floats]:
    """Every machine's support vectors, class by class, and their coefficients."""
    if len(machines) == 1:
        order = np.argsort(classes[machines[0].rows], kind="stable")
        return machines[0].rows[order], machines[0].beta[None, order]
    rows = np.concatenate([machine.rows for machine in machines])
    support = np.flatnonzero(np.bincount(rows))
    support = support[np.argsort(classes[support], kind="stable")]
    column = np.empty(len(classes), np.int64)
    column[support] = np.arange(len(support))
    own, coefficients = classes[rows], np.zeros((count - 1, len(support)))
    other = np.add(*contests.pairs(count)).repeat([len(machine.rows) for machine in machines]) - own
    beta = np.concatenate([machine.beta for machine in machines])
    coefficients[contests.place(own, other), column[rows]] = beta
    return support, coefficients
