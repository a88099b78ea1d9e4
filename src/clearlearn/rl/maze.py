"""A maze drawn in text, as a decision process.

Each move costs 1, and a goal or a trap ends the episode. A cell's value is therefore minus the
expected number of moves from it, less the expected cost of traps.
"""

import os
import re
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import ndimage

from clearlearn.core.arrays import Indices, Mask
from clearlearn.core.errors import DataWarning, InputError, require
from clearlearn.rl.mdp import MDP, tables

WALL, FLOOR, START, GOAL, TRAP = "#.SGX"
MOVES = {"left": (0, -1), "down": (1, 0), "right": (0, 1), "up": (-1, 0)}
MOST_CELLS = 250_000

_MOST_BYTES = 4_000_000
_MOST = {"slip": 0.9, "trap": 10**7}
_SPELLINGS = str.maketrans(" FTH", FLOOR * 2 + TRAP * 2)
_SETTING = re.compile(r"\s*+([A-Za-z]++)(?:\s*+[:=]|\s)\s*+([-+]?\.?\d.*)")
_SPACED = re.compile(r"\S(?: \S)*+")
_LEGEND = "Use # for a wall, . for floor, S for the start, G for a goal and X for a trap."


class Maze:
    """Rows of # (wall), . (floor), S (start), G (goal) and X (trap).

    ``slip`` is the chance that a move goes to one side, left and right alike, and ``trap`` is what
    a trap costs. They override lines such as ``slip: 0.2`` in the text. The cell in row r and
    column c is state r · width + c.

    >>> Maze("S.#\\n..G").solve().route
    ((0, 0), (1, 0), (1, 1), (1, 2))
    """

    def __init__(
        self,
        text: str | list[str],
        slip: float | None = None,
        trap: float | None = None,
        source: str = "The maze",
    ) -> None:
        if isinstance(text, list | tuple | np.ndarray):
            text = "\n".join("".join(map(str, row)) for row in text)
        require(isinstance(text, str), "Give the maze as text, or use Maze.from_file(path).")
        self.source = source
        settings, rows = _parse(text, source)
        self._lines, self._columns = list(rows), _columns(list(rows.values()))
        self.cells = _grid(rows, self._columns, source)
        self.slip = self._setting("slip", settings.get("slip", 0) if slip is None else slip)
        self.start = self._only_start()
        self.open = self._reachable()
        # A trap must cost more than any route, or jumping in would be the quickest way out.
        usual = max(100, round(2 * self.open.sum() / (1 - self.slip), -1))
        self.trap_cost = self._setting(
            "trap", settings.get("trap", usual) if trap is None else trap
        )

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str], slip: float | None = None, trap: float | None = None
    ) -> Self:
        try:
            with Path(path).open("rb") as file:
                content = file.read(_MOST_BYTES + 1)
            require(len(content) <= _MOST_BYTES, f"{path} is over 4 MB, too large for a maze.")
            text = content.decode("utf-16" if content[:1] in b"\xfe\xff" else "utf-8-sig")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not plain text. {_LEGEND}") from None
        return cls(text, slip, trap, str(path))

    def __repr__(self) -> str:
        rows = ["".join(row) for row in self.cells]
        return "\n".join([f"slip: {self.slip:g}", *rows] if self.slip else rows)

    def outcomes(self, states: Indices) -> tuple[Indices, np.ndarray]:
        """Where each action leads (states × actions × 3: aside, ahead, aside), and the chances."""
        (height, width), shifts = self.cells.shape, np.array(list(MOVES.values()))
        rows = (states[:, None] // width + shifts[:, 0]).clip(0, height - 1)
        columns = (states[:, None] % width + shifts[:, 1]).clip(0, width - 1)
        ahead = np.where(self.cells[rows, columns] == WALL, states[:, None], rows * width + columns)
        directions = np.add.outer(np.arange(4), [-1, 0, 1]) % 4
        return ahead[:, directions], np.array([self.slip / 2, 1 - self.slip, self.slip / 2])

    def rewards(self, entered: Any) -> Any:
        return -1.0 - self.trap_cost * (self.cells.ravel()[entered] == TRAP)

    def to_mdp(self, discount: float = 1.0, start_anywhere: bool = False) -> MDP:
        """Walls, goals, traps and cells that the start cannot reach are terminal states."""
        states, shape = np.flatnonzero(self.open), (self.cells.size, len(MOVES))
        following, chances = self.outcomes(states)
        rows = (states[:, None] * len(MOVES) + np.arange(len(MOVES)))[..., None]
        parts = np.broadcast_arrays(rows, chances, following, self.rewards(following), 0)
        process = tables(shape, *(part.ravel() for part in parts))
        process["ends"][~self.open.ravel()] = 1
        return MDP(discount=discount, start=None if start_anywhere else self.start, **process)

    def to_env(self, render_mode: str | None = None) -> Any:
        """A Gymnasium environment with the same states, actions and rewards."""
        try:
            from clearlearn.rl.maze_env import MazeEnv
        except ModuleNotFoundError as error:
            raise InputError("to_env needs Gymnasium: pip install 'clearlearn[gym]'.") from error
        return MazeEnv(self, render_mode)

    def solve(self, method: str | None = None, steps: int | None = None, seed: int = 0) -> Any:
        """Learn a policy by "q-learning" or "sarsa", or compute one by "value-iteration"."""
        from clearlearn.rl.maze_solution import solve

        return solve(self, method, steps, seed)

    def _setting(self, name: str, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = np.nan
        fault = f"{self.source} cannot have a {name} of {value!r:.40}."
        require(0 <= number <= _MOST[name], f"{fault} Give a number from 0 to {_MOST[name]:,}.")
        return number

    def _place(self, state: int) -> str:
        row, column = divmod(int(state), self.cells.shape[1])
        return f"line {self._lines[row]}, column {self._columns[column] + 1}"

    def _only_start(self) -> int:
        starts = np.flatnonzero(self.cells == START)
        require(len(starts), f"{self.source} has no start. Mark one cell S.")
        if len(starts) > 1:
            raise InputError(f"{self.source} has a second S at {self._place(starts[1])}. Keep one.")
        return int(starts[0])

    def _reachable(self) -> Mask:
        """The floor that can be walked to from the start."""
        regions = ndimage.label(np.isin(self.cells, (FLOOR, START)))[0]
        walked = regions == regions.ravel()[self.start]
        goals = self.cells == GOAL
        require(goals.any(), f"{self.source} has no goal. Mark at least one cell G.")
        entered = goals & ndimage.binary_dilation(walked)
        cut_off = np.flatnonzero(goals & ~ndimage.binary_propagation(entered, mask=goals))
        if len(cut_off):
            more = f" (and {len(cut_off) - 1:,} more)" if len(cut_off) > 1 else ""
            message = (
                f"{self.source} has a goal at {self._place(cut_off[0])}{more} that cannot be "
                f"reached from the start at {self._place(self.start)}. Open a way to it."
            )
            require(len(cut_off) < goals.sum(), message)
            warnings.warn(message, DataWarning, stacklevel=3)
        return walked


def _parse(text: str, source: str) -> tuple[dict[str, str], dict[int, str]]:
    """The settings, and the rows by their line numbers."""
    settings, lines = {}, {}
    for number, line in enumerate(text.splitlines(), 1):
        if setting := _SETTING.fullmatch(line):
            fault = f"{source} sets {setting[1]!r:.40} on line {number}."
            require(setting[1].lower() in _MOST, f"{fault} The settings are slip and trap.")
            settings[setting[1].lower()] = setting[2].strip()
        elif line:
            lines[number] = line
            if len(lines) > MOST_CELLS:
                raise InputError(f"{source} has too many lines. The limit is {MOST_CELLS:,} cells.")
    drawn = [number for number, line in lines.items() if line.strip()]
    require(drawn, f"{source} is empty. {_LEGEND}")
    rows = {number: line for number, line in lines.items() if drawn[0] <= number <= drawn[-1]}
    return settings, rows


def _columns(rows: list[str]) -> range:
    """Where in a line the cells are. With a space after each, the spaces are gaps and not floor."""
    margin = min(len(line) - len(line.lstrip(" ")) for line in rows if line.strip())
    drawn = [line[margin:].rstrip() for line in rows]
    spaced = all(_SPACED.fullmatch(line) for line in drawn) and re.search("[.F]", "".join(drawn))
    return range(margin, margin + max(map(len, drawn)), 2 if spaced else 1)


def _grid(rows: dict[int, str], columns: range, source: str) -> np.ndarray:
    size, cells = len(rows) * len(columns), slice(columns.start, columns.stop, columns.step)
    require(size <= MOST_CELLS, f"{source} has {size:,} cells. The limit is {MOST_CELLS:,}.")
    for number, line in rows.items():
        if odd := re.search("[^#.SGX]", line[: columns.stop].translate(_SPELLINGS)):
            place = f"line {number}, column {odd.start() + 1}"
            raise InputError(f"{source} has {odd[0]!r} at {place}. {_LEGEND}")
    lengths = {number: len(line[cells]) for number, line in rows.items()}
    usual = np.bincount(list(lengths.values())).argmax()
    for number, length in lengths.items():
        fault = f"{source} has {length} cells on line {number}, but {usual} on others."
        require(length == usual, f"{fault} Make the rows equally long.")
    return np.array([list(line[cells].translate(_SPELLINGS)) for line in rows.values()])
