"""Each number alone: how far into its tail a value lies, and a scale on which tails are short."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from clearlearn.anomaly.tails import learn_bends
from clearlearn.anomaly.tally import Tally
from clearlearn.cluster.scaling import fenced, on_one_scale
from clearlearn.core.arrays import Codes, Floats, Indices, read_only
from clearlearn.core.errors import require
from clearlearn.core.kernel import inlined, kernel

_KNOTS = np.linspace(-4, 4, 33)  # normal scores of the stored quantiles
_SHARES = np.vectorize(NormalDist().cdf)(_KNOTS)
_FARTHEST = 1e100
_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
_ARTANH_SERIES = tuple(1 / power for power in range(19, 0, -2))


class Runs(NamedTuple):
    """Cells in runs that each lie in one column: whole columns, or a sparse matrix's entries."""

    values: Floats
    starts: Indices  # of each run, and of the end
    columns: Indices  # of each run

    @classmethod
    def of(cls, rows: Floats) -> "Runs":
        n, width = rows.shape
        return cls(read_only(rows.ravel("F")), np.arange(width + 1) * n, np.arange(width))


@dataclass(frozen=True, eq=False)
class Margins:
    """Per number: quantiles, the surprise of each, and the warp that shortens a long tail.

    A value at a distance u from the median becomes log(1 + bend · u) / bend, in units of
    ``scales``. Each side has its own bend, which is 0 for a tail no longer than a normal's.
    """

    quantiles: Floats  # numbers × knots
    surprises: Floats
    bends: Floats  # 2 × numbers: below the median, and above
    scales: Floats

    @property
    def medians(self) -> Floats:
        return self.quantiles[:, len(_KNOTS) // 2]

    def warped(self, values: Floats) -> Floats:
        """Of rows × numbers."""
        return self.warped_runs(Runs.of(values)).reshape(values.shape, order="F")

    def warped_runs(self, runs: Runs) -> Floats:
        out = np.empty(len(runs.values))
        _warp(
            *runs, _for_kernel(self.medians), _for_kernel(self.bends), _for_kernel(self.scales), out
        )
        return out

    def warped_tally(self, tally: Tally) -> Tally:
        runs = Runs(read_only(tally.values), tally.starts, np.arange(len(self.scales)))
        return replace(tally, values=self.warped_runs(runs))

    def unwarped(self, points: Floats) -> Floats:
        offsets = points * self.scales
        rates = np.where(offsets > 0, self.bends[1], -self.bends[0])
        grown = np.expm1(np.minimum(rates * offsets, 200))
        return self.medians + np.divide(grown, rates, out=offsets, where=rates != 0)

    def tidied(self, middle: Floats, low: Floats, high: Floats) -> list[Floats]:
        """Expected values as the column could hold them: in its range, and whole if it is."""
        least, most = self.quantiles[:, [0, -1]].T
        least = np.where(self.quantiles[:, 6] >= 0, np.maximum(least, 0), least)
        whole, near = (self.quantiles % 1 == 0).all(axis=1), middle.round()
        wholes = near, np.minimum(np.ceil(low), near), np.maximum(np.floor(high), near)
        pairs = zip(wholes, (middle, low, high), strict=True)
        return [np.clip(np.where(whole, *pair), least, most) + 0.0 for pair in pairs]

    def surprise(self, values: Floats) -> Floats:
        """−log of the share of rows as far out as each cell. A gap has none."""
        return self.surprise_of_runs(Runs.of(values)).reshape(values.shape, order="F")

    def surprise_of_runs(self, runs: Runs) -> Floats:
        out = np.empty(len(runs.values))
        _interpolate(*runs, _for_kernel(self.quantiles), _for_kernel(self.surprises), out)
        return out

    def check(self, width: int) -> None:
        parts = self.quantiles, self.surprises, self.bends, self.scales
        wanted = [(width, len(_KNOTS))] * 2 + [(2, width), (width,)]
        require([part.shape for part in parts] == wanted, "the margins are misshapen")
        finite = all(np.isfinite(part).all() for part in parts)
        signs = (self.scales > 0).all() and (self.bends >= 0).all()
        require(finite and signs, "the margins are malformed")


def learn_margins(values: Floats) -> Margins:
    """From rows × numbers."""
    tally = Tally.of_columns(values.T)
    return with_shared_unit(own_margins(tally), tally)[0]


def with_shared_unit(margins: Margins, tally: Tally) -> tuple[Margins, Codes]:
    """Ratings, pixels and the like get one scale and no bend. Also gives which they are."""
    least, most = margins.quantiles[:, [0, -1]].T
    bends, scales = margins.bends.copy(), margins.scales.copy()
    if len(alike := on_one_scale(least, most, np.arange(len(least), dtype=np.int32))):
        variances = tally.variances(tally.values - tally.per_value(margins.medians))
        bends[:, alike], scales[alike] = 0, variances[alike].mean() ** 0.5
    return replace(margins, bends=bends, scales=scales), alike


def own_margins(tally: Tally) -> Margins:
    """Each scale is the deviation of the warped values, with wild ones held at a fence."""
    places = tally.places((_SHARES[:, None] * tally.sizes).astype(int))
    as_far = tally.sizes - np.maximum(*tally.sides(places))
    surprises = -np.log(np.minimum(1, 2 * as_far / tally.sizes))
    quantiles = tally.values[places]
    units = np.ptp(quantiles, axis=0)
    units = np.where(units > 0, units, np.maximum(np.abs(quantiles[0]), 1) / 1000)
    margins = Margins(quantiles.T.copy(), surprises.T.copy(), learn_bends(tally), units)
    points = margins.warped_tally(tally)
    held = np.clip(points.values, *map(tally.per_value, fenced(points.sizes, points.at)))
    variances = tally.variances(held)
    return replace(margins, scales=units * np.where(variances > 0, variances, 1) ** 0.5)


def _for_kernel(array: Floats) -> Floats:
    """The one layout that the kernels are compiled for."""
    return read_only(np.ascontiguousarray(array))


@kernel()
def _warp(
    values: Floats,
    starts: Indices,
    columns: Indices,
    medians: Floats,
    bends: Floats,
    scales: Floats,
    out: Floats,
) -> None:
    for run, j in enumerate(columns):
        median, scale, down, up = medians[j], scales[j], -bends[0, j], bends[1, j]
        far = _FARTHEST * scale
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            offset = min(max(values[i] - median, -far), far)
            rate = up if offset > 0 else down
            bent = rate * offset > 0  # not so for a gap
            out[i] = (_log1p(rate * offset) if bent else offset) / (rate * scale if bent else scale)


@inlined
def _log1p(u: float) -> float:
    """log(1 + u) for u ≥ 0. The C library's is not vectorised, and was a quarter of scoring.

    Write 1 + u as 2ᵏ m, with m between √½ and √2. Its log is k log 2 + 2 artanh((m − 1) / (m + 1)).
    """
    bits = np.float64(1 + u).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52  # a float's exponent lies above its lowest 52 bits
    m = np.int64(bits - (k << 52)).view(np.float64)
    ratio, series = (m - 1 if k else u) / (m + 1), 0.0
    for coefficient in _ARTANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.int32(k) * np.log(2.0) + 2 * ratio * series


@kernel()
def _interpolate(
    values: Floats,
    starts: Indices,
    columns: Indices,
    quantiles: Floats,
    surprises: Floats,
    out: Floats,
) -> None:
    """``np.interp`` on each run, with 0 for a gap, by a binary search of the 33 knots."""
    for run, j in enumerate(columns):
        knots, heights = quantiles[j], surprises[j]
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            value, at = min(max(values[i], knots[0]), knots[32]), np.uint64(0)
            for halvings in range(5):  # with no branch to mispredict
                step = np.uint64(16 >> halvings)
                at += step * np.uint64(knots[at + step] <= value)
            after = at + np.uint64(1)
            along = (value - knots[at]) / max(knots[after] - knots[at], 1e-300)
            height = heights[at] + along * (heights[after] - heights[at])
            out[i] = height if value == value else 0.0
