"""Training rows that are never all in memory: a way to pass over them, and a sample.

A learner hands ``summed`` the same function of a block of rows that it uses in memory. That
function may be sent to another machine, so it should refer to little.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.blocks import row_blocks, summed
from clearlearn.core.parts import Summary
from clearlearn.core.target import with_class_weights
from clearlearn.core.training import Training

Summarise = Callable[[Training], Summary]

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLED = 200_000, 8_000_000, 2_000
_BLOCK_ROWS = 2**15


class Totals(NamedTuple):
    """Of some training rows. ``y`` is summed about a shift, so that an offset costs no digits."""

    rows: int
    repeats: float  # the rows that they stand for
    weight: float
    log_weights: float  # of the weights that are not counts
    by_class: Floats  # the weight of each class
    first: float  # Σ weight (y − shift)
    second: float  # Σ weight (y − shift)²

    @classmethod
    def of(cls, training: Training, shift: float | None = None) -> "Totals":
        weights, repeats = training.weights, training.repeats
        by_class, first, second = np.empty(0), 0.0, 0.0
        if training.n_classes:
            by_class = np.bincount(training.y, weights, training.n_classes).astype(np.float64)
        elif shift is not None:
            steps = training.y - shift
            weighted = steps if weights is None else weights * steps
            first, second = float(weighted.sum()), float(np.einsum("i,i", weighted, steps))
        return cls(
            len(training),
            float(len(training) if repeats is None else repeats.sum()),
            training.total_weight,
            0.0 if weights is None or weights is repeats else float(np.log(weights).sum()),
            by_class,
            first,
            second,
        )


@dataclass(frozen=True, eq=False)
class Stream:
    """``sample`` is uniform over the rows, with the schema and the classes of them all."""

    sample: Training
    summed: Callable[[Summarise], Summary]  # one pass, adding up the summary of each block

    @classmethod
    def over(cls, training: Training, n_sampled: int) -> "Stream":
        """Rows that are in memory, for a learner whose own working arrays would not fit."""
        places = np.arange(len(training))
        blocks = [places[rows] for rows in row_blocks(len(training), _BLOCK_ROWS)]
        sample = training[np.flatnonzero(is_sampled(places, n_sampled / len(training)))]
        return cls(sample, lambda work: summed(lambda rows: work(training[rows]), blocks))

    @cached_property
    def shift(self) -> float:
        """A typical value of a regression target."""
        return 0.0 if self.sample.n_classes else float(self.sample.y.mean())

    @property
    def totals(self) -> Totals:
        """They take a pass, once.

        No pass may start inside a ``cached_property``: Python 3.11 holds one lock for all
        instances, and fits that share passes would wait for each other.
        """
        if "_totals" not in vars(self):
            vars(self)["_totals"] = Totals(*self.summed(partial(Totals.of, shift=self.shift)))
        return vars(self)["_totals"]

    def summed_with_totals(self, summarise: Summarise) -> Summary:
        """As ``summed``, finding ``totals`` in the same pass."""
        count, of = len(Totals._fields), partial(Totals.of, shift=self.shift)
        both = self.summed(lambda rows: (*of(rows), *summarise(rows)))
        vars(self)["_totals"] = Totals(*both[:count])
        return both[count:]

    def with_class_weights(self, class_weight: Any) -> "Stream":
        if class_weight is None:
            return self
        totals, target = self.totals.by_class, self.sample.target
        weighted = with_class_weights(totals, class_weight, target, np.arange(len(totals)))
        return self.changed(partial(_weighted, weighted / np.where(totals > 0, totals, 1)))

    def without_text(self) -> "Stream":
        if self.sample.data.words is None:
            return self
        return self.changed(lambda rows: replace(rows, data=rows.data.without_text()))

    def changed(self, change: Callable[[Training], Training]) -> "Stream":
        """The same rows, with a change made to each block as it is read."""
        return Stream(change(self.sample), lambda work: self.summed(partial(_after, change, work)))


def _weighted(factors: Floats, rows: Training) -> Training:
    weights = factors[rows.y] * (1 if rows.weights is None else rows.weights)
    rows = replace(rows, weights=weights)
    return rows if weights.all() else rows[np.flatnonzero(weights)]


def _after(change: Callable[[Training], Training], summarise: Summarise, rows: Training) -> Summary:
    rows = change(rows)
    return summarise(rows) if len(rows) else ()


def sample_size(n_columns: int) -> int:
    return int(np.clip(_SAMPLE_CELLS // n_columns, _FEWEST_SAMPLED, _SAMPLE_ROWS))


def is_sampled(positions: Indices, share: float) -> Mask:
    """About this share of the rows, by position alone, so however the table is cut up."""
    return scrambled(positions, 0) >> np.uint64(11) < share * 2.0**53


def scrambled(numbers: np.ndarray, seed: int) -> np.ndarray:
    """A well-mixed 64-bit hash of each whole number: the finaliser of SplitMix64."""
    x = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
