"""Why a row is strange, as plain data."""

from dataclasses import dataclass

from clearlearn.cluster.profiles import told_apart
from clearlearn.core.text import Printable, aligned, inert, rounded

_MOST_REASONS, _WORTH_SAYING = 3, 0.2
_GIVEN = " (given the rest of the row)"


@dataclass(frozen=True)
class Oddity:
    """One cell's part of a row's score, and what was expected there.

    A number has the ``low`` and ``high`` ends of its usual range. ``in_context`` says that the
    value is ordinary in its column, and odd only beside the rest of the row.
    """

    column: str
    value: float | str | None
    amount: float
    expected: float | str | None
    low: float | None
    high: float | None
    in_context: bool

    def __str__(self) -> str:
        return self.words() + _GIVEN * self.in_context

    def words(self) -> str:
        if self.low is None or self.high is None or not isinstance(self.value, float):
            value = "missing" if self.value is None else self.value
            return inert(f"{self.column} is {value}, expected {self.expected}")
        value, low, high = told_apart(self.value, self.low, self.high)
        usual = low if low == high else f"{low} to {high}"
        return inert(f"{self.column} is {value}, expected {usual}")


@dataclass(frozen=True, repr=False)
class Verdict(Printable):
    """One row. The parts come largest first, and their amounts and ``rest`` add up to ``score``."""

    score: float
    anomaly: bool
    parts: tuple[Oddity, ...]
    rest: float = 0.0  # of the columns past the 20 that are listed

    @property
    def causes(self) -> tuple[Oddity, ...]:
        """The few cells that matter."""
        least = _WORTH_SAYING * self.parts[0].amount if self.parts else 0
        return tuple(part for part in self.parts[:_MOST_REASONS] if part.amount > least)

    @property
    def reason(self) -> str:
        given = any(part.in_context for part in self.causes)
        return "; ".join(part.words() for part in self.causes) + _GIVEN * given

    def __str__(self) -> str:
        if self.anomaly:
            return f"Anomaly, with score {rounded(self.score, 3)}: {self.reason}"
        return f"Not an anomaly, with score {rounded(self.score, 3)}"


@dataclass(frozen=True, repr=False)
class Normality(Printable):
    """What the detector takes as usual: per column, a range or the commonest level."""

    threshold: float
    n_groups: int
    usual: dict[str, str]

    def words(self, most: int = 30) -> str:
        groups = "one group" if self.n_groups == 1 else f"{self.n_groups} groups"
        heading = (
            f"Usual rows form {groups}. A score above {rounded(self.threshold, 3)} is flagged."
        )
        lines = aligned([("Column", "Usually"), *list(self.usual.items())[:most]], left=2)
        more = [f"and {len(self.usual) - most:,} more"] * (len(self.usual) > most)
        return "\n".join([heading, *lines, *more])

    def __str__(self) -> str:
        return self.words()
