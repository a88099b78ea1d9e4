"""The five columns of a log, checked and turned into codes."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from clearlearn.core.arrays import Floats, Indices, Mask
from clearlearn.core.errors import InputError, require, suggestion
from clearlearn.core.frames import Flags, Labels, as_frame, cells_of

_ROLES = ("state", "action", "reward", "next_state", "done")
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Log(NamedTuple):
    states: tuple[Any, ...]
    actions: tuple[Any, ...]
    pair: Indices  # state · number of actions + action
    reward: Floats
    following: Indices
    done: Mask


class _Column(NamedTuple):
    name: str
    labels: Labels

    def require_values(self, rows: Any = True) -> None:
        for row in np.flatnonzero((self.labels.codes < 0) & rows)[:1]:
            raise InputError(
                f"Column {self.name!r} is empty in row {row + 1}. Fill or drop the row."
            )

    def converted(self, convert: Any, remedy: str) -> np.ndarray:
        self.require_values()
        values = list(map(convert, self.labels.values))
        if None in values:
            code = values.index(None)
            row, value = (self.labels.codes == code).argmax() + 1, self.labels.values[code]
            raise InputError(f"Column {self.name!r} holds {value!r:.40} in row {row}. {remedy}")
        return np.array(values)[self.labels.codes]

    def recoded(self, codes: dict[Any, int]) -> Indices:
        return np.array([*(codes.get(value, 0) for value in self.labels.values), 0])[
            self.labels.codes
        ]


def read_log(table: Any, names: Mapping[str, str]) -> Log:
    state, action, reward, following, ended = _columns(table, names)
    done = ended.converted(lambda value: _TRUTHS.get(str(value).lower()), "Give true or false.")
    for column, rows in ((state, True), (action, True), (following, ~done)):
        column.require_values(rows)
    reached = Labels(
        np.where(done, -1, following.labels.codes), following.labels.values
    ).occurring()
    if not set(reached.values) & set(state.labels.values):
        # A column that also holds a word such as "end" is text, while the other is numbers.
        by_text = {str(value): value for value in state.labels.values}
        reached = Labels(reached.codes, [by_text.get(str(v), v) for v in reached.values])
    states, actions = _codes([*state.labels.values, *reached.values]), _codes(action.labels.values)
    pair = state.recoded(states) * len(actions) + action.recoded(actions)
    rewards = reward.converted(_finite, "Give a number.")
    goes_to = _Column(following.name, reached).recoded(states)
    return Log(tuple(states), tuple(actions), pair, rewards, goes_to, done)


def _columns(table: Any, names: Mapping[str, str]) -> list[_Column]:
    frame = as_frame(table)
    if frame is None:
        raise InputError("Give the log as a data frame. For a file, use read_table(path).")
    require(len(frame), "The log has no rows.")
    for role in names:
        require(role in _ROLES, f"columns cannot name {role!r}. {suggestion(role, _ROLES)}")
    headers = [str(header) for header in frame.columns]
    plain = {re.sub(r"[\s-]", "_", header.lower()): header for header in headers}
    columns = []
    for role in _ROLES:
        name = names.get(role, role if role in headers else plain.get(role, role))
        remedy = f"Name it with columns={{{role!r}: ...}}."
        require(name in headers, f"The log has no column {name!r}. {remedy}")
        columns.append(_Column(name, _labels(frame, headers.index(name))))
    return columns


def _labels(frame: Any, position: int) -> Labels:
    cells = cells_of(frame, position)
    if isinstance(cells, Labels):
        return cells
    numbers = cells.values if isinstance(cells, Flags) else cells
    if numbers.dtype.kind == "f" and (np.abs(numbers) >= 2**53).any():
        return _exact_labels(frame[frame.columns[position]].to_list(), np.isnan(numbers))
    distinct, codes = np.unique(numbers, return_inverse=True)
    values = distinct[distinct == distinct].tolist()
    if isinstance(cells, Flags):
        values = list(map(bool, values))
    elif distinct.dtype.kind == "f":
        values = [int(value) if value.is_integer() else value for value in values]
    return Labels(np.where(codes < len(values), codes, -1), values)


def _exact_labels(values: list[Any], missing: Mask) -> Labels:
    """For identifiers so long that floats would merge them."""
    codes = _codes(list(compress(values, ~missing)))
    return Labels(np.array([codes.get(value, -1) for value in values]), list(codes))


def _codes(values: list[Any]) -> dict[Any, int]:
    ordered = sorted(
        set(values), key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v))
    )
    return {value: code for code, value in enumerate(ordered)}


def _finite(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < np.inf else None
