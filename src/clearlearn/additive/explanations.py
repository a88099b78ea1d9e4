"""An additive model in words. A long curve prints as the few ranges that describe it best."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clearlearn.additive.terms import MISSING, Axis, Term
from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import counted
from clearlearn.core.schema import Feature, Schema
from clearlearn.core.target import Label
from clearlearn.core.text import Printable, aligned, exact, inert, rounded

_MOST_RANGES = {1: 8, 2: 4}  # per axis of a printed table, by the number of axes
_MOST_LEVELS = 20  # each gets its own line, in a table of one column
_MOST_CLASSES = 5
_NEGLIGIBLE = 0.002  # of a term's variance


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Printable):
    """One term. ``values`` is outputs × bins (× bins), and ``labels`` names each axis's bins."""

    name: str
    features: tuple[Feature, ...]
    axes: tuple[Axis, ...]
    values: Floats
    shares: Floats
    importance: float

    @classmethod
    def of(cls, term: Term, schema: Schema) -> "Effect":
        features = tuple(schema.features[axis.feature] for axis in term.axes)
        name = term.name(schema)
        return cls(name, features, term.axes, term.values, term.shares, term.importance)

    @property
    def labels(self) -> tuple[tuple[str, ...], ...]:
        return tuple(
            tuple(_label(feature, axis, np.array([b])) for b in range(axis.n_bins))
            for feature, axis in zip(self.features, self.axes, strict=True)
        )

    @property
    def size(self) -> int:
        """The most numbers that its printed table holds, per output."""
        return int(np.prod([min(a.n_bins - 1, self._most(a)) for a in self.axes]))

    def digest(self) -> tuple[list[list[str]], Floats, Floats]:
        """The table with like bins merged: each axis's labels, the mean values, and the shares."""
        totals, shares, labels = self.values * self.shares, self.shares, []
        for a, (feature, axis) in enumerate(zip(self.features, self.axes, strict=True)):
            groups = self._groups(a)
            totals = np.stack([totals.take(g, a + 1).sum(a + 1) for g in groups], a + 1)
            shares = np.stack([shares.take(g, a).sum(a) for g in groups], a)
            labels.append([_label(feature, axis, group) for group in groups])
        return labels, totals / np.where(shares > 0, shares, np.nan), shares

    def __str__(self) -> str:
        return "\n".join(self.lines(tuple(map(str, range(len(self.values))))))

    def lines(self, classes: tuple[str, ...]) -> list[str]:
        """A heading and a table. A pair shows the class that it moves most."""
        labels, values, shares = self.digest()
        heading = f"{inert(self.name)} (importance {rounded(self.importance, 3)})"
        if len(self.axes) == 1:
            heads = [*(classes if len(classes) > 1 else ["adds"]), "rows"]
            cells = [
                [*map(self.number, column), f"{share:.1%}"]
                for column, share in zip(values[: len(classes)].T, shares, strict=True)
            ]
        else:
            k = int(np.nansum(np.abs(values) * shares, axis=(1, 2))[: len(classes)].argmax())
            heading += f", for {inert(classes[k])}" if len(classes) > 1 else ""
            heads, cells = labels[1], [list(map(self.number, row)) for row in values[k]]
        rows = [(label, *row) for label, row in zip(labels[0], cells, strict=True)]
        return [heading, *(f"  {line}" for line in aligned([("", *heads), *rows]))]

    def number(self, value: float) -> str:
        """To the same decimal place throughout the table."""
        if np.isnan(value):
            return ""
        places = 1 - int(np.floor(np.log10(self.importance or 1)))
        return f"{value:+z,.{max(places, 0)}f}" if -12 < places < 8 else f"{value:+.2e}"

    def _most(self, axis: Axis) -> int:
        listed = axis.is_category and len(self.axes) == 1 and axis.n_bins <= _MOST_LEVELS + 1
        return _MOST_LEVELS if listed else _MOST_RANGES[len(self.axes)]

    def _groups(self, a: int) -> list[Indices]:
        """The bins of each printed line: neighbouring numbers, or levels of like effect."""
        axis, most = self.axes[a], self._most(self.axes[a])
        shares = np.moveaxis(self.shares, a, 0).reshape(axis.n_bins, 1, -1)
        values = np.moveaxis(self.values, a + 1, 0).reshape(axis.n_bins, len(self.values), -1)
        values = values / (self.importance or 1)
        bins = np.arange(1, axis.n_bins)
        if axis.is_category and len(self.axes) == 1:
            k = (values**2 * shares).sum(axis=(0, 2)).argmax()
            bins = bins[np.argsort(-values[bins, k, 0], stable=True)]
        few = len(bins) <= most
        ends = range(len(bins) + 1) if few else _best_ends(values[bins], shares[bins], most)
        groups = [bins[start:end] for start, end in pairwise(ends)]
        return [*groups, np.array([MISSING])] if shares[MISSING].any() else groups


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveExplanation(Printable):
    """Every term, most important first. ``outputs`` names each output's class, if any."""

    target: str
    outputs: tuple[Label, ...]
    intercept: Floats
    effects: tuple[Effect, ...]
    unused: tuple[str, ...]  # the features that are in no term

    @property
    def importances(self) -> dict[str, float]:
        """The standard deviation of each term's part of the score."""
        return {effect.name: effect.importance for effect in self.effects}

    def __str__(self) -> str:
        return self.words()

    def words(self, most: int | None = None) -> str:
        """The text, or a digest that stops once it has ``most`` lines of tables."""
        classes = tuple(map(str, self.outputs[: most and _MOST_CLASSES])) or ("",)
        lines: list[str] = []
        for shown, effect in enumerate(self.effects):
            if most is not None and len(lines) >= most:
                rest = [inert(weaker.name) for weaker in self.effects[shown:]]
                lines += ["", f"... and {counted(len(rest), 'weaker term')}: {_some(rest, 5)}."]
                break
            lines += ["", *effect.lines(classes)]
        if len(classes) < len(self.outputs):
            lines.append(f"The first {len(classes)} of {len(self.outputs)} classes are shown.")
        if self.unused:
            lines += ["", f"Adding nothing, and dropped: {inert(_some(list(self.unused), 8))}."]
        return "\n".join([*self.heading(len(classes)), *lines])

    def heading(self, n_shown: int) -> list[str]:
        target, start = inert(self.target), ", ".join(map(rounded, self.intercept[:n_shown]))
        if not self.outputs:
            score = "The prediction"
        elif len(self.outputs) == 1:
            score = f"The log odds that {target} is {inert(self.outputs[0])}"
        else:
            score = "The class with the highest score wins. The score"
        return [
            f"An additive model for {target}, with {counted(len(self.effects), 'term')}.",
            f"{score} starts at {start}, and each term adds to it.",
            "A range, or a group of levels, shows its mean.",
        ]


