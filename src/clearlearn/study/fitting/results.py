"""What the main job found, as plain data."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from clearlearn.core.arrays import Indices
from clearlearn.core.records import Finding
from clearlearn.core.target import Label
from clearlearn.core.text import Printable
from clearlearn.evaluate.outcomes import Outcomes
from clearlearn.report.study import study_text
from clearlearn.study.checks.roles import Role
from clearlearn.study.fitting.candidates import Learner
from clearlearn.study.fitting.contest import Contest

if TYPE_CHECKING:
    from clearlearn.study.fitting.curves import Curves


@dataclass(frozen=True)
class Entry:
    """One row of the leaderboard. ``size`` counts the parts to read; boosting has none."""

    model: str
    score: float
    interval: tuple[float, float]
    size: int | None


@dataclass(frozen=True, eq=False)
class Alternative:
    """A simpler model than the winner, scored on the same folds and fitted on all rows."""

    entry: Entry
    model: Any


@dataclass(frozen=True, eq=False)
class Trial:
    """How the leaderboard came about, by model name. Boosting has outcomes only."""

    contest: Contest
    positions: Indices  # of its rows, in the table or in a streamed table's sample
    learners: dict[str, Learner]
    fitted: dict[str, Any]  # on all rows
    outcomes: dict[str, Outcomes]  # out of fold, in the order of the plan's splits
    arguments: dict[str, Any]  # of ``fit``, where they differ from its defaults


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
    small_tree: Alternative | None  # where the additive model wins
    columns: tuple[Role, ...]
    findings: tuple[Finding, ...]
    trial: Trial

    def __str__(self) -> str:
        return study_text(self)

    @cached_property
    def curves(self) -> "Curves":
        """Error against complexity and against the number of rows. They take a few more fits."""
        from clearlearn.study.fitting.curves import curves_of

        return curves_of(self)

    def to_html(self, rows: bool = False) -> str:
        """One self-contained page. It shows no rows of the table, unless ``rows`` is true."""
        from clearlearn.study.fitting.page import study_html

        return study_html(self, rows)

    def _repr_html_(self) -> str:
        from clearlearn.study.fitting.page import study_html

        return study_html(self, False, embedded=True)

    def to_dict(self) -> dict[str, Any]:
        """What ``fit --json`` prints."""
        plain = ["task", "target", "positive", "rows", "metric", "score", "interval", "validation"]
        return {name: getattr(self, name) for name in plain} | {
            "model": self.winner,
            "classes": list(self.classes),
            "leaderboard": [asdict(entry) for entry in self.leaderboard],
            "small_tree": self.small_tree and asdict(self.small_tree.entry),
            "columns": [asdict(role) | {"used": role.used} for role in self.columns],
            "findings": [asdict(finding) for finding in self.findings],
        }
