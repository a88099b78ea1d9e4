"""A normal distribution given the cells that a row has: o for those, and g for its gaps.

With covariance Σ and precision Λ = Σ⁻¹, each quantity has two forms. One inverts Λ[g, g] and the
other Σ[o, o], and the smaller is used. Rows with the same gaps share that inverse.

    mean of the gaps    −Λ[g, g]⁻¹ Λ[g, o] x[o]     Σ[g, o] Σ[o, o]⁻¹ x[o]
    their covariance     Λ[g, g]⁻¹                  Σ[g, g] − Σ[g, o] Σ[o, o]⁻¹ Σ[o, g]
"""

from typing import NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.kernel import inlined, kernel


class Gaps(NamedTuple):
    """The rows that have gaps, by their pattern of gaps."""

    rows: Indices
    starts: Indices  # where each pattern's rows start
    counts: Indices  # each pattern's gaps
    cells: Indices  # patterns × coordinates: those that it lacks, then the rest

    @classmethod
    def of(cls, missing: Mask) -> "Gaps":
        """From coordinates × rows."""
        rows = np.flatnonzero(missing.any(axis=0))
        keys = np.packbits(missing[:, rows], axis=0)
        order = np.lexsort((*keys, missing.sum(axis=0)[rows]))  # loops of one length are predicted
        firsts = np.flatnonzero(np.r_[True, np.diff(keys[:, order]).any(axis=0)])
        patterns = np.ascontiguousarray(missing.T[rows[order[firsts]]])
        cells = np.argsort(~patterns, axis=1, kind="stable")
        return cls(rows[order], np.r_[firsts, len(rows)], patterns.sum(axis=1), cells)


class Normals(NamedTuple):
    """Some components, and room to work on them."""

    covariances: Floats
    precisions: Floats
    volumes: Floats  # log det Σ
    packed: Floats
    inverse: Floats  # in the places of the cells that it is over
    vector: Floats

    @classmethod
    def of(cls, covariances: Floats, precisions: Floats, volumes: Floats) -> "Normals":
        room = np.empty((2, *covariances.shape[1:]))
        return cls(covariances, precisions, volumes, room[0], room[1], np.empty(room.shape[1]))


@kernel()
def fill(gaps: Gaps, normals: Normals, offsets: Floats, volumes: Floats) -> None:
    """Put its mean in each gap of ``offsets``, and log det Σ[o, o] in ``volumes``."""
    for p in range(len(gaps.counts)):
        lacking, known = gaps.cells[p, : gaps.counts[p]], gaps.cells[p, gaps.counts[p] :]
        for c in range(len(offsets)):
            few, volume = _invert(normals, c, lacking, known)
            for i in gaps.rows[gaps.starts[p] : gaps.starts[p + 1]]:
                x, volumes[c, i] = offsets[c, :, i], volume
                if few:
                    _multiply(-1.0, normals.precisions[c], lacking, known, x, normals.vector)
                    _multiply(1.0, normals.inverse, lacking, lacking, normals.vector, x)
                else:
                    _multiply(1.0, normals.inverse, known, known, x, normals.vector)
                    _multiply(1.0, normals.covariances[c], lacking, known, normals.vector, x)


@kernel()
def add_inverses(gaps: Gaps, normals: Normals, shares: Floats, sums: Floats, many: Floats) -> None:
    """By share, add Λ[g, g]⁻¹ to ``sums[0]``, or Σ[o, o]⁻¹ to ``sums[1]`` and 1 to ``many``."""
    for p in range(len(gaps.counts)):
        lacking, known = gaps.cells[p, : gaps.counts[p]], gaps.cells[p, gaps.counts[p] :]
        for c in range(len(shares)):
            few, share = _invert(normals, c, lacking, known)[0], 0.0
            for i in gaps.rows[gaps.starts[p] : gaps.starts[p + 1]]:
                share += shares[c, i]
            cells, total = (lacking, sums[0, c]) if few else (known, sums[1, c])
            many[c] += 0.0 if few else share
            for a in cells:
                for b in cells:
                    total[a, b] += share * normals.inverse[a, b]


@kernel()
def own_precisions(gaps: Gaps, normals: Normals, out: Floats) -> None:
    """The diagonal of Σ[o, o]⁻¹: each known cell's precision, given the others."""
    for p in range(len(gaps.counts)):
        lacking, known = gaps.cells[p, : gaps.counts[p]], gaps.cells[p, gaps.counts[p] :]
        for c in range(len(out)):
            few = _invert(normals, c, lacking, known)[0]
            for j in known:
                links = normals.precisions[c, j]
                precision = links[j] if few else normals.inverse[j, j]
                for a in lacking[: len(lacking) * few]:
                    for b in lacking:
                        precision -= links[a] * normals.inverse[a, b] * links[b]
                for i in gaps.rows[gaps.starts[p] : gaps.starts[p + 1]]:
                    out[c, j, i] = max(precision, 1e-12 * links[j])


@inlined
def _invert(normals: Normals, c: int, lacking: Indices, known: Indices) -> tuple[bool, float]:
    """Gauss-Jordan elimination. Returns whether it was of Λ[g, g], and log det Σ[o, o]."""
    few, packed = len(lacking) <= len(known), normals.packed
    matrix, cells = (normals.precisions[c], lacking) if few else (normals.covariances[c], known)
    n, volume, product = len(cells), normals.volumes[c] if few else 0.0, 1.0
    for a in range(n):
        for b in range(n):
            packed[a, b] = matrix[np.uint64(cells[a]), np.uint64(cells[b])]
    for pivot in range(n):
        product *= packed[pivot, pivot]
        if not 1e-10 < product < 1e10:  # logarithms are slow, so are taken only against overflow
            volume, product = volume + np.log(product), 1.0
        scale, packed[pivot, pivot] = 1 / packed[pivot, pivot], 1
        for b in range(n):
            packed[pivot, b] *= scale
        for a in range(n):
            if a != pivot:
                factor, packed[a, pivot] = packed[a, pivot], 0
                for b in range(n):
                    packed[a, b] -= factor * packed[pivot, b]
    for a in range(n):
        for b in range(n):
            normals.inverse[np.uint64(cells[a]), np.uint64(cells[b])] = packed[a, b]
    return few, volume + np.log(product)


@inlined
def _multiply(
    sign: float, matrix: Floats, rows: Indices, columns: Indices, x: Floats, out: Floats
) -> None:
    """out[rows] = sign · matrix[rows, columns] x[columns]."""
    for a in rows:
        total = 0.0
        for b in columns:
            total += matrix[np.uint64(a), np.uint64(b)] * x[np.uint64(b)]
        out[a] = sign * total
