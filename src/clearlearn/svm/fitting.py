"""From training rows to a fitted machine: pose each dual problem, solve it, keep the support."""

from dataclasses import replace

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import require
from clearlearn.core.limits import MAX_DENSIFIED_CELLS
from clearlearn.core.schema import Encoded
from clearlearn.core.training import Training
from clearlearn.linear.census import learn_terms
from clearlearn.linear.terms import Terms
from clearlearn.svm import contests
from clearlearn.svm.dual import Dual, Machine
from clearlearn.svm.kernels import Kernel, Sample
from clearlearn.svm.model import SupportVectorModel
from clearlearn.svm.solving import Options, machine_of, solved
from clearlearn.svm.space import Space, sparse_terms
from clearlearn.svm.tournament import Tournament


def fit(training: Training, options: Options) -> SupportVectorModel:
    space, sample = _prepared(training, options)
    if training.n_classes:
        machines = Tournament(training, sample, options).machines()
    else:
        machines = [_regressor(training, sample, options)]
    kernel = sample.kernel
    del sample
    classes = training.y if training.n_classes else np.zeros(len(training), np.int64)
    support, coefficients = _gathered(machines, classes, training.n_classes)
    _, _, bias, planes, slopes, objective, steps, converged = zip(*machines, strict=True)
    return SupportVectorModel(
        training.data.schema, training.target, space, kernel, options.C,
        support if training.given_rows is None else training.given_rows[support],
        np.bincount(classes[support], minlength=training.n_classes or 1),
        _vectors(training.data, support, kernel), coefficients, np.array(bias), np.array(planes),
        np.array(slopes), np.array(objective), np.array(steps), all(converged),
    )  # fmt: skip


def _prepared(training: Training, options: Options) -> tuple[Space, Sample]:
    """Centring changes no answer of a linear or RBF machine, and saves an offset's digits."""
    counted = replace(training, weights=training.repeats)
    terms, matrix = learn_terms(counted, drop_reference=False, intercept=True), training.data.matrix
    centred = options.standardize or options.kernel != "poly"
    if training.data.is_sparse and options.kernel != "linear":  # support vectors are saved dense
        require(
            np.prod(matrix.shape) <= MAX_DENSIFIED_CELLS,
            f"With this kernel, the limit on a sparse X is {MAX_DENSIFIED_CELLS:,} cells, and its "
            f'shape is {matrix.shape}. Use kernel="linear", or keep fewer columns.',
        )
    kept = sparse_terms(terms) if training.data.is_sparse else terms
    space = Space.for_rows(kept, len(training), centred, options.standardize)
    gamma = _gamma(space, terms, options) if options.kernel in ("rbf", "poly") else 1.0
    kernel = Kernel(options.kernel, gamma, options.degree, options.coef0)
    if kernel.name != "precomputed":
        return space, Sample.of(kernel, space.points(matrix, training.data.schema))
    require(len(terms.numbers) == len(terms), "A precomputed kernel cannot hold NaN or text.")
    table = matrix if training.given_rows is None else matrix[:, training.given_rows]
    return space, Sample.listed(kernel, np.arange(len(training)), table)


def _vectors(data: Encoded, support: Indices, kernel: Kernel) -> Floats:
    if kernel.name == "precomputed" or (kernel.name == "linear" and data.is_sparse):
        return np.empty((len(support), 0))
    return data.matrix[support]


def _gamma(space: Space, terms: Terms, options: Options) -> float:
    """For plain numbers, "scale" is 1 / (columns × the variance of all cells together)."""
    if not isinstance(options.gamma, str):
        return options.gamma
    if options.gamma == "auto":
        return 1 / max(1, len(space.order))
    variance = space.variance
    if not space.scaled and len(terms.numbers) == len(terms):
        apart = terms.mean - terms.mean.sum() / len(terms)
        variance += float(apart @ apart)
    return 1 / variance if variance > 1e-300 else 1.0


def _regressor(training: Training, sample: Sample, options: Options) -> Machine:
    """Scaling C, ε and the tolerance together is the same as standardising the target."""
    weights = training.weights_or_ones
    shares = weights / weights.sum()
    mean = float(shares @ training.y)
    y = training.y - mean
    spread = float(np.sqrt(shares @ y**2))
    require(np.isfinite(spread), "y holds numbers too large to square. Rescale it.")
    unit = spread if options.standardize and spread else 1.0
    tol = max(options.tol * min(unit, spread or 1.0), 1e-12 * spread)
    high = options.C * unit * weights
    found = solved(Dual(y, -high, high, options.epsilon * unit, tol), sample, options)
    found = replace(found, intercept=found.intercept + mean)
    return machine_of(found, np.arange(len(y)), sample, (1.0, 1.0))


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
