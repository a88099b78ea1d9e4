"""A fitted model, drawn: on the study's page, and by itself in a notebook."""

from typing import Any

from clearlearn.core.errors import counted
from clearlearn.core.text import rounded
from clearlearn.plot.weights import coefficient_bars
from clearlearn.report.blocks import Code, Fold, Page, Row
from clearlearn.report.html import render

_SPREAD_LEAVES, _OPEN_LEAVES, _MOST_LEAVES = 8, 24, 1000
_MOST_TERMS, _TERMS_PER_CLASS = 30, 8
_OPEN_PANELS, _MOST_PANELS = 6, 60
_MOST_PARTS, _MOST_LINES = 30, 200


def model_html(model: Any) -> str:
    """A model record as an HTML element."""
    target = getattr(model, "target", None)
    name = type(model).__name__.removesuffix("Model")
    title = f"{name} model" + (f" of {target.name}" if target else "")
    columns = counted(len(model.schema.columns), "column")
    return render(Page(title, f"Fitted on {columns}", [Row(()), *model_blocks(model)]), True)


def model_blocks(model: Any) -> list[Any]:
    """Records are told apart by name, so that showing one does not import every learner."""
    return _SHOWN.get(type(model).__name__, _in_words)(model)


def panels(pictures: list[Any], noun: str) -> list[Any]:
    """A few pictures side by side, more of them folded, and a count of the rest."""
    first, more = pictures[:_OPEN_PANELS], pictures[_OPEN_PANELS:_MOST_PANELS]
    hidden = len(pictures[_MOST_PANELS:])
    return [
        Row(first) if len(first) > 1 else first and first[0],
        more and Fold(f"{len(more)} more {noun}", [Row(more)]),
        hidden and f"Not drawn: {hidden:,} more {noun}.",
    ]


def _tree(model: Any) -> list[Any]:
    from clearlearn.plot.trees import tree_diagram

    top = tree_diagram(model, _SPREAD_LEAVES)
    if top.root.width == model.size:
        return [top]
    whole = tree_diagram(model, _MOST_LEAVES, _OPEN_LEAVES)
    return [top, whole] if top.root.width <= _SPREAD_LEAVES else [whole]


def _linear(model: Any) -> list[Any]:
    most = _MOST_TERMS if len(model.centre) == 1 else _TERMS_PER_CLASS
    guide = (
        "The model adds up one part for each term. The figure is the coefficient, per unit of a "
        "number or for having a level. So that terms can be compared, a number's bar shows the "
        "effect of one standard deviation."
    )
    notes = []
    if model.evidence.has_tests:
        notes.append("Lines are 95% intervals.")
    elif model.penalty:
        notes.append(
            f"A penalty of {rounded(model.penalty, 3)} pulls the coefficients towards 0, so "
            "intervals would mislead and are not shown."
        )
    if references := model.terms.references(model.schema):
        bases = ", ".join(f"{name}={level}" for name, level in list(references.items())[:most])
        notes.append(f"Levels are compared with {bases}{', ...' * (len(references) > most)}.")
    return [guide, *panels(coefficient_bars(model, most), "classes"), " ".join(notes)]


def _in_words(model: Any) -> list[Any]:
    explanation = model.explain()
    digest = explanation.words(_MOST_PARTS) if hasattr(explanation, "words") else str(explanation)
    lines = digest.split("\n")
    return [Code("\n".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES)))]


_SHOWN = {"TreeModel": _tree, "LinearModel": _linear}
