"""A joint distribution of discrete variables, as a table with a row for each combination."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import InputError, quoted, require, suggestion
from clearlearn.core.text import Printable, aligned, rounded
from clearlearn.probability.discrete import Categorical
from clearlearn.probability.distribution import Seed, numbers
from clearlearn.probability.independence import IndependenceTest, pearson_test
from clearlearn.probability.information import entropy_of_shares
from clearlearn.probability.tallies import Tally, tally_of_counts, tally_of_rows

Event = Mapping[str, Any] | Callable[[dict[str, Any]], Any] | None
Names = str | Sequence[str]
Quantity = str | Callable[[dict[str, Any]], float]

MAX_CELLS = 10**7  # of a table laid out in full
_ROUNDING = 1e-9
_SHOWN = 40


@dataclass(frozen=True, repr=False)
class BayesRule(Printable):
    """posterior = likelihood × prior / evidence."""

    prior: float
    likelihood: float
    evidence: float
    posterior: float

    def __float__(self) -> float:
        return self.posterior

    def __str__(self) -> str:
        prior, likelihood, evidence, posterior = map(rounded, vars(self).values())
        return (
            f"P(H | E) = P(E | H) P(H) / P(E) = {likelihood} × {prior} / {evidence} = {posterior}"
        )


class JointTable(Printable):
    """Built from counts or probabilities: an array, nested dicts, or a dict keyed by tuples.

    An event is a dict from names to a value, a list of values or a test of one value; or a
    function of a whole row. Keywords stand for the dict.

    >>> balls = {"first": {"red": 6, "blue": 2}, "second": {"red": 1, "blue": 3}}
    >>> JointTable(balls, ["box", "colour"]).probability(box="first", given={"colour": "red"})
    0.8571428571428571
    """

    def __init__(self, counts: Any, names: Names | None = None, levels: Any = None) -> None:
        framed = hasattr(counts, "columns")
        require(not framed, "Use from_frame for a row each, or from_counts for a cross-table.")
        self._tally = counts if type(counts) is Tally else tally_of_counts(counts, names, levels)

    @classmethod
    def from_counts(
        cls, counts: Any, names: Names | None = None, levels: Any = None
    ) -> "JointTable":
        """As the constructor, and also from a pandas cross-table."""
        return cls(tally_of_counts(counts, names, levels))

    @classmethod
    def from_frame(
        cls, frame: Any, columns: Names | None = None, weights: Any = None
    ) -> "JointTable":
        """Count a frame's rows. ``weights`` may name a column. Missing is the level None."""
        return cls(tally_of_rows(frame, columns, weights))

    @property
    def names(self) -> tuple[str, ...]:
        return self._tally.names

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        return dict(zip(self.names, self._tally.levels, strict=True))

    @property
    def total(self) -> float:
        return float(self._tally.counts.sum())

    @property
    def p(self) -> Floats:
        """The probabilities, with an axis for each variable."""
        table = np.zeros(_bounded(tuple(map(len, self._tally.levels))))
        table[tuple(self._tally.codes.T)] = self._tally.counts / self.total
        return table

    def __getitem__(self, values: Any) -> float:
        """The probability of one value of each variable."""
        values = values if isinstance(values, tuple) else (values,)
        require(len(values) == len(self.names), f"Give a value for each of {quoted(self.names)}.")
        return self.probability(dict(zip(self.names, values, strict=True)))

    def probability(self, event: Event = None, /, given: Event = None, **values: Any) -> float:
        """P(event), or P(event | given)."""
        table = self if given is None else self.given(given)
        inside = table._holds(event) & table._holds(values)
        return min(1.0, float(table._tally.counts[inside].sum()) / table.total)

    def given(self, event: Event = None, /, **values: Any) -> "JointTable":
        """The distribution of the same variables, once the event is known to have happened."""
        inside = self._holds(event) & self._holds(values)
        require(inside.any(), "The condition has probability 0, so nothing follows from it.")
        return JointTable(self._tally.rows(inside))

    def marginal(self, *names: Names) -> "JointTable":
        """The distribution of these variables alone."""
        return JointTable(self._tally.summed_to(self._axes(*names)))

    def conditional(self, names: Names, /, given: Event = None, **values: Any) -> "JointTable":
        """The distribution of these variables, given an event."""
        return self.given(given, **values).marginal(names)

    def bayes(self, hypothesis: Event, evidence: Event) -> BayesRule:
        """P(hypothesis | evidence), with the terms of Bayes' rule that make it."""
        return BayesRule(
            self.probability(hypothesis),
            self.probability(evidence, given=hypothesis),
            self.probability(evidence),
            self.probability(hypothesis, given=evidence),
        )

    def independent(self, a: Names, b: Names, given: Names = ()) -> bool:
        """Whether P(a, b | given) = P(a | given) P(b | given) everywhere, but for rounding."""
        return bool(np.abs(self._lifts(a, b, given) - 1).max() < _ROUNDING)

    def independence_test(self, a: Names, b: Names) -> IndependenceTest:
        """Whether counts of a sample show that ``a`` and ``b`` depend on each other."""
        rows, columns = self._groups(a), self._groups(b)
        table = np.zeros(_bounded((int(rows.max()) + 1, int(columns.max()) + 1)))
        np.add.at(table, (rows, columns), self._tally.counts)
        return pearson_test(table)

    def expectation(self, quantity: Quantity) -> float:
        """The mean of a variable, or of a function of a row."""
        return float(self._tally.counts @ self._values(quantity)) / self.total

    def variance(self, quantity: Quantity) -> float:
        return self.covariance(quantity, quantity)

    def covariance(self, a: Quantity, b: Quantity) -> float:
        first, second = (self._values(q) - self.expectation(q) for q in (a, b))
        return float(self._tally.counts @ (first * second)) / self.total

    def entropy(self, *names: Names, given: Names = ()) -> float:
        """H(names | given), in bits. With no names, that of all the variables."""
        both, known = (
            entropy_of_shares(np.bincount(self._groups(*some), self._tally.counts) / self.total)
            for some in ((*(names or self.names), given), (given,))
        )
        return max(0.0, float(both - known))

    def mutual_information(self, a: Names, b: Names, given: Names = ()) -> float:
        """I(a; b | given), in bits."""
        return max(0.0, float(self._tally.counts @ np.log2(self._lifts(a, b, given))) / self.total)

    def sample(self, size: int, random_state: Seed = None) -> dict[str, list[Any]]:
        """Random rows, as a dict of columns."""
        rows = Categorical(self._tally.counts / self.total).sample(size, random_state)
        return {name: self._tally.column(j, rows) for j, name in enumerate(self.names)}

    def __str__(self) -> str:
        shares, shown = self._tally.counts / self.total, slice(_SHOWN)
        columns = [self._tally.column(j, shown) for j in range(len(self.names))]
        rows = zip(*columns, map(rounded, shares[shown]), strict=True)
        lines = aligned([(*self.names, "P"), *rows], left=len(self.names))
        return "\n".join(lines + [f"and {len(shares) - _SHOWN:,} more"] * (len(shares) > _SHOWN))

    def _axes(self, *names: Names) -> list[int]:
        flat = [name for some in names for name in ([some] if isinstance(some, str) else some)]
        for name in flat:
            if name not in self.names:
                raise InputError(
                    f"There is no variable {name!r}. {suggestion(str(name), self.names)}"
                )
        return [self.names.index(name) for name in dict.fromkeys(flat)]

    def _groups(self, *names: Names) -> Indices:
        return self._tally.groups(self._axes(*names))

    def _lifts(self, a: Names, b: Names, given: Names) -> Floats:
        """For each row, P(a, b | given) / (P(a | given) P(b | given))."""

        def mass(*names: Names) -> np.ndarray:
            groups = self._groups(*names, given)
            return np.bincount(groups, self._tally.counts)[groups]

        return mass(a, b) / mass(a) * (mass() / mass(b))

    def _holds(self, event: Event) -> Mask:
        if callable(event):
            return np.array([bool(event(row)) for row in self._tally.records()])
        require(isinstance(event, Mapping | None), "An event is a dict, such as {'colour': 'red'}.")
        inside = np.ones(len(self._tally.counts), bool)
        for name, wanted in (event or {}).items():
            inside &= self._tally.matches(self._axes(name)[0], wanted)
        return inside

    def _values(self, quantity: Quantity) -> Floats:
        if callable(quantity):
            return numbers(
                [quantity(row) for row in self._tally.records()], "The function's values"
            )
        values = numbers(self._tally.column(self._axes(quantity)[0]), f"The levels of {quantity!r}")
        require(not np.isnan(values).any(), f"{quantity!r} has gaps. Leave them out with given().")
        return values


def _bounded(shape: tuple[int, ...]) -> tuple[int, ...]:
    cells = prod(shape)
    require(cells <= MAX_CELLS, f"{cells:,} cells pass the limit of {MAX_CELLS:,}. Group levels.")
    return shape
