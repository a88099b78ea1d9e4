"""From channels to a model: whiten, rotate, then put the sources in order."""

import numpy as np

from clearlearn.core import gate
from clearlearn.core.blas import one_blas_thread
from clearlearn.core.blocks import parallel_map
from clearlearn.core.errors import InputError, counted, quoted, require
from clearlearn.core.matrices import shifted
from clearlearn.core.records import Finding
from clearlearn.core.schema import Encoded
from clearlearn.core.target import Target
from clearlearn.ica.fixed_point import Block, Solution, solve
from clearlearn.ica.model import UnmixingModel, refuse_gaps, source_names
from clearlearn.ica.whitening import Whitening, blocks_of, whiten

MAX_STEPS = 200
MAX_SOURCES = 1024
_NOT_GAUSSIAN = 4.0  # standard errors


def fit_unmixing(
    data: Encoded,
    n_sources: int | None = None,
    contrast: str = "logcosh",
    tol: float | None = None,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    noise: float = 0.0,
) -> tuple[UnmixingModel, list[Finding]]:
    """The model, and any doubts about it. Directions no wider than ``noise`` hold no source."""
    with one_blas_thread():
        whitening = _whitened(data, n_sources, noise)
        k, X = len(whitening.forward), data.matrix
        require(
            k <= MAX_SOURCES, f"{k:,} sources pass the limit of {MAX_SOURCES:,}. Ask for fewer."
        )

        def white(rows: slice) -> Block:
            return (whitening.forward @ shifted(X[rows], whitening.mean).T).astype(np.float32)

        # A turn of a fifth of the sampling error, 1/√N, has 1 − cos(angle) = 0.02/N.
        tol = min(1e-4, 0.02 / len(X)) if tol is None else tol
        start = np.random.default_rng(seed).standard_normal((k, k))
        found = solve(parallel_map(white, blocks_of(X)), start, contrast, tol, max_steps)
        mixing = whitening.back @ found.rotation.T
        # The strongest source comes first, and each is positive in the channel where it is loudest.
        order = np.argsort(-np.square(mixing).sum(axis=0), kind="stable")
        signs = np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(k)])
        unmixing = (signs[:, None] * found.rotation)[order] @ whitening.forward
    mixing = (mixing * signs).take(order, axis=1)
    model = UnmixingModel(data.schema, Target(), whitening.mean, unmixing, mixing, found.steps)
    return model, _doubts(found, order, n_sources or min(X.shape[1], len(X) - 1))


def _whitened(data: Encoded, most: int | None, noise: float) -> Whitening:
    others = dict.fromkeys(f.column for f in data.schema.features if f.levels or f.part)
    require(not others, f"ICA takes numbers only. Drop the column {quoted(others)}.")
    require(len(data) > 1, "ICA needs many samples of each channel, but got 1 sample.")
    try:
        whitening = whiten(data.matrix, most)
    except FloatingPointError:
        gate.refuse_infinite(data)
        refuse_gaps(data.schema, data.matrix)
        raise InputError("The values are too large to square. Rescale the channels.") from None
    if not noise:
        return whitening
    audible = np.count_nonzero(np.linalg.svdvals(whitening.back) > noise)
    require(audible, "Every channel is silent, so there is nothing to separate.")
    return whitening.strongest(int(audible))


def _doubts(found: Solution, order: np.ndarray, wanted: int) -> list[Finding]:
    k, doubts = len(order), []
    if k < wanted:
        message = f"The channels hold only {counted(k, 'independent signal')}, not {wanted}."
        doubts.append(
            Finding("rank", (), f"{message} The rest are silent, or mixes of the others.")
        )
    names = np.array(source_names(k))[found.departures[order] < _NOT_GAUSSIAN].tolist()
    if len(names) > 1:
        message = "are too near to Gaussian noise, or too short, to be told apart"
        doubts.append(Finding("gaussian", (), f"{quoted(names)} {message}: they may be mixes."))
    if not found.converged:
        message = f"The search had not settled after {counted(found.steps, 'step')}."
        doubts.append(Finding("convergence", (), f"{message} Ask for fewer sources."))
    return doubts
