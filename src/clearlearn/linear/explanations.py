"""A linear model in words: its coefficients."""

from dataclasses import dataclass

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import counted
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, inert, rounded, signed

_MOST_CLASSES = 5


@dataclass(frozen=True, eq=False, repr=False)
class LinearExplanation(Printable):
    """Coefficients in the user's units. Arrays have one row per output.

    ``outputs`` names the class whose score each row gives, and is empty for regression.
    ``importances`` is the standard deviation of each feature's part of the score.
    """

    target: str
    outputs: tuple[Label, ...]
    intercept: Floats
    terms: tuple[str, ...]
    coefficients: Floats
    strengths: Floats  # per term: its largest coefficient times its standard deviation
    references: dict[str, str]
    importances: dict[str, float]
    penalty: float

    def __str__(self) -> str:
        return self.words()

    def words(self, most: int | None = None) -> str:
        """The text, or with ``most``, a digest of the terms that move the score most."""
        shown = (
            np.arange(len(self.terms))
            if most is None
            else np.argsort(-self.strengths, stable=True)[:most]
        )
        some = slice(None if most is None else _MOST_CLASSES)
        heads = (
            [str(label) for label in self.outputs[some]]
            if len(self.outputs) > 1
            else ["Coefficient"]
        )
        rows = [(self.terms[t], *map(signed, self.coefficients[some, t])) for t in shown]
        table = aligned(
            [("Term", *heads), *rows, ("(intercept)", *map(signed, self.intercept[some]))]
        )
        notes = []
        if len(shown) < len(self.terms):
            notes.append(f"... and {counted(len(self.terms) - len(shown), 'weaker term')}.")
        if len(heads) < len(self.outputs):
            notes.append(f"The first {len(heads)} of {len(self.outputs)} classes are shown.")
        if self.references:
            bases = ", ".join(f"{name}={level}" for name, level in self.references.items())
            notes.append(f"Levels are compared with {inert(bases)}.")
        if any(self.terms[t].endswith(" is missing") for t in shown):
            notes.append(
                "A missing number counts as its column's mean, plus its 'is missing' term."
            )
        return "\n".join([self.opening(), "", *table, *notes])

    def opening(self) -> str:
        target = inert(self.target)
        if not self.outputs:
            kind, adds_to = "linear", target
        elif len(self.outputs) == 1:
            kind, adds_to = "logistic", f"the log odds that {target} is {inert(self.outputs[0])}"
        else:
            kind, adds_to = "logistic", "each class's score, and the highest score wins"
        penalty = f", with penalty {rounded(self.penalty, 3)}" if self.penalty else ""
        return (
            f"A {kind} regression for {target}{penalty}.\n"
            f"Each unit or level adds its coefficient to {adds_to}."
        )
