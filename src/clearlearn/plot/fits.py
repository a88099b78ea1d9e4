"""Any fitted model, drawn over its data. Columns that are not drawn are held at a typical value."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require, suggestion
from clearlearn.core.frames import Labels, as_frame, cells_of, take_rows
from clearlearn.plot.style import BLUE, COLOURS, MARKERS, RED, axes, label, literal

_LINE, _GRID = 300, 250
_MOST_POINTS = 3000


def fitted_line(model: Any, X: Any, y: Any, column: str | int | None = None, ax: Any = None) -> Any:
    """A regressor's prediction along one column (the first of numbers), over the rows.

    A linear regression that has prediction intervals shows them as a band.
    """
    table, ax = _Table(X, None if column is None else [column], 1), axes(ax)
    x, shown = np.linspace(*table.limits(0, 0.02), _LINE), table.sample()
    rows = table.typical_rows([x])
    ax.scatter(
        table.values[0][shown],
        np.asarray(y)[shown],
        s=14,
        color=BLUE,
        alpha=0.6,
        linewidths=0,
        label="rows",
    )
    ax.plot(x, model.predict(rows), color=RED, linewidth=2, label="fit")
    if hasattr(model, "predict_interval") and model.model_.evidence.has_tests:
        ax.fill_between(
            x,
            *model.predict_interval(rows).T,
            color=RED,
            alpha=0.12,
            linewidth=0,
            label="95% of new rows",
        )
    ax.legend(frameon=False)
    ax.set_title(table.note, fontsize=9, loc="left")
    return label(ax, table.names[0], getattr(y, "name", None) or "y")


def decision_boundary(
    model: Any, X: Any, y: Any = None, columns: Any = None, ax: Any = None
) -> Any:
    """A classifier's answer over two columns (the first two of numbers), and with y the rows."""
    table, ax = _Table(X, columns, 2), axes(ax)
    first, second = np.meshgrid(*(np.linspace(*table.limits(k, 0.05), _GRID) for k in (0, 1)))
    classes = np.asarray(model.classes_)
    answers = np.searchsorted(
        classes, model.predict(table.typical_rows([first.ravel(), second.ravel()]))
    ).reshape(first.shape)
    colours = [COLOURS[k % len(COLOURS)] for k in range(len(classes))]
    ax.imshow(
        answers,
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.18,
        origin="lower",
        extent=(*table.limits(0, 0.05), *table.limits(1, 0.05)),
        aspect="auto",
        interpolation="nearest",
    )
    for k in np.unique(answers)[1:]:
        ax.contour(first, second, answers == k, [0.5], colors="#333333", linewidths=0.8)
    shown, handles = table.sample(), []
    for k, name in enumerate(classes):
        own = shown[:0] if y is None else shown[np.asarray(y)[shown] == name]
        style = {
            "color": colours[k],
            "marker": MARKERS[k % len(MARKERS)],
            "edgecolors": "white",
            "linewidths": 0.4,
        }
        handles.append(ax.scatter(*(values[own] for values in table.values), s=24, **style))
    ax.legend(
        handles,
        map(literal, classes),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + len(classes) // 16,
    )
    ax.set_title(table.note, fontsize=9, loc="left")
    return label(ax, *table.names)


class _Table:
    """A frame or an array, with some of its columns of numbers picked out."""

    def __init__(self, X: Any, picked: Any, count: int) -> None:
        self.frame = as_frame(X)
        if self.frame is None:
            array = np.asarray(X, np.float64)
            self.cells: list[Any] = list(array.reshape(len(array), -1).T)
            names = [f"x{j}" for j in range(len(self.cells))]
        else:
            self.cells = [cells_of(self.frame, j) for j in range(self.frame.shape[1])]
            names = [str(name) for name in self.frame.columns]
        self.numbers = [
            j for j, c in enumerate(self.cells) if isinstance(c, np.ndarray) and c.dtype.kind == "f"
        ]
        for name in picked or ():
            require(
                name in names or name in range(len(names)),
                f"X has no column {name!r}. {suggestion(str(name), names)}",
            )
        self.picked = (
            [names.index(p) if p in names else p for p in picked]
            if picked
            else self.numbers[:count]
        )
        require(
            len(self.picked) == count and set(self.picked) <= set(self.numbers),
            f"This picture needs {count} column(s) of numbers.",
        )
        self.names, self.values = (
            [names[j] for j in self.picked],
            [self.cells[j] for j in self.picked],
        )
        self.note = "Other columns are at their median or commonest value." * (len(names) > count)

    def limits(self, k: int, margin: float) -> tuple[float, float]:
        low, high = np.nanmin(self.values[k]), np.nanmax(self.values[k])
        return low - margin * (high - low or 1), high + margin * (high - low or 1)

    def sample(self) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(len(self.values[0]))[:_MOST_POINTS])

    def typical_rows(self, values: list[Floats]) -> Any:
        """Rows of the same type as X, with these values in the picked columns."""
        given, count = dict(zip(self.picked, values, strict=True)), len(values[0])
        typical = [np.full(count, _typical_row(cells)) for cells in self.cells]
        if self.frame is None:
            return np.column_stack(
                [given.get(j, cells[typical[j]]) for j, cells in enumerate(self.cells)]
            )
        columns = {}
        for j, name in enumerate(self.frame.columns):
            column: Any = given[j] if j in given else take_rows(self.frame[name], typical[j])
            columns[name] = column.array if hasattr(column, "iloc") else column
        return type(self.frame)(columns)


def _typical_row(cells: Any) -> int:
    if isinstance(cells, Labels):
        return int(
            np.argmax(cells.codes == np.bincount(cells.codes.astype(np.int64) + 1).argmax() - 1)
        )
    values = cells if isinstance(cells, np.ndarray) else cells.values
    return int(np.argsort(values)[np.count_nonzero(values == values) // 2])
