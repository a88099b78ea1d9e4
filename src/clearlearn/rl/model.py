"""What a tabular learner keeps: a value for each state and action, and how it was reached."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.text import Printable, aligned, rounded

_SHOWN_STATES, _SHOWN_ACTIONS, _SHOWN_POINTS = 40, 8, 10


@dataclass(frozen=True)
class Axis:
    """One part of an observation: whole numbers from ``first``, or a number binned at ``edges``."""

    size: int
    first: int = 0
    edges: tuple[float, ...] = ()

    def place(self, value: float) -> int:
        if self.edges and value == value:
            return bisect_right(self.edges, value)
        if self.first <= value < self.first + self.size and value == int(value):
            return int(value) - self.first
        allowed = "a number" if self.edges else f"{self.first} to {self.first + self.size - 1}"
        raise InputError(f"An observation holds {value}, outside its space. Give {allowed}.")

    def describe(self, place: int) -> str:
        if not self.edges:
            return str(self.first + place)
        low, high = (-np.inf, *self.edges, np.inf)[place : place + 2]
        return f"{rounded(low, 3)} to {rounded(high, 3)}"


def state_of(axes: tuple[Axis, ...], observation: Any) -> int:
    """The table row of an observation. The last axis varies fastest."""
    state, values = 0, flattened(observation)
    if len(values) != len(axes):
        raise InputError(f"An observation has {counted(len(axes), 'number')}, not {len(values)}.")
    for axis, value in zip(axes, values, strict=True):
        state = state * axis.size + axis.place(value)
    return state


def flattened(observation: Any) -> list[Any]:
    if isinstance(observation, tuple | list):
        return [value for part in observation for value in flattened(part)]
    if isinstance(observation, dict):
        return flattened([observation[key] for key in sorted(observation)])
    return observation.ravel().tolist() if isinstance(observation, np.ndarray) else [observation]


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Printable):
    """Training in stretches: the steps so far, the episodes finished and their mean return."""

    steps: Indices
    episodes: Indices
    returns: Floats

    def __str__(self) -> str:
        parts = np.array_split(np.arange(len(self.steps)), max(1, min(len(self), _SHOWN_POINTS)))
        rows = [
            (
                f"{self.steps[part[-1]]:,}",
                f"{self.episodes[part].sum():,}",
                rounded(np.average(self.returns[part], weights=self.episodes[part])),
            )
            for part in parts
            if len(part)
        ]
        return "\n".join(aligned([("steps", "episodes", "mean return"), *rows], left=0))

    def __len__(self) -> int:
        return len(self.steps)


@dataclass(frozen=True)
class StateChoice:
    state: str
    action: int
    visits: int
    values: tuple[float | None, ...]  # None: forbidden


@dataclass(frozen=True, repr=False)
class PolicyTable(Printable):
    """The greedy action and the action values of each state that training visited."""

    steps: int
    discount: float
    n_states: int
    first_action: int
    choices: tuple[StateChoice, ...]

    def __str__(self) -> str:
        busiest = set(sorted(self.choices, key=lambda choice: -choice.visits)[:_SHOWN_STATES])
        actions = range(min(len(self.choices[0].values), _SHOWN_ACTIONS) if self.choices else 0)
        head = ("state", "visits", "best", *(f"action {self.first_action + a}" for a in actions))
        rows = [
            (
                choice.state,
                f"{choice.visits:,}",
                str(choice.action),
                *("-" if q is None else rounded(q) for q in choice.values[:_SHOWN_ACTIONS]),
            )
            for choice in self.choices
            if choice in busiest
        ]
        shown = f" The {len(rows)} most visited:" if len(rows) < len(self.choices) else ""
        title = (
            f"Action values after {counted(self.steps, 'step')}, at discount {self.discount:g}. "
            f"{len(self.choices):,} of {counted(self.n_states, 'state')} were visited.{shown}"
        )
        return "\n".join([title, *aligned([head, *rows])])


@dataclass(frozen=True, eq=False)
class ActionValues:
    axes: tuple[Axis, ...]
    first_action: int
    discount: float
    q: Floats
    visits: Indices
    reversals: Indices
    curve: Curve

    @property
    def policy(self) -> Indices:
        return self.q.argmax(axis=1) + self.first_action

    def act(self, observation: Any) -> int:
        try:
            return int(self.q[state_of(self.axes, observation)].argmax()) + self.first_action
        except TypeError:
            raise InputError(f"An observation holds numbers, not {observation!r:.40}.") from None

    def explain(self) -> PolicyTable:
        visited, policy = np.flatnonzero(self.visits), self.policy
        places = np.transpose(np.unravel_index(visited, [axis.size for axis in self.axes]))
        choices = tuple(
            StateChoice(
                ", ".join(map(Axis.describe, self.axes, place)),
                int(policy[state]),
                int(self.visits[state]),
                tuple(q if q > -np.inf else None for q in self.q[state].tolist()),
            )
            for state, place in zip(visited, places.tolist(), strict=True)
        )
        steps = int(self.visits.sum())
        return PolicyTable(steps, self.discount, len(self.q), self.first_action, choices)

    def check(self) -> None:
        require(self.axes and all(map(_is_sound, self.axes)), "its observations are malformed")
        n_states, curve = math.prod(axis.size for axis in self.axes), self.curve
        shaped = self.q.ndim == 2 and self.q.size and len(self.q) == n_states
        shaped = shaped and self.reversals.shape == self.q.shape
        require(shaped and self.visits.shape == (n_states,), "its tables differ in size")
        require(np.isfinite(self.q.max(axis=1)).all(), "a state has no finite value")
        sizes = self.visits.sum(dtype=float), np.abs(1.0 * self.reversals).max(), self.first_action
        require(self.visits.min() >= 0 and max(map(abs, sizes)) < 2**62, "a count is out of range")
        require(0 <= self.discount <= 1, "its discount is out of range")
        even = curve.steps.shape == curve.episodes.shape == curve.returns.shape == (len(curve),)
        require(even and (curve.episodes > 0).all(), "its learning curve is malformed")


def _is_sound(axis: Axis) -> bool:
    rising = all(low < high for low, high in pairwise((-np.inf, *axis.edges, np.inf)))
    return rising and axis.size >= 1 and len(axis.edges) in (0, axis.size - 1)
