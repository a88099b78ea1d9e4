"""Bringing the rows of a few leaves into memory, within a fixed allowance for each pass."""

import zlib
from functools import partial
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Encoded
from clearlearn.core.stream import Stream, is_sampled
from clearlearn.core.training import Training
from clearlearn.tree.structure import Splits

_CELLS = 8_000_000  # fetched in one pass: 64 MB
_PASSES = 8


def allowance(stream: Stream) -> int:
    """The rows that one pass may fetch: one to two times the sample, which is known to fit."""
    rows, columns = stream.sample.data.matrix.shape
    return int(np.clip(_CELLS // columns, rows, 2 * rows))


def plan(rows: Floats, most: int) -> list[Floats]:
    """For each pass, the share of each node's rows to fetch. ``rows`` is 0 where none are wanted.

    Largest first, each node joins the emptiest pass. A pass that is then too full is thinned.
    """
    wanted = np.argsort(-rows, stable=True)[: np.count_nonzero(rows)]
    for count in range(1, _PASSES + 1):
        loads, members = np.zeros(count), np.zeros((count, len(rows)))
        for node in wanted:
            members[loads.argmin(), node] = 1
            loads[loads.argmin()] += rows[node]
        if loads.max() <= most:
            break
    return [own * min(1, most / load) for own, load in zip(members, loads, strict=True) if load]


def fetch(stream: Stream, splits: Splits, rates: Floats) -> tuple[Training, Indices]:
    """One pass: about this share of the rows of each leaf, in order, and the leaf of each."""
    (pieces,) = stream.summed(partial(_picked, splits, rates))
    joined: list[Any] = [
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*pieces, strict=True)
    ]
    pieces.clear()  # whoever made the pass may hold on to its summary until the next
    (leaves, matrix, y, weights, repeats, groups), sample = joined, stream.sample
    data, groups = Encoded(sample.data.schema, matrix), None if sample.groups is None else groups
    return Training(data, sample.target, y, weights, repeats, groups), leaves


def _picked(splits: Splits, rates: Floats, rows: Training) -> Summary:
    leaves = splits.leaves_of(rows.data.matrix)
    wanted = np.flatnonzero((rates > 0)[leaves])
    # A block does not know its place in the table. Its first row keeps draws from repeating.
    place = zlib.crc32(rows.data.matrix[:1].tobytes())
    wanted = wanted[is_sampled(place + wanted, rates[leaves[wanted]])]  # type: ignore[arg-type]
    rest = (
        None if part is None else part[wanted] for part in (rows.weights, rows.repeats, rows.groups)
    )
    return ([(leaves[wanted], rows.data.matrix[wanted], rows.y[wanted], *rest)],)
