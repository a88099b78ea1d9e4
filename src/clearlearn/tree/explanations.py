"""A tree in words: its rules, and the path of a row. All are plain records that print well."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from clearlearn.core.errors import counted
from clearlearn.core.target import Label
from clearlearn.core.text import Listing, Printable, aligned, inert, percent, rounded
from clearlearn.tree.conditions import Condition

_MOST_CLASSES = 4


@dataclass(frozen=True, repr=False)
class Leaf(Printable):
    """What the tree answers at a leaf, and the training rows behind it."""

    node: int
    prediction: Label
    support: float  # training rows
    shares: dict[Label, float]  # each class's share of their weight; empty for regression
    probabilities: dict[Label, float]  # the shares after smoothing, as predict_proba gives them

    def __str__(self) -> str:
        rows = counted(round(self.support), "row")
        if not self.shares:
            return f"{rounded(float(self.prediction))}  [{rows}]"
        ranked = sorted(
            (item for item in self.shares.items() if item[1]), key=lambda item: -item[1]
        )
        shares = [f"{inert(label)}: {percent(share)}" for label, share in ranked[:_MOST_CLASSES]]
        others = ", ..." if len(ranked) > _MOST_CLASSES else ""
        return f"{inert(self.prediction)}  [{rows}; {', '.join(shares)}{others}]"


@dataclass(frozen=True, repr=False)
class Rule(Leaf):
    """A leaf, with at most one condition per feature. Every row meets exactly one rule."""

    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return f"{self.premise()} then {super().__str__()}"

    def premise(self, most_levels: int | None = None) -> str:
        tests = [condition.words(most_levels) for condition in self.conditions]
        return f"if {' and '.join(tests) or 'anything'}"


@dataclass(frozen=True, repr=False)
class Step(Printable):
    """One test on a row's way down. ``value`` is the row's own; None is missing."""

    node: int
    value: float | str | None
    condition: Condition

    def __str__(self) -> str:
        seen = "missing" if self.value is None else inert(self.value).removesuffix(".0")
        return f"{inert(self.condition.feature.name)} = {seen}, so {self.condition}"


@dataclass(frozen=True, repr=False)
class Path(Leaf):
    """The leaf that a row reaches, and the tests that led there."""

    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return "\n".join([f"Predicts {super().__str__()}", *(f"  {step}" for step in self.steps)])


@dataclass(frozen=True, eq=False, repr=False)
class TreeExplanation(Printable):
    """A tree's rules, and each feature's share of the impurity that its splits remove."""

    target: str
    depth: int
    importances: dict[str, float]
    list_rules: Callable[[], Listing[Rule]]

    @cached_property
    def rules(self) -> Listing[Rule]:
        """Listed when first asked for, since a large tree's take far longer than all else here."""
        return self.list_rules()

    def __str__(self) -> str:
        return self.words()

    def words(self, most: int | None = None) -> str:
        """The text, or with ``most``, a digest of the rules that cover the most rows."""
        n_leaves = f"{len(self.rules):,} {'leaf' if len(self.rules) == 1 else 'leaves'}"
        lines = [f"A tree for {inert(self.target)}, with {n_leaves} and depth {self.depth}.", ""]
        shown = self.rules if most is None else sorted(self.rules, key=lambda r: -r.support)[:most]
        for rule in shown:
            lines += [rule.premise(most), f"    then {Leaf.__str__(rule)}"]
        if len(shown) < len(self.rules):
            share = 1 - sum(r.support for r in shown) / sum(r.support for r in self.rules)
            rest = counted(len(self.rules) - len(shown), "smaller rule")
            lines.append(f"... and {rest}, for {percent(share)} of the rows.")
        used = [(name, percent(share)) for name, share in self.importances.items() if share > 0]
        if used:
            lines += ["", *aligned([("Feature", "Importance"), *used[:most]])]
        return "\n".join(lines)
