"""What there is to say about a table that was read in pieces."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from clearlearn.core.errors import counted
from clearlearn.core.records import Finding


@dataclass(frozen=True)
class Notes:
    """The findings of many pieces: the first of each kind, and how many pieces had one."""

    first: dict[Any, Finding] = field(default_factory=dict)
    pieces: Counter[Any] = field(default_factory=Counter)

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Notes":
        first = {(finding.kind, finding.columns): finding for finding in findings}
        return cls(first, Counter(first.keys()))

    def __add__(self, other: "Notes") -> "Notes":
        return Notes(self.first | other.first | self.first, self.pieces + other.pieces)

    @property
    def findings(self) -> tuple[Finding, ...]:
        def whole(finding: Finding, others: int) -> Finding:
            more = f" That is in one piece of the table; {counted(others, 'other')} had the like."
            return replace(
                finding, message=finding.message + more * bool(others and finding.kind != "sampled")
            )

        return tuple(whole(finding, self.pieces[key] - 1) for key, finding in self.first.items())
