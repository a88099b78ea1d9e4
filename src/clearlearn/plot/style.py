"""What all pictures share: colours that colour-blind readers can tell apart, and plain labels."""

from typing import Any

from clearlearn.core.text import inert

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
BLUE, ORANGE, RED = COLOURS[0], COLOURS[1], COLOURS[5]
INK, GREY, GREYS = "#1C2530", "#76818D", ("#76818D", "#9AA4AF", "#BBC2CA")
MARKERS = "os^DvPX"


def axes(ax: Any, projection: str | None = None, size: tuple[float, float] = (6.4, 4.6)) -> Any:
    if ax is None:
        from matplotlib import pyplot  # the page takes its colours from here, and must not wait

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """Users' text, so that Matplotlib does not read it as a formula."""
    return inert(text).replace("$", r"\$")


def label(ax: Any, x: object, y: object) -> Any:
    ax.set(xlabel=literal(x), ylabel=literal(y))
    return ax
