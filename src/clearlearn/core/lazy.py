"""Dask arrays and frames, as a stream of training rows and as rows to predict lazily."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core import gate
from clearlearn.core.errors import InputError, require
from clearlearn.core.frames import take_rows
from clearlearn.core.matrices import is_lazy
from clearlearn.core.parts import Summary
from clearlearn.core.schema import Schema
from clearlearn.core.stream import Stream, Summarise, is_sampled, sample_size
from clearlearn.core.target import Target, learn_classes, learn_values, row_weights
from clearlearn.core.training import Training, training_set
from clearlearn.core.workers import DaskParts


class _Rows(NamedTuple):
    X: Any
    y: Any
    weights: Any


def stream_of(X: Any, y: Any, weights: Any, classify: bool, text: bool) -> Stream:
    """With no ``y``, it is 0. Passes find the sizes and classes, a sample, and any levels."""
    import dask

    require(X.ndim == 2, "X must have two dimensions: rows and columns.")
    X = X.rechunk({1: -1}) if _is_array(X) else X
    blocks = _blocks(X)
    sizes = _sizes(X)
    require(sum(sizes), "X has no rows.")
    columns = [blocks, _beside(y, sizes, "y"), _beside(weights, sizes, "sample_weight")]
    starts = np.cumsum([0, *sizes]).tolist()
    filled = [k for k, size in enumerate(sizes) if size]
    rows = [dask.delayed(_Rows)(*(column[k] for column in columns)) for k in filled]
    placed = DaskParts(
        [dask.delayed(tuple)([starts[k], r]) for k, r in zip(filled, rows, strict=True)]
    )
    share = sample_size(X.shape[1] + 1) / starts[-1]
    picks, classes, fractions = placed.summed(partial(_survey, share, classify))
    sample = _Rows(*map(_joined, zip(*picks, strict=True)))
    schema, parts = gate.learn(sample.X, text).schema, DaskParts(rows)
    if schema.n_levels.any():
        schema = gate.with_values(schema, *parts.summed(lambda r: (gate.values_in(schema, r.X),)))
    name = getattr(y, "name", None) if y is not None and not _is_array(y) else None
    target = learn_classes(*_with_length(np.concatenate(classes)))[0] if classify else Target()
    target = replace(target, name=name) if isinstance(name, str) and name else target
    train = partial(_training, schema, target, not fractions)
    return Stream(train(sample), lambda work: parts.summed(partial(_summarise, train, work)))


def lazily(work: Callable[[Any], np.ndarray], X: Any, example: np.ndarray) -> Any:
    """A Dask array of the work's result for each block. ``example`` is its result for one row."""
    import dask.array as da

    X = X.rechunk({1: -1}) if _is_array(X) else X
    none = example[:0]
    tasks = DaskParts(_blocks(X)).map(lambda block: work(block) if len(block) else none).tasks()
    sizes = X.chunks[0] if _is_array(X) else [np.nan] * len(tasks)
    pairs = zip(tasks, sizes, strict=True)
    return da.concatenate([da.from_delayed(t, (n, *none.shape[1:]), meta=none) for t, n in pairs])


def _is_array(values: Any) -> bool:
    return hasattr(values, "chunks")


def _blocks(values: Any) -> list[Any]:
    return list(values.to_delayed().ravel()) if _is_array(values) else values.to_delayed()


def _sizes(values: Any) -> list[int]:
    if _is_array(values) and not np.isnan(values.shape[0]):
        return list(values.chunks[0])
    return DaskParts(_blocks(values)).gathered(len)


def _beside(values: Any, sizes: list[int], name: str) -> list[Any]:
    """One value per row, in blocks of these sizes."""
    import dask.array as da

    if values is None:
        return [None] * len(sizes)
    if not is_lazy(values):
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    elif (own := _sizes(values)) == sizes:
        return _blocks(values)
    else:
        values = values.compute_chunk_sizes() if _is_array(values) else values.to_dask_array(own)
    require(len(values) == sum(sizes), f"X has {sum(sizes)} rows, but {name} has {len(values)}.")
    return _blocks(values.rechunk({0: tuple(sizes)}))


def _survey(share: float, classify: bool, placed: tuple[int, _Rows]) -> Summary:
    start, rows = placed
    require(not hasattr(rows.X, "tocsr"), "Sparse Dask arrays are not supported. Use X.compute().")
    if isinstance(rows.X, np.ndarray):
        gate.refuse_infinite(gate.learn(rows.X), start)
    elif (floats := rows.X.select_dtypes("floating")).shape[1]:
        gate.refuse_infinite(gate.learn(floats), start)
    try:
        classes = _checked(rows, classify)
    except InputError as error:
        renumbered = re.sub(r"(?<=row index )\d+", lambda n: str(int(n[0]) + start), str(error))
        raise InputError(renumbered) from None
    picked = np.flatnonzero(is_sampled(start + np.arange(len(rows.X)), share))
    sample = _Rows(*(None if part is None else take_rows(part, picked) for part in rows))
    return [sample], classes, int(rows.weights is not None and (np.asarray(rows.weights) % 1).any())


def _checked(rows: _Rows, classify: bool) -> list[np.ndarray]:
    """A block's classes. Bad answers and weights are refused now, while its place is known."""
    if rows.weights is not None and np.asarray(rows.weights).any():
        row_weights(rows.weights, len(rows.X))
    if classify:
        return [learn_classes(*_with_length(rows.y))[0].classes]
    if rows.y is not None:
        learn_values(*_with_length(rows.y))
    return []


def _with_length(values: Any) -> tuple[Any, int]:
    return values, len(values)


def _joined(pieces: tuple[Any, ...]) -> Any:
    if pieces[0] is None or isinstance(pieces[0], np.ndarray):
        return None if pieces[0] is None else np.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces, ignore_index=True)


def _training(schema: Schema, target: Target, counts: bool, rows: _Rows) -> Training:
    """Weights are counts only if they are whole in every block."""
    y = np.zeros(len(rows.X)) if rows.y is None else rows.y
    plain = isinstance(rows.X, np.ndarray)  # the survey has checked it
    data = gate.learn(rows.X) if plain else gate.apply(schema, rows.X)
    training = training_set(data, y, bool(target.labels), rows.weights, known=target)
    return training if counts else replace(training, repeats=None)


def _summarise(train: Callable[[_Rows], Training], summarise: Summarise, rows: _Rows) -> Summary:
    weightless = rows.weights is not None and not np.any(rows.weights)
    return () if weightless else summarise(train(rows))