def _best_ends(values: Floats, shares: Floats, most: int) -> list[int]:
    """Cut bins into ranges, each time where that explains most of the variance."""
    totals, weights = (np.cumsum(np.insert(x, 0, 0, 0), 0) for x in (values * shares, shares))

    def explained(start: int | Indices, end: int | Indices) -> Floats:
        squares = (totals[end] - totals[start]) ** 2
        return (squares / (weights[end] - weights[start] + 1e-12)).sum(axis=(-2, -1))

    ends = [0, len(values)]
    while len(ends) <= most:
        gains = np.zeros(len(values))
        for start, end in pairwise(ends):
            cuts = np.arange(start + 1, end)
            gains[cuts] = explained(start, cuts) + explained(cuts, end) - explained(start, end)
        if gains.max() < _NEGLIGIBLE:
            break
        ends = sorted([*ends, int(gains.argmax())])
    return ends


def _label(feature: Feature, axis: Axis, bins: Indices) -> str:
    if bins[0] == MISSING:
        return "missing"
    if axis.is_category:
        levels = np.flatnonzero(np.isin(axis.level_bins, bins))
        return _some([feature.levels[k] for k in levels], 2)
    low, high = bins[0] - 2, bins[-1] - 1
    if low < 0 and high == len(axis.cuts):
        return "any value"
    if feature.kind == "flag":
        return "false" if low < 0 else "true"
    if low < 0:
        return f"up to {exact(axis.cuts[high])}"
    if high == len(axis.cuts):
        return f"over {exact(axis.cuts[low])}"
    return f"{exact(axis.cuts[low])} to {exact(axis.cuts[high])}"


def _some(names: list[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
