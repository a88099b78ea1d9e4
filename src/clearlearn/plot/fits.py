"""Any fitted model, drawn over its data. Columns that are not drawn are held at a typical value."""

from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from clearlearn.core.arrays import Floats
from clearlearn.core.blocks import row_blocks
from clearlearn.core.errors import counted, require, suggestion
from clearlearn.core.frames import Labels, as_frame, cells_of, take_rows
from clearlearn.plot.charts import some_of
from clearlearn.plot.style import BLUE, COLOURS, MARKERS, RED, axes, label, literal

_LINE, _GRID = 300, 250
_MOST_POINTS = 3000
_CELLS_AT_ONCE = 2**22


def fitted_line(model: Any, X: Any, y: Any, column: str | int | None = None, ax: Any = None) -> Any:
    """A regressor's prediction along one column (the first of numbers), over the rows.

    A linear regression that has prediction intervals shows them as a band.
    """
    table = _Table(X, y, None if column is None else [column], 1)
    x, ax = np.linspace(*table.limits(0, 0.02), _LINE), axes(ax)
    ax.scatter(*table.points, table.y, s=14, color=BLUE, alpha=0.6, lw=0, label="rows")
    ax.plot(x, table.answers(model.predict, x), color=RED, lw=2, label="fit")
    if hasattr(model, "predict_interval") and model.model_.evidence.has_tests:
        low, high = table.answers(model.predict_interval, x).T
        ax.fill_between(x, low, high, color=RED, alpha=0.12, lw=0, label="95% of new rows")
    ax.legend(frameon=False)
    ax.set_title(table.note, fontsize=9, loc="left")
    return label(ax, table.names[0], getattr(y, "name", None) or "y")


def decision_boundary(
    model: Any, X: Any, y: Any = None, columns: Any = None, ax: Any = None
) -> Any:
    """A classifier's answer over two columns (the first two of numbers), and with y the rows."""
    require(hasattr(model, "classes_"), "This picture needs a fitted classifier.")
    table, classes, ax = _Table(X, y, columns, 2), np.asarray(model.classes_), axes(ax)
    limits = [table.limits(k, 0.05) for k in (0, 1)]
    grid = np.meshgrid(*(np.linspace(*ends, _GRID) for ends in limits))
    answers = np.searchsorted(classes, table.answers(model.predict, *grid)).reshape(_GRID, _GRID)
    colours, marks = list(islice(cycle(COLOURS), len(classes))), []
    ax.imshow(
        answers, ListedColormap(colours), vmin=-0.5, vmax=len(classes) - 0.5, alpha=0.18,
        origin="lower", extent=np.ravel(limits), aspect="auto", interpolation="nearest",
    )  # fmt: skip
    for k in np.unique(answers)[1:]:
        ax.contour(*grid, answers == k, [0.5], colors="#333333", linewidths=0.8)
    for name, colour, marker in zip(classes, colours, cycle(MARKERS)):
        own = table.points[:, [] if y is None else table.y == name]
        marks.append(ax.scatter(*own, s=24, color=colour, marker=marker, ec="white", lw=0.4))
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(classes) // 16}
    ax.legend(marks, map(literal, classes), frameon=False, **beside)
    ax.set_title(table.note, fontsize=9, loc="left")
    return label(ax, *table.names)


class _Table:
    """A frame or an array, with some of its columns of numbers picked out as ``points``."""

    def __init__(self, X: Any, y: Any, wanted: Any, count: int) -> None:
        self.frame = as_frame(X)
        if self.frame is None:
            array = np.asarray(X, np.float64)
            self.cells: list[Any] = list(array.reshape(len(array), -1).T)
            names = [f"x{j}" for j in range(len(self.cells))]
        else:
            self.cells = [cells_of(self.frame, j) for j in range(self.frame.shape[1])]
            names = [str(name) for name in self.frame.columns]
        numbers = [j for j, cells in enumerate(self.cells) if _has_numbers(cells)]
        self.picked = numbers[:count] if wanted is None else [_place(w, names) for w in wanted]
        suitable = len(self.picked) == count and set(self.picked) <= set(numbers)
        require(suitable, f"This picture needs {counted(count, 'column')} of numbers.")
        self.names = [names[j] for j in self.picked]
        self.values = np.array([self.cells[j] for j in self.picked])
        n_rows = self.values.shape[1]
        require(y is None or len(y) == n_rows, f"y must hold a value for each of {n_rows:,} rows.")
        shown = some_of(n_rows, _MOST_POINTS)
        self.points, self.y = self.values[:, shown], None if y is None else np.ravel(y)[shown]
        self.note = "Other columns are at their median or commonest value." * (len(names) > count)

    def limits(self, k: int, margin: float) -> tuple[float, float]:
        low, high = np.nanmin(self.values[k]), np.nanmax(self.values[k])
        return low - margin * (high - low or 1), high + margin * (high - low or 1)

    def answers(self, predict: Callable[[Any], Any], *values: Floats) -> np.ndarray:
        """The predictions for typical rows that have these values in the picked columns."""
        typical, given = list(map(_typical_row, self.cells)), np.reshape(values, (len(values), -1))
        blocks = row_blocks(given.shape[1], _CELLS_AT_ONCE // len(typical))
        return np.concatenate([predict(self._rows(typical, given[:, rows])) for rows in blocks])

    def _rows(self, typical: list[int], values: Floats) -> Any:
        """Of the same type as X."""
        given, count = dict(zip(self.picked, values, strict=True)), values.shape[1]
        if self.frame is None:
            rows = np.tile([c[row] for c, row in zip(self.cells, typical, strict=True)], (count, 1))
            rows[:, self.picked] = values.T
            return rows
        columns = {}
        for j, name in enumerate(self.frame.columns):
            column = given.get(j, take_rows(self.frame[name], np.full(count, typical[j])))
            columns[name] = column.array if hasattr(column, "iloc") else column
        return type(self.frame)(columns)


def _has_numbers(cells: Any) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind == "f" and not np.isnan(cells).all()


def _place(column: str | int, names: list[str]) -> int:
    known = column in names or column in range(len(names))
    require(known, f"X has no column {column!r}. {suggestion(str(column), names)}")
    return names.index(column) if isinstance(column, str) else column


def _typical_row(cells: Any) -> int:
    """A row that holds the commonest level, or the median."""
    if isinstance(cells, Labels):
        commonest = np.bincount(cells.codes.astype(np.int64) + 1).argmax() - 1
        return int(np.argmax(cells.codes == commonest))
    values = cells if isinstance(cells, np.ndarray) else cells.values
    return int(np.argsort(values)[np.count_nonzero(values == values) // 2])
