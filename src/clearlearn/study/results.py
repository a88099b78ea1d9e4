"""What the main job found, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from clearlearn.core.records import Finding
from clearlearn.core.target import Label
from clearlearn.core.text import Printable
from clearlearn.report.study import study_text
from clearlearn.study.roles import Role


@dataclass(frozen=True)
class Entry:
    """One row of the leaderboard. ``size`` counts leaves or coefficients; boosting has none."""

    model: str
    score: float
    interval: tuple[float, float]
    size: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printable):
    """The winning estimator, fitted on all rows, with how well it does and what to know.

    ``score`` and its 95% ``interval`` allow for the tuning and for the choice among models.
    """

    source: str
    target: str
    task: str
    classes: dict[Label, int]  # rows per class
    positive: Label | None
    rows: int
    metric: str
    validation: str
    winner: str
    model: Any
    score: float
    interval: tuple[float, float]
    leaderboard: tuple[Entry, ...]
    columns: tuple[Role, ...]
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        return study_text(self)

    def to_dict(self) -> dict[str, Any]:
        """What ``fit --json`` prints."""
        plain = ["task", "target", "positive", "rows", "metric", "score", "interval", "validation"]
        return {name: getattr(self, name) for name in plain} | {
            "model": self.winner,
            "classes": list(self.classes),
            "leaderboard": [asdict(entry) for entry in self.leaderboard],
            "columns": [asdict(role) | {"used": role.used} for role in self.columns],
            "findings": [asdict(finding) for finding in self.findings],
        }
