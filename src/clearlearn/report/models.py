"""A fitted model, drawn: on the study's page, and by itself in a notebook."""

from functools import partial
from typing import Any

from clearlearn.core.errors import counted
from clearlearn.core.text import rounded, signed
from clearlearn.plot.effects import effect_picture, fact_grid
from clearlearn.plot.weights import coefficient_bars
from clearlearn.report.blocks import Code, Fold, Table, folded_table, panels

_SPREAD_LEAVES, _OPEN_LEAVES, _MOST_LEAVES = 8, 20, 800
_MOST_BARS, _BARS_PER_CLASS, _MOST_LISTED = 20, 8, 300
_MOST_PARTS, _MOST_LINES = 25, 200


def model_blocks(model: Any, rows: bool) -> list[Any]:
    """Explanations are told apart by name, so that showing one does not import every learner."""
    explanation = model.explain()
    name = type(explanation).__name__
    if name == "SupportExplanation" and not rows:
        return [
            *explanation.heading.split("\n"),
            "Support vectors are rows of the table, so only explain or --show-rows lists them.",
        ]
    return _SHOWN.get(name, _in_words)(model, explanation)


def cluster_panels(clusters: Any) -> list[Any]:
    from clearlearn.plot.groups import trait_bars

    return [
        "Each figure is the cluster's mean or share, with that of all rows under it. Bars show how "
        "far apart the two are, in standard deviations.",
        *panels(clusters, trait_bars, "cluster", 12),
    ]


def _tree(model: Any, _: Any) -> list[Any]:
    from clearlearn.plot.trees import tree_diagram

    top = tree_diagram(model, _SPREAD_LEAVES)
    if top.root.width == model.size:
        return [top]
    whole = tree_diagram(model, _MOST_LEAVES, _OPEN_LEAVES)
    return [top, whole] if 1 < top.root.width <= _SPREAD_LEAVES else [whole]


def _plane(model: Any, plane: Any) -> list[Any]:
    alone = len(plane.coefficients) == 1
    pictures = coefficient_bars(model, _MOST_BARS if alone else _BARS_PER_CLASS)
    notes = [
        plane.opening().replace("\n", " "),
        "So that terms can be compared, a number's bar shows the effect of one standard deviation.",
    ]
    if any(bar.interval for picture in pictures for bar in picture.bars):
        notes.append("Lines are 95% intervals.")
    elif plane.penalty:
        notes.append("The penalty pulls coefficients towards 0, so intervals would mislead.")
    if plane.references:
        bases = [f"{name}={level}" for name, level in plane.references.items()]
        more = ", ..." * (len(bases) > _MOST_BARS)
        notes.append(f"Levels are compared with {', '.join(bases[:_MOST_BARS])}{more}.")
    listed = alone and len(pictures[0].bars) < len(plane.terms) and _strongest_terms(plane)
    return [" ".join(notes), *panels(pictures, lambda picture: picture, "score"), listed]


def _strongest_terms(plane: Any) -> Fold:
    order = (-plane.strengths).argsort(stable=True)[:_MOST_LISTED]
    table = [(plane.terms[t], signed(plane.coefficients[0, t])) for t in order]
    which = "All" if len(order) == len(plane.terms) else "The strongest"
    return Fold(f"{which} {len(order)} terms", [Table(("Term", "Coefficient"), table)])


def _additive(_: Any, whole: Any) -> list[Any]:
    guide = (
        f"{' '.join(whole.heading(4)[:2])} The strongest come first, and each picture has its own "
        "scale. A curve stays level past its ends, and grey dots mark each tenth of the rows."
    )
    unused = whole.unused and f"{counted(len(whole.unused), 'column')} added nothing."
    draw = partial(effect_picture, whole)
    singles, pairs = ([own for own in whole.effects if len(own.axes) == n] for n in (1, 2))
    together = pairs and "Some pairs of columns add more, or less, than their two parts."
    return [
        guide,
        *panels(singles, draw, "column"),
        together,
        *panels(pairs, draw, "pair", 2),
        unused,
    ]


def _bayes(_: Any, bayes: Any) -> list[Any]:
    guide = "A row goes to the class in which its values, each taken alone, are likeliest."
    return [guide, fact_grid(bayes, _MOST_PARTS)]


def _clusters(_: Any, profiles: Any) -> list[Any]:
    return cluster_panels(profiles.clusters)


def _normality(_: Any, usual: Any) -> list[Any]:
    return [
        f"Usual rows form {counted(usual.n_groups, 'group')}. A score above "
        f"{rounded(usual.threshold, 3)} is flagged.",
        *folded_table(("Column", "Usually"), list(usual.usual.items()), 2, "column"),
    ]


def _in_words(_: Any, explanation: Any) -> list[Any]:
    digest = explanation.words(_MOST_PARTS) if hasattr(explanation, "words") else str(explanation)
    lines = digest.split("\n")
    return [Code("\n".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES)))]


_SHOWN = {
    "TreeExplanation": _tree,
    "LinearExplanation": _plane,
    "PlaneExplanation": _plane,
    "AdditiveExplanation": _additive,
    "BayesExplanation": _bayes,
    "Profiles": _clusters,
    "Normality": _normality,
}
